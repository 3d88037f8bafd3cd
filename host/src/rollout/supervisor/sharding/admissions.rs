//! Lets a plugin start on a shard once its caches have what the shard's last owner wrote. Each plugin waits for its own
//! watches only, so a slow one holds up no other.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::join_all;
use tokio::sync::Notify;

use crate::{
    cluster::{Client, Holding, Tenure, Watch},
    controller::Revision,
    loader::Home,
    model::plugin,
    rollout::{Desired, context::Task},
};

/// By the addresses of the revisions whose watches it waits for.
type CatchUp = Task<Vec<usize>, ()>;

#[derive(Default)]
pub struct Admissions {
    pub admitted: BTreeMap<u32, Arc<Tenure>>,
    waiting: BTreeMap<u32, (Arc<Tenure>, CatchUp)>,
}

impl Admissions {
    /// Forgets the shards that have gone.
    pub fn keep_only(&mut self, holding: &Holding) {
        let is_held = |shard: &u32, tenure: &Arc<Tenure>| {
            holding.tenures.get(shard).is_some_and(|held| Arc::ptr_eq(held, tenure))
        };
        self.admitted.retain(|shard, tenure| is_held(shard, tenure));
        self.waiting.retain(|shard, (tenure, _)| is_held(shard, tenure));
    }

    /// `revisions` must be those that `desired` asks for.
    pub fn admit(
        &mut self,
        holding: &Holding,
        revisions: &[&Arc<Revision>],
        desired: &Desired,
        client: &Client,
        notify: &Arc<Notify>,
    ) {
        for (shard, tenure) in &holding.tenures {
            if self.admitted.contains_key(shard) {
                continue;
            }
            // The last owner may have acted on a later spec or status too, and no shard may go back to an earlier one.
            let plugins = client.watches.of_kind(&plugin::kind());
            let catch_up = || {
                let (tenure, plugins) = (tenure.clone(), plugins.clone());
                let watches: Vec<_> = revisions.iter().flat_map(|revision| revision.watches()).collect();
                async move {
                    join_all(watches.iter().chain(&plugins).map(|watch| tenure.handover.catch_up(watch)))
                        .await;
                    join_all(plugins.iter().map(|watch| watch.caught_up(""))).await;
                    Ok(())
                }
            };
            let (_, task) = self.waiting.entry(*shard).or_insert_with(|| (tenure.clone(), Task::new(notify)));
            let addresses = revisions.iter().map(|revision| Arc::as_ptr(revision).addr()).collect();
            if task.poll(addresses, catch_up) == Some(Ok(())) && is_latest(desired, &plugins) {
                self.waiting.remove(shard);
                self.admitted.insert(*shard, tenure.clone());
            }
        }
    }
}

/// Whether the supervisor has been given all that the cache has of its Plugin.
fn is_latest(desired: &Desired, plugins: &[Arc<Watch>]) -> bool {
    let Home::Cluster(own) = &desired.home else { return true };
    plugins
        .iter()
        .any(|watch| watch.store().get(&own.key).is_some_and(|cached| cached.version <= own.version))
}
