//! The command line: one file per subcommand.

mod approve;
mod build;
mod crds;
mod dev;
mod diff;
mod inspect;
mod logging;
mod new;
mod options;
mod pull;
mod push;
mod release;
mod replay;
mod run;
mod scaffold;
mod status;
mod traces;
mod verify;

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::{model::CONTRACT, sandbox::compiler};

/// Runs Kubernetes controllers as WebAssembly components.
#[derive(Parser)]
#[command(name = "pintle", version = format!("{} (contract {CONTRACT})", env!("CARGO_PKG_VERSION")).leak() as &str)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run plugin files, or the cluster's Plugin resources
    Run(run::Args),
    /// Show what a plugin reconciles, watches and asks for
    Inspect(inspect::Args),
    /// Print a Plugin resource for a plugin, with the RBAC and CRDs that it needs
    Scaffold(scaffold::Args),
    /// Print Pintle's own CustomResourceDefinitions
    Crds,
    /// Show how the cluster's Plugins stand
    Status(status::Args),
    /// Show what a plugin would change in the cluster, without changing it
    Diff(diff::Args),
    /// Let a previewed revision go ahead
    Approve(approve::Args),
    /// Remove a finalizer whose plugin or host is gone for good
    Release(release::Args),
    /// Push a component to an OCI registry
    Push(push::Args),
    /// Pull a component from an OCI registry
    Pull(pull::Args),
    /// Check a plugin's signature
    Verify(verify::Args),
    /// Start a plugin project
    New(new::Args),
    /// Build Rust plugins into components
    Build(build::Args),
    /// Run a project's plugin on a throwaway cluster, and swap it on every save
    Dev(dev::Args),
    /// Run a recorded pass again, with no cluster
    Replay(replay::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// The host's own child process.
    #[command(hide = true)]
    Compile { layout: compiler::Layout },
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Compile { layout } => compiler::serve(layout),
        Command::Run(args) => return run::main(args).unwrap_or_else(|error| fail(&error, 1)),
        Command::Diff(args) => {
            return quietly(diff::main(args)).unwrap_or_else(|error| fail(&error, diff::TROUBLE));
        }
        Command::Replay(args) => {
            return quietly(replay::main(args)).unwrap_or_else(|error| fail(&error, diff::TROUBLE));
        }
        Command::Dev(args) => {
            logging::start(logging::Format::Text, "info,pintle::controller::pass::outcomes=off", None)
                .and_then(|()| block_on(dev::main(args)))
        }
        Command::Approve(args) => quietly(approve::main(args)),
        Command::Completions { shell } => completions(shell),
        Command::Inspect(args) => quietly(inspect::main(args)),
        Command::Scaffold(args) => quietly(scaffold::main(args)),
        Command::Status(args) => quietly(status::main(args)),
        Command::Release(args) => quietly(release::main(args)),
        Command::Push(args) => quietly(push::main(args)),
        Command::Pull(args) => quietly(pull::main(args)),
        Command::Verify(args) => quietly(verify::main(args)),
        Command::Crds => crds::main(),
        Command::New(args) => new::main(&args),
        Command::Build(args) => build::main(&args),
    };
    result.map_or_else(|error| fail(&error, 1), |()| ExitCode::SUCCESS)
}

fn fail(error: &anyhow::Error, code: u8) -> ExitCode {
    eprintln!("error: {error:#}");
    code.into()
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "pintle", &mut script);
    print(&String::from_utf8(script)?)
}

/// For commands that print a result, and so log only warnings.
fn quietly<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    logging::start(logging::Format::Text, "warn", None)?;
    block_on(command)
}

fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 8);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("host")
        .enable_all()
        .build()?;
    runtime.spawn(crate::allocator::return_freed_memory());
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    result
}

/// Writes a result to stdout. A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
