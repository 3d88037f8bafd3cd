use std::{
    fmt::Debug,
    hash::Hash,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use futures::Stream;
use kube::{
    Api, Resource, ResourceExt,
    runtime::{
        WatchStreamExt,
        controller::{Action, Config},
        reflector::store::Writer,
        watcher,
    },
};
use serde::de::DeserializeOwned;

pub const MANAGER: &str = "pintle/bench";

pub struct Countdown(AtomicI64);

impl Countdown {
    pub fn new(passes: i64) -> Self {
        Self(passes.into())
    }

    pub fn pass(&self) -> Action {
        if self.0.fetch_sub(1, Ordering::Relaxed) == 1 {
            println!("revisited");
        }
        Action::await_change()
    }
}

pub fn config() -> Config {
    Config::default().concurrency(16)
}

pub fn retry<K: Resource, C>(object: Arc<K>, error: &kube::Error, _: Arc<C>) -> Action {
    eprintln!("{}: {error}", object.name_any());
    Action::requeue(Duration::from_millis(5))
}

/// The events of a watch, each once it is in the cache, without `managedFields`.
pub fn cached<K>(
    api: Api<K>,
    cache: Writer<K>,
) -> impl Stream<Item = watcher::Result<watcher::Event<K>>> + Send
where
    K: Resource<DynamicType: Eq + Hash + Clone + Send + Sync>
        + Clone
        + DeserializeOwned
        + Debug
        + Send
        + Sync
        + 'static,
{
    // The default of 500 costs the server far more. Longer pages are no faster, and take more memory.
    let events = watcher(api, watcher::Config::default().page_size(2000)).default_backoff();
    events.modify(|object| object.meta_mut().managed_fields = None).reflect(cache)
}
