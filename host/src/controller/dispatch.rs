//! Starts a plugin's passes, taking its controllers' queues in turn.

use std::sync::{
    Arc,
    atomic::{AtomicU64, AtomicUsize, Ordering},
};

use parking_lot::RwLock;
use tokio::sync::{Notify, Semaphore};
use tokio_util::task::TaskTracker;

use super::{
    PassHooks,
    history::{History, MOST_DETAILED},
    lane::Lane,
    mapper::Mapper,
    occupancy::Occupancy,
    pass,
    queue::End,
    routes::Routes,
    work::{self, Work},
};
use crate::{
    cluster::Permit,
    model::{Key, selection::Selected},
};

pub struct Dispatcher {
    pub routes: RwLock<Routes>,
    lanes: RwLock<Arc<[Lane]>>,
    /// Passes at once, over all lanes.
    capacity: AtomicUsize,
    /// Passes so far.
    pub started: AtomicU64,
    changed: Arc<Notify>,
    occupancy: Occupancy,
    details: Arc<Semaphore>,
}

impl Dispatcher {
    pub fn new() -> Self {
        Self {
            routes: RwLock::default(),
            lanes: RwLock::default(),
            capacity: AtomicUsize::new(0),
            started: AtomicU64::new(0),
            changed: Arc::default(),
            occupancy: Occupancy::default(),
            details: Arc::new(Semaphore::new(MOST_DETAILED)),
        }
    }

    pub fn lanes(&self) -> Arc<[Lane]> {
        self.lanes.read().clone()
    }

    pub fn lane_of(&self, controller: &Selected) -> Lane {
        let mut lanes = self.lanes.write();
        if let Some(lane) =
            lanes.iter().find(|lane| lane.name == controller.name && lane.kind.same_objects(&controller.kind))
        {
            return lane.clone();
        }
        let (work, history) = (Arc::new(Work::new(&self.changed)), Arc::new(History::new(&self.details)));
        let lane = Lane { name: controller.name.clone(), kind: controller.kind.clone(), work, history };
        *lanes = lanes.iter().cloned().chain([lane.clone()]).collect();
        lane
    }

    pub fn pause(&self) {
        self.lanes().iter().for_each(|lane| lane.work.set_capacity(0));
    }

    /// Gives each lane the least concurrency that its revisions have, and drops those that are no longer in use.
    pub fn fit(&self, routes: &Routes, runs: bool) {
        let limit =
            routes.wirings().map(|wiring| wiring.revision.terms.limits.concurrency()).min().unwrap_or(0);
        if self.capacity.swap(limit as usize, Ordering::Relaxed) != limit as usize {
            self.changed.notify_one();
        }
        let mut kept = Vec::new();
        for lane in self.lanes().iter() {
            let controllers = routes
                .wirings()
                .filter_map(|wiring| wiring.mapper_for(&lane.work))
                .map(|mapper| mapper.reconciler());
            let share =
                controllers.map(|own| own.revision.terms.selection.concurrency(own.selected, limit)).min();
            lane.work.set_capacity(share.filter(|_| runs).unwrap_or(0) as usize);
            // While no revision runs, the next may still have that controller.
            if share.is_some() || lane.work.running() > 0 || routes.active.is_none() {
                kept.push(lane.clone());
            }
        }
        if kept.len() != self.lanes().len() {
            *self.lanes.write() = kept.into();
        }
    }

    pub fn running(&self) -> usize {
        self.lanes.read().iter().map(|lane| lane.work.running()).sum()
    }

    fn assign(&self, work: &Arc<Work>, key: &Key) -> Option<(Arc<Mapper>, Permit)> {
        let routes = self.routes.read();
        let mapper = routes.anywhere(key)?.mapper_for(work)?;
        Some((mapper.clone(), routes.share.permit(key, &mapper.revision.cluster().client.api.fence)?))
    }

    pub async fn run(self: Arc<Self>, hooks: Arc<PassHooks>, passes: TaskTracker) {
        let mut turn = 0;
        loop {
            let (lanes, mut timer, mut next) = (self.lanes(), None, None);
            let has_room = self.running() < self.capacity.load(Ordering::Relaxed);
            for position in (0..lanes.len()).map(|step| (turn + step) % lanes.len()).filter(|_| has_room) {
                let work = &lanes[position].work;
                match work.try_next(|key: &Key| self.assign(work, key)) {
                    Ok((job, assigned)) => {
                        next = Some((position, job, assigned));
                        break;
                    }
                    Err(due) => timer = timer.into_iter().chain(due).min(),
                }
            }
            let Some((position, job, assigned)) = next else {
                drop(lanes);
                work::wait(&self.changed, timer).await;
                continue;
            };
            turn = position + 1;
            self.started.fetch_add(1, Ordering::Relaxed);
            let Some((mapper, permit)) = assigned else {
                // The key's revision lacks this controller or has just stopped, or its shard is leaving. Whoever gets
                // the key next revisits it.
                lanes[position].history.forget(&job.key);
                lanes[position].work.finish(&job.key, End::Done, |_| false);
                continue;
            };
            let (dispatcher, hooks) = (self.clone(), hooks.clone());
            passes.spawn(async move {
                let _stay = dispatcher.occupancy.enter(mapper.reconciler(), &job.key).await;
                pass::run(&mapper, &hooks, job, &permit).await
            });
        }
    }
}
