//! Connections to an API server, all with one client certificate.
//!
//! kube's own client cannot turn off Nagle's algorithm, which holds up the first request on each connection by 40 ms,
//! and it passes every request through one more task.

use std::{collections::HashMap, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{HeaderValue, Request, Uri};
use http_body_util::Full;
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, MaybeHttpsStream, ResolveServerName,
};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{
        Client, ResponseFuture,
        connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{
    net::TcpStream,
    runtime::{self, Handle},
};
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};
use url::{Position, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// In each pool. The connections in use are bounded by the passes and the watches that there are.
const MOST_IDLE: usize = 64;
/// Each warning is a header, and the server sends up to 4,096 characters of them.
const MOST_HEADERS: usize = 1024;

/// To the server's address, directly or through a proxy.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;
type Connector = TimeoutConnector<HttpsConnector<Route>>;

pub struct Connections {
    connector: Connector,
    /// A connection is driven by the runtime that opened it. With a pool for each, a request wakes no other
    /// runtime's threads, and no watch or Lease depends on the threads that run plugins.
    pools: Mutex<HashMap<runtime::Id, Client<Connector, Full<Bytes>>>>,
}

impl Connections {
    pub fn new(
        tls: ClientConfig,
        name: Option<ServerName<'static>>,
        proxy: Option<&Url>,
    ) -> Result<Self, http::Error> {
        let resolver: Arc<dyn ResolveServerName + Send + Sync> = match name {
            Some(name) => Arc::new(FixedServerNameResolver::new(name)),
            None => Arc::new(DefaultServerNameResolver::default()),
        };
        let mut connector =
            TimeoutConnector::new(HttpsConnector::new(route(proxy, &tls)?, tls, false, resolver));
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        Ok(Self { connector, pools: Mutex::default() })
    }

    /// Never resends the request.
    pub fn send(&self, request: Request<Full<Bytes>>) -> ResponseFuture {
        let new = || {
            Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_max_idle_per_host(MOST_IDLE)
                .http1_max_headers(MOST_HEADERS)
                .build(self.connector.clone())
        };
        self.pools.lock().entry(Handle::current().id()).or_insert_with(new).request(request)
    }
}

/// As in client-go, the cluster's authority also vouches for an https proxy.
fn route(proxy: Option<&Url>, tls: &ClientConfig) -> Result<Route, http::Error> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = proxy else {
        return Ok(Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    let address: Uri =
        format!("{}://{}", proxy.scheme(), &proxy[Position::BeforeHost..Position::AfterPort]).parse()?;
    let [user, password] = [proxy.username(), proxy.password().unwrap_or_default()]
        .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
    if proxy.scheme().starts_with("socks") {
        let socks = SocksV5::new(address, tcp);
        let socks = if user.is_empty() { socks } else { socks.with_auth(user, password) };
        return Ok(Route::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    }
    let mut tunnel = Tunnel::new(address, HttpsConnector::from((tcp, tls.clone())));
    if !user.is_empty() {
        tunnel = tunnel.with_auth(HeaderValue::try_from(format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{user}:{password}"))
        ))?);
    }
    Ok(Route::new(tunnel.map_err(BoxError::from)))
}
