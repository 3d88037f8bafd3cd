//! The custom backend of getrandom 0.3 and 0.4, which `pintle build` selects unless the plugin has chosen one.

use std::num::NonZeroI32;

/// The error type stands for getrandom's, which wraps that number in both versions.
#[unsafe(no_mangle)]
unsafe fn __getrandom_v03_custom(destination: *mut u8, length: usize) -> Result<(), NonZeroI32> {
    for start in (0..length).step_by(8) {
        let bytes = crate::host::random::next().to_le_bytes();
        // SAFETY: getrandom passes `length` bytes that may be written.
        unsafe { destination.add(start).copy_from_nonoverlapping(bytes.as_ptr(), (length - start).min(8)) };
    }
    Ok(())
}
