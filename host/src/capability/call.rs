use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    CallContext, Capabilities, Purpose,
    cluster::{Session, Usage},
    log::Volume,
    lookup::Entries,
    mask::Mask,
    settings::Snapshot,
    state::Locks,
    trail::Trail,
};
use crate::model::Key;

/// One call into a plugin, with what each capability keeps for its length.
pub struct CallState {
    pub capabilities: Arc<Capabilities>,
    pub context: CallContext,
    /// As they were when the call began.
    pub settings: Arc<Snapshot>,
    pub cluster: Usage,
    pub logged: Volume,
    pub published: Mutex<Entries>,
    pub locks: Locks,
    pub trail: Trail,
    /// Grows when what the plugin remembers may come from a Secret or a namespace that it no longer has.
    pub generation: u64,
}

impl CallState {
    pub fn new(capabilities: &Arc<Capabilities>, key: &Key, purpose: Purpose) -> Self {
        let (settings, fence) =
            (capabilities.settings.current(), capabilities.cluster.client.api.fence.clone());
        let context = CallContext::new(&capabilities.terms, key, purpose, fence);
        Self {
            capabilities: capabilities.clone(),
            cluster: Usage::new(&context, &settings),
            generation: settings.generation + capabilities.terms.reach.departures(),
            trail: Trail::default(),
            context,
            settings,
            logged: Volume::default(),
            published: Mutex::default(),
            locks: Locks::default(),
        }
    }

    pub fn session(&self) -> Session<'_> {
        Session::new(&self.capabilities.cluster, &self.context, &self.cluster)
    }

    /// For text that anyone who may read the reconciled object will see.
    pub fn public_mask(&self, text: &str) -> Mask {
        let mut mask = self.trail.mask(&self.capabilities.kept_secrets, text);
        mask.learn_from(&self.settings.mask);
        mask
    }

    pub fn hand_on_secrets(&self) {
        self.trail.hand_on(&self.capabilities.kept_secrets, self.context.terms.reuses_instances);
    }

    /// Ends a pass, once its writes are over. Returns a line for each.
    pub async fn finish(&self, succeeded: bool) -> Vec<String> {
        let writes = self.session().finish(succeeded).await;
        self.locks.release_all();
        self.hand_on_secrets();
        let (key, published) = (&self.context.key, std::mem::take(&mut *self.published.lock()));
        let object = self.session().controller().and_then(|own| own.primary().peek(key));
        self.capabilities.lookup.finish_pass(key, object.as_deref(), succeeded.then_some(published));
        writes.iter().map(|line| self.settings.mask.text(line)).collect()
    }
}
