//! Shared watches, and the objects that they hold.

pub mod doubts;
pub mod handover;
mod reflector;
mod store;
pub mod watch;
pub mod watches;
