use wasmtime::Trap;

use super::{
    bindings::Aborted,
    limits::{BYTES_PER_CALL, Exceeded},
};
use crate::util::{text::shorten, units::Size};

/// Why a call did not return.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);

pub fn explain(error: wasmtime::Error) -> Fault {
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
        let frames =
            error.downcast_ref::<wasmtime::WasmBacktrace>().map_or(&[][..], |backtrace| backtrace.frames());
        let place = frames
            .iter()
            .find_map(|frame| frame.func_name())
            .map(|name| format!(" in {}", shorten(name, 200)));
        format!(
            "the plugin trapped{}: {}",
            place.unwrap_or_default(),
            trap.to_string().trim_start_matches("wasm trap: ")
        )
    } else {
        format!("the plugin was stopped: {cause}")
    })
}
