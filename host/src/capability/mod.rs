//! What a plugin can reach: one module for each WIT interface, which checks the grant and then does the call.
//!
//! Each capability owns its state, for the revision and for one call into the plugin, and uses no other's. All of
//! them are given the [`CallContext`]. Knows nothing of queues.

mod arguments;
mod call;
mod capabilities;
pub mod cluster;
mod context;
pub mod events;
mod http;
pub mod log;
pub mod lookup;
pub mod mask;
pub mod metrics;
mod reach;
pub mod settings;
mod state;
mod trail;

pub use call::CallState;
pub use capabilities::{Capabilities, PluginShared};
pub use cluster::{Cluster, ControllerViews, View, cached_bytes, refusing, scopes};
pub use context::{CallContext, Purpose, Terms, WriteRate};
pub use reach::Reach;
