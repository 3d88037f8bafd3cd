//! The host's watches, shared by all who want the same one, and kept level with the host's own writes.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Weak},
    time::Duration,
};

use parking_lot::RwLock;
use tokio::{
    runtime::{Builder, Runtime},
    sync::Semaphore,
};

use super::{doubts::Part, reflector::Reflector};
use crate::{
    cluster::{Api, Object, Resource, Watch, WatchSpec, api::discovery::Discovery},
    model::{Key, Kind},
};

/// Lists and watches are read on one thread. It takes in objects faster than a server sends them, and with two,
/// every chunk would wake the second.
static THREAD: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("watch")
        .enable_all()
        .build()
        .expect("start the thread for watches")
});

/// For each kind, so that a broken API holds up no other. A kind has a watch for every granted namespace.
const LISTS_AT_ONCE: usize = 8;

pub struct Watches {
    api: Api,
    discovery: Arc<Discovery>,
    watch_timeout: Duration,
    /// By kind name, since a write to one version concerns the watches on every version.
    running: RwLock<HashMap<String, Vec<Weak<Watch>>>>,
}

impl Watches {
    pub fn new(api: Api, discovery: Arc<Discovery>, watch_timeout: Duration) -> Self {
        Self { api, discovery, watch_timeout, running: RwLock::default() }
    }

    /// The watch for `spec`, started if no one holds it yet.
    pub fn share(&self, spec: WatchSpec) -> Arc<Watch> {
        let mut running = self.running.write();
        running.retain(|_, watches| {
            watches.retain(|watch| watch.strong_count() > 0);
            !watches.is_empty()
        });
        let of_kind = running.entry(spec.resource.kind.kind.clone()).or_default();
        if let Some(watch) = of_kind.iter().filter_map(Weak::upgrade).find(|watch| *watch.spec() == spec) {
            return watch;
        }
        let same_objects = |other: &Arc<Watch>| other.spec().resource.kind.same_objects(&spec.resource.kind);
        let list_permits = match of_kind.iter().filter_map(Weak::upgrade).find(same_objects) {
            Some(other) => other.shared.list_permits.clone(),
            None => Arc::new(Semaphore::new(LISTS_AT_ONCE)),
        };
        let watch = Arc::new(Watch::new(spec, list_permits));
        of_kind.push(Arc::downgrade(&watch));
        let (api, discovery) = (self.api.clone(), self.discovery.clone());
        let reflector =
            Reflector { api, discovery, watch: watch.shared.clone(), watch_timeout: self.watch_timeout };
        THREAD.spawn(watch.shared.stopped.clone().run_until_cancelled_owned(reflector.run()));
        watch
    }

    pub fn all(&self) -> Vec<Arc<Watch>> {
        self.running.read().values().flatten().filter_map(Weak::upgrade).collect()
    }

    pub fn of_kind(&self, kind: &Kind) -> Vec<Arc<Watch>> {
        let running = self.running.read();
        let named = running.get(&kind.kind).into_iter().flatten().filter_map(Weak::upgrade);
        named.filter(|watch| watch.spec().resource.kind.same_objects(kind)).collect()
    }

    /// The newest version of this object that any cache holds.
    pub fn newest(&self, resource: &Resource, key: &Key) -> Option<u64> {
        let watches = self.concerned(resource, key.namespace());
        watches.iter().filter_map(|watch| Some(watch.store().get(key)?.version)).max()
    }

    /// The same, of those that are more than metadata and of this API version.
    pub fn whole(&self, resource: &Resource, key: &Key) -> Option<Arc<Object>> {
        let watches = self.concerned(resource, key.namespace());
        let whole =
            watches.iter().filter(|watch| !watch.spec().metadata_only && *watch.spec().resource == *resource);
        whole.filter_map(|watch| watch.store().get(key)).max_by_key(|object| object.version)
    }

    /// The server has returned this whole object.
    pub fn stored(&self, resource: &Resource, object: &Arc<Object>, by_write: bool) {
        for watch in self.concerned(resource, object.key.namespace()) {
            let spec = watch.spec();
            if spec.resource.kind != resource.kind || !spec.fields.is_empty() {
                // Only the server can convert between versions and evaluate field selectors.
                if by_write {
                    watch.shared.doubt(Part::object(&object.key));
                }
            } else if !object.matches(&spec.labels) {
                watch.shared.update(|store| store.hide(&object.key, object.uid, object.version));
            } else if !spec.metadata_only {
                watch.shared.update(|store| store.put(object.clone()));
            } else if let Ok(metadata) = Object::parse(object.json(), &resource.kind, true) {
                watch.shared.update(|store| store.put(Arc::new(metadata)));
            }
        }
    }

    pub fn removed(&self, resource: &Resource, key: &Key, uid: u64) {
        for watch in self.concerned(resource, key.namespace()) {
            watch.shared.update(|store| store.hide(key, uid, u64::MAX));
        }
    }

    /// A write here may or may not have happened.
    pub fn doubt(&self, resource: &Resource, part: &Part) {
        self.concerned(resource, &part.namespace).iter().for_each(|watch| watch.shared.doubt(part.clone()));
    }

    fn concerned(&self, resource: &Resource, namespace: &str) -> Vec<Arc<Watch>> {
        let mut watches = self.of_kind(&resource.kind);
        watches.retain(|watch| watch.spec().covers(namespace));
        watches
    }
}
