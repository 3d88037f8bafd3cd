use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    cause::Cause,
    queue::{End, Job, Position, Priority, Queue, Wake},
};
use crate::{cluster::Change, model::Key};

/// A queue that one dispatcher waits on. It gives out no jobs until it has a capacity.
#[derive(Default)]
pub struct Work {
    state: Mutex<(Queue<Cause>, usize)>,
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
        let may_be_damped = self.state.lock().0.may_be_damped_next(key);
        let cause = if may_be_damped { Cause::with_fields(change) } else { Cause::of(change) };
        self.wake_as(key, Priority::Edit, Wake::Change(cause));
    }

    pub fn revisit(&self, key: &Key) {
        self.wake_as(key, Priority::Revisit, Wake::Revisit);
    }

    fn wake_as(&self, key: &Key, priority: Priority, wake: Wake<Cause>) {
        self.state.lock().0.wake(key, priority, wake, Instant::now());
        self.changed.notify_one();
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
