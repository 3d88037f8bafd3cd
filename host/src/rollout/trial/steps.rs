//! What a new revision goes through before it takes over: preview, approval, and canary steps.

use std::sync::{Arc, Weak};

use futures::StreamExt;
use jiff::Timestamp;

use super::{
    Desired,
    canary::{Canary, Standing},
    effort::Effort,
    slot::Bench,
};
use crate::{
    controller::{Revision, preview},
    model::{
        rollout::{APPROVED, Candidate, HttpPattern, PreviewSummary, RolledBack},
        status::{Reason, Verdict},
    },
};

pub struct Trial {
    previewing: Effort<Vec<HttpPattern>, PreviewSummary>,
    previewed: Weak<Revision>,
    canary: Option<Canary>,
}

impl Trial {
    pub fn new(bench: &Bench) -> Self {
        Self { previewing: Effort::new(&bench.bell), previewed: Weak::new(), canary: None }
    }

    /// The candidate's share of the keys, if it is to have one now.
    pub fn share(&self) -> Option<u32> {
        self.canary.as_ref().map(|canary| canary.percent).filter(|percent| *percent > 0)
    }

    /// Takes the candidate's keys away until the next `advance`.
    pub fn pause(&mut self) {
        self.canary = None;
    }

    /// Succeeds when the candidate may take over. With no `active` revision running there is nothing to compare with.
    pub fn advance(
        &mut self,
        state: &mut Candidate,
        candidate: &Arc<Revision>,
        active: Option<&Arc<Revision>>,
        desired: &Desired,
        bench: &Bench,
    ) -> Result<(), Verdict> {
        let rollout = &desired.plugin.spec.rollout;
        let approved =
            desired.plugin.metadata.annotations.as_ref().and_then(|annotations| annotations.get(APPROVED));
        if rollout.preview && state.step == 0 && approved != Some(&candidate.id) {
            return Err(self.preview(state, candidate, desired, bench));
        }
        self.previewing.reset();
        match active.filter(|_| !rollout.steps.is_empty()) {
            Some(active) => self.step(state, candidate, active, desired),
            None => Ok(()),
        }
    }

    fn preview(
        &mut self,
        state: &mut Candidate,
        candidate: &Arc<Revision>,
        desired: &Desired,
        bench: &Bench,
    ) -> Verdict {
        let allowed_http = &desired.plugin.spec.rollout.preview_http;
        let run = || {
            let passes = preview::run(
                candidate.clone(),
                candidate.distinct_keys(),
                allowed_http,
                bench.host.loader.sandbox.runtime.clone(),
            );
            async move {
                let mut totals = preview::Totals::default();
                let mut passes = std::pin::pin!(passes);
                while let Some(pass) = passes.next().await {
                    totals.add(&pass);
                }
                Ok(totals.summary())
            }
        };
        // A new binding may have a new grant, and so another result.
        if !std::mem::replace(&mut self.previewed, Arc::downgrade(candidate)).ptr_eq(&self.previewed) {
            self.previewing.reset();
        }
        state.preview = self.previewing.poll(allowed_http.clone(), run).and_then(Result::ok);
        let (id, plugin) = (&candidate.id, desired.plugin.name());
        match &state.preview {
            None => Reason::RollingOut.because(format!("previewing revision {id}")),
            Some(summary) => Reason::AwaitingApproval.because(format!(
                "revision {id} was previewed in {summary}. To go ahead, run `pintle approve {plugin}` or set the annotation {APPROVED}={id}"
            )),
        }
    }

    fn step(
        &mut self,
        state: &mut Candidate,
        candidate: &Arc<Revision>,
        active: &Arc<Revision>,
        desired: &Desired,
    ) -> Result<(), Verdict> {
        let rollout = &desired.plugin.spec.rollout;
        let (steps, limit) = (&rollout.steps, rollout.max_failure_percent());
        self.canary.take_if(|canary| !canary.compares(candidate, active));
        // Keys are handed over after this round, so a share that is new cannot be judged in it.
        let is_handed_over = self.canary.is_some();
        let canary = self.canary.get_or_insert_with(|| Canary::resume(candidate, active, state));
        // Taking steps out of the spec must not amount to passing them.
        let mut number = (state.step as usize).min(steps.len());
        let place =
            |number: usize| format!("step {number} of {} ({}%)", steps.len(), steps[number - 1].percent);

        let is_done = match number.checked_sub(1).map(|index| &steps[index]) {
            None => true,
            Some(step) if !is_handed_over || step.percent != canary.percent => false,
            Some(step) => match canary.standing(limit) {
                Standing::Open => false,
                Standing::Sound => state.step_started_at.is_some_and(|started| {
                    Timestamp::now().duration_since(started).as_secs_f64() >= step.hold.0.as_secs_f64()
                }),
                Standing::Failed { failing, of } => {
                    canary.add_figures(state);
                    let message = format!(
                        "revision {} was rolled back at {}: it failed on {failing} of its {of} objects, which is more than {limit}%",
                        candidate.id,
                        place(number)
                    );
                    state.rolled_back =
                        Some(RolledBack { generation: desired.generation(), message: message.clone() });
                    return Err(Reason::RolledBack.because(message));
                }
            },
        };
        if is_done && number == steps.len() {
            return Ok(());
        }
        number += usize::from(is_done && canary.may_widen());
        if number == 0 {
            return Err(Reason::RollingOut.because(format!(
                "revision {} starts once revision {} has had a pass on every object",
                candidate.id, active.id
            )));
        }

        let percent = steps[number - 1].percent;
        let is_new = (state.step, state.percent) != (number as u32, percent);
        if is_new {
            canary.resize(percent);
            (state.step, state.percent, state.step_started_at) = (number as u32, percent, None);
            state.failed_before = canary.excused();
        }
        state.step_started_at.get_or_insert_with(Timestamp::now);
        if is_new || canary.figures_are_due() {
            canary.add_figures(state);
        }
        Err(Reason::RollingOut.because(format!("revision {} is at {}", candidate.id, place(number))))
    }
}
