//! Warnings about what passes `cargo test` and then does not work in a plugin.

use super::{cargo::Dependency, options::Target};

pub fn on_dependencies(all: &[Dependency], target: Target) -> impl Iterator<Item = &'static str> {
    let features =
        |name| all.iter().find(|one| one.name == name && one.kind.is_none()).map(|one| &one.features);
    let has_any = |name, wanted: &[&str]| {
        features(name).is_some_and(|features| features.iter().any(|feature| wanted.contains(&&**feature)))
    };
    let is_unconnected = |name| {
        features(name).is_some() && features("pintle-sdk").is_some() && !has_any("pintle-sdk", &[name])
    };
    let lacks_randomness = target == Target::Bare
        && has_any("uuid", &["v4", "v7"])
        && !has_any("uuid", &["rng-getrandom", "rng-rand"]);
    [
        (
            is_unconnected("tracing"),
            "tracing reaches the host's log only with pintle-sdk's feature \"tracing\"",
        ),
        (is_unconnected("log"), "log reaches the host's log only with pintle-sdk's feature \"log\""),
        (lacks_randomness, "uuid needs its feature \"rng-getrandom\""),
    ]
    .into_iter()
    .filter_map(|(applies, advice)| applies.then_some(advice))
}

/// The linker keeps a message of the standard library's, or jiff's, only if the code that has it can be reached.
pub fn on_code(module: &[u8], target: Target) -> impl Iterator<Item = &'static str> {
    let clock = "it may read the system clock, which would panic: use `cx.now()`, or --target wasm32-wasip2";
    let printing = "what it prints with println! is lost: log it, or use --target wasm32-wasip2";
    let has = |mark: &str| target == Target::Bare && memchr::memmem::find(module, mark.as_bytes()).is_some();
    let reads_clock = has("time not implemented on this platform")
        || has("getting the current time in wasm32-unknown-unknown");
    [reads_clock.then_some(clock), has("failed printing to ").then_some(printing)].into_iter().flatten()
}
