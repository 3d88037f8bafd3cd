//! Kubernetes permissions: what a manifest asks for, narrowed to what an operator grants.

use std::{collections::BTreeSet, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A rule, as in a ClusterRole.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// API groups. "" is the core group and "*" is every group.
    pub api_groups: Vec<String>,
    /// Plural names, such as "secrets" or "deployments/status". "*" is every resource.
    pub resources: Vec<String>,
    /// Plugins use get, list, watch, create, update, patch, delete and deletecollection.
    pub verbs: Vec<String>,
    /// If given, only objects of these names. Such a rule never allows list, watch, deletecollection, or creating an object.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
}

impl Rule {
    /// The host writes every Event through the core group, and counts a repeat with a patch.
    pub fn events() -> Self {
        Self {
            api_groups: vec![String::new()],
            resources: vec!["events".into()],
            verbs: vec!["create".into(), "patch".into()],
            resource_names: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Patch,
    Delete,
    Update,
    DeleteCollection,
}

impl Verb {
    pub const ALL: [Self; 8] = [
        Self::Get,
        Self::List,
        Self::Watch,
        Self::Create,
        Self::Patch,
        Self::Delete,
        Self::Update,
        Self::DeleteCollection,
    ];

    pub fn as_str(self) -> &'static str {
        ["get", "list", "watch", "create", "patch", "delete", "update", "deletecollection"][self as usize]
    }

    pub fn writes(self) -> bool {
        self >= Self::Create
    }

    fn takes_a_name(self) -> bool {
        matches!(self, Self::Get | Self::Patch | Self::Delete | Self::Update)
    }
}

/// One verb on one resource.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    pub group: String,
    /// With its subresource, if any.
    pub resource: String,
    pub verb: Verb,
    /// Empty for any name.
    pub names: BTreeSet<String>,
}

impl Permission {
    fn concerns(&self, verb: Verb, group: &str, resource: &str) -> bool {
        let any_with_subresource = || {
            let wanted = self.resource.strip_prefix("*/");
            wanted.is_some() && wanted == resource.split_once('/').map(|(_, subresource)| subresource)
        };
        self.verb == verb
            && (self.group == "*" || self.group == group)
            && (self.resource == "*" || self.resource == resource || any_with_subresource())
    }
}

/// `secrets`, or `deployments.apps/status`.
pub fn resource_name(group: &str, resource: &str) -> String {
    let (plural, subresource) = resource.split_at(resource.find('/').unwrap_or(resource.len()));
    if group.is_empty() { resource.into() } else { format!("{plural}.{group}{subresource}") }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb.as_str(), resource_name(&self.group, &self.resource))?;
        if self.names.is_empty() { Ok(()) } else { write!(f, " named {:?}", self.names) }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Permissions(BTreeSet<Permission>);

impl Permissions {
    /// What a manifest's rules ask for. There `*` stands for the first six verbs, as it did before there were more.
    pub fn of(rules: &[Rule]) -> Self {
        Self::expanded(rules, Verb::Delete)
    }

    /// What a Plugin's rules grant. There `*` is every verb.
    pub fn granted_by(rules: &[Rule]) -> Self {
        Self::expanded(rules, Verb::DeleteCollection)
    }

    /// Leaves out what no plugin can use, such as `list` in a rule with names.
    fn expanded(rules: &[Rule], last_in_wildcard: Verb) -> Self {
        let mut permissions = BTreeSet::new();
        for rule in rules {
            let has = |verb: &str| rule.verbs.iter().any(|own| own == verb);
            let names: BTreeSet<_> = rule.resource_names.iter().cloned().collect();
            for verb in Verb::ALL
                .into_iter()
                .filter(|verb| has(verb.as_str()) || (has("*") && *verb <= last_in_wildcard))
            {
                for (group, resource) in
                    rule.api_groups.iter().flat_map(|g| rule.resources.iter().map(move |r| (g, r)))
                {
                    let is_named_post = verb == Verb::Create && has("create") && takes_posts(resource);
                    if names.is_empty() || verb.takes_a_name() || is_named_post {
                        let (group, resource, names) = (group.clone(), resource.clone(), names.clone());
                        permissions.insert(Permission { group, resource, verb, names });
                    }
                }
            }
        }
        Self(permissions)
    }

    /// The creates on subresources that are spelt out, with no wildcard for the resource.
    pub fn posts(&self) -> Self {
        let is_post = |held: &&Permission| held.verb == Verb::Create && takes_posts(&held.resource);
        Self(self.0.iter().filter(is_post).cloned().collect())
    }

    /// What is both asked for here and granted, and what is asked for and not granted. A grant by name
    /// narrows a request for any name.
    pub fn narrowed_to(&self, granted: &Self) -> (Self, Vec<Permission>) {
        let (mut allowed, mut missing) = (BTreeSet::new(), Vec::new());
        for asked in &self.0 {
            let grants: Vec<_> =
                granted.0.iter().filter(|g| g.concerns(asked.verb, &asked.group, &asked.resource)).collect();
            let names: BTreeSet<_> = grants.iter().flat_map(|grant| grant.names.clone()).collect();
            if grants.iter().any(|grant| grant.names.is_empty()) {
                allowed.insert(asked.clone());
            } else if grants.is_empty() || !asked.names.is_subset(&names) {
                missing.push(asked.clone());
            } else {
                let names = if asked.names.is_empty() { names } else { asked.names.clone() };
                allowed.insert(Permission { names, ..asked.clone() });
            }
        }
        (Self(allowed), missing)
    }

    /// Whether they cover [`Rule::events`].
    pub fn allow_events(&self) -> bool {
        [Verb::Create, Verb::Patch].into_iter().all(|verb| self.allow(verb, "", "events", ""))
    }

    pub fn allow(&self, verb: Verb, group: &str, resource: &str, name: &str) -> bool {
        self.0.iter().any(|held| {
            held.concerns(verb, group, resource) && (held.names.is_empty() || held.names.contains(name))
        })
    }

    pub fn mention_group(&self, group: &str) -> bool {
        self.0.iter().any(|held| held.group == "*" || held.group == group)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Permission> {
        self.0.iter()
    }
}

/// Why no grant can allow this, if none can.
pub fn always_refused(verb: Verb, group: &str, resource: &str) -> Option<&'static str> {
    if verb.writes() && group == "pintle.dev" {
        return Some("plugins never write Pintle's own resources");
    }
    matches!(resource.split_once('/'), Some((_, "exec" | "attach" | "portforward" | "proxy")))
        .then_some("that subresource is closed to plugins")
}

/// Whether it names one subresource, of a sort on which something can be created.
fn takes_posts(resource: &str) -> bool {
    let subresource = resource.split_once('/').map(|(_, subresource)| subresource);
    !resource.contains('*')
        && subresource.is_some_and(|name| !["status", "finalizers", "scale"].contains(&name))
}

/// Whether it could be a group, a version or a resource, or a wildcard for one.
pub fn is_word(word: &str) -> bool {
    word.len() <= 253 && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"*./-".contains(&byte))
}
