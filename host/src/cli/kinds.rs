//! Finds a kind by any name that kubectl takes.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::{
    cluster::{Client, Resource, catalog},
    model::rules::resource_name,
};

pub async fn find(client: &Client, typed: &str) -> Result<Arc<Resource>> {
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
