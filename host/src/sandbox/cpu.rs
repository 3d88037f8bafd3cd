//! Keeps a plugin that computes for long from slowing its neighbours.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::Context,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::UpdateDeadline;

use super::engine::TICK;

/// How long an instance with busy neighbours may compute before it has to share its plugin's few threads.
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
    /// The other plugins' calls so far, and when that number was last seen to grow.
    neighbours: Mutex<(u64, Option<Instant>)>,
}

impl CpuShare {
    /// `all_calls` counts the calls into every plugin.
    pub fn new(threads: usize, all_calls: Arc<AtomicU64>) -> Arc<Self> {
        let (permits, neighbours) =
            (Arc::new(Semaphore::new(threads)), Mutex::new((all_calls.load(Relaxed), None)));
        Arc::new(Self { permits, own_calls: AtomicU64::new(0), all_calls, neighbours })
    }

    fn has_busy_neighbours(&self, now: Instant) -> bool {
        // In this order, a call of its own that is being counted cannot pass for another's.
        let all = self.all_calls.load(SeqCst);
        let (calls, neighbours) =
            (all.saturating_sub(self.own_calls.load(SeqCst)), &mut *self.neighbours.lock());
        if calls > neighbours.0 {
            *neighbours = (calls, Some(now));
        }
        neighbours.1.is_some_and(|grew| now - grew < BUSY_FOR)
    }
}

/// One call. While other plugins are being called, an instance that computes for long goes on only with one of its
/// plugin's permits, so the plugin stays off most threads however many of its passes spin.
pub struct CpuSlice {
    share: Arc<CpuShare>,
    held: Mutex<Option<OwnedSemaphorePermit>>,
    /// The instance has paused only to let others run, and wants to go on computing.
    is_yielding: AtomicBool,
    /// When the instance would have started, had it never waited.
    started: Mutex<Instant>,
}

impl CpuSlice {
    pub fn new(share: &Arc<CpuShare>) -> Self {
        share.own_calls.fetch_add(1, SeqCst);
        share.all_calls.fetch_add(1, SeqCst);
        Self {
            share: share.clone(),
            held: Mutex::default(),
            is_yielding: AtomicBool::new(false),
            started: Mutex::new(Instant::now()),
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
        let (slice, is_crowded) = (self.clone(), self.share.has_busy_neighbours(Instant::now()));
        self.is_yielding.store(true, Relaxed);
        let take_turns = async move {
            if is_crowded && computed >= MARATHON && slice.held.lock().is_some() {
                tokio::time::sleep(REST).await;
            }
            slice.give_way();
            if is_crowded {
                let permit = slice.share.permits.clone().acquire_owned().await.ok();
                *slice.held.lock() = permit;
            }
            tokio::task::yield_now().await;
            slice.is_yielding.store(false, Relaxed);
        };
        UpdateDeadline::YieldCustom(1, Box::pin(take_turns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_recent_call_into_another_plugin_makes_a_busy_neighbour() {
        let (all_calls, now) = (Arc::default(), Instant::now());
        let other = CpuShare::new(1, Arc::clone(&all_calls));
        CpuSlice::new(&other);
        let own = CpuShare::new(1, all_calls);
        CpuSlice::new(&own);
        assert!(!own.has_busy_neighbours(now));
        CpuSlice::new(&other);
        assert!(own.has_busy_neighbours(now) && own.has_busy_neighbours(now + BUSY_FOR / 2));
        assert!(!own.has_busy_neighbours(now + BUSY_FOR));
    }

    #[tokio::test]
    async fn a_long_call_waits_for_a_permit_only_while_another_plugin_is_being_called() {
        let all_calls = Arc::default();
        let [own, other] = [(); 2].map(|()| CpuShare::new(1, Arc::clone(&all_calls)));
        let _taken = own.permits.acquire().await.unwrap();
        let slice = Arc::new(CpuSlice::new(&own));
        *slice.started.lock() -= SPRINT;
        let goes_on = async || {
            let UpdateDeadline::YieldCustom(_, mut turn) = slice.tick() else {
                panic!("it must let others run")
            };
            futures::poll!(&mut turn).is_ready() || futures::poll!(&mut turn).is_ready()
        };
        assert!(goes_on().await);
        CpuSlice::new(&other);
        assert!(!goes_on().await);
    }
}
