//! One replica's hold on one shard, from taking its Lease to releasing or losing it.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use tokio_util::{
    sync::CancellationToken,
    task::{TaskTracker, task_tracker::TaskTrackerToken},
};

use crate::cluster::{Fence, Handover};

pub struct Tenure {
    pub handover: Handover,
    /// The last holder may not have acted on the changes since then.
    pub missed_since: Instant,
    pub(super) fence: Fence,
    pub(super) work: TaskTracker,
    /// No more work may start.
    pub(super) closing: CancellationToken,
    pub(super) lost: CancellationToken,
}

/// The right to work on a key. Its shard is not released while this exists.
pub struct Permit {
    pub fence: Fence,
    tenure: Option<(Arc<Tenure>, TaskTrackerToken)>,
}

/// The shards that a replica has.
#[derive(Clone, Default)]
pub struct Holding {
    /// Grows with each change.
    pub serial: u64,
    /// How many shards there are in all.
    pub of: u32,
    pub tenures: BTreeMap<u32, Arc<Tenure>>,
}

impl Tenure {
    /// `None` once the shard is being released, or is lost.
    pub fn permit(self: &Arc<Self>) -> Option<Permit> {
        // In this order, so that a release which has begun to wait cannot miss it.
        let permit = self.detain();
        (!self.closing.is_cancelled() && !permit.has_lapsed()).then_some(permit)
    }

    /// For work that is already under way.
    pub fn detain(self: &Arc<Self>) -> Permit {
        Permit { fence: self.fence.clone(), tenure: Some((self.clone(), self.work.token())) }
    }
}

impl Permit {
    /// For a plugin that is not sharded. A leader that loses its Lease exits.
    pub fn of_leader(fence: &Fence) -> Self {
        Self { fence: fence.clone(), tenure: None }
    }

    /// `None` if the shard is lost first. What came of the work then says nothing about its key.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let Some((tenure, _)) = &self.tenure else { return Some(work.await) };
        tenure.lost.run_until_cancelled(work).await.filter(|_| !self.has_lapsed())
    }

    fn has_lapsed(&self) -> bool {
        self.fence.check().is_err()
    }
}
