use anyhow::{Context, Result, bail};
use serde_json::json;

use super::{options::ClusterArgs, output::print};
use crate::{
    cluster::{Action, Freshness, Objects, Write},
    model::{Key, names, plugin, rollout::APPROVED},
};

#[derive(clap::Args)]
pub struct Args {
    /// The Plugin resource
    name: String,
    /// Approve only if this is the revision that is waiting
    #[arg(long)]
    revision: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn main(Args { name, revision: expected, cluster }: Args) -> Result<()> {
    names::check_plugin_name(&name)?;
    let client = cluster.connect().await?;
    let (plugins, key) = (client.require(&plugin::kind()).await?, Key::new("", &name));
    let plugin = client.get(&plugins, &key, Freshness::LIVE).await?.plugin_without_spec()?;
    let status = plugin.status.unwrap_or_default();
    let reason = status.ready().map_or("Loading", |ready| &ready.reason);
    let is_current = Some(status.observed_generation) == plugin.metadata.generation;
    let waiting = status.candidate.as_ref().filter(|_| is_current && reason == "AwaitingApproval");
    let waiting = waiting.with_context(|| {
        format!("plugin {name:?} has no revision awaiting approval; see `pintle status {name}`")
    })?;
    let revision = &waiting.record.revision;
    if let Some(expected) = expected.filter(|expected| expected != revision) {
        bail!("it is revision {revision} that awaits approval, not {expected}");
    }
    let patch = json!({"metadata": {"annotations": {APPROVED: revision}}});
    client.write(Write::new(&plugins, &key, Action::merge(""), patch, "pintle-approve")).await?;
    let summary = waiting.preview.clone().unwrap_or_default();
    print(&format!("approved revision {revision} of {name}, previewed in {summary}\n"))
}
