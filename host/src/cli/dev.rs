use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use include_dir::Dir;

use super::{
    local_host::{POLL, ProjectArgs, StopSignals, WATCH_TIMEOUT, narration, started},
    output::{print, tell},
};
use crate::{
    cluster,
    controller::PassHooks,
    loader::{Loader, Program},
    rollout::{Desired, Fleet},
    toolchain::{
        dev::{Applier, Changes, ControlPlane, Project},
        output, rust,
    },
};

const AWAIT_PLUGIN: Duration = Duration::from_secs(20);
/// A Rust build waits here until the cluster has its CRDs, and then moves up to where the host looks.
const STAGED: &str = "target/dev/staged";
const RUNNING: &str = "target/dev";

#[derive(clap::Args)]
#[command(
    after_help = "The plugin's own CRDs are applied, and the YAML in crds/ and samples/, or for Go in config/samples/."
)]
pub struct Args {
    /// Use this kubeconfig context instead of a throwaway cluster. What is applied stays there
    #[arg(long, value_name = "NAME", conflicts_with = "garbage_collector")]
    context: Option<String>,
    /// The file that has the context [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, value_name = "FILE", requires = "context")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectArgs,
}

pub async fn main(mut args: Args, template: &'static Dir<'static>) -> Result<()> {
    // Any other cluster may be unable to reach this machine, and would then refuse what the webhooks match.
    if args.context.is_none() {
        args.project.serve_webhooks_on_loopback();
    }
    let (project, mut signals) = (args.project.project()?, StopSignals::new()?);
    let mut plane = args.context.is_none().then(ControlPlane::start).transpose()?;
    let mut fleet = None;
    let result = tokio::select! {
        result = develop(&args, project, template, plane.as_mut(), &mut fleet) => result,
        _ = signals.next() => Ok(()),
    };
    if let Some(plane) = plane {
        super::logging::end();
        plane.stop().await;
    } else if let Some(fleet) = fleet.filter(|fleet| fleet.has_webhooks()) {
        // Its webhooks must not stay registered.
        fleet.set(Vec::<Desired>::new());
        drop(tokio::time::timeout(AWAIT_PLUGIN, fleet.drain()).await);
    }
    result
}

async fn develop(
    Args { context, kubeconfig, project: args }: &Args,
    mut project: Project,
    template: &'static Dir<'static>,
    mut plane: Option<&mut ControlPlane>,
    running: &mut Option<Arc<Fleet>>,
) -> Result<()> {
    follow_sources(args, &mut project).await;
    let Changes { mut crds, mut samples, .. } = project.changes();
    let built = args.build(STAGED, template).await?;
    let client = match &mut plane {
        Some(plane) => {
            let client = plane.connect(WATCH_TIMEOUT).await?;
            tell(format!(
                "A throwaway cluster is up. In another terminal:\nexport KUBECONFIG={}",
                plane.link_kubeconfig(&args.dir)?.display()
            ));
            client
        }
        None => cluster::connect(kubeconfig.as_deref(), context.as_deref(), WATCH_TIMEOUT).await?,
    };
    let (loader, mut applier) = (args.loader()?, Applier::new(&client));
    apply(&mut applier, &mut crds).await;
    let (component, program) = install(args, &built, &loader, &mut applier).await?;
    if let Some(plane) = plane.as_mut().filter(|_| args.garbage_collector) {
        applier.await_kinds().await?;
        plane.collect_garbage()?;
    }
    // Samples should meet the webhooks, so they wait for those.
    let has_webhooks = program.as_ref().is_some_and(|program| program.manifest.has_webhooks());
    if !has_webhooks {
        apply(&mut applier, &mut samples).await;
    }
    let hooks = PassHooks { listener: Some(|pass| drop(print(&narration(pass)))), archive: None };
    let (fleet, server) = args.start(&client, loader, hooks).await?;
    let fleet = running.insert(fleet);
    if has_webhooks && server.is_none() {
        tell("warning: with --context, the plugin's webhooks are served only if you pass --webhook-listen");
    }
    fleet.set(vec![args.desired(&component)?]);
    if has_webhooks {
        drop(tokio::time::timeout(AWAIT_PLUGIN, started(fleet)).await);
        apply(&mut applier, &mut samples).await;
    }
    tell(format!("Watching {} for changes. Ctrl-C stops.", args.dir.display()));
    let mut _kept = program;
    loop {
        tokio::time::sleep(POLL).await;
        plane.iter_mut().try_for_each(|plane| plane.check())?;
        let changes = project.changes();
        if changes.is_empty() {
            continue;
        }
        crds.extend(changes.crds);
        apply(&mut applier, &mut crds).await;
        if changes.code {
            // The host notices the new file and swaps it in.
            match args.build(STAGED, template).await {
                Ok(_) if args.is_go() => {}
                Ok(built) => _kept = install(args, &built, &fleet.host.loader, &mut applier).await?.1,
                Err(error) => tell(format!("error: {error:#}. The last good build keeps running")),
            }
            follow_sources(args, &mut project).await;
        }
        // After the build, whose CRDs they may need.
        samples.extend(changes.samples);
        apply(&mut applier, &mut samples).await;
    }
}

/// Applies a build's CRDs, and returns the file to run. While the program is kept, the host need not compile it again.
/// If there is none, the host will say why.
async fn install(
    args: &ProjectArgs,
    built: &Path,
    loader: &Loader,
    applier: &mut Applier,
) -> Result<(PathBuf, Option<Arc<Program>>)> {
    let program = loader.load(args.desired(built)?.request(None)).await.ok();
    if args.is_go() {
        return Ok((built.into(), program));
    }
    if let Some(program) = &program {
        report(applier.shipped_crds(&program.manifest).await);
    }
    let component = args.dir.join(RUNNING).join(built.file_name().unwrap_or_default());
    output::write(&component, &std::fs::read(built)?)?;
    Ok((component, program))
}

/// If cargo cannot tell them, the build says why, and the known ones stay.
async fn follow_sources(args: &ProjectArgs, project: &mut Project) {
    let (dir, options) = (args.dir.clone(), args.languages.rust);
    if !args.is_go()
        && let Ok(Ok(sources)) = tokio::task::spawn_blocking(move || rust::sources(&dir, options)).await
    {
        project.follow(sources);
    }
}

/// A bad file is reported and stays in `pending`, since a change to another file may mend it.
async fn apply(applier: &mut Applier, pending: &mut BTreeSet<PathBuf>) {
    for path in std::mem::take(pending).into_iter().filter(|path| path.exists()) {
        let applied = applier.file(&path).await;
        pending.extend(applied.is_err().then_some(path));
        report(applied);
    }
}

fn report(applied: Result<Vec<String>>) {
    match applied {
        Ok(objects) => objects.iter().for_each(|object| tell(format!("Applied {object}"))),
        Err(error) => tell(format!("error: {error:#}")),
    }
}
