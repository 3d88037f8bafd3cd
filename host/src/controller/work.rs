use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::queue::{End, Job, Priority, Queue, Wake};
use crate::{cluster::Change, model::Key};

/// A queue that one dispatcher waits on. It gives out no jobs until it has a capacity.
#[derive(Default)]
pub struct Work {
    state: Mutex<(Queue<Change>, usize)>,
    /// When the last pause ended. Time spent on standby or suspended does not count as waiting.
    resumed: Mutex<Option<Instant>>,
    changed: Notify,
}

impl Work {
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

    /// Forgets every key. No job may be running.
    pub fn clear(&self) {
        self.state.lock().0 = Queue::default();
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

    pub fn wake(&self, key: &Key, change: &Change) {
        self.wake_as(key, Priority::Edit, Wake::Change(change.clone()));
    }

    pub fn revisit(&self, key: &Key) {
        self.wake_as(key, Priority::Revisit, Wake::Revisit);
    }

    fn wake_as(&self, key: &Key, priority: Priority, wake: Wake<Change>) {
        self.state.lock().0.wake(key, priority, wake, Instant::now());
        self.changed.notify_one();
    }

    /// The next job, with what `assign` makes of its key. That runs under the queue's lock, so a job that is given
    /// out before a pause sees nothing that was changed after it.
    pub async fn next<T>(&self, assign: impl Fn(&Key) -> T) -> (Job<Change>, T) {
        loop {
            let timer = {
                let (queue, capacity) = &mut *self.state.lock();
                let has_room = queue.running() < *capacity;
                if has_room && let Some(job) = queue.pop(Instant::now()) {
                    let unpaused = self.resumed.lock().map_or(job.waited, |since| since.elapsed());
                    let assigned = assign(&job.key);
                    return (Job { waited: job.waited.min(unpaused), ..job }, assigned);
                }
                queue.next_timer().filter(|_| has_room)
            };
            match timer {
                Some(due) => drop(tokio::time::timeout_at(due.into(), self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    /// See [`Queue::finish`].
    pub fn finish(&self, key: &Key, end: End, is_own: impl Fn(&Change) -> bool) -> Option<Change> {
        let looping = self.state.lock().0.finish(key, end, is_own, Instant::now());
        self.changed.notify_one();
        looping
    }
}
