//! This target's own `memcmp` goes byte by byte, and every comparison of strings or JSON ends up in it.

/// # Safety
///
/// Both must be readable for `length` bytes.
// Slices must not be compared in here, since that would call this function.
#[cfg_attr(target_arch = "wasm32", unsafe(no_mangle))]
unsafe extern "C" fn memcmp(one: *const u8, other: *const u8, length: usize) -> i32 {
    // SAFETY: every read ends at or before `length`.
    unsafe {
        if length < 8 {
            let differs = (0..length).find(|at| *one.add(*at) != *other.add(*at));
            return differs.map_or(0, |at| i32::from(*one.add(at)) - i32::from(*other.add(at)));
        }
        let word = |bytes: *const u8, at| u64::from_le(bytes.add(at).cast::<u64>().read_unaligned());
        let (mut at, last) = (0, length - 8);
        while at < last && word(one, at) == word(other, at) {
            at += 8;
        }
        // The last word may overlap the one before it.
        let (one, other) = (word(one, at.min(last)), word(other, at.min(last)));
        let first_difference = (one ^ other).trailing_zeros() & 56;
        i32::from((one >> first_difference) as u8) - i32::from((other >> first_difference) as u8)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_byte_that_differs_decides() {
        for (length, at) in (0..20).flat_map(|length| (0..20).map(move |at| (length, at))) {
            let (mut low, mut high) = ([7; 21], [7; 21]);
            (high[at], low[at + 1]) = (200, 255);
            for (one, other) in [(low, high), (high, low)] {
                // SAFETY: the arrays are longer than `length`.
                let result = unsafe { super::memcmp(one.as_ptr(), other.as_ptr(), length) };
                assert_eq!(result.cmp(&0), one[..length].cmp(&other[..length]));
            }
        }
    }
}
