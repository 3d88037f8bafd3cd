//! Where the desired Plugins and the TrustPolicies come from.

pub mod files;
pub mod resources;
