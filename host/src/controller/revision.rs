use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::tally::Tally;
use crate::{
    capability::{Capabilities, Cluster, Terms, View},
    cluster::Watch,
    model::{revision::RevisionStatus, settings::with_placeholders},
    sandbox::{Fault, Guest},
    seam::{Inert, PreviewRun},
};

/// Instances for `map`, `filter` and `normalize`, so that they never wait for passes.
const SIDE_CALLS: u32 = 2;

/// One component with its settings, bound to a grant and to synced watches. Its controllers share all of it.
pub struct Revision {
    pub id: String,
    pub record: Arc<RevisionStatus>,
    pub terms: Arc<Terms>,
    pub capabilities: Arc<Capabilities>,
    /// For passes.
    pub guest: Guest,
    pub(super) side: Guest,
    /// Cancelled when the revision must stop at once, even in the middle of a pass.
    pub revoked: CancellationToken,
    pub tally: Mutex<Tally>,
    /// What its dry runs share, if it is a shadow.
    pub(super) shadow: Option<Arc<PreviewRun>>,
    /// Under a namespace selector: stops the tasks that add and remove namespaces.
    pub tenancy: OnceLock<DropGuard>,
    /// Lookups take turns, so that they leave an instance for `map`.
    normalizing: tokio::sync::Mutex<()>,
}

impl Revision {
    pub fn new(record: RevisionStatus, capabilities: Capabilities, guest: Guest) -> Result<Self, Fault> {
        let capabilities = Arc::new(capabilities);
        let shadow =
            capabilities.terms.grant.shadow.as_ref().map(|http| PreviewRun::on(capabilities.clone(), http));
        Ok(Self {
            id: record.revision.clone(),
            record: Arc::new(record),
            shadow,
            tenancy: OnceLock::new(),
            terms: capabilities.terms.clone(),
            capabilities,
            side: guest.sibling(SIDE_CALLS)?,
            guest,
            revoked: CancellationToken::new(),
            tally: Mutex::default(),
            normalizing: Default::default(),
        })
    }

    pub fn cluster(&self) -> &Cluster {
        &self.capabilities.cluster
    }

    /// With that on Namespaces, under a selector.
    pub fn watches(&self) -> Vec<Arc<Watch>> {
        self.cluster().views.iter().flat_map(View::watches).chain(self.terms.reach.watch().cloned()).collect()
    }

    pub async fn normalize(&self, key: &str) -> Result<Option<String>, Fault> {
        let _turn = self.normalizing.lock().await;
        let settings = with_placeholders(&self.record.settings, &self.record.settings_from).to_string();
        self.side.seat().await.normalize(Arc::new(Inert::new(&self.terms.grant.plugin, &settings)), key).await
    }
}
