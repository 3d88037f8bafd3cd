//! The way of one request through the proxy.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Result, bail};
use axum::body::Body;
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{HeaderMap, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::rule::Fault;
use super::{Request, Shared, watch};

pub(super) async fn accept(socket: TcpListener, shared: Arc<Shared>) {
    // Owned here, so that the connections end with this task.
    let mut connections = JoinSet::new();
    loop {
        let (stream, _) = socket.accept().await.expect("accept a connection");
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| handle(shared.clone(), request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        while connections.try_join_next().is_some() {}
    }
}

/// An error closes the connection with no reply, which is also how an absent API server appears.
async fn handle(shared: Arc<Shared>, request: http::Request<Incoming>) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let request = Request::new(head, body.collect().await?.to_bytes());
    shared.requests.lock().push(request.clone());

    // A task of its own, because a request on the network does not vanish when its sender does.
    let (status, writes) = (request.status.clone(), usize::from(request.is_write()));
    shared.writes_under_way.fetch_add(writes, Ordering::SeqCst);
    let exchange = tokio::spawn(async move {
        let response = respond(&shared, &request).await;
        shared.writes_under_way.fetch_sub(writes, Ordering::SeqCst);
        response
    });
    let response = exchange.await??;
    let _ = status.set(response.status().as_u16());
    Ok(response)
}

async fn respond(shared: &Arc<Shared>, request: &Request) -> Result<Response<Body>> {
    let Some(rule) = shared.rules.claim_request(request) else { return forward(shared, request).await };
    let served = match rule.fault {
        Fault::HoldReply | Fault::ReplaceReply(_) | Fault::DropReply => Some(forward(shared, request).await?),
        _ => None,
    };
    rule.hit(request);
    if matches!(rule.fault, Fault::HoldRequest | Fault::HoldReply | Fault::BlackHole) {
        rule.ended().await;
    }
    match (&rule.fault, served) {
        (Fault::Answer(reply) | Fault::ReplaceReply(reply), _) => Ok(reply.to_response()),
        (Fault::DropRequest | Fault::DropReply | Fault::BlackHole, _) => bail!("dropped by a rule"),
        (_, Some(response)) => Ok(response),
        (_, None) => forward(shared, request).await,
    }
}

async fn forward(shared: &Arc<Shared>, request: &Request) -> Result<Response<Body>> {
    let outgoing =
        shared.client.request(request.method.parse()?, format!("{}{}", shared.server, request.target));
    let reply = outgoing.headers(end_to_end(&request.headers)).body(request.body.clone()).send().await?;

    let (status, headers) = (reply.status(), end_to_end(reply.headers()));
    let mut response = Response::new(if request.is_watch() && status.is_success() {
        watch::relay(shared.clone(), request.clone(), reply)
    } else {
        reply.bytes().await?.into()
    });
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

/// All headers but those that describe one connection.
fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    for name in [CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING] {
        headers.remove(name);
    }
    headers
}
