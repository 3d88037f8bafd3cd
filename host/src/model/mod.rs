//! Plain data and pure functions. No I/O.

pub mod admission;
pub mod assignment;
#[cfg(test)]
mod assignment_tests;
mod error;
pub mod explanation;
mod field;
pub mod findings;
pub mod grant;
mod key;
pub mod labels;
pub mod manifest;
mod manifest_checks;
pub mod metric;
pub mod names;
pub mod origin;
pub mod plugin;
pub mod revision;
pub mod rollout;
pub mod rules;
mod schema;
pub mod selection;
pub mod settings;
pub mod sharding;
pub mod source;
pub mod stats;
pub mod status;
pub mod trust;
pub mod webhook;
pub mod withheld;

pub use error::{CallError, Code};
use field::check_envelope;
pub use field::{FieldError, from_value};
pub use key::{Key, Kind, Target};
pub use manifest_checks::ManifestError;

/// The version of the WIT package that this host implements.
pub const CONTRACT: &str = "pintle:controller@1.1.0";

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PatchType {
    Merge,
    Json,
    Apply,
    Strategic,
}
