//! A plugin's instances. Each call gets a fresh one, so nothing leaks between objects and a trap spoils nothing,
//! unless its seam asks for reuse.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use wasmtime::{Store, component};

use super::{
    Call, Compiled, Fault, Reply, Sandbox, Seam, backtrace,
    bindings::Instance,
    cpu::{CpuShare, CpuSlice},
    engine::SLOTS,
    fault::explain,
    limits::{BYTES_PER_CALL, Budget},
};
use crate::{
    model::{CallError, Code, plugin::Limits},
    util::units::{Size, Span},
};

/// Of one instance, so that a slow leak never reaches the memory limit.
const MOST_CALLS: u32 = 1000;
/// After this, an instance that a burst left behind is dropped at the next call.
const LONGEST_IDLE: Duration = Duration::from_secs(60);

/// A compiled plugin with its limits and its share of the pool.
pub struct Guest {
    sandbox: Arc<Sandbox>,
    pub(super) compiled: Arc<Compiled>,
    memory: Size,
    timeout: Span,
    seats: Semaphore,
    share: Arc<CpuShare>,
    /// The latest last, each with when its call ended.
    idle: Mutex<Vec<(Instant, Occupant)>>,
    largest_memory: AtomicUsize,
    _slots: OwnedSemaphorePermit,
}

pub(super) struct Occupant {
    pub store: Store<Instance>,
    /// `None` until its first call has made it.
    pub instance: Option<component::Instance>,
    generation: Option<u64>,
    calls: u32,
}

/// The right to one call.
pub struct Seat<'g> {
    pub(super) guest: &'g Guest,
    _permit: Option<SemaphorePermit<'g>>,
}

impl Guest {
    /// Room for `instances` calls at once. Further ones wait.
    pub fn new(
        sandbox: &Arc<Sandbox>,
        compiled: &Arc<Compiled>,
        limits: &Limits,
        instances: u32,
    ) -> Result<Self, Fault> {
        let slots = sandbox.slots.clone().try_acquire_many_owned(instances).map_err(|_| {
            Fault(format!("the host's {SLOTS} instance slots are taken; lower spec.limits.concurrency of this or another plugin"))
        })?;
        Ok(Self {
            sandbox: sandbox.clone(),
            compiled: compiled.clone(),
            memory: limits.memory(),
            timeout: limits.timeout(),
            seats: Semaphore::new(instances as usize),
            share: CpuShare::new(sandbox.threads / 2, sandbox.calls.clone()),
            idle: Mutex::default(),
            largest_memory: AtomicUsize::new(0),
            _slots: slots,
        })
    }

    /// More instances of the same code, on the same share of the threads.
    pub fn sibling(&self, instances: u32) -> Result<Self, Fault> {
        let limits = Limits { memory: Some(self.memory), timeout: Some(self.timeout), ..Limits::default() };
        Ok(Self {
            share: self.share.clone(),
            ..Self::new(&self.sandbox, &self.compiled, &limits, instances)?
        })
    }

    /// The most memory that any one instance has used.
    pub fn largest_memory(&self) -> usize {
        self.largest_memory.load(Ordering::Relaxed)
    }

    pub async fn seat(&self) -> Seat<'_> {
        Seat { guest: self, _permit: self.seats.acquire().await.ok() }
    }

    pub(super) fn start(&self, seam: Arc<dyn Seam>) -> (Arc<CpuSlice>, Occupant) {
        let generation = seam.generation();
        let mut occupant = match self.take_idle(generation) {
            Some(mut occupant) => {
                occupant.store.data_mut().attach(seam);
                occupant
            }
            None => {
                let instance =
                    Instance { seam, budget: Budget::new(self.memory), timeout: self.timeout, wasi: None };
                let mut store = Store::new(&self.sandbox.engine, instance);
                store.limiter(|instance| &mut instance.budget);
                store.set_hostcall_fuel(BYTES_PER_CALL);
                Occupant { store, instance: None, generation, calls: 0 }
            }
        };
        let slice = Arc::new(CpuSlice::new(&self.share));
        let ticked = slice.clone();
        occupant.store.set_epoch_deadline(1);
        occupant.store.epoch_deadline_callback(move |_| Ok(ticked.tick()));
        (slice, occupant)
    }

    /// Leaves none that this call could not use, since idle instances take up the guest's slots too.
    fn take_idle(&self, generation: Option<u64>) -> Option<Occupant> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, occupant)| occupant.generation == generation);
        let (_, latest) = idle.pop()?;
        idle.retain(|(since, _)| since.elapsed() < LONGEST_IDLE);
        Some(latest)
    }

    /// Takes the call by reference, since it is large and each wrapper would hold a copy.
    pub(super) async fn timed<T>(
        &self,
        slice: &CpuSlice,
        seam: &dyn Seam,
        call: Pin<&mut impl Future<Output = wasmtime::Result<T>>>,
    ) -> Result<T, Fault> {
        let _ticking = self.sandbox.ticker.keep_ticking();
        let late = |_| {
            Fault(format!(
                "the plugin was stopped: it ran past its time limit of {} (spec.limits.timeout)",
                self.timeout
            ))
        };
        tokio::time::timeout(self.timeout.0, slice.during(call)).await.map_err(late)?.map_err(|error| {
            let backtrace = backtrace::of(&error);
            let fault = explain(&error, &backtrace);
            if !backtrace.is_empty() {
                seam.crashed(backtrace);
            }
            fault
        })
    }

    pub(super) async fn finish(&self, mut occupant: Occupant, has_returned: bool) {
        let Instance { seam, budget, wasi, .. } = occupant.store.data();
        let (seam, output) = (seam.clone(), wasi.as_ref().map(|wasi| wasi.take_output()));
        self.largest_memory.fetch_max(budget.memory, Ordering::Relaxed);
        // Memory never shrinks, so the next call might fail where a fresh instance would not.
        let has_room = budget.memory <= self.memory.bytes() / 4 * 3;
        occupant.calls += 1;
        if occupant.generation.is_some() && has_returned && has_room && occupant.calls < MOST_CALLS {
            occupant.store.data_mut().attach(Arc::new(BetweenCalls));
            self.idle.lock().push((Instant::now(), occupant));
        }
        for line in output.into_iter().flatten() {
            seam.call(line).await.ok();
        }
    }
}

/// So that an idle instance keeps nothing of its last call's alive.
struct BetweenCalls;

#[async_trait]
impl Seam for BetweenCalls {
    async fn call(&self, _: Call) -> Result<Reply, CallError> {
        Err(Code::Other.because("no call is under way"))
    }
}
