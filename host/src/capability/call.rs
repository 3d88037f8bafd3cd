use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    CallContext, Capabilities, Purpose,
    cluster::{Session, Usage},
    log::Volume,
    lookup::Entries,
    settings::Snapshot,
    state::Locks,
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
}

impl CallState {
    pub fn new(capabilities: &Arc<Capabilities>, key: &Key, purpose: Purpose) -> Self {
        let settings = capabilities.settings.current();
        Self {
            capabilities: capabilities.clone(),
            context: CallContext::new(&capabilities.terms, key, purpose),
            cluster: Usage::new(&settings),
            settings,
            logged: Volume::default(),
            published: Mutex::default(),
            locks: Locks::default(),
        }
    }

    pub fn session(&self) -> Session<'_> {
        Session::new(&self.capabilities.cluster, &self.context, &self.cluster)
    }

    /// Ends a pass, once its writes are over. Returns a line for each.
    pub async fn finish(&self, succeeded: bool) -> Vec<String> {
        let writes = self.session().finish(succeeded).await;
        self.locks.release_all();
        let (key, published) = (&self.context.key, std::mem::take(&mut *self.published.lock()));
        let object = self.session().controller().and_then(|own| own.primary().peek(key));
        self.capabilities.lookup.finish_pass(key, object.as_deref(), succeeded.then_some(published));
        writes.iter().map(|line| self.settings.mask.text(line)).collect()
    }
}
