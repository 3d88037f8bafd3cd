use anyhow::{Context, Result, bail};

use super::{
    kinds,
    options::{self, ClusterArgs},
    output::{lines, print, tell},
};
use crate::{controller::guard, model::plugin::FIELD_MANAGER};

#[derive(clap::Args)]
pub struct Args {
    /// As kubectl names it, such as configmaps, Server or servers.metal.sidero.dev
    kind: String,
    /// The finalizer to remove. Its clean-up is skipped
    finalizer: String,
    /// Only in this namespace; may be repeated [default: all]
    #[arg(long, short, value_delimiter = ',', value_parser = options::namespace)]
    namespace: Vec<String>,
    /// Only list the objects that have the finalizer
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn main(args: Args) -> Result<()> {
    let Args { kind, finalizer, mut namespace, dry_run, cluster } = args;
    let client = cluster.connect().await?;
    let resource = kinds::find(&client, &kind).await?;
    if namespace.is_empty() {
        namespace.push(String::new());
    } else if !resource.namespaced {
        bail!("{resource} are cluster-scoped: leave out --namespace");
    }

    let mut held = Vec::new();
    for namespace in &namespace {
        let holders = guard::holders(&client, &resource, namespace, &finalizer).await;
        held.extend(holders.with_context(|| format!("cannot list {resource}"))?);
    }
    if held.is_empty() {
        tell(format!("no {resource} have the finalizer {finalizer:?}"));
    }
    let mut failures = 0;
    for object in &held {
        let released = match dry_run {
            true => Ok("would be released"),
            false => client
                .remove_finalizer(&resource, object, &finalizer, FIELD_MANAGER)
                .await
                .map(|()| "released"),
        };
        match released {
            Ok(outcome) => print(&lines([format!("{resource} {} {outcome}", object.key)]))?,
            Err(error) => {
                failures += 1;
                tell(format!("cannot release {resource} {}: {error}", object.key));
            }
        }
    }
    if failures > 0 {
        bail!("{failures} of {} objects still have the finalizer {finalizer:?}", held.len());
    }
    Ok(())
}
