//! The RBAC objects that one plugin needs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Args, scopes::Scopes};
use crate::{
    cluster::events::FALLBACK_NAMESPACE,
    model::{
        manifest::Manifest,
        plugin,
        rules::{Permission, Permissions, Rule, Verb},
        source::Reference,
    },
    rollout::webhooks::{CONFIGURATION_KINDS, configuration_name},
};

const RBAC: &str = "rbac.authorization.k8s.io";
const AGGREGATE: &str = "pintle.dev/aggregate-to-host";

/// Rules by the namespace that they are for. The empty one is the whole cluster.
type Placed = BTreeMap<String, Vec<Rule>>;

pub struct Roles<'a> {
    pub plugin: &'a str,
    pub args: &'a Args,
    /// Empty for all.
    pub namespaces: &'a BTreeSet<String>,
    pub scopes: &'a Scopes,
}

impl Roles<'_> {
    pub fn all(&self, manifest: &Manifest, granted: &plugin::Permissions, crds: &[Value]) -> Vec<Value> {
        let (asked, account) = (Permissions::of(&granted.rules), granted.service_account.as_ref());
        let is_watched = |asked_for: &&Permission| {
            matches!(asked_for.verb, Verb::List | Verb::Watch)
                && asked.allow(Verb::Watch, &asked_for.group, &asked_for.resource, "")
        };
        // Watches are shared, so they are the host's own even when the plugin has an account.
        let mut for_host = self.place(asked.iter().filter(|asked| account.is_none() || is_watched(asked)));
        if !crds.is_empty() {
            let names = crds.iter().filter_map(|crd| crd["metadata"]["name"].as_str());
            let read = rule("apiextensions.k8s.io", "customresourcedefinitions", &["get"], names);
            for_host.entry(String::new()).or_default().push(read);
        }
        let (configuration, mut wide) = (configuration_name(self.plugin), Vec::new());
        // On both, so that the host can still empty the one that an upgrade no longer needs.
        for kind in CONFIGURATION_KINDS.into_iter().filter(|_| manifest.has_webhooks()) {
            wide.push(rule(
                "admissionregistration.k8s.io",
                &format!("{}s", kind.to_lowercase()),
                &["get", "patch"],
                [configuration.as_str()],
            ));
        }
        if !manifest.conversions.is_empty() {
            let names = manifest.conversions.iter().map(|conversion| conversion.crd.as_str());
            let verbs = if granted.conversion.is_empty() { &["get"][..] } else { &["get", "patch"] };
            wide.push(rule("apiextensions.k8s.io", "customresourcedefinitions", verbs, names));
        }
        wide.extend(
            granted.namespace_selector.is_some().then(|| rule("", "namespaces", &["list", "watch"], [])),
        );
        let secrets: BTreeSet<_> = self
            .args
            .settings_from
            .iter()
            .map(|setting| (&setting.secret.namespace, setting.secret.name.as_str()))
            .collect();
        let secrets = secrets
            .into_iter()
            .map(|(namespace, name)| (namespace.clone(), rule("", "secrets", &["list", "watch"], [name])));
        let pull = self
            .args
            .pull_secret
            .iter()
            .map(|own| (own.namespace.clone(), rule("", "secrets", &["get"], [&*own.name])));
        for (namespace, rule) in wide.into_iter().map(|rule| (String::new(), rule)).chain(secrets).chain(pull)
        {
            for_host.entry(namespace).or_default().push(rule);
        }
        let Some(account) = account else { return self.for_host(for_host) };

        // In a ClusterRole this would cover an account of that name in every namespace.
        let impersonate = rule("", "serviceaccounts", &["impersonate"], [account.name.as_str()]);
        for_host.entry(account.namespace.clone()).or_default().push(impersonate);
        let mut for_account = self.place(asked.iter());
        if self.has_events_elsewhere(manifest, &asked) {
            for_account.entry(FALLBACK_NAMESPACE.into()).or_default().push(Rule::events());
        }
        let name = format!("pintle:account:{}", self.plugin);
        let bound = for_account.iter().flat_map(|(namespace, rules)| {
            [role(&name, namespace, rules), binding(&name, namespace, account)]
        });
        self.for_host(for_host).into_iter().chain(bound).collect()
    }

    fn for_host(&self, placed: Placed) -> Vec<Value> {
        let name = format!("pintle:plugin:{}", self.plugin);
        let objects = placed.iter().flat_map(|(namespace, rules)| {
            let mut role = role(&name, namespace, rules);
            if !namespace.is_empty() {
                return vec![role, binding(&name, namespace, &self.args.host_account)];
            }
            role["metadata"]["labels"] = json!({AGGREGATE: self.args.aggregate});
            vec![role]
        });
        objects.collect()
    }

    /// One rule for each resource, where it belongs.
    fn place<'p>(&self, permissions: impl Iterator<Item = &'p Permission>) -> Placed {
        let mut verbs = BTreeMap::<_, Vec<_>>::new();
        for Permission { group, resource, verb, names } in permissions {
            verbs.entry((group, resource, names)).or_default().push(verb.as_str());
        }
        let (mut placed, everywhere) = (Placed::new(), BTreeSet::from([String::new()]));
        for ((group, resource, names), verbs) in verbs {
            let is_wide = self.namespaces.is_empty() || self.scopes.is_cluster_scoped(group, resource);
            for namespace in if is_wide { &everywhere } else { self.namespaces } {
                let names = names.iter().map(String::as_str);
                placed.entry(namespace.clone()).or_default().push(rule(group, resource, &verbs, names));
            }
        }
        placed
    }

    /// Whether its Events may be about cluster-scoped objects, and so outside its namespaces.
    fn has_events_elsewhere(&self, manifest: &Manifest, asked: &Permissions) -> bool {
        let primaries: Vec<_> =
            manifest.all_controllers().iter().map(|controller| controller.kind.kind()).collect();
        let may_be_primary = |asked: &&Permission| {
            asked.verb == Verb::Watch && primaries.iter().any(|primary| asked.group == primary.group())
        };
        let mut candidates = asked.iter().filter(may_be_primary);
        !self.namespaces.is_empty()
            && asked.allow(Verb::Create, "", "events", "")
            && candidates.any(|asked| self.scopes.is_cluster_scoped(&asked.group, &asked.resource))
    }
}

