//! Calls into a plugin. Each gets a fresh instance, so nothing leaks between objects and a trap spoils nothing.

use std::{
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::{Store, Trap};

use super::{
    Compiled, Sandbox, Seam,
    bindings::{Aborted, Instance, pintle::controller::types},
    cpu::{CpuShare, CpuSlice},
    engine::SLOTS,
    limits::{BYTES_PER_CALL, Budget, Exceeded},
};
use crate::{
    model::{Key, Kind, plugin::Limits},
    util::{
        text::shorten,
        units::{Size, Span},
    },
};

/// How a pass ended.
#[derive(Debug, Clone, PartialEq, serde::Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Done,
    RequeueAfter(Duration),
    Failed(String),
    Terminal(String),
    /// The plugin trapped, panicked or ran into a limit.
    Crashed(String),
}

impl Outcome {
    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Done | Self::RequeueAfter(_) => None,
            Self::Failed(error) | Self::Terminal(error) | Self::Crashed(error) => Some(error),
        }
    }

    fn parse(json: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
        struct Result {
            requeue_after_ms: Option<u64>,
            error: Option<String>,
            terminal: bool,
        }
        match serde_json::from_slice(json) {
            Ok(Result { error: Some(error), terminal: true, .. }) => Self::Terminal(shorten(&error, 4000)),
            Ok(Result { error: Some(error), .. }) => Self::Failed(shorten(&error, 4000)),
            Ok(Result { requeue_after_ms: Some(ms), .. }) => {
                Self::RequeueAfter(Duration::from_millis(ms).min(Span::LONGEST))
            }
            Ok(_) => Self::Done,
            Err(error) => Self::Crashed(shorten(&format!("the plugin's result is invalid: {error}"), 1000)),
        }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Done => f.write_str("done"),
            Self::RequeueAfter(delay) => write!(f, "again in {}", Span(*delay)),
            Self::Failed(error) | Self::Crashed(error) => write!(f, "failed: {error}"),
            Self::Terminal(error) => write!(f, "failed for good: {error}"),
        }
    }
}

/// Why a call did not return.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

#[derive(Debug, thiserror::Error)]
pub enum DescribeError {
    #[error("describing itself, {0}")]
    Fault(Fault),
    /// In the plugin's own words, usually about its settings.
    #[error("{0}")]
    Refused(String),
}

