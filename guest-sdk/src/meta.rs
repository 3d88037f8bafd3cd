use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::{Kind, Resource, Time, host::types, json::is_default};

/// Names an object. The namespace is empty for a cluster-scoped kind.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub(crate) fn into_host(self) -> types::Key {
        types::Key { namespace: self.namespace, name: self.name }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.namespace {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// Kubernetes' object metadata. An absent field is empty.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ObjectMeta {
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub generate_name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    #[serde(skip_serializing_if = "is_default")]
    pub uid: String,
    #[serde(skip_serializing_if = "is_default")]
    pub resource_version: String,
    #[serde(skip_serializing_if = "is_default")]
    pub generation: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub creation_timestamp: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub deletion_timestamp: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub finalizers: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub owner_references: Vec<OwnerReference>,
}

impl ObjectMeta {
    /// Metadata for a new object, which is created in the namespace of the call.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The same, with a name that the server makes from `prefix`.
    pub fn generated(prefix: impl Into<String>) -> Self {
        Self { generate_name: prefix.into(), ..Self::default() }
    }

    /// Adds `owner` as the controlling owner.
    #[must_use]
    pub fn owned_by<Family>(mut self, owner: &impl Owner<Family>) -> Self {
        let owner = owner.as_owner();
        self.owner_references.retain(|reference| reference.uid != owner.uid);
        self.owner_references.push(owner);
        self
    }

    #[must_use]
    pub fn with_labels<K: Into<String>, V: Into<String>>(
        mut self,
        labels: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        self.labels.extend(labels.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    #[must_use]
    pub fn with_finalizer(mut self, finalizer: impl Into<String>) -> Self {
        self.finalizers.push(finalizer.into());
        self
    }

    pub(crate) fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "is_default")]
    pub controller: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub block_owner_deletion: bool,
}

impl OwnerReference {
    /// Whether this has the group and kind of `T`, at any version.
    pub fn is<T: Resource>(&self) -> bool {
        T::KIND.is_at_any_version(&self.api_version, &self.kind)
    }
}

/// Kubernetes' `ObjectReference`, which also fits the shorter references that leave fields out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct ObjectReference {
    #[serde(skip_serializing_if = "is_default")]
    pub api_version: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub uid: String,
    #[serde(skip_serializing_if = "is_default")]
    pub resource_version: String,
    #[serde(skip_serializing_if = "is_default")]
    pub field_path: String,
}

/// What can own an object: any [`Object`], and any type of `k8s-openapi` or `kube`. `Family` is inferred, and only
/// keeps those two apart.
pub trait Owner<Family> {
    #[doc(hidden)]
    fn as_owner(&self) -> OwnerReference;
}

impl<T: Object> Owner<ObjectMeta> for T {
    fn as_owner(&self) -> OwnerReference {
        self.owner_reference()
    }
}

/// Shortcuts into an object's metadata. Changes stay in memory until the object is saved.
pub trait Object: Resource {
    fn meta(&self) -> &ObjectMeta;

    fn meta_mut(&mut self) -> &mut ObjectMeta;

    fn kind(&self) -> Kind {
        Self::KIND
    }

    fn name(&self) -> &str {
        &self.meta().name
    }

    fn namespace(&self) -> &str {
        &self.meta().namespace
    }

    fn key(&self) -> Key {
        self.meta().key()
    }

    fn label(&self, name: &str) -> Option<&str> {
        self.meta().labels.get(name).map(String::as_str)
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        self.meta().annotations.get(name).map(String::as_str)
    }

    /// Whether it has been deleted and only finalizers keep it.
    fn is_terminating(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }

    fn has_finalizer(&self, finalizer: &str) -> bool {
        self.meta().finalizers.iter().any(|present| present == finalizer)
    }

    /// Call [`Context::save`](crate::Context::save) before doing what the finalizer is there to undo.
    fn add_finalizer(&mut self, finalizer: &str) {
        if !self.has_finalizer(finalizer) {
            self.meta_mut().finalizers.push(finalizer.into());
        }
    }

    fn remove_finalizer(&mut self, finalizer: &str) {
        self.meta_mut().finalizers.retain(|present| present != finalizer);
    }

    /// The first owner with the group and kind of `T`.
    fn owner<T: Resource>(&self) -> Option<&OwnerReference> {
        self.meta().owner_references.iter().find(|owner| owner.is::<T>())
    }

    /// Compares uids, so an earlier object of the same name does not count.
    fn is_owned_by(&self, owner: &impl Object) -> bool {
        self.meta().owner_references.iter().any(|reference| reference.uid == owner.meta().uid)
    }

    /// A reference that makes this object the controlling owner of another.
    fn owner_reference(&self) -> OwnerReference {
        let kind = self.kind();
        OwnerReference {
            api_version: kind.api_version().into(),
            kind: kind.name().into(),
            name: self.name().into(),
            uid: self.meta().uid.clone(),
            controller: true,
            block_owner_deletion: false,
        }
    }
}
