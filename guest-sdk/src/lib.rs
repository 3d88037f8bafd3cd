//! Write a Kubernetes controller as a Pintle plugin.
//!
//! The host watches, caches, queues and patches. A plugin implements [`Controller`] for one kind and
//! names it in [`export!`]. For several controllers, webhooks and metrics, see [`operator`].
//!
//! ```no_run
//! use pintle_sdk::prelude::*;
//!
//! #[derive(Default, Serialize, Deserialize)]
//! #[serde(default)]
//! struct Site {
//!     metadata: ObjectMeta,
//!     status: SiteStatus,
//! }
//! resource!(Site, "example.com/v1", "sites");
//!
//! #[derive(Default, Serialize, Deserialize)]
//! #[serde(default)]
//! struct SiteStatus {
//!     configured: bool,
//! }
//!
//! struct Sites;
//!
//! impl Controller for Sites {
//!     type Object = Site;
//!
//!     fn describe(plugin: Manifest) -> Manifest {
//!         plugin.reads::<ConfigMap>()
//!     }
//!
//!     fn reconcile(site: &mut Site, cx: &Context) -> Result<Action> {
//!         site.status.configured = cx.get::<ConfigMap>(site.name())?.is_some();
//!         Ok(Action::Done)
//!     }
//! }
//! export!(Sites);
//! ```
//!
//! # Other crates
//!
//! | Crate | The SDK's feature | |
//! |---|---|---|
//! | `k8s-openapi` | `k8s-openapi` | Its types are resources. The `k8s` module shows how to make a Deployment |
//! | `kube`, with `derive` and no default features | `kube` | So are derived types, and `Manifest::crd` ships their CRDs |
//! | `schemars` | `schemars` | The SDK's types have `JsonSchema` |
//! | `tracing`, `log` | `tracing`, `log` | Levels from debug up go to the host's log |
//! | `anyhow` | `anyhow` | `?` passes an [`Error`] in, and `Error::from_anyhow` brings it back |
//! | `rand` 0.9 or later | none | `pintle build` connects it to the host, so a replay draws the same numbers |
//! | `uuid`, with `v4` and `rng-getrandom` | none | The same |
//! | `jiff` | none | Take the time from [`Context::now`]. The system clock needs a WASI target |

mod api;
#[cfg(all(feature = "allocator", any(test, all(target_arch = "wasm32", not(target_feature = "atomics")))))]
mod arena;
mod bridges;
mod builtin;
#[cfg(all(feature = "memcmp", any(test, target_arch = "wasm32")))]
mod compare;
mod conditions;
mod context;
mod controller;
mod error;
pub mod http;
mod json;
#[cfg(feature = "k8s-openapi")]
pub mod k8s;
pub mod log;
mod manifest;
mod meta;
pub mod operator;
mod present;
mod resource;
#[cfg(feature = "schemars")]
mod schemas;
// A link to the host's JSON algorithms.
#[allow(dead_code, reason = "the host uses the rest")]
mod shared;
mod state;
mod strict;
mod subresource;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod time;
mod watch;

#[doc(hidden)]
pub mod __export;
#[doc(hidden)]
pub mod __bindings {
    wit_bindgen::generate!({
        world: "full-plugin",
        pub_export_macro: true,
        export_macro_name: "__export_component",
        default_bindings_module: "::pintle_sdk::__bindings",
    });
}
// Apart from `__bindings`, so that a plugin which uses those directly need not have these exports.
#[doc(hidden)]
pub mod __operator_bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "
            package pintle:sdk;

            world operator-exports {
                export pintle:controller/controllers@1.1.0;
                export pintle:controller/webhooks@1.1.0;
            }
        ",
        world: "pintle:sdk/operator-exports",
        with: { "pintle:controller/types@1.1.0": crate::__bindings::pintle::controller::types },
        pub_export_macro: true,
        export_macro_name: "__export_operator",
        default_bindings_module: "::pintle_sdk::__operator_bindings",
    });
}
#[cfg(target_arch = "wasm32")]
use __bindings::pintle::controller as host;
#[cfg(not(target_arch = "wasm32"))]
use testing::host;

pub use api::{Api, Items, Patch, Propagation, RemoteCluster};
pub use builtin::{Bytes, ConfigMap, Secret};
pub use conditions::{Condition, ConditionStatus, Conditions};
pub use context::Context;
pub use controller::{Action, Change, Controller};
pub use error::{Error, ErrorCode, Result, Unless};
pub use manifest::{Manifest, Verb};
pub use meta::{Key, Object, ObjectMeta, ObjectReference, Owner, OwnerReference};
pub use resource::{Kind, Resource, Untyped};
pub use state::State;
pub use strict::StrictSpec;
pub use time::Time;
pub use watch::{FieldTrigger, Filter, ReferenceTrigger, Trigger, Watch};

/// What nearly every plugin uses.
// A name added here could clash with one that a plugin takes from another glob import.
pub mod prelude {
    pub use crate::{
        Action, Condition, Conditions, ConfigMap, Context, Controller, Error, Filter, Key, Manifest, Object,
        ObjectMeta, ObjectReference, Patch, Resource, Result, Secret, Trigger, Unless, Verb, Watch, export,
        log, resource,
    };
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::json;
}

/// Property tests run from a fixed seed, so a failure can be repeated.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x70696e746c65);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
