//! Runs a plugin's `map` over changes, one at a time and off the watches' threads.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::watch;

use super::{Revision, trigger, work::Work};
use crate::{
    capability::Purpose,
    cluster::Change,
    model::{Key, manifest::Trigger},
    sandbox::Fault,
    seam::Live,
    util::backoff::Backoff,
};

/// Past these, it is cheaper to revisit every object than to keep the changes, with both their objects.
const LONGEST_BACKLOG: usize = 10_000;
const LARGEST_BACKLOG: usize = 32 << 20;
/// On a standby, or while the plugin is suspended.
const LARGEST_PAUSED_BACKLOG: usize = 256 << 10;
const MOST_KEYS: usize = 100_000;
const RETRY: Backoff = Backoff::millis(50, 60_000);
const ATTEMPTS: u32 = 12;
const AWAIT_CATCH_UP: Duration = Duration::from_secs(2);
const AWAIT_BACKLOG: Duration = Duration::from_millis(100);

pub struct Mapper {
    revision: Arc<Revision>,
    work: Arc<Work>,
    backlog: watch::Sender<Backlog>,
    /// The plugin's `map` is called only while this holds.
    running: watch::Receiver<bool>,
}

#[derive(Default)]
struct Backlog {
    changes: VecDeque<Change>,
    bytes: usize,
    busy: bool,
    overflowed: bool,
    /// Every cached object is to be mapped, for the absent keys that it names.
    wants_revisit: bool,
}

impl Backlog {
    fn has_work(&self) -> bool {
        !self.changes.is_empty() || self.overflowed || self.wants_revisit
    }
}

struct Task {
    change: Change,
    is_revisit: bool,
    failures: u32,
}

impl Mapper {
    pub fn new(revision: &Arc<Revision>, work: &Arc<Work>, running: watch::Receiver<bool>) -> Self {
        Self { revision: revision.clone(), work: work.clone(), backlog: watch::Sender::default(), running }
    }

    pub fn push(&self, change: Change) {
        let largest = if *self.running.borrow() { LARGEST_BACKLOG } else { LARGEST_PAUSED_BACKLOG };
        self.backlog.send_modify(|backlog| {
            backlog.bytes += size(&change);
            backlog.changes.push_back(change);
            if backlog.changes.len() > LONGEST_BACKLOG || backlog.bytes > largest {
                (backlog.changes, backlog.bytes, backlog.overflowed) = (VecDeque::new(), 0, true);
            }
        });
    }

    /// Revisits the keys that have no object, and that the cached objects map to.
    pub fn revisit_absent(&self) {
        self.backlog.send_modify(|backlog| backlog.wants_revisit = true);
    }

    /// Gives the changes so far a moment to wake their keys, so that a pass can tell its own echo.
    pub async fn settle(&self) {
        // A watch with a field selector, or on another version, learns of a write only by asking the server.
        let watches = self.revision.cluster().views.iter().flat_map(|view| &view.watches);
        let caught_up = futures::future::join_all(watches.map(|watch| watch.caught_up("")));
        drop(tokio::time::timeout(AWAIT_CATCH_UP, caught_up).await);

        let mut backlog = self.backlog.subscribe();
        let idle = backlog.wait_for(|backlog| backlog.changes.is_empty() && !backlog.busy);
        drop(tokio::time::timeout(AWAIT_BACKLOG, idle).await);
    }

    pub async fn run(self: Arc<Self>) {
        let (mut arrivals, mut running) = (self.backlog.subscribe(), self.running.clone());
        let mut revisits = Vec::new();
        let mut retries: Vec<(Instant, Task)> = Vec::new();
        while running.wait_for(|running| *running).await.is_ok() {
            let (mut change, mut overflowed, mut wants_revisit) = (None, false, false);
            self.backlog.send_modify(|backlog| {
                (change, overflowed) = (backlog.changes.pop_front(), std::mem::take(&mut backlog.overflowed));
                wants_revisit = std::mem::take(&mut backlog.wants_revisit);
                backlog.busy = change.is_some();
                backlog.bytes -= change.as_ref().map_or(0, size);
            });
            if overflowed {
                self.revision.all_keys().iter().for_each(|key| self.work.revisit(key));
            }
            if overflowed || wants_revisit {
                revisits = self.existing();
            }
            let fresh = |change, is_revisit| Task { change, is_revisit, failures: 0 };
            let task = change.map(|change| fresh(change, false));
            let task = task.or_else(|| {
                retries.extract_if(.., |(due, _)| *due <= Instant::now()).next().map(|(_, task)| task)
            });
            let Some(mut task) = task.or_else(|| revisits.pop().map(|change| fresh(change, true))) else {
                let due = retries.iter().map(|(due, _)| *due).min().unwrap_or(Instant::now() + RETRY.longest);
                drop(tokio::time::timeout_at(due.into(), arrivals.wait_for(Backlog::has_work)).await);
                continue;
            };
            match map(&self.revision, &task.change).await {
                Ok(keys) if task.is_revisit => {
                    keys.iter().filter(|key| self.is_absent(key)).for_each(|key| self.work.revisit(key))
                }
                Ok(keys) => keys.iter().for_each(|key| self.work.wake(key, &task.change)),
                Err(error) => {
                    let (plugin, object) = (&self.revision.terms.grant.plugin, &task.change.latest().key);
                    tracing::warn!(plugin, resource = %task.change.resource, %object, error = error.to_string(), "map failed");
                    task.failures += 1;
                    let bytes = || retries.iter().map(|(_, task)| size(&task.change)).sum::<usize>();
                    if task.failures < ATTEMPTS
                        && retries.len() < LONGEST_BACKLOG
                        && bytes() < LARGEST_BACKLOG
                    {
                        retries.push((Instant::now() + RETRY.after(task.failures), task));
                    }
                }
            }
            tokio::task::yield_now().await;
        }
    }

    /// The cached objects, which may name keys that have no object.
    fn existing(&self) -> Vec<Change> {
        let views = self.revision.cluster().views.iter().enumerate();
        views
            .filter(|(_, view)| view.declared.trigger == Trigger::Map {})
            .flat_map(|(position, _)| self.revision.replay(position))
            .collect()
    }

    /// Keys that have an object are revisited anyway.
    fn is_absent(&self, key: &Key) -> bool {
        self.revision.cluster().primary().peek(key).is_none()
    }
}

fn size(change: &Change) -> usize {
    change.sides().map(|object| object.json().len()).sum()
}

async fn map(revision: &Revision, change: &Change) -> Result<Vec<Key>, Fault> {
    let seam = Arc::new(Live::new(&revision.capabilities, &change.latest().key, Purpose::Map));
    let (old, new) = (change.old.as_ref().map(|old| old.json()), change.new.as_ref().map(|new| new.json()));
    let named = revision.guest.map(seam, &change.resource.kind, old, new).await?;
    Ok(named
        .iter()
        .take(MOST_KEYS)
        .filter_map(|(namespace, name)| trigger::key(revision.cluster(), namespace, name))
        .collect())
}
