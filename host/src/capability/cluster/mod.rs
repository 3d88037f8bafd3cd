//! The `cluster` and `remote-cluster` interfaces.

mod access;
pub mod bodies;
mod cached;
pub mod computed;
mod discovery;
mod kubeconfig;
mod leftovers;
mod metered;
mod operations;
mod preconditions;
mod reads;
mod remote;
mod seen;
mod session;
mod view;
mod writes;

pub use session::{Cluster, ControllerViews, Session, Usage};
pub use view::{View, cached_bytes, refusing, scopes};
