//! An HTTP and SOCKS5 proxy that leads to one server, whatever it is asked for.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use pintle_tests::runtime;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub struct Relay {
    pub address: SocketAddr,
    /// Each connection's protocol and login.
    used: Arc<Mutex<Vec<String>>>,
}

impl Relay {
    pub fn to(server: &str) -> Relay {
        let target: SocketAddr = server.trim_start_matches("https://").parse().unwrap();
        let socket = runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let relay = Relay { address: socket.local_addr().unwrap(), used: Arc::default() };
        let used = relay.used.clone();
        runtime().spawn(async move {
            while let Ok((client, _)) = socket.accept().await {
                let (mut client, used) = (BufReader::new(client), used.clone());
                tokio::spawn(async move {
                    let is_socks = client.fill_buf().await?.starts_with(&[5]);
                    let login =
                        if is_socks { socks(&mut client).await? } else { connect(&mut client).await? };
                    used.lock().push(login);
                    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await
                });
            }
        });
        relay
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.used.lock())
    }
}

async fn connect(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > 2 {}
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let login = head.lines().find_map(|line| BASE64_STANDARD.decode(line.split_once(": Basic ")?.1).ok());
    Ok(format!("http {}", String::from_utf8_lossy(&login.unwrap_or_default())))
}

/// It takes only a login by password, and only IPv4 targets.
async fn socks(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    client.read_u8().await?;
    counted(client).await?;
    client.write_all(&[5, 2]).await?;
    client.read_u8().await?;
    let login = format!("socks5 {}:{}", counted(client).await?, counted(client).await?);
    client.write_all(&[1, 0]).await?;
    client.read_exact(&mut [0; 10]).await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(login)
}

async fn counted(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
