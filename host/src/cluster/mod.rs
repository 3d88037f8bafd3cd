//! Discovery, shared watches, the cache and writes. Knows nothing of wasm.

mod api;
mod cache;
mod client;
mod dictionary;
mod error;
pub mod kubeconfig;
mod lease;
mod members;
mod object;
mod objects;
mod own_kinds;
mod resource;

pub use api::{
    Api, Request, access, catalog, events,
    fence::Fence,
    warnings::{WarningHandler, Warnings},
};
pub use cache::{
    handover::{Handover, Versions},
    watch::{Health, Subscription, Watch, WatchSpec},
};
pub use client::{
    Client, Journal,
    connect::connect,
    patience::once_available,
    save::{Save, SaveOptions},
    write_log::{Author, WRITE_LOG},
};
pub use lease::{
    election::Election,
    peers::Peers,
    presence::Presence,
    roster::{Member, Roster},
    shards::{
        Shards,
        tenure::{Holding, Permit, Tenure},
    },
};
pub use object::{Change, ChangeId, Object, hash};
pub use objects::{Action, Cursor, Freshness, Objects, Page, Query, Write};
pub use resource::Resource;
