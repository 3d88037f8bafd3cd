//! This capability's state: for a revision, and for one call into the plugin.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    View,
    reads::{Read, Reads},
};
use crate::{
    capability::{CallContext, Terms},
    cluster::{Client, Journal},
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

    pub fn primary(&self) -> &View {
        &self.views[0]
    }
}

/// What one call into the plugin has done with them so far.
#[derive(Default)]
pub struct Usage {
    pub journal: Arc<Journal>,
    pub(super) reads: Mutex<HashSet<Read>>,
    pub(super) writes: Mutex<Vec<String>>,
    /// Each pass reads a kubeconfig's Secret anew, so a rotation takes effect at once.
    pub(super) opened: Mutex<Vec<(Kubeconfig, Client)>>,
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
        std::mem::take(&mut *self.usage.writes.lock())
    }
}
