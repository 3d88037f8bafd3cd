use std::{path::Path, time::Duration};

use anyhow::{Result, bail};
use url::Position;

use crate::cluster::{Api, Client, Request, kubeconfig};

/// Finds the cluster as kubectl would, or else from the pod's ServiceAccount, and checks that it answers.
pub async fn connect(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
    watch_timeout: Duration,
) -> Result<Client> {
    let endpoint = kubeconfig::find(kubeconfig, context)?;
    let (server, is_plain, withholds_login) =
        (endpoint.server.clone(), endpoint.server.scheme() == "http", endpoint.withholds_login);
    let proxy = endpoint
        .proxy
        .as_ref()
        .map(|proxy| format!(" through the proxy {}", &proxy[Position::BeforeHost..Position::AfterPort]));
    let has_none = endpoint
        .login
        .at_hand()
        .is_some_and(|(own, _)| own.authorization.is_none() && own.identity.is_none());
    let api = Api::new(endpoint)?;
    api.log_in().await?;
    let Err(error) = api.send(Request::get("/api").timeout(Duration::from_secs(15))).await else {
        return Ok(Client::cached(api, watch_timeout));
    };
    let remedy = match error.status {
        Some(400) if is_plain => "If it speaks TLS, start the cluster's `server` with https://",
        Some(401) if withholds_login => {
            "No credentials are sent over plain HTTP: start the cluster's `server` with https://"
        }
        Some(401) if has_none => {
            bail!("the API server at {server} wants credentials, and the context's user has none")
        }
        Some(401) => bail!(
            "the API server at {server} does not accept the kubeconfig's credentials: {error}. Log in again"
        ),
        Some(300..400) => {
            "It answers with a redirect, which is not followed: put its target in the cluster's `server`"
        }
        Some(_) => return Ok(Client::cached(api, watch_timeout)),
        None if error.message.contains("not valid for name") => {
            "Its certificate needs that name as a subjectAltName, or set `tls-server-name`"
        }
        None if error.message.contains("peer certificate") => {
            "Check the cluster's `certificate-authority`, and the certificate's dates"
        }
        None => "Check that it is up, or choose another with --kubeconfig or --context",
    };
    bail!("cannot reach the API server at {server}{}: {error}. {remedy}", proxy.unwrap_or_default())
}
