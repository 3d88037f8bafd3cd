//! All of a host's plugins, each under a supervisor of its own.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Desired, Host, binding::claims::Claims, supervisor::Supervisor, webhooks::Served};
use crate::{
    controller::{Handle, PassHooks, keepers::Keepers},
    loader::Home,
    model::{manifest::Role, status::Reason},
};

const LONGEST_WARM_UP: Duration = Duration::from_secs(30);

pub struct Fleet {
    pub host: Arc<Host>,
    claims: Arc<Claims>,
    keepers: Arc<Keepers>,
    hooks: Arc<PassHooks>,
    /// `None` until the host knows which plugins are wanted.
    members: Mutex<Option<BTreeMap<String, Member>>>,
    /// By name, the supervisor that a new one has to wait for.
    last_to_end: Mutex<BTreeMap<String, CancellationToken>>,
    supervisors: TaskTracker,
    shutdown: CancellationToken,
    /// When the host stops waiting for slow plugins to call itself ready. `None` once it is.
    warm_by: Mutex<Option<Instant>>,
}

struct Member {
    updates: watch::Sender<Arc<Desired>>,
    handle: Arc<Handle>,
    served: watch::Receiver<Served>,
}

impl Fleet {
    pub fn new(host: Host, hooks: PassHooks) -> Arc<Self> {
        Arc::new(Self {
            host: Arc::new(host),
            claims: Arc::default(),
            keepers: Arc::default(),
            hooks: Arc::new(hooks),
            members: Mutex::default(),
            last_to_end: Mutex::default(),
            supervisors: TaskTracker::new(),
            shutdown: CancellationToken::new(),
            warm_by: Mutex::new(Some(Instant::now() + LONGEST_WARM_UP)),
        })
    }

    /// Makes these the host's plugins. Those that are no longer among them are drained and stopped.
    pub fn set(&self, wanted: impl IntoIterator<Item = impl Into<Arc<Desired>>>) {
        let mut members = self.members.lock();
        let mut old = members.take().unwrap_or_default();
        let (mut new, mut starting) = (BTreeMap::new(), Vec::new());
        for mut desired in wanted.into_iter().map(Into::<Arc<Desired>>::into) {
            let name = desired.plugin.name().to_owned();
            let same_plugin =
                |member: &Member| member.updates.borrow().plugin.metadata.uid == desired.plugin.metadata.uid;
            let member = match old.remove(&name).filter(same_plugin) {
                Some(member) => {
                    if !matches!(desired.home, Home::Cluster(_)) {
                        let old = member.updates.borrow();
                        let generation = old.generation() + i64::from(old.plugin.spec != desired.plugin.spec);
                        Arc::make_mut(&mut desired).plugin.metadata.generation = Some(generation);
                    }
                    member
                        .updates
                        .send_if_modified(|old| !Arc::ptr_eq(&std::mem::replace(old, desired), old));
                    member
                }
                None => {
                    let supervisor =
                        Supervisor::new(&self.host, &self.claims, &self.keepers, &self.hooks, &desired);
                    let member = Member {
                        handle: supervisor.runner.handle.clone(),
                        served: supervisor.served(),
                        updates: watch::Sender::new(desired),
                    };
                    starting.push((name.clone(), supervisor, member.updates.subscribe()));
                    member
                }
            };
            new.insert(name, member);
        }
        *members = Some(new);

        // Only now, so that every plugin that ran before has reserved its kind.
        let mut last_to_end = self.last_to_end.lock();
        last_to_end.retain(|_, ended| !ended.is_cancelled());
        for (name, supervisor, updates) in starting {
            let (ended, shutdown) = (CancellationToken::new(), self.shutdown.clone());
            let namesake = last_to_end.insert(name, ended.clone());
            self.supervisors.spawn(async move {
                let _ended = ended.drop_guard();
                if let Some(namesake) = namesake {
                    namesake.cancelled().await;
                }
                supervisor.run(updates, shutdown).await;
            });
        }
    }

    /// Has every supervisor look at its plugin again.
    pub fn stir(&self) {
        self.members
            .lock()
            .iter()
            .flat_map(BTreeMap::values)
            .for_each(|member| member.updates.send_modify(|_| ()));
    }

    /// By name. `None` until the host knows which plugins are wanted.
    pub fn plugins(&self) -> Option<BTreeMap<String, Arc<Handle>>> {
        Some(
            self.members
                .lock()
                .as_ref()?
                .iter()
                .map(|(name, member)| (name.clone(), member.handle.clone()))
                .collect(),
        )
    }

    /// What serves a plugin's webhooks.
    pub fn webhooks(&self, plugin: &str) -> Option<(Arc<Handle>, watch::Receiver<Served>)> {
        self.members.lock().as_ref()?.get(plugin).map(|member| (member.handle.clone(), member.served.clone()))
    }

    pub fn has_webhooks(&self) -> bool {
        self.members.lock().iter().flat_map(BTreeMap::values).any(Member::has_webhooks)
    }

    pub fn is_ready(&self) -> bool {
        self.is_warm()
            && self
                .host
                .webhooks
                .iter()
                .flat_map(|endpoint| &endpoint.roster)
                .all(|roster| roster.is_known_as_ready())
    }

    /// Whether every plugin that was wanted at the start has loaded or failed, and this replica could stand in for
    /// the leader. It stays so, whatever they do later.
    pub fn is_warm(&self) -> bool {
        let Some(plugins) = &*self.members.lock() else { return false };
        let mut warm_by = self.warm_by.lock();
        warm_by.take_if(|limit| {
            (self.host.is_leading()
                || plugins.values().all(|plugin| plugin.handle.can_take_over.load(Ordering::Relaxed)))
                && (*limit <= Instant::now() || plugins.values().all(Member::has_settled))
        });
        warm_by.is_none()
    }

    pub fn is_draining(&self) -> bool {
        self.shutdown.is_cancelled()
    }

    /// Starts no more passes, and waits for those under way.
    pub async fn drain(&self) {
        self.shutdown.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }
}

impl Member {
    fn has_webhooks(&self) -> bool {
        !self.served.borrow().revisions.is_empty()
    }

    /// An observer also has to be able to answer lookups.
    fn has_settled(&self) -> bool {
        let observes =
            self.handle.active().is_some_and(|active| active.terms.manifest.role == Role::Observer);
        match *self.handle.reason.read() {
            // Its lists may need its own conversion, which a Service brings only to a replica that is ready.
            Reason::Loading => self.has_webhooks(),
            Reason::Running if observes => self.handle.shared.lookup.is_ready(),
            _ => true,
        }
    }
}
