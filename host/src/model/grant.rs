//! What one revision may do: what its manifest asks for and its Plugin grants.

use std::collections::BTreeSet;

use super::{
    FieldError, admission,
    manifest::{Manifest, Role},
    origin::Origin,
    plugin::{self, HttpGrant},
    rollout::HttpPattern,
    rules::{Permissions, Verb, always_refused, resource_name},
    source::Reference,
    webhook::ReviewType,
};

use crate::json::selector::Selector;

/// Namespaces, or all of them.
pub type Namespaces = Option<BTreeSet<String>>;

/// Those of a Plugin's namespaces that its host serves.
pub fn intersect(granted: &Option<Vec<String>>, host: &Namespaces) -> Namespaces {
    let Some(granted) = granted else { return host.clone() };
    Some(
        granted
            .iter()
            .filter(|name| host.as_ref().is_none_or(|host| host.contains(*name)))
            .cloned()
            .collect(),
    )
}

#[derive(Debug, Clone, PartialEq)]
pub struct Grant {
    pub plugin: String,
    pub local: Scope,
    /// Narrows the local namespaces to those that have these labels at the time.
    pub namespace_labels: Option<Selector>,
    /// For a shadow, which stores nothing: the HTTP requests that it may send.
    pub shadow: Option<Vec<HttpPattern>>,
    /// Whether the host may put Events of its own on the plugin's objects. The manifest need not ask for that.
    pub has_host_events: bool,
    pub remote: Scope,
    pub remote_origins: Vec<Origin>,
    pub remote_allows_unverified_tls: bool,
    /// `None` if the manifest does not ask for it.
    pub http: Option<HttpGrant>,
    pub service_account: Option<Reference>,
    /// Those of its webhooks that are covered. A conversion has the name of its CRD.
    pub webhooks: Vec<(ReviewType, String)>,
}

/// What may be done in one cluster.
#[derive(Debug, Clone, PartialEq)]
pub struct Scope {
    pub permissions: Permissions,
    pub namespaces: Namespaces,
    /// The creates on subresources that the manifest, and those that the Plugin, spells out.
    posts: [Permissions; 2],
    read_only: bool,
    /// Where in a Plugin the rules stand.
    field: &'static str,
}

/// One thing that a plugin wants to do.
#[derive(Debug, Clone, Copy)]
pub struct Attempt<'a> {
    pub verb: Verb,
    pub group: &'a str,
    /// With its subresource, if any.
    pub resource: &'a str,
    /// Empty for a cluster-scoped kind, or for every granted namespace.
    pub namespace: &'a str,
    pub name: &'a str,
}

