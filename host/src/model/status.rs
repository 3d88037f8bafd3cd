//! A Plugin's status. It holds all that a restarted host needs to resume.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Kind,
    findings::{Failing, ShadowStatus},
    revision::RevisionStatus,
    rollout::Candidate,
    schema::is_default,
    sharding::ShardingStatus,
    source::Reference,
};
use crate::util::{
    backoff::Backoff,
    task::Retried,
    text::{printable, shorten},
};

const MOST_ROLLED_BACK: usize = 32;

/// What the host has made of the spec. Only the host writes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {"observedGeneration": -1}))]
pub struct PluginStatus {
    /// The generation that this status is about; -1 until a host has seen the Plugin.
    #[serde(default)]
    pub observed_generation: i64,
    /// The revision that runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active: Option<RevisionStatus>,
    /// The revision that ran before, or that had to be stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<RevisionStatus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Candidate>,
    /// The latest revisions to be rolled back. None of them takes over without passing the rollout's steps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rolled_back: Vec<String>,
    /// How to tell whether the host that wrote this status is still there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<HostStatus>,
    /// Finalizers that the host keeps on other objects for this plugin, and must remove in the end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guards: Vec<GuardStatus>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub webhooks: WebhookStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failing: Option<Failing>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow: Option<ShadowStatus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sharding: Option<ShardingStatus>,
    /// Ready, and Reconciling and Stalled as kstatus defines them.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// What the host has registered with the API server for this plugin.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WebhookStatus {
    /// The revision whose admission webhooks are registered.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
    /// The names of its mutating webhooks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mutating: Vec<String>,
    /// The names of its validating webhooks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub validating: Vec<String>,
    /// The CustomResourceDefinitions that it converts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conversion: Vec<String>,
    /// A revision that is not active yet, and converts the versions that the active one lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub converter: Option<RevisionStatus>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostStatus {
    /// With leader election: the host's Lease.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Reference>,
    /// Without leader election: a time that the host renews every 20 seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub seen_at: Option<jiff::Timestamp>,
    /// Where it serves /explain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub address: Option<std::net::SocketAddr>,
}

impl HostStatus {
    pub const HEARTBEAT: jiff::SignedDuration = jiff::SignedDuration::from_secs(20);
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GuardStatus {
    /// The apiVersion of the guarded kind.
    pub api_version: String,
    /// The guarded kind.
    pub kind: String,
    /// The finalizer on its objects.
    pub finalizer: String,
    /// Where those objects are. Omitted: anywhere.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

impl GuardStatus {
    pub fn guarded(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    /// Whether it keeps this finalizer on objects of this kind in this namespace. An empty one means any.
    pub fn covers(&self, kind: &Kind, finalizer: &str, namespace: &str) -> bool {
        let is_there = self.namespace.is_empty() || namespace.is_empty() || self.namespace == namespace;
        is_there && self.finalizer == finalizer && self.guarded().same_objects(kind)
    }

    /// The part that both cover.
    pub fn overlap(&self, other: &Self) -> Option<Self> {
        let narrower = if self.namespace.is_empty() { other } else { self };
        self.covers(&other.guarded(), &other.finalizer, &other.namespace).then(|| narrower.clone())
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.overlap(other).is_some_and(|overlap| overlap.namespace == other.namespace)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Ready, Reconciling or Stalled.
    pub r#type: String,
    /// True or False.
    pub status: String,
    /// The cause, in one word.
    pub reason: String,
    /// The cause, and what to do about it.
    pub message: String,
    /// The generation that this condition is about.
    #[serde(default)]
    pub observed_generation: i64,
    /// When the status last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
}

/// The reason of the `Ready` condition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Reason {
    Running,
    Shadowing,
    Loading,
    FetchFailed,
    Untrusted,
    InvalidPlugin,
    PermissionsMissing,
    WaitingForCRD,
    KindConflict,
    Degraded,
    AwaitingApproval,
    AwaitingPromotion,
    RollingOut,
    RolledBack,
    Suspended,
    LimitExceeded,
    NoHost,
}

impl Reason {
    /// One that a later release has added reads as `Loading`.
    pub fn named(name: &str) -> Self {
        serde_json::from_value(name.into()).unwrap_or(Self::Loading)
    }

    pub fn because(self, message: impl std::fmt::Display) -> Verdict {
        Verdict { reason: self, message: shorten(&printable(&message.to_string()), 2000) }
    }

    pub fn is_ready(self) -> bool {
        matches!(self, Self::Running | Self::Shadowing)
    }

    /// Whether things are expected to move on with no change to the spec.
    pub fn is_reconciling(self) -> bool {
        matches!(
            self,
            Self::Loading
                | Self::FetchFailed
                | Self::WaitingForCRD
                | Self::Degraded
                | Self::AwaitingApproval
                | Self::AwaitingPromotion
                | Self::RollingOut
                | Self::NoHost
        )
    }

    /// Whether someone has to fix something.
    pub fn is_stalled(self) -> bool {
        matches!(
            self,
            Self::Untrusted
                | Self::InvalidPlugin
                | Self::PermissionsMissing
                | Self::KindConflict
                | Self::RolledBack
                | Self::LimitExceeded
        )
    }
}

/// The state of a Plugin, and why it is in it.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Verdict {
    pub reason: Reason,
    pub message: String,
}

impl PluginStatus {
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == "Ready")
    }

