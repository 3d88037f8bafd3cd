//! The host's own memory.

use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// As long as mimalloc waits in a busy process.
const KEPT_FOR: Duration = Duration::from_secs(1);

/// mimalloc gives freed pages back only in the course of later calls, so a host that falls idle after a burst would
/// keep them.
pub async fn return_freed_memory() {
    loop {
        tokio::time::sleep(KEPT_FOR).await;
        // SAFETY: any thread may call this at any time.
        unsafe { libmimalloc_sys::mi_collect(true) };
    }
}
