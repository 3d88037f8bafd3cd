use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use include_dir::Dir;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    options::{self, LoaderArgs},
    output::{lines, print, tell},
    webhook_options::WebhookArgs,
};
use crate::{
    cluster::{self, Client},
    controller::{Pass, PassHooks},
    model::{source::Settings, status::Reason},
    rollout::{Fleet, Host, files},
    sandbox::Outcome,
    serve::webhooks::Server,
    toolchain::{
        dev::{ControlPlane, Project},
        go,
        rust::Profile,
    },
};

const AWAIT_PLUGIN: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(200);
const WATCH_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's project. The YAML in its crds/ and samples/ is applied, or for Go its CRDs and config/samples/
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
    #[command(flatten)]
    webhooks: WebhookArgs,
    #[command(flatten)]
    go: go::Options,
}

pub async fn main(mut args: Args, template: &'static Dir<'static>) -> Result<()> {
    // Any other cluster may be unable to reach this machine, and would then refuse what the webhooks match.
    if args.context.is_none() {
        args.webhooks.webhook_listen.get_or_insert(([127, 0, 0, 1], 0).into());
    }
    let settings = options::settings(args.settings.as_deref())?;
    let (mut terminate, mut interrupt, mut hang_up) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?);
    let mut plane = args.context.is_none().then(ControlPlane::start).transpose()?;
    let mut fleet = None;
    let result = tokio::select! {
        result = develop(&args, template, settings, plane.as_mut(), &mut fleet) => result,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        _ = hang_up.recv() => Ok(()),
    };
    if let Some(plane) = plane {
        plane.stop().await;
    } else if let Some(fleet) = fleet.filter(|fleet| fleet.has_webhooks()) {
        // Its webhooks must not stay registered.
        fleet.set(Vec::new());
        drop(tokio::time::timeout(AWAIT_PLUGIN, fleet.drain()).await);
    }
    result
}

async fn develop(
    args: &Args,
    template: &'static Dir<'static>,
    settings: Settings,
    plane: Option<&mut ControlPlane>,
    running: &mut Option<Arc<Fleet>>,
) -> Result<()> {
    let mut project = match go::is_go(&args.dir, &args.go) {
        true => Project::go(&args.dir, &go::crd_paths(&args.dir, &args.go)?),
        false => Project::rust(&args.dir),
    };
    let mut manifests = project.changes().manifests;
    let mut desired = files::bare(&build(args, template).await?)?;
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
    let loader = args.loading.loader(None)?;
    // Samples should meet the webhooks, so they wait for those.
    let has_webhooks =
        loader.load(desired.request(None)).await.is_ok_and(|program| program.manifest.has_webhooks());
    let samples: Vec<_> = manifests.extract_if(.., |path| has_webhooks && project.is_sample(path)).collect();
    apply(&client, &manifests).await;
    let webhooks = args.webhooks.open(&client, "pintle-dev", None).await?;
    if has_webhooks && webhooks.is_none() {
        tell("warning: with --context, the plugin's webhooks are served only if you pass --webhook-listen");
    }
    let host = Host {
        lease: None,
        peers: None,
        address: None,
        webhooks: webhooks.as_ref().map(|(_, endpoint)| endpoint.clone()),
        client: client.clone(),
        loader,
        namespaces: None,
        roots: args.loading.registries.roots()?,
        review_interval: WATCH_TIMEOUT,
        leading: tokio::sync::watch::channel(true).1,
    };
    let fleet = running.insert(Fleet::new(host, PassHooks { listener: Some(narrate), archive: None }));
    let _server =
        webhooks.map(|(listener, endpoint)| Server::start(listener, endpoint, fleet)).transpose()?;
    fleet.set(vec![desired]);
    if has_webhooks {
        drop(tokio::time::timeout(AWAIT_PLUGIN, started(fleet)).await);
        apply(&client, &samples).await;
    }
    tell(format!("Watching {} for changes. Ctrl-C stops.", args.dir.display()));
    loop {
        tokio::time::sleep(POLL).await;
        let changes = project.changes();
        apply(&client, &changes.manifests).await;
        // The host notices the new file and swaps it in.
        if changes.code
            && let Err(error) = build(args, template).await
        {
            tell(format!("error: {error:#}. The last good build keeps running"));
        }
    }
}

async fn started(fleet: &Fleet) {
    while fleet.plugins().iter().flatten().any(|(_, plugin)| *plugin.reason.read() != Reason::Running) {
        tokio::time::sleep(POLL).await;
    }
    // The API server hears of a registration through a watch of its own.
    tokio::time::sleep(2 * POLL).await;
}

async fn build(args: &Args, template: &'static Dir<'static>) -> Result<PathBuf> {
    let (dir, options) = (args.dir.clone(), args.go.clone());
    let build = move || super::build::build(&dir, None, Profile::Release, &options, template);
    match <[_; 1]>::try_from(tokio::task::spawn_blocking(build).await??) {
        Ok([component]) => Ok(component),
        Err(several) => {
            bail!("{} holds {} plugins: name the directory of one", args.dir.display(), several.len())
        }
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
    let controller = pass.reconciler.selected.label().map(|name| format!("{name}: ")).unwrap_or_default();
    let line = format!("{controller}{} | {} | {wrote} | {:.1?}{end}", pass.key, pass.woken_by(), pass.took);
    print(&lines([line])).ok();
}
