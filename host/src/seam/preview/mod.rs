//! The seam for a preview: the plugin sees the real cluster and changes nothing.

mod dry_run;
pub mod effects;
mod imitation;
mod overlay;

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Serialize;

use self::{dry_run::DryRun, effects::Effect, overlay::Overlay};
use super::Live;
use crate::{
    capability::{CallState, Capabilities, Purpose, mask::Mask},
    cluster::Fence,
    model::{
        CallError, Code, Key,
        rollout::{HttpPattern, without_secrets},
        selection::Selected,
    },
    sandbox::{Call, ClusterCall, HttpRequest, Outcome, Reply, Seam},
    util::text::shorten,
};

const MOST_CALLS_SHOWN: usize = 100;

/// What the passes of one preview share.
pub struct PreviewRun {
    /// State and lookup entries are written there.
    capabilities: Arc<Capabilities>,
    allowed_http: Vec<HttpPattern>,
    /// For the Secrets that any pass had seen when it wrote state, which the others can read.
    in_state: Mutex<Mask>,
}

impl PreviewRun {
    pub fn new(capabilities: &Capabilities, allowed_http: &[HttpPattern]) -> Arc<Self> {
        Self::on(Arc::new(capabilities.scratch()), allowed_http)
    }

    /// For a shadow, whose revision has no other passes.
    pub fn on(capabilities: Arc<Capabilities>, allowed_http: &[HttpPattern]) -> Arc<Self> {
        Arc::new(Self { capabilities, allowed_http: allowed_http.into(), in_state: Mutex::default() })
    }
}

pub struct Preview {
    live: Live,
    run: Arc<PreviewRun>,
    overlay: Overlay,
    calls: Mutex<Vec<OutsideCall>>,
}

#[derive(Debug, Serialize)]
pub struct OutsideCall {
    pub method: String,
    pub url: String,
    /// False for the request that ended the pass.
    pub sent: bool,
}

/// What one pass would do.
#[derive(Debug, Serialize)]
pub struct PreviewResult {
    #[serde(skip_serializing_if = "str::is_empty")]
    pub controller: Arc<str>,
    #[serde(skip)]
    pub kind: String,
    #[serde(serialize_with = "as_text")]
    pub key: Key,
    pub effects: Vec<Effect>,
    pub calls: Vec<OutsideCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub incomplete: bool,
    /// From the API servers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl PreviewResult {
    /// That of a pass that does nothing.
    pub fn new(controller: &Selected, key: &Key) -> Self {
        Self {
            controller: controller.name.clone(),
            kind: controller.kind.kind.clone(),
            key: key.clone(),
            effects: Vec::new(),
            calls: Vec::new(),
            error: None,
            incomplete: false,
            warnings: Vec::new(),
        }
    }
    pub fn has_nothing_to_show(&self) -> bool {
        self.effects.is_empty() && self.calls.is_empty() && self.error.is_none() && self.warnings.is_empty()
    }
}

fn as_text<S: serde::Serializer>(key: &Key, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(key)
}

impl Preview {
    pub fn new(run: &Arc<PreviewRun>, controller: usize, key: &Key) -> Self {
        let mut live = Live::new(&run.capabilities, key, Purpose::Pass(controller));
        live.state.cluster.warnings = Some(Arc::default());
        Self { live, run: run.clone(), overlay: Overlay::default(), calls: Mutex::default() }
    }

    pub fn behind(mut self, fence: &Fence) -> Self {
        self.live.state.context.fence = fence.clone();
        self
    }

    pub fn state(&self) -> &CallState {
        &self.live.state
    }

