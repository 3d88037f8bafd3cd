mod text;
mod trust;

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use futures::StreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::{
    options::{self, ClusterArgs, Output, PluginArgs},
    output::{print, print_verbatim, tell},
};
use crate::{
    cluster::{Client, Freshness, Objects},
    controller::preview,
    json::selector::Selector,
    loader::{Home, Loader, Program},
    model::{
        Key, names,
        origin::Origin,
        plugin::{self, Limits, Permissions, Plugin, PluginSpec},
        rollout::HttpPattern,
        settings,
        status::Reason,
    },
    rollout::{Desired, Host, bind_once},
};

/// As for `kubectl diff`, where 1 means differences.
pub const TROUBLE: u8 = 2;

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if nothing would change, 1 if something would, and 2 after an error or an incomplete pass."
)]
pub struct Args {
    /// Look only at objects in this namespace; may be repeated
    #[arg(long, short, value_delimiter = ',', value_parser = options::namespace)]
    namespace: Vec<String>,
    /// Look only at objects with these labels
    #[arg(long, short = 'l', value_name = "LABELS", default_value = "", hide_default_value = true)]
    selector: Selector,
    /// Look only at objects of this name; may be repeated
    #[arg(long)]
    name: Vec<String>,
    /// Run it as this Plugin resource would: under its name, settings, controllers, permissions, limits and previewHttp
    #[arg(long, value_name = "NAME")]
    installed: Option<String>,
    /// Run an oci:// plugin whatever the cluster's TrustPolicies say. It reads with your rights
    #[arg(long, conflicts_with_all = ["public_keys", "policies"])]
    allow_unsigned: bool,
    /// Grant this origin, for HTTP and remote clusters; may be repeated
    #[arg(long)]
    origin: Vec<Origin>,
    /// Really send the HTTP requests that match, such as 'GET *'; may be repeated
    #[arg(long, value_name = "PATTERN")]
    preview_http: Vec<HttpPattern>,
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[command(flatten)]
    plugin: PluginArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn main(args: Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let installed = match &args.installed {
        Some(name) => Some(read_plugin(&client, name).await?),
        None => None,
    };
    let (loader, program) = load(&args, &client, installed.as_ref()).await?;
    let desired = desired(&args, installed, &program);
    program.record.check_selection(desired.plugin.spec.controllers.as_deref())?;
    let runtime = loader.sandbox.runtime.clone();
    let mut host = Host {
        client,
        loader,
        namespaces: None,
        roots: args.plugin.loading.registries.roots()?,
        review_interval: Duration::MAX,
        lease: None,
        peers: None,
        shards: None,
        address: None,
        webhooks: None,
        leading: tokio::sync::watch::channel(false).1,
    };
    // The plugin should see what it would see for real, so its view is narrowed only if the user's is.
    let revision = match bind_once(&host, &program, &desired).await {
        Err(verdict) if verdict.reason == Reason::PermissionsMissing && !args.namespace.is_empty() => {
            host.namespaces = Some(args.namespace.iter().cloned().collect());
            let narrowed = bind_once(&host, &program, &desired).await?;
            tell("warning: you may not read every namespace, so the plugin sees only those given");
            narrowed
        }
        bound => bound?,
    };
    if program.manifest.has_webhooks() {
        tell(
            "warning: the plugin's own webhooks are not called. Its writes meet those that the cluster has now",
        );
    }
    let own = revision.clone();
    let mut keys = runtime.spawn(async move { preview::keys(&own).await }).await?;
    keys.retain(|(controller, key)| {
        let has_labels = || {
            revision
                .reconciler(*controller)
                .primary()
                .peek(key)
                .is_some_and(|object| object.matches(&args.selector))
        };
        let among = |wanted: &[String], given: &str| {
            wanted.is_empty() || given.is_empty() || wanted.iter().any(|one| one == given)
        };
        among(&args.namespace, key.namespace())
            && among(&args.name, key.name())
            && (args.selector.is_empty() || has_labels())
    });
    if let Some(name) = args.name.iter().find(|name| !keys.iter().any(|(_, key)| key.name() == *name)) {
        let kinds: Vec<_> = program.record.kinds(None).into_iter().map(|kind| kind.kind).collect();
        bail!("there is no {} named {name:?} for this plugin to reconcile", kinds.join(" or "));
    }

    let progress = ProgressBar::new(keys.len() as u64)
        .with_style(ProgressStyle::with_template("{bar:40} {pos}/{len} passes")?);
    let mut passes =
        std::pin::pin!(preview::run(revision, keys, &desired.plugin.spec.rollout.preview_http, runtime));
    let (mut totals, mut notable) = (preview::Totals::default(), Vec::new());
    while let Some(pass) = passes.next().await {
        progress.inc(1);
        totals.add(&pass);
        match args.output {
            _ if pass.has_nothing_to_show() => {}
            Output::Text => progress.suspend(|| print_verbatim(&text::of(&pass)?))?,
            Output::Json => notable.push(pass),
        }
    }
    progress.finish_and_clear();
    let summary = totals.summary();
    print(&match args.output {
        Output::Text => format!("{summary}\n"),
        Output::Json => format!(
            "{:#}\n",
            json!({"revision": program.record.revision, "passes": notable, "summary": summary})
        ),
    })?;
    Ok(match (summary.errors + summary.incomplete, summary.creates + summary.changes + summary.deletes) {
        (0, 0) => ExitCode::SUCCESS,
        (0, _) => ExitCode::FAILURE,
        _ => TROUBLE.into(),
    })
}

async fn load(args: &Args, client: &Client, installed: Option<&Plugin>) -> Result<(Loader, Arc<Program>)> {
    let (mut request, given) = (args.plugin.request()?, args.plugin.trust.policies()?);
    if let Some(installed) = installed {
        if request.settings.is_empty() {
            request.settings = installed.spec.settings.clone();
        }
        settings::validate(&request.settings, &installed.spec.settings_from)?;
        (request.settings_from, request.limits) =
            (installed.spec.settings_from.clone(), installed.spec.limits.clone());
    }
    // As for `pintle run`, a file that is named on the command line is the user's own.
    let of_cluster = match request.source.oci.as_ref().filter(|_| given.is_none() && !args.allow_unsigned) {
        Some(reference) => trust::cluster_policies(client, &reference.parse()?, installed.is_some()).await?,
        None => None,
    };
    let is_clusters_rule = of_cluster.is_some();
    let loader = args.plugin.loading.loader(given.or(of_cluster))?;
    match loader.load(request).await {
        Err(verdict) if verdict.reason == Reason::Untrusted && is_clusters_rule => {
            Err(anyhow!("the cluster's TrustPolicies apply, and {verdict}. {}", trust::REMEDY))
        }
        loaded => Ok((loader, loaded?)),
    }
}

async fn read_plugin(client: &Client, name: &str) -> Result<Plugin> {
    names::check_plugin_name(name)?;
    let plugin =
        client.get(&client.require(&plugin::kind()).await?, &Key::new("", name), Freshness::LIVE).await?;
    plugin.plugin().with_context(|| format!("Plugin {name:?} is invalid"))
}

/// The name matters: it is the field manager, and so decides what an apply would remove.
fn desired(args: &Args, installed: Option<Plugin>, program: &Program) -> Desired {
    let asked = || PluginSpec {
        permissions: Permissions::asked_by(&program.manifest),
        limits: Limits::needed_by(&program.manifest),
        ..PluginSpec::default()
    };
    let mut plugin =
        installed.unwrap_or_else(|| Plugin::new(&program.manifest.name.replace('_', "-"), asked()));
    let PluginSpec { permissions, rollout, .. } = &mut plugin.spec;
    permissions.add_origins(&args.origin);
    rollout.preview_http.extend(args.preview_http.clone());
    Desired { plugin, invalid: None, home: Home::Yaml(".".into()) }
}
