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

impl Need {
    fn attributes(&self) -> Value {
        let (resource, subresource) = self.resource.split_once('/').unwrap_or((&self.resource, ""));
        json!({
            "verb": self.verb, "group": self.group, "resource": resource, "subresource": subresource,
            "namespace": self.namespace, "name": self.name,
        })
    }
}

/// Whether whoever `api` acts as may do this.
pub async fn may(api: &Api, need: &Need) -> Result<bool, CallError> {
    let attributes = need.attributes();
    let review = Request::new(Method::POST, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
    let reply: Value = api.fetch(review.json(json!({"spec": {"resourceAttributes": attributes}}))).await?;
    Ok(reply["status"]["allowed"] == true)
}

/// The holder of a bearer token.
pub struct User(Value);

impl User {
    /// `None` if the token is not valid.
    pub async fn of(api: &Api, token: &str) -> Result<Option<Self>, CallError> {
        let review = Request::new(Method::POST, "/apis/authentication.k8s.io/v1/tokenreviews");
        let mut reply: Value = api.fetch(review.json(json!({"spec": {"token": token}}))).await?;
        Ok((reply["status"]["authenticated"] == true).then(|| Self(reply["status"]["user"].take())))
    }

    pub async fn may_get(&self, api: &Api, path: &str) -> Result<bool, CallError> {
        self.review(api, "nonResourceAttributes", json!({"verb": "get", "path": path})).await
    }

    pub async fn may(&self, api: &Api, need: &Need) -> Result<bool, CallError> {
        self.review(api, "resourceAttributes", need.attributes()).await
    }

    async fn review(&self, api: &Api, member: &str, attributes: Value) -> Result<bool, CallError> {
        let Self(user) = self;
        let spec = json!({
            "user": user["username"], "uid": user["uid"], "groups": user["groups"], "extra": user["extra"], member: attributes,
        });
        let review = Request::new(Method::POST, "/apis/authorization.k8s.io/v1/subjectaccessreviews");
        let reply: Value = api.fetch(review.json(json!({"spec": spec}))).await?;
        Ok(reply["status"]["allowed"] == true)
    }
}

/// False also if whoever `api` acts as may not look.
pub async fn namespace_is_missing(api: &Api, name: &str) -> Result<bool, CallError> {
    match api.send(Request::get(format!("/api/v1/namespaces/{name}"))).await {
        Err(error) if error.code == Code::NotFound => Ok(true),
        Err(error) if error.code != Code::Forbidden => Err(error),
        _ => Ok(false),
    }
}
