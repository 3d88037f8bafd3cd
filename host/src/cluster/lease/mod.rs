//! Ownership through Kubernetes Leases.

pub mod election;
