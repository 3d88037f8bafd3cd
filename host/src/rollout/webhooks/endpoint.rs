use std::sync::Arc;

use super::{Address, Certificates};
use crate::cluster::Roster;

/// The host's webhook listener, as registrations need to know it.
pub struct Endpoint {
    pub address: Address,
    pub certificates: Arc<Certificates>,
    /// `None` without leader election, and so without other replicas.
    pub roster: Option<Arc<Roster>>,
    /// The host's own. A webhook that failed there could keep its pods from starting, or it from its Lease.
    pub spared_namespace: Option<String>,
}

impl Endpoint {
    /// A ready replica that cannot serve this revision yet.
    pub(super) fn lacking(&self, plugin: &str, revision: &str) -> Option<String> {
        self.roster.as_ref()?.lacking(plugin, revision)
    }
}
