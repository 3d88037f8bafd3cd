//! Which of the API server's requests a plugin may see and change.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    rules::resource_name,
    schema::is_default,
    webhook::{Operation, SPARED_GROUPS, Webhook},
};

pub const CRD_GROUP: &str = "apiextensions.k8s.io";

/// Requests that the plugin's admission webhooks may be asked about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AdmissionRule {
    /// API groups. "" is the core group and "*" is every group.
    pub api_groups: Vec<String>,
    /// As in a webhook configuration: "*" is every resource, and "*/*" their subresources too.
    pub resources: Vec<String>,
    /// CREATE, UPDATE, DELETE, CONNECT or "*".
    pub operations: Vec<Operation>,
    /// The plugin may change these requests, and not only refuse them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mutating: bool,
}

/// One request, or with wildcards all that a webhook's rule matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interception<'a> {
    pub group: &'a str,
    pub resource: &'a str,
    pub subresource: &'a str,
    pub operation: Operation,
    pub mutating: bool,
}

impl AdmissionRule {
    pub fn asked_by(webhook: &Webhook) -> impl Iterator<Item = Self> {
        webhook.rules.iter().map(|rule| Self {
            api_groups: rule.api_groups.clone(),
            resources: rule.resources.clone(),
            operations: rule.operations.clone(),
            mutating: webhook.mutating,
        })
    }

    pub fn covers(&self, asked: &Interception) -> bool {
        let fits = |own: &str, wanted: &str| own == "*" || own == wanted;
        let has_resource = |own: &String| {
            let (resource, subresource) = own.split_once('/').unwrap_or((own, ""));
            fits(resource, asked.resource) && fits(subresource, asked.subresource)
        };
        (self.mutating || !asked.mutating)
            && self.api_groups.iter().any(|group| fits(group, asked.group))
            && self.resources.iter().any(has_resource)
            && self.operations.iter().any(|operation| fits(operation.as_str(), asked.operation.as_str()))
    }
}

/// What a webhook asks for and no rule grants.
pub fn ungranted<'a>(webhook: &'a Webhook, granted: &[AdmissionRule]) -> BTreeSet<Interception<'a>> {
    let mut missing = BTreeSet::new();
    for rule in &webhook.rules {
        for (group, resource) in
            rule.api_groups.iter().flat_map(|g| rule.resources.iter().map(move |r| (g, r)))
        {
            let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            let asked = rule.operations.iter().map(|operation| Interception {
                group,
                resource,
                subresource,
                operation: *operation,
                mutating: webhook.mutating,
            });
            missing.extend(asked.filter(|asked| !granted.iter().any(|rule| rule.covers(asked))));
        }
    }
    missing
}

impl Interception<'_> {
    /// Whether the host needs this request whatever any plugin does.
    pub fn is_spared(&self, name: &str) -> bool {
        SPARED_GROUPS.contains(&self.group) || (self.group == CRD_GROUP && name.ends_with(".pintle.dev"))
    }
}

impl std::fmt::Display for Interception<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (mutating, slash) = (
            if self.mutating { "mutating " } else { "" },
            if self.subresource.is_empty() { "" } else { "/" },
        );
        let resource = resource_name(self.group, self.resource);
        write!(f, "{mutating}{} of {resource}{slash}{}", self.operation.as_str(), self.subresource)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn rule() -> impl Strategy<Value = AdmissionRule> {
        let some = |pattern: &'static str| prop::collection::vec(pattern, 1..3);
        let operations = prop::collection::vec(
            prop::sample::select(vec![Operation::Create, Operation::Delete, Operation::All]),
            1..3,
        );
        (some("|g|\\*"), some("(a|b|\\*)(|/s|/\\*)"), operations, any::<bool>()).prop_map(
            |(api_groups, resources, operations, mutating)| AdmissionRule {
                api_groups,
                resources,
                operations,
                mutating,
            },
        )
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 5000, ..crate::seeded() })]

        #[test]
        fn a_granted_webhook_matches_no_request_outside_the_grant(
            (asked, granted) in (rule(), prop::collection::vec(rule(), 1..6)),
            (group, resource, subresource) in ("|g|h", "a|b|c", "|s|t"),
            operation in prop::sample::select(vec![Operation::Create, Operation::Update, Operation::Delete]),
        ) {
            let rule = json!({"apiGroups": asked.api_groups, "apiVersions": ["*"], "resources": asked.resources, "operations": asked.operations});
            let webhook = serde_json::from_value(json!({"name": "w", "mutating": asked.mutating, "rules": [rule]})).unwrap();
            let request = Interception { group: &group, resource: &resource, subresource: &subresource, operation, mutating: asked.mutating };
            prop_assert!(ungranted(&webhook, std::slice::from_ref(&asked)).is_empty());
            if ungranted(&webhook, &granted).is_empty() && asked.covers(&request) {
                prop_assert!(granted.iter().any(|rule| rule.covers(&request)));
            }
        }
    }
}
