//! Binds a program to the cluster: resolves its kinds, checks access, and syncs its watches.

use std::{pin::pin, slice, sync::Arc, time::Duration};

use serde_json::Value;

use super::{audit, shipped_crds};
use crate::{
    capability::{Capabilities, PluginShared, Terms, View, cached_bytes},
    cluster::Resource,
    controller::Revision,
    loader::Program,
    model::{
        CallError, Code,
        grant::{Attempt, Grant},
        manifest,
        plugin::Limits,
        rules::Verb,
        status::{Reason, Verdict},
    },
    rollout::{
        Desired, Host,
        environment::{KeptWatches, Placement, Resolved},
    },
    sandbox::Guest,
};

const MEASURE_EVERY: Duration = Duration::from_millis(20);

pub async fn resolve(host: &Host, program: &Program) -> Result<Resolved, Verdict> {
    let mut resolved = Vec::new();
    for watch in program.manifest.all_watches() {
        let resource =
            host.client.resolve(&watch.kind()).await.map_err(|error| Reason::Degraded.because(error))?;
        if resource.is_none() && !watch.optional {
            return Err(Reason::WaitingForCRD
                .because(format!("the cluster does not serve {}: install its CRD", watch.kind())));
        }
        resolved.push(resource);
    }
    Ok(resolved)
}

pub async fn bind(
    host: &Host,
    program: &Program,
    Placement { grant, limits, resolved }: Placement,
    shared: PluginShared,
    kept: KeptWatches,
) -> Result<Arc<Revision>, Verdict> {
    let earlier = std::mem::take(&mut *kept.lock());
    let declared = program.manifest.all_watches();
    let watched: Vec<_> = declared
        .iter()
        .zip(&resolved)
        .filter_map(|(watch, resource)| Some((watch, resource.as_ref()?)))
        .collect();
    watched.iter().try_for_each(|(watch, resource)| check_asked_for(&grant, watch, resource))?;
    shipped_crds::check(&host.client.api, &program.manifest).await?;
    let withheld = audit::check(host, &grant, &resolved).await?;

    let served = withheld.served(&grant.local.namespaces);
    let open = |(watch, resource)| View::open(&host.client, watch, resource, &served);
    let views: Vec<_> = declared.into_iter().zip(resolved).map(open).collect();
    drop(earlier);
    sync(&views, &limits).await.inspect_err(|verdict| {
        if verdict.reason == Reason::Degraded {
            *kept.lock() = views.iter().flat_map(|view| &view.watches).cloned().collect();
        }
    })?;
    let guest = Guest::new(
        &host.loader.sandbox,
        &program.code.compiled,
        &limits,
        Revision::instances(limits.concurrency()),
    );
    let guest = guest.map_err(|fault| Reason::Degraded.because(fault))?;
    let client = match &grant.service_account {
        Some(account) => {
            host.client.impersonating(account).map_err(|error| Reason::InvalidPlugin.because(error))?
        }
        None => host.client.clone(),
    };
    let client = client.with_warning_handler(shared.warnings.logger(Some(&grant.plugin)));
    let terms = Terms::new(program.manifest.clone(), grant, withheld, limits, shared.stats);
    let settings = Value::from(program.record.settings.clone()).to_string();
    let capabilities =
        Capabilities::new(terms, settings, client, views.into(), host.roots.clone(), shared.lookup);
    Ok(Arc::new(Revision::new(program.record.clone(), capabilities, guest)))
}

/// Binds a program outside any supervisor, to look at what it would do.
pub async fn bind_once(host: &Host, program: &Program, desired: &Desired) -> Result<Arc<Revision>, Verdict> {
    let (grant, limits) =
        (desired.grant(&program.manifest, &host.namespaces)?, desired.plugin.spec.limits.clone());
    let placement = Placement { grant, limits, resolved: resolve(host, program).await? };
    let revision = bind(host, program, placement, PluginShared::default(), KeptWatches::default()).await?;
    let withheld = &revision.terms.withheld;
    if withheld.is_empty() { Ok(revision) } else { Err(Reason::PermissionsMissing.because(withheld)) }
}

/// Gives up as soon as the caches pass their limit, so that the rest is never held.
async fn sync(views: &[View], limits: &Limits) -> Result<(), Verdict> {
    let mut synced = pin!(async {
        for watch in views.iter().flat_map(|view| &view.watches) {
            watch.synced().await.map_err(|error| cannot_watch(&watch.spec().resource, &error))?;
        }
        Ok(())
    });
    let Some(limit) = limits.cache else { return synced.await };
    loop {
        let outcome = tokio::time::timeout(MEASURE_EVERY, &mut synced).await;
        if !limits.allows_cache(|| cached_bytes(views)) {
            let largest = views.iter().max_by_key(|view| cached_bytes(slice::from_ref(view)));
            let kind = largest.map_or("", |view| &view.declared.kind);
            return Err(Reason::LimitExceeded.because(format!(
                "its watches need more than spec.limits.cache ({limit}), most of it for {kind} objects: raise that, or grant fewer namespaces"
            )));
        }
        if let Ok(result) = outcome {
            return result;
        }
    }
}

fn cannot_watch(resource: &Resource, error: &CallError) -> Verdict {
    let reason = match error.code {
        Code::NotFound => Reason::WaitingForCRD,
        Code::Forbidden if error.status == Some(403) => Reason::PermissionsMissing,
        _ => Reason::Degraded,
    };
    reason.because(format!("cannot watch {resource}: {error}"))
}

/// A watch hands a plugin data and wake-ups, and a guard writes for it, so both need the grant like any call.
fn check_asked_for(grant: &Grant, watch: &manifest::Watch, resource: &Resource) -> Result<(), Verdict> {
    let guarding = watch.guard().into_iter().flat_map(|_| [Verb::Get, Verb::Patch]);
    [Verb::List, Verb::Watch].into_iter().chain(guarding).try_for_each(|verb| {
        let attempt = Attempt {
            verb,
            group: resource.kind.group(),
            resource: &resource.plural,
            namespace: "",
            name: "",
        };
        let refusal = |why| {
            Reason::PermissionsMissing.because(format!("its manifest watches {}, but {why}", resource.kind))
        };
        grant.local.check(&grant.plugin, attempt).map_err(refusal)
    })
}
