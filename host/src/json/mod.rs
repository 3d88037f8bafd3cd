//! Algorithms on JSON. The SDK links this folder, so that native tests behave as the host does. It may
//! therefore use nothing else of the host's, and no crate but serde and serde_json.

pub mod compare;
pub mod difference;
pub mod document;
pub mod edit;
pub mod entries;
pub mod merge;
#[cfg(test)]
mod merge_tests;
#[cfg(test)]
mod model_tests;
mod pairing;
pub mod patch;
pub mod path;
pub mod schema;
pub mod selector;
#[cfg(test)]
mod selector_tests;
pub mod values;
pub mod write;
