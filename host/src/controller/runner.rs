//! Routes one plugin's keys to its revisions, and starts and stops what runs for them.

use std::{
    collections::{BTreeSet, HashSet},
    sync::{Arc, atomic::Ordering},
};

use tokio::sync::watch;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::{
    Handle, PassHooks, Revision, Share, guard::Guards, keepers::Keeper, reconciler::is_paused,
    routes::Routes, wiring::Wiring,
};
use crate::{
    capability::PluginShared,
    cluster::hash,
    model::{Key, Target, manifest::Role, status::GuardStatus},
};

/// Keys that a paused queue may gain, beyond doubling, before it is thinned.
const PAUSED_SLACK: usize = 100;

/// Which revision gets which keys, and what is to run at all.
#[derive(Default, Clone)]
pub struct Routing {
    pub active: Option<Arc<Revision>>,
    /// With its share of the keys, in percent.
    pub candidate: Option<(Arc<Revision>, u32)>,
    pub share: Share,
    pub passes: bool,
    /// The guards that are on record, and so may run. `None` stops all.
    pub guards: Option<BTreeSet<GuardStatus>>,
}

/// What guards were started for.
#[derive(Default)]
struct Guarding {
    revisions: Vec<Arc<Revision>>,
    recorded: BTreeSet<GuardStatus>,
    share: Share,
    /// For each revision, how often a namespace has joined or left.
    moves: Vec<u64>,
}

pub struct Runner {
    pub handle: Arc<Handle>,
    keeper: Arc<Keeper>,
    runtime: tokio::runtime::Handle,
    running: watch::Sender<bool>,
    guards: Option<(Guarding, Guards)>,
    /// The queues' depth when they were last thinned.
    thinned_depth: usize,
    passes: TaskTracker,
    /// The writes that stopped guards have left under way.
    stopped_guards: TaskTracker,
    _dispatcher: AbortOnDropHandle<()>,
}

impl Runner {
    pub fn new(
        shared: PluginShared,
        hooks: Arc<PassHooks>,
        keeper: Arc<Keeper>,
        runtime: &tokio::runtime::Handle,
    ) -> Self {
        let handle = Arc::new(Handle::new(shared));
        let (passes, stopped_guards) = (TaskTracker::new(), TaskTracker::new());
        passes.close();
        stopped_guards.close();
        let dispatcher =
            AbortOnDropHandle::new(runtime.spawn(handle.dispatcher.clone().run(hooks, passes.clone())));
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
        let dispatcher = self.handle.dispatcher.clone();
        // A paused canary's keys move to the active revision, which must not get to start on them.
        if !routing.passes {
            dispatcher.pause();
        }
        let old = dispatcher.routes.read().clone();
        let wire = |revision: &Arc<Revision>| {
            let wired = old.wirings().find(|wiring| Arc::ptr_eq(&wiring.revision, revision)).cloned();
            wired.unwrap_or_else(|| {
                Arc::new(Wiring::new(
                    revision,
                    |controller| dispatcher.lane_of(controller),
                    &self.running.subscribe(),
                    &self.runtime,
                ))
            })
        };
        let candidate = routing.candidate.as_ref().filter(|_| routing.active.is_some());
        let new = Routes {
            active: routing.active.as_ref().map(wire),
            candidate: candidate.map(|(revision, percent)| (wire(revision), *percent)),
            share: routing.share.clone(),
        };
        let revisions = new.revisions();
        if !same(&old.revisions(), &revisions)
            || old.percent() != new.percent()
            || !old.share.is_same(&new.share)
        {
            *dispatcher.routes.write() = new.clone();
            dispatcher.lanes().iter().for_each(|lane| lane.work.set_share(&new.share));
            self.hand_over(&old, &new);
        }
        new.wirings().for_each(|wiring| wiring.follow_namespaces());
        dispatcher.fit(&new, routing.passes);
        self.running.send_if_modified(|running| std::mem::replace(running, routing.passes) != routing.passes);

        if !routing.passes {
            self.thin_paused_queues(&new);
        }

        let guarding = routing.guards.map_or_else(Guarding::default, |recorded| {
            let moves = revisions.iter().map(|revision| revision.terms.reach.moves()).collect();
            Guarding { revisions, recorded, share: routing.share, moves }
        });
        self.guard(guarding);
    }

    fn guard(&mut self, wanted: Guarding) {
        let is_same = |(own, _): &(Guarding, _)| {
            same(&own.revisions, &wanted.revisions)
                && own.recorded == wanted.recorded
                && own.share.is_same(&wanted.share)
                && own.moves == wanted.moves
        };
        if self.guards.as_ref().is_some_and(is_same) {
            return;
        }
        self.keeper.stake.lock().running = wanted.revisions.iter().map(Arc::downgrade).collect();
        let started =
            Guards::start(&wanted.revisions, &wanted.recorded, &wanted.share, &self.keeper, &self.runtime);
        if let Some((_, old)) = self.guards.replace((wanted, started)) {
            old.stop(&self.stopped_guards, &self.runtime);
        }
    }

