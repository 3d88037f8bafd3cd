//! Binds a program to the cluster: resolves its kinds, checks access, and syncs its watches.

use std::{pin::pin, slice, sync::Arc, time::Duration};

use super::{audit, converters, shipped_crds};
use crate::{
    capability::{
        Capabilities, PluginShared, Reach, Terms, View, WriteRate, cached_bytes,
        cluster::computed::ComputedIndexes, settings::Settings,
    },
    cluster::{Client, Resource},
    controller::{Revision, indexers},
    loader::Program,
    model::{
        CallError, Code,
        grant::{Attempt, Grant},
        manifest,
        plugin::Limits,
        revision::RevisionStatus,
        rules::Verb,
        selection::Selection,
        status::{Reason, Verdict},
    },
    rollout::{
        Desired, Host,
        environment::{KeptWatches, Placement, Resolved},
    },
    sandbox::{Fault, Guest},
};

const MEASURE_EVERY: Duration = Duration::from_millis(20);

pub async fn resolve(host: &Host, selection: &Selection) -> Result<Resolved, Verdict> {
    let mut resolved = Vec::new();
    for watch in &selection.watches {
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
    Placement { grant, limits, selection, reuses_instances, allows_pause, resolved }: Placement,
    shared: PluginShared,
    kept: KeptWatches,
) -> Result<Arc<Revision>, Verdict> {
    let earlier = std::mem::take(&mut *kept.lock());
    let declared = selection.watches.clone();
    let watched: Vec<_> = declared
        .iter()
        .zip(&resolved)
        .filter_map(|(watch, resource)| Some((watch, resource.as_ref()?)))
        .collect();
    watched.iter().try_for_each(|(watch, resource)| check_asked_for(&grant, watch, resource))?;
    shipped_crds::check(&host.client.api, &program.manifest).await?;
    let reach = open_reach(host, &grant).await?;
    let granted = reach.granted();
    let withheld = audit::check(host, &grant, &resolved, &granted).await?;

    let settings = open_settings(host, &program.record).await?;
    converters::check(host, &grant, &program.manifest).await?;
    let served = withheld.served(&granted);
    let open = |(watch, resource)| View::open(&host.client, watch, resource, &served);
    let mut views: Vec<_> = declared.into_iter().zip(resolved).map(open).collect();
    drop(earlier);
    sync(&views, &limits).await.inspect_err(|verdict| {
        if verdict.reason == Reason::Degraded {
            *kept.lock() = views.iter().flat_map(View::watches).collect();
        }
    })?;
    let (sandbox, no_room) = (&host.loader.sandbox, |fault: Fault| Reason::Degraded.because(fault));
    let guest =
        Guest::new(sandbox, &program.code.compiled, &limits, limits.concurrency()).map_err(no_room)?;
    let mut indexed: Vec<_> =
        views.iter_mut().filter(|view| !view.declared.computed_indexes.is_empty()).collect();
    if !indexed.is_empty() {
        let code = indexers(&guest, &grant.plugin, &program.record).map_err(no_room)?;
        for view in &mut indexed {
            let indexes =
                ComputedIndexes::start(&view.declared, &view.watches(), code.clone(), &sandbox.runtime);
            indexes.built("").await;
            view.computed = Some(indexes);
        }
    }
    let client = client_for(host, &grant, &shared)?;
    reach.begin(&served, withheld);
    let terms = Terms {
        revision: program.record.revision.clone(),
        manifest: program.manifest.clone(),
        write_rate: WriteRate::new(&limits),
        stats: shared.stats.clone(),
        selection,
        grant,
        reach,
        limits,
        reuses_instances,
        allows_pause,
    };
    let capabilities = Capabilities::new(terms, settings, client, views.into(), host.roots.clone(), &shared);
    Revision::new(program.record.clone(), capabilities, guest).map(Arc::new).map_err(no_room)
}

pub async fn open_reach(host: &Host, grant: &Grant) -> Result<Arc<Reach>, Verdict> {
    let reach =
        Reach::open(&host.client, grant.local.namespaces.clone(), grant.namespace_labels.clone()).await;
    reach
        .map(Arc::new)
        .map_err(|error| cannot_watch("namespaces, for spec.permissions.namespaceSelector", &error))
}

pub async fn open_settings(host: &Host, record: &RevisionStatus) -> Result<Arc<Settings>, Verdict> {
    Settings::open(&host.client, record).await.map_err(|error| match error.status {
        Some(403) => Reason::PermissionsMissing.because(format!(
            "{error}. The host needs list and watch on it, as `pintle scaffold --settings-from` prints"
        )),
        _ => Reason::Degraded.because(error),
    })
}

/// The client that makes a plugin's requests.
pub fn client_for(host: &Host, grant: &Grant, shared: &PluginShared) -> Result<Client, Verdict> {
    let client = match &grant.service_account {
        Some(account) => {
            host.client.impersonating(account).map_err(|error| Reason::InvalidPlugin.because(error))?
        }
        None => host.client.clone(),
    };
    Ok(client.with_warning_handler(shared.warnings.logger(Some(&grant.plugin))))
}

/// Binds a program outside any supervisor, to look at what it would do.
pub async fn bind_once(host: &Host, program: &Program, desired: &Desired) -> Result<Arc<Revision>, Verdict> {
    let (grant, limits) =
        (desired.grant(&program.manifest, &host.namespaces)?, desired.plugin.spec.limits.clone());
    let selection = Arc::new(desired.selection(&program.manifest));
    let placement = Placement {
        grant,
        limits,
        resolved: resolve(host, &selection).await?,
        selection,
        reuses_instances: false,
        allows_pause: desired.plugin.spec.allow_pause,
    };
    let revision = bind(host, program, placement, PluginShared::default(), KeptWatches::default()).await?;
    let withheld = revision.terms.reach.withheld();
    if withheld.is_empty() { Ok(revision) } else { Err(Reason::PermissionsMissing.because(withheld)) }
}

/// Gives up as soon as the caches pass their limit, so that the rest is never held.
async fn sync(views: &[View], limits: &Limits) -> Result<(), Verdict> {
    let mut synced = pin!(async {
        for watch in views.iter().flat_map(View::watches) {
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

pub fn cannot_watch(resource: impl std::fmt::Display, error: &CallError) -> Verdict {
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
