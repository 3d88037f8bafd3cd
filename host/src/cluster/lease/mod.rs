//! Ownership through Kubernetes Leases.

mod document;
pub mod election;
pub mod peers;
pub mod presence;
pub mod roster;
pub mod shards;
