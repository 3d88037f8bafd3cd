//! A candidate's share of the keys, and how it fares with them. It is worked out anew after a restart.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;

use crate::{
    model::{
        Key, Target,
        rollout::{Candidate, Figures, in_share},
        sharding::CanaryReport,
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
    /// As many again, which an earlier run of the host or an earlier owner of a shard excused and did not name.
    excused_earlier: usize,
    others: Others,
    failing_since: Option<Instant>,
    /// Both revisions' figures when they were last added to status.
    counted: ([Figures; 2], Instant),
    /// The same for other replicas, by name.
    counted_elsewhere: BTreeMap<String, [Figures; 2]>,
    /// Whether status has what they did before.
    is_resumed: bool,
}

/// What the other replicas of a sharded plugin say of the step that status has. Empty for any other plugin.
#[derive(Clone, Default)]
pub struct Others {
    /// Some shard is not accounted for.
    pub is_incomplete: bool,
    pub reports: BTreeMap<String, CanaryReport>,
}

impl Others {
    fn sum(&self, count: impl Fn(&CanaryReport) -> u32) -> usize {
        self.reports.values().map(|report| count(report) as usize).sum()
    }

    fn all(&self, holds: impl Fn(&CanaryReport) -> bool) -> bool {
        !self.is_incomplete && self.reports.values().all(holds)
    }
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
            others: Others::default(),
            failing_since: None,
            counted: ([candidate, active].map(|revision| revision.tally().lock().figures), Instant::now()),
            counted_elsewhere: BTreeMap::new(),
            is_resumed: state.step > 0,
        };
        canary.resize(state.percent);
        canary
    }

    /// Comes before each of the leader's rounds.
    pub fn hear(&mut self, others: &Others, state: &mut Candidate) {
        self.others.clone_from(others);
        if others.is_incomplete {
            return;
        }
        state.failed_before = state.failed_before.max(self.named() as u32);
        self.excused_earlier = state.failed_before as usize - self.named();
    }

    /// Whether every replica has given the candidate its share.
    pub fn is_everywhere(&self) -> bool {
        !self.others.is_incomplete
    }

    /// For the leader. The other replicas follow once status has it.
    pub fn begin_step(&mut self, state: &mut Candidate) {
        self.resize(state.percent);
        // Counted now, since a replica may be gone before it has followed.
        let elsewhere = self.others.sum(|report| report.to_excuse);
        state.failed_before = (self.named() + elsewhere + self.excused_earlier) as u32;
        self.others.is_incomplete |= !self.others.reports.is_empty();
    }

    /// Forgets the excuses of keys that have gone to another replica.
    pub fn keep_only(&mut self, keeps: impl Fn(&Key) -> bool) {
        self.excused.retain(|target| keeps(&target.key));
    }

    /// For a replica that does not lead.
    pub fn report(&mut self) -> CanaryReport {
        let (failing, has_visited) = self.failing();
        self.failing_since = (!failing.is_empty()).then(|| self.failing_since.unwrap_or_else(Instant::now));
        let is_declined = |target: &&Target| self.is_judged(target);
        let declined = self.candidate.tally().lock().declined.iter().filter(is_declined).count();
        let now = self.figures();
        CanaryReport {
            may_widen: self.may_widen(),
            has_visited,
            failing: failing.len() as u32,
            is_lasting: self.failing_since.is_some_and(|since| since.elapsed() >= GRACE),
            excused: self.excused.len() as u32,
            to_excuse: 0,
            declined: declined as u32,
            figures: [0, 1].map(|which| Figures::default().plus(self.counted.0[which], now[which])),
        }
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
            && self.others.all(|report| report.may_widen)
    }

    pub fn resize(&mut self, percent: u32) {
        let active = self.active.tally().lock();
        self.excused
            .extend(active.failing.iter().filter(|target| !in_share(&target.key, self.percent)).cloned());
        self.excused.retain(|target| in_share(&target.key, percent));
        self.percent = percent;
    }

    /// How many excused keys some replica knows by name.
    fn named(&self) -> usize {
        self.excused.len() + self.others.sum(|report| report.excused)
    }

    fn is_judged(&self, target: &Target) -> bool {
        in_share(&target.key, self.percent) && !self.excused.contains(target)
    }

    /// On this replica. Also returns whether each of its keys here has had a pass.
    fn failing(&self) -> (HashSet<Target>, bool) {
        let tally = self.candidate.tally().lock();
        let failing = tally.failing.iter().filter(|target| self.is_judged(target)).cloned().collect();
        (failing, tally.has_visited(|target| in_share(&target.key, self.percent)))
    }

    pub fn judge(&mut self, state: &Candidate, max_failure_percent: u32) -> Judgement {
        let ((mut judged, all_visited), others) = (self.failing(), &self.others);
        let unnamed = (state.failed_before as usize).saturating_sub(self.named());
        let count = |elsewhere: usize| (judged.len() + elsewhere).saturating_sub(unnamed);
        let failing_now = count(others.sum(|report| report.failing));
        let failing = count(others.sum(|report| if report.is_lasting { report.failing } else { 0 }));
        if failing_now > 0 {
            // Those of every replica, since each has the whole cache.
            let all = self.candidate.targets();
            let tally = self.candidate.tally().lock();
            judged.extend(
                all.into_iter().filter(|target| self.is_judged(target) && !tally.declined.contains(target)),
            );
        }
        let exempt = unnamed + others.sum(|report| report.excused.saturating_add(report.declined));
        let of = judged.len().saturating_sub(exempt).max(failing_now);
        let is_too_many = |failing: usize| failing * 100 > of * max_failure_percent as usize;
        self.failing_since = is_too_many(failing).then(|| self.failing_since.unwrap_or_else(Instant::now));
        match self.failing_since {
            Some(since) if since.elapsed() >= GRACE => Judgement::Failed { failing, of },
            None if all_visited && !is_too_many(failing_now) && others.all(|report| report.has_visited) => {
                Judgement::Sound
            }
            _ => Judgement::Open,
        }
    }

    pub fn figures_are_due(&self) -> bool {
        self.counted.1.elapsed() >= FIGURES_EVERY
    }

    pub fn add_figures(&mut self, state: &mut Candidate) {
        let mut add = |from: [Figures; 2], to: [Figures; 2]| {
            state.figures = state.figures.plus(from[0], to[0]);
            state.active_figures = state.active_figures.plus(from[1], to[1]);
        };
        let now = self.figures();
        add(std::mem::replace(&mut self.counted, (now, Instant::now())).0, now);
        for (replica, CanaryReport { figures, .. }) in &self.others.reports {
            let known = self.counted_elsewhere.insert(replica.clone(), *figures);
            // They start again from nothing when it binds a revision anew.
            let has_grown =
                |from: &[Figures; 2]| (0..2).all(|which| from[which].passes <= figures[which].passes);
            add(
                known.or(self.is_resumed.then_some(*figures)).filter(has_grown).unwrap_or_default(),
                *figures,
            );
        }
    }

    fn figures(&self) -> [Figures; 2] {
        [&self.candidate, &self.active].map(|revision| revision.tally().lock().figures)
    }
}
