//! Reads a manifest, which a stranger may have written.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    CONTRACT, FieldError,
    manifest::{Filter, Manifest, Role, Trigger, Watch},
    metric,
    names::{self, InvalidName},
    plugin::Limits,
    rules::{Permissions, Rule, Verb, always_refused, is_word},
    selection::Selection,
    webhook,
};
use crate::util::{text::shorten, units::Span, yaml};

/// In one list.
const MOST_WATCHES: usize = 64;
const MOST_CONTROLLERS: usize = 256;
/// Over all lists, counting as one those that share a cache.
const MOST_CACHES: usize = 256;
const MOST_COMPUTED_INDEXES: usize = 64;
const MOST_PER_WATCH: usize = 16;
const LARGEST_CRDS: usize = 4 << 20;
const MOST_PERMISSIONS: usize = 2000;

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("its manifest is not JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("its manifest is invalid for this host, which implements {CONTRACT}: {0}")]
    Unreadable(FieldError),
    #[error("its manifest is invalid: {0}")]
    Invalid(FieldError),
}

#[derive(Debug, thiserror::Error)]
enum WatchError {
    #[error(transparent)]
    Kind(#[from] InvalidName),
    #[error("a watch may have at most {MOST_PER_WATCH} indexes, filters and filter paths")]
    TooManyPaths,
    #[error("it looks beyond metadata, so metadataOnly must be false")]
    BeyondMetadata,
    #[error("a guard needs a field manager, and a finalizer like example.com/name")]
    IncompleteGuard,
    #[error("a guard covers every object of its kind, so its watch cannot have a selector")]
    GuardWithSelector,
    #[error("a watch may have at most {MOST_COMPUTED_INDEXES} computed indexes")]
    TooManyIndexes,
}

impl Watch {
    fn validate(&self) -> Result<(), WatchError> {
        names::check_kind(&self.kind())?;
        if self.computed_indexes.len() > MOST_COMPUTED_INDEXES {
            return Err(WatchError::TooManyIndexes);
        }
        self.computed_indexes
            .iter()
            .try_for_each(|name| names::check_identifier(name, "the name of an index"))?;
        let mut paths: Vec<_> = self.indexes.iter().collect();
        let mut needs_status = false;
        for filter in &self.filters {
            match filter {
                Filter::PathsChanged { paths: changed } => paths.extend(changed),
                Filter::ConditionBecameTrue { .. } => needs_status = true,
                _ => {}
            }
        }
        if paths.len() + self.filters.len() > MOST_PER_WATCH {
            return Err(WatchError::TooManyPaths);
        }
        if let Trigger::Field { path, .. } = &self.trigger {
            paths.push(path);
        }
        if self.is_metadata_only() && (needs_status || paths.iter().any(|path| !path.is_in_metadata())) {
            return Err(WatchError::BeyondMetadata);
        }
        match self.guard() {
            Some((_, guard)) if !guard.finalizer.contains('/') || guard.field_manager.is_empty() => {
                Err(WatchError::IncompleteGuard)
            }
            Some(_) if !self.label_selector.is_empty() || !self.field_selector.is_empty() => {
                Err(WatchError::GuardWithSelector)
            }
            _ => Ok(()),
        }
    }
}

impl Manifest {
    pub fn parse(json: &[u8]) -> Result<Self, ManifestError> {
        let value: Value = serde_json::from_slice(json).map_err(ManifestError::NotJson)?;
        let manifest: Self = super::from_value(&value).map_err(ManifestError::Unreadable)?;
        manifest.validate().map_err(ManifestError::Invalid)?;
        Ok(manifest)
    }

    pub fn shipped_crds(&self) -> Result<Vec<Value>, FieldError> {
        let (mut documents, mut bytes) = (Vec::new(), 0);
        // Aliases can make much of little text, so each is measured before the next is read.
        for text in &self.crds {
            for document in yaml::documents(text).map_err(|error| FieldError::new("crds", error))? {
                bytes += document.to_string().len();
                documents.push(document);
            }
            if bytes > LARGEST_CRDS {
                return Err(FieldError::new("crds", "they may take at most 4Mi as JSON"));
            }
        }
        // kubectl would take a document with `items` for a list, and apply those instead.
        documents
            .iter()
            .try_for_each(super::check_envelope)
            .map_err(|error| FieldError::new("crds", error))?;
        let is_crd = |crd: &Value| {
            crd["apiVersion"] == "apiextensions.k8s.io/v1"
                && crd["kind"] == "CustomResourceDefinition"
                && crd["metadata"]["name"].as_str().is_some_and(|name| names::check_name(name).is_ok())
                && crd["spec"]["group"] != "pintle.dev"
        };
        match documents.iter().all(is_crd) {
            true => Ok(documents),
            false => Err(FieldError::new(
                "crds",
                "each must be a named apiextensions.k8s.io/v1 CustomResourceDefinition, outside pintle.dev",
            )),
        }
    }

