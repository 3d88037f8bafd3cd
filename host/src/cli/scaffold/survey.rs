//! What a cluster can tell about an install for some namespaces.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;

use crate::{
    cli::options::ClusterArgs,
    cluster::{Freshness, Objects, catalog},
    model::{Code, Key, Kind, plugin, rules::resource_name},
};

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Survey {
    pub served: Vec<(Kind, APIResource)>,
    /// Those granted to the Plugin that has the name already, if it can be read and is limited to some.
    pub namespaces: Option<Vec<String>>,
}

impl Survey {
    pub async fn take(cluster: &ClusterArgs, groups: &BTreeSet<&str>, plugin: &str) -> Result<Self> {
        let asking = async {
            let client = cluster.connect().await?;
            let served = catalog::resources(&client.api, |group| groups.contains(group)).await?;
            let Some(plugins) = client.resolve(&plugin::kind()).await? else {
                return Ok(Self { served, namespaces: None });
            };
            let namespaces = match client.get(&plugins, &Key::new("", plugin), Freshness::LIVE).await {
                Ok(found) => found.plugin().ok().and_then(|found| found.spec.permissions.namespaces),
                Err(error) if matches!(error.code, Code::NotFound | Code::Forbidden) => None,
                Err(error) => return Err(error.into()),
            };
            Ok(Self { served, namespaces })
        };
        tokio::time::timeout(PATIENCE, asking).await?
    }

    pub fn has_crd(&self, name: &str) -> bool {
        self.served.iter().any(|(kind, resource)| resource_name(kind.group(), &resource.name) == name)
    }
}