    /// Whether a candidate has been given keys, and has neither taken over nor been rolled back.
    pub fn has_canary(&self) -> bool {
        self.candidate.as_ref().is_some_and(|candidate| candidate.step > 0 && candidate.rolled_back.is_none())
    }

    /// The candidate, if every replica of a sharded plugin is to give it its share.
    pub fn sharded_canary(&self) -> Option<&Candidate> {
        let is_ordered = self.has_canary() && self.sharding.as_ref().is_some_and(|sharding| sharding.canary);
        self.candidate.as_ref().filter(|_| is_ordered)
    }

    /// Keeps a rollback on record after its candidate has gone.
    pub fn remember_rollback(&mut self) {
        let Some(candidate) = self.candidate.as_ref().filter(|candidate| candidate.rolled_back.is_some())
        else {
            return;
        };
        if !self.rolled_back.contains(&candidate.record.revision) {
            self.rolled_back.insert(0, candidate.record.revision.clone());
            self.rolled_back.truncate(MOST_ROLLED_BACK);
        }
    }

    pub fn conclude(&mut self, verdict: &Verdict, generation: i64, now: &str) {
        let reason = verdict.reason;
        let holding = [
            ("Ready", reason.is_ready()),
            ("Reconciling", reason.is_reconciling()),
            ("Stalled", reason.is_stalled()),
        ];
        // kstatus wants the last two present only while they hold.
        let shown = holding.into_iter().filter(|(name, holds)| *holds || *name == "Ready");
        let conditions = shown.map(|(name, holds)| {
            let status = if holds { "True" } else { "False" };
            let unchanged = self.conditions.iter().find(|old| old.r#type == name && old.status == status);
            Condition {
                r#type: name.into(),
                status: status.into(),
                reason: format!("{reason:?}"),
                message: verdict.message.clone(),
                observed_generation: generation,
                last_transition_time: unchanged.map_or(now, |old| &old.last_transition_time).into(),
            }
        });
        self.conditions = conditions.collect();
        self.observed_generation = generation;
    }
}

impl Retried for Verdict {
    fn backoff(&self) -> Backoff {
        match self.reason {
            // Only a compiler that ran out of time or memory would do better a second time.
            Reason::InvalidPlugin => Backoff::millis(60_000, 3_600_000),
            Reason::FetchFailed => Backoff::millis(1000, 60_000),
            // A signature often follows a push at once. After that, a change of policy or file is noticed without asking.
            Reason::Untrusted => Backoff::millis(1000, 600_000),
            // Each try lists as much as the limit allows.
            Reason::LimitExceeded => Backoff::millis(15_000, 300_000),
            _ => Backoff::millis(500, 5000),
        }
    }

    fn crashed() -> Self {
        Reason::Degraded.because("an internal task failed; see the log")
    }
}
