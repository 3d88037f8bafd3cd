//! What every capability is told about a call.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::Reach;
use crate::{
    cluster::Fence,
    model::{
        CallError, Code, Key,
        grant::{Attempt, Denial, Grant},
        manifest::Manifest,
        plugin::Limits,
        selection::Selection,
        stats::Stats,
    },
    util::bucket::Bucket,
};

/// What one revision may do, and how much.
pub struct Terms {
    pub revision: String,
    pub manifest: Arc<Manifest>,
    pub selection: Arc<Selection>,
    pub grant: Grant,
    pub reach: Arc<Reach>,
    pub limits: Limits,
    pub reuses_instances: bool,
    pub allows_pause: bool,
    pub stats: Arc<Stats>,
    pub write_rate: WriteRate,
}

pub struct WriteRate(Mutex<Bucket>);

impl WriteRate {
    pub fn new(limits: &Limits) -> Self {
        Self(Mutex::new(Bucket::per_second(limits.writes_per_second())))
    }
}

impl Terms {
    /// Checks an attempt in the host's own cluster.
    pub fn check(&self, attempt: Attempt<'_>) -> Result<(), Denial> {
        let Grant { plugin, local, .. } = &self.grant;
        local.check(plugin, attempt)?;
        match self.reach.has(attempt.namespace) {
            true => Ok(()),
            false => Err(Denial::new(
                plugin,
                attempt,
                "it lacks the labels of spec.permissions.namespaceSelector".into(),
            )),
        }
    }

    /// Stays the same across versions, so that a new one takes over the old one's fields.
    pub fn field_manager(&self) -> String {
        format!("pintle/{}", self.grant.plugin)
    }

    pub(super) fn deny(&self, why: impl std::fmt::Display) -> CallError {
        self.stats.denials.inc();
        Code::Forbidden.because(why)
    }
}

/// Only a pass may do more than read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// With the controller's position in the selection.
    Pass(usize),
    /// `map` or `filter`.
    Trigger(usize),
    /// With the time that its request has left.
    Webhook(Duration),
}

/// One call into a plugin.
pub struct CallContext {
    pub terms: Arc<Terms>,
    pub key: Key,
    pub purpose: Purpose,
    /// The leader's, or that of the key's shard.
    pub fence: Fence,
    deadline: Instant,
}

impl CallContext {
    pub fn new(terms: &Arc<Terms>, key: &Key, purpose: Purpose, fence: Fence) -> Self {
        let timeout = terms.limits.timeout().0;
        let deadline =
            Instant::now() + if let Purpose::Webhook(left) = purpose { left.min(timeout) } else { timeout };
        Self { terms: terms.clone(), key: key.clone(), purpose, fence, deadline }
    }

    /// The name of the controller that it is for, if that has one.
    pub fn controller(&self) -> Option<&str> {
        let (Purpose::Pass(position) | Purpose::Trigger(position)) = self.purpose else { return None };
        self.terms.selection.controllers[position].label()
    }

    /// When a call that starts now must give up, so that the plugin still has time to write its status.
    pub fn call_deadline(&self) -> Instant {
        let now = Instant::now();
        let left = self.deadline.saturating_duration_since(now);
        let reserve = (self.terms.limits.timeout().0 / 5).min(Duration::from_secs(5));
        now + left.saturating_sub(reserve).max(left * 3 / 4)
    }

    pub async fn in_time<T>(&self, call: impl Future<Output = Result<T, CallError>>) -> Result<T, CallError> {
        let late = |_| Code::Unavailable.because("no answer in time for this pass (spec.limits.timeout)");
        tokio::time::timeout_at(self.call_deadline().into(), call).await.map_err(late)?
    }

    /// Waits for the plugin's turn to write.
    pub async fn pace(&self) -> Result<(), CallError> {
        let now = Instant::now();
        let due = self.terms.write_rate.0.lock().reserve(now, self.call_deadline());
        let due =
            due.ok_or_else(|| Code::Unavailable.because("the plugin is over spec.limits.writesPerSecond"))?;
        if due > now {
            tokio::time::sleep_until(due.into()).await;
        }
        Ok(())
    }

    pub fn require_pass(&self) -> Result<(), CallError> {
        match self.purpose {
            Purpose::Pass(_) => Ok(()),
            Purpose::Trigger(_) => {
                Err(self.terms.deny("`map` may only read this cluster, and so may `filter`"))
            }
            Purpose::Webhook(_) => Err(self.terms.deny("a webhook may only read this cluster")),
        }
    }
}
