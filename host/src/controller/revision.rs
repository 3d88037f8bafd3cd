use std::{pin::pin, sync::Arc};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{filter, tally::Tally, trigger};
use crate::{
    capability::{Capabilities, Cluster, Terms},
    cluster::{Change, Freshness, Objects},
    json::selector::Selector,
    model::{CallError, Key, manifest::Trigger, revision::RevisionStatus},
    sandbox::{Fault, Guest, Outcome, Seam},
    seam::Inert,
};

/// Instances that a revision needs beside those of its passes: one for `map`, and one for `normalize`.
const SIDE_CALLS: u32 = 2;

/// One component with its settings, bound to a grant and to synced watches.
pub struct Revision {
    pub id: String,
    pub record: RevisionStatus,
    pub terms: Arc<Terms>,
    pub capabilities: Arc<Capabilities>,
    pub guest: Guest,
    /// Cancelled when the revision must stop at once, even in the middle of a pass.
    pub revoked: CancellationToken,
    pub tally: Mutex<Tally>,
    claimed_labels: Selector,
    /// Lookups take turns, so that they cannot use up the instances of passes.
    normalizing: tokio::sync::Mutex<()>,
}

impl Revision {
    pub fn new(record: RevisionStatus, capabilities: Capabilities, guest: Guest) -> Self {
        let claimed_labels = capabilities.terms.manifest.claimed_labels();
        Self {
            id: record.revision.clone(),
            record,
            terms: capabilities.terms.clone(),
            capabilities: Arc::new(capabilities),
            guest,
            revoked: CancellationToken::new(),
            tally: Mutex::default(),
            claimed_labels,
            normalizing: Default::default(),
        }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.capabilities.cluster
    }

    pub fn instances(concurrency: u32) -> u32 {
        concurrency + SIDE_CALLS
    }

    /// Every cached object of one view that passes its filters, as a create.
    pub(super) fn replay(&self, position: usize) -> impl Iterator<Item = Change> {
        let view = &self.cluster().views[position];
        let changes = view.snapshot().into_iter().filter_map(|object| {
            Some(Change { resource: view.resource.clone()?, old: None, new: Some(object) })
        });
        changes.filter(|change| filter::passes(&view.declared.filters, change))
    }

    /// The keys of the reconciled objects, and of absent ones that a watched object names. May repeat a key.
    pub fn all_keys(&self) -> Vec<Key> {
        let names_keys = |position: &usize| {
            *position == 0
                || matches!(
                    self.cluster().views[*position].declared.trigger,
                    Trigger::Owner {} | Trigger::Field { .. }
                )
        };
        let named = (0..self.cluster().views.len()).filter(names_keys).flat_map(|position| {
            let keys = self
                .replay(position)
                .flat_map(move |change| trigger::keys(self.cluster(), position, change.latest()));
            // An object that exists is revisited only if the filters on its own kind allow.
            keys.filter(move |key| position == 0 || self.cluster().primary().peek(key).is_none())
        });
        named.collect()
    }

    /// In order.
    pub fn distinct_keys(&self) -> Vec<Key> {
        let mut keys = self.all_keys();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// `None` if the object is not this plugin's to reconcile.
    pub(super) async fn reconcile(&self, seam: Arc<dyn Seam>, key: &Key) -> Option<Outcome> {
        let reconcile = async {
            match self.claims(key).await {
                Ok(true) => Some(self.guest.reconcile(seam, &self.terms.manifest.primary(), key).await),
                Ok(false) => None,
                Err(error) => Some(Outcome::Failed(error.to_string())),
            }
        };
        self.revoked
            .run_until_cancelled(pin!(reconcile))
            .await
            .unwrap_or_else(|| Some(Outcome::Failed("the revision was stopped".into())))
    }

    /// False for an object that the plugin's label filter or selector leaves to others, whatever woke it.
    async fn claims(&self, key: &Key) -> Result<bool, CallError> {
        let primary = self.cluster().primary();
        // It may have been queued under a wider grant.
        if !self.terms.serves(key.namespace()) {
            return Ok(false);
        }
        if self.claimed_labels.is_empty() {
            return Ok(true);
        }
        let object = match (primary.peek(key), &primary.resource) {
            (None, Some(resource)) if primary.is_narrowed() => {
                CallError::optional(self.cluster().client.get(resource, key, Freshness::LIVE).await)?
            }
            (cached, _) => cached,
        };
        Ok(object.is_none_or(|object| object.matches(&self.claimed_labels)))
    }

    pub async fn normalize(&self, key: &str) -> Result<Option<String>, Fault> {
        let _turn = self.normalizing.lock().await;
        self.guest
            .normalize(Arc::new(Inert::new(&self.terms.grant.plugin, &self.capabilities.settings)), key)
            .await
    }
}
