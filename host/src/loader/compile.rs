//! Compiled code: from memory, from the disk cache or from the compiler.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::{
    registry::DiskCache,
    sandbox::{Compiled, MachineCode, Sandbox, compiler},
};

pub struct CodeCache {
    sandbox: Arc<Sandbox>,
    disk: DiskCache,
    shows_progress: bool,
    /// By digest, so that a component is compiled once however many want it at once.
    entries: Mutex<HashMap<String, Arc<Entry>>>,
}

#[derive(Default)]
struct Entry {
    code: tokio::sync::Mutex<Weak<Compiled>>,
    /// During a long compilation.
    percent: Mutex<Option<u8>>,
    /// The names of the plugins that are waiting for it.
    waiting: Mutex<Vec<Weak<str>>>,
}

impl CodeCache {
    pub fn new(sandbox: Arc<Sandbox>, disk: DiskCache, shows_progress: bool) -> Self {
        Self { sandbox, disk, shows_progress, entries: Mutex::default() }
    }

    /// How much is done, if the plugin is waiting for a long compilation.
    pub fn percent(&self, plugin: &str) -> Option<u8> {
        let is_awaited = |entry: &&Arc<Entry>| {
            entry.waiting.lock().iter().filter_map(Weak::upgrade).any(|name| &*name == plugin)
        };
        self.entries.lock().values().filter(is_awaited).filter_map(|entry| *entry.percent.lock()).min()
    }

    pub async fn compile(
        &self,
        plugin: &str,
        digest: &str,
        component: &[u8],
    ) -> anyhow::Result<Arc<Compiled>> {
        let (entry, plugin) = (self.entry(digest), Arc::<str>::from(plugin));
        {
            let mut waiting = entry.waiting.lock();
            waiting.retain(|name| name.strong_count() > 0);
            waiting.push(Arc::downgrade(&plugin));
        }
        let mut shared = entry.code.lock().await;
        *entry.percent.lock() = None;
        if let Some(compiled) = shared.upgrade() {
            return Ok(compiled);
        }
        let name = self.name(digest);
        let (disk, sandbox, own) = (self.disk.clone(), self.sandbox.clone(), name.clone());
        let compiled = match spawn_blocking(move || load_cached(&sandbox, &disk, &own)).await? {
            Some(compiled) => compiled?,
            None => {
                let code = self.run_compiler(&plugin, &entry, component).await?;
                let (disk, sandbox) = (self.disk.clone(), self.sandbox.clone());
                spawn_blocking(move || {
                    // SAFETY: the code is fresh from the compiler.
                    let copied = unsafe { sandbox.load(MachineCode::Bytes(&code)) }?;
                    disk.put_code(&name, &code);
                    load_cached(&sandbox, &disk, &name).unwrap_or(Ok(copied))
                })
                .await??
            }
        };
        let compiled = Arc::new(compiled);
        *shared = Arc::downgrade(&compiled);
        Ok(compiled)
    }

    /// Keeps its code from being trimmed out of the disk cache.
    pub fn keep(&self, digest: &str) {
        self.disk.touch_code(&self.name(digest));
    }

    fn name(&self, digest: &str) -> String {
        format!("{digest}-{}", self.sandbox.fingerprint())
    }

    fn entry(&self, digest: &str) -> Arc<Entry> {
        let mut all = self.entries.lock();
        all.retain(|_, entry| {
            Arc::strong_count(entry) > 1 || entry.code.try_lock().is_ok_and(|code| code.strong_count() > 0)
        });
        all.entry(digest.into()).or_default().clone()
    }

    async fn run_compiler(&self, plugin: &str, entry: &Entry, component: &[u8]) -> anyhow::Result<Vec<u8>> {
        let bar = if self.shows_progress { ProgressBar::new(100) } else { ProgressBar::hidden() };
        let bar = bar
            .with_style(ProgressStyle::with_template("compiling {wide_bar} {percent}%")?)
            .with_finish(ProgressFinish::AndClear);
        let report = |percent| {
            if entry.percent.lock().replace(percent).is_none() {
                tracing::info!(plugin, bytes = component.len(), "compiling a large plugin");
            }
            bar.set_position(percent.into());
        };
        compiler::compile(component, self.sandbox.layout, self.sandbox.compiler, report).await
    }
}

fn load_cached(sandbox: &Sandbox, disk: &DiskCache, name: &str) -> Option<anyhow::Result<Compiled>> {
    let path = disk.code(name)?;
    // SAFETY: only this user can write the cache, where the checksum has just shown the file to be what the compiler
    // made for this digest and engine. Entries are replaced, and never changed in place.
    let loaded = unsafe { sandbox.load(MachineCode::File(&path)) };
    // Another host may have trimmed it away meanwhile.
    (loaded.is_ok() || path.exists()).then_some(loaded)
}
