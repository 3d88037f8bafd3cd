//! A candidate's share of the keys, and how it fares with them. It is worked out anew after a restart.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::time::Instant;

use crate::{
    model::{
        Target,
        rollout::{Candidate, Figures, in_share},
    },
    rollout::environment::Running,
};

/// Failures must last this long to count, which leaves time for the retries that settle a conflict.
const GRACE: Duration = Duration::from_secs(1);
/// Status is not rewritten for the figures alone more often than this.
const FIGURES_EVERY: Duration = Duration::from_secs(2);

pub struct Canary<R> {
    candidate: Arc<R>,
    active: Arc<R>,
    pub percent: u32,
    is_handed_over: bool,
    /// Keys that were failing when the candidate got them.
    excused: HashSet<Target>,
    /// As many again, which an earlier run of the host excused and did not name.
    excused_earlier: usize,
    failing_since: Option<Instant>,
    /// Both revisions' figures when they were last added to status.
    counted: ([Figures; 2], Instant),
}

pub enum Judgement {
    /// Some key has had no pass yet, or failures may still clear.
    Open,
    Sound,
    Failed {
        failing: usize,
        of: usize,
    },
}

impl<R: Running> Canary<R> {
    /// With the share that `state` records, which is none before the first step.
    pub fn resume(candidate: &Arc<R>, active: &Arc<R>, state: &Candidate) -> Self {
        let mut canary = Self {
            candidate: candidate.clone(),
            active: active.clone(),
            percent: 0,
            is_handed_over: false,
            excused: HashSet::new(),
            excused_earlier: 0,
            failing_since: None,
            counted: ([candidate, active].map(|revision| revision.tally().lock().figures), Instant::now()),
        };
        canary.resize(state.percent);
        // After a pause in this same run, those that were counted earlier are known by name again.
        canary.excused_earlier = (state.failed_before as usize).saturating_sub(canary.excused.len());
        canary
    }

    pub fn compares(&self, candidate: &Arc<R>, active: &Arc<R>) -> bool {
        Arc::ptr_eq(&self.candidate, candidate) && Arc::ptr_eq(&self.active, active)
    }

    pub fn active_id(&self) -> &str {
        self.active.id()
    }

    /// Whether it has its keys. They are handed over after the first round, so it cannot be judged in that.
    pub fn begin_round(&mut self) -> bool {
        std::mem::replace(&mut self.is_handed_over, true)
    }

    /// Until the active revision has had a pass on each of its keys, it is not known which were failing before.
    pub fn may_widen(&self) -> bool {
        self.active.tally().lock().has_visited(|target| !in_share(&target.key, self.percent))
    }

    pub fn resize(&mut self, percent: u32) {
        let active = self.active.tally().lock();
        self.excused
            .extend(active.failing.iter().filter(|target| !in_share(&target.key, self.percent)).cloned());
        self.excused.retain(|target| in_share(&target.key, percent));
        self.percent = percent;
    }

    pub fn excused(&self) -> u32 {
        (self.excused.len() + self.excused_earlier) as u32
    }

    pub fn judge(&mut self, max_failure_percent: u32) -> Judgement {
        let is_judged =
            |target: &Target| in_share(&target.key, self.percent) && !self.excused.contains(target);
        let (mut judged, all_visited): (HashSet<_>, _) = {
            let tally = self.candidate.tally().lock();
            let failing = tally.failing.iter().filter(|target| is_judged(target)).cloned().collect();
            (failing, tally.has_visited(|target| in_share(&target.key, self.percent)))
        };
        let failing = judged.len().saturating_sub(self.excused_earlier);
        if failing > 0 {
            let all = self.candidate.targets();
            let tally = self.candidate.tally().lock();
            judged.extend(
                all.into_iter().filter(|target| is_judged(target) && !tally.declined.contains(target)),
            );
        }
        let of = judged.len().saturating_sub(self.excused_earlier);
        let too_many = failing * 100 > of * max_failure_percent as usize;
        self.failing_since = too_many.then(|| self.failing_since.unwrap_or_else(Instant::now));
        match self.failing_since {
            Some(since) if since.elapsed() >= GRACE => Judgement::Failed { failing, of },
            None if all_visited => Judgement::Sound,
            _ => Judgement::Open,
        }
    }

    pub fn figures_are_due(&self) -> bool {
        self.counted.1.elapsed() >= FIGURES_EVERY
    }

    pub fn add_figures(&mut self, state: &mut Candidate) {
        let now = [&self.candidate, &self.active].map(|revision| revision.tally().lock().figures);
        state.figures = state.figures.plus(self.counted.0[0], now[0]);
        state.active_figures = state.active_figures.plus(self.counted.0[1], now[1]);
        self.counted = (now, Instant::now());
    }
}
