//! Stands for a Service: each new connection goes to the next replica whose `/readyz` last passed.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pintle_tests::{Host, HostBuilder, eventually, runtime};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

/// Like a probe's, it leaves a replica that is stopping with new connections for a while.
const PROBE_PERIOD: Duration = Duration::from_millis(300);

pub struct Service {
    pub url: String,
    /// The addresses of the ready replicas' listeners, the next one first.
    ready: Arc<Mutex<Vec<String>>>,
    tasks: Mutex<Vec<JoinHandle<()>>>,
}

impl Service {
    pub fn start() -> Self {
        let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, ready) =
            (format!("https://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<String>>>::default());
        let own = ready.clone();
        let accept = runtime().spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let Some(replica) = next(&mut own.lock()) else { continue };
                tokio::spawn(async move {
                    let mut replica = TcpStream::connect(replica).await?;
                    client.set_nodelay(true).and(replica.set_nodelay(true))?;
                    tokio::io::copy_bidirectional(&mut client, &mut replica).await
                });
            }
        });
        Self { url, ready, tasks: Mutex::new(vec![accept]) }
    }

    /// Starts a replica behind it, and waits until that is ready.
    #[track_caller]
    pub fn add(&self, host: HostBuilder) -> Host {
        let host = host
            .arg("--leader-elect")
            .arg("--webhook-listen=127.0.0.1:0")
            .arg("--webhook-url")
            .arg(&self.url)
            .start();
        let address = host.log.wait_message("serving webhooks")["address"].as_str().unwrap().to_owned();
        let (probe, ready, own) = (host.url("/readyz"), self.ready.clone(), address.clone());
        self.tasks.lock().push(runtime().spawn(async move {
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
            loop {
                let is_ready = client.get(&probe).send().await.is_ok_and(|reply| reply.status().is_success());
                {
                    let mut ready = ready.lock();
                    ready.retain(|known| is_ready || *known != own);
                    if is_ready && !ready.contains(&own) {
                        ready.push(own.clone());
                    }
                }
                tokio::time::sleep(PROBE_PERIOD).await;
            }
        }));
        eventually("the replica is ready", || self.ready.lock().contains(&address));
        host
    }
}

fn next(ready: &mut [String]) -> Option<String> {
    let first = ready.first()?.clone();
    ready.rotate_left(1);
    Some(first)
}

impl Drop for Service {
    fn drop(&mut self) {
        self.tasks.lock().iter().for_each(JoinHandle::abort);
    }
}
