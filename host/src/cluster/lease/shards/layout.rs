//! How many shards there are. The leader says so on its Lease, and every replica follows it, whatever its own flag.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    cluster::lease::document::{annotation, holder},
    model::sharding::MOST_SHARDS,
};

pub const LAYOUT: &str = "pintle.dev/layout";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub leader: String,
    pub shards: u32,
    /// The duration of the shards' Leases.
    pub seconds: u32,
}

impl Layout {
    /// The last that any leader has written.
    pub fn of(election: &Value) -> Option<Self> {
        annotation(election, LAYOUT)
            .filter(|own: &Self| (1..=MOST_SHARDS).contains(&own.shards) && own.seconds > 0)
    }

    /// `None` under a leader that has no --shards, and so is about to take every key.
    pub fn in_force(election: &Value) -> Option<Self> {
        Self::of(election).filter(|layout| ["", &layout.leader].contains(&holder(election)))
    }

    pub fn term(&self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }

    /// Until when writes may start, after a request that was sent then.
    pub fn deadline(&self, sent: Instant) -> Instant {
        sent + self.term() * 2 / 3
    }

    pub fn renew_period(&self) -> Duration {
        self.term() / 4
    }

    pub fn retry_period(&self) -> Duration {
        (self.term() / 30).min(Duration::from_secs(1))
    }
}

/// A layout, and when the read that last showed it in force was sent.
pub type Reading = Option<(Layout, Instant)>;
