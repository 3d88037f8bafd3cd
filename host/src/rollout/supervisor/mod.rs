//! Runs one plugin: carries out what its life cycle decides, and reports it.

mod incumbent;
mod lifecycle;
#[cfg(test)]
mod lifecycle_tests;
mod plugin_host;
mod report;
mod retirement;
#[cfg(test)]
mod simulation;
mod state;

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::{
    lifecycle::{Decision, Lifecycle},
    plugin_host::PluginHost,
    report::Reporter,
    retirement::Retirement,
};
use super::{Desired, Host, binding::claims::Claims, context::SupervisorContext};
use crate::{
    capability::PluginShared,
    controller::{Controller, PassHooks, Revision, Routing, guard},
    loader::{Home, Program},
    model::{manifest::Role, revision::RevisionStatus},
};

/// How soon a changed file, a failing watch or a due retry is noticed.
const ROUND: Duration = Duration::from_millis(250);

pub struct Supervisor {
    host: Arc<Host>,
    lifecycle: Lifecycle<PluginHost>,
    pub controller: Controller,
    reporter: Reporter,
    retirement: Retirement,
    /// The revisions that have been given passes, for as long as they exist.
    routed: Vec<(Weak<Revision>, Arc<Program>)>,
}

impl Supervisor {
    pub fn new(host: &Arc<Host>, claims: &Arc<Claims>, hooks: &Arc<PassHooks>, desired: &Desired) -> Self {
        let shared = PluginShared::default();
        let environment = PluginHost { host: host.clone(), shared: shared.clone() };
        let context = SupervisorContext { environment, claims: claims.clone(), notify: Arc::default() };
        Self {
            host: host.clone(),
            controller: Controller::new(shared, hooks.clone(), &host.loader.sandbox.runtime),
            reporter: Reporter::new(host, desired),
            retirement: Retirement::new(&context.notify),
            lifecycle: Lifecycle::new(context, desired),
            routed: Vec::new(),
        }
    }

    /// Runs until `updates` is closed, which means that the plugin is no longer wanted, or until `shutdown`.
    pub async fn run(mut self, mut updates: watch::Receiver<Desired>, shutdown: CancellationToken) {
        let mut leading = self.host.leading.clone();
        loop {
            // In this order, so that a new leader starts from the old one's last status.
            let leads = *leading.borrow_and_update();
            let desired = updates.borrow_and_update().clone();
            self.lifecycle.follow(&desired, !leads && matches!(desired.home, Home::Cluster(_)));
            if desired.plugin.metadata.deletion_timestamp.is_some() {
                self.retire(&desired);
            } else {
                self.round(&desired);
            }
            tokio::select! {
                changed = updates.changed() => if changed.is_err() { break },
                () = shutdown.cancelled() => break,
                Ok(()) = leading.changed() => {}
                () = self.lifecycle.context.notify.notified() => {}
                () = tokio::time::sleep(ROUND) => {}
            }
        }
        let plugin = updates.borrow().plugin.name().to_owned();
        self.controller.stop();
        tracing::debug!(plugin, "plugin stopping");
        self.controller.wait_idle().await;
        tracing::info!(plugin, "plugin stopped");
    }

    fn round(&mut self, desired: &Desired) {
        let decision = self.lifecycle.round(desired);
        self.route(&decision, desired);
        // Whoever sees `Suspended` may rely on it that no pass writes any more.
        if desired.plugin.spec.suspend && !self.controller.is_idle() {
            return;
        }
        *self.controller.handle.reason.write() = decision.verdict.reason;
        let writes = !self.lifecycle.state.is_following();
        self.reporter.report(desired, &mut self.lifecycle.status, &decision.verdict, writes);
    }

    fn route(&mut self, Decision { active, canary, is_paused, .. }: &Decision<Revision>, desired: &Desired) {
        let is_new =
            active.as_ref().map(Arc::as_ptr) != self.controller.handle.active().as_ref().map(Arc::as_ptr);
        let revisions = active.iter().chain(canary.iter().map(|(revision, _)| revision));
        let guarding: BTreeSet<_> = revisions.flat_map(|revision| guard::declared(revision)).collect();
        let leads = !self.lifecycle.state.is_following() && self.host.is_leading();
        let observes = active.as_ref().is_some_and(|active| active.terms.manifest.role == Role::Observer);
        self.controller.route(Routing {
            active: active.clone(),
            candidate: canary.clone(),
            passes: (leads || observes) && !is_paused,
            // A guard starts only once it is on record, or a crash could strand its finalizers.
            guards: leads && self.reporter.has_recorded(desired, &guarding),
        });
        if !leads && !observes {
            self.controller.thin_standby_queue();
        }
        self.revoke_retired(desired);

        let status = &mut self.lifecycle.status;
        let mut held: BTreeSet<_> = status.guards.drain(..).chain(guarding.iter().cloned()).collect();
        // A revision that is only stopped, or a canary, even a paused one, keeps its finalizers in place.
        if leads && active.is_some() && !status.has_canary() && !self.controller.has_stray_guard_writes() {
            self.retirement.release_dropped(&self.host, desired, &mut held, &guarding);
        } else {
            self.retirement.abandon_release();
        }
        status.guards = held.into_iter().collect();
        if let Some(binding) =
            self.lifecycle.incumbent.binding.as_ref().filter(|_| is_new && active.is_some())
        {
            self.reporter.started(desired, &binding.program);
        }
    }

    /// A revision that was swapped out may finish its passes only while the grant and trust still cover it.
    fn revoke_retired(&mut self, desired: &Desired) {
        for binding in self.lifecycle.incumbent.binding.iter().chain(self.lifecycle.state.binding()) {
            if let Some(revision) =
                binding.revision().filter(|revision| self.controller.handle.routes_to(revision))
            {
                let revision = Arc::downgrade(revision);
                self.routed.retain(|(known, _)| !known.ptr_eq(&revision));
                self.routed.push((revision, binding.program.clone()));
            }
        }
        self.routed.retain(|(revision, program)| {
            let Some(revision) = revision.upgrade() else { return false };
            if !self.controller.handle.routes_to(&revision) {
                let grant = desired.grant(&program.manifest, &self.host.namespaces);
                if grant.ok().as_ref() != Some(&revision.terms.grant)
                    || self.host.loader.check_trust(program).is_err()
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
        if !self.controller.is_idle() || self.lifecycle.state.is_following() {
            return;
        }
        self.lifecycle.incumbent.stop();
        self.lifecycle.halt();
        let status = &mut self.lifecycle.status;
        let kind = status.active.as_ref().or(status.previous.as_ref()).map(RevisionStatus::primary);
        if let Err(verdict) =
            self.retirement.finish(&self.host, desired, &status.guards, kind, &self.reporter)
        {
            self.reporter.report(desired, status, &verdict, true);
        }
    }
}
