//! A loopback HTTP server that records what reaches it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use pintle_tests::{Value, eventually, runtime};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::server::WebPkiClientVerifier;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

/// A private CA, and a certificate from it for 127.0.0.1.
pub(crate) struct Authority {
    pub pem: String,
    /// A client certificate from it, with its key.
    pub identity: String,
    acceptor: TlsAcceptor,
}

impl Authority {
    pub fn new() -> Authority {
        Authority::create(false, rustls::DEFAULT_VERSIONS)
    }

    /// Its listeners refuse a client that has no certificate from it.
    pub fn mutual() -> Authority {
        Authority::create(true, rustls::DEFAULT_VERSIONS)
    }

    /// Its listeners speak only TLS 1.2.
    pub fn outdated() -> Authority {
        Authority::create(false, &[&rustls::version::TLS12])
    }

    /// Its listeners show this certificate, whoever made it.
    pub fn showing(certificate: &rcgen::Certificate, key: &KeyPair) -> Authority {
        let builder =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = builder
            .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
        Authority {
            pem: certificate.pem(),
            identity: String::new(),
            acceptor: Arc::new(config.unwrap()).into(),
        }
    }

    fn create(verifies_clients: bool, versions: &[&'static rustls::SupportedProtocolVersion]) -> Authority {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, format!("Test CA {}", fastrand::u64(..)));
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &ca).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut roots = rustls::RootCertStore::empty();
        roots.add(ca.der().clone()).unwrap();
        let verifier = match verifies_clients {
            true => {
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
            }
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(versions)
            .unwrap()
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![leaf.der().clone()], key.serialize_der().try_into().unwrap());
        Authority {
            pem: ca.pem(),
            identity: leaf.pem() + &key.serialize_pem(),
            acceptor: Arc::new(config.unwrap()).into(),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub method: String,
    pub uri: http::Uri,
    pub headers: http::HeaderMap,
    pub body: Bytes,
}

impl Call {
    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn query(&self) -> BTreeMap<String, String> {
        url::form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub(crate) enum Answer {
    Reply(http::Response<Full<Bytes>>),
    /// The connection is closed.
    Cut,
    Never,
}

impl Answer {
    pub fn new(status: u16, headers: &[(&str, &str)], body: impl Into<Bytes>) -> Answer {
        let reply = http::Response::builder().status(status);
        let reply = headers.iter().fold(reply, |reply, (name, value)| reply.header(*name, *value));
        Answer::Reply(reply.body(Full::new(body.into())).unwrap())
    }

    pub fn json(status: u16, body: Value) -> Answer {
        Answer::new(status, &[("content-type", "application/json")], body.to_string())
    }
}

/// Dropping it closes every connection.
pub(crate) struct Listener {
    pub origin: String,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

type Handler = Box<dyn Fn(&str, &Call) -> Answer + Send + Sync>;

struct Shared {
    origin: String,
    handler: Handler,
    connections: AtomicUsize,
    calls: Mutex<Vec<Call>>,
    holding: watch::Sender<bool>,
}

impl Listener {
    /// Answers everything with 200.
    pub fn ok(tls: Option<&Authority>) -> Listener {
        Listener::start(tls, |_, _| Answer::new(200, &[], "ok"))
    }

    /// `handler` gets the listener's own origin too.
    pub fn start(
        tls: Option<&Authority>,
        handler: impl Fn(&str, &Call) -> Answer + Send + Sync + 'static,
    ) -> Listener {
        let socket = runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let origin =
            format!("{}://{}", if tls.is_some() { "https" } else { "http" }, socket.local_addr().unwrap());
        let shared = Arc::new(Shared {
            origin: origin.clone(),
            handler: Box::new(handler),
            connections: AtomicUsize::new(0),
            calls: Mutex::default(),
            holding: watch::Sender::new(false),
        });
        let task = runtime().spawn(accept(socket, tls.map(|tls| tls.acceptor.clone()), shared.clone()));
        Listener { origin, shared, task }
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::SeqCst)
    }

    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().clone()
    }

    #[track_caller]
    pub fn wait_calls(&self, count: usize) {
        eventually(&format!("{count} call(s) reach the listener"), || self.calls().len() >= count);
    }

    /// Calls are still handled, but their answers wait for [`Listener::release`].
    pub fn hold(&self) {
        self.shared.holding.send_replace(true);
    }

    pub fn release(&self) {
        self.shared.holding.send_replace(false);
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(socket: TcpListener, tls: Option<TlsAcceptor>, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = socket.accept().await {
        shared.connections.fetch_add(1, Ordering::SeqCst);
        let (tls, shared) = (tls.clone(), shared.clone());
        connections.spawn(async move {
            let Some(tls) = tls else { return serve(stream, &shared).await };
            if let Ok(stream) = tls.accept(stream).await {
                serve(stream, &shared).await;
            }
        });
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, shared: &Arc<Shared>) {
    let service = service_fn(|request| answer(request, shared.clone()));
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
}

async fn answer(
    request: http::Request<Incoming>,
    shared: Arc<Shared>,
) -> Result<http::Response<Full<Bytes>>, &'static str> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map_err(|_| "the client hung up")?.to_bytes();
    let call = Call { method: head.method.to_string(), uri: head.uri, headers: head.headers, body };
    let answer = (shared.handler)(&shared.origin, &call);
    shared.calls.lock().push(call);
    let _ = shared.holding.subscribe().wait_for(|holding| !holding).await;
    match answer {
        Answer::Reply(reply) => Ok(reply),
        Answer::Cut => Err("cut on purpose"),
        Answer::Never => std::future::pending().await,
    }
}
