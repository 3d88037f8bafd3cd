//! `delete` and `delete-collection`.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use crate::{
    capability::cluster::{access::Access, bodies::collection},
    cluster::{Action, Resource, Write},
    json::selector::Selector,
    model::{CallError, Key, rules::Verb},
    sandbox::Reply,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct DeleteOptions {
    uid: Option<String>,
    resource_version: Option<String>,
    propagation_policy: Option<String>,
    grace_period_seconds: Option<i64>,
    dry_run: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CollectionOptions {
    label_selector: Selector,
    field_selector: String,
    propagation_policy: Option<String>,
    grace_period_seconds: Option<i64>,
    dry_run: bool,
}

impl Access<'_> {
    pub async fn delete(
        &self,
        resource: &Arc<Resource>,
        key: Key,
        options: DeleteOptions,
    ) -> Result<Reply, CallError> {
        self.check(Verb::Delete, resource, "", &key)?;
        let preconditions = json!({"uid": options.uid, "resourceVersion": options.resource_version});
        let mut body = delete_options(options.propagation_policy, options.grace_period_seconds);
        body["preconditions"] = preconditions;
        let write = Write::new(resource, &key, Action::Delete, body, "");
        self.objects.write(Write { dry_run: options.dry_run, ..write }).await.map(|_| Reply::Nothing)
    }

    pub async fn delete_collection(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        options: CollectionOptions,
    ) -> Result<Reply, CallError> {
        let key = collection(resource, namespace)?;
        self.check(Verb::DeleteCollection, resource, "", &key)?;
        let action =
            Action::DeleteCollection { labels: options.label_selector, fields: options.field_selector };
        let write = Write::new(
            resource,
            &key,
            action,
            delete_options(options.propagation_policy, options.grace_period_seconds),
            "",
        );
        self.objects.write(Write { dry_run: options.dry_run, ..write }).await.map(|_| Reply::Nothing)
    }
}

fn delete_options(
    propagation_policy: Option<String>,
    grace_period_seconds: Option<i64>,
) -> serde_json::Value {
    json!({"propagationPolicy": propagation_policy, "gracePeriodSeconds": grace_period_seconds})
}
