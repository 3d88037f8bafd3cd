use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{
    options::{self, ClusterArgs},
    output::{lines, print, tell},
};
use crate::{
    cluster::{Client, Resource, catalog},
    controller::guard,
    model::{plugin::FIELD_MANAGER, rules::resource_name},
};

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
    let resource = find(&client, &kind).await?;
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

async fn find(client: &Client, typed: &str) -> Result<Arc<Resource>> {
    let lower_case = typed.to_lowercase();
    let (name, group) =
        lower_case.split_once('.').map_or((&*lower_case, None), |(name, group)| (name, Some(group)));
    let served = catalog::resources(&client.api, |served| group.is_none_or(|group| group == served)).await;
    let mut found = served.context("cannot ask the cluster for its kinds")?;
    found.retain(|(_, resource)| {
        let mut names =
            [&resource.name, &resource.kind].into_iter().chain(resource.short_names.iter().flatten());
        names.any(|known| known.eq_ignore_ascii_case(name))
    });
    // There is no other way to name the core group.
    if found.iter().any(|(kind, _)| kind.group().is_empty()) {
        found.retain(|(kind, _)| kind.group().is_empty());
    }
    match &found[..] {
        [] => bail!("the cluster serves no kind called {typed:?}. `kubectl api-resources` lists them"),
        [(kind, _)] => Ok(client.require(kind).await?),
        several => {
            let names: Vec<_> =
                several.iter().map(|(kind, resource)| resource_name(kind.group(), &resource.name)).collect();
            bail!("{typed:?} could be any of {}: name one", names.join(", "))
        }
    }
}
