use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, bail};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    options::{self, LoaderArgs},
    output::{lines, print, tell},
};
use crate::{
    cluster::{self, Client},
    controller::{Pass, PassHooks},
    model::source::Settings,
    rollout::{Fleet, Host, files},
    sandbox::Outcome,
    toolchain::{
        dev::{ControlPlane, Project},
        rust::{self, Profile},
    },
};

const POLL: Duration = Duration::from_millis(200);
const WATCH_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's project. The YAML in its crds/ and samples/ is applied
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Use this kubeconfig context instead of a throwaway cluster. What is applied stays there
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The file that has the context [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, value_name = "FILE", requires = "context")]
    kubeconfig: Option<PathBuf>,
    /// The plugin's settings: a JSON or YAML object, or @FILE
    #[arg(long, value_name = "OBJECT")]
    settings: Option<String>,
    #[command(flatten)]
    loading: LoaderArgs,
}

pub async fn main(args: Args) -> Result<()> {
    let settings = options::settings(args.settings.as_deref())?;
    let (mut terminate, mut interrupt, mut hang_up) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?);
    let mut plane = args.context.is_none().then(ControlPlane::start).transpose()?;
    let result = tokio::select! {
        result = develop(&args, settings, plane.as_mut()) => result,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        _ = hang_up.recv() => Ok(()),
    };
    if let Some(plane) = plane {
        plane.stop().await;
    }
    result
}

async fn develop(args: &Args, settings: Settings, plane: Option<&mut ControlPlane>) -> Result<()> {
    let mut project = Project::new(&args.dir);
    let manifests = project.changes().manifests;
    let mut desired = files::bare(&build(&args.dir).await?)?;
    desired.plugin.spec.settings = settings;
    let client = match plane {
        Some(plane) => {
            let client = plane.connect(WATCH_TIMEOUT).await?;
            tell(format!(
                "A throwaway cluster is up. In another terminal:\nexport KUBECONFIG={}",
                plane.link_kubeconfig(&args.dir)?.display()
            ));
            client
        }
        None => cluster::connect(args.kubeconfig.as_deref(), args.context.as_deref(), WATCH_TIMEOUT).await?,
    };
    apply(&client, &manifests).await;

    let host = Host {
        lease: None,
        client: client.clone(),
        loader: args.loading.loader(None)?,
        namespaces: None,
        roots: args.loading.registries.roots()?,
        review_interval: WATCH_TIMEOUT,
        leading: tokio::sync::watch::channel(true).1,
    };
    let fleet = Fleet::new(host, PassHooks { listener: Some(narrate), archive: None });
    fleet.set(vec![desired]);
    tell(format!("Watching {} for changes. Ctrl-C stops.", args.dir.display()));
    loop {
        tokio::time::sleep(POLL).await;
        let changes = project.changes();
        apply(&client, &changes.manifests).await;
        // The host notices the new file and swaps it in.
        if changes.code
            && let Err(error) = build(&args.dir).await
        {
            tell(format!("error: {error:#}. The last good build keeps running"));
        }
    }
}

async fn build(dir: &Path) -> Result<PathBuf> {
    let own = dir.to_owned();
    match <[_; 1]>::try_from(
        tokio::task::spawn_blocking(move || rust::build(&own, None, Profile::Release)).await??,
    ) {
        Ok([component]) => Ok(component),
        Err(several) => bail!("{} holds {} plugins: name the directory of one", dir.display(), several.len()),
    }
}

/// A bad file is reported, and tried again when it is next saved.
async fn apply(client: &Client, manifests: &[PathBuf]) {
    for path in manifests {
        match Project::apply(client, path).await {
            Ok(objects) => objects.iter().for_each(|object| tell(format!("Applied {object}"))),
            Err(error) => tell(format!("error: {error:#}")),
        }
    }
}

fn narrate(pass: &Pass) {
    let wrote = if pass.writes.is_empty() { "no writes".into() } else { pass.writes.join(", ") };
    let end = if *pass.outcome == Outcome::Done { String::new() } else { format!(" | {}", pass.outcome) };
    let line = format!("{} | {} | {wrote} | {:.1?}{end}", pass.key, pass.woken_by(), pass.took);
    print(&lines([line])).ok();
}
