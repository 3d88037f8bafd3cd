//! Shared watches, and the objects that they hold.

pub mod doubts;
pub mod handover;
mod index;
mod packer;
mod reflector;
mod shelf;
mod store;
#[cfg(test)]
mod store_tests;
pub mod watch;
pub mod watches;
