//! What `pintle dev` and `pintle test` share: a project's plugin, on a host in this process.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, bail};
use include_dir::Dir;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{
    build::Languages,
    options::{self, LoaderArgs},
    output::lines,
    webhook_options::WebhookArgs,
};
use crate::{
    cluster::Client,
    controller::{Pass, PassHooks},
    loader::Loader,
    model::{origin::Origin, status::Reason},
    rollout::{Desired, Fleet, Host, files},
    sandbox::Outcome,
    serve::webhooks::Server,
    toolchain::{dev::Project, go, rust::Profile},
};

pub const POLL: Duration = Duration::from_millis(200);
pub const WATCH_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct ProjectArgs {
    /// The plugin's project
    #[arg(default_value = ".")]
    pub dir: PathBuf,
    /// The plugin's settings: a JSON or YAML object, or @FILE
    #[arg(long, value_name = "OBJECT")]
    settings: Option<String>,
    /// Grant this origin, for HTTP and remote clusters; may be repeated
    #[arg(long, value_name = "ORIGIN")]
    origin: Vec<Origin>,
    /// Run Kubernetes' garbage collector and namespace controller in the throwaway cluster
    #[arg(long)]
    pub garbage_collector: bool,
    #[command(flatten)]
    pub loading: LoaderArgs,
    #[command(flatten)]
    pub webhooks: WebhookArgs,
    #[command(flatten)]
    pub languages: Languages,
}

impl ProjectArgs {
    pub fn is_go(&self) -> bool {
        go::is_go(&self.dir, &self.languages.go)
    }

    /// Also finds a mistake in the settings, before a long build would hide it.
    pub fn project(&self) -> Result<Project> {
        options::settings(self.settings.as_deref())?;
        Ok(match self.is_go() {
            true => Project::go(&self.dir, &go::crd_paths(&self.dir, &self.languages.go)?),
            false => Project::rust(&self.dir),
        })
    }

    /// A Rust build is unoptimised, so it goes to `folder` in the project and not where `pintle build` puts its own.
    pub async fn build(&self, folder: &str, template: &'static Dir<'static>) -> Result<PathBuf> {
        let (dir, languages) = (self.dir.clone(), self.languages.clone());
        let out_dir = (!self.is_go()).then(|| std::path::absolute(dir.join(folder))).transpose()?;
        let build = move || super::build::build(&dir, out_dir.as_deref(), Profile::Dev, &languages, template);
        match <[_; 1]>::try_from(tokio::task::spawn_blocking(build).await??) {
            Ok([component]) => Ok(component),
            Err(several) => {
                bail!("{} holds {} plugins: name the directory of one", self.dir.display(), several.len())
            }
        }
    }

    /// For what [`Self::build`] makes.
    pub fn loader(&self) -> Result<Loader> {
        if self.is_go() { self.loading.loader(None) } else { self.loading.quick_loader() }
    }

    pub fn desired(&self, component: &Path) -> Result<Desired> {
        let mut desired = files::bare(component)?;
        desired.plugin.spec.settings = options::settings(self.settings.as_deref())?;
        desired.plugin.spec.permissions.add_origins(&self.origin);
        Ok(desired)
    }

    pub fn serve_webhooks_on_loopback(&mut self) {
        self.webhooks.webhook_listen.get_or_insert(([127, 0, 0, 1], 0).into());
    }

    /// With no plugin yet. Webhooks are served until the server is dropped.
    pub async fn start(
        &self,
        client: &Client,
        loader: Loader,
        hooks: PassHooks,
    ) -> Result<(Arc<Fleet>, Option<Server>)> {
        let webhooks = self.webhooks.open(client, "pintle-dev", None).await?;
        let mut client = client.clone();
        client.compares_writes = true;
        let host = Host {
            lease: None,
            peers: None,
            shards: None,
            address: None,
            webhooks: webhooks.as_ref().map(|(_, endpoint)| endpoint.clone()),
            client,
            loader,
            namespaces: None,
            roots: self.loading.registries.roots()?,
            review_interval: WATCH_TIMEOUT,
            leading: tokio::sync::watch::channel(true).1,
        };
        let fleet = Fleet::new(host, hooks);
        let server =
            webhooks.map(|(listener, endpoint)| Server::start(listener, endpoint, &fleet)).transpose()?;
        Ok((fleet, server))
    }
}

/// Why the plugin is not running, if it is not.
pub fn hindrance(fleet: &Fleet) -> Option<Reason> {
    let plugins = fleet.plugins().unwrap_or_default();
    plugins.values().map(|plugin| *plugin.reason.read()).find(|reason| *reason != Reason::Running)
}

pub async fn started(fleet: &Fleet) {
    while hindrance(fleet).is_some() {
        tokio::time::sleep(POLL).await;
    }
    // The API server hears of a registration through a watch of its own.
    tokio::time::sleep(2 * POLL).await;
}

/// One line, and after a crash one more for each function.
pub fn narration(pass: &Pass) -> String {
    let wrote = if pass.writes.is_empty() { "no writes".into() } else { pass.writes.join(", ") };
    let end = if *pass.outcome == Outcome::Done { String::new() } else { format!(" | {}", pass.outcome) };
    let controller = pass.reconciler.selected.label().map(|name| format!("{name}: ")).unwrap_or_default();
    let line = format!("{controller}{} | {} | {wrote} | {:.1?}{end}", pass.key, pass.woken_by(), pass.took);
    lines([line].into_iter().chain(pass.backtrace.iter().map(|function| format!("    in {function}"))))
}

/// The signals after which the throwaway cluster must still be removed.
pub struct StopSignals([(Signal, SignalKind); 3]);

impl StopSignals {
    pub fn new() -> Result<Self> {
        let listen = |kind| signal(kind).map(|signal| (signal, kind));
        Ok(Self([
            listen(SignalKind::terminate())?,
            listen(SignalKind::interrupt())?,
            listen(SignalKind::hangup())?,
        ]))
    }

    pub async fn next(&mut self) -> SignalKind {
        let each = self.0.iter_mut().map(|(signal, kind)| {
            Box::pin(async {
                signal.recv().await;
                *kind
            })
        });
        futures::future::select_all(each).await.0
    }
}
