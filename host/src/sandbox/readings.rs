//! WASI's clocks and randomness, taken from the seam so that they are recorded and replayed like the rest.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use futures::FutureExt;
use parking_lot::Mutex;
use rand::{SeedableRng, rngs::StdRng};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock};

use super::{Call, Reply, Seam};

/// The seam of the call that an instance is in.
pub type CurrentSeam = Arc<Mutex<Arc<dyn Seam>>>;

pub struct Readings {
    seam: CurrentSeam,
    created: Instant,
    first: OnceLock<u64>,
    latest: AtomicU64,
}

impl Readings {
    pub fn new(seam: &CurrentSeam) -> Self {
        Self {
            seam: seam.clone(),
            created: Instant::now(),
            first: OnceLock::new(),
            latest: AtomicU64::new(0),
        }
    }

    pub fn seed(&self) -> u128 {
        u128::from(self.random()) << 64 | u128::from(self.random())
    }

    pub fn generator(&self) -> StdRng {
        let mut seed = [0; 32];
        seed.as_chunks_mut().0.iter_mut().for_each(|chunk| *chunk = self.random().to_le_bytes());
        StdRng::from_seed(seed)
    }

    fn random(&self) -> u64 {
        self.read(Call::Random).unwrap_or(0)
    }

    /// Outside a pass there is no date, but a language runtime still needs time to go by.
    fn nanoseconds(&self) -> u64 {
        self.read(Call::Now).unwrap_or_else(|| self.created.elapsed().as_nanos() as u64)
    }

    /// No seam waits to answer these two calls.
    fn read(&self, call: Call) -> Option<u64> {
        if let Ok(Reply::Number(number)) = self.seam.lock().call(call).now_or_never()? {
            Some(number)
        } else {
            None
        }
    }
}

impl HostWallClock for Readings {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds())
    }
}

impl HostMonotonicClock for Readings {
    fn resolution(&self) -> u64 {
        1
    }

    /// Never 0, which Go's runtime takes for a broken clock.
    fn now(&self) -> u64 {
        let now = self.nanoseconds();
        let elapsed = now.saturating_sub(*self.first.get_or_init(|| now)) + 1;
        self.latest.fetch_max(elapsed, Ordering::Relaxed).max(elapsed)
    }
}
