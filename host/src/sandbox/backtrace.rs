//! The functions that a plugin was in when it crashed.

use std::num::NonZeroUsize;

use wasmtime::WasmBacktrace;

use crate::util::text::shorten;

/// About ten of them may be the panic's own.
pub const MOST_FRAMES: Option<NonZeroUsize> = NonZeroUsize::new(48);
const LONGEST_NAME: usize = 200;
/// Whatever is inside one of these only reports the panic.
const PANIC_ENTRIES: [&str; 3] = ["core::panicking::", "std::panicking::", "std::rt::begin_panic"];

/// The innermost first. Empty if the component has no names.
pub fn of(error: &wasmtime::Error) -> Vec<String> {
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    readable(frames.iter().filter_map(|frame| frame.func_name()))
}

fn readable<'a>(symbols: impl Iterator<Item = &'a str>) -> Vec<String> {
    // Cut first, since a plugin chooses how long a name is.
    let demangle = |symbol| format!("{:#}", rustc_demangle::demangle(&shorten(symbol, 10 * LONGEST_NAME)));
    let names: Vec<_> = symbols.map(|symbol| shorten(&demangle(symbol), LONGEST_NAME)).collect();
    let is_entry = |name: &String| PANIC_ENTRIES.iter().any(|entry| name.starts_with(entry));
    let own = &names[names.iter().rposition(is_entry).map_or(0, |entry| entry + 1)..];
    let line = |run: &[String]| match run.len() {
        1 => run[0].clone(),
        times => format!("{} ({times} times)", run[0]),
    };
    own.chunk_by(PartialEq::eq).map(line).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_demangled_and_the_panics_own_frames_and_repeats_are_left_out() {
        let symbols = [
            "abort",
            "_ZN3std9panicking20rust_panic_with_hook17h0123456789abcdefE",
            "_RNvNtCs1234_4core9panicking9panic_fmt",
            "_ZN4site4walk17h0123456789abcdefE",
            "_ZN4site4walk17h0123456789abcdefE",
            "main.(*Reconciler).Reconcile",
        ];
        assert_eq!(
            super::readable(symbols.into_iter()),
            ["site::walk (2 times)", "main.(*Reconciler).Reconcile"]
        );
    }
}
