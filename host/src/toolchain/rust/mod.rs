//! Builds Rust plugins into components.

mod advice;
mod build;
mod cargo;
mod component;
mod options;
pub mod wrapper;

pub use self::{
    build::build,
    cargo::sources,
    options::{Options, Profile},
};
