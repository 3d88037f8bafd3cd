//! Algorithms on JSON. The SDK links this folder, so that native tests behave as the host does. It may
//! therefore use nothing else of the host's, and no crate but serde and serde_json.

pub mod diff;
#[cfg(test)]
mod diff_tests;
pub mod difference;
pub mod path;
pub mod selector;
#[cfg(test)]
mod selector_tests;
