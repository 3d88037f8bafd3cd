//! Reads documents so that an error names the field.

use std::fmt;

use serde_json::Value;

/// What is wrong with one field of a document.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{field}{}{problem}", if field.is_empty() { "" } else { ": " })]
pub struct FieldError {
    /// Empty for the document as a whole.
    field: String,
    problem: String,
}

impl FieldError {
    pub fn new(field: impl Into<String>, problem: impl fmt::Display) -> Self {
        Self { field: field.into(), problem: problem.to_string() }
    }
}

pub fn from_value<T: serde::de::DeserializeOwned>(value: &Value) -> Result<T, FieldError> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().to_string().as_str() {
        "." => FieldError::new("", error.inner()),
        path => FieldError::new(path, error.inner()),
    })
}

/// Refuses misspelt members at the top of a resource and in its metadata, which typed parsing ignores.
pub fn check_envelope(document: &Value) -> Result<(), FieldError> {
    let top = "apiVersion kind metadata spec status";
    let metadata = "name generateName namespace labels annotations finalizers ownerReferences uid resourceVersion \
                    generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds managedFields selfLink";
    for (prefix, object, known) in [("", document, top), ("metadata.", &document["metadata"], metadata)] {
        let mut names = object.as_object().into_iter().flat_map(serde_json::Map::keys);
        if let Some(name) = names.find(|name| !known.split_whitespace().any(|known| known == *name)) {
            return Err(FieldError::new("", format!("unknown field `{prefix}{name}`")));
        }
    }
    Ok(())
}
