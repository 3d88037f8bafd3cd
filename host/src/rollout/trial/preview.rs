use std::sync::{Arc, Weak};

use crate::{
    model::{
        rollout::{APPROVED, Candidate, HttpPattern, PreviewSummary},
        status::{Reason, Verdict},
    },
    rollout::{
        Desired,
        context::{SupervisorContext, Task},
        environment::{Environment, Running},
    },
};

/// A dry run of a candidate on every object.
pub struct Preview<R> {
    task: Task<Vec<HttpPattern>, PreviewSummary>,
    of: Weak<R>,
}

impl<R: Running + 'static> Preview<R> {
    pub fn new(context: &SupervisorContext<impl Environment>) -> Self {
        Self { task: Task::new(&context.notify), of: Weak::new() }
    }

    /// Whether the candidate has to be previewed, or to wait for approval.
    pub fn is_required(state: &Candidate, desired: &Desired) -> bool {
        let approved = desired.annotation(APPROVED);
        desired.plugin.spec.rollout.preview && state.step == 0 && approved != Some(&state.record.revision)
    }

    /// Says what the candidate is waiting for.
    pub fn poll(
        &mut self,
        state: &mut Candidate,
        candidate: &Arc<R>,
        desired: &Desired,
        environment: &impl Environment<Revision = R>,
    ) -> Verdict {
        let allowed_http = &desired.plugin.spec.rollout.preview_http;
        let run = || {
            let (environment, candidate, allowed_http) =
                (environment.clone(), candidate.clone(), allowed_http.clone());
            async move { Ok(environment.preview(candidate, &allowed_http).await) }
        };
        // A new binding may have a new grant, and so another result.
        if !std::mem::replace(&mut self.of, Arc::downgrade(candidate)).ptr_eq(&self.of) {
            self.task.reset();
        }
        state.preview = self.task.poll(allowed_http.clone(), run).and_then(Result::ok);
        let (id, plugin) = (candidate.id(), desired.plugin.name());
        match &state.preview {
            None => Reason::RollingOut.because(format!("previewing revision {id}")),
            Some(summary) => Reason::AwaitingApproval.because(format!(
                "revision {id} was previewed in {summary}. To go ahead, run `pintle approve {plugin}` or set the annotation {APPROVED}={id}"
            )),
        }
    }
}
