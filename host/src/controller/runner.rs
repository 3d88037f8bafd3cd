//! One queue per plugin, which outlives its revisions. So no key is ever in two revisions at once, and a swap
//! loses no wake-up.

use std::sync::{Arc, atomic::AtomicBool};

use parking_lot::RwLock;
use tokio::sync::watch;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::{
    PassHooks, Revision, guard::Guards, keepers::Keeper, pass, queue::End, routes::Routes, wiring::Wiring,
    work::Work,
};
use crate::{
    capability::PluginShared,
    model::{Key, manifest::Role, status::Reason},
};

/// Keys that a paused queue may gain, beyond doubling, before it is thinned.
const PAUSED_SLACK: usize = 100;

/// Which revision gets which keys, and what is to run at all.
#[derive(Default, Clone)]
pub struct Routing {
    pub active: Option<Arc<Revision>>,
    /// With its share of the keys, in percent.
    pub candidate: Option<(Arc<Revision>, u32)>,
    pub passes: bool,
    pub guards: bool,
}

/// What others may know of a running plugin.
pub struct Handle {
    pub shared: PluginShared,
    /// The reason of its `Ready` condition.
    pub reason: RwLock<Reason>,
    /// False on a standby that could not yet take over what the leader runs.
    pub can_take_over: AtomicBool,
    work: Arc<Work>,
    routes: RwLock<Routes>,
}

impl Handle {
    pub fn active(&self) -> Option<Arc<Revision>> {
        self.routes.read().active.as_ref().map(|wiring| wiring.revision.clone())
    }

    pub fn routes_to(&self, revision: &Arc<Revision>) -> bool {
        self.routes.read().wirings().any(|wiring| Arc::ptr_eq(&wiring.revision, revision))
    }

    pub fn queue_depth(&self) -> usize {
        self.work.depth()
    }
}

pub struct Controller {
    pub handle: Arc<Handle>,
    keeper: Arc<Keeper>,
    runtime: tokio::runtime::Handle,
    running: watch::Sender<bool>,
    /// With the revisions that they were started for.
    guards: Option<(Vec<Arc<Revision>>, Guards)>,
    /// The queue's depth when it was last thinned.
    thinned_depth: usize,
    passes: TaskTracker,
    /// The writes that stopped guards have left under way.
    stopped_guards: TaskTracker,
    _dispatcher: AbortOnDropHandle<()>,
}

impl Controller {
    pub fn new(
        shared: PluginShared,
        hooks: Arc<PassHooks>,
        keeper: Arc<Keeper>,
        runtime: &tokio::runtime::Handle,
    ) -> Self {
        let handle = Arc::new(Handle {
            shared,
            reason: RwLock::new(Reason::Loading),
            can_take_over: AtomicBool::new(false),
            work: Arc::default(),
            routes: RwLock::default(),
        });
        let (passes, stopped_guards) = (TaskTracker::new(), TaskTracker::new());
        passes.close();
        stopped_guards.close();
        let dispatcher =
            AbortOnDropHandle::new(runtime.spawn(dispatch(handle.clone(), hooks, passes.clone())));
        let running = watch::Sender::new(false);
        Self {
            handle,
            keeper,
            runtime: runtime.clone(),
            running,
            guards: None,
            thinned_depth: 0,
            passes,
            stopped_guards,
            _dispatcher: dispatcher,
        }
    }

    /// Cheap when nothing has changed. Every key that moves to another revision is revisited.
    pub fn route(&mut self, routing: Routing) {
        // A paused canary's keys move to the active revision, which must not get to start on them.
        if !routing.passes {
            self.handle.work.set_capacity(0);
        }
        let old = self.handle.routes.read().clone();
        let wire = |revision: &Arc<Revision>| {
            let wired = old.wirings().find(|wiring| Arc::ptr_eq(&wiring.revision, revision)).cloned();
            wired.unwrap_or_else(|| {
                Arc::new(Wiring::new(revision, &self.handle.work, self.running.subscribe(), &self.runtime))
            })
        };
        let candidate = routing.candidate.as_ref().filter(|_| routing.active.is_some());
        let new = Routes {
            active: routing.active.as_ref().map(wire),
            candidate: candidate.map(|(revision, percent)| (wire(revision), *percent)),
        };
        let revisions = new.revisions();
        if !same(&old.revisions(), &revisions) || old.percent() != new.percent() {
            *self.handle.routes.write() = new.clone();
            self.hand_over(&old, &new);
        }
        let capacity = revisions
            .iter()
            .filter(|_| routing.passes)
            .map(|revision| revision.terms.limits.concurrency())
            .min();
        self.handle.work.set_capacity(capacity.unwrap_or(0) as usize);
        self.running.send_if_modified(|running| std::mem::replace(running, routing.passes) != routing.passes);

        if !routing.passes {
            self.thin_paused_queue();
        }

        let guarding = if routing.guards { revisions } else { Vec::new() };
        if !same(self.guards.as_ref().map_or(&[], |(revisions, _)| revisions), &guarding) {
            self.keeper.stake.lock().running = guarding.iter().map(Arc::downgrade).collect();
            let started = Guards::start(&guarding, &self.keeper, &self.runtime);
            if let Some((_, old)) = self.guards.replace((guarding, started)) {
                old.stop(&self.stopped_guards, &self.runtime);
            }
        }
    }

