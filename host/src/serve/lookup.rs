//! `GET /lookup/PLUGIN/KEY`

use std::{net::SocketAddr, sync::Arc};

use axum::{
    extract::{ConnectInfo, Path, State},
    http::{HeaderMap, StatusCode},
    response::Response,
};
use tokio_util::task::AbortOnDropHandle;

use super::caller::{Refusal, authorize, is_local, respond, token};
use crate::{capability::lookup::LONGEST_KEY, model::manifest::Role, rollout::Fleet};

pub async fn answer(
    State(fleet): State<Arc<Fleet>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Path((plugin, key)): Path<(String, String)>,
    headers: HeaderMap,
) -> Response {
    let found = async {
        let token = token(peer, &headers)?.filter(|_| !is_local(peer));
        authorize(&fleet.host.client.api, token, &format!("/lookup/{plugin}/{key}")).await?;
        Ok(find(&fleet, &plugin, key).await?.to_string())
    };
    respond(found.await)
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
    let is_whole = revision.terms.reach.require_whole();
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