/// The kinds of webhook configuration that the plugin needs.
pub fn configuration_kinds(manifest: &Manifest) -> impl Iterator<Item = &str> {
    let kinds = CONFIGURATION_KINDS.into_iter().zip([true, false]);
    kinds
        .filter(|(_, mutating)| manifest.webhooks.iter().any(|webhook| webhook.mutating == *mutating))
        .map(|(kind, _)| kind)
}

fn rule<'n>(group: &str, resource: &str, verbs: &[&str], names: impl IntoIterator<Item = &'n str>) -> Rule {
    Rule {
        api_groups: vec![group.into()],
        resources: vec![resource.into()],
        verbs: verbs.iter().map(ToString::to_string).collect(),
        resource_names: names.into_iter().map(Into::into).collect(),
    }
}

fn role(name: &str, namespace: &str, rules: &[Rule]) -> Value {
    let (kind, metadata) = match namespace {
        "" => ("ClusterRole", json!({"name": name})),
        _ => ("Role", json!({"name": name, "namespace": namespace})),
    };
    json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata, "rules": rules})
}

fn binding(name: &str, namespace: &str, account: &Reference) -> Value {
    let role = role(name, namespace, &[]);
    json!({
        "apiVersion": role["apiVersion"],
        "kind": if namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" },
        "metadata": role["metadata"],
        "roleRef": {"apiGroup": RBAC, "kind": role["kind"], "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}],
    })
}
