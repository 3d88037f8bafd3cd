//! Who may use the routes that tell of the cluster's objects.

use std::net::SocketAddr;

use axum::{
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::{
    cluster::{Api, access::User},
    model::CallError,
};

/// Anyone who can reach the port can cause a review, and each takes a connection to the API server.
static REVIEWS: Semaphore = Semaphore::const_new(16);

pub type Refusal = (StatusCode, String);

/// The token that a caller has to be judged by. One on loopback needs none.
pub fn token(peer: SocketAddr, headers: &HeaderMap) -> Result<Option<&str>, Refusal> {
    let token =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    if token.is_some() || is_local(peer) { Ok(token) } else { Err(unknown()) }
}

pub fn is_local(peer: SocketAddr) -> bool {
    peer.ip().to_canonical().is_loopback()
}

fn unknown() -> Refusal {
    (StatusCode::UNAUTHORIZED, "a valid bearer token is needed from anywhere but loopback".into())
}

/// The token's holder, who may get this path.
pub async fn authorize(api: &Api, token: Option<&str>, path: &str) -> Result<Option<User>, Refusal> {
    let Some(token) = token else { return Ok(None) };
    let user = review(User::of(api, token)).await?.ok_or_else(unknown)?;
    match review(user.may_get(api, path)).await? {
        true => Ok(Some(user)),
        false => Err((StatusCode::FORBIDDEN, format!("RBAC does not allow get on the URL {path}"))),
    }
}

pub async fn review<T>(request: impl Future<Output = Result<T, CallError>>) -> Result<T, Refusal> {
    let _turn = REVIEWS.acquire().await;
    request.await.map_err(|error| {
        tracing::warn!(%error, "cannot review a caller's token");
        (StatusCode::SERVICE_UNAVAILABLE, "the token cannot be checked now".into())
    })
}

pub fn respond(answer: Result<String, Refusal>) -> Response {
    let (status, body) = match answer {
        Ok(json) => (StatusCode::OK, json),
        Err((status, error)) => (status, json!({"error": error}).to_string()),
    };
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_caller_on_loopback_can_do_without_a_token() {
        let basic = HeaderMap::from_iter([(header::AUTHORIZATION, "Basic YTpi".parse().unwrap())]);
        for (peer, is_refused) in
            [("127.0.0.1:1", false), ("[::ffff:127.0.0.1]:1", false), ("192.0.2.1:1", true)]
        {
            for headers in [&HeaderMap::new(), &basic] {
                assert_eq!(
                    token(peer.parse().unwrap(), headers),
                    if is_refused { Err(unknown()) } else { Ok(None) }
                );
            }
        }
    }
}
