//! The Plugin resource. The doc comments become the CRD's descriptions.

use std::time::Duration;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    FieldError, Kind,
    admission::AdmissionRule,
    labels::LabelSelector,
    manifest::{Manifest, Needs},
    names,
    origin::Origin,
    rollout::Rollout,
    rules::Rule,
    schema::{free_form, is_default, size_between, span_between, validation},
    settings::{self, SecretSetting},
    sharding::Sharding,
    source::{Reference, Settings, Source},
    status::PluginStatus,
};
use crate::{
    json::{
        selector::Selector,
        values::{depth, without_nulls},
    },
    util::units::{Size, Span},
};

pub const API_VERSION: &str = "pintle.dev/v1alpha1";
/// Status holds a copy of them, which must still be readable.
const DEEPEST_SETTINGS: usize = 125;
/// Keeps a deleted Plugin until its passes have drained and its guards are released.
pub const FINALIZER: &str = "pintle.dev/release";
/// For the host's own writes.
pub const FIELD_MANAGER: &str = "pintle";
/// On a reconciled object, with the value `true`: stops its passes, under `spec.allowPause`.
pub const PAUSED: &str = "pintle.dev/paused";
/// On a reconciled object: any change of its value wakes the object.
pub const RECONCILE: &str = "pintle.dev/reconcile";

const SELECTS_SOME: &str = "(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)";
const SELECT_SOME: &str = "give at least one label, or leave the field out for all namespaces";

pub fn kind() -> Kind {
    Kind::new(API_VERSION, "Plugin")
}

/// Where a plugin comes from, and what it may do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "pintle.dev",
    version = "v1alpha1",
    kind = "Plugin",
    status = "PluginStatus",
    category = "pintle"
)]
#[kube(doc = "A controller that a Pintle host runs as a WebAssembly component.", derive = "PartialEq")]
#[kube(
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".status.active.kind"}"#,
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.active.version"}"#,
    printcolumn = r#"{"name":"Revision","type":"string","jsonPath":".status.active.revision"}"#,
    printcolumn = r#"{"name":"Signer","type":"string","jsonPath":".status.active.signer"}"#,
    printcolumn = r#"{"name":"Failing","type":"integer","jsonPath":".status.failing.count"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PluginSpec {
    pub source: Source,
    /// Free-form, and given to the plugin. A change makes a new revision. Copied to status, so put secrets in settingsFrom.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "free_form")]
    pub settings: Settings,
    /// Settings whose values are in Secrets. A new value takes effect at once, and is no new revision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub settings_from: Vec<SecretSetting>,
    /// Runs only the controllers of these names. Omitted: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controllers: Option<Vec<String>>,
    /// Keeps instances between calls, if the manifest allows it. One object's data can then reach another's pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reuse_instances: bool,
    #[serde(default)]
    pub permissions: Permissions,
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: Rollout,
    /// Lets this plugin reconcile the same objects as another that also sets it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub share_kind: bool,
    /// Divides the objects among the replicas of a host that has --shards, by a hash of their namespace, or of their
    /// namespace and name (key). Omitted: the leader has them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    // The server refuses a null for a nullable enum, and drops it otherwise.
    #[schemars(with = "Sharding")]
    pub sharding: Option<Sharding>,
    /// Stops passes and rollouts. Deletion guards go on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
    /// Lets the annotation pintle.dev/paused: "true" on an object stop its passes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_pause: bool,
    /// Makes every pass a dry run beside the controller in charge. Status counts the objects on which they disagree.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shadow: bool,
    /// The level of the log lines of and about this plugin. Omitted: the host's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "LogLevel")]
    pub log_level: Option<LogLevel>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

