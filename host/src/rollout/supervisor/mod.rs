//! The life cycle of one plugin. Each round looks at what is wanted and what is so, takes what step it can
//! without waiting, and says how things stand.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    Desired, Home, Program,
    incumbent::Incumbent,
    report::Reporter,
    retirement::Retirement,
    slot::{Bench, grant_for},
    successor::Successor,
};
use crate::{
    controller::{Controller, Revision, Routing, guard},
    model::{
        manifest::Role,
        status::{PluginStatus, Reason, RevisionStatus, Verdict},
    },
};

/// How soon a changed file, a failing watch or a due retry is noticed.
const ROUND: Duration = Duration::from_millis(250);

pub struct Supervisor {
    bench: Bench,
    pub controller: Controller,
    reporter: Reporter,
    retirement: Retirement,
    incumbent: Incumbent,
    successor: Successor,
    /// The revisions that have been given passes, for as long as they exist.
    routed: Vec<(Weak<Revision>, Arc<Program>)>,
    status: PluginStatus,
    /// Whether the last round was a standby's, which takes its status from the leader.
    following: bool,
}

impl Supervisor {
    pub fn new(bench: Bench, desired: &Desired) -> Self {
        let status = desired.recorded_status();
        Self {
            controller: Controller::new(
                bench.around.clone(),
                bench.onlookers.clone(),
                &bench.host.loader.sandbox.runtime,
            ),
            reporter: Reporter::new(&bench, desired),
            retirement: Retirement::new(&bench.bell),
            incumbent: Incumbent::new(&status, desired, &bench),
            successor: Successor::new(status.candidate.clone(), &bench),
            status,
            following: false,
            routed: Vec::new(),
            bench,
        }
    }

    /// Runs until `wishes` is closed, which means that the plugin is no longer wanted, or until `shutdown`.
    pub async fn run(mut self, mut wishes: watch::Receiver<Desired>, shutdown: CancellationToken) {
        let mut leading = self.bench.host.leading.clone();
        loop {
            let follows = !*leading.borrow_and_update();
            let desired = wishes.borrow_and_update().clone();
            let follows = follows && matches!(desired.home, Home::Cluster(_));
            if follows || self.following {
                self.status = desired.recorded_status();
                self.incumbent.inherit(&self.status);
                self.successor.follow(&self.status, &desired, &self.bench);
            }
            self.following = follows;
            if desired.plugin.metadata.deletion_timestamp.is_some() {
                self.retire(&desired);
            } else {
                self.round(&desired);
            }
            tokio::select! {
                changed = wishes.changed() => if changed.is_err() { break },
                () = shutdown.cancelled() => break,
                Ok(()) = leading.changed() => {}
                () = self.bench.bell.notified() => {}
                () = tokio::time::sleep(ROUND) => {}
            }
        }
        let plugin = wishes.borrow().plugin.name().to_owned();
        self.controller.stop();
        tracing::debug!(plugin, "plugin stopping");
        self.controller.wait_idle().await;
        tracing::info!(plugin, "plugin stopped");
    }

    fn round(&mut self, desired: &Desired) {
        let Self { incumbent, successor, bench, .. } = self;
        let mut standing = match &desired.invalid {
            // With no spec to go by, there is no grant either.
            Some(why) => Err(incumbent.stop(Reason::InvalidPlugin.because(why))),
            None => incumbent.poll(desired, bench),
        };
        let starting = standing.as_ref().is_err_and(|verdict| verdict.reason == Reason::Loading);
        let updated = if desired.invalid.is_some() || desired.plugin.spec.suspend {
            successor.stand_down(bench);
            let suspended = || Reason::Suspended.because("spec.suspend is set");
            Err(desired.invalid.as_ref().map_or_else(suspended, |why| Reason::InvalidPlugin.because(why)))
        } else if self.following {
            Ok(())
        } else {
            let before = incumbent.record().map(|record| record.revision);
            let updated = successor.advance(incumbent, &standing, desired, bench);
            if updated.is_ok() && (before != incumbent.record().map(|record| record.revision) || starting) {
                standing = incumbent.poll(desired, bench);
            }
            updated
        };
        self.route(desired);
        // Whoever sees `Suspended` may rely on it that no pass writes any more.
        if desired.plugin.spec.suspend && !self.controller.is_idle() {
            return;
        }

        let verdict = self.verdict(updated, standing);
        *self.controller.handle.reason.write() = verdict.reason;
        let runs = self.incumbent.revision().is_some() || (starting && self.status.active.is_some());
        let last_good = self.incumbent.record();
        (self.status.active, self.status.previous) =
            if runs { (last_good, self.incumbent.previous.clone()) } else { (None, last_good) };
        self.status.candidate = self.successor.candidate.clone();
        self.reporter.report(desired, &mut self.status, &verdict, !self.following);
    }

