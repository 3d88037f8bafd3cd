//! The Pintle host. `docs/architecture.md` says how the modules stack.
//!
//! This is no API. The binary is apart from it only so that an edit to the SDK, which the binary carries, does not
//! recompile the host.

// They would bypass the escaping in `cli::output`.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod allocator;
mod capability;
mod cli;
mod cluster;
mod controller;
mod json;
#[cfg(test)]
mod layering_tests;
mod loader;
mod model;
mod registry;
mod rollout;
mod sandbox;
mod seam;
mod serve;
mod toolchain;
mod util;

#[doc(hidden)]
pub use cli::main;

/// Property tests run from a fixed seed, so a failure can be repeated.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x70696e746c65);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
