//! This capability's state: for a revision, and for one call into the plugin.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    View,
    leftovers::Leftovers,
    reads::{Read, Reads},
    seen::Seen,
    view::scopes,
};
use crate::{
    capability::{CallContext, Terms},
    cluster::{Client, Journal, Resource, Warnings},
    model::CallError,
    sandbox::Kubeconfig,
};

/// The clusters as one revision sees them.
pub struct Cluster {
    pub terms: Arc<Terms>,
    /// Impersonates the grant's ServiceAccount, if it names one.
    pub client: Client,
    /// The reconciled kind first, then the manifest's watches in order.
    pub views: Arc<[View]>,
    pub reads: Reads,
    /// By kubeconfig text, so that passes share connections.
    pub(super) remotes: Mutex<HashMap<String, Client>>,
}

impl Cluster {
    pub fn new(terms: Arc<Terms>, client: Client, views: Arc<[View]>) -> Self {
        Self { terms, client, views, reads: Reads::default(), remotes: Mutex::default() }
    }

    /// The namespaces to ask for every object of a kind that the revision is granted.
    pub fn all_scopes(&self, resource: &Resource) -> Result<Vec<String>, CallError> {
        let Terms { grant, withheld, .. } = &*self.terms;
        if resource.namespaced {
            withheld.require_whole()?;
        }
        Ok(scopes(resource, &withheld.served(&grant.local.namespaces)))
    }

    pub fn primary(&self) -> &View {
        &self.views[0]
    }
}

/// What one call into the plugin has done with them so far.
#[derive(Default)]
pub struct Usage {
    pub journal: Arc<Journal>,
    /// If set, the servers' warnings are kept here instead of being logged.
    pub warnings: Option<Arc<Warnings>>,
    pub(super) reads: Mutex<HashSet<Read>>,
    pub(super) leftovers: Mutex<Leftovers>,
    pub(super) seen: Mutex<Seen>,
    pub(super) writes: Mutex<Vec<String>>,
    /// Each pass reads a kubeconfig's Secret anew, so a rotation takes effect at once.
    pub(super) opened: Mutex<Vec<(Kubeconfig, Client)>>,
}

impl Usage {
    /// `client`, telling this call of what it does.
    pub(super) fn attach(&self, client: &Client) -> Client {
        let client = client.recording_in(&self.journal);
        match &self.warnings {
            Some(warnings) => client.with_warning_handler(warnings.collector()),
            None => client,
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

    /// Waits for the writes that have been sent, and returns a line for each.
    pub async fn finish(self, succeeded: bool) -> Vec<String> {
        self.usage.journal.close().await;
        if succeeded {
            self.cluster.reads.keep_only(&self.context.key, &self.usage.reads.lock());
        }
        let Self { cluster, context: CallContext { key, .. }, .. } = self;
        if cluster.primary().peek(key).is_none() {
            let is_own_kind = |position: usize| {
                cluster.views[position].declared.kind().same_objects(&cluster.primary().declared.kind())
            };
            let objects = || {
                cluster.views.iter().flat_map(|view| &view.watches).map(|watch| watch.store().size().0).sum()
            };
            cluster.reads.note_absent(key, is_own_kind, objects, |key| cluster.primary().peek(key).is_none());
        }
        std::mem::take(&mut *self.usage.writes.lock())
    }
}
