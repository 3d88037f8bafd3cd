//! Ownership through Kubernetes Leases.

pub mod election;
pub mod presence;
pub mod roster;