    fn hand_over(&self, old: &Routes, new: &Routes) {
        let shared = &self.handle.shared;
        // What an observer published may come from objects that it can no longer read.
        let starts_afresh = old.active.as_ref().is_none_or(|old| old.revision.revoked.is_cancelled());
        if starts_afresh || new.active.is_none() {
            shared.lookup.clear();
        }
        self.thin_histories(new, starts_afresh);
        for wiring in new.wirings() {
            let goes_here =
                |routes: &Routes, key: &Key| routes.of(key).is_some_and(|route| Arc::ptr_eq(route, wiring));
            let was_here =
                |key: &Key| !starts_afresh && goes_here(old, key) && new.share.has_kept(&old.share, key);
            let moves = |key: &Key| goes_here(new, key) && !was_here(key);
            let (mut gains, mut visits) = (Vec::new(), Vec::new());
            for mapper in &wiring.mappers {
                let own = mapper.reconciler();
                for key in own.reads.keys().iter().filter(|key| !new.share.has(key)) {
                    own.reads.keep_only(key, &HashSet::new());
                }
                let (mut offered, mut named) = (own.own_keys(), own.named_keys());
                if starts_afresh && own.revision.terms.manifest.role == Role::Observer {
                    shared.lookup.start(offered.iter().chain(&named).cloned());
                }
                // The old revision may be waiting on something that it read or is about to read.
                let predecessors = old.wirings().filter_map(|old| old.mapper_for(&mapper.work));
                let waiting = predecessors
                    .flat_map(|old| old.reconciler().reads.keys())
                    .chain(mapper.work.running_keys());
                named.extend(waiting.filter(|key| own.is_visited_when_named(key)));
                if !own.revision.terms.allows_pause
                    && old.wirings().any(|old| old.revision.terms.allows_pause)
                {
                    let resumed = own.primary().objects().filter(|object| is_paused(object));
                    named.extend(resumed.map(|object| object.key.clone()));
                }
                [&mut offered, &mut named].into_iter().for_each(|keys| keys.retain(moves));
                gains.extend(offered.iter().chain(&named).map(|key| own.selected.target(key)));
                visits.push((mapper, offered, named));
            }
            let stays = |Target { key, .. }: &Target| was_here(key) && goes_here(new, key);
            wiring.revision.tally.lock().hand_over(gains, stays);
            for (mapper, offered, named) in visits {
                if starts_afresh
                    || new.share_of(wiring) > old.share_of(wiring)
                    || new.share.exceeds(&old.share)
                {
                    mapper.revisit_absent();
                }
                mapper.offer(offered);
                named.iter().for_each(|key| mapper.work.revisit(key));
            }
        }
    }

    /// The next revision may not watch all that the last one did, and would then never hear of its deletion.
    fn thin_histories(&self, routes: &Routes, starts_afresh: bool) {
        for lane in self.handle.dispatcher.lanes().iter() {
            if starts_afresh || routes.active.is_none() {
                lane.history.clear();
                continue;
            }
            let mappers = routes.wirings().filter_map(|wiring| wiring.mapper_for(&lane.work));
            let cached = mappers.flat_map(|mapper| mapper.reconciler().primary().objects());
            let cached: HashSet<_> = cached
                .filter(|object| routes.share.has(&object.key))
                .map(|object| hash(&object.key))
                .collect();
            lane.history.keep_only(|key| cached.contains(&key));
        }
    }

    /// A queue that is not being worked would keep the key of every object that has come and gone. So now and then
    /// it keeps only the absent keys that a start would visit.
    fn thin_paused_queues(&mut self, routes: &Routes) {
        if self.handle.queue_depth() <= 2 * self.thinned_depth + PAUSED_SLACK {
            return;
        }
        for lane in self.handle.dispatcher.lanes().iter() {
            let mappers: Vec<_> =
                routes.wirings().filter_map(|wiring| wiring.mapper_for(&lane.work)).collect();
            let exists = |key: &Key| mappers.iter().any(|mapper| !mapper.reconciler().is_absent(key));
            lane.work.retain(exists);
            for mapper in &mappers {
                let own = mapper.reconciler();
                let awaited = own.named_keys().into_iter().chain(own.reads.keys());
                awaited.filter(|key| !exists(key)).for_each(|key| lane.work.revisit(&key));
                own.revision
                    .tally
                    .lock()
                    .retain(|target| target.controller != own.selected.name || exists(&target.key));
                mapper.revisit_absent();
            }
        }
        self.thinned_depth = self.handle.queue_depth();
    }

    pub fn share(&self) -> Share {
        self.handle.dispatcher.routes.read().share.clone()
    }

    pub fn passes_started(&self) -> u64 {
        self.handle.dispatcher.started.load(Ordering::Relaxed)
    }

    /// Whether no pass, and no write of a stopped guard, is under way.
    pub fn is_idle(&self) -> bool {
        self.passes.is_empty() && self.handle.dispatcher.running() == 0 && !self.has_stray_guard_writes()
    }

    /// Whether a guard that has been stopped may yet add its finalizer to an object.
    pub fn has_stray_guard_writes(&self) -> bool {
        !self.stopped_guards.is_empty()
    }

    /// Starts nothing more.
    pub fn stop(&mut self) {
        let routes = self.handle.dispatcher.routes.read().clone();
        let candidate = routes.candidate.map(|(wiring, percent)| (wiring.revision.clone(), percent));
        self.route(Routing {
            active: self.handle.active(),
            candidate,
            share: routes.share,
            passes: false,
            guards: None,
        });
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
