use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// A timestamp as Kubernetes writes it: RFC 3339. Those in UTC with whole seconds, as the API server
/// and [`Time::from`] make them, sort in order of time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub(crate) String);

impl Time {
    /// `None` unless the text is a valid time in UTC.
    pub fn to_system_time(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(&self.0).ok()
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self(humantime::format_rfc3339_seconds(time).to_string())
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Rounded up, so that a short time does not become none.
pub(crate) fn seconds(duration: Duration) -> u64 {
    duration.as_secs().saturating_add((duration.subsec_nanos() > 0).into())
}
