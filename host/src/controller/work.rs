use std::{collections::VecDeque, sync::Arc, time::Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    Share,
    cause::Cause,
    queue::{End, Job, Position, Priority, Queue, Wake},
};
use crate::{cluster::Change, model::Key};

/// Of the wake-ups for other replicas' keys.
const MOST_MISSED: usize = 4096;

/// A queue that one dispatcher waits on. It gives out no jobs until it has a capacity.
#[derive(Default)]
pub struct Work {
    state: Mutex<(Queue<Cause>, usize)>,
    share: Mutex<Share>,
    /// The latest changes to keys outside the share, in case their shard is on its way here.
    missed: Mutex<VecDeque<(Instant, Key, Cause)>>,
    /// When the last pause ended. Time spent on standby or suspended does not count as waiting.
    resumed: Mutex<Option<Instant>>,
    /// The queues of one dispatcher share it.
    pub changed: Arc<Notify>,
}

impl Work {
    pub fn new(changed: &Arc<Notify>) -> Self {
        Self { changed: changed.clone(), ..Self::default() }
    }
    /// How many jobs may run at once. 0 pauses.
    pub fn set_capacity(&self, capacity: usize) {
        let current = &mut self.state.lock().1;
        if *current == 0 {
            *self.resumed.lock() = Some(Instant::now());
        }
        if std::mem::replace(current, capacity) != capacity {
            self.changed.notify_one();
        }
    }

    pub fn share(&self) -> Share {
        self.share.lock().clone()
    }

    /// Drops the keys outside it. Of those that it gains, the ones that changed during the move are due at once, the
    /// latest first, so that they do not wait for a revisit of the whole shard.
    pub fn set_share(&self, new: &Share) {
        let share = &mut *self.share.lock();
        if share.is_same(new) {
            return;
        }
        *share = new.clone();
        let (queue, mut missed) = (&mut self.state.lock().0, self.missed.lock());
        queue.retain(|key| new.has(key));
        for (at, key, cause) in std::mem::take(&mut *missed).into_iter().rev() {
            if !new.has(&key) {
                missed.push_front((at, key, cause));
            } else if new.tenure(&key).is_none_or(|tenure| at >= tenure.missed_since) {
                queue.wake(&key, Priority::Edit, Wake::Change(cause), at);
            } else {
                // It may still have been in the last owner's queue, and a revisit knows nothing of deletions.
                queue.wake(&key, Priority::Revisit, Wake::Revisit, Instant::now());
            }
        }
        self.changed.notify_one();
    }

    /// Forgets the other keys, unless they are running.
    pub fn retain(&self, keeps: impl Fn(&Key) -> bool) {
        self.state.lock().0.retain(keeps);
    }

    pub fn depth(&self) -> usize {
        self.state.lock().0.depth()
    }

    pub fn running(&self) -> usize {
        self.state.lock().0.running()
    }

    pub fn running_keys(&self) -> Vec<Key> {
        self.state.lock().0.running_keys().cloned().collect()
    }

    pub fn keys_in(&self, namespace: &str) -> Vec<Key> {
        self.state.lock().0.keys().filter(|key| key.namespace() == namespace).cloned().collect()
    }

    pub fn position(&self, key: &Key) -> Option<Position<Cause>> {
        self.state.lock().0.position(key)
    }

    pub fn is_paused(&self) -> bool {
        self.state.lock().1 == 0
    }

    pub fn wake(&self, key: &Key, change: &Change) {
        let (may_be_damped, is_paused) = {
            let (queue, capacity) = &*self.state.lock();
            (queue.may_be_damped_next(key), *capacity == 0)
        };
        let cause = if may_be_damped { Cause::with_fields(change) } else { Cause::of(change) };
        let priority = if is_paused { Priority::Gathered } else { Priority::Edit };
        self.wake_as(key, priority, Wake::Change(cause));
    }

    pub fn revisit(&self, key: &Key) {
        self.wake_as(key, Priority::Revisit, Wake::Revisit);
    }

    fn wake_as(&self, key: &Key, priority: Priority, wake: Wake<Cause>) {
        let (share, now) = (self.share.lock(), Instant::now());
        if share.has(key) {
            self.state.lock().0.wake(key, priority, wake, now);
            self.changed.notify_one();
        } else if let Wake::Change(cause) = wake {
            let mut missed = self.missed.lock();
            if missed.len() == MOST_MISSED {
                missed.pop_front();
            }
            missed.push_back((now, key.clone(), cause));
        }
    }

    /// The next job, with what `assign` makes of its key, or else when one will be due. `assign` runs under the queue's
    /// lock, so a job that is given out before a pause sees nothing that was changed after it.
    pub fn try_next<T>(&self, assign: impl Fn(&Key) -> T) -> Result<(Job<Cause>, T), Option<Instant>> {
        let (queue, capacity) = &mut *self.state.lock();
        if queue.running() >= *capacity {
            return Err(None);
        }
        let job = queue.pop(Instant::now()).ok_or_else(|| queue.next_timer())?;
        let unpaused = self.resumed.lock().map_or(job.waited, |since| since.elapsed());
        let assigned = assign(&job.key);
        Ok((Job { waited: job.waited.min(unpaused), ..job }, assigned))
    }

    pub async fn next(&self) -> Job<Cause> {
        loop {
            match self.try_next(|_| ()) {
                Ok((job, ())) => return job,
                Err(due) => wait(&self.changed, due).await,
            }
        }
    }

    /// See [`Queue::ignore`].
    pub fn ignore(&self, key: &Key, is_ignored: impl Fn(&Cause) -> bool) {
        self.state.lock().0.ignore(key, is_ignored);
    }

    /// See [`Queue::finish`].
    pub fn finish(&self, key: &Key, end: End, is_own: impl Fn(&Cause) -> bool) -> Option<Cause> {
        let looping = self.state.lock().0.finish(key, end, is_own, Instant::now());
        self.changed.notify_one();
        looping
    }
}

pub async fn wait(changed: &Notify, due: Option<Instant>) {
    match due {
        Some(due) => drop(tokio::time::timeout_at(due.into(), changed.notified()).await),
        None => changed.notified().await,
    }
}
