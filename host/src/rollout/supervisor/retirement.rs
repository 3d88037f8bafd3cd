//! Takes back what the host placed in the cluster for a plugin: its guards' finalizers, and its own on the Plugin.

use std::{collections::BTreeSet, sync::Arc};

use tokio::sync::Notify;

use super::report::Reporter;
use crate::{
    capability::scopes,
    cluster::{Client, Freshness, Query, remove_finalizer},
    controller::guard,
    loader::Home,
    model::{
        CallError, Kind,
        grant::Namespaces,
        plugin::{self, FIELD_MANAGER, FINALIZER},
        status::{GuardStatus, Reason, Verdict},
    },
    rollout::{Desired, Host, context::Task},
};

pub struct Retirement {
    releasing: Task<(Vec<GuardStatus>, BTreeSet<GuardStatus>), ()>,
    finishing: Task<(), ()>,
}

impl Retirement {
    pub fn new(notify: &Arc<Notify>) -> Self {
        Self { releasing: Task::new(notify), finishing: Task::new(notify) }
    }

    /// Releases the guards that are `held` but no longer `wanted`, and takes them out of `held` once that is done.
    pub fn release_dropped(
        &mut self,
        host: &Arc<Host>,
        desired: &Desired,
        held: &mut BTreeSet<GuardStatus>,
        wanted: &BTreeSet<GuardStatus>,
    ) {
        let dropped: Vec<_> = held.difference(wanted).cloned().collect();
        if dropped.is_empty() {
            return self.releasing.reset();
        }
        let release = || release(host.clone(), desired.clone(), dropped.clone(), wanted.clone());
        if self.releasing.poll((dropped.clone(), wanted.clone()), release) == Some(Ok(())) {
            held.retain(|guard| !dropped.contains(guard));
        }
    }

    /// For when a dropped guard may have placed its finalizer again. The next release starts from a new list.
    pub fn abandon_release(&mut self) {
        self.releasing.reset();
    }

    /// Releases every guard, says what is left behind, and lets the Plugin go.
    pub fn finish(
        &mut self,
        host: &Arc<Host>,
        desired: &Desired,
        guards: &[GuardStatus],
        kind: Option<Kind>,
        reporter: &Reporter,
    ) -> Result<(), Verdict> {
        self.releasing.reset();
        let finish = || {
            let (host, desired, guards, recorder) =
                (host.clone(), desired.clone(), guards.to_vec(), reporter.recorder.clone());
            async move {
                release(host.clone(), desired.clone(), guards, BTreeSet::new()).await?;
                let Home::Cluster(plugin) = &desired.home else { return Ok(()) };
                let granted = desired
                    .plugin
                    .spec
                    .permissions
                    .namespaces
                    .as_ref()
                    .map(|names| names.iter().cloned().collect());
                let left = leftovers(&host.client, kind, &granted.or(host.namespaces.clone())).await;
                let message = left.unwrap_or_else(|error| {
                    format!("Its objects and their finalizers stay, but cannot be counted: {error}")
                });
                recorder.record(&plugin::kind(), plugin, false, "Deleted", &message);
                let failed = |error| {
                    Reason::Degraded.because(format!("cannot remove the Plugin's finalizer: {error}"))
                };
                let plugins = host.client.require(&plugin::kind()).await.map_err(failed)?;
                remove_finalizer(&host.client, &plugins, plugin, FINALIZER, FIELD_MANAGER)
                    .await
                    .map_err(failed)
            }
        };
        self.finishing.poll((), finish).unwrap_or(Ok(()))
    }
}

/// Spares the objects that a guard in `kept` still covers.
async fn release(
    host: Arc<Host>,
    desired: Desired,
    guards: Vec<GuardStatus>,
    kept: BTreeSet<GuardStatus>,
) -> Result<(), Verdict> {
    let plugin = desired.plugin.name();
    for guard in guards {
        let released = async {
            let account = desired.plugin.spec.permissions.service_account.as_ref();
            let client =
                account.map_or(Ok(host.client.clone()), |account| host.client.impersonating(account))?;
            let still_guarded = |namespace: &str| {
                let same = |other: &&GuardStatus| {
                    other.finalizer == guard.finalizer && other.guarded().same_objects(&guard.guarded())
                };
                kept.iter()
                    .filter(same)
                    .any(|other| other.namespace.is_empty() || other.namespace == namespace)
            };
            guard::release(&client, &guard, &format!("pintle/{plugin}"), still_guarded).await
        };
        let GuardStatus { kind, finalizer, .. } = &guard;
        match released.await {
            Ok(objects) => tracing::info!(plugin, kind, finalizer, objects, "guard released"),
            Err(error) => {
                tracing::warn!(plugin, kind, finalizer, %error, "guard not released");
                return Err(Reason::Degraded.because(format!(
                    "cannot remove {finalizer} from {kind} objects: {error}. Fix that, or run `pintle release {kind} {finalizer}` and then remove the Plugin's own finalizer"
                )));
            }
        }
    }
    Ok(())
}

async fn leftovers(
    client: &Client,
    kind: Option<Kind>,
    namespaces: &Namespaces,
) -> Result<String, CallError> {
    let Some(kind) = kind else { return Ok("It never ran".into()) };
    let (mut objects, mut held) = (0, 0);
    if let Some(resource) = client.resolve(&kind).await? {
        for namespace in scopes(&resource, namespaces) {
            let query = Query {
                namespace,
                freshness: Freshness { live: true, metadata_only: true },
                ..Query::default()
            };
            let found = client.list_all(&resource, query).await?;
            objects += found.len();
            held += found.iter().filter(|object| !object.metadata().finalizers.is_empty()).count();
        }
    }
    Ok(format!(
        "{objects} {} objects stay, {held} of them with finalizers; `pintle release` removes a finalizer",
        kind.kind
    ))
}
