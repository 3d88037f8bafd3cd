//! Takes back what the host placed in the cluster for a plugin: its guards' finalizers, and its own on the Plugin.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::{release::release, report::Reporter};
use crate::{
    capability::{Reach, scopes},
    cluster::{Client, Freshness, Query},
    controller::keepers::Keeper,
    loader::Home,
    model::{
        CallError, Code, Kind,
        grant::{Namespaces, intersect},
        plugin::{self, FIELD_MANAGER, FINALIZER},
        status::{GuardStatus, Reason, Verdict},
    },
    rollout::{Desired, Host, context::Task},
};

/// How long a deleted Plugin waits for the roles that releasing its guards needs. They may have been deleted first.
const AWAIT_ROLES: Duration = Duration::from_secs(15);
/// How long a release waits for other plugins to load, and so to say whether they want its finalizers.
const AWAIT_OTHERS: Duration = Duration::from_secs(600);

pub struct Retirement {
    keeper: Arc<Keeper>,
    /// By the number of its batch, and the guards that are kept.
    releasing: Task<(u64, BTreeSet<GuardStatus>), ()>,
    batch: u64,
    /// What is left of the batch.
    pending: BTreeSet<GuardStatus>,
    /// What the latest attempt of `releasing` has finished, so that one guard's trouble holds back no other.
    released: Arc<Mutex<BTreeSet<GuardStatus>>>,
    finishing: Task<(), ()>,
    waiting_since: Option<Instant>,
    refused_since: Option<Instant>,
}

impl Retirement {
    pub fn new(keeper: &Arc<Keeper>, notify: &Arc<Notify>) -> Self {
        Self {
            keeper: keeper.clone(),
            releasing: Task::new(notify),
            batch: 0,
            pending: BTreeSet::new(),
            released: Arc::default(),
            finishing: Task::new(notify),
            waiting_since: None,
            refused_since: None,
        }
    }

    /// Releases the guards that the keeper drops, and returns those that are done.
    pub fn release_dropped(&mut self, host: &Arc<Host>, desired: &Desired) -> BTreeSet<GuardStatus> {
        let [dropped, kept] = {
            let stake = self.keeper.stake.lock();
            [stake.drops.clone(), stake.keeps.clone()]
        };
        // A guard that comes back may place its finalizer again, so the next release starts from a new list.
        if self.awaited(&dropped).is_some() || dropped.is_empty() {
            self.releasing.reset();
            self.released = Arc::default();
            return BTreeSet::new();
        }
        let done = &std::mem::take(&mut *self.released.lock()) & &dropped;
        let pending = &dropped - &done;
        // Its own progress must not start it over.
        self.batch += u64::from(&self.pending - &done != pending);
        self.pending = pending.clone();
        let release = || {
            self.released = Arc::default();
            let released = self.released.clone();
            let (host, desired, keeper, dropped) =
                (host.clone(), desired.clone(), self.keeper.clone(), pending.clone());
            async move {
                release(&host, &desired, &keeper, &dropped, |guard| _ = released.lock().insert(guard.clone()))
                    .await?
                    .first()
                    .map_or(Ok(()), |stranded| Err(stranded.into()))
            }
        };
        if self.releasing.poll((self.batch, kept), release) == Some(Ok(())) { dropped } else { done }
    }

    /// Releases every guard, says what is left behind, and lets the Plugin go. Fails with what holds that up.
    pub fn finish(
        &mut self,
        host: &Arc<Host>,
        desired: &Desired,
        kinds: Option<Vec<Kind>>,
        reporter: &Reporter,
    ) -> Result<(), Verdict> {
        self.releasing.reset();
        let guards = self.keeper.stake.lock().drops.clone();
        if let Some(other) = self.awaited(&guards) {
            self.finishing.reset();
            return Err(Reason::Loading
                .because(format!("waiting for plugin {other:?}, which may take over its guards")));
        }
        let gives_up = self.refused_since.is_some_and(|since| since.elapsed() >= AWAIT_ROLES);
        let finish = || {
            let (host, desired, keeper, recorder) =
                (host.clone(), desired.clone(), self.keeper.clone(), reporter.recorder.clone());
            async move {
                let stranded = release(&host, &desired, &keeper, &guards, |_| ()).await?;
                if let Some(stranded) = stranded.iter().find(|stranded| !(stranded.is_refused && gives_up)) {
                    return Err(stranded.into());
                }
                let Home::Cluster(plugin) = &desired.home else { return Ok(()) };
                for stranded in stranded {
                    recorder.record(&plugin::kind(), plugin, true, "GuardNotReleased", &stranded.message);
                }
                let granted = granted_now(&host, &desired).await;
                if kinds.is_none() {
                    recorder.record(&plugin::kind(), plugin, false, "Deleted", "It never ran");
                }
                for kind in kinds.into_iter().flatten() {
                    let counted = async { leftovers(&host.client, kind, &granted.clone()?).await };
                    let message = counted.await.unwrap_or_else(|error| {
                        format!("Its objects and their finalizers stay, but cannot be counted: {error}")
                    });
                    recorder.record(&plugin::kind(), plugin, false, "Deleted", &message);
                }
                let failed = |error| {
                    Reason::Degraded.because(format!("cannot remove the Plugin's finalizer: {error}"))
                };
                let plugins = host.client.require(&plugin::kind()).await.map_err(failed)?;
                host.client.remove_finalizer(&plugins, plugin, FINALIZER, FIELD_MANAGER).await.map_err(failed)
            }
        };
        self.finishing.poll((), finish).unwrap_or(Ok(())).inspect_err(|verdict| {
            if verdict.reason == Reason::PermissionsMissing {
                self.refused_since.get_or_insert_with(Instant::now);
            }
        })
    }

    /// The plugin that a release has to wait for.
    fn awaited(&mut self, guards: &BTreeSet<GuardStatus>) -> Option<String> {
        let successor = if guards.is_empty() { None } else { self.keeper.successor(guards) };
        self.waiting_since = successor.as_ref().map(|_| self.waiting_since.unwrap_or_else(Instant::now));
        successor.filter(|_| self.waiting_since.is_some_and(|since| since.elapsed() < AWAIT_OTHERS))
    }
}

async fn granted_now(host: &Host, desired: &Desired) -> Result<Namespaces, CallError> {
    let granted = &desired.plugin.spec.permissions;
    let labels = granted.namespace_labels().map_err(|why| Code::Invalid.because(why))?;
    Ok(Reach::open(&host.client, intersect(&granted.namespaces, &host.namespaces), labels).await?.granted())
}

async fn leftovers(client: &Client, kind: Kind, namespaces: &Namespaces) -> Result<String, CallError> {
    let (mut objects, mut held, mut places) = (0, 0, Vec::new());
    if let Some(resource) = client.resolve(&kind).await? {
        for namespace in scopes(&resource, namespaces) {
            let freshness = Freshness { live: true, metadata_only: true };
            let found = client
                .list_all(&resource, Query { namespace: namespace.clone(), freshness, ..Query::default() })
                .await?;
            objects += found.len();
            held += found.iter().filter(|object| !object.metadata().finalizers.is_empty()).count();
            places.extend((!namespace.is_empty()).then_some(namespace));
        }
    }
    if objects == 0 && namespaces.as_ref().is_some_and(BTreeSet::is_empty) {
        return Ok("It had no namespaces".into());
    }
    let flag = if places.is_empty() { String::new() } else { format!(" --namespace {}", places.join(",")) };
    Ok(format!(
        "{objects} {} objects stay, {held} of them with finalizers; `pintle release{flag}` removes a finalizer",
        kind.kind
    ))
}