/// The most that the plugin may do. It gets only the part that its manifest asks for, and does not start if
/// it asks for a rule that is not here.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Permissions {
    /// Limits the rules on namespaced kinds. Omitted: every namespace that the host serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1), inner(pattern(r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")))]
    pub namespaces: Option<Vec<String>>,
    /// Limits them to the namespaces with these labels, and to `namespaces` too if that is set. Whoever can label a
    /// namespace can make it join or leave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = validation(SELECTS_SOME, SELECT_SOME)))]
    pub namespace_selector: Option<LabelSelector>,
    /// As in a ClusterRole. Rules on cluster-scoped kinds apply whatever `namespaces` says.
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// The requests that its admission webhooks may see, within `namespaces`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub admission: Vec<AdmissionRule>,
    /// The CustomResourceDefinitions whose objects it may convert, in every namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conversion: Vec<String>,
    /// Outbound HTTP.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpGrant>,
    /// Other clusters, reached through kubeconfig Secrets that the plugin may get.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote_clusters: Option<RemoteGrant>,
    /// The plugin's requests impersonate this ServiceAccount, so its RBAC applies as well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account: Option<Reference>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpGrant {
    /// Such as https://api.example.com or https://*.example.com:5000. No port means the scheme's default.
    #[serde(default)]
    pub origins: Vec<Origin>,
    /// Lets the plugin turn certificate checks off.
    #[serde(default, rename = "allowUnverifiedTLS", skip_serializing_if = "is_default")]
    pub allow_unverified_tls: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoteGrant {
    /// The API servers that a kubeconfig may name, written as for http.
    #[serde(default)]
    pub origins: Vec<Origin>,
    /// What the plugin may do there, as in a ClusterRole.
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// Accepts kubeconfigs with insecure-skip-tls-verify.
    #[serde(default, rename = "allowUnverifiedTLS", skip_serializing_if = "is_default")]
    pub allow_unverified_tls: bool,
}

/// What the plugin may use.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    /// Memory of one pass, from 1Mi to 2Gi. Default 64Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = size_between("1Mi", "2Gi")))]
    pub memory: Option<Size>,
    /// Wall-clock time of one pass, waiting included, from 100ms to 1h. Default 30s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = span_between("100ms", "1h")))]
    pub timeout: Option<Span>,
    /// Passes at once, over all controllers. Default 16.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 256))]
    pub concurrency: Option<u32>,
    /// Writes to clusters and HTTP requests, over all passes. Default 1000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub writes_per_second: Option<u32>,
    /// Size of the plugin's state, up to 1Gi. Default 4Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = size_between("0", "1Gi")))]
    pub state: Option<Size>,
    /// Size of an observer's lookup entries, up to 1Gi. Default 32Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = size_between("0", "1Gi")))]
    pub lookup: Option<Size>,
    /// Size as JSON of the objects that are cached for the plugin's watches. Past it, the plugin is stopped. Default: no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = size_between("1Ki", "1024Gi")))]
    pub cache: Option<Size>,
}

impl Limits {
    pub fn needed_by(manifest: &Manifest) -> Self {
        let Needs { memory, timeout, concurrency } = manifest.limits;
        Self { memory, timeout, concurrency, ..Self::default() }
    }

    pub fn memory(&self) -> Size {
        self.memory.unwrap_or(Size::mebibytes(64))
    }

    pub fn timeout(&self) -> Span {
        self.timeout.unwrap_or(Span::seconds(30))
    }

    pub fn concurrency(&self) -> u32 {
        self.concurrency.unwrap_or(16)
    }

    pub fn writes_per_second(&self) -> u32 {
        self.writes_per_second.unwrap_or(1000)
    }

    pub fn state(&self) -> Size {
        self.state.unwrap_or(Size::mebibytes(4))
    }

    pub fn lookup(&self) -> Size {
        self.lookup.unwrap_or(Size::mebibytes(32))
    }

    pub fn allows_cache(&self, bytes: impl FnOnce() -> usize) -> bool {
        self.cache.is_none_or(|limit| bytes() as u64 <= limit.0)
    }

    pub(super) fn validate(&self) -> Result<(), FieldError> {
        fn within<T: PartialOrd + std::fmt::Display>(
            field: &str,
            value: T,
            least: T,
            most: T,
        ) -> Result<(), FieldError> {
            match least <= value && value <= most {
                true => Ok(()),
                false => Err(FieldError::new(
                    format!("spec.limits.{field}"),
                    format!("{value} is not between {least} and {most}"),
                )),
            }
        }
        within("memory", self.memory(), Size::mebibytes(1), Size::mebibytes(2048))?;
        within("timeout", self.timeout(), Span(Duration::from_millis(100)), Span::seconds(3600))?;
        within("concurrency", self.concurrency(), 1, 256)?;
        within("writesPerSecond", self.writes_per_second(), 1, 1_000_000)?;
        within("state", self.state(), Size(0), Size::mebibytes(1024))?;
        within("lookup", self.lookup(), Size(0), Size::mebibytes(1024))?;
        self.cache.map_or(Ok(()), |cache| within("cache", cache, Size(1024), Size::mebibytes(1 << 20)))
    }
}

