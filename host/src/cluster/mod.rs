//! Discovery, shared watches, the cache and writes. Knows nothing of wasm.

pub mod access;
mod api;
pub mod catalog;
mod client;
mod connect;
mod discovery;
mod election;
pub mod events;
mod fence;
mod listing;
mod members;
mod object;
mod objects;
mod reflector;
mod save;
mod store;
mod transport;
mod watch;
mod watches;

pub use api::{Api, Request, describe};
pub use client::{Client, Journal};
pub use connect::connect;
pub use discovery::Resource;
pub use election::Election;
pub use fence::Fence;
pub use object::{Change, ChangeId, Object};
pub use objects::{Action, Cursor, Freshness, Objects, Page, Query, Write};
pub use save::{SaveOptions, remove_finalizer, save};
pub use watch::{Health, Lease, Watch, WatchSpec};
