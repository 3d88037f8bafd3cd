//! Plugin resources: their life cycle, the RBAC around them, and the operator's commands.

mod commands;
mod conflicts;
mod control_codes;
pub mod deletion;
mod disk_cache;
mod handover;
mod leaving;
mod life_cycle;
mod memory;
pub mod namespaces;
mod presence;
mod rbac;
pub mod rest;
pub mod rig;
mod scaffold;
mod scaffolded;
mod selector;
mod setbacks;
mod swaps;
mod tenants;
mod warnings;
mod yaml;
