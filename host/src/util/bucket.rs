use std::time::{Duration, Instant};

/// A token bucket, kept as the time at which it will be full again.
#[derive(Debug, Clone)]
pub struct Bucket {
    interval: Duration,
    burst: u32,
    full_at: Option<Instant>,
}

impl Bucket {
    pub const fn new(interval: Duration, burst: u32) -> Self {
        Self { interval, burst, full_at: None }
    }

    pub fn per_second(rate: u32) -> Self {
        Self::new(Duration::from_secs(1) / rate.max(1), rate.max(1))
    }

    /// Takes a token if one is due by `latest`, and says when it may be used.
    pub fn reserve(&mut self, now: Instant, latest: Instant) -> Option<Instant> {
        let full_at = self.full_at.unwrap_or(now).max(now) + self.interval;
        let due = now + (full_at - now).saturating_sub(self.interval * self.burst);
        (due <= latest.max(now)).then(|| {
            self.full_at = Some(full_at);
            due
        })
    }

    pub fn take(&mut self, now: Instant) -> bool {
        self.reserve(now, now).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_and_the_rest_is_spaced() {
        let (mut bucket, now, second) = (Bucket::per_second(4), Instant::now(), Duration::from_secs(1));
        assert_eq!((0..10).filter(|_| bucket.take(now)).count(), 4);
        assert_eq!(bucket.reserve(now, now + second), Some(now + second / 4));
        assert_eq!((0..10).filter(|_| bucket.take(now + second)).count(), 3);
    }
}
