use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::{
    cli::options::{self, ClusterArgs, PluginArgs},
    json::selector::Selector,
    model::{
        labels::LabelSelector,
        names::{self, InvalidName},
        origin::Origin,
        rollout::HttpPattern,
        settings::SecretSetting,
        source::Reference,
    },
    rollout::webhooks::Address,
};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the Plugin and its roles. Each tenant needs its own [default: the plugin's]
    #[arg(long, value_parser = plugin_name)]
    pub(super) name: Option<String>,
    /// Grant namespaced kinds only here; may be repeated. The cluster, if one answers, is asked which kinds
    /// those are [default: all]
    #[arg(long, short, value_delimiter = ',', value_parser = options::namespace)]
    pub(super) namespace: Vec<String>,
    /// Grant them only in the namespaces that have these labels, as those come and go
    #[arg(long, value_name = "LABELS", value_parser = selector)]
    pub(super) namespace_selector: Option<LabelSelector>,
    /// Whether to print the CRDs that the plugin ships. Deleting one deletes every tenant's objects [default: omit
    /// with --namespace or --shadow, or if another server converts them; else include]
    #[arg(long, value_name = "WHICH")]
    pub(super) crds: Option<Crds>,
    /// Make the plugin act as this ServiceAccount, and give the roles to that
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = options::reference)]
    pub(super) service_account: Option<Reference>,
    /// The ServiceAccount that the host runs as
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = options::reference, default_value = "pintle-system/pintle")]
    pub(super) host_account: Reference,
    /// The host's --webhook-url, for the CRDs that the plugin converts
    #[arg(long, value_name = "URL", value_parser = Address::url)]
    pub(super) webhook_url: Option<Address>,
    /// Or its --webhook-service [default: the Service that is named like --host-account]
    #[arg(long, value_name = "NAMESPACE/NAME[:PORT]", value_parser = Address::service, conflicts_with = "webhook_url")]
    pub(super) webhook_service: Option<Address>,
    /// Fill this setting from a key of a Secret, and let the host read that; may be repeated
    #[arg(long, value_name = "PATH=NAMESPACE/SECRET/KEY", value_parser = secret_setting)]
    pub(super) settings_from: Vec<SecretSetting>,
    /// Grant HTTP to this origin; may be repeated
    #[arg(long)]
    pub(super) origin: Vec<Origin>,
    /// Grant the remote clusters at this origin; may be repeated
    #[arg(long, value_name = "ORIGIN")]
    pub(super) remote_origin: Vec<Origin>,
    /// Pull the plugin with this Secret, and let the host read that
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = options::reference)]
    pub(super) pull_secret: Option<Reference>,
    /// Put this label on all but the CRDs, as a host's --selector needs; may be repeated
    #[arg(long, short, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = label)]
    pub(super) label: Vec<(String, String)>,
    /// The value of the label pintle.dev/aggregate-to-host, which is rbac.aggregate in the host's chart
    #[arg(long, value_name = "VALUE", default_value = "true", value_parser = label_value)]
    pub(super) aggregate: String,
    /// Run it as a shadow, which stores nothing
    #[arg(long)]
    pub(super) shadow: bool,
    /// The HTTP requests that a shadow or a preview may send, such as 'GET *'; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub(super) preview_http: Vec<HttpPattern>,
    /// Let the annotation pintle.dev/paused stop an object's passes
    #[arg(long)]
    pub(super) allow_pause: bool,
    #[command(flatten)]
    pub(super) plugin: PluginArgs,
    #[command(flatten)]
    pub(super) cluster: ClusterArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Crds {
    Include,
    Omit,
    Only,
}

impl Args {
    /// Whether the install may have every namespace and serve webhooks, as converting a CRD needs.
    pub(super) fn may_convert(&self) -> bool {
        self.namespace.is_empty() && self.namespace_selector.is_none() && !self.shadow
    }
}

fn selector(text: &str) -> Result<LabelSelector> {
    let selector: Selector = text.parse()?;
    ensure!(!selector.is_empty(), "give at least one label, or leave the flag out for all namespaces");
    LabelSelector::of(&selector).context("a resource's selector cannot hold < or >")
}

fn label(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write it as NAME=VALUE")?;
    let (name, value) = (name.trim().to_owned(), value.trim().to_owned());
    LabelSelector { match_labels: BTreeMap::from([(name.clone(), value.clone())]), ..Default::default() }
        .parse()?;
    Ok((name, value))
}

fn label_value(text: &str) -> Result<String> {
    Ok(label(&format!("a={text}"))?.1)
}

fn plugin_name(text: &str) -> Result<String, InvalidName> {
    names::check_plugin_name(text).map(|()| text.into())
}

fn secret_setting(text: &str) -> Result<SecretSetting> {
    let parts = text.rsplit_once('=').and_then(|(path, place)| Some((path, place.rsplit_once('/')?)));
    let (path, (secret, key)) = parts
        .filter(|(_, (secret, key))| secret.contains('/') && !key.is_empty())
        .context("write it as PATH=NAMESPACE/SECRET/KEY")?;
    Ok(SecretSetting { secret: options::reference(secret)?, key: key.into(), path: path.parse()? })
}
