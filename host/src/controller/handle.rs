use std::sync::{Arc, atomic::AtomicBool};

use parking_lot::RwLock;

use super::{Revision, dispatch::Dispatcher, explanation, findings};
use crate::{
    capability::PluginShared,
    model::{
        Key, Kind,
        explanation::{Explanation, ObjectState},
        findings::Findings,
        grant::Namespaces,
        status::Reason,
    },
};

/// What others may know of a running plugin.
pub struct Handle {
    pub shared: PluginShared,
    /// The reason of its `Ready` condition.
    pub reason: RwLock<Reason>,
    /// False on a standby that could not yet take over what the leader runs.
    pub can_take_over: AtomicBool,
    /// The kinds of its latest revision, whether or not that runs.
    pub kinds: RwLock<Vec<Kind>>,
    /// Those that its spec lists.
    pub namespaces: RwLock<Namespaces>,
    /// As of the last [`Handle::count_findings`].
    pub findings: RwLock<Findings>,
    pub(super) dispatcher: Arc<Dispatcher>,
}

impl Handle {
    pub(super) fn new(shared: PluginShared) -> Self {
        Self {
            shared,
            reason: RwLock::new(Reason::Loading),
            can_take_over: AtomicBool::new(false),
            kinds: RwLock::default(),
            namespaces: RwLock::default(),
            findings: RwLock::default(),
            dispatcher: Arc::new(Dispatcher::new()),
        }
    }

    pub fn count_findings(&self) {
        let findings = findings::of(&self.dispatcher);
        *self.findings.write() = findings;
    }

    /// `None` unless the plugin is sharded.
    pub fn shard_of(&self, key: &Key) -> Option<u32> {
        self.dispatcher.routes.read().share.shard_of(key)
    }

    /// Whether it reconciles this kind, or did.
    pub fn has_kind(&self, kind: &Kind) -> bool {
        let runs_it =
            |revision: &Arc<Revision>| revision.reconcilers().any(|own| own.selected.kind.same_objects(kind));
        self.kinds.read().iter().any(|own| own.same_objects(kind))
            || self.dispatcher.routes.read().revisions().iter().any(runs_it)
    }

    /// False for a namespace that its spec leaves out.
    pub fn may_have(&self, key: &Key) -> bool {
        key.namespace().is_empty()
            || self.namespaces.read().as_ref().is_none_or(|listed| listed.contains(key.namespace()))
    }

    /// One for each of its controllers of this kind.
    pub async fn explain(&self, plugin: &str, kind: &Kind, key: &Key) -> Vec<Explanation> {
        let (routes, reason) = (self.dispatcher.routes.read().clone(), *self.reason.read());
        let Some(wiring) = routes.of(key) else {
            let explanation = match routes.active {
                Some(_) => Explanation::new(plugin, ObjectState::Queued, "it is moving between replicas"),
                None => Explanation::stopped(plugin, &format!("{reason:?}")),
            };
            return Vec::from_iter((self.has_kind(kind) && self.may_have(key)).then_some(explanation));
        };
        let own = wiring.mappers.iter().filter(|mapper| mapper.reconciler().selected.kind.same_objects(kind));
        futures::future::join_all(own.map(|mapper| explanation::of(mapper, key, reason == Reason::Suspended)))
            .await
    }

    pub fn active(&self) -> Option<Arc<Revision>> {
        self.dispatcher.routes.read().active.as_ref().map(|wiring| wiring.revision.clone())
    }

    pub fn routes_to(&self, revision: &Arc<Revision>) -> bool {
        self.dispatcher.routes.read().wirings().any(|wiring| Arc::ptr_eq(&wiring.revision, revision))
    }

    pub fn queue_depth(&self) -> usize {
        self.dispatcher.lanes().iter().map(|lane| lane.work.depth()).sum()
    }
}
