//! Runs a plugin's passes and webhooks in `cargo test`, with no wasm and no cluster.
//!
//! ```
//! use pintle_sdk::{prelude::*, testing::Cluster};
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
//!     fn reconcile(map: &mut ConfigMap, _: &Context) -> Result<Action> {
//!         map.data.insert("greeting".into(), "hello".into());
//!         Ok(Action::Done)
//!     }
//! }
//!
//! let mut cluster = Cluster::<Greeter>::new();
//! cluster.add_json::<ConfigMap>(json!({"metadata": {"namespace": "lab", "name": "a"}}));
//!
//! let pass = cluster.reconcile("lab", "a");
//! assert_eq!(pass.result, Ok(Action::Done));
//! assert_eq!(pass.writes, ["patch ConfigMap lab/a"]);
//! assert_eq!(pass.writes[0].body, json!({"data": {"greeting": "hello"}}));
//! assert!(cluster.reconcile("lab", "a").writes.is_empty());
//! ```
//!
//! The manifest's permissions apply, and saves, selectors and indexes use the host's code. What only an API
//! server does is left out: schemas, defaults, conflicts between field managers, and garbage collection.
//! Status is a subresource unless a CRD that the manifest ships, or that the test [adds](Cluster::add_crds), says
//! otherwise. With no schema to refuse it, a JSON null is stored wherever it is below `spec`, `status` and the like.
//!
//! The plugin's writes go through its own webhooks, and a read of another version through its conversions. A field
//! selector may name any field. `scale` is taken to be `spec.replicas` and `status.replicas`, and an eviction deletes
//! at once. A call that cannot be imitated, such as a strategic merge patch of a list, panics and says so.

mod admission;
mod calls;
mod crds;
pub(crate) mod host;
mod manifest_checks;
mod merging;
mod metrics;
mod objects;
mod operator;
mod save;
mod selection;
mod subresources;
mod world;

use std::{collections::BTreeMap, fmt, marker::PhantomData, rc::Rc, time::SystemTime};

use serde_json::{Value, json};

pub use self::operator::Admitted;
use self::world::World;
use crate::{
    Action, Key, Kind, Manifest, Resource, Result, http, manifest::Purpose, operator::Operator,
    present::Present,
};

/// The objects that a [`Controller`](crate::Controller) or an [`Operator`] under test can see. Its methods panic on misuse, as assertions do.
///
/// An object without a namespace is taken to be of a cluster-scoped kind.
pub struct Cluster<C> {
    /// Lent to the host functions during a pass.
    world: Option<World>,
    controller: PhantomData<C>,
}

/// What one pass did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pass {
    pub result: Result<Action>,
    pub writes: Vec<Write>,
    /// Each as `Normal Reason: message` or `Warning Reason: message`, after `Kind namespace/name: ` if it is from
    /// [`Api::event`](crate::Api::event).
    pub events: Vec<String>,
    pub published: BTreeMap<String, Value>,
}

/// One request that changed a cluster, which a dry run does not, nor a write of what is stored already. It equals its own text, such as `"patch Site lab/a status"`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Write {
    /// `create`, `update`, `patch`, `delete`, or `deletecollection` with the name `*`.
    pub verb: &'static str,
    pub kind: String,
    pub key: Key,
    pub subresource: String,
    /// The object or the patch.
    pub body: Value,
    pub remote: bool,
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{} {} {} {}", self.verb, self.kind, self.key, self.subresource);
        write!(f, "{}{}", if self.remote { "remote " } else { "" }, text.trim_end())
    }
}

impl PartialEq<&str> for Write {
    #[expect(clippy::cmp_owned, reason = "the text is what is compared")]
    fn eq(&self, text: &&str) -> bool {
        self.to_string() == *text
    }
}

