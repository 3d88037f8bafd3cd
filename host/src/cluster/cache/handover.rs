//! How the next holder of a Lease comes to see what the last one wrote.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::watch::Watch;
use crate::util::text::fingerprint;

const POLL: Duration = Duration::from_millis(2);
/// For a watch to reach a version, before a list is made instead.
const AWAIT_WATCH: Duration = Duration::from_secs(2);
/// For the watch to tell the version of a deletion. Past it, the next holder has to list.
const AWAIT_OWN_WRITES: Duration = Duration::from_millis(300);
/// So that the record fits in an annotation.
const MOST_WATCHES: usize = 4096;

/// For each of a replica's watches, a version that covers all of that replica's writes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Versions(BTreeMap<String, u64>);

pub struct Handover {
    /// The last holder's writes were over by then.
    pub since: Instant,
    /// Empty unless it released the Lease.
    pub versions: Versions,
}

impl Handover {
    /// Waits until the watch has the last holder's writes. Its readers are not held up meanwhile.
    pub async fn catch_up(&self, watch: &Watch) {
        if !self.is_reached_in_time(watch).await {
            watch.shared.lists.send_modify(|lists| lists.wanted = lists.wanted.max(self.since));
            self.reached(watch).await;
        }
    }

    /// The same, but if that takes a list, it is the readers who wait for it.
    pub async fn catch_up_or_doubt(&self, watch: &Watch) {
        if !self.is_reached_in_time(watch).await {
            watch.doubt_all();
        }
    }

    /// The record for the next holder. Call it once this one's writes are over.
    pub async fn pass_on(&self, watches: &[Arc<Watch>]) -> Versions {
        let entry = async |watch: &Arc<Watch>| {
            let deleted = watch.store().unconfirmed().clone();
            let settle = async {
                watch.caught_up("").await.ok()?;
                while !watch.store().unconfirmed().is_disjoint(&deleted) {
                    sleep(POLL).await;
                }
                watch.store().newest()
            };
            let inherited = self.version(watch).or(self.is_listed(watch).then_some(0))?;
            Some((id(watch), timeout(AWAIT_OWN_WRITES, settle).await.ok()??.max(inherited)))
        };
        Versions(join_all(watches.iter().take(MOST_WATCHES).map(entry)).await.into_iter().flatten().collect())
    }

    async fn is_reached_in_time(&self, watch: &Watch) -> bool {
        let patience = if self.version(watch).is_some() { AWAIT_WATCH } else { Duration::ZERO };
        timeout(patience, self.reached(watch)).await.is_ok()
    }

    async fn reached(&self, watch: &Watch) {
        let (version, started) = (self.version(watch), Instant::now());
        while !self.is_listed(watch) && version.is_none_or(|version| watch.store().version() < version) {
            sleep((started.elapsed() / 10).clamp(POLL, POLL * 50)).await;
        }
    }

    fn is_listed(&self, watch: &Watch) -> bool {
        watch.shared.lists.borrow().covered >= self.since
    }

    fn version(&self, watch: &Watch) -> Option<u64> {
        self.versions.0.get(&id(watch)).copied()
    }
}

/// The same on every replica. A watch on metadata has the same events as one on whole objects.
fn id(watch: &Watch) -> String {
    let spec = watch.spec();
    fingerprint(&format!("{}\n{}\n{}\n{}", spec.resource.kind, spec.namespace, spec.labels, spec.fields))
}
