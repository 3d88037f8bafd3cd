//! Opens the cluster that a `remote-cluster` call names.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Session, access::Access, bodies, kubeconfig};
use crate::{
    capability::arguments::invalid,
    cluster::{Api, Client, Freshness},
    model::{CallError, Code, Kind, rules::Verb},
    sandbox::Kubeconfig,
};

const MOST_CLIENTS: usize = 128;
const LARGEST_KUBECONFIG: usize = 256 << 10;
const LARGEST_REPLY: usize = 32 << 20;

pub async fn open(session: Session<'_>, at: &Kubeconfig) -> Result<Client, CallError> {
    session.context.require_pass()?;
    if let Some((_, client)) = session.usage.opened.lock().iter().find(|(opened, _)| opened == at) {
        return Ok(client.clone());
    }
    let terms = &session.context.terms;
    let plugin = &terms.grant.plugin;
    if terms.manifest.permissions.remote_clusters.is_none() {
        return Err(terms
            .deny(format!("plugin {plugin:?} may not reach other clusters: its manifest does not ask to")));
    }
    let text = read(session, at).await?;
    let known = session.cluster.remotes.lock().get(&text).cloned();
    let client = match known {
        Some(client) => client,
        None => {
            let client = connect(session, at, &text)?;
            let mut clients = session.cluster.remotes.lock();
            if clients.len() >= MOST_CLIENTS {
                clients.clear();
            }
            clients.entry(text).or_insert(client).clone()
        }
    };
    let opened = &mut *session.usage.opened.lock();
    opened.truncate(MOST_CLIENTS);
    opened.push((at.clone(), client.clone()));
    Ok(client)
}

/// A Secret that is missing or cannot be read is `invalid`, so that it is not taken for the remote cluster's answer.
async fn read(session: Session<'_>, at: &Kubeconfig) -> Result<String, CallError> {
    let local = Access::local(session);
    let secrets = local
        .resolve(&Kind::new("v1", "Secret"))
        .await?
        .ok_or_else(|| invalid("the cluster does not serve Secrets"))?;
    let key = bodies::key(&secrets, &at.namespace, &at.secret)?;
    local.check(Verb::Get, &secrets, "", &key)?;
    let secret = CallError::optional(local.objects.get(&secrets, &key, Freshness::default()).await);
    let secret = secret.map_err(|error| unusable(at, error))?;
    let secret = secret.ok_or_else(|| unusable(at, "there is no such Secret"))?;
    let secret = secret.document()?;
    let encoded = secret
        .root()
        .get("data")
        .get(&at.data_key)
        .as_str()
        .ok_or_else(|| unusable(at, format!("it has no key {:?}", at.data_key)))?;
    let bytes = BASE64_STANDARD.decode(&*encoded).ok().filter(|bytes| bytes.len() <= LARGEST_KUBECONFIG);
    bytes
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .ok_or_else(|| unusable(at, "it is not text of at most 256Ki"))
}

fn connect(session: Session<'_>, at: &Kubeconfig, text: &str) -> Result<Client, CallError> {
    let terms = &session.context.terms;
    let (grant, host) = (&terms.grant, &session.cluster.client.api);
    let endpoint = kubeconfig::parse(text).map_err(|why| unusable(at, why))?;
    let server = &endpoint.server;
    let refuse = |remedy| {
        terms.deny(format!(
            "plugin {:?} may not reach {}: {remedy}",
            grant.plugin,
            server.origin().ascii_serialization()
        ))
    };
    if !grant.remote_origins.iter().any(|origin| origin.allows(server)) {
        return Err(refuse("add it to spec.permissions.remoteClusters.origins"));
    }
    if endpoint.skips_verification && !grant.remote_allows_unverified_tls {
        return Err(refuse(
            "its kubeconfig skips certificate checks; set spec.permissions.remoteClusters.allowUnverifiedTLS",
        ));
    }
    let _on_the_hosts_threads = host.runtime.enter();
    let mut api = Api::new(endpoint).map_err(|why| unusable(at, why))?;
    (api.fence, api.largest_reply) = (host.fence.clone(), LARGEST_REPLY);
    api.on_warning = host.on_warning.clone();
    Ok(Client::cached(api, Duration::MAX))
}

fn unusable(at: &Kubeconfig, why: impl std::fmt::Display) -> CallError {
    Code::Invalid
        .because(format!("cannot use the kubeconfig in Secret {}/{}: {why}", at.namespace, at.secret))
}
