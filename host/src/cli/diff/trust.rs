//! Whose signature `diff` wants. Its passes read with the user's rights, which are often more than a host's.

use std::sync::Arc;

use anyhow::{Result, anyhow};

use crate::{
    cli::output::tell,
    cluster::{Client, Query},
    model::{CallError, Kind, plugin::API_VERSION},
    registry::{Policies, Policy, Reference},
    rollout::resources,
};

pub const REMEDY: &str = "Pass --key or --policy to trust another signer, or --allow-unsigned";

/// The policies that an artifact must satisfy, or `None` if it needs no signature. For an installed Plugin it always
/// does, as on a host. Otherwise it does where the cluster says who signs that repository.
pub async fn cluster_policies(
    client: &Client,
    reference: &Reference,
    is_installed: bool,
) -> Result<Option<Vec<Arc<Policy>>>> {
    let why_not = match read(client).await {
        Ok(all) if is_installed || !Policies::matching(&all, &reference.name()).is_empty() => {
            return Ok(Some(all));
        }
        Ok(_) => "no TrustPolicy in the cluster matches it",
        Err(error) if !is_installed && error.status == Some(403) => {
            "you may not list the cluster's TrustPolicies"
        }
        Err(error) => return Err(anyhow!("cannot list the cluster's TrustPolicies: {error}. {REMEDY}")),
    };
    tell(format!(
        "warning: {reference} runs with your rights and is not verified, since {why_not}. Pass --key or --policy"
    ));
    Ok(None)
}

async fn read(client: &Client) -> Result<Vec<Arc<Policy>>, CallError> {
    let Some(resource) = client.resolve(&Kind::new(API_VERSION, "TrustPolicy")).await? else {
        return Ok(Vec::new());
    };
    Ok(client
        .list_all(&resource, Query::default())
        .await?
        .iter()
        .map(|object| resources::policy(object))
        .collect())
}
