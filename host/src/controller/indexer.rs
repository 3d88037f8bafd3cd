//! Runs a plugin's `index`, on instances of its own.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use crate::{
    capability::cluster::computed::{IndexCode, Indexers},
    cluster::Object,
    model::{Kind, revision::RevisionStatus, settings::with_placeholders},
    sandbox::{Batch, Fault, Guest},
    seam::Inert,
};

/// An object that takes longer is left to the patient instance, which has the plugin's whole time limit.
const QUICK: Duration = Duration::from_secs(2);

struct Indexer {
    guest: Guest,
    plugin: String,
    settings: String,
    patience: Duration,
}

pub fn indexers(passes: &Guest, plugin: &str, record: &RevisionStatus) -> Result<Indexers, Fault> {
    let indexer = |patience| {
        let settings = with_placeholders(&record.settings, &record.settings_from).to_string();
        Ok(Arc::new(Indexer { guest: passes.sibling(1)?, plugin: plugin.into(), settings, patience }))
    };
    Ok(Indexers { quick: indexer(QUICK)?, patient: indexer(Duration::MAX)? })
}

#[async_trait]
impl IndexCode for Indexer {
    async fn values(
        &self,
        kind: &Kind,
        names: &[String],
        objects: &[Arc<Object>],
    ) -> Batch<Vec<Vec<String>>> {
        let seat = self.guest.seat().await;
        let texts: Vec<_> = objects.iter().map(|object| object.json().into()).collect();
        let call = seat.index(Arc::new(Inert::new(&self.plugin, &self.settings)), kind, names, &texts);
        let late = |_| Err(Fault(format!("`index` ran for more than {QUICK:?}")));
        let batch = tokio::time::timeout(self.patience, call).await.unwrap_or_else(late);
        if let ([object], Some(fault)) =
            (objects, batch.as_ref().map_or_else(Some, |results| results[0].as_ref().err()))
        {
            tracing::warn!(plugin = self.plugin, kind = kind.kind, object = %object.key, error = fault.0, "index failed");
        }
        batch
    }
}
