//! Connections to an API server, with the kubeconfig's address, TLS and credentials.

use std::{collections::HashMap, io, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Request, Response};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::{Body, ConfigExt};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn, util::BoxCloneSyncService};

pub type ReplyBody = UnsyncBoxBody<Bytes, io::Error>;
type Service = BoxCloneSyncService<Request<Body>, Response<ReplyBody>, BoxError>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// In each pool. The connections in use are bounded by the passes and the watches that there are.
const MOST_IDLE: usize = 64;
/// Each warning is a header, and the server sends up to 4,096 characters of them.
const MOST_HEADERS: usize = 1024;

#[derive(Clone)]
pub struct Transport(Service);

impl Transport {
    pub fn new(config: kube::Config) -> Result<Self, kube::Error> {
        if config.proxy_url.is_some() { proxied(config) } else { direct(&config) }.map(Self)
    }

    /// Never resends the request.
    pub fn send(&self, request: Request<Body>) -> BoxFuture<'static, Result<Response<ReplyBody>, BoxError>> {
        Box::pin(self.0.clone().oneshot(request))
    }
}

/// kube's own client cannot turn off Nagle's algorithm, which holds up the first request on each connection by
/// 40 ms, and it passes every request through one more task.
fn direct(config: &kube::Config) -> Result<Service, kube::Error> {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    // A connection is driven by the runtime that opened it. With a pool for each, a request wakes no other
    // runtime's threads, and no watch or Lease depends on the threads that run plugins.
    let pools = Arc::new(Mutex::new(HashMap::new()));
    let client = service_fn(move |request| {
        let new = || {
            Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_max_idle_per_host(MOST_IDLE)
                .http1_max_headers(MOST_HEADERS)
                .build(connector.clone())
        };
        pools.lock().entry(Handle::current().id()).or_insert_with(new).request(request)
    });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(
            client.map_response(|reply| reply.map(|body| body.map_err(io::Error::other).boxed_unsync())),
        );
    Ok(Service::new(service))
}

fn proxied(mut config: kube::Config) -> Result<Service, kube::Error> {
    // kube would resend on 503 and 504, which can create an object twice.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    let client = kube::Client::try_from(config)?;
    // This client has one pool, so only this runtime may open connections: a Lease could get any of them.
    let runtime = Handle::current();
    Ok(Service::new(service_fn(move |request| {
        let client = client.clone();
        let reply = AbortOnDropHandle::new(runtime.spawn(async move { client.send(request).await }));
        async move { Ok(reply.await??.map(|body| body.map_err(io::Error::other).boxed_unsync())) }
    })))
}
