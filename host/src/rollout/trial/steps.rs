//! Moves a canary through the spec's steps.

use jiff::Timestamp;

use super::{Canary, canary::Judgement};
use crate::{
    model::{
        rollout::{Candidate, PROMOTED, RolledBack, promotes},
        status::Reason,
    },
    rollout::{
        Desired,
        environment::Running,
        progress::{Outcome, Progress},
    },
};

/// Ready when the candidate has passed the last one. The only failure is a rollback.
pub fn advance(
    canary: &mut Canary<impl Running>,
    state: &mut Candidate,
    desired: &Desired,
    now: Timestamp,
) -> Outcome {
    let rollout = &desired.plugin.spec.rollout;
    let (steps, limit) = (&rollout.steps, rollout.max_failure_percent());
    // Taking steps out of the spec must not amount to passing them.
    let mut number = (state.step as usize).min(steps.len());
    let place = |number: usize| format!("step {number} of {} ({}%)", steps.len(), steps[number - 1].percent);

    let is_promoted =
        |id: &str, number| desired.annotation(PROMOTED).is_some_and(|named| promotes(named, id, number));
    let (is_handed_over, mut is_awaited) = (canary.begin_round(), false);
    let is_done = match number.checked_sub(1).map(|index| &steps[index]) {
        None => true,
        Some(step) if !is_handed_over || step.percent != canary.percent => false,
        Some(step) => match canary.judge(state, limit) {
            Judgement::Open => false,
            Judgement::Sound if is_promoted(&state.record.revision, number) => true,
            Judgement::Sound => match step.hold {
                Some(hold) => state
                    .step_started_at
                    .is_some_and(|started| now.duration_since(started).as_secs_f64() >= hold.0.as_secs_f64()),
                None => {
                    is_awaited = true;
                    false
                }
            },
            Judgement::Failed { failing, of } => {
                canary.add_figures(state);
                let message = format!(
                    "revision {} was rolled back at {}: it failed on {failing} of its {of} objects, which is more than {limit}%",
                    state.record.revision,
                    place(number)
                );
                state.rolled_back =
                    Some(RolledBack { generation: desired.generation(), message: message.clone() });
                return Err(Reason::RolledBack.because(message));
            }
        },
    };
    if is_done && number == steps.len() {
        return Ok(Progress::Ready(()));
    }
    number += usize::from(is_done && canary.may_widen());
    if number == 0 {
        return rolling_out(format!(
            "revision {} starts once revision {} has had a pass on every object",
            state.record.revision,
            canary.active_id()
        ));
    }

    let percent = steps[number - 1].percent;
    let is_new = (state.step, state.percent) != (number as u32, percent);
    if is_new {
        (state.step, state.percent, state.step_started_at) = (number as u32, percent, None);
        canary.begin_step(state);
    }
    if canary.is_everywhere() {
        state.step_started_at.get_or_insert(now);
    }
    if is_new || canary.figures_are_due() {
        canary.add_figures(state);
    }
    let (id, plugin) = (&state.record.revision, desired.plugin.name());
    let message = format!("revision {id} is at {}", place(number));
    if is_awaited {
        let advice =
            format!("To go on, run `pintle promote {plugin}` or set the annotation {PROMOTED}={id}:{number}");
        return Ok(Progress::Pending(Reason::AwaitingPromotion.because(format!("{message}. {advice}"))));
    }
    rolling_out(message)
}

fn rolling_out(message: String) -> Outcome {
    Ok(Progress::Pending(Reason::RollingOut.because(message)))
}
