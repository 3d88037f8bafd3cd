//! What a Plugin's status says of single objects. Never an error's text or a field's value: those are a tenant's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const FAILING_NAMED: usize = 10;
pub const DISAGREEING_NAMED: usize = 50;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub failing: Option<Failing>,
    pub shadow: Option<ShadowStatus>,
}

impl Findings {
    /// Adds those of another replica.
    pub fn add(&mut self, other: &Self) {
        let name = |own: &mut Vec<ObjectName>, others: &[ObjectName], most| {
            own.extend_from_slice(others);
            own.sort();
            own.dedup();
            own.truncate(most);
        };
        if let Some(other) = &other.failing {
            let own = self.failing.get_or_insert_default();
            own.count = own.count.saturating_add(other.count);
            name(&mut own.objects, &other.objects, FAILING_NAMED);
        }
        if let Some(other) = &other.shadow {
            let own = self.shadow.get_or_insert_default();
            own.agreeing = own.agreeing.saturating_add(other.agreeing);
            own.disagreeing = own.disagreeing.saturating_add(other.disagreeing);
            own.unsettled = own.unsettled.saturating_add(other.unsettled);
            own.incomplete = own.incomplete.saturating_add(other.incomplete);
            name(&mut own.objects, &other.objects, DISAGREEING_NAMED);
        }
    }

    pub fn drop_names(&mut self) {
        self.failing.iter_mut().for_each(|failing| failing.objects.clear());
        self.shadow.iter_mut().for_each(|shadow| shadow.objects.clear());
    }
}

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
