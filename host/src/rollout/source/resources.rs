//! The cluster's Plugin and TrustPolicy resources as the source of what to run.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result};
use tokio::sync::Notify;

use super::policy_status;
use crate::{
    cluster::{Client, Object, Watch, WatchSpec, once_available},
    json::selector::Selector,
    loader::Home,
    model::{
        Kind, from_value,
        plugin::{API_VERSION, kind},
        trust::{TrustPolicy, TrustPolicySpec},
    },
    registry::Policy,
    rollout::{Desired, Fleet},
};

/// Returns only if the resources are missing or forbidden at the start. Every TrustPolicy applies, whatever its labels.
pub async fn follow(fleet: &Fleet, labels: Selector) -> Result<()> {
    let (client, loader) = (&fleet.host.client, &fleet.host.loader);
    loader.read_pull_secrets_from(client);
    let plugins = watch(client, &kind(), labels).await?;
    let policies = match loader.wants_signatures() {
        true => Some(watch(client, &Kind::new(API_VERSION, "TrustPolicy"), Selector::default()).await?),
        false => None,
    };

    let changed = Arc::new(Notify::new());
    let listen = |watch: &Arc<Watch>| {
        let notify = changed.clone();
        watch.listen(move |_| notify.notify_one())
    };
    let _listening = (listen(&plugins), policies.as_ref().map(listen));
    let (reviews, reviewed) = tokio::sync::watch::channel(Vec::new());
    let pass_on = async {
        let (mut known_plugins, mut known_policies) = Default::default();
        loop {
            if let Some(policies) = &policies {
                // By generation, since a new status must not have every plugin verified again.
                let generation = |object: &Object| object.generation as u64;
                let read = reread(policies, &mut known_policies, generation, |object| {
                    let policy = policy(&object);
                    Some((Arc::<[_]>::from(policy.problems()), policy))
                });
                if loader.trust.set(read.iter().map(|(_, (_, policy))| policy.clone()).collect()) {
                    fleet.stir();
                }
                let all: Vec<_> =
                    read.into_iter().map(|(object, (problems, _))| (object, problems)).collect();
                let versions = |all: &policy_status::Reviews| {
                    all.iter().map(|(object, _)| object.version).collect::<Vec<_>>()
                };
                reviews.send_if_modified(|old| versions(&std::mem::replace(old, all)) != versions(old));
            }
            let wanted = reread(&plugins, &mut known_plugins, |object| object.version, desired);
            let mut wanted: Vec<_> = wanted.into_iter().map(|(_, desired)| desired).collect();
            wanted.sort_by_key(|desired| desired.plugin.metadata.creation_timestamp.clone());
            fleet.set(wanted);
            changed.notified().await;
        }
    };
    let Some(policies) = &policies else { return pass_on.await };
    tokio::select! {
        never = pass_on => never,
        never = policy_status::keep(&fleet.host, &policies.spec().resource, reviewed) => match never {},
    }
}

async fn watch(client: &Client, kind: &Kind, labels: Selector) -> Result<Arc<Watch>> {
    let name = &kind.kind;
    let resource = once_available(name, || client.resolve(kind)).await?.with_context(|| {
        format!("the cluster has no {name} CRD. Install it with `pintle crds | kubectl apply -f -`, or name plugin files to run")
    })?;
    let watch = client.watches.share(WatchSpec { labels, ..WatchSpec::all(resource) });
    let plural = if name == "Plugin" { "Plugins" } else { "TrustPolicies" };
    once_available(name, || watch.synced())
        .await
        .with_context(|| format!("cannot list the cluster's {plural}"))?;
    Ok(watch)
}

/// In order of name. Only objects whose `version` has changed are parsed.
fn reread<T: Clone>(
    watch: &Watch,
    known: &mut HashMap<(u64, u64), T>,
    version: impl Fn(&Object) -> u64,
    parse: impl Fn(Arc<Object>) -> Option<T>,
) -> Vec<(Arc<Object>, T)> {
    let objects: Vec<_> = watch.store().scan("", None).collect();
    let mut before = std::mem::take(known);
    let reread = |object: Arc<Object>| {
        let version = (object.uid, version(&object));
        let parsed = before.remove(&version).or_else(|| parse(object.clone()))?;
        known.insert(version, parsed.clone());
        Some((object, parsed))
    };
    objects.into_iter().filter_map(reread).collect()
}

/// One that cannot be read trusts no one. It still matches, so that the plugins it was meant for say why.
pub fn policy(object: &Object) -> Arc<Policy> {
    let name = object.key.name();
    let policy = object.trust_policy().map(Policy::new).unwrap_or_else(|why| {
        let patterns = object.member("spec").ok().and_then(|spec| from_value(&spec["match"]).ok());
        let patterns = patterns.unwrap_or_default();
        let mut policy =
            Policy::new(TrustPolicy::new(name, TrustPolicySpec { patterns, ..Default::default() }));
        policy.flaws.push(format!("it cannot be read: {why}"));
        policy
    });
    for error in &policy.flaws {
        tracing::warn!(policy = name, error, "part of a TrustPolicy is ignored");
    }
    Arc::new(policy)
}

fn desired(object: Arc<Object>) -> Option<Arc<Desired>> {
    let (plugin, invalid) = match object.plugin() {
        Ok(plugin) => (plugin, None),
        Err(why) => (object.plugin_without_spec().ok()?, Some(why)),
    };
    Some(Arc::new(Desired { plugin, invalid, home: Home::Cluster(object) }))
}
