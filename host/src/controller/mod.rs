//! One plugin's queue, triggers, guards and passes. Knows nothing of where plugins come from.

mod cause;
mod departures;
mod filter;
pub mod guard;
mod hooks;
pub mod keepers;
mod mapper;
mod pass;
pub mod preview;
mod queue;
#[cfg(test)]
mod queue_tests;
mod recording;
mod revision;
mod routes;
mod runner;
mod summary;
mod tally;
mod trigger;
mod wiring;
mod work;

pub use hooks::PassHooks;
pub use recording::{Archive, Recording};
pub use revision::Revision;
pub use runner::{Controller, Handle, Routing};
pub use summary::Pass;
pub use tally::Tally;
