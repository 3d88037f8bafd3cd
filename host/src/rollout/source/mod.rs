//! Where the desired Plugins and the TrustPolicies come from.

pub mod files;
mod policy_status;
pub mod resources;