    fn verdict(&self, updated: Result<(), Verdict>, standing: Result<(), Verdict>) -> Verdict {
        match (updated, standing, &self.incumbent.slot) {
            (Err(failed), Err(stopped), Some(_))
                if stopped.reason != Reason::Loading && stopped != failed =>
            {
                failed
                    .reason
                    .because(format!("{failed}. The last good revision cannot run either: {stopped}"))
            }
            (Err(verdict), ..) | (Ok(()), Err(verdict), _) => verdict,
            (Ok(()), Ok(()), Some(active)) => active
                .health()
                .err()
                .unwrap_or_else(|| Reason::Running.because(format!("revision {} is running", active.id()))),
            // A standby, for a plugin that the leader has not started.
            (Ok(()), Ok(()), None) => {
                let ready =
                    self.status.ready().map(|ready| (Reason::named(&ready.reason), ready.message.as_str()));
                let (reason, message) = ready.unwrap_or((Reason::Loading, "waiting for the leader"));
                reason.because(message)
            }
        }
    }

    fn route(&mut self, desired: &Desired) {
        let (active, candidate) = (self.incumbent.revision().cloned(), self.successor.canary());
        let is_new =
            active.as_ref().map(Arc::as_ptr) != self.controller.handle.active().as_ref().map(Arc::as_ptr);
        let revisions = active.iter().chain(candidate.iter().map(|(revision, _)| revision));
        let guarding: BTreeSet<_> = revisions.flat_map(|revision| guard::declared(revision)).collect();
        let leads = !self.following && self.bench.host.is_leading();
        let observes = active.as_ref().is_some_and(|active| active.powers.manifest.role == Role::Observer);
        self.controller.route(Routing {
            active: active.clone(),
            candidate,
            passes: (leads || observes) && !desired.plugin.spec.suspend && !self.successor.is_resuming(),
            // A guard starts only once it is on record, or a crash could strand its finalizers.
            guards: leads && self.reporter.has_recorded(desired, &guarding),
        });
        if !leads && !observes {
            self.controller.thin_standby_queue();
        }
        self.revoke_retired(desired);

        let mut held: BTreeSet<_> = self.status.guards.drain(..).chain(guarding.iter().cloned()).collect();
        // A revision that is only stopped, or a canary, even a paused one, keeps its finalizers in place.
        let canary_is_under_way = self
            .successor
            .candidate
            .as_ref()
            .is_some_and(|candidate| candidate.step > 0 && candidate.rolled_back.is_none());
        if leads && active.is_some() && !canary_is_under_way && !self.controller.has_stray_guard_writes() {
            self.retirement.release_dropped(&self.bench.host, desired, &mut held, &guarding);
        } else {
            self.retirement.abandon_release();
        }
        self.status.guards = held.into_iter().collect();
        if let Some(slot) = self.incumbent.slot.as_ref().filter(|_| is_new && active.is_some()) {
            self.reporter.started(desired, &slot.program);
        }
    }

    /// A revision that was swapped out may finish its passes only while the grant and trust still cover it.
    fn revoke_retired(&mut self, desired: &Desired) {
        for slot in self.incumbent.slot.iter().chain(&self.successor.slot) {
            if let Some(revision) =
                slot.revision().filter(|revision| self.controller.handle.routes_to(revision))
            {
                let revision = Arc::downgrade(revision);
                self.routed.retain(|(known, _)| !known.ptr_eq(&revision));
                self.routed.push((revision, slot.program.clone()));
            }
        }
        let host = &self.bench.host;
        self.routed.retain(|(revision, program)| {
            let Some(revision) = revision.upgrade() else { return false };
            if !self.controller.handle.routes_to(&revision) {
                let grant = grant_for(&program.manifest, desired, host);
                if grant.ok().as_ref() != Some(&revision.powers.grant)
                    || host.loader.check_trust(program, &desired.home).is_err()
                {
                    revision.revoked.cancel();
                }
            }
            true
        });
    }

    /// A round for a Plugin that is being deleted.
    fn retire(&mut self, desired: &Desired) {
        self.controller.route(Routing::default());
        self.revoke_retired(desired);
        if !self.controller.is_idle() || self.following {
            return;
        }
        let kind = self.status.active.as_ref().or(self.status.previous.as_ref()).map(RevisionStatus::primary);
        self.incumbent.stop(Reason::Suspended.because("the Plugin is being deleted"));
        self.successor.stand_down(&self.bench);
        if let Err(verdict) =
            self.retirement.finish(&self.bench.host, desired, &self.status.guards, kind, &self.reporter)
        {
            self.reporter.report(desired, &mut self.status, &verdict, true);
        }
    }
}
