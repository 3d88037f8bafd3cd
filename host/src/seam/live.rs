//! The real seam: hands each call to its capability, where it takes effect.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use tracing::Instrument;

use crate::{
    capability::{CallState, Capabilities, Purpose, events::EventOptions},
    cluster::events::Subject,
    model::{CallError, Code, Key},
    sandbox::{Call, EventCall, Reply, Seam},
};

pub struct Live {
    pub state: CallState,
    /// Of a pass that crashed, which is logged with its outcome.
    pub backtrace: OnceLock<Vec<String>>,
}

impl Live {
    pub fn new(capabilities: &Arc<Capabilities>, key: &Key, purpose: Purpose) -> Self {
        Self { state: CallState::new(capabilities, key, purpose), backtrace: OnceLock::new() }
    }

    /// What an Event is about, once the grant is known to cover it.
    pub(super) async fn subject(
        &self,
        event: &EventCall,
    ) -> Result<(Option<Subject>, EventOptions), CallError> {
        let CallState { capabilities, context, settings, .. } = &self.state;
        let mut options = EventOptions::parse(&settings.mask.text(&event.options))?;
        let subject =
            self.state.session().subject(&event.kind, &event.namespace, &event.name, options.uid.take());
        let (key, subject) = context.in_time(subject).await?;
        capabilities.events.check(context, key.namespace())?;
        Ok((subject, options))
    }

    async fn dispatch(&self, call: Call) -> Result<Reply, CallError> {
        let CallState { capabilities, context, settings, logged, published, locks, generation, .. } =
            &self.state;
        let Capabilities { events, http, log, lookup, metrics, state, .. } = &**capabilities;
        // An Event about an absent object has nothing to be shown on, and is dropped.
        let emit = |subject: Option<Subject>, warning, reason: &str, message: &str, options| {
            if let Some(subject) = subject {
                events.emit(
                    &context.fence,
                    &subject,
                    warning,
                    &settings.mask.text(reason),
                    &settings.mask.text(message),
                    options,
                );
            }
            Ok(Reply::Nothing)
        };
        match call {
            Call::Cluster(call) => {
                context.in_time(async { self.state.session().open(&call).await?.perform(call).await }).await
            }
            Call::Log { level, message, fields } => {
                log.write(
                    logged,
                    Some(context),
                    level,
                    &settings.mask.text(&message),
                    &settings.mask.text(&fields),
                );
                Ok(Reply::Nothing)
            }
            Call::Settings => Ok(Reply::Json(settings.json.clone())),
            Call::Now => {
                Ok(Reply::Number(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64)))
            }
            Call::Random => random().map(Reply::Number),
            Call::Metrics { samples } => metrics
                .record(&context.terms.manifest.metrics, &settings.mask.text(&samples))
                .map(|()| Reply::Nothing),
            _ if !matches!(context.purpose, Purpose::Pass(_)) => {
                context.require_pass().map(|()| Reply::Nothing)
            }
            Call::Event { warning, reason, message } => {
                events.check(context, context.key.namespace())?;
                let own = self.state.session().controller();
                let subject = own.and_then(|own| {
                    Some(Subject::of(&own.selected.kind, &*own.primary().peek(&context.key)?))
                });
                emit(subject, warning, &reason, &message, EventOptions::default())
            }
            Call::EventOn(event) => {
                let (subject, options) = Box::pin(self.subject(&event)).await?;
                emit(subject, event.warning, &event.reason, &event.message, options)
            }
            Call::StateGet { key } => Ok(state.get(*generation, &key).map_or(Reply::Nothing, Reply::Bytes)),
            Call::StateSet { key, value, lifetime_ms } => state
                .set(*generation, key, value, Duration::from_millis(lifetime_ms))
                .map(|()| Reply::Nothing),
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
            Call::Log { .. } | Call::Settings | Call::Now | Call::Random | Call::Metrics { .. } => {
                tracing::Span::none()
            }
            call => tracing::trace_span!("call", otel.name = call.name()),
        };
        self.state.trail.begin(&call);
        if let Call::StateSet { .. } = call {
            // Another pass may read the value, and fail, before this one ends.
            self.state.hand_on_secrets();
        }
        let reply = self.dispatch(call).instrument(span).await;
        self.state.trail.end(&reply);
        reply
    }

    fn crashed(&self, backtrace: Vec<String>) {
        let CallState { capabilities, context, .. } = &self.state;
        match context.purpose {
            Purpose::Pass(_) => drop(self.backtrace.set(backtrace)),
            _ => capabilities.log.crashed(Some(context), &backtrace),
        }
    }

    fn generation(&self) -> Option<u64> {
        self.state.context.terms.reuses_instances.then_some(self.state.generation)
    }
}

fn random() -> Result<u64, CallError> {
    let mut bytes = [0; 8];
    aws_lc_rs::rand::fill(&mut bytes)
        .map_err(|_| Code::Other.because("the system's random number generator failed"))?;
    Ok(u64::from_ne_bytes(bytes))
}
