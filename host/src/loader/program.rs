use std::sync::Arc;

use super::trust::TrustState;
use crate::{
    model::{manifest::Manifest, revision::RevisionStatus},
    registry::Origin,
    sandbox::Compiled,
};

/// A component with its settings: a revision, before it is bound to a cluster.
pub struct Program<C = Code> {
    pub record: RevisionStatus,
    pub manifest: Arc<Manifest>,
    pub code: C,
}

/// A compiled component, and where it came from.
pub struct Code {
    pub compiled: Arc<Compiled>,
    pub(super) origin: Origin,
    pub(super) component_digest: String,
    /// `None` if it needs no signature.
    pub(super) trust: Option<TrustState>,
}
