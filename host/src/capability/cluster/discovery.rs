//! The `discover` call.

use k8s_openapi::apimachinery::pkg::version::Info;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Access;
use crate::{
    capability::arguments::invalid,
    cluster::{Request, Resource},
    model::{CallError, Kind, names},
    sandbox::Reply,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DiscoverOptions {
    resource: String,
    server: bool,
}

impl Access<'_> {
    pub(super) async fn discover(
        &self,
        pattern: &Kind,
        options: DiscoverOptions,
    ) -> Result<Reply, CallError> {
        if options.server {
            return Ok(Reply::Json(
                self.client
                    .api
                    .fetch::<Info>(Request::get("/version"))
                    .await
                    .map(|info| json!(info).to_string())?,
            ));
        }
        let api_version = match (pattern.version(), pattern.api_version.strip_suffix('*')) {
            ("*", Some(group)) => format!("{group}v1"),
            _ => pattern.api_version.clone(),
        };
        names::check_kind(&Kind::new(
            &api_version,
            if pattern.kind.is_empty() { "Any" } else { &pattern.kind },
        ))
        .map_err(invalid)?;
        self.check_group(pattern)?;
        let fits = |wanted: &str, own: &str| wanted.is_empty() || wanted == own;
        let is_wanted = |found: &Resource| {
            fits(&pattern.kind, &found.kind.kind) && fits(&options.resource, &found.plural)
        };
        let found = self.client.search(pattern, is_wanted).await?;
        Ok(Reply::Json(found.iter().map(|found| entry(found)).collect::<Value>().to_string()))
    }
}

fn entry(Resource { kind, plural, namespaced, .. }: &Resource) -> Value {
    json!({"apiVersion": kind.api_version, "kind": kind.kind, "resource": plural, "namespaced": namespaced})
}
