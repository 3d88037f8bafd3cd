//! The real seam: hands each call to its capability, where it takes effect.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use tracing::Instrument;

use crate::{
    capability::{CallState, Capabilities, Purpose},
    model::{CallError, Code, Key},
    sandbox::{Call, Reply, Seam},
};

pub struct Live {
    pub state: CallState,
}

impl Live {
    pub fn new(capabilities: &Arc<Capabilities>, key: &Key, purpose: Purpose) -> Self {
        Self { state: CallState::new(capabilities, key, purpose) }
    }

    async fn dispatch(&self, call: Call) -> Result<Reply, CallError> {
        let CallState { capabilities, context, logged, published, locks, .. } = &self.state;
        let Capabilities { settings, cluster, events, http, log, lookup, state, .. } = &**capabilities;
        match call {
            Call::Cluster(call) => {
                context.in_time(async { self.state.session().open(&call).await?.perform(call).await }).await
            }
            Call::Log { level, message, fields } => {
                log.write(logged, Some(&context.key), level, &message, &fields);
                Ok(Reply::Nothing)
            }
            Call::Settings => Ok(Reply::Json(settings.clone())),
            Call::Now => {
                Ok(Reply::Number(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64)))
            }
            Call::Random => random().map(Reply::Number),
            _ if context.purpose != Purpose::Pass => context.require_pass().map(|()| Reply::Nothing),
            Call::Event { warning, reason, message } => {
                let object = cluster.primary().peek(&context.key);
                events.emit(context, object.as_deref(), warning, &reason, &message).map(|()| Reply::Nothing)
            }
            Call::StateGet { key } => Ok(state.get(&key).map_or(Reply::Nothing, Reply::Bytes)),
            Call::StateSet { key, value, lifetime_ms } => {
                state.set(key, value, Duration::from_millis(lifetime_ms)).map(|()| Reply::Nothing)
            }
            Call::StateRemove { key } => {
                state.remove(&key);
                Ok(Reply::Nothing)
            }
            Call::StateLock { key } => {
                Box::pin(context.in_time(state.lock(locks, key))).await.map(|()| Reply::Nothing)
            }
            Call::StateUnlock { key } => {
                locks.release(&key);
                Ok(Reply::Nothing)
            }
            Call::Publish { key, value } => {
                lookup.publish(context, &mut published.lock(), key, value).map(|()| Reply::Nothing)
            }
            Call::Http(request) => {
                Box::pin(context.in_time(http.send(context, request))).await.map(Reply::Http)
            }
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
        self.dispatch(call).instrument(span).await
    }
}

fn random() -> Result<u64, CallError> {
    let mut bytes = [0; 8];
    aws_lc_rs::rand::fill(&mut bytes)
        .map_err(|_| Code::Other.because("the system's random number generator failed"))?;
    Ok(u64::from_ne_bytes(bytes))
}
