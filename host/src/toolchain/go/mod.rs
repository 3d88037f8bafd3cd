//! Builds a controller-runtime operator into a component, with no change to its repository.

mod build;
mod command;
mod compile;
mod component;
mod documents;
mod input;
mod kustomize;
mod layout;
mod options;
mod overlay;
mod patch;
mod roles;
mod snapshot;
mod wasi;

pub use build::build;
pub use layout::{crd_paths, is_go};
pub use options::Options;
