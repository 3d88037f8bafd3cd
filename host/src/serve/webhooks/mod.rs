//! The webhook listener: `POST /validate/PLUGIN/NAME`, `/mutate/PLUGIN/NAME` and `/convert/PLUGIN/CRD`, over TLS.

mod admission;
mod body;
mod call;
mod conversion;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use axum::{
    Router,
    extract::{Path, Request, State},
    http::{StatusCode, header},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use tokio::{net::TcpListener, sync::RwLock};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use self::call::{Call, Failure};
use super::connections;
use crate::{
    model::{stats::ReviewResult, webhook::ReviewType},
    rollout::{Fleet, webhooks::Endpoint},
    util::{
        text::{printable, shorten},
        units::Span,
    },
};

/// The API server's own limit.
const LONGEST: Duration = Duration::from_secs(30);
/// How long a replica that is stopping goes on answering, while a Service drops it and the API servers reconnect.
const FAREWELL: Duration = Duration::from_secs(3);

pub struct Server {
    shared: Arc<Shared>,
    task: AbortOnDropHandle<()>,
}

struct Shared {
    fleet: Arc<Fleet>,
    endpoint: Arc<Endpoint>,
    /// Each request under way reads it.
    answering: RwLock<()>,
}

impl Server {
    pub fn start(listener: TcpListener, endpoint: Arc<Endpoint>, fleet: &Arc<Fleet>) -> Result<Self> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth();
        let tls = TlsAcceptor::from(Arc::new(config.with_cert_resolver(endpoint.certificates.clone())));
        let shared = Arc::new(Shared {
            fleet: fleet.clone(),
            endpoint: endpoint.clone(),
            answering: RwLock::default(),
        });
        let routes = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/{type}/{plugin}/{name}", post(answer))
            .layer(middleware::map_response_with_state(shared.clone(), close_when_draining))
            .with_state(shared.clone());
        let task = tokio::spawn(async { match connections::serve(listener, routes, Some(tls)).await {} });
        Ok(Self { shared, task: AbortOnDropHandle::new(task) })
    }

    /// Returns when requests have had time to go elsewhere, and the last has been answered. `leave` comes once no
    /// more are accepted.
    pub async fn stop(self, draining_since: Instant, leave: impl Future<Output = ()>) {
        if self.shared.fleet.has_webhooks() {
            tokio::time::sleep_until((draining_since + FAREWELL).into()).await;
        }
        drop(self.task);
        leave.await;
        drop(tokio::time::timeout(FAREWELL, self.shared.answering.write()).await);
        // The last reply has been made, and has yet to be written.
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// A Service does not move the connections that are open.
async fn close_when_draining(State(shared): State<Arc<Shared>>, mut response: Response) -> Response {
    if shared.fleet.is_draining() {
        response.headers_mut().insert(header::CONNECTION, header::HeaderValue::from_static("close"));
    }
    response
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    Path((r#type, plugin, name)): Path<(ReviewType, String, String)>,
    request: Request,
) -> Response {
    let (_answering, started) = (shared.answering.read().await, Instant::now());
    let Some((handle, served)) = shared.fleet.webhooks(&plugin) else {
        return (StatusCode::NOT_FOUND, format!("this host has no plugin named {:?}", shorten(&plugin, 80)))
            .into_response();
    };
    let query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let timeout =
        query.filter(|(name, _)| name == "timeout").find_map(|(_, value)| value.parse::<Span>().ok());
    // A little early, so that the caller hears why.
    let deadline = started + timeout.map_or(LONGEST, |timeout| timeout.0.min(LONGEST)).mul_f64(0.9);
    let call = Call { r#type, name: shorten(&name, 253), served, deadline };
    let spared = shared.endpoint.spared_namespace.clone();
    let review = async {
        let body = body::read(request, r#type, deadline).await?;
        // Parsing is the plugin's cost too, so it stays off the threads that serve Leases and health.
        let review = shared.fleet.host.loader.sandbox.runtime.spawn(async move {
            match r#type {
                ReviewType::Convert => conversion::review(call, body.text()?).await,
                _ => admission::review(call, body.text()?, spared.as_deref()).await,
            }
        });
        AbortOnDropHandle::new(review).await.unwrap_or_else(|error| Err(Failure::of_plugin(error)))
    };
    let (reviewed, stats) = (review.await, &handle.shared.stats);
    let (result, error) = match &reviewed {
        Ok((ReviewResult::Failed, _)) => {
            (Some(ReviewResult::Failed), Some("the plugin refused to convert an object"))
        }
        Ok((result, _)) => (Some(*result), None),
        Err(failure) if failure.status.is_server_error() => {
            (Some(ReviewResult::Failed), Some(&*failure.message))
        }
        // Anyone can send a malformed request, so it must raise no alert.
        Err(_) => (None, None),
    };
    if let Some(result) = result {
        stats.reviews(result).inc();
        stats.review_seconds.observe(started.elapsed().as_secs_f64());
    }
    if let Some(error) = error {
        tracing::warn!(plugin, webhook = shorten(&name, 253), error, "webhook failed");
    }
    match reviewed {
        Ok((_, review)) => ([(header::CONTENT_TYPE, "application/json")], review).into_response(),
        Err(Failure { status, message }) => (status, printable(&message).into_owned()).into_response(),
    }
}
