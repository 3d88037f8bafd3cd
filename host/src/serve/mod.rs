//! The host's HTTP endpoints.

mod caller;
mod connections;
pub mod explain;
mod lookup;
mod metrics;
mod plugin_metrics;
pub mod webhooks;

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};
use axum::{Router, extract::State, http::StatusCode, routing::get};
use tokio::net::TcpListener;

use crate::rollout::Fleet;

pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another --listen address"))
}

pub async fn serve(listener: TcpListener, fleet: Arc<Fleet>) -> Result<()> {
    tracing::info!(address = %listener.local_addr()?, "listening");
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics::answer))
        .route("/lookup/{plugin}/{*key}", get(lookup::answer))
        .route("/explain/{resource}/{*object}", get(explain::answer))
        .with_state(fleet);
    match connections::serve(listener, routes, None).await {}
}

async fn ready(State(fleet): State<Arc<Fleet>>) -> (StatusCode, &'static str) {
    if fleet.is_draining() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else if fleet.is_ready() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "starting\n")
    }
}
