//! The Pintle host. `docs/architecture.md` says how the modules stack.

mod allocator;
mod capability;
mod cli;
mod cluster;
mod controller;
mod dev;
mod model;
mod registry;
mod rollout;
mod sandbox;
mod serve;

fn main() -> std::process::ExitCode {
    cli::main()
}
