//! Removes a plugin's guard finalizers from the objects on which nobody else keeps them.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    cluster::{Client, Freshness, Query, access::namespace_is_missing},
    controller::{guard, keepers::Keeper},
    loader::Home,
    model::{
        CallError, Code, plugin,
        rules::resource_name,
        status::{GuardStatus, Reason, Verdict},
    },
    rollout::{Desired, Host},
};

/// A guard whose finalizer may still be on objects.
pub struct Stranded {
    pub is_refused: bool,
    pub message: String,
}

impl From<&Stranded> for Verdict {
    fn from(stranded: &Stranded) -> Self {
        if stranded.is_refused { Reason::PermissionsMissing } else { Reason::Degraded }
            .because(&stranded.message)
    }
}

/// Tries every one of `guards`, and returns those that failed.
pub async fn release(
    host: &Host,
    desired: &Desired,
    keeper: &Arc<Keeper>,
    guards: &BTreeSet<GuardStatus>,
    on_release: impl Fn(&GuardStatus),
) -> Result<Vec<Stranded>, Verdict> {
    if guards.is_empty() {
        return Ok(Vec::new());
    }
    let failed = |error| Reason::Degraded.because(format!("cannot release its guards: {error}"));
    let kept = kept(host, desired, keeper).await.map_err(failed)?;
    let account = desired.plugin.spec.permissions.service_account.as_ref();
    let client = account
        .map_or(Ok(host.client.clone()), |account| host.client.impersonating(account))
        .map_err(failed)?;
    let (plugin, mut stranded) = (desired.plugin.name(), Vec::new());
    for guard in guards {
        let shared: Vec<_> = kept.iter().filter(|other| other.overlap(guard).is_some()).collect();
        let GuardStatus { kind, finalizer, namespace, .. } = guard;
        match release_one(host, &client, keeper, guard, &shared).await {
            Ok(objects) => {
                tracing::info!(plugin, kind, finalizer, namespace, objects, "guard released");
                on_release(guard);
            }
            Err(error) => {
                tracing::warn!(plugin, kind, finalizer, namespace, %error, "guard not released");
                let message = format!(
                    "cannot remove {finalizer} from {kind} objects. {}: {error}",
                    advice(guard, &shared)
                );
                stranded.push(Stranded { is_refused: error.status == Some(403), message });
            }
        }
    }
    Ok(stranded)
}

async fn release_one(
    host: &Host,
    client: &Client,
    keeper: &Keeper,
    guard: &GuardStatus,
    shared: &[&GuardStatus],
) -> Result<usize, CallError> {
    if shared.iter().any(|other| other.includes(guard)) {
        return Ok(0);
    }
    if let Some(heir) = guard::heir(keeper, guard).await? {
        return Err(Code::Unavailable.because(format!("plugin {heir:?} is about to take it over")));
    }
    let is_spared = |namespace: &str| {
        shared.iter().any(|other| other.covers(&guard.guarded(), &guard.finalizer, namespace))
    };
    match guard::release(client, guard, &format!("pintle/{}", keeper.plugin), is_spared).await {
        Err(error) if error.code == Code::Forbidden => {
            host.client.api.check_ready().await?;
            // A namespace takes its roles with it.
            let is_gone = !guard.namespace.is_empty()
                && namespace_is_missing(&host.client.api, &guard.namespace).await?;
            if is_gone { Ok(0) } else { Err(error) }
        }
        result => result,
    }
}

/// What this plugin and every other goes on keeping. Those of other hosts are known by their status.
async fn kept(
    host: &Host,
    desired: &Desired,
    keeper: &Arc<Keeper>,
) -> Result<BTreeSet<GuardStatus>, CallError> {
    let (mut kept, mut here) = (BTreeSet::new(), keeper.others());
    here.push(keeper.clone());
    if let Home::Cluster(_) = desired.home {
        let plugins = host.client.require(&plugin::kind()).await?;
        for object in
            host.client.list_all(&plugins, Query { freshness: Freshness::LIVE, ..Query::default() }).await?
        {
            if object.metadata().deletion_timestamp.is_none()
                && here.iter().all(|local| local.plugin != object.key.name())
            {
                let status = object.plugin_without_spec().ok().and_then(|other| other.status);
                kept.extend(status.into_iter().flat_map(|status| status.guards));
            }
        }
    }
    kept.extend(here.iter().flat_map(|local| local.stake.lock().keeps.clone()));
    Ok(kept)
}

/// Never a command that reaches further than the guard did, or to objects that another guard covers.
fn advice(guard: &GuardStatus, shared: &[&GuardStatus]) -> String {
    let kind = resource_name(guard.guarded().group(), &guard.kind);
    let command = format!("pintle release {kind} {}", guard.finalizer);
    match &guard.namespace[..] {
        "" if shared.is_empty() => format!("`{command}` does that"),
        "" => {
            let others: BTreeSet<_> = shared.iter().map(|other| other.namespace.as_str()).collect();
            format!(
                "It must stay in {}; `{command} --namespace NAME` removes it elsewhere",
                Vec::from_iter(others).join(", ")
            )
        }
        namespace => format!("`{command} --namespace {namespace}` does that"),
    }
}
