//! Which of the resources that a plugin asks for are cluster-scoped, as far as can be told.

use std::collections::BTreeMap;

use serde_json::Value;

use super::survey::Survey;
use crate::model::rules::{Rule, resource_name};

/// Built-in groups, each with its cluster-scoped resources.
const BUILT_IN: [(&str, &str); 19] = [
    ("", "componentstatuses namespaces nodes persistentvolumes"),
    ("apps", ""),
    ("autoscaling", ""),
    ("batch", ""),
    ("policy", ""),
    (
        "admissionregistration.k8s.io",
        "mutatingadmissionpolicies mutatingadmissionpolicybindings mutatingwebhookconfigurations \
         validatingadmissionpolicies validatingadmissionpolicybindings validatingwebhookconfigurations",
    ),
    ("apiextensions.k8s.io", "customresourcedefinitions"),
    ("apiregistration.k8s.io", "apiservices"),
    ("certificates.k8s.io", "certificatesigningrequests clustertrustbundles"),
    ("coordination.k8s.io", ""),
    ("discovery.k8s.io", ""),
    ("events.k8s.io", ""),
    ("flowcontrol.apiserver.k8s.io", "flowschemas prioritylevelconfigurations"),
    ("networking.k8s.io", "ingressclasses ipaddresses servicecidrs"),
    ("node.k8s.io", "runtimeclasses"),
    ("pintle.dev", "plugins trustpolicies"),
    ("rbac.authorization.k8s.io", "clusterrolebindings clusterroles"),
    ("scheduling.k8s.io", "priorityclasses"),
    ("storage.k8s.io", "csidrivers csinodes storageclasses volumeattachments volumeattributesclasses"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Namespace,
    Cluster,
    Unknown,
}

/// By group and plural.
pub struct Scopes(BTreeMap<(String, String), Scope>);

impl Scopes {
    pub fn of(rules: &[Rule], shipped_crds: &[Value]) -> Self {
        let named = rules.iter().flat_map(|rule| {
            rule.api_groups
                .iter()
                .flat_map(|group| rule.resources.iter().map(|resource| key(group, resource)))
        });
        Self(named.map(|key| (key.clone(), offline(&key.0, &key.1, shipped_crds))).collect())
    }

    /// Settles what is unknown.
    pub fn learn(&mut self, survey: &Survey) {
        for (kind, resource) in &survey.served {
            let scope = if resource.namespaced { Scope::Namespace } else { Scope::Cluster };
            self.0.entry(key(kind.group(), &resource.name)).and_modify(|known| *known = scope);
        }
    }

    pub fn is_cluster_scoped(&self, group: &str, resource: &str) -> bool {
        self.0.get(&key(group, resource)) == Some(&Scope::Cluster)
    }

    pub fn those(&self, wanted: Scope) -> Vec<String> {
        let matching = self.0.iter().filter(|(_, scope)| **scope == wanted);
        matching.map(|((group, plural), _)| resource_name(group, plural)).collect()
    }
}

fn key(group: &str, resource: &str) -> (String, String) {
    (group.into(), resource.split_once('/').map_or(resource, |(plural, _)| plural).into())
}

fn offline(group: &str, plural: &str, shipped_crds: &[Value]) -> Scope {
    let built_in = BUILT_IN.iter().find(|(name, _)| *name == group);
    let mut specs = shipped_crds.iter().map(|crd| &crd["spec"]);
    let shipped = specs.find(|spec| spec["group"] == group && spec["names"]["plural"] == plural);
    let is_cluster_scoped = match (built_in, shipped) {
        _ if plural == "*" => return Scope::Unknown,
        (Some((_, plurals)), _) => plurals.split_whitespace().any(|known| known == plural),
        (None, Some(spec)) => spec["scope"] == "Cluster",
        (None, None) => return Scope::Unknown,
    };
    if is_cluster_scoped { Scope::Cluster } else { Scope::Namespace }
}
