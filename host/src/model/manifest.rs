//! What a plugin's `describe` returns. The doc comments become the published JSON Schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Kind,
    metric::Metric,
    rules::Rule,
    schema::is_default,
    webhook::{Conversion, Webhook},
};
use crate::{
    json::{path::Path, selector::Selector},
    util::units::{Size, Span},
};

/// What a Pintle plugin reconciles, watches and asks to be allowed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Manifest {
    /// The default name of its Plugin resource.
    pub name: String,
    pub version: String,
    /// The kind that it reconciles, if it has one controller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Primary>,
    /// Instead of `kind`. Each has its own queue, and two may reconcile the same kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub controllers: Vec<Controller>,
    #[serde(default)]
    pub role: Role,
    /// How often every object is revisited though nothing changed. At least 1s.
    #[serde(default = "ten_hours")]
    pub resync: Span,
    /// Without `kind` there is no queue for these to wake, so their trigger must be `none`.
    #[serde(default)]
    pub watches: Vec<Watch>,
    #[serde(default)]
    pub permissions: Asks,
    /// CustomResourceDefinitions that it needs. Each item is YAML or JSON text of one or more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub crds: Vec<String>,
    /// Admission webhooks. Each asks for its own rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub webhooks: Vec<Webhook>,
    /// The CustomResourceDefinitions whose versions it converts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conversions: Vec<Conversion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<Metric>,
    /// An instance can take one call after another, if its Plugin sets `reuseInstances`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reusable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Needs,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Controller {
    /// At most 253 ASCII characters, and no spaces.
    pub name: String,
    pub kind: Primary,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub watches: Vec<Watch>,
    /// The default is the manifest's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resync: Option<Span>,
    /// The most passes at once that its code can take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<std::num::NonZeroU32>,
}

/// The limits that it needs. `pintle scaffold` prints them, and a component that is run with no Plugin gets them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Size>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u32>,
}

fn ten_hours() -> Span {
    Span::seconds(10 * 3600)
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    /// Writes, and runs on the leader only, unless its Plugin is sharded.
    #[default]
    Controller,
    /// Never writes, runs on every replica, and may publish lookup entries.
    Observer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Primary {
    pub api_version: String,
    pub kind: String,
    /// Only objects that match are cached and reconciled.
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub label_selector: Selector,
    /// A key that is woken gets its pass even if its object does not match `labelSelector`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reconcile_unselected: bool,
    /// A pass's own write does not wake its key again, unless another client's change could be hidden in it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_own_writes: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<Path>,
    /// These also govern revisits, which count as creates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<Filter>,
}

/// A kind to cache. A kind may be listed several times, with different triggers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Watch {
    pub api_version: String,
    pub kind: String,
    pub trigger: Trigger,
    /// Cache only metadata. The default is true for Secrets and false otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata_only: Option<bool>,
    /// Run even while the cluster does not serve this kind.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    /// Applied by the server.
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub label_selector: Selector,
    /// Applied by the server.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub field_selector: String,
    /// Paths by whose values `list` can look objects up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<Path>,
    /// The names of indexes whose values the plugin's `index` computes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub computed_indexes: Vec<String>,
    /// An event wakes nothing unless it passes all of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<Filter>,
}

/// Which keys an event wakes, for both the old and the new object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Trigger {
    /// Its owners of the reconciled group and kind.
    Owner {
        /// Only the one that is its controller.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        only_controller: bool,
    },
    /// The keys that it names at `path`.
    Field {
        path: Path,
        /// The `kind` beside the name must be the reconciled one.
        #[serde(default)]
        require_kind: bool,
        /// The `apiVersion` beside the name must be the reconciled one.
        #[serde(default)]
        require_api_version: bool,
        #[serde(default)]
        namespace_from: NamespaceFrom,
    },
    /// The reconciled objects that name it at `path`, in its namespace if both have one.
    Reference {
        path: Path,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        guard: Option<Guard>,
    },
    /// The keys whose last pass read it, missed it, or listed a set that it is in, enters or leaves.
    Reads {},
    /// Whatever the plugin's `map` returns.
    Map {},
    /// Nothing.
    None {},
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum NamespaceFrom {
    /// The watched object's own.
    #[default]
    Object,
    /// The `namespace` beside the name, or else the watched object's own.
    Reference,
}

