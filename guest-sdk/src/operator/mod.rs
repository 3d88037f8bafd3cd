//! A whole operator as one plugin: several controllers, webhooks, computed indexes and metrics.
//!
//! ```no_run
//! use pintle_sdk::{
//!     operator::{Admission, Metric, Operator},
//!     prelude::*,
//! };
//!
//! const GREETINGS: Metric = Metric::counter("greetings", "Greetings written");
//!
//! struct Greetings;
//!
//! impl Operator for Greetings {
//!     fn set_up(plugin: Manifest) -> Manifest {
//!         plugin.controller::<Greeter>("greeter").validates("greeting", validate).metric(&GREETINGS)
//!     }
//! }
//! export!(Greetings);
//!
//! fn validate(map: &ConfigMap, _: &Admission) -> Result<()> {
//!     match map.data.get("greeting") {
//!         Some(greeting) if greeting.is_empty() => Err(Error::new("data.greeting must not be empty")),
//!         _ => Ok(()),
//!     }
//! }
//!
//! struct Greeter;
//!
//! impl Controller for Greeter {
//!     type Object = ConfigMap;
//!
//!     fn describe(plugin: Manifest) -> Manifest {
//!         plugin.edits()
//!     }
//!
//!     fn reconcile(map: &mut ConfigMap, cx: &Context) -> Result<Action> {
//!         if map.data.insert("greeting".into(), "hello".into()).is_none() {
//!             cx.metric(&GREETINGS).add(1)?;
//!         }
//!         Ok(Action::Done)
//!     }
//! }
//! ```
//!
//! A plugin that is one [`Controller`] can declare all of these but more controllers, in its `describe`.

mod admission;
mod computed;
pub(crate) mod conversion;
mod discovery;
pub(crate) mod handlers;
mod json_patch;
mod metric;
mod unknown_fields;
mod webhook;

pub use self::{
    admission::Admission,
    discovery::Discovered,
    metric::{Metric, Series},
    webhook::{Operation, Webhook},
};
use crate::{Controller, Manifest};

/// A plugin with any number of controllers. They share its grant, caches and rollout.
#[diagnostic::on_unimplemented(note = "a plugin implements either `Controller` or `operator::Operator`")]
pub trait Operator {
    /// Lets a pass of a plain controller skip `set_up`.
    #[doc(hidden)]
    const ONLY_CONTROLLER: Option<handlers::Reconciler> = None;

    /// Declares everything that the plugin is. It runs again before each call, to find the function for that call,
    /// so it must be quick and must declare the same each time.
    fn set_up(plugin: Manifest) -> Manifest;
}

impl<C: Controller> Operator for C {
    const ONLY_CONTROLLER: Option<handlers::Reconciler> = Some(handlers::Reconciler::of::<C>());

    fn set_up(plugin: Manifest) -> Manifest {
        plugin.only_controller::<C>()
    }
}