impl Permissions {
    /// The rules and webhooks that a manifest asks for, and no origins.
    pub fn asked_by(manifest: &Manifest) -> Self {
        let asks = &manifest.permissions;
        let remote = asks.remote_clusters.as_ref();
        Self {
            rules: asks.rules.clone(),
            admission: manifest.webhooks.iter().flat_map(AdmissionRule::asked_by).collect(),
            conversion: manifest.conversions.iter().map(|conversion| conversion.crd.clone()).collect(),
            http: asks.http.then(HttpGrant::default),
            remote_clusters: remote
                .map(|remote| RemoteGrant { rules: remote.rules.clone(), ..Default::default() }),
            ..Self::default()
        }
    }

    /// For HTTP and for remote clusters.
    pub fn add_origins(&mut self, origins: &[Origin]) {
        self.http.get_or_insert_default().origins.extend_from_slice(origins);
        self.remote_clusters.get_or_insert_default().origins.extend_from_slice(origins);
    }

    pub fn namespace_labels(&self) -> Result<Option<Selector>, FieldError> {
        let field = "spec.permissions.namespaceSelector";
        match self.namespace_selector.as_ref().map(LabelSelector::parse).transpose() {
            Ok(Some(labels)) if labels.is_empty() => Err(FieldError::new(field, SELECT_SOME)),
            parsed => parsed.map_err(|why| FieldError::new(field, why)),
        }
    }

    fn validate(&self) -> Result<(), FieldError> {
        self.namespace_labels()?;
        if self.namespaces.as_ref().is_some_and(Vec::is_empty) {
            return Err(FieldError::new(
                "spec.permissions.namespaces",
                "name at least one, or leave the field out for all",
            ));
        }
        let mut namespaces = self.namespaces.iter().flatten();
        namespaces
            .try_for_each(|name| names::check_namespace(name))
            .map_err(|error| FieldError::new("spec.permissions.namespaces", error))?;
        self.service_account
            .iter()
            .try_for_each(|account| account.validate("spec.permissions.serviceAccount"))
    }
}

impl Plugin {
    /// Reads a Plugin from the cluster or a file. An error names the field.
    pub fn parse(document: &Value) -> Result<Self, FieldError> {
        #[derive(Deserialize)]
        struct Document {
            spec: PluginSpec,
        }
        super::check_envelope(document)?;
        // A key with no value is absent, as it is to the API server, except where that would mean "all".
        let mut present = without_nulls(document);
        for (field, empty) in [("namespaces", json!([])), ("namespaceSelector", json!({}))] {
            if document["spec"]["permissions"].get(field) == Some(&Value::Null) {
                present["spec"]["permissions"][field] = empty;
            }
        }
        let mut labels = document["spec"]["permissions"]["namespaceSelector"]["matchLabels"]
            .as_object()
            .into_iter()
            .flatten();
        if let Some((name, _)) = labels.find(|(_, value)| value.is_null()) {
            return Err(FieldError::new(
                "spec.permissions.namespaceSelector",
                format!("the label {name:?} has no value"),
            ));
        }
        let Document { spec } = super::from_value(&present)?;
        let plugin = Self { spec, ..Self::without_spec(document)? };
        names::check_plugin_name(plugin.name()).map_err(|error| FieldError::new("metadata.name", error))?;
        let source = &plugin.spec.source;
        if source.file.is_some() == source.oci.is_some() {
            return Err(FieldError::new("spec.source", "give either `file` or `oci`"));
        }
        source.pull_secret.iter().try_for_each(|secret| secret.validate("spec.source.pullSecret"))?;
        if plugin.spec.settings.values().any(|setting| depth(setting) >= DEEPEST_SETTINGS) {
            return Err(FieldError::new(
                "spec.settings",
                format!("they are nested more than {DEEPEST_SETTINGS} levels deep"),
            ));
        }
        settings::validate(&plugin.spec.settings, &plugin.spec.settings_from)?;
        plugin.spec.permissions.validate()?;
        plugin.spec.limits.validate()?;
        plugin.spec.rollout.validate()?;
        Ok(plugin)
    }

    /// What is still of use in a Plugin whose spec cannot be read.
    pub fn without_spec(document: &Value) -> Result<Self, FieldError> {
        let metadata =
            super::from_value(&document["metadata"]).map_err(|error| FieldError::new("metadata", error))?;
        Ok(Self {
            metadata,
            spec: PluginSpec::default(),
            status: super::from_value(&document["status"]).ok(),
        })
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}

impl From<LogLevel> for tracing::Level {
    fn from(level: LogLevel) -> Self {
        [Self::DEBUG, Self::INFO, Self::WARN, Self::ERROR][level as usize]
    }
}
