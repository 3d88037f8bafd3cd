//! How a Plugin's keys are divided among replicas: `spec.sharding`, `status.sharding`, and what replicas report.

use aws_lc_rs::digest::{SHA256, digest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Key, findings::Findings, rollout::Figures, schema::is_default};

pub const MOST_SHARDS: u32 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Sharding {
    Namespace,
    Key,
}

impl Sharding {
    pub fn as_str(self) -> &'static str {
        ["namespace", "key"][self as usize]
    }

    /// Fixed for ever, since replicas of two releases work side by side. A canary goes by other bytes of the digest.
    pub fn shard(self, key: &Key, count: u32) -> u32 {
        let hashed = match self {
            Self::Namespace => digest(&SHA256, key.namespace().as_bytes()),
            Self::Key => digest(&SHA256, key.to_string().as_bytes()),
        };
        hashed.as_ref().last_chunk().map_or(0, |last| u32::from_be_bytes(*last)) % count.max(1)
    }
}

/// How the host's replicas share the plugin's objects.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ShardingStatus {
    /// What is hashed. Omitted while every replica stops its passes, so that this can change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Sharding>,
    /// How many shards there are.
    pub shards: u32,
    /// Whether the replicas are to give the candidate its share.
    #[serde(skip_serializing_if = "is_default")]
    pub canary: bool,
    /// The replicas that have shards.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<ReplicaStatus>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReplicaStatus {
    /// As in the holderIdentity of its shards' Leases. It starts with the pod's name.
    pub name: String,
    /// How many shards it has.
    pub shards: u32,
}

/// What a replica tells the leader of one plugin.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    /// A digest of what the Plugin asks of every replica, as this one has last seen it.
    pub orders: String,
    /// The serial number of the set of shards that this is about.
    pub holding: u64,
    /// What it has yet to do of those orders.
    pub pending: Option<String>,
    pub trouble: Option<String>,
    /// A digest of the guards that it runs. `None` while one that it has stopped may still write.
    pub guards: Option<String>,
    pub findings: Findings,
    pub canary: CanaryReport,
}

/// How a canary fares on one replica's shards.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CanaryReport {
    /// Whether the active revision has had a pass on each of its keys.
    pub may_widen: bool,
    /// Whether the candidate has.
    pub has_visited: bool,
    pub failing: u32,
    /// Whether there have been failures for so long that they count. The report may be this replica's last.
    pub is_lasting: bool,
    /// Keys that were failing when the candidate got them.
    pub excused: u32,
    /// Those that the next step would add to them.
    pub to_excuse: u32,
    /// Other keys that are not judged, being paused or declined.
    pub declined: u32,
    /// The candidate's and the active revision's, since this replica began the canary.
    pub figures: [Figures; 2],
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::rollout::in_share;

    #[test]
    fn shards_are_even_fixed_and_cut_across_a_canary() {
        let keys: Vec<_> = (0..16_000).map(|number| Key::new("lab", &format!("w{number}"))).collect();
        for shard in 0..4 {
            let own: Vec<_> = keys.iter().filter(|key| Sharding::Key.shard(key, 4) == shard).collect();
            assert!((3800..4200).contains(&own.len()));
            assert!((20..60).contains(&own.iter().filter(|key| in_share(key, 1)).count()));
        }
        // The SHA-256 of "abc" ends with f20015ad.
        assert_eq!(Sharding::Key.shard(&Key::new("", "abc"), 1024), 0x1ad);
        assert_eq!(Sharding::Namespace.shard(&Key::new("abc", "any"), 1024), 0x1ad);
    }
}
