use std::{sync::Arc, time::Instant};

use parking_lot::RwLock;

use crate::model::{CallError, Code};

/// Stops writes from starting once this replica's right to make them may have lapsed. Open until a limit is set.
#[derive(Clone, Default)]
pub struct Fence {
    limit: Arc<RwLock<Option<Instant>>>,
    /// `None` for the leader's.
    shard: Option<u32>,
}

impl Fence {
    pub fn of_shard(shard: u32, limit: Instant) -> Self {
        Self { limit: Arc::new(Some(limit).into()), shard: Some(shard) }
    }

    pub fn open_until(&self, limit: Instant) {
        *self.limit.write() = Some(limit);
    }

    /// False if it has closed, since whoever found it so has dropped their work.
    pub fn extend(&self, new: Instant) -> bool {
        self.limit.write().as_mut().filter(|old| Instant::now() < **old).map(|old| *old = new).is_some()
    }

    pub fn check(&self) -> Result<(), CallError> {
        match (self.limit.read().is_some_and(|limit| Instant::now() >= limit), self.shard) {
            (false, _) => Ok(()),
            (true, None) => Err(Code::Forbidden.because("this replica is not the leader")),
            (true, Some(shard)) => {
                Err(Code::Forbidden.because(format!("this replica no longer has shard {shard}")))
            }
        }
    }
}