/// A compiled plugin with its limits and its share of the pool.
pub struct Guest {
    sandbox: Arc<Sandbox>,
    compiled: Arc<Compiled>,
    memory: Size,
    timeout: Span,
    instances: Semaphore,
    share: Arc<CpuShare>,
    largest_memory: AtomicUsize,
    _slots: OwnedSemaphorePermit,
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
            instances: Semaphore::new(instances as usize),
            share: CpuShare::new(sandbox.threads / 2, sandbox.calls.clone()),
            largest_memory: AtomicUsize::new(0),
            _slots: slots,
        })
    }

    /// The most memory that any one instance has used.
    pub fn largest_memory(&self) -> usize {
        self.largest_memory.load(Ordering::Relaxed)
    }

    /// The manifest's JSON.
    pub async fn describe(&self, seam: Arc<dyn Seam>, settings: &str) -> Result<Vec<u8>, DescribeError> {
        let (_slot, slice, mut store) = self.store(seam).await;
        let call = async {
            let instance = self.compiled.pre.instantiate_async(&mut store).await?;
            self.compiled
                .reconciler
                .load(&mut store, &instance)?
                .call_describe(&mut store, &settings.into())
                .await
        };
        let result = self.timed(&slice, pin!(call)).await;
        let described = self.finish(store, result).await.map_err(DescribeError::Fault)?;
        described.map_err(|why| DescribeError::Refused(shorten(&why, 1000)))
    }

    pub async fn reconcile(&self, seam: Arc<dyn Seam>, kind: &Kind, key: &Key) -> Outcome {
        let (_slot, slice, mut store) = self.store(seam).await;
        let key = types::Key { namespace: key.namespace().into(), name: key.name().into() };
        let call = async {
            let instance = self.compiled.pre.instantiate_async(&mut store).await?;
            self.compiled
                .reconciler
                .load(&mut store, &instance)?
                .call_reconcile(&mut store, &to_guest(kind), &key)
                .await
        };
        let result = self.timed(&slice, pin!(call)).await;
        self.finish(store, result)
            .await
            .map_or_else(|fault| Outcome::Crashed(fault.0), |json| Outcome::parse(&json))
    }

    /// The namespaces and names that a change wakes, unchecked.
    pub async fn map(
        &self,
        seam: Arc<dyn Seam>,
        kind: &Kind,
        old: Option<&str>,
        new: Option<&str>,
    ) -> Result<Vec<(String, String)>, Fault> {
        let Some(mapper) = &self.compiled.mapper else { return Ok(Vec::new()) };
        let (_slot, slice, mut store) = self.store(seam).await;
        let (old, new): (Option<Vec<u8>>, Option<Vec<u8>>) = (old.map(Into::into), new.map(Into::into));
        let call = async {
            let instance = self.compiled.pre.instantiate_async(&mut store).await?;
            mapper
                .load(&mut store, &instance)?
                .call_map(&mut store, &to_guest(kind), old.as_ref(), new.as_ref())
                .await
        };
        let result = self.timed(&slice, pin!(call)).await;
        let keys = self.finish(store, result).await?.map_err(|error| Fault(shorten(&error, 2000)))?;
        Ok(keys.into_iter().map(|key| (key.namespace, key.name)).collect())
    }

    pub async fn normalize(&self, seam: Arc<dyn Seam>, key: &str) -> Result<Option<String>, Fault> {
        let Some(normalizer) = &self.compiled.normalizer else { return Ok(Some(key.into())) };
        let (_slot, slice, mut store) = self.store(seam).await;
        let call = async {
            let instance = self.compiled.pre.instantiate_async(&mut store).await?;
            normalizer.load(&mut store, &instance)?.call_normalize(&mut store, key).await
        };
        let result = self.timed(&slice, pin!(call)).await;
        self.finish(store, result).await
    }

    async fn store(&self, seam: Arc<dyn Seam>) -> (impl Sized, Arc<CpuSlice>, Store<Instance>) {
        let slot = self.instances.acquire().await;
        let slice = Arc::new(CpuSlice::new(&self.share));
        let mut store =
            Store::new(&self.sandbox.engine, Instance { seam, budget: Budget::new(self.memory), wasi: None });
        store.limiter(|instance| &mut instance.budget);
        store.set_hostcall_fuel(BYTES_PER_CALL);
        store.set_epoch_deadline(1);
        let ticked = slice.clone();
        store.epoch_deadline_callback(move |_| Ok(ticked.tick()));
        (slot, slice, store)
    }

    /// Takes the call by reference, since it is large and each wrapper would hold a copy.
    async fn timed<T>(
        &self,
        slice: &CpuSlice,
        call: Pin<&mut impl Future<Output = wasmtime::Result<T>>>,
    ) -> Result<T, Fault> {
        let _ticking = self.sandbox.ticker.keep_ticking();
        let late = |_| {
            Fault(format!(
                "the plugin was stopped: it ran past its time limit of {} (spec.limits.timeout)",
                self.timeout
            ))
        };
        tokio::time::timeout(self.timeout.0, slice.during(call)).await.map_err(late)?.map_err(explain)
    }

    async fn finish<T>(&self, store: Store<Instance>, result: T) -> T {
        let Instance { seam, budget, wasi } = store.into_data();
        self.largest_memory.fetch_max(budget.memory, Ordering::Relaxed);
        for line in wasi.map(|wasi| wasi.output()).unwrap_or_default() {
            seam.call(line).await.ok();
        }
        result
    }
}

fn to_guest(kind: &Kind) -> types::Kind {
    types::Kind { api_version: kind.api_version.clone(), kind: kind.kind.clone() }
}

fn explain(error: wasmtime::Error) -> Fault {
    let cause = shorten(&error.root_cause().to_string(), 2000);
    Fault(if error.is::<Aborted>() {
        format!("the plugin {}{cause}", if cause.starts_with("panicked") { "" } else { "aborted: " })
    } else if error.is::<Exceeded>() {
        format!("the plugin was stopped: {cause}")
    } else if cause.contains("fuel") {
        format!(
            "the plugin was stopped: it passed more than {} to the host at once",
            Size(BYTES_PER_CALL as u64)
        )
    } else if let Some(trap) = error.downcast_ref::<Trap>() {
        let frames =
            error.downcast_ref::<wasmtime::WasmBacktrace>().map_or(&[][..], |backtrace| backtrace.frames());
        let place = frames
            .iter()
            .find_map(|frame| frame.func_name())
            .map(|name| format!(" in {}", shorten(name, 200)));
        format!(
            "the plugin trapped{}: {}",
            place.unwrap_or_default(),
            trap.to_string().trim_start_matches("wasm trap: ")
        )
    } else {
        format!("the plugin was stopped: {cause}")
    })
}
