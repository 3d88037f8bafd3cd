//! Runs a controller's `map` and `filter` over changes, in order and off the watches' threads.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::watch;

use super::{
    Reconciler, Revision,
    backlog::{self, Backlog, Code, Overflow, Task},
    history::History,
    lane::Lane,
    work::Work,
};
use crate::{
    capability::View,
    cluster::Change,
    model::{Key, manifest::Trigger},
    sandbox::{Batch, Fault},
    util::backoff::Backoff,
};

const RETRY: Backoff = Backoff::millis(50, 60_000);
const ATTEMPTS: u32 = 12;
const AWAIT_CATCH_UP: Duration = Duration::from_secs(2);
const AWAIT_BACKLOG: Duration = Duration::from_millis(100);

/// The cached objects that a revisit has yet to map.
type Replay<'a> = Box<dyn Iterator<Item = Change> + Send + 'a>;

pub struct Mapper {
    pub revision: Arc<Revision>,
    position: usize,
    pub work: Arc<Work>,
    pub history: Arc<History>,
    backlog: watch::Sender<Backlog>,
    /// The plugin is called only while this holds.
    running: watch::Receiver<bool>,
}

impl Mapper {
    pub fn new(
        revision: &Arc<Revision>,
        position: usize,
        Lane { work, history, .. }: Lane,
        running: watch::Receiver<bool>,
    ) -> Self {
        Self {
            revision: revision.clone(),
            position,
            work,
            history,
            backlog: watch::Sender::default(),
            running,
        }
    }

