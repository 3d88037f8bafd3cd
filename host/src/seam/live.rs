//! The seam for real: calls take effect.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tracing::Instrument;

use super::{Powers, events, http, log, lookup::Entries, reads::Read, state};
use crate::{
    cluster::Journal,
    model::{CallError, Code, Key},
    sandbox::{Call, Reply, Seam},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Pass,
    /// May only read.
    Map,
}

/// One call into a plugin, and what it has done so far.
pub struct Live {
    pub(super) powers: Arc<Powers>,
    pub(super) key: Key,
    pub(super) purpose: Purpose,
    deadline: Instant,
    pub journal: Arc<Journal>,
    pub(super) done: Mutex<Done>,
}

#[derive(Default)]
pub(super) struct Done {
    pub reads: HashSet<Read>,
    pub writes: Vec<String>,
    pub published: Entries,
    pub locks: state::Locks,
    pub logged: log::Volume,
    pub remotes: super::remote::Opened,
}

impl Live {
    pub fn new(powers: &Arc<Powers>, key: &Key, purpose: Purpose) -> Self {
        let deadline = Instant::now() + powers.limits.timeout().0;
        Self {
            powers: powers.clone(),
            key: key.clone(),
            purpose,
            deadline,
            journal: Arc::default(),
            done: Mutex::default(),
        }
    }

    /// Ends a pass, once its writes are over. Returns a line for each.
    pub async fn finish(&self, succeeded: bool) -> Vec<String> {
        let done = std::mem::take(&mut *self.done.lock());
        self.journal.close().await;
        drop(done.locks);
        if succeeded {
            self.powers.reads.keep_only(&self.key, &done.reads);
        }
        let object = self.powers.primary().peek(&self.key);
        self.powers.lookup.finish_pass(&self.key, object.as_deref(), succeeded.then_some(done.published));
        done.writes
    }

    /// When a call that starts now must give up, so that the plugin still has time to write its status.
    pub(super) fn call_deadline(&self) -> Instant {
        let now = Instant::now();
        let left = self.deadline.saturating_duration_since(now);
        let reserve = (self.powers.limits.timeout().0 / 5).min(Duration::from_secs(5));
        now + left.saturating_sub(reserve).max(left * 3 / 4)
    }

    pub(super) async fn in_time<T>(
        &self,
        call: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, CallError> {
        let late = |_| Code::Unavailable.because("no answer in time for this pass (spec.limits.timeout)");
        tokio::time::timeout_at(self.call_deadline().into(), call).await.map_err(late)?
    }

    /// Waits for the plugin's turn to write.
    pub(super) async fn pace(&self) -> Result<(), CallError> {
        let now = Instant::now();
        let due = self.powers.write_rate.lock().reserve(now, self.call_deadline());
        let due =
            due.ok_or_else(|| Code::Unavailable.because("the plugin is over spec.limits.writesPerSecond"))?;
        if due > now {
            tokio::time::sleep_until(due.into()).await;
        }
        Ok(())
    }

    pub(super) fn require_pass(&self) -> Result<(), CallError> {
        match self.purpose {
            Purpose::Pass => Ok(()),
            Purpose::Map => Err(self.powers.deny("`map` may only read this cluster")),
        }
    }

    async fn perform(&self, call: Call) -> Result<Reply, CallError> {
        let powers = &self.powers;
        match call {
            Call::Cluster(call) => self.in_time(async { self.open(&call).await?.perform(call).await }).await,
            Call::Log { level, message, fields } => {
                powers.logger.write(&mut self.done.lock().logged, Some(&self.key), level, &message, &fields);
                Ok(Reply::Nothing)
            }
            Call::Settings => Ok(Reply::Json(powers.settings.clone())),
            Call::Now => {
                Ok(Reply::Number(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64)))
            }
            Call::Random => random().map(Reply::Number),
            _ if self.purpose != Purpose::Pass => self.require_pass().map(|()| Reply::Nothing),
            Call::Event { warning, reason, message } => {
                events::emit(self, warning, &reason, &message).map(|()| Reply::Nothing)
            }
            Call::StateGet { key } => Ok(powers.state.get(&key).map_or(Reply::Nothing, Reply::Bytes)),
            Call::StateSet { key, value, lifetime_ms } => {
                powers.state.set(key, value, Duration::from_millis(lifetime_ms)).map(|()| Reply::Nothing)
            }
            Call::StateRemove { key } => {
                powers.state.remove(&key);
                Ok(Reply::Nothing)
            }
            Call::StateLock { key } => {
                Box::pin(self.in_time(state::lock(self, key))).await.map(|()| Reply::Nothing)
            }
            Call::StateUnlock { key } => {
                state::unlock(self, &key);
                Ok(Reply::Nothing)
            }
            Call::Publish { key, value } => super::lookup::publish(self, key, value).map(|()| Reply::Nothing),
            Call::Http(request) => Box::pin(self.in_time(http::send(self, request))).await.map(Reply::Http),
        }
    }
}

#[async_trait]
impl Seam for Live {
    async fn call(&self, call: Call) -> Result<Reply, CallError> {
        let span = match &call {
            Call::Log { .. } | Call::Settings | Call::Now | Call::Random => tracing::Span::none(),
            call => tracing::trace_span!("call", otel.name = call.name()),
        };
        self.perform(call).instrument(span).await
    }
}

fn random() -> Result<u64, CallError> {
    let mut bytes = [0; 8];
    aws_lc_rs::rand::fill(&mut bytes)
        .map_err(|_| Code::Other.because("the system has no randomness to give"))?;
    Ok(u64::from_ne_bytes(bytes))
}
