//! The command line: one file per subcommand.

mod abort;
mod approve;
mod build;
mod candidate;
mod crds;
mod dev;
mod diff;
mod explain;
mod inspect;
mod keep;
mod kinds;
mod local_host;
mod logging;
mod new;
mod options;
mod output;
mod promote;
mod pull;
mod push;
mod release;
mod replay;
mod run;
mod runtime;
mod scaffold;
mod status;
mod test;
mod traces;
mod verify;
mod webhook_options;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use include_dir::Dir;

use self::{
    output::{print_verbatim, tell},
    runtime::block_on,
};
use crate::{
    model::CONTRACT,
    sandbox::{Compiler, compiler},
    toolchain::rust::wrapper,
    util::descriptors,
};

/// For commands that tell of passes in their own way.
const WITHOUT_OUTCOMES: &str = "info,pintle::controller::pass::outcomes=off";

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
    Run(Box<run::Args>),
    /// Show what a plugin reconciles, watches and asks for
    Inspect(inspect::Args),
    /// Print a Plugin resource for a plugin, with the RBAC and CRDs that it needs
    Scaffold(scaffold::Args),
    /// Print Pintle's own CustomResourceDefinitions
    Crds,
    /// Show the status of the cluster's Plugins
    Status(status::Args),
    /// Show what is being done about one object, or why nothing is
    Explain(explain::Args),
    /// Show what a plugin would change in the cluster, without changing it
    Diff(diff::Args),
    /// Approve a previewed revision
    Approve(candidate::Args),
    /// End the current step of a rollout
    Promote(candidate::Args),
    /// Roll back the revision that is being rolled out
    Abort(candidate::Args),
    /// Remove a finalizer whose plugin or host was permanently removed
    Release(release::Args),
    /// Push a component to an OCI registry
    Push(push::Args),
    /// Pull a component from an OCI registry
    Pull(pull::Args),
    /// Check a plugin's signature
    Verify(verify::Args),
    /// Start a plugin project
    New(new::Args),
    /// Build a Go operator or Rust plugins into components
    Build(build::Args),
    /// Run a project's plugin on a throwaway cluster, and swap it on every save
    Dev(dev::Args),
    /// Run a command against a throwaway cluster in which a project's plugin is running
    Test(test::Args),
    /// Run a recorded pass again, with no cluster
    Replay(replay::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// The host's own child process.
    #[command(hide = true)]
    Compile { layout: compiler::Layout, compiler: Compiler },
}

pub fn main(template: &'static Dir<'static>) -> ExitCode {
    if let Err(error) = wrapper::serve() {
        return fail(&error, 1);
    }
    descriptors::raise_limit();
    let result = match Cli::parse().command {
        Command::Compile { layout, compiler } => compiler::serve(layout, compiler),
        Command::Run(args) => return run::main(*args).unwrap_or_else(|error| fail(&error, 1)),
        Command::Diff(args) => {
            return quietly(diff::main(args)).unwrap_or_else(|error| fail(&error, diff::TROUBLE));
        }
        Command::Replay(args) => {
            return quietly(replay::main(args)).unwrap_or_else(|error| fail(&error, diff::TROUBLE));
        }
        Command::Dev(args) => logging::start(logging::Format::Text, WITHOUT_OUTCOMES, false, None)
            .and_then(|()| block_on(dev::main(args, template))),
        Command::Test(args) => {
            return logging::start(logging::Format::Text, WITHOUT_OUTCOMES, false, None)
                .and_then(|()| block_on(test::main(args, template)))
                .unwrap_or_else(|error| fail(&error, test::TROUBLE));
        }
        Command::Approve(args) => quietly(approve::main(args)),
        Command::Promote(args) => quietly(promote::main(args)),
        Command::Abort(args) => quietly(abort::main(args)),
        Command::Explain(args) => quietly(explain::main(args)),
        Command::Completions { shell } => completions(shell),
        Command::Inspect(args) => quietly(inspect::main(args)),
        Command::Scaffold(args) => quietly(scaffold::main(args)),
        Command::Status(args) => quietly(status::main(args)),
        Command::Release(args) => quietly(release::main(args)),
        Command::Push(args) => quietly(push::main(args)),
        Command::Pull(args) => quietly(pull::main(args)),
        Command::Verify(args) => quietly(verify::main(args)),
        Command::Crds => crds::main(),
        Command::New(args) => new::main(&args, template),
        Command::Build(args) => build::main(&args, template),
    };
    result.map_or_else(|error| fail(&error, 1), |()| ExitCode::SUCCESS)
}

fn fail(error: &anyhow::Error, code: u8) -> ExitCode {
    tell(format!("error: {error:#}"));
    code.into()
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "pintle", &mut script);
    print_verbatim(&String::from_utf8(script)?)
}

/// For commands that print a result, and so log only warnings.
fn quietly<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    logging::start(logging::Format::Text, "warn", false, None)?;
    block_on(command)
}
