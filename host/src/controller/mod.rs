//! One plugin's queues, triggers, guards, passes and webhook calls. Knows nothing of where plugins come from.

mod archive;
mod arrivals;
mod backlog;
mod cause;
mod departures;
mod dispatch;
mod explanation;
mod filter;
mod findings;
pub mod guard;
mod handle;
mod history;
mod hooks;
mod indexer;
pub mod keepers;
mod lane;
mod mapper;
mod occupancy;
mod pass;
pub mod preview;
mod queue;
#[cfg(test)]
mod queue_tests;
mod reconciler;
mod recording;
mod revision;
mod routes;
mod runner;
mod shadow;
mod summary;
mod tally;
mod trigger;
mod webhooks;
mod wiring;
mod work;

pub use archive::Archive;
pub use handle::Handle;
pub use hooks::PassHooks;
pub use indexer::indexers;
pub use reconciler::Reconciler;
pub use recording::{RecordedReview, Recording};
pub use revision::Revision;
pub use runner::{Routing, Runner};
pub use summary::Pass;
pub use tally::Tally;
pub use webhooks::{Question, Webhooks};
