use std::{path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

use crate::cluster::{Api, Client, Request};

/// Finds the cluster as kubectl would, or else from the pod's ServiceAccount, and checks that it answers.
pub async fn connect(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
    watch_timeout: Duration,
) -> Result<Client> {
    let config = config(kubeconfig, context).await?;
    let server = config.cluster_url.to_string();
    let api = Api::new(config).context("the kubeconfig's credentials are unusable")?;
    match api.send(Request::get("/api").timeout(Duration::from_secs(15))).await {
        Err(error) if error.status == Some(401) => {
            bail!(
                "the API server at {server} does not accept the kubeconfig's credentials: {error}. Log in again"
            )
        }
        Err(error) if error.status.is_none() => {
            bail!(
                "cannot reach the API server at {server}: {error}. Check that it is up, or choose another with --kubeconfig or --context"
            )
        }
        _ => Ok(Client::cached(api, watch_timeout)),
    }
}

async fn config(path: Option<&Path>, context: Option<&str>) -> Result<Config> {
    let kubeconfig = match path {
        Some(path) => Kubeconfig::read_from(path)
            .map_err(|error| anyhow!("cannot use --kubeconfig {}: {}", path.display(), unquoted(&error)))?,
        None => match (Kubeconfig::read(), Config::incluster()) {
            (Ok(kubeconfig), _) => kubeconfig,
            (Err(_), Ok(config)) if context.is_none() => return Ok(config),
            (Err(error), _) => bail!(
                "no kubeconfig found ({}), and not in a pod. Pass --kubeconfig or set KUBECONFIG",
                unquoted(&error)
            ),
        },
    };
    let names: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
    let options = KubeConfigOptions { context: context.map(Into::into), ..Default::default() };
    let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
    config
        .map_err(|error| anyhow!("cannot use the kubeconfig: {error}. Pass --context with one of {names:?}"))
}

/// A YAML error goes on to quote the file, which holds credentials.
fn unquoted(error: &kube::config::KubeconfigError) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}
