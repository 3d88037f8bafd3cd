//! Turns desired Plugins into running controllers: bind, try, swap, and report.

mod binding;
mod context;
mod desired;
mod environment;
mod fleet;
mod host;
mod progress;
mod replica;
mod source;
mod supervisor;
mod trial;
pub mod webhooks;

pub use binding::bind::bind_once;
pub use desired::Desired;
pub use fleet::Fleet;
pub use host::Host;
pub use replica::Replica;
pub use source::{files, resources};
