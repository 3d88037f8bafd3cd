//! What `GET /explain` and `pintle explain` say of one object.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One controller's account of the object.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub plugin: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub controller: String,
    /// The one that has the object, or would have it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
    /// For a sharded plugin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<u32>,
    /// The one that has that shard.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub replica: String,
    pub state: ObjectState,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_pass_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_pass: Option<LastPass>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ObjectState {
    /// A pass is under way.
    Running,
    Queued,
    /// The plugin asked for another pass, or is being slowed down.
    Scheduled,
    Retrying,
    /// With a terminal error.
    Failed,
    Idle,
    Paused,
    Suspended,
    Filtered,
    NotSelected,
    NamespaceNotGranted,
    NamespaceNotServed,
    NotFound,
    /// The plugin has no running revision.
    Stopped,
    NoHost,
    /// One that a later release has added.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastPass {
    pub revision: String,
    pub ended_at: Timestamp,
    pub micros: u32,
    pub woken_by: String,
    pub reads: u16,
    pub writes: u16,
    /// How many passes in a row have failed.
    pub failures: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// For a shadow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// The last of its calls, if it failed or disagreed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
    /// The first of its writes, in the same cases. A shadow's are what it would write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wrote: Vec<String>,
}

/// A shadow's verdict on one object, from the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Comparison {
    Agrees,
    Incomplete,
    Unsettled,
    Disagrees,
}

impl Explanation {
    pub fn new(plugin: &str, state: ObjectState, message: impl Into<String>) -> Self {
        Self {
            plugin: plugin.into(),
            controller: String::new(),
            revision: String::new(),
            shard: None,
            replica: String::new(),
            state,
            message: message.into(),
            next_pass_at: None,
            last_pass: None,
        }
    }

    /// Not with the Plugin's message, which may name other tenants.
    pub fn stopped(plugin: &str, reason: &str) -> Self {
        let message = format!("no revision is running ({reason}); `pintle status {plugin}` says why");
        Self::new(plugin, ObjectState::Stopped, message)
    }
}
