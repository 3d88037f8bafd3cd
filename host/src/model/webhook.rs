//! The webhooks that a manifest declares. Their members are named as in a webhook configuration.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FieldError, labels::LabelSelector, names, rules, schema::is_default};
use crate::util::text::shorten;

/// On a CRD: the plugin that converts it.
pub const CONVERTER: &str = "pintle.dev/converter";

const MOST_WEBHOOKS: usize = 256;
/// Over all webhooks: groups times resources.
const MOST_RESOURCES: usize = 2000;
/// With the plugin's name and the suffix, it has to fit in a DNS name.
const LONGEST_NAME: usize = 160;
const MOST_CONDITIONS: usize = 32;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Webhook {
    /// Lower-case letters, digits, `-` and `.`. A mutating and a validating one may have the same.
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mutating: bool,
    pub rules: Vec<WebhookRule>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure_policy: FailurePolicy,
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_policy: MatchPolicy,
    /// Only for a mutating one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reinvocation_policy: ReinvocationPolicy,
    /// From 1 to 30.
    #[serde(default = "ten")]
    pub timeout_seconds: u32,
    /// Narrows the granted namespaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace_selector: LabelSelector,
    #[serde(default, skip_serializing_if = "is_default")]
    pub object_selector: LabelSelector,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_conditions: Vec<MatchCondition>,
}

fn ten() -> u32 {
    10
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WebhookRule {
    pub api_groups: Vec<String>,
    pub api_versions: Vec<String>,
    pub resources: Vec<String>,
    pub operations: Vec<Operation>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: RuleScope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
    #[serde(rename = "*")]
    All,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum RuleScope {
    #[default]
    #[serde(rename = "*")]
    Any,
    Cluster,
    Namespaced,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum MatchPolicy {
    #[default]
    Equivalent,
    Exact,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ReinvocationPolicy {
    #[default]
    Never,
    IfNeeded,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MatchCondition {
    pub name: String,
    pub expression: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Conversion {
    /// The CustomResourceDefinition's name: `PLURAL.GROUP`.
    pub crd: String,
    /// It converts from any of these to any other.
    pub versions: Vec<String>,
}

/// Which export a review is for. It is also the first part of the URL's path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReviewType {
    Validate,
    Mutate,
    Convert,
}

impl ReviewType {
    pub fn as_str(self) -> &'static str {
        ["validate", "mutate", "convert"][self as usize]
    }
}

impl Operation {
    pub fn as_str(self) -> &'static str {
        ["CREATE", "UPDATE", "DELETE", "CONNECT", "*"][self as usize]
    }
}

impl Conversion {
    pub fn group(&self) -> &str {
        self.crd.split_once('.').map_or("", |(_, group)| group)
    }

    pub fn has(&self, api_version: &str) -> bool {
        api_version.split_once('/').is_some_and(|(group, version)| {
            group == self.group() && self.versions.iter().any(|own| own == version)
        })
    }
}

impl Webhook {
    pub fn r#type(&self) -> ReviewType {
        if self.mutating { ReviewType::Mutate } else { ReviewType::Validate }
    }

    fn flaw(&self) -> Option<String> {
        let is_empty = |rule: &WebhookRule| {
            [&rule.api_groups, &rule.api_versions, &rule.resources].iter().any(|list| list.is_empty())
                || rule.operations.is_empty()
        };
        let mut words = self
            .rules
            .iter()
            .flat_map(|rule| rule.api_groups.iter().chain(&rule.api_versions).chain(&rule.resources));
        let mut groups = self.rules.iter().flat_map(|rule| &rule.api_groups);
        Some(if self.name.len() > LONGEST_NAME || !names::is_subdomain(&self.name) {
            format!("a name has at most {LONGEST_NAME} lower-case letters, digits, '-' and '.'")
        } else if self.rules.is_empty() || self.rules.iter().any(is_empty) {
            "it needs rules, each with apiGroups, apiVersions, resources and operations".into()
        } else if let Some(word) = words.find(|word| !rules::is_word(word)) {
            format!("{:?} is not a group, a version or a resource", shorten(word, 80))
        } else if let Some(group) = groups.find(|group| SPARED_GROUPS.contains(&group.as_str())) {
            format!("no plugin may intercept {group}, which the host needs in order to start")
        } else if !(1..=30).contains(&self.timeout_seconds) {
            "timeoutSeconds must be from 1 to 30".into()
        } else if self.match_conditions.len() > MOST_CONDITIONS {
            format!("it may have {MOST_CONDITIONS} matchConditions")
        } else if !self.mutating && self.reinvocation_policy != ReinvocationPolicy::Never {
            "only a mutating webhook has a reinvocationPolicy".into()
        } else {
            return None;
        })
    }
}

/// If a webhook on one of these failed, no one could remove its plugin, or no host could start one.
pub const SPARED_GROUPS: [&str; 4] =
    ["pintle.dev", "admissionregistration.k8s.io", "authentication.k8s.io", "authorization.k8s.io"];

pub fn validate(webhooks: &[Webhook], conversions: &[Conversion]) -> Result<(), FieldError> {
    let rules = webhooks.iter().flat_map(|webhook| &webhook.rules);
    let resources: usize = rules.map(|rule| rule.api_groups.len() * rule.resources.len()).sum();
    if webhooks.len() + conversions.len() > MOST_WEBHOOKS || resources > MOST_RESOURCES {
        let limit = format!(
            "with the conversions, at most {MOST_WEBHOOKS} are allowed, for {MOST_RESOURCES} resources"
        );
        return Err(FieldError::new("webhooks", limit));
    }
    let mut seen = BTreeSet::new();
    for webhook in webhooks {
        let is_new = seen.insert((webhook.r#type().as_str(), &webhook.name));
        if let Some(flaw) = webhook.flaw().or((!is_new).then(|| "it is declared twice".into())) {
            return Err(FieldError::new(format!("the webhook {:?}", shorten(&webhook.name, 80)), flaw));
        }
    }
    for conversion @ Conversion { crd, versions } in conversions {
        let flaw = if !names::is_subdomain(crd) || ["", "pintle.dev"].contains(&conversion.group()) {
            "name a CRD outside pintle.dev, as PLURAL.GROUP"
        } else if !(2..=64).contains(&versions.len())
            || !versions.iter().all(|version| names::is_label(version))
        {
            "it needs 2 to 64 versions, such as v1"
        } else if !seen.insert((ReviewType::Convert.as_str(), crd)) {
            "it is declared twice"
        } else {
            continue;
        };
        return Err(FieldError::new(format!("the conversion of {:?}", shorten(crd, 80)), flaw));
    }
    Ok(())
}
