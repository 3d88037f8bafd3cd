//! What `approve`, `promote` and `abort` share: each names a Plugin's candidate in an annotation.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::options::ClusterArgs;
use crate::{
    cluster::{Action, Client, Freshness, Objects, Write},
    model::{Key, names, plugin, rollout::Candidate, status::PluginStatus},
};

#[derive(clap::Args)]
pub struct Args {
    /// The Plugin resource
    pub name: String,
    /// Go ahead only if this is the revision that is being rolled out
    #[arg(long)]
    revision: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub struct Rollout {
    pub name: String,
    pub candidate: Candidate,
    client: Client,
}

impl Rollout {
    /// `fits` takes the Plugin's reason. `state` is what the candidate has to be doing, as in "awaiting approval".
    pub async fn find(args: Args, state: &str, fits: impl Fn(&str, &Candidate) -> bool) -> Result<Self> {
        let Args { name, revision: expected, cluster } = args;
        names::check_plugin_name(&name)?;
        let client = cluster.connect().await?;
        let (status, is_current) = status(&client, &name).await?;
        let reason = status.ready().map_or("Loading", |ready| &ready.reason).to_owned();
        let candidate =
            status.candidate.filter(|own| is_current && own.rolled_back.is_none() && fits(&reason, own));
        let candidate = candidate.with_context(|| {
            format!("plugin {name:?} has no revision {state}; see `pintle status {name}`")
        })?;
        if let Some(expected) = expected.filter(|expected| *expected != candidate.record.revision) {
            bail!("it is revision {} that is {state}, not {expected}", candidate.record.revision);
        }
        Ok(Self { name, candidate, client })
    }

    pub async fn status(&self) -> Result<PluginStatus> {
        Ok(status(&self.client, &self.name).await?.0)
    }

    pub async fn annotate(&self, annotations: Value, field_manager: &str) -> Result<()> {
        let (plugins, key) = (self.client.require(&plugin::kind()).await?, Key::new("", &self.name));
        let patch = json!({"metadata": {"annotations": annotations}});
        self.client.write(Write::new(&plugins, &key, Action::merge(""), patch, field_manager)).await?;
        Ok(())
    }
}

/// With whether it is about the latest spec.
async fn status(client: &Client, name: &str) -> Result<(PluginStatus, bool)> {
    let plugins = client.require(&plugin::kind()).await?;
    let plugin = client.get(&plugins, &Key::new("", name), Freshness::LIVE).await?.plugin_without_spec()?;
    let status = plugin.status.unwrap_or_default();
    let is_current = Some(status.observed_generation) == plugin.metadata.generation;
    Ok((status, is_current))
}