/// The host keeps a finalizer on every object of the watched kind, and removes it from a deleted one when
/// nothing refers to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Guard {
    pub finalizer: String,
    pub field_manager: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", deny_unknown_fields)]
pub enum Filter {
    /// The new object matches; on a delete, the last known one.
    Labels { selector: Selector },
    /// The new object lacks this annotation; on a delete, the last known one.
    AnnotationAbsent { name: String },
    /// Any create or delete, or an update that changes the generation.
    GenerationChanged {},
    /// Any create or delete, or an update that changes what is at any of these paths.
    PathsChanged { paths: Vec<Path> },
    /// Any delete, or a create or update with which this condition turns True.
    ConditionBecameTrue { condition: String },
    /// What the plugin's `filter` accepts, of the events that pass the others. Only for the reconciled kind.
    Computed {
        /// No object has a pass in place of a call that failed or was dropped, and a resync also calls `map`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        strict: bool,
    },
}

/// The plugin may do only what is asked for here and also granted by its Plugin resource.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Asks {
    /// Must include get, list and watch for the reconciled kind and every watched one. The verb `*`
    /// stands for get, list, watch, create, patch and delete.
    pub rules: Vec<Rule>,
    /// Outbound HTTP. The operator supplies the origins.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub http: bool,
    /// Calls to other clusters. The operator supplies the origins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_clusters: Option<RemoteAsks>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoteAsks {
    pub rules: Vec<Rule>,
}

impl Watch {
    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    pub fn is_metadata_only(&self) -> bool {
        self.metadata_only.unwrap_or_else(|| self.kind().is_secret())
    }

    pub fn guard(&self) -> Option<(&Path, &Guard)> {
        match &self.trigger {
            Trigger::Reference { path, guard } => Some((path, guard.as_ref()?)),
            _ => None,
        }
    }
}

impl Filter {
    pub fn is_computed(&self) -> bool {
        matches!(self, Self::Computed { .. })
    }
}

impl Primary {
    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    pub fn has_computed_filter(&self) -> bool {
        self.filters.iter().any(Filter::is_computed)
    }

    /// The labels that an object must have to be reconciled.
    pub fn claimed_labels(&self) -> Selector {
        self.filters.iter().fold(self.label_selector.clone(), |claimed, filter| match filter {
            Filter::Labels { selector } => claimed.and(selector),
            _ => claimed,
        })
    }
}

impl Controller {
    /// The watch on the reconciled kind, with the indexes that reference triggers use, then the others.
    pub fn all_watches(&self) -> Vec<Watch> {
        let references = self.watches.iter().filter_map(|watch| match &watch.trigger {
            Trigger::Reference { path, .. } => Some(path.clone()),
            _ => None,
        });
        let primary = Watch {
            api_version: self.kind.api_version.clone(),
            kind: self.kind.kind.clone(),
            trigger: Trigger::None {},
            metadata_only: Some(false),
            optional: false,
            label_selector: self.kind.label_selector.clone(),
            field_selector: String::new(),
            indexes: self.kind.indexes.iter().cloned().chain(references).collect(),
            computed_indexes: Vec::new(),
            filters: self.kind.filters.clone(),
        };
        [primary].into_iter().chain(self.watches.iter().cloned()).collect()
    }
}

impl Manifest {
    /// `controllers`, or the nameless one that `kind` stands for.
    pub fn all_controllers(&self) -> Vec<Controller> {
        let only = self.kind.clone().map(|kind| Controller {
            name: String::new(),
            kind,
            watches: self.watches.clone(),
            resync: None,
            concurrency: None,
        });
        only.into_iter().chain(self.controllers.iter().cloned()).collect()
    }

    /// The watches that belong to no controller.
    pub fn shared_watches(&self) -> &[Watch] {
        if self.kind.is_some() { &[] } else { &self.watches }
    }

    pub fn has_webhooks(&self) -> bool {
        !self.webhooks.is_empty() || !self.conversions.is_empty()
    }
}