#[derive(Debug, thiserror::Error)]
pub enum GrantError {
    #[error("none of spec.permissions.namespaces is among the host's --namespace flags")]
    NoNamespace,
    #[error(
        "a conversion webhook sees every namespace, so neither spec.permissions.namespaces, namespaceSelector nor the host's --namespace flags may be set. To leave conversion to another server, remove spec.permissions.conversion"
    )]
    ConversionInSomeNamespaces,
    #[error("an observer writes nothing, so it has nothing to compare: remove spec.shadow")]
    ShadowingObserver,
    #[error(transparent)]
    Invalid(#[from] FieldError),
    #[error("the plugin asks for more than it is granted; add to {field}: {}", missing.join(", "))]
    Missing { field: &'static str, missing: Vec<String> },
}

/// An attempt that the grant does not cover.
#[derive(Debug, thiserror::Error)]
#[error("plugin {plugin:?} may not {attempt}: {remedy}")]
pub struct Denial {
    plugin: String,
    attempt: String,
    remedy: String,
}

impl Grant {
    pub fn new(
        plugin: &str,
        manifest: &Manifest,
        granted: &plugin::Permissions,
        host: &Namespaces,
        shadow: Option<&[HttpPattern]>,
    ) -> Result<Self, GrantError> {
        let (grant, shortfall) = Self::partial(plugin, manifest, granted, host, shadow)?;
        shortfall.map_or(Ok(grant), Err)
    }

    /// As much as is granted, and the first thing that is not. Webhooks go on under that, so that a grant which is
    /// meant for the next revision fails no request.
    pub fn partial(
        plugin: &str,
        manifest: &Manifest,
        granted: &plugin::Permissions,
        host: &Namespaces,
        shadow: Option<&[HttpPattern]>,
    ) -> Result<(Self, Option<GrantError>), GrantError> {
        let namespaces = intersect(&granted.namespaces, host);
        if namespaces.as_ref().is_some_and(BTreeSet::is_empty) {
            return Err(GrantError::NoNamespace);
        }
        let (namespace_labels, observes) = (granted.namespace_labels()?, manifest.role == Role::Observer);
        let (webhooks, mut shortfall) = match shadow {
            Some(_) if observes => return Err(GrantError::ShadowingObserver),
            Some(_) => Default::default(),
            None => granted_webhooks(manifest, granted, namespaces.is_none() && namespace_labels.is_none()),
        };
        let covers_events = Permissions::granted_by(&granted.rules).allow_events();
        let mut scope = |asked, granted, namespaces, field| {
            let (asked, granted) = (Permissions::of(asked), Permissions::granted_by(granted));
            let (permissions, missing) = asked.narrowed_to(&granted);
            shortfall = shortfall.take().or_else(|| lacking(field, missing));
            let posts = [asked.posts(), granted.posts()];
            Scope { permissions, namespaces, posts, read_only: observes, field }
        };
        let asked = &manifest.permissions;
        let remote =
            granted.remote_clusters.clone().filter(|_| asked.remote_clusters.is_some()).unwrap_or_default();
        // With no origin there is no remote cluster to have rules for.
        let remote_asks = asked.remote_clusters.as_ref().filter(|_| !remote.origins.is_empty());
        let grant = Self {
            plugin: plugin.into(),
            webhooks,
            namespace_labels,
            shadow: shadow.map(Into::into),
            has_host_events: covers_events && !observes && shadow.is_none(),
            local: scope(&asked.rules, &granted.rules, namespaces, "spec.permissions.rules"),
            remote: scope(
                remote_asks.map_or(&[], |asks| &asks.rules),
                &remote.rules,
                None,
                "spec.permissions.remoteClusters.rules",
            ),
            remote_origins: remote.origins.clone(),
            remote_allows_unverified_tls: remote.allow_unverified_tls,
            http: asked.http.then(|| granted.http.clone().unwrap_or_default()),
            service_account: granted.service_account.clone(),
        };
        Ok((grant, shortfall))
    }

    pub fn has_webhook(&self, r#type: ReviewType, name: &str) -> bool {
        self.webhooks.iter().any(|(own, text)| *own == r#type && text == name)
    }
}

fn granted_webhooks(
    manifest: &Manifest,
    granted: &plugin::Permissions,
    has_every_namespace: bool,
) -> (Vec<(ReviewType, String)>, Option<GrantError>) {
    let (mut covered, mut requests, mut crds) = (Vec::new(), BTreeSet::new(), Vec::new());
    for webhook in &manifest.webhooks {
        let missing = admission::ungranted(webhook, &granted.admission);
        covered.extend(missing.is_empty().then(|| (webhook.r#type(), webhook.name.clone())));
        requests.extend(missing);
    }
    let mut is_too_narrow = false;
    for crd in manifest.conversions.iter().map(|conversion| &conversion.crd) {
        match (granted.conversion.contains(crd), has_every_namespace) {
            (true, true) => covered.push((ReviewType::Convert, crd.clone())),
            (false, true) => crds.push(crd),
            (true, false) => is_too_narrow = true,
            // Another server converts, such as the operator that this one is taking over from.
            (false, false) => {}
        }
    }
    let shortfall =
        lacking("spec.permissions.admission", requests).or(lacking("spec.permissions.conversion", crds));
    (covered, shortfall.or(is_too_narrow.then_some(GrantError::ConversionInSomeNamespaces)))
}

fn lacking(field: &'static str, missing: impl IntoIterator<Item = impl ToString>) -> Option<GrantError> {
    let missing: Vec<_> = missing.into_iter().map(|one| one.to_string()).collect();
    (!missing.is_empty()).then_some(GrantError::Missing { field, missing })
}

impl Scope {
    pub fn has_namespace(&self, namespace: &str) -> bool {
        namespace.is_empty() || self.namespaces.as_ref().is_none_or(|granted| granted.contains(namespace))
    }

    pub fn remedy(&self) -> String {
        format!("its manifest must ask for that, and {} grant it", self.field)
    }

    /// The refusal depends only on the attempt, never on what the cluster holds.
    pub fn check(&self, plugin: &str, attempt: Attempt<'_>) -> Result<(), Denial> {
        let Attempt { verb, group, resource, namespace, name } = attempt;
        let remedy: String = if let Some(reason) = always_refused(verb, group, resource) {
            reason.into()
        } else if self.read_only && verb.writes() {
            "an observer never writes".into()
        } else if !self.permissions.allow(verb, group, resource, name) {
            self.remedy()
        } else if verb == Verb::Create
            && resource.contains('/')
            && !self.posts.iter().all(|posts| posts.allow(verb, group, resource, name))
        {
            format!("its manifest and {} must both name that subresource, which no wildcard does", self.field)
        } else if !self.has_namespace(namespace) {
            "add the namespace to spec.permissions.namespaces, and to the host's --namespace flags if it has any".into()
        } else {
            return Ok(());
        };
        Err(Denial::new(plugin, attempt, remedy))
    }
}

impl Denial {
    pub fn new(
        plugin: &str,
        Attempt { verb, group, resource, namespace, .. }: Attempt<'_>,
        remedy: String,
    ) -> Self {
        let place = if namespace.is_empty() { String::new() } else { format!(" in namespace {namespace:?}") };
        let attempt = format!("{} {}{place}", verb.as_str(), resource_name(group, resource));
        Self { plugin: plugin.into(), attempt, remedy }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::rules::Rule;

    fn rules() -> impl Strategy<Value = Vec<Rule>> {
        let some = |pattern: &'static str| prop::collection::vec(pattern, 1..3);
        let parts =
            (some("|pintle\\.dev|\\*"), some("a|a/status|a/exec|\\*|\\*/status"), some("get|list|patch|\\*"));
        let rule = (parts, prop::collection::vec("[xy]", 0..2));
        let rule = rule.prop_map(|((api_groups, resources, verbs), resource_names)| Rule {
            api_groups,
            resources,
            verbs,
            resource_names,
        });
        prop::collection::vec(rule, 0..4)
    }

    /// RBAC's own reading of a list of rules.
    fn rbac_allows(rules: &[Rule], attempt: Attempt<'_>) -> bool {
        let has = |list: &[String], wanted: &str| list.iter().any(|item| item == "*" || item == wanted);
        rules.iter().any(|rule| {
            let by_subresource = attempt.resource.ends_with("/status") && has(&rule.resources, "*/status");
            let by_name = attempt.verb != Verb::List && has(&rule.resource_names, attempt.name);
            has(&rule.verbs, attempt.verb.as_str())
                && has(&rule.api_groups, attempt.group)
                && (has(&rule.resources, attempt.resource) || by_subresource)
                && (rule.resource_names.is_empty() || by_name)
        })
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 2000, ..crate::seeded() })]

        #[test]
        fn nothing_is_allowed_unless_both_asked_for_and_granted(
            (asked, extra, grant_all) in (rules(), rules(), any::<bool>()),
            verb in prop::sample::select(vec![Verb::Get, Verb::List, Verb::Patch]),
            (group, resource, namespace, name) in ("|pintle\\.dev", "a|a/status|a/exec|b", "|in|out", "[xy]"),
        ) {
            let granted = if grant_all { [asked.clone(), extra].concat() } else { extra };
            let (permissions, _) = Permissions::of(&asked).narrowed_to(&Permissions::of(&granted));
            let scope = Scope { permissions, namespaces: Some(["in".into()].into()), posts: Default::default(), read_only: false, field: "" };
            let attempt = Attempt { verb, group: &group, resource: &resource, namespace: &namespace, name: &name };
            let closed = resource == "a/exec" || (group == "pintle.dev" && verb == Verb::Patch) || namespace == "out";
            let expected = rbac_allows(&asked, attempt) && rbac_allows(&granted, attempt) && !closed;
            let allowed = scope.check("p", attempt).is_ok();
            prop_assert!(expected || !allowed);
            prop_assert!(!grant_all || allowed == expected);
        }
    }
}
