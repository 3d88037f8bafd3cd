//! Connects what a plugin's other crates use to the host: panics, logging and randomness.

#[cfg(pintle_getrandom)]
mod getrandom;
#[cfg(feature = "log")]
mod log;
#[cfg(feature = "tracing")]
mod tracing;

/// How the standard library and jiff begin to say that this target has no clock. `pintle build` looks for more of these
/// messages in a plugin, so no more may stand here.
const NO_CLOCK: [&str; 2] = ["time not implemented on this", "getting the current time in wasm32"];

/// At the start of every call.
pub fn install() {
    // Without WASI there is no stderr, so a panic would be a bare trap.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
        let message = match panic.payload_as_str().unwrap_or("(no message)") {
            message if NO_CLOCK.iter().any(|start| message.starts_with(start)) => {
                "this build has no system clock: use `cx.now()`, or build with `--target wasm32-wasip2`"
            }
            message => message,
        };
        crate::host::log::abort(&format!("panicked{place}: {message}"));
    }));
    install_loggers();
}

pub fn install_loggers() {
    #[cfg(feature = "log")]
    log::install();
    #[cfg(feature = "tracing")]
    tracing::install();
}
