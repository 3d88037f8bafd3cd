//! An object as etcd holds it, and what the oracle asks of one.

use std::collections::BTreeMap;

use crate::Value;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::workload::{OTHER_FINALIZER, RELEASED};

/// The fixture's.
pub const FINALIZER: &str = "chaos.test.pintle.dev/children";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Stored {
    pub kind: String,
    pub metadata: Metadata,
    pub spec: Value,
    pub status: Value,
    data: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: u64,
    deletion_timestamp: Option<String>,
    finalizers: Vec<String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<Owner>,
}

#[derive(Debug, Deserialize)]
struct Owner {
    uid: String,
}

impl Stored {
    pub fn key(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.metadata.finalizers.iter().any(|finalizer| finalizer == name)
    }

    /// Whether the other writer's finalizer is there, and that writer has not yet said that it will remove it.
    pub fn is_held_by_other(&self) -> bool {
        self.has_finalizer(OTHER_FINALIZER) && !self.metadata.annotations.contains_key(RELEASED)
    }

    pub fn owner(&self) -> Option<&str> {
        self.metadata.owner_references.first().map(|owner| owner.uid.as_str())
    }

    /// The edit that a child holds.
    pub fn copied_edit(&self) -> Option<u64> {
        let text = self.data.get("edit")?;
        let bytes =
            if self.kind == "Secret" { BASE64_STANDARD.decode(text).ok()? } else { text.clone().into() };
        str::from_utf8(&bytes).ok()?.parse().ok()
    }

    /// An Order's numbers, by where they are. Each has one writer, who only ever raises it.
    pub fn counters(&self) -> BTreeMap<String, u64> {
        let entries = |list| self.status[list].as_array().into_iter().flatten();
        let edits = [("spec.edit", &self.spec), ("status.edit", &self.status)];
        let edits = edits.map(|(place, part)| (place.to_owned(), part["edit"].as_u64()));
        let conditions = entries("conditions").map(|condition| {
            let number = condition["message"].as_str().and_then(|message| message.parse().ok());
            (format!("condition {}", condition["type"]), number)
        });
        let handlers = entries("handlers").map(|handler| {
            (format!("handler {}", handler["name"]), handler["visit"].as_u64().or(handler["edit"].as_u64()))
        });
        edits
            .into_iter()
            .chain(conditions)
            .chain(handlers)
            .filter_map(|(place, number)| Some((place, number?)))
            .collect()
    }
}