    fn validate(&self) -> Result<(), FieldError> {
        names::check_plugin_name(&self.name.replace('_', "-"))
            .map_err(|error| FieldError::new("name", error))?;
        if !(1..=64).contains(&self.version.len())
            || !self.version.bytes().all(|byte| byte.is_ascii_graphic())
        {
            return Err(FieldError::new("version", "use 1 to 64 ASCII characters and no spaces"));
        }
        self.validate_controllers()?;
        self.validate_watches()?;
        webhook::validate(&self.webhooks, &self.conversions)?;
        metric::validate(&self.metrics)?;
        Limits::needed_by(self).validate()?;
        self.shipped_crds()?;
        self.validate_rules(&self.permissions.rules)?;
        self.permissions.remote_clusters.as_ref().map_or(Ok(()), |remote| self.validate_rules(&remote.rules))
    }

    fn validate_controllers(&self) -> Result<(), FieldError> {
        let flaw = if self.kind.is_some() && !self.controllers.is_empty() {
            Some("give either these or `kind`".into())
        } else if self.kind.is_none() && self.controllers.is_empty() && !self.has_webhooks() {
            Some("a plugin needs these, a `kind` or webhooks".into())
        } else if self.role == Role::Observer && (self.kind.is_none() || self.has_webhooks()) {
            Some("an observer has one `kind`, and no webhooks".into())
        } else {
            (self.controllers.len() > MOST_CONTROLLERS)
                .then(|| format!("at most {MOST_CONTROLLERS} are allowed"))
        };
        flaw.map_or(Ok(()), |flaw| Err(FieldError::new("controllers", flaw)))?;
        let mut seen = BTreeSet::new();
        for name in self.controllers.iter().map(|controller| &controller.name) {
            names::check_identifier(name, "the name of a controller")
                .map_err(|error| FieldError::new("controllers", error))?;
            if !seen.insert(name) {
                return Err(FieldError::new("controllers", format!("two are named {name:?}")));
            }
        }
        let mut resyncs =
            self.controllers.iter().filter_map(|controller| controller.resync).chain([self.resync]);
        match resyncs.any(|resync| resync < Span::seconds(1)) {
            true => Err(FieldError::new("resync", "must be at least 1s")),
            false => Ok(()),
        }
    }

    fn validate_watches(&self) -> Result<(), FieldError> {
        let refuse = |why: String| Err(FieldError::new("watches", why));
        let lists = || self.controllers.iter().map(|controller| &controller.watches).chain([&self.watches]);
        if lists().any(|watches| watches.len() > MOST_WATCHES) {
            return refuse(format!("at most {MOST_WATCHES} are allowed"));
        }
        if lists().flatten().any(|watch| watch.filters.iter().any(Filter::is_computed)) {
            return refuse("a computed filter is for the reconciled kind: use a map trigger".into());
        }
        if self.shared_watches().iter().any(|watch| watch.trigger != Trigger::None {}) {
            return refuse("outside a controller, the trigger must be none".into());
        }
        let (mut caches, mut indexes) = (BTreeSet::new(), BTreeSet::new());
        for watch in Selection::of(self, None).watches {
            watch.validate().map_err(|error| {
                FieldError::new(format!("the watch on {:?}", shorten(&watch.kind, 80)), error)
            })?;
            if let Some(name) =
                watch.computed_indexes.iter().find(|name| !indexes.insert((watch.kind(), name.to_string())))
            {
                return refuse(format!("{} has two computed indexes named {name:?}", watch.kind()));
            }
            caches.insert((
                watch.kind(),
                watch.is_metadata_only(),
                watch.label_selector,
                watch.field_selector,
            ));
        }
        if caches.len() > MOST_CACHES {
            refuse(format!("at most {MOST_CACHES} may differ in kind or selectors"))
        } else {
            Ok(())
        }
    }

