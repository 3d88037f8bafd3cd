//! The one wasmtime engine, its instance pool, and the threads that plugins run on.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
    thread::{self, Thread},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use tokio::{runtime::Handle, sync::Semaphore};
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig, Strategy,
    component::{Component, HasSelf, InstancePre, Linker},
};

use super::{
    backtrace::MOST_FRAMES,
    bindings::{
        Instance, Operator,
        exports::pintle::controller::{controllers, mapper, normalizer, reconciler, webhooks},
    },
    limits::{MEMORIES_PER_INSTANCE, MODULES_PER_INSTANCE, TABLES_PER_INSTANCE},
};
use crate::{model::CONTRACT, util::units::Size};

/// Instances at once, over all plugins. Each revision reserves its share, so none can take another's.
pub const SLOTS: u32 = 2048;

const WARM_SLOTS: u32 = 32;

/// Go puts every function in its table.
const TABLE_ELEMENTS: usize = 500_000;
const INSTANCE_BYTES: usize = (1 << 20) + 32 * TABLE_ELEMENTS;

pub(super) const TICK: Duration = Duration::from_millis(4);

/// How linear memory is laid out, which compiled code depends on.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Layout {
    /// Terabytes of address space, reserved up front, so that code needs no bounds checks.
    Pooled,
    /// For machines that cap address space.
    OnDemand,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Compiler {
    Optimising,
    /// Many times quicker, and its code is slower. For a build that is replaced at the next save.
    Baseline,
}

impl Layout {
    pub fn config(self, compiler: Compiler) -> Config {
        let mut config = Config::new();
        config
            .strategy(if compiler == Compiler::Baseline { Strategy::Winch } else { Strategy::Cranelift })
            .wasm_backtrace_max_frames(MOST_FRAMES)
            // Only a handle on the instance's globals, which tell a stack overflow.
            .coredump_on_trap(true)
            .epoch_interruption(true)
            .wasm_memory64(false)
            .native_unwind_info(false)
            .generate_address_map(false);
        if self == Self::OnDemand {
            config.memory_reservation(0).memory_reservation_for_growth(4 << 20).memory_guard_size(64 << 10);
        }
        config
    }
}

pub struct Sandbox {
    pub(super) engine: Engine,
    pub layout: Layout,
    pub compiler: Compiler,
    linker: Linker<Instance>,
    pub(super) slots: Arc<Semaphore>,
    pub(super) ticker: Ticker,
    /// Plugins run here, and never on the threads that serve watches, Leases and health.
    pub runtime: Handle,
    pub(super) threads: usize,
    /// Into any plugin, so far.
    pub(super) calls: Arc<AtomicU64>,
}

