//! Serves HTTP on a listener, with bounds on what clients can hold: connections, bytes and time.

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, extract::ConnectInfo};
use hyper::{Request, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::watch,
    task::JoinHandle,
    time::{Instant, sleep, sleep_until},
};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use crate::util::descriptors;

const MOST_CONNECTIONS: u64 = 512;
const LARGEST_HEAD: usize = 32 << 10;
/// For a request's line and headers, from when the connection was opened or last answered.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server keeps an idle connection for 90 seconds, and fails a request that crosses its closing.
const TLS_HEAD_TIMEOUT: Duration = Duration::from_secs(120);
/// For making an answer, and again for sending it.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// In the order in which connections are given up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Activity {
    /// Otherwise it is the client's turn.
    is_answering: bool,
    since: Instant,
}

impl Activity {
    fn now(is_answering: bool) -> Self {
        Self { is_answering, since: Instant::now() }
    }
}

struct Connection {
    activity: watch::Receiver<Activity>,
    task: JoinHandle<()>,
}

/// At the limit, a new connection replaces the one whose client has been silent for longest. To refuse it instead
/// would let idle clients fail the health checks.
pub async fn serve(listener: TcpListener, routes: Router, tls: Option<TlsAcceptor>) -> Infallible {
    // The other descriptors are for watches and writes.
    let most = (descriptors::limit() / 4).clamp(1, MOST_CONNECTIONS) as usize;
    let mut open = Vec::<Connection>::new();
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::debug!(%error, "cannot accept a connection");
                sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        open.retain(|connection| !connection.task.is_finished());
        if open.len() >= most
            && let Some(stalest) = (0..open.len()).min_by_key(|index| *open[*index].activity.borrow())
        {
            let Connection { task, .. } = open.swap_remove(stalest);
            task.abort();
            task.await.ok();
        }
        let (report, activity) = watch::channel(Activity::now(false));
        let (routes, tls) = (routes.clone(), tls.clone());
        stream.set_nodelay(true).ok();
        let task = tokio::spawn(async move {
            let Some(tls) = tls else { return answer(stream, peer, routes, report, HEAD_TIMEOUT).await };
            match tokio::time::timeout(HEAD_TIMEOUT, tls.accept(stream)).await {
                Ok(Ok(stream)) => answer(stream, peer, routes, report, TLS_HEAD_TIMEOUT).await,
                Ok(Err(error)) => tracing::debug!(%peer, %error, "TLS handshake failed"),
                Err(_) => {}
            }
        });
        open.push(Connection { activity, task });
    }
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: SocketAddr,
    routes: Router,
    report: watch::Sender<Activity>,
    head_timeout: Duration,
) {
    let (activity, report) = (report.subscribe(), Arc::new(report));
    let service = service_fn(move |mut request: Request<Incoming>| {
        let (routes, report) = (routes.clone(), report.clone());
        request.extensions_mut().insert(ConnectInfo(peer));
        async move {
            report.send_replace(Activity::now(true));
            let response = routes.oneshot(request).await;
            report.send_replace(Activity::now(false));
            response
        }
    });
    let stalled = async {
        let deadline = || activity.borrow().since + ANSWER_TIMEOUT.max(head_timeout);
        while Instant::now() < deadline() {
            sleep_until(deadline()).await;
        }
    };
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(head_timeout)
        .max_header_size(LARGEST_HEAD)
        .max_buf_size(2 * LARGEST_HEAD)
        .serve_connection(TokioIo::new(stream), service);
    tokio::select! { _ = connection => {}, () = stalled => {} }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

    use super::*;

    fn connect() -> (DuplexStream, JoinHandle<()>) {
        let routes = Router::new()
            .route("/small", get(async || "ok"))
            .route("/large", get(async || "x".repeat(1 << 20)))
            .route("/never", get(std::future::pending::<()>));
        let ((client, server), peer) = (duplex(4096), ([127, 0, 0, 1], 1).into());
        (
            client,
            tokio::spawn(answer(
                server,
                peer,
                routes,
                watch::Sender::new(Activity::now(false)),
                HEAD_TIMEOUT,
            )),
        )
    }

    #[tokio::test(start_paused = true)]
    async fn a_connection_is_closed_wherever_it_stalls() {
        for (sent, limit) in [
            ("", HEAD_TIMEOUT),
            ("GET /small HTTP/1.1\r\nhost:", HEAD_TIMEOUT),
            ("GET /small HTTP/1.1\r\n\r\n", HEAD_TIMEOUT),
            ("GET /small HTTP/1.1\r\ncontent-length: 9\r\n\r\nhalf", HEAD_TIMEOUT),
            ("GET /never HTTP/1.1\r\n\r\n", ANSWER_TIMEOUT),
            ("GET /large HTTP/1.1\r\n\r\n", ANSWER_TIMEOUT),
        ] {
            let (mut client, server) = connect();
            client.write_all(sent.as_bytes()).await.unwrap();
            let ended = tokio::time::timeout(limit + Duration::from_secs(1), server).await;
            assert!(matches!(ended, Ok(Ok(()))), "{sent:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_connection_in_use_outlasts_the_timeouts() {
        let (mut client, _server) = connect();
        for _ in 0..20 {
            sleep(HEAD_TIMEOUT / 2).await;
            client.write_all(b"GET /small HTTP/1.1\r\n\r\n").await.unwrap();
            let mut reply = Vec::new();
            client.read_buf(&mut reply).await.unwrap();
            assert!(reply.starts_with(b"HTTP/1.1 200"));
            while !reply.ends_with(b"ok") {
                assert_ne!(client.read_buf(&mut reply).await.unwrap(), 0);
            }
        }
    }
}
