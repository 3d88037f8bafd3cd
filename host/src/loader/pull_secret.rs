//! A registry login from a Secret. It is read live each time, so that a renewed one takes effect by itself.

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    cluster::{Client, Request},
    model::source::Reference,
    registry::{Credentials, Failure, Login},
};

const ENTRY: &str = ".dockerconfigjson";

pub struct PullSecret {
    pub cluster: Option<Client>,
    pub secret: Option<Reference>,
}

#[async_trait]
impl Credentials for PullSecret {
    async fn login(&self, registry: &str) -> Result<Login, Failure> {
        let Some((cluster, Reference { namespace, name })) = self.cluster.as_ref().zip(self.secret.as_ref())
        else {
            return Ok(Login::Anonymous("there are none. Name a Secret in spec.source.pullSecret".into()));
        };
        let title = format!("the pull Secret {namespace}/{name}");
        let request = Request::get(format!("/api/v1/namespaces/{namespace}/secrets/{name}"));
        let secret: serde_json::Value = cluster
            .api
            .fetch(request)
            .await
            .map_err(|error| Failure::Unavailable(format!("cannot read {title}: {error}")))?;
        let config = secret["data"][ENTRY].as_str().and_then(|data| BASE64_STANDARD.decode(data).ok());
        let config = config.ok_or_else(|| {
            Failure::Unavailable(format!(
                "{title} has no {ENTRY}. Make it with `kubectl create secret docker-registry`"
            ))
        })?;
        let login = Login::from_auths(&config, registry)
            .map_err(|why| Failure::Unavailable(format!("{title} is unusable: {why}")))?;
        Ok(login.unwrap_or_else(|| Login::Anonymous(format!("{title} has none for {registry}"))))
    }
}
