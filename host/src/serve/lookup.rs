//! `GET /lookup/PLUGIN/KEY`

use std::{net::SocketAddr, sync::Arc};

use axum::{
    extract::{ConnectInfo, Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use crate::{capability::lookup::LONGEST_KEY, cluster::access, model::manifest::Role, rollout::Fleet};

/// Anyone who can reach the port can cause a review, and each takes a connection to the API server.
static REVIEWS: Semaphore = Semaphore::const_new(16);

type Refusal = (StatusCode, String);

pub async fn answer(
    State(fleet): State<Arc<Fleet>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Path((plugin, key)): Path<(String, String)>,
    headers: HeaderMap,
) -> Response {
    let found = async {
        if !peer.ip().to_canonical().is_loopback() {
            authorize(&fleet, &headers, &format!("/lookup/{plugin}/{key}")).await?;
        }
        find(&fleet, &plugin, key).await
    };
    let (status, body) = match found.await {
        Ok(value) => (StatusCode::OK, value.to_string()),
        Err((status, error)) => (status, json!({"error": error}).to_string()),
    };
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

async fn authorize(fleet: &Fleet, headers: &HeaderMap, path: &str) -> Result<(), Refusal> {
    let token =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let unknown =
        || (StatusCode::UNAUTHORIZED, "a valid bearer token is needed from anywhere but loopback".to_owned());
    let token = token.ok_or_else(unknown)?;
    let _turn = REVIEWS.acquire().await;
    match access::token_may_get(&fleet.host.client.api, token, path).await {
        Ok(Some(true)) => Ok(()),
        Ok(Some(false)) => Err((StatusCode::FORBIDDEN, format!("RBAC does not allow get on the URL {path}"))),
        Ok(None) => Err(unknown()),
        Err(error) => {
            tracing::warn!(%error, "cannot review a lookup's token");
            Err((StatusCode::SERVICE_UNAVAILABLE, "the token cannot be checked now".into()))
        }
    }
}

async fn find(fleet: &Fleet, plugin: &str, key: String) -> Result<Arc<str>, Refusal> {
    let not_ready =
        || (StatusCode::SERVICE_UNAVAILABLE, format!("plugin {plugin:?} has not finished its first passes"));
    let no_observer = || (StatusCode::NOT_FOUND, format!("there is no observer named {plugin:?}"));
    let no_entry = || (StatusCode::NOT_FOUND, "not found".to_owned());
    let handle = fleet.plugins().ok_or_else(not_ready)?.remove(plugin).ok_or_else(no_observer)?;
    let revision = handle.active().ok_or_else(not_ready)?;
    if revision.terms.manifest.role != Role::Observer {
        return Err(no_observer());
    }
    if !handle.shared.lookup.is_ready() {
        return Err(not_ready());
    }
    if key.len() > LONGEST_KEY {
        return Err(no_entry());
    }
    let is_whole = revision.terms.withheld.require_whole();
    let normalize = fleet.host.loader.sandbox.runtime.spawn(async move { revision.normalize(&key).await });
    let key = match AbortOnDropHandle::new(normalize).await {
        Ok(Ok(key)) => key.ok_or_else(no_entry)?,
        Ok(Err(fault)) => return Err((StatusCode::SERVICE_UNAVAILABLE, fault.to_string())),
        Err(error) => return Err((StatusCode::SERVICE_UNAVAILABLE, error.to_string())),
    };
    handle.shared.lookup.get(&key).ok_or_else(|| match is_whole {
        Ok(()) => no_entry(),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
    })
}
