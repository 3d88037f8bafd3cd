//! One plugin on a host with --shards.
//!
//! The Plugin's spec and status are the leader's *orders*. Each replica carries them out on its shards, and reports that
//! on its own Lease. Whatever must not overlap with what came before waits until every shard's owner has reported.

mod admissions;
mod survey;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde_json::json;
use tokio::{sync::Notify, time::Instant};

use self::{admissions::Admissions, survey::Survey};
use super::lifecycle::Decision;
use crate::{
    cluster::{Holding, Shards},
    controller::{Revision, Runner, Share},
    model::{
        findings::Findings,
        manifest::Role,
        sharding::{CanaryReport, Report, Sharding, ShardingStatus},
        status::{GuardStatus, PluginStatus, Reason, Verdict},
    },
    rollout::{Desired, Host, trial::Others},
    util::text::{fingerprint, shorten},
};

/// Shards without an owner make the Plugin `Degraded` after this long. A move takes less.
const AWAIT_OWNERS: Duration = Duration::from_secs(10);
/// A replica's Lease is not rewritten for a canary's figures alone more often than this.
const FIGURES_EVERY: Duration = Duration::from_secs(2);

/// How the keys are divided. Any change passes through `Stopping`, unless the plugin has never run.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Unsharded,
    Stopping,
    Sharded(Sharding),
}

impl Phase {
    fn of(status: &PluginStatus) -> Self {
        status.sharding.as_ref().map_or(Self::Unsharded, |own| own.by.map_or(Self::Stopping, Self::Sharded))
    }
}

pub struct Sharder {
    host: Arc<Host>,
    shards: Arc<Shards>,
    notify: Arc<Notify>,
    /// The last that was carried out here, if the plugin had run by then.
    phase: Option<Phase>,
    holding: Holding,
    admissions: Admissions,
    /// What this replica has yet to start.
    pending: Option<String>,
    reported: Option<(Report, Instant)>,
    /// On the leader, with the orders that it is about.
    survey: Option<(Survey, String)>,
    unowned_since: Option<Instant>,
}

/// What a replica has to say after a round, beside what the sharder knows.
pub struct Account<'a> {
    pub runner: &'a Runner,
    pub guards: &'a BTreeSet<GuardStatus>,
    pub trouble: Option<&'a Verdict>,
    /// A revision may go on under its old terms meanwhile.
    pub is_loading: bool,
    pub canary: CanaryReport,
}

impl Sharder {
    /// `None` without --shards.
    pub fn new(host: &Arc<Host>, notify: &Arc<Notify>) -> Option<Self> {
        let (phase, holding, admissions, pending, reported, survey, unowned_since) = Default::default();
        let (shards, host, notify) = (host.shards.clone()?, host.clone(), notify.clone());
        Some(Self {
            host,
            shards,
            notify,
            phase,
            holding,
            admissions,
            pending,
            reported,
            survey,
            unowned_since,
        })
    }

    /// For the leader, before its round: reads the replicas' reports.
    pub fn survey(&mut self, desired: &Desired, status: &PluginStatus) -> Others {
        self.survey = status.sharding.is_some().then(|| {
            let (shards, orders) = (&self.shards, orders(desired, status));
            (
                Survey::of(&shards.members(), shards.name(), shards.wanted, desired.plugin.name(), &orders),
                orders,
            )
        });
        let lacks_owners = self.survey.as_ref().is_some_and(|(survey, _)| survey.unowned > 0);
        self.unowned_since = lacks_owners.then(|| self.unowned_since.unwrap_or_else(Instant::now));
        self.survey.as_ref().map(|(survey, _)| survey.others.clone()).unwrap_or_default()
    }

    /// For the leader: what keeps these orders from having been carried out everywhere.
    pub fn waiting_for(&self, desired: &Desired, status: &PluginStatus) -> Option<String> {
        status.sharding.as_ref()?;
        match self.survey.as_ref().filter(|(_, surveyed)| *surveyed == orders(desired, status)) {
            Some((survey, _)) => survey.waiting_for.clone(),
            None => Some("the replicas".into()),
        }
    }

