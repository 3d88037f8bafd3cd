//! Turns an operator's roles into the rules that its manifest asks for.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::documents::Document;
use crate::{
    json::values::without_nulls,
    model::{
        self,
        rules::{Rule, Verb, always_refused},
    },
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Role {
    rules: Vec<RoleRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct RoleRule {
    api_groups: Vec<String>,
    resources: Vec<String>,
    verbs: Vec<String>,
    resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs")]
    urls: Vec<String>,
}

/// Roles that kubebuilder binds for what the host does in the operator's place.
const REPLACED: [&str; 3] = ["leader-election-role", "metrics-auth-role", "proxy-role"];

/// A whole installation also has roles for the operator's users. With no bindings, all are taken to be its own.
pub fn bound(mut roles: Vec<Document>, bindings: &[Value]) -> Vec<Document> {
    let is_bound = |role: &Value| {
        let name = role["metadata"]["name"].as_str().unwrap_or_default();
        bindings
            .iter()
            .any(|binding| binding["roleRef"]["name"] == name && binding["roleRef"]["kind"] == role["kind"])
            && !REPLACED.iter().any(|replaced| name.ends_with(replaced))
    };
    let aggregators = roles.iter().map(|role| &role.object).filter(|role| is_bound(role));
    let selectors =
        aggregators.filter_map(|role| role["aggregationRule"]["clusterRoleSelectors"].as_array()).flatten();
    let selectors: Vec<_> =
        selectors.filter_map(|selector| selector["matchLabels"].as_object().cloned()).collect();
    let is_aggregated = |role: &Value| {
        selectors
            .iter()
            .any(|labels| labels.iter().all(|(name, value)| role["metadata"]["labels"][name] == *value))
    };
    roles.retain(|role| bindings.is_empty() || is_bound(&role.object) || is_aggregated(&role.object));
    roles
}

pub fn rules(roles: &[Document], warnings: &mut Vec<String>) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for Document { place, object } in roles {
        let role: Role = model::from_value(&without_nulls(object)).with_context(|| place.clone())?;
        let mut warn = |warning: String| warnings.push(format!("{place}: {warning}"));
        if object["kind"] == "Role" {
            warn("a Role's rules hold in every namespace that the Plugin is granted".into());
        }
        rules.extend(role.rules.into_iter().filter_map(|rule| convert(rule, &mut warn)));
    }
    let asked = model::rules::Permissions::of(&rules);
    let makes_events =
        ["", "events.k8s.io"].iter().any(|group| asked.allow(Verb::Create, group, "events", ""));
    rules.extend((makes_events && !asked.allow_events()).then(Rule::events));
    Ok(rules)
}

fn convert(rule: RoleRule, warn: &mut impl FnMut(String)) -> Option<Rule> {
    let RoleRule { api_groups, mut resources, verbs, resource_names, urls } = rule;
    for url in urls {
        warn(format!("a plugin cannot request {url}, so that rule is left out"));
    }
    for closed in resources.extract_if(.., |resource| always_refused(Verb::Get, "", resource).is_some()) {
        warn(format!("{closed} is closed to plugins, so it is left out and its calls will fail"));
    }
    let has = |verb: &str| verbs.iter().any(|own| own == verb || own == "*");
    for verb in
        verbs.iter().filter(|verb| *verb != "*" && Verb::ALL.iter().all(|known| known.as_str() != *verb))
    {
        warn(format!(
            "a grant has no verb {verb:?}. If the server needs it on {}, give it to the host or to spec.permissions.serviceAccount",
            resources.join(", ")
        ));
    }
    // A cached get needs only `list` natively, and that shows every object anyway.
    let is_asked = |verb: &Verb| has(verb.as_str()) || (*verb == Verb::Get && has("list"));
    let verbs: Vec<String> =
        Verb::ALL.into_iter().filter(is_asked).map(|verb| verb.as_str().into()).collect();
    let is_empty = api_groups.is_empty() || resources.is_empty() || verbs.is_empty();
    (!is_empty).then_some(Rule { api_groups, resources, verbs, resource_names })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn converted(given: Value) -> (Value, String) {
        let role =
            Document { place: "role.yaml".into(), object: json!({"kind": "ClusterRole", "rules": given}) };
        let mut warnings = Vec::new();
        (json!(rules(&[role], &mut warnings).unwrap()), warnings.join("\n"))
    }

    fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
        json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
    }

    #[test]
    fn a_role_allows_in_a_plugin_what_it_allowed_natively() {
        let all = Verb::ALL.map(Verb::as_str);
        let (rules, warnings) = converted(json!([
            rule("apps", &["deployments"], &["*"]),
            rule("", &["pods"], &["list", "watch"]),
            rule("events.k8s.io", &["events"], &["create"]),
        ]));
        let expected = json!([
            rule("apps", &["deployments"], &all),
            rule("", &["pods"], &["get", "list", "watch"]),
            rule("events.k8s.io", &["events"], &["create"]),
            rule("", &["events"], &["create", "patch"]),
        ]);
        assert_eq!((rules, warnings), (expected, String::new()));
    }

    #[test]
    fn of_a_whole_installation_only_the_operators_own_roles_count() {
        let role = |name, labels| {
            let aggregation = json!({"clusterRoleSelectors": [{"matchLabels": {"into": name}}]});
            let object = json!({"kind": "ClusterRole", "metadata": {"name": name, "labels": labels}, "aggregationRule": aggregation});
            Document { place: String::new(), object }
        };
        let roles = ["manager", "a-leader-election-role", "editor"].map(|name| role(name, json!({})));
        let roles = roles.into_iter().chain([role("part", json!({"into": "manager"}))]).collect();
        let bindings = ["manager", "a-leader-election-role"]
            .map(|name| json!({"roleRef": {"kind": "ClusterRole", "name": name}}));
        let kept: Vec<_> =
            bound(roles, &bindings).into_iter().map(|role| role.object["metadata"]["name"].clone()).collect();
        assert_eq!(kept, ["manager", "part"]);
    }

    #[test]
    fn what_no_grant_can_hold_is_left_out_by_name() {
        let (rules, warnings) = converted(json!([
            rule("", &["pods", "pods/exec"], &["create"]),
            rule("rbac.authorization.k8s.io", &["roles"], &["bind"]),
            {"nonResourceURLs": ["/metrics"], "verbs": ["get"]},
        ]));
        assert_eq!(rules, json!([rule("", &["pods"], &["create"])]));
        for named in ["pods/exec", "\"bind\"", "/metrics"] {
            assert!(warnings.contains(named), "{warnings}");
        }
    }
}
