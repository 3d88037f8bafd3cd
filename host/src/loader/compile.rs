//! Compiled code: from memory, from the disk cache or from the compiler.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::{
    registry::{DiskCache, Section},
    sandbox::{Compiled, Sandbox, compiler},
};

/// Without it, a host that starts many plugins would hold a second copy of all their code at once.
static READING_CODE: Semaphore = Semaphore::const_new(2);

pub struct CodeCache {
    sandbox: Arc<Sandbox>,
    disk: DiskCache,
    /// By digest, so that a component is compiled once however many want it at once.
    compiled: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Weak<Compiled>>>>>,
}

impl CodeCache {
    pub fn new(sandbox: Arc<Sandbox>, disk: DiskCache) -> Self {
        Self { sandbox, disk, compiled: Mutex::default() }
    }

    pub async fn compile(&self, digest: &str, component: &[u8]) -> anyhow::Result<Arc<Compiled>> {
        let shared = {
            let mut all = self.compiled.lock();
            all.retain(|_, shared| {
                Arc::strong_count(shared) > 1 || shared.try_lock().is_ok_and(|code| code.strong_count() > 0)
            });
            all.entry(digest.into()).or_default().clone()
        };
        let mut shared = shared.lock().await;
        if let Some(compiled) = shared.upgrade() {
            return Ok(compiled);
        }
        let name = format!("{digest}-{}", self.sandbox.fingerprint());
        let (disk, entry) = (self.disk.clone(), name.clone());
        let turn = READING_CODE.acquire().await?;
        let (code, is_new) = match spawn_blocking(move || disk.get(Section::Compiled, &entry)).await? {
            Some(code) => (code, false),
            None => {
                drop(turn);
                (compiler::compile(component, self.sandbox.layout).await?, true)
            }
        };
        let (disk, sandbox) = (self.disk.clone(), self.sandbox.clone());
        let load = move || {
            // SAFETY: the code is fresh from the compiler, or from a cache that only this user can write, where
            // its checksum has just shown it to be what the compiler made for this digest and engine.
            let compiled = unsafe { sandbox.load(&code) }?;
            if is_new {
                disk.put(Section::Compiled, &name, &code);
            }
            anyhow::Ok(Arc::new(compiled))
        };
        let compiled = spawn_blocking(load).await??;
        *shared = Arc::downgrade(&compiled);
        Ok(compiled)
    }
}