    fn hand_over(&self, old: &Routes, new: &Routes) {
        let Handle { work, shared, .. } = &*self.handle;
        // What an observer published may come from objects that it can no longer read.
        let starts_afresh = old.active.as_ref().is_none_or(|old| old.revision.revoked.is_cancelled());
        if starts_afresh || new.active.is_none() {
            shared.lookup.clear();
        }
        // The old revision may be waiting, for an absent object, on something that it read or is about to read.
        let mut waiting = work.running_keys();
        waiting.extend(old.wirings().flat_map(|old| old.revision.cluster().reads.keys()));
        for wiring in new.wirings() {
            let revision = &wiring.revision;
            let keys = revision.all_keys();
            if starts_afresh && revision.terms.manifest.role == Role::Observer {
                shared.lookup.start(keys.iter().cloned());
            }
            if starts_afresh || new.share_of(wiring) > old.share_of(wiring) {
                wiring.mapper.revisit_absent();
            }
            let waiting =
                waiting.iter().filter(|key| revision.cluster().primary().peek(key).is_none()).cloned();
            let goes_here =
                |routes: &Routes, key: &Key| routes.of(key).is_some_and(|route| Arc::ptr_eq(route, wiring));
            let moved = keys
                .into_iter()
                .chain(waiting)
                .filter(|key| goes_here(new, key) && (starts_afresh || !goes_here(old, key)));
            let moved: Vec<_> = moved.collect();
            let stays = |key: &Key| !starts_afresh && goes_here(old, key) && goes_here(new, key);
            revision.tally.lock().hand_over(&moved, stays);
            moved.iter().for_each(|key| work.revisit(key));
        }
    }

    /// A queue that is not being worked would keep the key of every object that has come and gone. So now and then
    /// it keeps only the absent keys that a start would visit.
    fn thin_paused_queue(&mut self) {
        let (work, routes) = (&self.handle.work, self.handle.routes.read().clone());
        if work.depth() <= 2 * self.thinned_depth + PAUSED_SLACK {
            return;
        }
        let exists = |key: &Key| {
            routes.wirings().any(|wiring| wiring.revision.cluster().primary().peek(key).is_some())
        };
        work.retain(exists);
        for Wiring { revision, mapper, .. } in routes.wirings().map(|wiring| &**wiring) {
            let awaited = revision.all_keys().into_iter().chain(revision.cluster().reads.keys());
            awaited.filter(|key| !exists(key)).for_each(|key| work.revisit(&key));
            revision.tally.lock().forget_absent(exists);
            mapper.revisit_absent();
        }
        self.thinned_depth = work.depth();
    }

    /// Whether no pass, and no write of a stopped guard, is under way.
    pub fn is_idle(&self) -> bool {
        self.passes.is_empty() && self.handle.work.running() == 0 && !self.has_stray_guard_writes()
    }

    /// Whether a guard that has been stopped may yet add its finalizer to an object.
    pub fn has_stray_guard_writes(&self) -> bool {
        !self.stopped_guards.is_empty()
    }

    /// Starts nothing more.
    pub fn stop(&mut self) {
        let routes = self.handle.routes.read().clone();
        let candidate = routes.candidate.map(|(wiring, percent)| (wiring.revision.clone(), percent));
        self.route(Routing { active: self.handle.active(), candidate, passes: false, guards: false });
    }

    pub async fn wait_idle(&self) {
        while !self.is_idle() {
            tokio::task::yield_now().await;
            self.passes.wait().await;
            self.stopped_guards.wait().await;
        }
    }
}

fn same(one: &[Arc<Revision>], other: &[Arc<Revision>]) -> bool {
    one.iter().map(Arc::as_ptr).eq(other.iter().map(Arc::as_ptr))
}

async fn dispatch(handle: Arc<Handle>, hooks: Arc<PassHooks>, passes: TaskTracker) {
    let route = |key: &Key| {
        handle.routes.read().of(key).map(|wiring| (wiring.revision.clone(), wiring.mapper.clone()))
    };
    loop {
        let (job, routed) = handle.work.next(route).await;
        let (work, hooks) = (handle.work.clone(), hooks.clone());
        match routed {
            Some((revision, mapper)) => {
                drop(passes.spawn(async move { pass::run(&revision, &mapper, &work, &hooks, job).await }))
            }
            // The plugin has just stopped. Its next revision revisits everything.
            None => drop(work.finish(&job.key, End::Done, |_| false)),
        }
    }
}
