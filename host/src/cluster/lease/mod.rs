//! Ownership through Kubernetes Leases.

pub mod election;
pub mod peers;
pub mod presence;
pub mod roster;
