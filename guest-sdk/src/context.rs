use std::{
    cell::{Cell, RefCell},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Api, Error, Key, Kind, RemoteCluster, Resource, Result, State, Untyped,
    host::{clock, events, lookup, random, settings},
    http, json,
    operator::{Metric, Series},
};

/// A pass's way to the cluster and everything else outside the plugin.
pub struct Context {
    kind: Kind,
    key: Key,
    /// The reconciled object as it was read or last saved, in the plugin's own serialisation.
    saved: RefCell<Vec<u8>>,
    locked: Cell<bool>,
    owned_conditions: &'static [&'static str],
}

impl Context {
    pub(crate) fn new(kind: Kind, key: Key, owned_conditions: &'static [&'static str]) -> Self {
        Self { kind, key, saved: RefCell::default(), locked: Cell::new(false), owned_conditions }
    }

    /// The object that this pass is for.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Calls on objects of kind `T`, by default in this pass's namespace.
    pub fn api<T: Resource>(&self) -> Api<T> {
        Api::new(&T::KIND, &self.key.namespace, None)
    }

    pub fn untyped(&self, kind: &Kind) -> Api<Untyped> {
        Api::new(kind, &self.key.namespace, None)
    }

    /// Short for `cx.api::<T>().get(name)`.
    pub fn get<T: Resource>(&self, name: &str) -> Result<Option<T>> {
        self.api().get(name)
    }

    /// Short for `cx.api::<T>().create(object)`.
    pub fn create<T: Resource>(&self, object: &T) -> Result<T> {
        self.api().create(object)
    }

    /// Short for `cx.api::<T>().apply(object)`.
    pub fn apply<T: Resource>(&self, object: &T) -> Result<T> {
        self.api().apply(object)
    }

    /// Saves the object being reconciled now, as when a finalizer must be stored before an outside effect.
    /// For other objects there is [`Api::edit`].
    pub fn save<T: Resource>(&self, object: &mut T) -> Result<()> {
        if let Some(saved) = self.store(object)? {
            *object = self.remember(&saved)?;
        }
        Ok(())
    }

    /// From now on a save of the object being reconciled, the automatic one included, fails with a
    /// conflict if anyone else has written to it since it was read.
    pub fn lock(&self) {
        self.locked.set(true);
    }

    /// The cluster whose kubeconfig is under `data_key` in that Secret of this pass's namespace.
    pub fn remote_cluster(&self, secret: &str, data_key: &str) -> RemoteCluster {
        RemoteCluster::new(Key::new(&self.key.namespace, secret), data_key)
    }

    /// The operator's settings for this plugin.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<T> {
        json::parse(&settings::get(), || "settings".into())
    }

    /// Use this: tests can set it, and `SystemTime::now` panics in a plugin that is not built for WASI.
    pub fn now(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(clock::now())
    }

    /// Cryptographically secure.
    pub fn random(&self) -> u64 {
        random::next()
    }

    /// Records an Event on the object being reconciled. Needs [`Manifest::events`](crate::Manifest::events).
    pub fn event(&self, reason: &str, message: &str) -> Result<()> {
        events::emit(events::EventType::Normal, reason, message).map_err(Error::from_host)
    }

    /// Like [`Context::event`], with the type `Warning`.
    pub fn warning(&self, reason: &str, message: &str) -> Result<()> {
        events::emit(events::EventType::Warning, reason, message).map_err(Error::from_host)
    }

    /// Records a metric that the manifest [declares](crate::Manifest::metric): `cx.metric(&CREATED).add(1)?`.
    pub fn metric(&self, metric: &Metric) -> Series {
        Series::new(metric)
    }

    pub fn state(&self) -> State {
        State(())
    }

    /// Sends a request to an origin that the operator has granted. Any HTTP status is a response.
    pub fn send(&self, request: &http::Request) -> Result<http::Response> {
        request.send()
    }

    /// For observers: answers `GET /lookup/PLUGIN/KEY` with `value` until this object's next good pass.
    pub fn publish(&self, key: &str, value: &impl Serialize) -> Result<()> {
        lookup::publish(key, &serde_json::to_vec(value)?).map_err(Error::from_host)
    }

    pub(crate) fn load<T: Resource>(&self) -> Result<Option<T>> {
        let bytes = self.primary::<T>().get_bytes(&self.key.name)?;
        bytes.map(|bytes| self.remember(&bytes)).transpose()
    }

    /// Returns the host's reply, if there was anything to save.
    pub(crate) fn store<T: Resource>(&self, object: &T) -> Result<Option<Vec<u8>>> {
        let before = self.saved.borrow();
        let after = json::write_object(object, before.len())?;
        if before.is_empty() {
            return Err(Error::new("there is no object being reconciled to save"));
        }
        if *before == after {
            return Ok(None);
        }
        let api = self.primary::<T>().owning_conditions(self.owned_conditions);
        if self.locked.get() { api.locked() } else { api }.save_bytes(&before, &after).map(Some)
    }

    fn remember<T: Resource>(&self, bytes: &[u8]) -> Result<T> {
        let object = json::parse(bytes, || format!("{} {}", self.kind.name(), self.key))?;
        self.saved.replace(json::write_object(&object, bytes.len())?);
        Ok(object)
    }

    fn primary<T: Resource>(&self) -> Api<T> {
        Api::new(&self.kind, &self.key.namespace, None)
    }
}
