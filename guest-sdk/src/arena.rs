//! The allocator for an instance that lives for one call. The first allocations come from a block that the
//! instance starts with and are seldom reused, so a small pass never grows its memory, which costs the host two
//! system calls. The rest go to the standard allocator. Nothing is reset between calls, so a reused instance stays
//! sound: it fills the block, and from then on has the standard allocator.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::UnsafeCell,
    ptr,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

const SIZE: usize = 128 << 10;

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ARENA: Arena = Arena::new();

struct Arena {
    block: UnsafeCell<[u8; SIZE]>,
    used: AtomicUsize,
}

// SAFETY: a plugin has one thread.
unsafe impl Sync for Arena {}

impl Arena {
    const fn new() -> Self {
        Self { block: UnsafeCell::new([0; SIZE]), used: AtomicUsize::new(0) }
    }

    fn start(&self) -> *mut u8 {
        self.block.get().cast()
    }

    /// `None` for memory from the standard allocator.
    fn offset_of(&self, memory: *mut u8) -> Option<usize> {
        Some(memory.addr().wrapping_sub(self.start().addr())).filter(|offset| *offset < SIZE)
    }
}

// SAFETY: all live allocations in the block lie below `used`, and a new one starts at or above it. No sum here
// overflows, since a layout's size is at most `isize::MAX` even when rounded up to its alignment.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let used = self.used.load(Relaxed);
        let padding = (self.start().addr() + used).wrapping_neg() & (layout.align() - 1);
        if padding + layout.size() > SIZE - used {
            // SAFETY: the caller's promises are those that `System` asks for.
            return unsafe { System.alloc(layout) };
        }
        self.used.store(used + padding + layout.size(), Relaxed);
        self.start().wrapping_add(used + padding)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        match self.offset_of(memory) {
            Some(offset) if offset + layout.size() == self.used.load(Relaxed) => {
                self.used.store(offset, Relaxed)
            }
            Some(_) => {}
            // SAFETY: what is not in the block came from `System`.
            None => unsafe { System.dealloc(memory, layout) },
        }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(offset) = self.offset_of(memory) else {
            // SAFETY: as in `dealloc`.
            return unsafe { System.realloc(memory, layout, size) };
        };
        if offset + layout.size() == self.used.load(Relaxed) && size <= SIZE - offset {
            self.used.store(offset + size, Relaxed);
            return memory;
        }
        // SAFETY: the caller vouches for `size` with this alignment, and the two allocations are distinct.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(memory, moved, layout.size().min(size));
                self.dealloc(memory, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn allocations_are_aligned_and_keep_their_contents(
            steps in prop::collection::vec((0..4, any::<Index>(), 1..SIZE / 6, 0..8u32), 1..40),
        ) {
            let arena = Box::new(Arena::new());
            let mut live: Vec<(*mut u8, Layout, u8)> = Vec::new();
            // SAFETY: each allocation is used within its layout, and not after it was freed or moved.
            unsafe {
                let holds = |memory, size, mark| std::slice::from_raw_parts(memory, size) == vec![mark; size];
                for ((action, which, size, shift), mark) in steps.into_iter().zip(1..) {
                    let old = (action < 2 && !live.is_empty()).then(|| live.swap_remove(which.index(live.len())));
                    let (memory, align) = match old {
                        None => (arena.alloc(Layout::from_size_align(size, 1usize << shift).unwrap()), 1usize << shift),
                        Some((memory, layout, _)) if action == 0 => {
                            arena.dealloc(memory, layout);
                            continue;
                        }
                        Some((memory, layout, mark)) => {
                            let moved = arena.realloc(memory, layout, size);
                            prop_assert!(holds(moved, layout.size().min(size), mark));
                            (moved, layout.align())
                        }
                    };
                    prop_assert_eq!(memory.addr() % align, 0);
                    memory.write_bytes(mark, size);
                    live.push((memory, Layout::from_size_align(size, align).unwrap(), mark));
                    prop_assert!(live.iter().all(|(memory, layout, mark)| holds(*memory, layout.size(), *mark)));
                }
                live.into_iter().for_each(|(memory, layout, _)| arena.dealloc(memory, layout));
            }
        }
    }
}
