//! What a Plugin's status says of single objects. Never an error's text or a field's value: those are a tenant's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The objects whose last pass failed. `pintle explain` says why.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Failing {
    /// How many there are.
    pub count: u32,
    /// The first few, by kind and name.
    pub objects: Vec<ObjectName>,
}

/// How a shadow's dry runs compare with what the controller in charge has stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ShadowStatus {
    /// Objects for which it would write nothing.
    pub agreeing: u32,
    /// Objects that have settled, and for which it would still write something.
    pub disagreeing: u32,
    /// Objects for which it would write something, but which may still be changing.
    pub unsettled: u32,
    /// Objects whose pass failed, or was cut short by an HTTP request that it may not send, before any write.
    pub incomplete: u32,
    /// The first of those on which it disagrees, by kind and name.
    pub objects: Vec<ObjectName>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct ObjectName {
    /// The object's kind.
    pub kind: String,
    /// Omitted for a cluster-scoped object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl std::fmt::Display for ObjectName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, super::Key::new(&self.namespace, &self.name))
    }
}
