//! Keeps a plugin that computes for long from slowing its neighbours.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    task::Context,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::UpdateDeadline;

use super::engine::TICK;

/// How long an instance may compute before it has to share its plugin's few threads.
const SPRINT: Duration = Duration::from_millis(2);
/// After computing for this long, an instance with busy neighbours rests between turns, which leaves it about a
/// quarter of a thread. Otherwise one that spins would take a whole core, or a container's whole quota, from them.
const MARATHON: Duration = Duration::from_millis(100);
const REST: Duration = TICK.saturating_mul(3);
/// How long a neighbour counts as busy after a call.
const BUSY_FOR: Duration = Duration::from_secs(1);

/// One plugin's part of the threads.
pub struct CpuShare {
    permits: Arc<Semaphore>,
    own_calls: AtomicU64,
    all_calls: Arc<AtomicU64>,
}

impl CpuShare {
    /// `all_calls` counts the calls into every plugin.
    pub fn new(threads: usize, all_calls: Arc<AtomicU64>) -> Arc<Self> {
        Arc::new(Self { permits: Arc::new(Semaphore::new(threads)), own_calls: AtomicU64::new(0), all_calls })
    }

    fn calls_of_others(&self) -> u64 {
        self.all_calls.load(Relaxed).saturating_sub(self.own_calls.load(Relaxed))
    }
}

/// One call. An instance that computes for long goes on only while it holds one of the plugin's permits, so the
/// plugin stays off most threads however many of its passes spin.
pub struct CpuSlice {
    share: Arc<CpuShare>,
    held: Mutex<Option<OwnedSemaphorePermit>>,
    /// The instance has paused only to let others run, and wants to go on computing.
    is_yielding: AtomicBool,
    /// When the instance would have started, had it never waited.
    started: Mutex<Instant>,
    /// The other plugins' calls so far, and when that number was last seen to grow.
    neighbours: Mutex<(u64, Option<Instant>)>,
}

impl CpuSlice {
    pub fn new(share: &Arc<CpuShare>) -> Self {
        share.own_calls.fetch_add(1, Relaxed);
        share.all_calls.fetch_add(1, Relaxed);
        Self {
            share: share.clone(),
            held: Mutex::default(),
            is_yielding: AtomicBool::new(false),
            started: Mutex::new(Instant::now()),
            neighbours: Mutex::new((share.calls_of_others(), None)),
        }
    }

    /// Runs a call into the instance, and lets go of the permit whenever that waits in the host.
    pub async fn during<T>(&self, call: impl Future<Output = T>) -> T {
        let mut call = pin!(call);
        let mut paused = Instant::now();
        let poll = |context: &mut Context| {
            *self.started.lock() += paused.elapsed();
            let progress = call.as_mut().poll(context);
            paused = Instant::now();
            if !self.is_yielding.load(Relaxed) {
                self.give_way();
            }
            progress
        };
        poll_fn(poll).await
    }

    fn give_way(&self) {
        self.held.lock().take();
    }

    /// Call when the epoch has moved on while the instance was running.
    pub fn tick(self: &Arc<Self>) -> UpdateDeadline {
        let computed = self.started.lock().elapsed();
        if computed < SPRINT {
            return UpdateDeadline::Continue(1);
        }
        let (slice, must_rest) =
            (self.clone(), self.has_busy_neighbours(Instant::now()) && computed >= MARATHON);
        self.is_yielding.store(true, Relaxed);
        let take_turns = async move {
            if must_rest {
                tokio::time::sleep(REST).await;
            }
            slice.give_way();
            let permit = slice.share.permits.clone().acquire_owned().await.ok();
            *slice.held.lock() = permit;
            tokio::task::yield_now().await;
            slice.is_yielding.store(false, Relaxed);
        };
        UpdateDeadline::YieldCustom(1, Box::pin(take_turns))
    }

    fn has_busy_neighbours(&self, now: Instant) -> bool {
        let (calls, neighbours) = (self.share.calls_of_others(), &mut *self.neighbours.lock());
        if calls > neighbours.0 {
            *neighbours = (calls, Some(now));
        }
        neighbours.1.is_some_and(|grew| now - grew < BUSY_FOR)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_recent_call_into_another_plugin_makes_a_busy_neighbour() {
        let (all_calls, now) = (Arc::default(), Instant::now());
        let [own, other] = [(); 2].map(|()| CpuShare::new(1, Arc::clone(&all_calls)));
        CpuSlice::new(&other);
        let slice = CpuSlice::new(&own);
        CpuSlice::new(&own);
        assert!(!slice.has_busy_neighbours(now));
        CpuSlice::new(&other);
        assert!(slice.has_busy_neighbours(now) && slice.has_busy_neighbours(now + BUSY_FOR / 2));
        assert!(!slice.has_busy_neighbours(now + BUSY_FOR));
    }
}
