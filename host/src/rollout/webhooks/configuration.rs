//! A plugin's entries in its webhook configurations. Every member is spelt out, so that they equal what the server stores.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::Endpoint;
use crate::model::{
    admission::{self, AdmissionRule, CRD_GROUP},
    grant::Namespaces,
    labels::{LabelSelector, NAMESPACE_NAME, Requirement},
    webhook::{SPARED_GROUPS, Webhook},
};

/// The mutating kind, then the validating one.
pub const CONFIGURATION_KINDS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

pub fn configuration_name(plugin: &str) -> String {
    format!("pintle-{plugin}")
}

/// What the entries depend on, beside the manifest.
#[derive(Clone, PartialEq)]
pub struct Conditions {
    pub plugin: String,
    pub granted: Vec<AdmissionRule>,
    pub namespaces: Namespaces,
    pub namespace_selector: Option<LabelSelector>,
    /// In base64.
    pub bundle: String,
}

pub struct Entries {
    pub endpoint: Arc<Endpoint>,
    pub conditions: Conditions,
}

impl Entries {
    /// For those of `webhooks` that are granted.
    pub fn declared(&self, webhooks: &[Webhook], mutating: bool) -> Vec<Value> {
        webhooks
            .iter()
            .filter(|webhook| webhook.mutating == mutating && self.is_granted(webhook))
            .map(|webhook| self.entry(webhook))
            .collect()
    }

    /// For a revision that cannot be loaded. Its entries can still follow the certificates, and a grant that shrinks.
    pub fn narrowed(&self, stored: Vec<Value>, mutating: bool) -> Vec<Value> {
        let narrow = |mut entry: Value| {
            let known = json!({"name": self.webhook_name(&entry)?, "mutating": mutating, "rules": entry["rules"], "namespaceSelector": entry["namespaceSelector"]});
            let webhook = serde_json::from_value(known).ok().filter(|webhook| self.is_granted(webhook))?;
            let mut current = self.entry(&webhook);
            for member in ["clientConfig", "namespaceSelector"] {
                entry[member] = current[member].take();
            }
            Some(entry)
        };
        stored.into_iter().filter_map(narrow).collect()
    }

    pub fn webhook_name<'e>(&self, entry: &'e Value) -> Option<&'e str> {
        entry["name"].as_str()?.strip_suffix(&format!(".{}.pintle.dev", self.conditions.plugin))
    }

    fn is_granted(&self, webhook: &Webhook) -> bool {
        let Conditions { granted, namespaces, .. } = &self.conditions;
        admission::ungranted(webhook, granted).is_empty()
            && !namespaces.as_ref().is_some_and(BTreeSet::is_empty)
    }

    fn entry(&self, webhook: &Webhook) -> Value {
        let Self { endpoint, conditions: Conditions { plugin, namespaces, namespace_selector, bundle, .. } } =
            self;
        let mut selector = webhook.namespace_selector.clone();
        let granted =
            namespaces.iter().map(|names| Requirement::new(NAMESPACE_NAME, "In", names.iter().cloned()));
        let spared = endpoint
            .spared_namespace
            .iter()
            .map(|name| Requirement::new(NAMESPACE_NAME, "NotIn", [name.clone()]));
        for requirement in
            granted.chain(spared).chain(namespace_selector.iter().flat_map(LabelSelector::requirements))
        {
            if !selector.match_expressions.contains(&requirement) {
                selector.match_expressions.push(requirement);
            }
        }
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
        let conditions = match_conditions(webhook);
        if !conditions.is_empty() {
            entry["matchConditions"] = conditions.into();
        }
        entry
    }
}

/// Keeps what the host needs from a wildcard.
fn match_conditions(webhook: &Webhook) -> Vec<Value> {
    let own = webhook.match_conditions.iter();
    if !webhook.rules.iter().flat_map(|rule| &rule.api_groups).any(|group| group == "*" || group == CRD_GROUP)
    {
        return own.map(|condition| json!(condition)).collect();
    }
    // The core group, and the name of an object that is yet to get one, are left out of the request.
    let (group, name) = ("request.resource.?group.orValue('')", "request.?name.orValue('')");
    let spared = format!(
        "{group} in {SPARED_GROUPS:?} || ({group} == {CRD_GROUP:?} && {name}.endsWith('.pintle.dev'))"
    );
    // The server evaluates every condition, and one that costs too much fails the request. With no bracket around the
    // plugin's, it has none to close.
    let own = own.map(|condition| (condition.name.as_str(), condition.expression.as_str()));
    let guarded = |(name, expression)| json!({"name": name, "expression": format!("({spared}) ? false : {expression}")});
    [("pintle.dev/spared", "true")].into_iter().chain(own).map(guarded).collect()
}
