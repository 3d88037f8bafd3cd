//! Warns of a reconciled object that stops matching the plugin's labels while it has finalizers. It gets no more passes,
//! so a finalizer of the plugin's would keep it from ever being deleted.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc, time::sleep};

use super::{Reconciler, work::Work};
use crate::{
    capability::Capabilities,
    cluster::{Change, Fence, Freshness, Object, Objects, events::Subject},
    json::selector::Selector,
    model::{CallError, Code, Key, manifest::Role},
    util::backoff::Backoff,
};

const BACKLOG: usize = 10_000;
const ATTEMPTS: u32 = 8;
const RETRY: Backoff = Backoff::millis(250, 15_000);
const POLL: Duration = Duration::from_millis(100);
const GARBAGE_COLLECTORS: [&str; 2] = ["foregroundDeletion", "orphan"];

/// Takes the changes to the reconciled kind.
pub struct Departures {
    capabilities: Arc<Capabilities>,
    position: usize,
    claimed: Selector,
    work: Arc<Work>,
    /// Keys and uids.
    suspects: mpsc::Sender<(Key, u64)>,
}

impl Departures {
    /// Also returns the task that gives the warnings.
    pub fn new(own: Reconciler, work: &Arc<Work>) -> (Arc<Self>, impl Future<Output = ()> + use<>) {
        let (suspects, mut waiting) = mpsc::channel(BACKLOG);
        let (capabilities, claimed) =
            (own.revision.capabilities.clone(), own.selected.claimed_labels.clone());
        let departures =
            Arc::new(Self { capabilities, position: own.position, claimed, work: work.clone(), suspects });
        let own = departures.clone();
        let task = async move {
            while let Some((key, uid)) = waiting.recv().await {
                // A save removes a label first, and a finalizer last.
                while own.work.running_keys().contains(&key) {
                    sleep(POLL).await;
                }
                match own.read(&key).await {
                    Ok(object) => {
                        object.filter(|object| object.uid == uid).iter().for_each(|object| own.warn(object))
                    }
                    Err(error) => own.cannot_check(&key, &error.message),
                }
            }
        };
        (departures, task)
    }

    /// A watch reports an object that leaves its selector as deleted, so only the server can tell the two apart.
    pub fn notice(&self, change: &Change) {
        let Capabilities { terms, cluster, .. } = &*self.capabilities;
        let Some(old) = change.old.as_ref().filter(|_| !self.claimed.is_empty()) else { return };
        let may_have_left =
            change.new.as_ref().map_or(cluster.controller(self.position).primary().is_narrowed(), |new| {
                !new.matches(&self.claimed)
            });
        if may_have_left
            && old.matches(&self.claimed)
            && !finalizers(change.latest()).is_empty()
            && terms.manifest.role != Role::Observer
            && terms.grant.shadow.is_none()
            && terms.reach.serves(old.key.namespace())
            && self.fence(&old.key).is_some()
            && self.suspects.try_send((old.key.clone(), old.uid)).is_err()
        {
            self.cannot_check(&old.key, "too many went at once");
        }
    }

    /// `None` if it is another replica's key.
    fn fence(&self, key: &Key) -> Option<Fence> {
        let permit = self.work.share().permit(key, &self.capabilities.cluster.client.api.fence)?;
        permit.fence.check().ok().map(|()| permit.fence)
    }

    async fn read(&self, key: &Key) -> Result<Option<Arc<Object>>, CallError> {
        let (cluster, mut failures) = (&self.capabilities.cluster, 0);
        let Some(resource) = &cluster.controller(self.position).primary().resource else { return Ok(None) };
        loop {
            let read = cluster.client.get(resource, key, Freshness { live: true, metadata_only: true }).await;
            failures += 1;
            match CallError::optional(read) {
                Err(error) if error.code == Code::Unavailable && failures < ATTEMPTS => {
                    sleep(RETRY.after(failures)).await
                }
                result => return result,
            }
        }
    }

    fn warn(&self, object: &Object) {
        let Capabilities { terms, events, cluster, .. } = &*self.capabilities;
        let (plugin, finalizers) = (terms.grant.plugin.as_str(), finalizers(object).join(", "));
        let has_left = !finalizers.is_empty() && !object.matches(&self.claimed);
        let Some(fence) = self.fence(&object.key).filter(|_| has_left) else { return };
        let selector = self.claimed.to_string();
        tracing::warn!(plugin, key = %object.key, selector, finalizers, "an object left the plugin's selector with finalizers");
        let message = format!(
            "Finalizers left behind: {finalizers}. The labels no longer match {selector}, so plugin {plugin:?} will not remove its own, and a deletion would hang. Restore the labels, or remove that finalizer"
        );
        events.warn(
            terms,
            &fence,
            &Subject::of(&cluster.controller(self.position).selected.kind, object),
            "FinalizersLeftBehind",
            &message,
        );
    }

    fn cannot_check(&self, key: &Key, error: &str) {
        let plugin = self.capabilities.terms.grant.plugin.as_str();
        tracing::warn!(plugin, %key, error, "an object may have left the plugin's selector with finalizers");
    }
}

/// A manifest does not say which are the plugin's.
fn finalizers(object: &Object) -> Vec<String> {
    let all = object.metadata().finalizers.into_iter().map(|finalizer| finalizer.0.into_owned());
    all.filter(|finalizer| !GARBAGE_COLLECTORS.contains(&finalizer.as_str())).collect()
}