/// What [`super::compiler::compile`] returned.
pub enum MachineCode<'a> {
    Bytes(&'a [u8]),
    /// It is mapped, so only the pages that run take memory, and the kernel can drop those.
    File(&'a Path),
}

/// A component that has been checked against the contract.
pub struct Compiled {
    pub(super) pre: InstancePre<Instance>,
    pub(super) reconciler: reconciler::GuestIndices,
    pub(super) mapper: Option<mapper::GuestIndices>,
    pub(super) normalizer: Option<normalizer::GuestIndices>,
    pub(super) controllers: Option<controllers::GuestIndices>,
    pub(super) webhooks: Option<webhooks::GuestIndices>,
}

impl Compiled {
    pub fn can_map(&self) -> bool {
        self.mapper.is_some()
    }

    pub fn has_controllers(&self) -> bool {
        self.controllers.is_some()
    }

    /// What an instance takes before any of its code has run.
    pub fn initial_memory(&self) -> Size {
        let pages = self.pre.component().resources_required().and_then(|needs| needs.max_initial_memory_size);
        Size(pages.unwrap_or(0).saturating_mul(64 << 10))
    }

    pub fn has_webhooks(&self) -> bool {
        self.webhooks.is_some()
    }
}

impl Sandbox {
    /// Its threads last as long as the process.
    pub fn new(compiler: Compiler) -> Result<Arc<Self>> {
        let pooled = Engine::new(
            Layout::Pooled.config(compiler).allocation_strategy(InstanceAllocationStrategy::Pooling(pool())),
        );
        let (engine, layout) = match pooled {
            Ok(engine) => (engine, Layout::Pooled),
            Err(error) => {
                tracing::info!(%error, "cannot reserve the instance pool; allocating instances on demand");
                (Engine::new(&Layout::OnDemand.config(compiler))?, Layout::OnDemand)
            }
        };
        let mut linker = Linker::new(&engine);
        Operator::add_to_linker::<_, HasSelf<_>>(&mut linker, |instance| instance)?;
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;

        // Two at least, so that a plugin that spins leaves one for its neighbours.
        let threads = thread::available_parallelism().map_or(2, usize::from).clamp(2, 16);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("plugin")
            .enable_all()
            .build()?;
        let runtime = Box::leak(Box::new(runtime)).handle().clone();
        let ticker = Ticker::start(engine.clone()).context("starting the epoch thread")?;
        Ok(Arc::new(Self {
            engine,
            layout,
            compiler,
            linker,
            slots: Arc::new(Semaphore::new(SLOTS as usize)),
            ticker,
            runtime,
            threads,
            calls: Arc::default(),
        }))
    }

    /// Differs between engines that cannot run each other's compiled code.
    pub fn fingerprint(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    /// # Safety
    ///
    /// `code` must be unchanged, and stay so while it is loaded. It runs as native code.
    pub unsafe fn load(&self, code: MachineCode) -> Result<Compiled> {
        // SAFETY: the caller vouches for `code`.
        let component = unsafe {
            match code {
                MachineCode::Bytes(bytes) => Component::deserialize(&self.engine, bytes)?,
                MachineCode::File(path) => match Component::deserialize_file(&self.engine, path) {
                    Ok(component) => component,
                    // A volume that is mounted `noexec` lets no code be mapped.
                    Err(_) => Component::deserialize(&self.engine, std::fs::read(path)?)?,
                },
            }
        };
        let r#type = component.component_type();
        let exports: Vec<_> = r#type.exports(&self.engine).map(|(name, _)| name).collect();
        let exported = |interface: &str| {
            exports.iter().any(|name| name.starts_with(&format!("pintle:controller/{interface}@")))
        };
        if !exported("reconciler") {
            bail!(
                "it is a component, but not a Pintle plugin: it does not export pintle:controller/reconciler (it exports {exports:?})"
            );
        }
        let unfit = |error: wasmtime::Error| {
            let built_for = exports
                .iter()
                .find(|name| name.starts_with("pintle:controller/"))
                .and_then(|name| name.split_once('@'));
            let built_for = built_for.map_or("", |(_, version)| version);
            anyhow!(
                "it was built for pintle:controller@{built_for} and does not fit this host, which implements {CONTRACT}: {error:#}"
            )
        };
        let pre = self.linker.instantiate_pre(&component).map_err(unfit)?;
        Ok(Compiled {
            reconciler: reconciler::GuestIndices::new(&pre).map_err(unfit)?,
            mapper: exported("mapper").then(|| mapper::GuestIndices::new(&pre)).transpose().map_err(unfit)?,
            normalizer: exported("normalizer")
                .then(|| normalizer::GuestIndices::new(&pre))
                .transpose()
                .map_err(unfit)?,
            controllers: exported("controllers")
                .then(|| controllers::GuestIndices::new(&pre))
                .transpose()
                .map_err(unfit)?,
            webhooks: exported("webhooks")
                .then(|| webhooks::GuestIndices::new(&pre))
                .transpose()
                .map_err(unfit)?,
            pre,
        })
    }
}

fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(SLOTS).total_stacks(SLOTS);
    pool.max_core_instances_per_component(MODULES_PER_INSTANCE)
        .total_core_instances(SLOTS * MODULES_PER_INSTANCE);
    pool.max_memories_per_component(MEMORIES_PER_INSTANCE).total_memories(SLOTS * MEMORIES_PER_INSTANCE);
    pool.max_tables_per_component(TABLES_PER_INSTANCE)
        .total_tables(SLOTS * TABLES_PER_INSTANCE)
        .table_elements(TABLE_ELEMENTS);
    // An instance has a record of 32 bytes for each function in a table. Only those that are used take memory.
    pool.max_core_instance_size(INSTANCE_BYTES).max_component_instance_size(INSTANCE_BYTES);
    pool.max_tables_per_module(TABLES_PER_INSTANCE).max_memory_size(2 << 30);
    // A slot that has been used keeps memory, and each new component takes fresh slots until this many have been.
    pool.max_unused_warm_slots(WARM_SLOTS);
    // Up to one page of a table is simply zeroed; for more, wasmtime would first ask the kernel what is dirty.
    pool.table_keep_resident(4096);
    // Rewriting the pages that a pass dirtied is far cheaper than unmapping them and faulting them in again.
    // Only Linux 6.7 and later can say which those are. A pass in Rust dirties a few, and one in Go hundreds.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Yes).linear_memory_keep_resident(4 << 20);
    }
    pool
}

/// Advances the epoch, which is what interrupts a running instance. An OS thread, so that it needs no free
/// worker; it sleeps while nothing runs.
pub(super) struct Ticker {
    running: Arc<AtomicUsize>,
    thread: Thread,
}

pub(super) struct Ticking<'a>(&'a Ticker);

impl Ticker {
    fn start(engine: Engine) -> std::io::Result<Self> {
        let running = Arc::new(AtomicUsize::new(0));
        let count = running.clone();
        let tick = move || {
            loop {
                thread::sleep(TICK);
                engine.increment_epoch();
                if count.load(Ordering::Acquire) == 0 {
                    thread::park();
                }
            }
        };
        Ok(Self {
            running,
            thread: thread::Builder::new().name("epoch".into()).spawn(tick)?.thread().clone(),
        })
    }

    pub fn keep_ticking(&self) -> Ticking<'_> {
        if self.running.fetch_add(1, Ordering::AcqRel) == 0 {
            self.thread.unpark();
        }
        Ticking(self)
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Ordering::AcqRel);
    }
}
