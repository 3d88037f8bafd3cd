//! A registry login from a Secret. It is read live each time, so that a renewed one takes effect by itself.

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    cluster::{Client, Request},
    model::source::Reference,
    registry::{self, Credentials, Failure, Login, Logins, from_pull_secret},
};

/// Each with whether its entries are under `auths`.
const ENTRIES: [(&str, bool); 2] = [(".dockerconfigjson", true), (".dockercfg", false)];

pub struct PullSecrets {
    pub cluster: Option<Client>,
    /// The Plugin's, then the host's.
    pub secrets: Vec<Reference>,
}

#[async_trait]
impl Credentials for PullSecrets {
    /// One that cannot be read matters only if no other has a login.
    async fn logins(&self, reference: &registry::Reference) -> Result<Logins, Failure> {
        let Some(cluster) = self.cluster.as_ref().filter(|_| !self.secrets.is_empty()) else {
            return Ok(Logins {
                found: Vec::new(),
                remedy: "there are none. Name a Secret in spec.source.pullSecret".into(),
            });
        };
        let (mut found, mut remedies, mut failure) = (Vec::new(), Vec::new(), None);
        for Reference { namespace, name } in &self.secrets {
            let title = format!("the pull Secret {namespace}/{name}");
            match read(cluster, &format!("/api/v1/namespaces/{namespace}/secrets/{name}"), &title, reference)
                .await
            {
                Ok(logins) => found.extend(logins),
                Err(why) => _ = failure.get_or_insert(Failure::Unavailable(why)),
            }
            remedies.push(format!("{title} has none for {}", reference.name()));
        }
        match failure {
            Some(failure) if found.is_empty() => Err(failure),
            _ => Ok(Logins { found, remedy: remedies.join(", and ") }),
        }
    }
}

async fn read(
    cluster: &Client,
    path: &str,
    title: &str,
    reference: &registry::Reference,
) -> Result<Vec<Login>, String> {
    let secret: serde_json::Value = cluster
        .api
        .fetch(Request::get(path))
        .await
        .map_err(|error| format!("cannot read {title}: {error}"))?;
    let content = |(entry, is_wrapped)| {
        Some((entry, is_wrapped, BASE64_STANDARD.decode(secret["data"][entry].as_str()?).ok()?))
    };
    let (entry, is_wrapped, config) = ENTRIES.into_iter().find_map(content).ok_or_else(|| {
        format!("{title} has no .dockerconfigjson. Make it with `kubectl create secret docker-registry`")
    })?;
    from_pull_secret(config, is_wrapped, reference)
        .map_err(|why| format!("{title} is unusable: {entry}: {why}"))
}
