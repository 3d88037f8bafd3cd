//! Discovery, shared watches, the cache and writes. Knows nothing of wasm.

mod api;
mod cache;
mod client;
mod error;
mod lease;
mod members;
mod object;
mod objects;
mod resource;

pub use api::{
    Api, Request, access, catalog, events,
    fence::Fence,
    warnings::{WarningHandler, Warnings},
};
pub use cache::watch::{Health, Subscription, Watch, WatchSpec};
pub use client::{
    Client, Journal,
    connect::connect,
    patience::once_available,
    save::{SaveOptions, remove_finalizer, save},
};
pub use lease::{election::Election, presence::Presence};
pub use object::{Change, ChangeId, Object};
pub use objects::{Action, Cursor, Freshness, Objects, Page, Query, Write};
pub use resource::Resource;