    /// For the leader, after its round: brings `status.sharding` a step nearer to the spec.
    pub fn direct(
        &mut self,
        desired: &Desired,
        status: &mut PluginStatus,
        decision: &Decision<Revision>,
        is_idle: bool,
    ) {
        let last = status.active.as_ref().or(status.previous.as_ref());
        let wanted = desired.plugin.spec.sharding.map_or(Phase::Unsharded, Phase::Sharded);
        let has_run = self.phase.is_some();
        let next = match Phase::of(status) {
            // Every replica runs it on all keys, to answer lookups.
            _ if last.is_some_and(|last| last.role == Role::Observer) => Phase::Unsharded,
            phase if phase == wanted || desired.invalid.is_some() => phase,
            Phase::Unsharded if !has_run && desired.recorded_status().active.is_none() => wanted,
            Phase::Stopping if is_idle && self.waiting_for(desired, status).is_none() => wanted,
            _ => Phase::Stopping,
        };
        let had_canary = status.sharded_canary().is_some();
        status.sharding = (next != Phase::Unsharded).then(|| ShardingStatus {
            by: if let Phase::Sharded(by) = next { Some(by) } else { None },
            shards: self.shards.wanted,
            canary: decision.canary.is_some() || (decision.is_paused && status.has_canary() && had_canary),
            replicas: self.survey.as_ref().map(|(survey, _)| survey.replicas.clone()).unwrap_or_default(),
        });
    }

    /// The keys that this replica has under the orders in `status`.
    pub fn share(
        &mut self,
        desired: &Desired,
        status: &PluginStatus,
        decision: &Decision<Revision>,
    ) -> Share {
        let revisions: Vec<_> =
            decision.active.iter().chain(decision.canary.iter().map(|(own, _)| own)).collect();
        let phase = Phase::of(status);
        // No Lease tells what was written under the last division.
        if self.phase.is_some_and(|earlier| earlier != phase) && phase != Phase::Stopping {
            revisions.iter().flat_map(|revision| revision.watches()).for_each(|watch| watch.doubt_all());
        }
        if self.phase != Some(phase) || status.active.is_none() || revisions.is_empty() {
            self.admissions = Admissions::default();
        }
        self.phase = (self.phase.is_some() || status.active.is_some()).then_some(phase);
        (self.holding, self.pending) = (self.shards.holding().borrow().clone(), None);
        let by = match phase {
            Phase::Unsharded => return Share::All,
            Phase::Stopping => return Share::Nothing,
            Phase::Sharded(by) => by,
        };

        self.admissions.keep_only(&self.holding);
        let candidate = status.sharded_canary().filter(|_| !desired.plugin.spec.suspend);
        let mut ordered = status.active.iter().chain(candidate.map(|candidate| &candidate.record));
        if let Some(record) = ordered.find(|record| revisions.iter().all(|own| own.id != record.revision)) {
            // It goes on with the keys that it has, but a shard's last owner may be further on.
            self.pending = Some(format!("start revision {}", record.revision));
        } else if status.active.is_some() {
            self.admissions.admit(&self.holding, &revisions, desired, &self.host.client, &self.notify);
            let is_behind = self.admissions.admitted.len() < self.holding.tenures.len();
            self.pending = is_behind.then(|| "catch up with a shard's last owner".into());
        }
        let of = if self.holding.tenures.is_empty() { self.shards.count() } else { Some(self.holding.of) };
        Share::Shards { by, of: of.unwrap_or(1), tenures: Arc::new(self.admissions.admitted.clone()) }
    }

