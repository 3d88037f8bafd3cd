//! Deletion guards: a finalizer on every object of a referenced kind, removed when nothing refers to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak},
    time::Duration,
};

use serde_json::json;
use tokio::runtime::Handle;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::{Reconciler, Revision, Share, keepers::Keeper, queue::End, trigger, work::Work};
use crate::{
    capability::{View, scopes},
    cluster::{
        Action, Author, Client, Freshness, Journal, Object, Objects, Query, Resource, Subscription, Write,
    },
    json::path::Path,
    model::{CallError, Code, Key, PatchType, manifest, status::GuardStatus},
};

const CONCURRENCY: usize = 4;
const RECHECK: Duration = Duration::from_secs(10);

/// One finalizer on one kind, with every reference to it that any running revision declares.
struct Guard {
    revision: Arc<Revision>,
    /// Among all of the revision's views.
    position: usize,
    declared: manifest::Guard,
    references: Vec<Reference>,
    running: Vec<Arc<Revision>>,
    /// The namespaces for which it is on record. The empty one means all.
    namespaces: BTreeSet<String>,
    keeper: Arc<Keeper>,
    work: Arc<Work>,
    share: Share,
    journal: Arc<Journal>,
}

/// Where the objects of one controller name the guarded ones.
#[derive(Clone)]
struct Reference {
    revision: Arc<Revision>,
    controller: usize,
    path: Path,
}

impl Reference {
    /// `view` is among all of the revision's, and has a guard.
    fn new(revision: &Arc<Revision>, view: usize, path: &Path) -> Self {
        let controller =
            revision.terms.selection.controllers.partition_point(|controller| controller.watches.end <= view);
        Self { revision: revision.clone(), controller, path: path.clone() }
    }

