use wasmtime::{AsContextMut, Trap, WasmCoreDump};

use super::{
    bindings::Aborted,
    limits::{BYTES_PER_CALL, Exceeded},
};
use crate::util::{text::shorten, units::Size};

/// Why a call did not return.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);

/// Rust's stack is at the start of memory and grows down, so past its end the address wraps around to above this.
const BELOW_THE_STACK: u64 = 0xf000_0000;

#[derive(Debug, thiserror::Error)]
#[error("the stack in the plugin's memory is full")]
struct StackIsFull;

/// A copy or a fill that is out of bounds has no address, so the stack pointer must tell. A small leaf function does not
/// set that pointer, but its loads and stores have one.
pub fn mark_overflow(error: wasmtime::Error, mut store: impl AsContextMut) -> wasmtime::Error {
    let globals = error.downcast_ref::<WasmCoreDump>().map_or(&[][..], WasmCoreDump::globals);
    let values = globals.iter().filter_map(|global| global.get(&mut store).i32());
    let pointers = values.filter(|value| value % 16 == 0).map(|value| value.cast_unsigned().into());
    let is_full = error.downcast_ref() == Some(&Trap::MemoryOutOfBounds)
        && pointers.chain(fault_address(&error)).any(|address| address >= BELOW_THE_STACK);
    if is_full { error.context(StackIsFull) } else { error }
}

pub fn explain(error: &wasmtime::Error, backtrace: &[String]) -> Fault {
    let cause = shorten(&error.root_cause().to_string(), 2000);
    Fault(if error.is::<Aborted>() {
        format!("the plugin {}{cause}", if cause.starts_with("panicked") { "" } else { "aborted: " })
    } else if error.is::<Exceeded>() {
        format!("the plugin was stopped: {cause}")
    } else if cause.contains("fuel") {
        format!(
            "the plugin was stopped: it passed more than {} to the host at once",
            Size(BYTES_PER_CALL as u64)
        )
    } else if let Some(trap) = error.downcast_ref::<Trap>() {
        let innermost =
            backtrace.first().map(|line| line.split_once(" (").map_or(&**line, |(name, _times)| name));
        let place = innermost.map(|name| format!(" in {name}")).unwrap_or_default();
        let text = trap.to_string();
        let cause = text.trim_start_matches("wasm trap: ");
        match *trap == Trap::StackOverflow || error.is::<StackIsFull>() {
            true => format!("the plugin trapped{place}: stack overflow ({cause})"),
            false => format!("the plugin trapped{place}: {cause}"),
        }
    } else {
        format!("the plugin was stopped: {cause}")
    })
}

/// Wasmtime gives it only as text.
fn fault_address(error: &wasmtime::Error) -> Option<u64> {
    error.chain().find_map(|cause| {
        let text = cause.to_string();
        let digits = text.strip_prefix("memory fault at wasm address 0x")?.split(' ').next()?;
        u64::from_str_radix(digits, 16).ok()
    })
}