    /// Tells the leader how far this replica has got with the orders in `status`.
    pub fn report(&mut self, desired: &Desired, status: &PluginStatus, account: Account) {
        let Account { runner, guards, trouble, is_loading, canary } = account;
        if status.sharding.is_none() {
            return self.withdraw(desired);
        }
        let is_deleted = desired.plugin.metadata.deletion_timestamp.is_some();
        if is_deleted {
            (self.holding, self.pending) = (self.shards.holding().borrow().clone(), None);
        }
        let must_stop = is_deleted || desired.plugin.spec.suspend || Phase::of(status) == Phase::Stopping;
        let mut report = Report {
            orders: orders(desired, status),
            holding: self.holding.serial,
            pending: match must_stop {
                true => (!runner.is_idle()).then(|| "end its passes".into()),
                false => self
                    .pending
                    .clone()
                    .or((is_loading && status.active.is_some()).then(|| "follow the spec".into())),
            },
            trouble: trouble.map(|verdict| shorten(&verdict.message, 300)),
            guards: (!runner.has_stray_guard_writes()).then(|| digest(guards)),
            findings: runner.handle.findings.read().clone(),
            canary,
        };
        if let Some((last, at)) = &self.reported {
            let figures = std::mem::replace(&mut report.canary.figures, last.canary.figures);
            if report == *last && (figures == last.canary.figures || at.elapsed() < FIGURES_EVERY) {
                return;
            }
            report.canary.figures = figures;
        }
        self.reported = Some((report.clone(), Instant::now()));
        self.shards.report(desired.plugin.name(), Some(report));
    }

    pub fn withdraw(&mut self, desired: &Desired) {
        if self.reported.take().is_some() {
            self.shards.report(desired.plugin.name(), None);
        }
    }

    /// For the leader: whether no replica runs, or is about to run, a guard but these.
    pub fn runs_only(
        &self,
        guards: &BTreeSet<GuardStatus>,
        desired: &Desired,
        status: &PluginStatus,
    ) -> bool {
        let agree = |(survey, _): &(Survey, _)| {
            let own = Some(digest(guards));
            survey.guards.iter().all(|theirs| *theirs == own)
        };
        self.waiting_for(desired, status).is_none() && self.survey.iter().all(agree)
    }

    /// For the leader: those of all replicas, if the plugin is sharded.
    pub fn findings(&self) -> Option<Findings> {
        self.survey.as_ref().map(|(survey, _)| survey.findings.clone())
    }

    /// For the leader: its own verdict, as far as that holds for every replica.
    pub fn qualify(&self, own: &Verdict, desired: &Desired, status: &PluginStatus) -> Verdict {
        let survey = self.survey.as_ref().map(|(survey, _)| survey).filter(|survey| {
            own.reason.is_ready() || (own.reason == Reason::RollingOut && survey.waiting_for.is_some())
        });
        if let Some(trouble) = survey.and_then(|survey| survey.trouble.as_ref()) {
            return Reason::Degraded.because(trouble);
        }
        let Some(awaited) = self.waiting_for(desired, status) else { return own.clone() };
        let is_promise =
            own.reason.is_ready() || [Reason::Suspended, Reason::RolledBack].contains(&own.reason);
        let is_known = status.ready().is_some_and(|ready| {
            ready.message == own.message && ready.observed_generation == desired.generation()
        });
        match self.unowned_since.filter(|_| survey.is_some()) {
            Some(since) if since.elapsed() >= AWAIT_OWNERS => {
                Reason::Degraded.because(format!("waiting for {awaited}"))
            }
            _ if is_promise && !is_known => Reason::Loading.because(format!("waiting for {awaited}")),
            _ => own.clone(),
        }
    }
}

/// A digest of all that a replica acts on.
fn orders(desired: &Desired, status: &PluginStatus) -> String {
    let metadata = &desired.plugin.metadata;
    let canary = status.sharded_canary().map(|candidate| (&candidate.record.revision, candidate.percent));
    let orders = json!([
        metadata.uid,
        metadata.generation,
        metadata.deletion_timestamp.is_some(),
        status.sharding.as_ref().map(|sharding| sharding.by),
        status.active.as_ref().map(|active| &active.revision),
        canary,
    ]);
    fingerprint(&orders.to_string())
}

fn digest(guards: &BTreeSet<GuardStatus>) -> String {
    fingerprint(&json!(guards).to_string())
}
