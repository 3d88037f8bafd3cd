//! What a plugin has done since it was installed, over all its revisions.

use prometheus_client::metrics::{counter::Counter, histogram::Histogram};

use super::rules::Verb;

/// Round, since alerts and dashboards name them.
const SECONDS: [f64; 12] = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 60.0, 300.0];

pub struct Stats {
    pub passes: Counter,
    pub errors: Counter,
    pub traps: Counter,
    pub denials: Counter,
    pub http_requests: Counter,
    api_requests: [Counter; Verb::ALL.len()],
    pub pass_seconds: Histogram,
    pub queue_wait_seconds: Histogram,
    reviews: [Counter; ReviewResult::ALL.len()],
    pub review_seconds: Histogram,
}

/// How a webhook request ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ReviewResult {
    Allowed,
    Denied,
    Failed,
    /// It was outside the grant, and so allowed without the plugin.
    Skipped,
}

impl ReviewResult {
    pub const ALL: [Self; 4] = [Self::Allowed, Self::Denied, Self::Failed, Self::Skipped];

    pub fn as_str(self) -> &'static str {
        ["allowed", "denied", "failed", "skipped"][self as usize]
    }
}

impl Stats {
    pub fn reviews(&self, result: ReviewResult) -> &Counter {
        &self.reviews[result as usize]
    }

    pub fn api_requests(&self, verb: Verb) -> &Counter {
        &self.api_requests[verb as usize]
    }
}

impl Default for Stats {
    fn default() -> Self {
        let seconds = || Histogram::new(SECONDS);
        Self {
            passes: Counter::default(),
            errors: Counter::default(),
            traps: Counter::default(),
            denials: Counter::default(),
            http_requests: Counter::default(),
            api_requests: Default::default(),
            pass_seconds: seconds(),
            queue_wait_seconds: seconds(),
            reviews: Default::default(),
            review_seconds: seconds(),
        }
    }
}
