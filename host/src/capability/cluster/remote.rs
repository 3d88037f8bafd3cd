//! Opens the cluster that a `remote-cluster` call names.

use std::{collections::HashMap, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;

use super::{Live, bodies, invalid, kubeconfig};
use crate::{
    cluster::{Api, Client, Freshness},
    model::{CallError, Code, Kind, rules::Verb},
    sandbox::Kubeconfig,
};

const MOST_CLIENTS: usize = 128;
const LARGEST_KUBECONFIG: usize = 256 << 10;
const LARGEST_REPLY: usize = 32 << 20;

/// One revision's clients, by kubeconfig text, so that passes share connections.
#[derive(Default)]
pub struct Remotes(Mutex<HashMap<String, Client>>);

/// The clusters that one pass has opened. Each pass reads the Secret anew, so a rotation takes effect at once.
#[derive(Default)]
pub struct Opened(Vec<(Kubeconfig, Client)>);

pub async fn open(live: &Live, at: &Kubeconfig) -> Result<Client, CallError> {
    live.require_pass()?;
    if let Some((_, client)) = live.done.lock().remotes.0.iter().find(|(opened, _)| opened == at) {
        return Ok(client.clone());
    }
    let powers = &live.powers;
    let plugin = &powers.grant.plugin;
    if powers.manifest.permissions.remote_clusters.is_none() {
        return Err(powers
            .deny(format!("plugin {plugin:?} may not reach other clusters: its manifest does not ask to")));
    }
    let text = read(live, at).await?;
    let known = powers.remotes.0.lock().get(&text).cloned();
    let client = match known {
        Some(client) => client,
        None => {
            let client = connect(live, at, &text)?;
            let mut clients = powers.remotes.0.lock();
            if clients.len() >= MOST_CLIENTS {
                clients.clear();
            }
            clients.entry(text).or_insert(client).clone()
        }
    };
    let opened = &mut live.done.lock().remotes.0;
    opened.truncate(MOST_CLIENTS);
    opened.push((at.clone(), client.clone()));
    Ok(client)
}

/// A Secret that is missing or cannot be read is `invalid`, so that it is not taken for the remote cluster's answer.
async fn read(live: &Live, at: &Kubeconfig) -> Result<String, CallError> {
    let local = live.local();
    let secrets = local
        .resolve(&Kind::new("v1", "Secret"))
        .await?
        .ok_or_else(|| invalid("the cluster does not serve Secrets"))?;
    let key = bodies::key(&secrets, &at.namespace, &at.secret)?;
    local.check(Verb::Get, &secrets, "", &key)?;
    let secret = CallError::optional(local.objects.get(&secrets, &key, Freshness::default()).await);
    let secret = secret.map_err(|error| unusable(at, error))?;
    let secret = secret.ok_or_else(|| unusable(at, "there is no such Secret"))?.value();
    let encoded = secret["data"][&at.data_key]
        .as_str()
        .ok_or_else(|| unusable(at, format!("it has no key {:?}", at.data_key)))?;
    let bytes = BASE64_STANDARD.decode(encoded).ok().filter(|bytes| bytes.len() <= LARGEST_KUBECONFIG);
    bytes
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .ok_or_else(|| unusable(at, "it is not text of at most 256Ki"))
}

fn connect(live: &Live, at: &Kubeconfig, text: &str) -> Result<Client, CallError> {
    let powers = &live.powers;
    let (grant, host) = (&powers.grant, &powers.client.api);
    let (server, config) = kubeconfig::parse(text).map_err(|why| unusable(at, why))?;
    let refuse = |remedy| {
        powers.deny(format!(
            "plugin {:?} may not reach {}: {remedy}",
            grant.plugin,
            server.origin().ascii_serialization()
        ))
    };
    if !grant.remote_origins.iter().any(|origin| origin.allows(&server)) {
        return Err(refuse("add it to spec.permissions.remoteClusters.origins"));
    }
    if config.accept_invalid_certs && !grant.remote_allows_unverified_tls {
        return Err(refuse(
            "its kubeconfig skips certificate checks; set spec.permissions.remoteClusters.allowUnverifiedTLS",
        ));
    }
    let _on_the_hosts_threads = host.runtime.enter();
    let mut api = Api::new(config).map_err(|_| unusable(at, "its CA or credentials are malformed"))?;
    (api.fence, api.largest_reply) = (host.fence.clone(), LARGEST_REPLY);
    Ok(Client::cached(api, Duration::MAX))
}

fn unusable(at: &Kubeconfig, why: impl std::fmt::Display) -> CallError {
    Code::Invalid
        .because(format!("cannot use the kubeconfig in Secret {}/{}: {why}", at.namespace, at.secret))
}
