//! Asks a component for its manifest.

use std::sync::Arc;

use tokio::task::JoinError;
use tokio_util::task::AbortOnDropHandle;

use super::{Home, LoadRequest};
use crate::{
    model::{
        ManifestError,
        manifest::{Manifest, Trigger},
        selection::Selection,
    },
    sandbox::{Compiled, DescribeError, Fault, Guest, Sandbox},
    seam::Inert,
    util::units::Size,
};

const LARGEST_MANIFEST: usize = 4 << 20;
const MOST_MEMORY: Size = Size::mebibytes(2048);

#[derive(Debug, thiserror::Error)]
pub enum NoManifest {
    #[error(transparent)]
    NoInstance(#[from] Fault),
    #[error(transparent)]
    Call(#[from] DescribeError),
    #[error(transparent)]
    Task(#[from] JoinError),
    #[error("its manifest is larger than the limit of 4Mi")]
    TooLarge,
    #[error(transparent)]
    Invalid(#[from] ManifestError),
    #[error("its manifest has {needs}, but it does not export pintle:controller/{interface}")]
    NoExport { needs: &'static str, interface: &'static str },
}

pub async fn describe(
    sandbox: &Arc<Sandbox>,
    compiled: &Arc<Compiled>,
    request: &LoadRequest,
    settings: String,
) -> Result<Manifest, NoManifest> {
    let mut limits = request.limits.clone();
    // There the manifest sets the limits, and has yet to be read.
    if let Home::CommandLine(_) = request.home {
        let needed = Size(limits.memory().0 + compiled.initial_memory().0);
        limits.memory.get_or_insert(Size(needed.0.min(MOST_MEMORY.0)));
    }
    let guest = Guest::new(sandbox, compiled, &limits, 1)?;
    let seam = Arc::new(Inert::new(&request.plugin, &settings));
    let describe = async move {
        let json = guest.seat().await.describe(seam, &settings).await?;
        if json.len() > LARGEST_MANIFEST {
            return Err(NoManifest::TooLarge);
        }
        Ok(Manifest::parse(&json)?)
    };
    let manifest = AbortOnDropHandle::new(sandbox.runtime.spawn(describe)).await??;
    check_exports(compiled, &manifest).map(|()| manifest)
}

fn check_exports(compiled: &Compiled, manifest: &Manifest) -> Result<(), NoManifest> {
    let Selection { controllers, watches } = Selection::of(manifest, None);
    let computes = controllers.iter().any(|controller| controller.has_computed_filter)
        || watches.iter().any(|watch| !watch.computed_indexes.is_empty());
    let (needs, interface) =
        if !compiled.can_map() && manifest.watches.iter().any(|watch| watch.trigger == Trigger::Map {}) {
            ("a map trigger", "mapper")
        } else if !compiled.has_controllers() && (computes || !manifest.controllers.is_empty()) {
            ("controllers, or computed filters or indexes", "controllers")
        } else if !compiled.has_webhooks() && manifest.has_webhooks() {
            ("webhooks", "webhooks")
        } else {
            return Ok(());
        };
    Err(NoManifest::NoExport { needs, interface })
}
