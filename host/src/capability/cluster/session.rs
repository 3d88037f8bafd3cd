//! This capability's state: for a revision, and for one call into the plugin.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    View,
    computed::ComputedIndexes,
    leftovers::Leftovers,
    reads::{Read, Reads},
    seen::Seen,
    view::scopes,
};
use crate::{
    capability::{CallContext, Purpose, Terms, arguments::invalid, settings::Snapshot},
    cluster::{Author, Client, Fence, Journal, Resource, Warnings},
    model::{CallError, Code, Key, selection::Selected},
    sandbox::Kubeconfig,
    util::text::shorten,
};

/// The clusters as one revision sees them.
pub struct Cluster {
    pub terms: Arc<Terms>,
    /// Impersonates the grant's ServiceAccount, if it names one.
    pub client: Client,
    /// One for each of the selection's watches. Any of them answers any call's reads.
    pub views: Arc<[View]>,
    /// One for each controller.
    reads: Vec<Reads>,
    /// By kubeconfig text, so that passes share connections.
    pub(super) remotes: Mutex<HashMap<String, Client>>,
}

impl Cluster {
    pub fn new(terms: Arc<Terms>, client: Client, views: Arc<[View]>) -> Self {
        let controllers = &terms.selection.controllers;
        let reads = controllers.iter().map(|_| Reads::one_of(controllers.len())).collect();
        Self { terms, client, views, reads, remotes: Mutex::default() }
    }

    /// The namespaces to ask for every object of a kind that the revision is granted.
    pub fn all_scopes(&self, resource: &Resource) -> Result<Vec<String>, CallError> {
        // In this order, so that one which is withheld in between is not just left out.
        let served = scopes(resource, &self.terms.reach.served());
        if resource.namespaced {
            self.terms.reach.require_whole()?;
        }
        Ok(served)
    }

    /// The view that has this computed index.
    pub fn computed(&self, resource: &Resource, name: &str) -> Result<(&View, &ComputedIndexes), CallError> {
        let has_it = |view: &&View| {
            view.is_of(&resource.kind) && view.declared.computed_indexes.iter().any(|own| own == name)
        };
        let unknown = || {
            invalid(format!(
                "the manifest has no computed index {:?} on {}",
                shorten(name, 253),
                resource.kind
            ))
        };
        let view = self.views.iter().find(has_it).ok_or_else(unknown)?;
        let unbuilt = || Code::Unavailable.because(format!("the index {name:?} has not been built yet"));
        Ok((view, view.computed.as_ref().ok_or_else(unbuilt)?))
    }

    /// By its position in the selection.
    pub fn controller(&self, position: usize) -> ControllerViews<'_> {
        let selected = &self.terms.selection.controllers[position];
        ControllerViews {
            cluster: self,
            selected,
            views: &self.views[selected.watches.clone()],
            reads: &self.reads[position],
        }
    }
}

/// The part of a revision's cluster that wakes one controller.
#[derive(Clone, Copy)]
pub struct ControllerViews<'a> {
    pub cluster: &'a Cluster,
    pub selected: &'a Selected,
    /// The reconciled kind first, then its watches in order.
    pub views: &'a [View],
    pub reads: &'a Reads,
}

impl<'a> ControllerViews<'a> {
    pub fn primary(self) -> &'a View {
        &self.views[0]
    }

    pub fn is_absent(self, key: &Key) -> bool {
        self.primary().peek(key).is_none()
    }
}

/// What one call into the plugin has done with them so far.
#[derive(Default)]
pub struct Usage {
    pub journal: Arc<Journal>,
    /// If set, the servers' warnings are kept here instead of being logged.
    pub warnings: Option<Arc<Warnings>>,
    /// If some come from Secrets, which a warning may quote.
    settings: Option<Arc<Snapshot>>,
    pub(super) reads: Mutex<HashSet<Read>>,
    pub(super) leftovers: Mutex<Leftovers>,
    pub(super) seen: Mutex<Seen>,
    pub(super) writes: Mutex<Vec<String>>,
    /// Each pass reads a kubeconfig's Secret anew, so a rotation takes effect at once.
    pub(super) opened: Mutex<Vec<(Kubeconfig, Client)>>,
}

impl Usage {
    pub fn new(context: &CallContext, settings: &Arc<Snapshot>) -> Self {
        let journal = Arc::new(Journal::new(|| {
            let (terms, settings) = (&context.terms, settings.clone());
            Author {
                plugin: terms.grant.plugin.clone(),
                controller: context.controller().map(Into::into),
                key: Some(context.key.clone()),
                revision: Some(terms.revision.clone()),
                mask: Box::new(move |text| settings.mask.text(text)),
            }
        }));
        Self { journal, settings: (!settings.mask.is_empty()).then(|| settings.clone()), ..Self::default() }
    }

    /// `client`, telling this call of what it does.
    pub(super) fn attach(&self, client: &Client, fence: &Fence) -> Client {
        let client = client.recording_in(&self.journal, fence);
        match (&self.warnings, self.settings.clone()) {
            (Some(warnings), _) => client.with_warning_handler(warnings.collector()),
            (None, Some(settings)) => {
                let log = client.api.on_warning.clone();
                client.with_warning_handler(Arc::new(move |warning| log(&settings.mask.text(warning))))
            }
            (None, None) => client,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) context: &'a CallContext,
    pub(super) usage: &'a Usage,
}

impl<'a> Session<'a> {
    pub fn new(cluster: &'a Cluster, context: &'a CallContext, usage: &'a Usage) -> Self {
        Self { cluster, context, usage }
    }

    /// `None` outside a pass.
    pub fn controller(self) -> Option<ControllerViews<'a>> {
        let Purpose::Pass(position) = self.context.purpose else { return None };
        Some(self.cluster.controller(position))
    }

    /// Waits for the writes that have been sent, and returns a line for each.
    pub async fn finish(self, succeeded: bool) -> Vec<String> {
        self.usage.journal.close().await;
        if let Some(own) = self.controller() {
            let key = &self.context.key;
            if succeeded {
                own.reads.keep_only(key, &self.usage.reads.lock());
            }
            if own.is_absent(key) {
                let is_own_kind =
                    |position: usize| own.views[position].declared.kind().same_objects(&own.selected.kind);
                let objects =
                    || own.views.iter().flat_map(View::watches).map(|watch| watch.store().size().0).sum();
                own.reads.note_absent(key, is_own_kind, objects, |key| own.is_absent(key));
            }
        }
        std::mem::take(&mut *self.usage.writes.lock())
    }
}