/// An HTTP request that the controller sent.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl<C: Operator> Default for Cluster<C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C: Operator> Cluster<C> {
    #[track_caller]
    pub fn new() -> Self {
        Self::with_settings(json!({}))
    }

    #[track_caller]
    pub fn with_settings(settings: Value) -> Self {
        let purpose = Purpose::Describe { settings: settings.to_string().into() };
        let mut manifest = C::set_up(Manifest::new("test", "0", purpose));
        let (kinds, handlers) = (manifest.kinds(), Rc::new(std::mem::take(&mut manifest.handlers)));
        let described =
            manifest.finish().map(|text| serde_json::from_slice(&text).expect("a manifest is JSON"));
        let manifest = described
            .and_then(manifest_checks::check)
            .unwrap_or_else(|refusal| panic!("the plugin would be refused: {refusal}"));
        let mut world = World::new(manifest.clone(), handlers, kinds, settings);
        world::entries(&manifest["crds"]).filter_map(Value::as_str).for_each(|yaml| world.add_crds(yaml));
        Self { world: Some(world), controller: PhantomData }
    }

    /// Stores an object, or replaces the one of that name. It is given a uid, version and generation if it lacks them.
    /// No webhook sees it; for that there is [`Cluster::admit`].
    #[track_caller]
    pub fn add<T: Resource>(&mut self, object: &T) -> &mut Self {
        self.add_json::<T>(serde_json::to_value(Present(object)).expect("the object can be serialised"))
    }

    /// Like [`Cluster::add`], and may have fields that `T` lacks. With [`Untyped`](crate::Untyped) it must state its kind.
    #[track_caller]
    pub fn add_json<T: Resource>(&mut self, object: Value) -> &mut Self {
        let world = self.world();
        world.local.put(&kind_of::<T>(&object), object, world.now);
        self
    }

    /// Takes CustomResourceDefinitions that the manifest does not ship, as YAML or JSON, to learn which kinds have no
    /// status subresource.
    #[track_caller]
    pub fn add_crds(&mut self, text: &str) -> &mut Self {
        self.world().add_crds(text);
        self
    }

    /// Like [`Cluster::add`], in the one cluster that every kubeconfig leads to.
    #[track_caller]
    pub fn add_remote<T: Resource>(&mut self, object: &T) -> &mut Self {
        let (object, world) =
            (serde_json::to_value(Present(object)).expect("the object can be serialised"), self.world());
        world.remote.put(&kind_of::<T>(&object), object, world.now);
        self
    }

    /// With [`Untyped`](crate::Untyped), it is the reconciled kind.
    #[track_caller]
    pub fn get<T: Resource>(&self, namespace: &str, name: &str) -> Option<T> {
        let world = self.world.as_ref().expect("a pass has panicked");
        let object = world.local.find(&world.or_primary(T::KIND).to_host(), &Key::new(namespace, name))?;
        Some(T::deserialize(&object).expect("the object fits its type"))
    }

    /// Deletes as a user would: an object with finalizers stays, and is marked as terminating.
    #[track_caller]
    pub fn delete<T: Resource>(&mut self, namespace: &str, name: &str) -> &mut Self {
        let world = self.world();
        let deleted =
            world.local.delete(&world.or_primary(T::KIND).to_host(), &Key::new(namespace, name), world.now);
        assert!(deleted, "there is no {} {name:?} to delete", T::KIND.name());
        self
    }

    /// The clock stands still, by default at the start of 2030.
    pub fn set_time(&mut self, now: SystemTime) -> &mut Self {
        self.world().now = now;
        self
    }

    /// Without this, every HTTP request fails as unavailable.
    pub fn answer_http(
        &mut self,
        answer: impl FnMut(&HttpRequest) -> Result<http::Response> + 'static,
    ) -> &mut Self {
        self.world().http = Some(Box::new(answer));
        self
    }

    /// Answers the creates that only a server can: access reviews, and those on a subresource such as `token`. Without
    /// this they panic, but for an eviction.
    pub fn answer_create(&mut self, answer: impl FnMut(&Write) -> Result<Value> + 'static) -> &mut Self {
        self.world().creates = Some(Box::new(answer));
        self
    }

    /// One pass of a plugin that is one controller, with its automatic save.
    #[track_caller]
    pub fn reconcile(&mut self, namespace: &str, name: &str) -> Pass {
        let has_names = self.world().manifest["controllers"].is_array();
        assert!(!has_names, "the plugin's controllers have names: use `reconcile_with`");
        self.reconcile_with("", namespace, name)
    }

    /// One pass of the controller of that name.
    #[track_caller]
    pub fn reconcile_with(&mut self, controller: &str, namespace: &str, name: &str) -> Pass {
        let code = self.world().handlers.controller(controller).unwrap_or_else(|missing| panic!("{missing}"));
        let kind = self.world().kind_of_controller(controller);
        let result = host::with_world(&mut self.world, || (code.pass)(kind, Key::new(namespace, name)));
        let done = std::mem::take(&mut self.world().done);
        Pass { result, writes: done.writes, events: done.events, published: done.published }
    }

    fn world(&mut self) -> &mut World {
        self.world.as_mut().expect("a pass has panicked")
    }
}

#[track_caller]
fn kind_of<T: Resource>(object: &Value) -> crate::host::types::Kind {
    if !T::KIND.name().is_empty() {
        return T::KIND.to_host();
    }
    let (api_version, kind) = object["apiVersion"]
        .as_str()
        .zip(object["kind"].as_str())
        .expect("an untyped object needs apiVersion and kind");
    Kind::new(api_version, kind, "").to_host()
}
