//! What `std` would provide, at a fraction of its size.

use core::alloc::{GlobalAlloc, Layout};
use core::arch::wasm32::{memory_grow, unreachable};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const PAGE: usize = 1 << 16;

/// Never frees, since an instance lasts for one call.
struct Bump {
    next: AtomicUsize,
    end: AtomicUsize,
}

#[global_allocator]
static HEAP: Bump = Bump { next: AtomicUsize::new(0), end: AtomicUsize::new(0) };

// SAFETY: there is one thread, and each block is an aligned part of new pages that is handed out once.
unsafe impl GlobalAlloc for Bump {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut start = self.next.load(Relaxed).next_multiple_of(layout.align());
        if start + layout.size() > self.end.load(Relaxed) {
            let pages = layout.size().div_ceil(PAGE);
            match memory_grow(0, pages) {
                usize::MAX => return core::ptr::null_mut(),
                first => start = first * PAGE,
            }
            self.end.store(start + pages * PAGE, Relaxed);
        }
        self.next.store(start + layout.size(), Relaxed);
        start as *mut u8
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unreachable()
}
