//! What one instance may use.

use wasmtime::{ResourceLimiter, Result, bail};

use crate::util::units::Size;

/// The most that one call or result may carry out of a plugin. A save carries an object twice.
pub const BYTES_PER_CALL: usize = 8 << 20;
const BYTES_PER_PASS: usize = 256 << 20;
pub const MEMORIES_PER_INSTANCE: u32 = 2;
pub const TABLES_PER_INSTANCE: u32 = 4;
pub const MODULES_PER_INSTANCE: u32 = 64;

/// A limit that a plugin ran into.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Exceeded(pub String);

pub struct Budget {
    pub memory_limit: Size,
    /// Summed over the instance's memories and tables.
    pub memory: usize,
    pub passed_out: usize,
}

impl Budget {
    pub fn new(memory_limit: Size) -> Self {
        Self { memory_limit, memory: 0, passed_out: 0 }
    }

    pub fn pass_out(&mut self, bytes: usize) -> Result<()> {
        self.passed_out += bytes;
        if self.passed_out > BYTES_PER_PASS {
            bail!(Exceeded(format!(
                "it passed more than {} to the host in one pass",
                Size(BYTES_PER_PASS as u64)
            )));
        }
        Ok(())
    }

    fn grow(&mut self, bytes: usize) -> Result<bool> {
        let memory = self.memory.saturating_add(bytes);
        if memory > self.memory_limit.bytes() {
            bail!(Exceeded(format!(
                "it needs more memory than its limit of {} (spec.limits.memory)",
                self.memory_limit
            )));
        }
        self.memory = memory;
        Ok(true)
    }
}

impl ResourceLimiter for Budget {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.grow(desired - current)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.grow((desired - current).saturating_mul(size_of::<usize>()))
    }

    // The pool's own bounds, so that they hold without the pool too.

    fn instances(&self) -> usize {
        MODULES_PER_INSTANCE as usize
    }

    fn memories(&self) -> usize {
        MEMORIES_PER_INSTANCE as usize
    }

    fn tables(&self) -> usize {
        TABLES_PER_INSTANCE as usize
    }
}
