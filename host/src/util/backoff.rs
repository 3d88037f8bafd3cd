use std::time::Duration;

/// Doubles from `first` up to `longest`, less up to a quarter at random so that retries spread out.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    pub const fn millis(first: u64, longest: u64) -> Self {
        Self { first: Duration::from_millis(first), longest: Duration::from_millis(longest) }
    }

    /// The wait after this many failures in a row.
    pub fn after(self, failures: u32) -> Duration {
        let full = self.first.saturating_mul(1 << failures.saturating_sub(1).min(30)).min(self.longest);
        full.mul_f64(1.0 - fastrand::f64() / 4.0)
    }
}