    fn validate_rules(&self, rules: &[Rule]) -> Result<(), FieldError> {
        let size =
            |rule: &Rule| rule.api_groups.len() * rule.resources.len() * rule.resource_names.len().max(1);
        if rules.iter().map(size).sum::<usize>() > MOST_PERMISSIONS {
            return Err(FieldError::new(
                "permissions",
                format!("at most {MOST_PERMISSIONS} resources may be named"),
            ));
        }
        let known = |verb: &String| verb == "*" || Verb::ALL.iter().any(|known| known.as_str() == verb);
        if let Some(verb) = rules.iter().flat_map(|rule| &rule.verbs).find(|verb| !known(verb)) {
            return Err(FieldError::new("permissions", format!("plugins cannot use the verb {verb:?}")));
        }
        let mut words = rules.iter().flat_map(|rule| rule.api_groups.iter().chain(&rule.resources));
        if let Some(word) = words.find(|word| !is_word(word)) {
            return Err(FieldError::new(
                "permissions",
                format!("{:?} is not a group or a resource", shorten(word, 80)),
            ));
        }
        // To RBAC an empty name is that of a request for the whole collection.
        let mut named = rules.iter().flat_map(|rule| &rule.resource_names);
        named
            .try_for_each(|name| names::check_name(name))
            .map_err(|error| FieldError::new("permissions", error))?;
        for asked in Permissions::of(rules).iter() {
            let observer =
                (self.role == Role::Observer && asked.verb.writes()).then_some("an observer never writes");
            if let Some(reason) = always_refused(asked.verb, &asked.group, &asked.resource).or(observer) {
                return Err(FieldError::new("permissions", format!("it asks to {asked}, but {reason}")));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(changes: Value) -> String {
        let mut manifest = json!({"name": "a", "version": "1", "kind": {"apiVersion": "v1", "kind": "Pod"}});
        assert!(Manifest::parse(manifest.to_string().as_bytes()).is_ok());
        json_patch::merge(&mut manifest, &changes);
        Manifest::parse(manifest.to_string().as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn a_refusal_names_its_cause() {
        let watch =
            |trigger| json!({"watches": [{"apiVersion": "v1", "kind": "Secret", "trigger": trigger}]});
        let asks = |group, resource| json!({"permissions": {"rules": [{"apiGroups": [group], "resources": [resource], "verbs": ["create"]}]}});
        let controller = json!({"name": "a", "kind": {"apiVersion": "v1", "kind": "Pod"}});
        let intercepts = |group| json!({"webhooks": [{"name": "a", "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]}]}]});
        for (changes, cause) in [
            (json!({"future": 1}), "pintle:controller@1.1.0: future: unknown field `future`"),
            (watch(json!({"type": "owner", "future": 1})), "unknown field `future`"),
            (watch(json!({"type": "field", "path": "data.a"})), "metadataOnly must be false"),
            (json!({"resync": "0s"}), "at least 1s"),
            (json!({"crds": ["kind: ClusterRoleBinding"]}), "CustomResourceDefinition"),
            (json!({"crds": ["{kind: CustomResourceDefinition, items: []}"]}), "unknown field `items`"),
            (asks("pintle.dev", "plugins"), "never write Pintle's own"),
            (asks(&*"a".repeat(254).leak(), "pods"), "is not a group or a resource"),
            (
                json!({"crds": vec![format!("[&a {}{}]", "x".repeat(1000), ", *a".repeat(50)); 100]}),
                "at most 4Mi",
            ),
            (asks("", "pods/exec"), "closed to plugins"),
            (json!({"kind": null}), "needs these, a `kind` or webhooks"),
            (json!({"controllers": [controller]}), "either these or `kind`"),
            (json!({"kind": null, "controllers": [controller, controller]}), r#"two are named "a""#),
            (
                json!({"kind": null, "controllers": [controller], "role": "observer"}),
                "an observer has one `kind`",
            ),
            (
                json!({"kind": null, "controllers": [controller], "watches": watch(json!({"type": "owner"}))["watches"]}),
                "the trigger must be none",
            ),
            (intercepts("pintle.dev"), "no plugin may intercept pintle.dev"),
            (intercepts("authorization.k8s.io"), "no plugin may intercept"),
            (intercepts("a b"), "is not a group"),
            (
                json!({"conversions": [{"crd": "plugins.pintle.dev", "versions": ["v1", "v2"]}]}),
                "outside pintle.dev",
            ),
            (json!({"metrics": [{"name": "a b", "type": "gauge"}]}), "letters, digits"),
            (json!({"metrics": [{"name": "a", "type": "gauge", "labels": ["plugin"]}]}), "not `plugin`"),
            (json!({"metrics": [{"name": "a", "type": "histogram", "buckets": [2, 1]}]}), "rising order"),
            (
                json!({"metrics": [{"name": "a", "type": "counter"}, {"name": "a_total", "type": "counter"}]}),
                "twice",
            ),
            (json!({"limits": {"memory": "8Gi"}}), "limits.memory"),
        ] {
            let refusal = refusal(changes);
            assert!(refusal.contains(cause), "{refusal}");
        }
    }

    /// `PINTLE_UPDATE=1 cargo test` rewrites the file.
    #[test]
    fn the_published_schema_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/wit/manifest.schema.json");
        let schema = serde_json::to_string_pretty(&schemars::schema_for!(Manifest)).unwrap() + "\n";
        if std::env::var_os("PINTLE_UPDATE").is_some() {
            std::fs::write(path, &schema).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), schema);
    }
}