    pub fn reconciler(&self) -> Reconciler<'_> {
        self.revision.reconciler(self.position)
    }

    /// Revisits reconciled objects, unless a computed filter declines them.
    pub fn offer(&self, keys: Vec<Key>) {
        let own = self.reconciler();
        if !own.selected.has_computed_filter {
            return keys.iter().for_each(|key| self.work.revisit(key));
        }
        let mut gone = Vec::new();
        self.backlog.send_modify(|backlog| {
            // They need no filter, and on a standby only the queue is ever thinned.
            gone.extend(backlog.offered.extract_if(.., |key| own.is_absent(key)));
            backlog.offered.extend(keys);
        });
        gone.iter().for_each(|key| self.work.revisit(key));
    }

    /// Revisits the keys that have no object, and that the cached objects map to.
    pub fn revisit_absent(&self) {
        self.backlog.send_modify(|backlog| backlog.wants_revisit = true);
    }

    pub fn push(&self, change: Change, code: Code) {
        let is_running = *self.running.borrow();
        self.backlog.send_modify(|backlog| backlog.push(Task::new(change, code, false), is_running));
    }

    /// Gives the changes so far a moment to wake their keys, so that a pass can tell its own echo.
    pub async fn settle(&self) {
        // A watch with a field selector, or on another version, learns of a write only by asking the server.
        let watches = self.reconciler().views.iter().flat_map(View::watches).collect::<Vec<_>>();
        let caught_up = futures::future::join_all(watches.iter().map(|watch| watch.caught_up("")));
        drop(tokio::time::timeout(AWAIT_CATCH_UP, caught_up).await);
        drop(
            tokio::time::timeout(AWAIT_BACKLOG, self.backlog.subscribe().wait_for(Backlog::is_settled)).await,
        );
    }

    pub async fn run(self: Arc<Self>) {
        let (mut arrivals, mut running) = (self.backlog.subscribe(), self.running.clone());
        let (mut revisits, mut retries) = (VecDeque::new(), Vec::<(Instant, Task)>::new());
        let mut replay: Replay = Box::new(std::iter::empty());
        while running.wait_for(|running| *running).await.is_ok() {
            let mut tasks = self.take_changes(&mut revisits, &mut replay);
            if tasks.is_empty() {
                tasks.extend(
                    retries.extract_if(.., |(due, _)| *due <= Instant::now()).next().map(|(_, task)| task),
                );
            }
            if tasks.is_empty() {
                tasks = backlog::batch(&mut revisits, self.reconciler().selected.label().is_some());
            }
            if tasks.is_empty() {
                let due = retries.iter().map(|(due, _)| *due).min().unwrap_or(Instant::now() + RETRY.longest);
                drop(tokio::time::timeout_at(due.into(), arrivals.wait_for(Backlog::has_work)).await);
                continue;
            }
            for mut task in self.perform(tasks).await {
                task.failures += 1;
                let bytes = || retries.iter().map(|(_, task)| task.size()).sum::<usize>();
                if task.failures < ATTEMPTS && retries.len() < backlog::LONGEST && bytes() < backlog::LARGEST
                {
                    retries.push((Instant::now() + RETRY.after(task.failures), task));
                }
            }
            tokio::task::yield_now().await;
        }
    }

    /// Also adds to `revisits` what the backlog asks for, or else some more of `replay`.
    fn take_changes<'a>(&'a self, revisits: &mut VecDeque<Task>, replay: &mut Replay<'a>) -> Vec<Task> {
        let own = self.reconciler();
        let (mut tasks, mut overflow, mut wants_revisit, mut offered) = Default::default();
        self.backlog.send_modify(|backlog| {
            (tasks, overflow) =
                (backlog.take_changes(own.selected.label().is_some()), backlog.overflow.take());
            wants_revisit = std::mem::take(&mut backlog.wants_revisit);
            if revisits.is_empty() {
                offered = backlog.take_offered();
            }
        });
        match overflow {
            // The filter might have accepted a change that was dropped, and yet decline the object.
            Some(Overflow::WhileRunning) if !own.selected.has_strict_filter => {
                own.all_keys().iter().for_each(|key| self.work.revisit(key))
            }
            Some(_) => {
                self.offer(own.own_keys());
                own.named_keys().iter().for_each(|key| self.work.revisit(key));
            }
            None => {}
        }
        if overflow.is_some() || wants_revisit {
            let mapped =
                (1..own.views.len()).filter(move |view| own.views[*view].declared.trigger == Trigger::Map {});
            revisits.retain(|task| task.code == Code::Filter);
            *replay = Box::new(mapped.flat_map(move |view| own.replay(view)).fuse());
        }
        for key in offered {
            match own.primary().peek(&key).zip(own.primary().resource.clone()) {
                Some((object, resource)) => revisits.push_back(Task::new(
                    Change { resource, old: None, new: Some(object) },
                    Code::Filter,
                    true,
                )),
                None => self.work.revisit(&key),
            }
        }
        if revisits.is_empty() {
            revisits
                .extend(replay.take(backlog::LONGEST_BATCH).map(|change| Task::new(change, Code::Map, true)));
        }
        tasks
    }

    /// Returns those to try again.
    async fn perform(&self, mut tasks: Vec<Task>) -> Vec<Task> {
        // A namespace may have left since its change came in.
        tasks.retain(|task| {
            let key = &task.change.latest().key;
            let is_served = self.revision.terms.reach.serves(key.namespace());
            if !is_served && task.code == Code::Filter {
                self.work.revisit(key);
            }
            is_served
        });
        let mut together =
            if tasks.len() > 1 { self.call(&tasks).await.unwrap_or_default() } else { Vec::new() }
                .into_iter();
        let mut failed = Vec::new();
        for task in tasks {
            // After a trap, only a call for each tells which change caused it.
            let woken = match together.next() {
                Some(woken) => woken,
                None => self.call(std::slice::from_ref(&task)).await.and_then(|mut woken| woken.remove(0)),
            };
            match (woken, task.code) {
                (Ok(keys), _) => self.wake(&task, &keys),
                (Err(fault), code) => {
                    self.warn(&task, &fault);
                    if code == Code::Filter && !self.reconciler().selected.has_strict_filter {
                        self.wake(&task, &[task.change.latest().key.clone()])
                    } else {
                        failed.push(task)
                    }
                }
            }
        }
        failed
    }

    /// The keys that each wakes.
    async fn call(&self, tasks: &[Task]) -> Batch<Vec<Key>> {
        let changes: Vec<_> = tasks.iter().map(|task| (&task.change, task.is_revisit)).collect();
        if tasks[0].code == Code::Map {
            return self.reconciler().map(&changes).await;
        }
        let verdicts = self.reconciler().filter(&changes).await?.into_iter().zip(tasks);
        Ok(verdicts
            .map(|(accepts, task)| {
                Ok(accepts?.then(|| task.change.latest().key.clone()).into_iter().collect())
            })
            .collect())
    }

    fn wake(&self, task: &Task, keys: &[Key]) {
        let (own, object) = (self.reconciler(), task.change.latest());
        match (task.is_revisit, task.code) {
            (false, _) => keys.iter().for_each(|key| self.work.wake(key, &task.change)),
            (true, Code::Map) => keys
                .iter()
                .filter(|key| own.is_visited_when_named(key))
                .for_each(|key| self.work.revisit(key)),
            (true, Code::Filter) if keys.is_empty() => {
                self.revision.tally.lock().decline(own.selected.target(&object.key));
                self.revision.capabilities.lookup.finish_pass(&object.key, Some(object), None);
            }
            (true, Code::Filter) => self.work.revisit(&object.key),
        }
    }

    fn warn(&self, task: &Task, Fault(error): &Fault) {
        let (plugin, controller) = (&self.revision.terms.grant.plugin, self.reconciler().selected.label());
        let (resource, object) = (&task.change.resource, &task.change.latest().key);
        match task.code {
            Code::Map => tracing::warn!(plugin, controller, %resource, %object, error, "map failed"),
            Code::Filter => tracing::warn!(plugin, controller, %resource, %object, error, "filter failed"),
        }
    }
}