    fn referrer(&self) -> Reconciler<'_> {
        self.revision.reconciler(self.controller)
    }

    async fn exists_to(&self, key: &Key) -> Result<bool, CallError> {
        let (cluster, Some(primary)) = (self.revision.cluster(), &self.referrer().primary().resource) else {
            return Ok(false);
        };
        let namespaces = match key.namespace() {
            own if primary.namespaced && !own.is_empty() => vec![own.into()],
            // Also those that are still joining, which are read from the server.
            _ => {
                let mut all = BTreeSet::from_iter(cluster.all_scopes(primary)?);
                let (reach, withheld) = (&self.revision.terms.reach, self.revision.terms.reach.withheld());
                all.extend(scopes(primary, &withheld.served(&reach.granted())));
                Vec::from_iter(all)
            }
        };
        for namespace in namespaces {
            let query =
                Query { namespace, index: Some((self.path.clone(), key.name().into())), ..Query::default() };
            if !cluster.client.list_all(primary, query).await?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The guards of a plugin's running revisions. Dropping it stops them and leaves their finalizers.
#[derive(Default)]
pub struct Guards {
    share: Share,
    journal: Arc<Journal>,
    _listeners: Vec<Subscription>,
    _tasks: Vec<AbortOnDropHandle<()>>,
}

/// The finalizers that a revision's guards place, and where. A withheld namespace may still have them.
pub fn declared(revision: &Revision) -> impl Iterator<Item = GuardStatus> {
    let views = revision.cluster().views.iter().filter(|_| revision.shadow.is_none());
    views.filter(|view| view.declared.guard().is_some()).flat_map(|view| {
        let places =
            view.resource.iter().flat_map(|resource| scopes(resource, &revision.terms.reach.granted()));
        places.filter_map(|namespace| placed_by(&view.declared, namespace))
    })
}

/// `None` for a watch that has no guard.
pub fn placed_by(watch: &manifest::Watch, namespace: String) -> Option<GuardStatus> {
    let finalizer = watch.guard()?.1.finalizer.clone();
    Some(GuardStatus {
        api_version: watch.api_version.clone(),
        kind: watch.kind.clone(),
        finalizer,
        namespace,
    })
}

impl Guards {
    pub fn start(
        revisions: &[Arc<Revision>],
        recorded: &BTreeSet<GuardStatus>,
        share: &Share,
        keeper: &Arc<Keeper>,
        runtime: &Handle,
    ) -> Self {
        let journal = Arc::new(Journal::new(|| Author::guard(&keeper.plugin)));
        let mut started = Self { share: share.clone(), journal, ..Self::default() };
        let mut guards = BTreeMap::new();
        for revision in revisions.iter().filter(|revision| revision.shadow.is_none()) {
            for (position, view) in revision.cluster().views.iter().enumerate() {
                let Some((path, declared)) = view.declared.guard() else { continue };
                let kind = view.declared.kind();
                let places = recorded.iter().filter(|own| own.covers(&kind, &declared.finalizer, ""));
                let namespaces = places.map(|own| own.namespace.clone()).collect();
                let guard = guards
                    .entry((kind.group().to_owned(), kind.kind, declared.finalizer.clone()))
                    .or_insert_with(|| Guard {
                        revision: revision.clone(),
                        position,
                        declared: declared.clone(),
                        references: Vec::new(),
                        running: revisions.to_vec(),
                        namespaces,
                        keeper: keeper.clone(),
                        work: Arc::default(),
                        share: share.clone(),
                        journal: started.journal.clone(),
                    });
                guard.references.push(Reference::new(revision, position, path));
            }
        }
        for guard in guards.into_values() {
            started._listeners.extend(guard.listen());
            started._tasks.push(AbortOnDropHandle::new(runtime.spawn(Arc::new(guard).run())));
        }
        started
    }

    /// Stops them, and waits in `tracker` for the writes that they have sent.
    pub fn stop(self, tracker: &TaskTracker, runtime: &Handle) {
        let (journal, permits) = (self.journal.clone(), self.share.detain());
        let close = async move {
            journal.close().await;
            drop(permits);
        };
        tracker.spawn_on(close, runtime);
    }
}

impl Guard {
    fn view(&self) -> &View {
        &self.revision.cluster().views[self.position]
    }

    fn listen(&self) -> Vec<Subscription> {
        let Some(resource) = &self.view().resource else { return Vec::new() };
        let mut listeners = Vec::new();
        for watch in self.view().watches() {
            let work = self.work.clone();
            listeners.push(watch.listen(move |change| work.wake(&change.latest().key, change)));
        }
        for reference @ Reference { path, .. } in &self.references {
            for watch in reference.referrer().primary().watches() {
                let (work, path, resource) = (self.work.clone(), path.clone(), resource.clone());
                listeners.push(watch.listen(move |change| {
                    let Some(old) = &change.old else { return };
                    let kept = change.new.as_ref().map(|new| path.texts(new.json())).unwrap_or_default();
                    for name in path
                        .texts(old.json())
                        .iter()
                        .filter(|name| !kept.contains(name) && !name.contains('/'))
                    {
                        work.wake(&resource.key(old.key.namespace(), name), change);
                    }
                }));
            }
        }
        listeners
    }

    async fn run(self: Arc<Self>) {
        self.view().objects().for_each(|object| self.work.revisit(&object.key));
        self.work.set_capacity(CONCURRENCY);
        let mut checks = tokio::task::JoinSet::new();
        loop {
            let (key, guard) = (self.work.next().await.key, self.clone());
            while checks.try_join_next().is_some() {}
            checks.spawn(async move {
                let end = guard.check(&key).await.unwrap_or_else(|error| {
                    let (plugin, kind) = (&guard.revision.terms.grant.plugin, &guard.view().declared.kind);
                    tracing::warn!(plugin, kind, %key, %error, "guard failed");
                    End::Failed
                });
                guard.work.finish(&key, end, |_| false);
            });
        }
    }

    async fn check(&self, key: &Key) -> Result<End, CallError> {
        let (Some(object), Some(resource)) = (self.view().peek(key), &self.view().resource) else {
            return Ok(End::Done);
        };
        let is_recorded = ["", key.namespace()].iter().any(|namespace| self.namespaces.contains(*namespace));
        if !is_recorded || !self.revision.terms.reach.serves(key.namespace()) {
            return Ok(End::Done);
        }
        let client = &self.revision.cluster().client;
        let Some(permit) = self.share.permit(key, &client.api.fence) else { return Ok(End::Done) };
        let manifest::Guard { finalizer, field_manager } = &self.declared;
        let (metadata, client) = (object.metadata(), client.recording_in(&self.journal, &permit.fence));
        match (metadata.deletion_timestamp.is_some(), metadata.has_finalizer(finalizer)) {
            (false, false) => {
                let metadata = json!({"name": key.name(), "uid": metadata.uid.0, "finalizers": self.managed_finalizers()});
                let body = json!({"apiVersion": resource.kind.api_version, "kind": resource.kind.kind, "metadata": metadata});
                let apply =
                    Action::Patch { r#type: PatchType::Apply, subresource: String::new(), force: true };
                client.write(Write::new(resource, key, apply, body, field_manager)).await?;
            }
            (true, true) if self.is_referred_to_in_cache(key) => {}
            // The cache may not have the referrer at all, so its end would wake nothing.
            (true, true) if self.is_in_use(resource, key).await? => return Ok(End::RequeueAfter(RECHECK)),
            (true, true) => client.remove_finalizer(resource, &object, finalizer, field_manager).await?,
            _ => {}
        }
        Ok(End::Done)
    }

    /// An apply removes what its manager applied before and now leaves out, so guards that share one apply together.
    fn managed_finalizers(&self) -> BTreeSet<&str> {
        let kind = self.view().declared.kind();
        let views = self.running.iter().flat_map(|revision| revision.cluster().views.iter());
        views
            .filter(|view| view.declared.kind().same_objects(&kind))
            .filter_map(|view| view.declared.guard())
            .filter(|(_, guard)| guard.field_manager == self.declared.field_manager)
            .map(|(_, guard)| guard.finalizer.as_str())
            .collect()
    }

    fn is_referred_to_in_cache(&self, key: &Key) -> bool {
        self.references
            .iter()
            .any(|reference| !trigger::referrers(*reference.referrer(), &reference.path, key).is_empty())
    }

    /// Also by another plugin that keeps this finalizer there. One that is not running cannot say, so it counts.
    async fn is_in_use(&self, resource: &Resource, key: &Key) -> Result<bool, CallError> {
        let (kind, finalizer) = (&resource.kind, &self.declared.finalizer);
        let mut references = self.references.clone();
        for other in self.keeper.others() {
            let stake = other.stake.lock();
            if !stake.keeps.iter().any(|kept| kept.covers(kind, finalizer, key.namespace())) {
                continue;
            }
            let known = references.len();
            for revision in stake.running.iter().filter_map(Weak::upgrade) {
                for (position, view) in revision.cluster().views.iter().enumerate() {
                    let guard = view.declared.guard().filter(|(_, guard)| {
                        guard.finalizer == *finalizer && view.declared.kind().same_objects(kind)
                    });
                    references.extend(guard.map(|(path, _)| Reference::new(&revision, position, path)));
                }
            }
            if references.len() == known {
                return Ok(true);
            }
        }
        for reference in &references {
            if reference.exists_to(key).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Another plugin whose namespace selector is about to bring it this guard. Its watch may be behind that of this one.
pub async fn heir(keeper: &Keeper, guard: &GuardStatus) -> Result<Option<String>, CallError> {
    for other in keeper.others() {
        let running: Vec<_> = other.stake.lock().running.iter().filter_map(Weak::upgrade).collect();
        for revision in running.iter().filter(|own| own.shadow.is_none() && own.terms.reach.watch().is_some())
        {
            let mut placed = (revision.cluster().views.iter())
                .filter_map(|view| placed_by(&view.declared, guard.namespace.clone()));
            if !guard.namespace.is_empty()
                && placed.any(|own| own.includes(guard))
                && revision.terms.reach.will_have(&guard.namespace).await?
            {
                return Ok(Some(other.plugin.clone()));
            }
        }
    }
    Ok(None)
}

/// Removes a guard's finalizer from its objects outside the `spared` namespaces, and counts them.
pub async fn release(
    client: &Client,
    guard: &GuardStatus,
    field_manager: &str,
    spared: impl Fn(&str) -> bool,
) -> Result<usize, CallError> {
    let Some(resource) = client.resolve(&guard.guarded()).await? else { return Ok(0) };
    let namespace = if resource.namespaced { &guard.namespace[..] } else { "" };
    // Not found: the kind has gone, and its objects with it.
    let mut held = CallError::optional(holders(client, &resource, namespace, &guard.finalizer).await)?
        .unwrap_or_default();
    held.retain(|object| !spared(object.key.namespace()));
    for object in &held {
        client.remove_finalizer(&resource, object, &guard.finalizer, field_manager).await?;
    }
    Ok(held.len())
}

/// The metadata of the objects that have this finalizer. An empty namespace means all.
pub async fn holders(
    client: &Client,
    resource: &Arc<Resource>,
    namespace: &str,
    finalizer: &str,
) -> Result<Vec<Arc<Object>>, CallError> {
    let index =
        Some(("metadata.finalizers".parse().map_err(|error| Code::Other.because(error))?, finalizer.into()));
    let query = Query {
        namespace: namespace.into(),
        index,
        freshness: Freshness { live: true, metadata_only: true },
        ..Query::default()
    };
    client.list_all(resource, query).await
}
