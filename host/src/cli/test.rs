use std::{
    ffi::OsString, os::unix::process::ExitStatusExt, path::PathBuf, process::ExitCode, sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use include_dir::Dir;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{process::Command, time::timeout};

use super::{
    local_host::{ProjectArgs, StopSignals, WATCH_TIMEOUT, hindrance, narration, started},
    output::tell,
};
use crate::{
    controller::{Archive, PassHooks},
    rollout::Fleet,
    serve::webhooks::Server,
    toolchain::dev::{Applier, ControlPlane, Project},
    util::units::{Size, Span},
};

/// As `env` and `timeout` have it, so that it is not taken for the command's.
pub const TROUBLE: u8 = 125;
const FOLDER: &str = "target/test";
const AWAIT_PLUGIN: Span = Span::seconds(60);
/// For the command after a signal, and for the passes under way after the command.
const AWAIT_END: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = "Exits as COMMAND does, or with 125 if that could not be started.")]
pub struct Args {
    /// Run this component instead of building DIR
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,
    /// Where failed passes are kept [default: target/test/recordings in DIR]
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// Keep failed passes that use Secrets, state or other clusters too. Their files then hold credentials
    #[arg(long)]
    record_sensitive: bool,
    #[command(flatten)]
    project: ProjectArgs,
    /// What to run once the CRDs are served and the plugin is running. KUBECONFIG names the cluster
    #[arg(last = true, required = true, value_name = "COMMAND", help_heading = "Arguments")]
    command: Vec<OsString>,
}

pub async fn main(mut args: Args, template: &'static Dir<'static>) -> Result<ExitCode> {
    args.project.serve_webhooks_on_loopback();
    let dir = &args.project.dir;
    ensure!(dir.is_dir(), "{} is not a directory. The command goes after `--`", dir.display());
    let (project, mut signals) = (args.project.project()?, StopSignals::new()?);
    let recordings = args.record.clone().unwrap_or_else(|| dir.join(FOLDER).join("recordings"));
    let archive = Archive::open(&recordings, Size::mebibytes(256), false, args.record_sensitive)?;
    let receipt = archive.receipt();
    let mut plane = ControlPlane::start()?;
    let result = async {
        let (fleet, _webhooks) = tokio::select! {
            started = start(&args, project, template, &mut plane, archive) => started?,
            signal = signals.next() => return Ok(after_signal(signal.as_raw_value())),
        };
        let code = run(&args.command, &plane, &mut signals).await;
        drop(timeout(AWAIT_END, fleet.drain()).await);
        code
    }
    .await;
    let files = receipt.files().await;
    super::logging::end();
    plane.stop().await;
    if !files.is_empty() {
        let list: String = files.iter().map(|file| format!("\n{}", file.display())).collect();
        tell(format!("These passes failed. `pintle replay FILE` runs one again:{list}"));
    }
    result
}

async fn start(
    Args { plugin, project: args, .. }: &Args,
    mut project: Project,
    template: &'static Dir<'static>,
    plane: &mut ControlPlane,
    archive: Archive,
) -> Result<(Arc<Fleet>, Option<Server>)> {
    let (component, loader) = match plugin {
        Some(file) => (file.clone(), args.loading.loader(None)?),
        None => (args.build(FOLDER, template).await?, args.loader()?),
    };
    let desired = args.desired(&component)?;
    let program = loader.load(desired.request(None)).await?;
    let client = plane.connect(WATCH_TIMEOUT).await?;
    let mut applier = Applier::new(&client);
    for path in &project.changes().crds {
        applier.file(path).await?;
    }
    applier.shipped_crds(&program.manifest).await?;
    applier.await_kinds().await?;
    if args.garbage_collector {
        plane.collect_garbage()?;
    }
    // On stderr, since stdout is the command's.
    let hooks = PassHooks { listener: Some(|pass| tell(narration(pass).trim_end())), archive: Some(archive) };
    let (fleet, server) = args.start(&client, loader, hooks).await?;
    fleet.set(vec![desired]);
    if timeout(AWAIT_PLUGIN.0, started(&fleet)).await.is_err()
        && let Some(reason) = hindrance(&fleet)
    {
        bail!("after {AWAIT_PLUGIN} the plugin is still not running ({reason:?}): the log above says why");
    }
    plane.check()?;
    Ok((fleet, server))
}

async fn run(words: &[OsString], plane: &ControlPlane, signals: &mut StopSignals) -> Result<ExitCode> {
    let (program, arguments) = words.split_first().context("there is no command after `--`")?;
    let mut command = Command::new(program);
    command.args(arguments).env("KUBECONFIG", plane.kubeconfig()).kill_on_drop(true);
    // With these, `pintle` and clients that prefer a pod's account would reach another cluster.
    for variable in
        ["PINTLE_KUBECONFIG", "PINTLE_CONTEXT", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"]
    {
        command.env_remove(variable);
    }
    let mut child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    tokio::select! {
        status = child.wait() => {
            let status = status?;
            Ok(status.code().map_or_else(|| after_signal(status.signal().unwrap_or(0)), |code| (code as u8).into()))
        }
        signal = signals.next() => {
            let id = child.id().and_then(|id| Pid::from_raw(id as i32));
            id.map(|id| kill_process(id, Signal::TERM));
            drop(timeout(AWAIT_END, child.wait()).await);
            Ok(after_signal(signal.as_raw_value()))
        }
    }
}

/// What a shell reports.
fn after_signal(number: i32) -> ExitCode {
    (128 + number as u8).into()
}
