use std::{sync::Arc, time::Instant};

use parking_lot::RwLock;

use crate::model::{CallError, Code};

/// Stops writes from starting once this replica's right to make them may have lapsed. Open until a limit is set.
#[derive(Clone, Default)]
pub struct Fence(Arc<RwLock<Option<Instant>>>);

impl Fence {
    pub fn open_until(&self, limit: Instant) {
        *self.0.write() = Some(limit);
    }

    pub fn check(&self) -> Result<(), CallError> {
        match *self.0.read() {
            Some(limit) if Instant::now() >= limit => {
                Err(Code::Forbidden.because("this replica is not the leader"))
            }
            _ => Ok(()),
        }
    }
}
