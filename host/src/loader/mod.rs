//! From a source to a plugin that has been fetched, trusted, compiled and described. Knows nothing of rollouts.

mod compile;
mod describe;
mod load;
mod program;
mod pull_secret;
mod request;
mod trust;

pub use load::{Loader, SignatureRule, Stamp};
pub use program::{Code, Program};
pub use request::{Home, LoadRequest};