    pub async fn finish(&self, controller: &Selected, outcome: &Outcome) -> PreviewResult {
        self.live.state.finish(outcome.error().is_none()).await;
        let (mut mask, incomplete) = (std::mem::take(&mut *self.overlay.mask.lock()), self.is_cut_short());
        mask.learn_from(&self.run.in_state.lock());
        mask.learn_from(&self.live.state.settings.mask);
        let calls = std::mem::take(&mut *self.calls.lock());
        let warnings = self.live.state.cluster.warnings.iter().flat_map(|warnings| warnings.take());
        PreviewResult {
            effects: effects::of(&self.overlay, &mask),
            calls: calls.into_iter().map(|call| OutsideCall { url: mask.text(&call.url), ..call }).collect(),
            error: outcome.error().filter(|_| !incomplete).map(|error| mask.text(error)),
            incomplete,
            warnings: warnings.map(|warning| mask.text(&warning)).collect(),
            ..PreviewResult::new(controller, &self.live.state.context.key)
        }
    }

    fn is_cut_short(&self) -> bool {
        self.calls.lock().last().is_some_and(|call| !call.sent)
    }

    async fn dry_run(&self, call: ClusterCall) -> Result<Reply, CallError> {
        let mut access = self.live.state.session().open(&call).await?;
        let cluster =
            call.remote.as_ref().map(|at| format!("{}/{}", at.namespace, at.secret)).unwrap_or_default();
        access.objects = Box::new(DryRun {
            real: access.objects,
            client: access.client.clone(),
            overlay: &self.overlay,
            caches: &self.run.capabilities.cluster,
            cluster,
        });
        access.perform(call).await
    }

    async fn send(&self, request: HttpRequest) -> Result<Reply, CallError> {
        // The usual checks refuse these, as they would for real.
        let Some(url) =
            request.url.parse().ok().filter(|_| self.live.state.context.terms.grant.http.is_some())
        else {
            return self.live.call(Call::Http(request)).await;
        };
        let sent = self.run.allowed_http.iter().any(|pattern| pattern.allows(&request.method, &url));
        let call = OutsideCall {
            method: shorten(&request.method, 20),
            url: shorten(&without_secrets(&url), 500),
            sent,
        };
        if !sent {
            self.calls.lock().push(call);
            return Err(cut_short());
        }
        let reply = self.live.call(Call::Http(request)).await;
        let was_refused =
            reply.as_ref().is_err_and(|error| [Code::Forbidden, Code::Invalid].contains(&error.code));
        let mut calls = self.calls.lock();
        if !was_refused && calls.len() < MOST_CALLS_SHOWN {
            calls.push(call);
        }
        reply
    }
}

fn cut_short() -> CallError {
    Code::Unavailable.because("this is a preview, which may not send that HTTP request")
}

#[async_trait]
impl Seam for Preview {
    async fn call(&self, call: Call) -> Result<Reply, CallError> {
        match call {
            // What the plugin makes of a failure that would not happen for real says nothing.
            _ if self.is_cut_short() => Err(cut_short()),
            Call::Cluster(_) => {
                let CallState { context, trail, .. } = self.state();
                trail.begin(&call);
                let Call::Cluster(call) = call else { unreachable!("it has just been matched") };
                let reply = context.in_time(self.dry_run(call)).await;
                trail.end(&reply);
                reply
            }
            Call::Http(request) => self.send(request).await,
            Call::Event { .. } => self
                .run
                .capabilities
                .events
                .check(&self.live.state.context, self.live.state.context.key.namespace())
                .map(|()| Reply::Nothing),
            Call::EventOn(event) => self.live.subject(&event).await.map(|_| Reply::Nothing),
            // Its lines would read as if these things had happened.
            Call::Log { .. } => Ok(Reply::Nothing),
            Call::StateSet { .. } => {
                self.run.in_state.lock().learn_from(&self.overlay.mask.lock());
                self.live.call(call).await
            }
            Call::Settings
            | Call::Now
            | Call::Random
            | Call::StateGet { .. }
            | Call::StateRemove { .. }
            | Call::StateLock { .. }
            | Call::StateUnlock { .. }
            | Call::Metrics { .. }
            | Call::Publish { .. } => self.live.call(call).await,
        }
    }
}
