//! One plugin's queue, triggers, guards and passes. Knows nothing of where plugins come from.

mod filter;
pub mod guard;
mod mapper;
mod onlookers;
mod pass;
pub mod preview;
mod queue;
#[cfg(test)]
mod queue_tests;
mod recording;
mod revision;
mod routes;
mod runner;
mod tally;
mod trigger;
mod wiring;
mod work;

pub use onlookers::{Onlookers, Pass};
pub use recording::{Archive, Recording};
pub use revision::Revision;
pub use runner::{Controller, Handle, Routing};
