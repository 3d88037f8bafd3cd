//! Asks the API server who may do what.

use http::Method;
use serde_json::{Value, json};

use super::{Api, Request};
use crate::model::{CallError, Code, rules};

/// An empty namespace means all, and an empty name any.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub verb: &'static str,
    pub group: String,
    /// With its subresource, if any.
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

impl std::fmt::Display for Need {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.verb, rules::resource_name(&self.group, &self.resource))?;
        if !self.name.is_empty() {
            write!(f, " {:?}", self.name)?;
        }
        if self.namespace.is_empty() { Ok(()) } else { write!(f, " in namespace {:?}", self.namespace) }
    }
}

/// Whether whoever `api` acts as may do this.
pub async fn may(api: &Api, need: &Need) -> Result<bool, CallError> {
    let (resource, subresource) = need.resource.split_once('/').unwrap_or((&need.resource, ""));
    let attributes = json!({
        "verb": need.verb, "group": need.group, "resource": resource, "subresource": subresource,
        "namespace": need.namespace, "name": need.name,
    });
    let review = Request::new(Method::POST, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
    let reply: Value = api.fetch(review.json(json!({"spec": {"resourceAttributes": attributes}}))).await?;
    Ok(reply["status"]["allowed"] == true)
}

/// Whether the holder of a bearer token may GET this path. `None` if the token is not valid.
pub async fn token_may_get(api: &Api, token: &str, path: &str) -> Result<Option<bool>, CallError> {
    let review = Request::new(Method::POST, "/apis/authentication.k8s.io/v1/tokenreviews");
    let reply: Value = api.fetch(review.json(json!({"spec": {"token": token}}))).await?;
    if reply["status"]["authenticated"] != true {
        return Ok(None);
    }
    let user = &reply["status"]["user"];
    let spec = json!({
        "user": user["username"], "uid": user["uid"], "groups": user["groups"], "extra": user["extra"],
        "nonResourceAttributes": {"verb": "get", "path": path},
    });
    let review = Request::new(Method::POST, "/apis/authorization.k8s.io/v1/subjectaccessreviews");
    let reply: Value = api.fetch(review.json(json!({"spec": spec}))).await?;
    Ok(Some(reply["status"]["allowed"] == true))
}

/// False also if whoever `api` acts as may not look.
pub async fn namespace_is_missing(api: &Api, name: &str) -> Result<bool, CallError> {
    match api.send(Request::get(format!("/api/v1/namespaces/{name}"))).await {
        Err(error) if error.code == Code::NotFound => Ok(true),
        Err(error) if error.code != Code::Forbidden => Err(error),
        _ => Ok(false),
    }
}
