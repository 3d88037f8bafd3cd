//! One shared watch: its cache, its health, and who is listening.

use std::{sync::Arc, time::Instant};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::{Notify, Semaphore, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    doubts::{Doubts, Part},
    index::Field,
    store::{Store, Transition},
};
use crate::{
    cluster::{Change, Object, Resource},
    json::{path::Path, selector::Selector},
    model::{CallError, Code, Key},
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WatchSpec {
    pub resource: Arc<Resource>,
    /// Empty for all.
    pub namespace: String,
    pub metadata_only: bool,
    pub labels: Selector,
    pub fields: String,
}

impl WatchSpec {
    pub fn all(resource: Arc<Resource>) -> Self {
        Self {
            resource,
            namespace: String::new(),
            metadata_only: false,
            labels: Selector::default(),
            fields: String::new(),
        }
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace.is_empty() || self.namespace == namespace
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Health {
    Starting,
    Healthy,
    /// The server does not serve the kind.
    Missing,
    Failing(CallError),
}

#[derive(Clone)]
pub struct State {
    /// The store holds a whole list. It stays so while the watch fails, since stale beats nothing.
    pub synced: bool,
    pub health: Health,
}

/// A watch's whole lists, which catch it up with writes of which this host knows nothing.
#[derive(Clone, Copy)]
pub struct Lists {
    /// Every write before this is in the store, or else holds up its readers.
    pub covered: Instant,
    /// Someone is waiting for `covered` to get here.
    pub wanted: Instant,
}

type Listener = Arc<dyn Fn(&Change) + Send + Sync>;

/// The part that the background tasks share.
pub struct Shared {
    pub spec: WatchSpec,
    pub store: RwLock<Store>,
    pub state: watch::Sender<State>,
    pub doubts: watch::Sender<Doubts>,
    pub lists: watch::Sender<Lists>,
    /// The store has objects to pack.
    pub packing: Notify,
    /// Shared by the watches on one kind.
    pub list_permits: Arc<Semaphore>,
    pub stopped: CancellationToken,
    listeners: RwLock<Vec<Listener>>,
    /// Held from a change until its listeners have heard of it.
    updating: Mutex<()>,
}

impl Shared {
    pub fn doubt(&self, part: Part) {
        self.doubts.send_modify(|doubts| doubts.add(part));
    }

    pub fn doubt_all(&self) {
        let now = Instant::now();
        self.doubt(Part::default());
        self.lists.send_modify(|lists| lists.covered = lists.covered.max(now));
    }

    /// Changes the store, then tells the listeners, who may read it. They hear of changes in order, and of a write
    /// before its reply is handed back, even if the watch brought it first.
    pub fn update<S: IntoIterator<Item = Transition>>(&self, change: impl FnOnce(&mut Store) -> S) {
        let _turn = self.updating.lock();
        let mut store = self.store.write();
        let transitions = change(&mut store);
        if store.shelf.has_packing_to_do() {
            self.packing.notify_one();
        }
        drop(store);
        for (old, new) in transitions {
            let change = Change { resource: self.spec.resource.clone(), old, new };
            self.listeners.read().iter().for_each(|listener| listener(&change));
        }
    }
}

/// The watch stops, and its objects are freed, when the last holder drops it.
pub struct Watch {
    pub shared: Arc<Shared>,
    _stop: DropGuard,
}

/// Keeps a listener or an index in place.
pub struct Subscription(Option<Box<dyn FnOnce() + Send + Sync>>);

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some(release) = self.0.take() {
            release();
        }
    }
}

impl Watch {
    pub fn new(spec: WatchSpec, list_permits: Arc<Semaphore>) -> Self {
        let (stopped, now) = (CancellationToken::new(), Instant::now());
        let shared = Shared {
            spec,
            store: RwLock::default(),
            state: watch::Sender::new(State { synced: false, health: Health::Starting }),
            doubts: watch::Sender::default(),
            lists: watch::Sender::new(Lists { covered: now, wanted: now }),
            packing: Notify::new(),
            list_permits,
            stopped: stopped.clone(),
            listeners: RwLock::default(),
            updating: Mutex::default(),
        };
        Self { shared: Arc::new(shared), _stop: stopped.drop_guard() }
    }

    pub fn spec(&self) -> &WatchSpec {
        &self.shared.spec
    }

    pub fn health(&self) -> Health {
        self.shared.state.borrow().health.clone()
    }

    /// Waits for the first list, or for its failure.
    pub async fn synced(&self) -> Result<(), CallError> {
        let mut states = self.shared.state.subscribe();
        let state = states
            .wait_for(|state| state.synced || state.health != Health::Starting)
            .await
            .map(|state| state.clone());
        match state {
            Ok(State { synced: true, .. }) => Ok(()),
            Ok(State { health: Health::Failing(error), .. }) => Err(error),
            _ => {
                Err(Code::NotFound
                    .because(format!("the cluster does not serve {}", self.spec().resource.kind)))
            }
        }
    }

    /// Waits until the cache reflects every write that the host has made in this namespace, or in any.
    pub async fn caught_up(&self, namespace: &str) -> Result<(), CallError> {
        self.caught_up_on(namespace, "").await
    }

    /// The same for one name.
    pub async fn caught_up_on(&self, namespace: &str, name: &str) -> Result<(), CallError> {
        if !self.shared.state.borrow().synced {
            self.synced().await.map_err(|error| Code::Unavailable.because(error))?;
        }
        let ticket = match &*self.shared.doubts.borrow() {
            doubts if doubts.is_empty() => return Ok(()),
            doubts => doubts.latest(),
        };
        drop(
            self.shared.doubts.subscribe().wait_for(|doubts| !doubts.holds_up(ticket, namespace, name)).await,
        );
        Ok(())
    }

    /// Makes its readers wait for a new list.
    pub fn doubt_all(&self) {
        self.shared.doubt_all();
    }

    /// The cache as it is now. A plugin's reads wait for [`Watch::caught_up`] first.
    pub fn store(&self) -> RwLockReadGuard<'_, Store> {
        self.shared.store.read()
    }

    /// `listener` runs after each change to the cache, on whichever thread made it, so it must be quick.
    pub fn listen(&self, listener: impl Fn(&Change) + Send + Sync + 'static) -> Subscription {
        let (shared, listener): (_, Listener) = (self.shared.clone(), Arc::new(listener));
        shared.listeners.write().push(listener.clone());
        Subscription(Some(Box::new(move || {
            shared.listeners.write().retain(|other| !Arc::ptr_eq(other, &listener))
        })))
    }

    pub fn index(&self, path: &Path) -> Subscription {
        let (shared, path) = (self.shared.clone(), path.clone());
        shared.store.write().add_index(Field::Path(path.clone()));
        while self.fill_indexes() {}
        Subscription(Some(Box::new(move || shared.store.write().release_index(&Field::Path(path)))))
    }

    /// Lets lists with this selector be looked up from now on.
    pub async fn index_labels(&self, labels: &Selector) {
        while self.store().unindexed_label(labels).is_some() {
            let mut store = self.shared.store.write();
            store
                .unindexed_label(labels)
                .into_iter()
                .for_each(|name| store.add_index(Field::Label(name.into())));
        }
        while self.fill_indexes() {
            tokio::task::yield_now().await;
        }
    }

    /// One step. Returns whether there was any left to take.
    fn fill_indexes(&self) -> bool {
        let is_unfilled = self.store().has_unfilled_index();
        if is_unfilled {
            self.shared.store.write().fill_indexes();
        }
        is_unfilled
    }

    /// In key order. It is no snapshot: it reads a few at a time, so as neither to hold the lock nor all of them.
    pub fn objects(self: Arc<Self>) -> impl Iterator<Item = Arc<Object>> + Send {
        let mut after: Option<Key> = None;
        let next_page = move || {
            let page: Vec<_> = self.store().scan("", after.as_ref()).take(256).collect();
            after = Some(page.last()?.key.clone());
            Some(page)
        };
        std::iter::from_fn(next_page).flatten()
    }
}
