//! A plugin's entries in its webhook configurations. Every member is spelt out, so that they equal what the server stores.

use serde_json::{Value, json};

use super::Endpoint;
use crate::model::{
    admission::CRD_GROUP,
    grant::Namespaces,
    webhook::{Requirement, SPARED_GROUPS, Webhook},
};

/// The mutating kind, then the validating one.
pub const CONFIGURATION_KINDS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

pub fn configuration_name(plugin: &str) -> String {
    format!("pintle-{plugin}")
}

pub fn entry(
    endpoint: &Endpoint,
    bundle: &str,
    plugin: &str,
    namespaces: &Namespaces,
    webhook: &Webhook,
) -> Value {
    let mut selector = webhook.namespace_selector.clone();
    let by_name = |operator: &str, values| Requirement {
        key: "kubernetes.io/metadata.name".into(),
        operator: operator.into(),
        values,
    };
    selector
        .match_expressions
        .extend(namespaces.iter().map(|names| by_name("In", names.iter().cloned().collect())));
    selector
        .match_expressions
        .extend(endpoint.spared_namespace.iter().map(|name| by_name("NotIn", vec![name.clone()])));
    let rules = webhook.rules.iter().map(|rule| {
        let mut written = json!(rule);
        written["scope"] = json!(rule.scope);
        written
    });
    let mut entry = json!({
        "name": format!("{}.{plugin}.pintle.dev", webhook.name),
        "clientConfig": endpoint.address.client_config(webhook.r#type(), plugin, &webhook.name, Some(bundle)),
        "rules": rules.collect::<Vec<_>>(),
        "failurePolicy": webhook.failure_policy,
        "matchPolicy": webhook.match_policy,
        "namespaceSelector": selector,
        "objectSelector": webhook.object_selector,
        "sideEffects": "None",
        "timeoutSeconds": webhook.timeout_seconds,
        "admissionReviewVersions": ["v1"],
    });
    if webhook.mutating {
        entry["reinvocationPolicy"] = json!(webhook.reinvocation_policy);
    }
    let conditions: Vec<_> = sparing(webhook)
        .into_iter()
        .chain(webhook.match_conditions.iter().map(|condition| json!(condition)))
        .collect();
    if !conditions.is_empty() {
        entry["matchConditions"] = conditions.into();
    }
    entry
}

/// Keeps what the host needs from a wildcard. The server skips a webhook if any condition is false, whatever the others do.
fn sparing(webhook: &Webhook) -> Option<Value> {
    let mut groups = webhook.rules.iter().flat_map(|rule| &rule.api_groups);
    groups.any(|group| group == "*" || group == CRD_GROUP).then(|| {
        // The core group, and the name of an object that is yet to get one, are left out of the request.
        let (group, name) = ("request.resource.?group.orValue('')", "request.?name.orValue('')");
        let expression = format!(
            "!({group} in {SPARED_GROUPS:?}) && !({group} == {CRD_GROUP:?} && {name}.endsWith('.pintle.dev'))"
        );
        json!({"name": "pintle.dev/spared", "expression": expression})
    })
}
