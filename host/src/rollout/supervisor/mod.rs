//! Runs one plugin: carries out what its life cycle decides, and reports it.

#[cfg(test)]
mod history_tests;
mod incumbent;
mod lifecycle;
#[cfg(test)]
mod lifecycle_tests;
mod plugin_host;
mod release;
mod report;
mod rest;
mod retirement;
mod sharding;
#[cfg(test)]
mod simulation;
mod state;
mod verdict;
mod webhook_keeper;

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak, atomic::Ordering},
};

use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use self::{
    lifecycle::{Decision, Lifecycle},
    plugin_host::PluginHost,
    report::Reporter,
    rest::{COUNT_EVERY, Rest, Scene},
    retirement::Retirement,
    sharding::{Account, Sharder},
    state::State,
    webhook_keeper::WebhookKeeper,
};
use super::{
    Desired, Host,
    binding::{Binding, claims::Claims},
    context::SupervisorContext,
    progress::Progress,
    webhooks::Served,
};
use crate::{
    capability::PluginShared,
    controller::{
        PassHooks, Revision, Routing, Runner, Share, guard,
        keepers::{Keeper, Keepers, Stake},
    },
    loader::{Home, Program},
    model::{
        grant::intersect,
        manifest::Role,
        status::{GuardStatus, PluginStatus, Reason, Verdict},
    },
    util::log_levels,
};

pub struct Supervisor {
    host: Arc<Host>,
    lifecycle: Lifecycle<PluginHost>,
    pub runner: Runner,
    reporter: Reporter,
    retirement: Retirement,
    webhooks: WebhookKeeper,
    sharder: Option<Sharder>,
    keeper: Arc<Keeper>,
    /// The revisions that have been given passes, for as long as they exist.
    routed: Vec<(Weak<Revision>, Arc<Program>)>,
    /// When the objects were last counted, and for which generation and reason.
    counted: Option<(Instant, (i64, Reason))>,
}

impl Supervisor {
    pub fn new(
        host: &Arc<Host>,
        claims: &Arc<Claims>,
        keepers: &Arc<Keepers>,
        hooks: &Arc<PassHooks>,
        desired: &Desired,
    ) -> Self {
        let shared = PluginShared::default();
        let environment = PluginHost { host: host.clone(), shared: shared.clone() };
        let context = SupervisorContext { environment, claims: claims.clone(), notify: Arc::default() };
        let keeps = desired.recorded_status().guards.into_iter().collect();
        let keeper =
            keepers.join(desired.plugin.name(), Stake { keeps, is_loading: true, ..Stake::default() });
        Self {
            host: host.clone(),
            webhooks: WebhookKeeper::new(host, &shared, hooks, &context.notify),
            runner: Runner::new(shared, hooks.clone(), keeper.clone(), &host.loader.sandbox.runtime),
            reporter: Reporter::new(host, desired),
            retirement: Retirement::new(&keeper, &context.notify),
            sharder: Sharder::new(host, &context.notify),
            keeper,
            lifecycle: Lifecycle::new(context, desired),
            routed: Vec::new(),
            counted: None,
        }
    }

    /// It stays as it was once the supervisor has ended, so that a host that is stopping can go on answering.
    pub fn served(&self) -> watch::Receiver<Served> {
        self.webhooks.holdings.served.subscribe()
    }

    /// Runs until `updates` is closed, which means that the plugin is no longer wanted, or until `shutdown`.
    pub async fn run(mut self, mut updates: watch::Receiver<Arc<Desired>>, shutdown: CancellationToken) {
        let mut leading = self.host.leading.clone();
        let mut holding = self
            .host
            .shards
            .as_ref()
            .map_or_else(|| watch::channel(Default::default()).1, |own| own.holding());
        let mut rest = Rest::default();
        loop {
            // In this order, so that a new leader starts from the old one's last status.
            let leads = *leading.borrow_and_update();
            let desired = updates.borrow_and_update().clone();
            self.lifecycle.follow(&desired, !leads && matches!(desired.home, Home::Cluster(_)));
            log_levels::set(desired.plugin.name(), desired.plugin.spec.log_level.map(Into::into));
            if let Some(sharder) = self.sharder.as_mut().filter(|_| !self.lifecycle.state.is_following()) {
                self.lifecycle.others = sharder.survey(&desired, &self.lifecycle.status);
            }
            if desired.plugin.metadata.deletion_timestamp.is_some() {
                self.retire(&desired);
            } else {
                self.round(&desired);
            }
            let Self { lifecycle, runner, webhooks, keeper, .. } = &self;
            let scene = Scene { desired: &desired, lifecycle, runner, holdings: &webhooks.holdings, keeper };
            tokio::select! {
                changed = updates.changed() => if changed.is_err() { break },
                () = shutdown.cancelled() => break,
                Ok(()) = leading.changed() => {}
                Ok(()) = holding.changed() => {}
                () = self.lifecycle.context.notify.notified() => {}
                () = rest.pause(scene) => {}
            }
        }
        let desired = updates.borrow().clone();
        let plugin = desired.plugin.name();
        self.runner.stop();
        tracing::debug!(plugin, "plugin stopping");
        self.runner.wait_idle().await;
        self.sharder.iter_mut().for_each(|sharder| sharder.withdraw(&desired));
        if updates.has_changed().is_err() {
            self.webhooks.leave(&desired, &self.lifecycle.status.webhooks).await;
        }
        // With a Lease, a standby may be about to go on.
        let why = match (shutdown.is_cancelled(), &self.host.lease) {
            (false, _) => Some("its host's --selector no longer matches it, and no other host has taken it"),
            (true, None) => Some("its host has stopped"),
            (true, Some(_)) => None,
        };
        if let Some(why) = why.filter(|_| !self.lifecycle.state.is_following()) {
            self.reporter.sign_off(&desired, why).await;
        }
        tracing::info!(plugin, "plugin stopped");
        log_levels::set(plugin, None);
    }

    fn round(&mut self, desired: &Desired) {
        let mut decision = self.lifecycle.round(desired);
        let guards = self.route(&decision, desired);
        let may_register = self.leads() && self.reporter.has_recorded(desired, []);
        self.webhooks.round(
            &mut self.lifecycle,
            desired,
            &mut decision.verdict,
            may_register,
            &self.reporter,
        );
        let manifests: Vec<_> = self.lifecycle.bindings().map(|binding| &binding.program.manifest).collect();
        self.runner.handle.shared.metrics.keep_only(manifests.iter().flat_map(|manifest| &manifest.metrics));
        let can_take_over = self.can_take_over(&decision, desired) && !self.webhooks.holdings.is_opening();
        self.runner.handle.can_take_over.store(can_take_over, Ordering::Relaxed);
        // Whoever sees `Suspended` may rely on it that no pass writes any more.
        let is_stopping = desired.plugin.spec.suspend && !self.runner.is_idle();
        if !is_stopping {
            *self.runner.handle.reason.write() = decision.verdict.reason;
            self.count_objects(desired, decision.verdict.reason);
        }
        self.tell_leader(desired, &guards, Some(&decision.verdict));
        if is_stopping {
            return;
        }
        let (status, writes) = (&mut self.lifecycle.status, !self.lifecycle.state.is_following());
        if let Some(sharder) = self.sharder.as_ref().filter(|_| writes) {
            decision.verdict = sharder.qualify(&decision.verdict, desired, status);
        }
        self.reporter.report(desired, status, &decision.verdict, writes);
    }

    fn tell_leader(&mut self, desired: &Desired, guards: &BTreeSet<GuardStatus>, verdict: Option<&Verdict>) {
        let (Some(sharder), lifecycle) = (&mut self.sharder, &mut self.lifecycle) else { return };
        let is_following = lifecycle.state.is_following();
        let active = lifecycle
            .incumbent
            .revision()
            .filter(|_| is_following && orders(lifecycle, desired).sharding.is_some());
        let canary = lifecycle.follower.report(active, desired);
        let is_trouble = |verdict: &&Verdict| {
            is_following
                && !verdict.reason.is_ready()
                && ![Reason::Loading, Reason::Suspended].contains(&verdict.reason)
        };
        let is_loading = is_following && verdict.is_some_and(|verdict| verdict.reason == Reason::Loading);
        let trouble = verdict.filter(is_trouble).or(lifecycle.follower.trouble.as_ref());
        sharder.report(
            desired,
            orders(lifecycle, desired),
            Account { runner: &self.runner, guards, trouble, is_loading, canary },
        );
    }

    fn count_objects(&mut self, desired: &Desired, reason: Reason) {
        let (handle, status, occasion) =
            (&self.runner.handle, &mut self.lifecycle.status, (desired.generation(), reason));
        if self.counted.is_some_and(|(at, known)| at.elapsed() < COUNT_EVERY && known == occasion) {
            return;
        }
        self.counted = Some((Instant::now(), occasion));
        let starting = self.lifecycle.state.binding().map(|binding| &binding.program.record);
        let latest = status.active.as_ref().or(starting).or(status.previous.as_ref());
        *handle.kinds.write() =
            latest.map(|record| record.kinds(desired.plugin.spec.controllers.as_deref())).unwrap_or_default();
        *handle.namespaces.write() =
            intersect(&desired.plugin.spec.permissions.namespaces, &self.host.namespaces);
        handle.count_findings();
        if !self.lifecycle.state.is_following() {
            let findings = self
                .sharder
                .as_ref()
                .and_then(Sharder::findings)
                .unwrap_or_else(|| handle.findings.read().clone());
            (status.failing, status.shadow) = (findings.failing, findings.shadow);
        }
    }

    fn can_take_over(&self, decision: &Decision<Revision>, desired: &Desired) -> bool {
        if let Home::Cluster(_) = desired.home {
            return self.lifecycle.can_take_over(desired);
        }
        // A file has no status to say what the leader runs, and it may have what this replica cannot fetch.
        self.lifecycle.bindings().any(|binding| binding.revision().is_some())
            || !matches!(decision.verdict.reason, Reason::Loading | Reason::FetchFailed)
    }

    fn leads(&self) -> bool {
        !self.lifecycle.state.is_following() && self.host.is_leading()
    }

    /// The keys that this replica has, if it works on any.
    fn share(&mut self, decision: &Decision<Revision>, desired: &Desired) -> Share {
        let (leads, lifecycle) = (self.leads(), &mut self.lifecycle);
        let Some(sharder) = &mut self.sharder else {
            // An earlier leader's shards have expired by now.
            lifecycle.status.sharding = None;
            return Share::All;
        };
        if leads {
            sharder.direct(desired, &mut lifecycle.status, decision, self.runner.is_idle());
        }
        let share = sharder.share(desired, orders(lifecycle, desired), decision);
        if !share.is_same(&self.runner.share()) {
            lifecycle.canary().into_iter().for_each(|canary| canary.keep_only(|key| share.has(key)));
        }
        share
    }

    /// Returns the guards of the revisions that run.
    fn route(&mut self, decision: &Decision<Revision>, desired: &Desired) -> BTreeSet<GuardStatus> {
        let Decision { active, canary, is_paused, .. } = decision;
        let is_new =
            active.as_ref().map(Arc::as_ptr) != self.runner.handle.active().as_ref().map(Arc::as_ptr);
        let revisions = active.iter().chain(canary.iter().map(|(revision, _)| revision));
        let guarding: BTreeSet<_> = revisions.flat_map(|revision| guard::declared(revision)).collect();
        let leads = self.leads();
        let observes = active.as_ref().is_some_and(|active| active.terms.manifest.role == Role::Observer);
        let share = Some(self.share(decision, desired)).filter(|_| !observes).unwrap_or_default();
        let works = match share {
            Share::All => leads,
            Share::Nothing => false,
            Share::Shards { .. } => true,
        };
        self.runner.route(Routing {
            active: active.clone(),
            candidate: canary.clone(),
            share,
            passes: (works || observes) && !is_paused,
            guards: works.then(|| self.recorded(desired, &guarding)).flatten(),
        });

        self.revoke_retired(desired);

        self.keep_guards(decision, desired, &guarding, leads);
        if let Some(binding) =
            self.lifecycle.incumbent.binding.as_ref().filter(|_| is_new && active.is_some())
        {
            self.reporter.started(desired, &binding.program);
        }
        guarding
    }

    /// A namespace's guards start only once all of them are on record, or a crash could strand their finalizers.
    fn recorded(&self, desired: &Desired, guards: &BTreeSet<GuardStatus>) -> Option<BTreeSet<GuardStatus>> {
        if self.reporter.has_recorded(desired, guards) {
            return Some(guards.clone());
        }
        let late = guards.iter().filter(|guard| !self.reporter.has_recorded(desired, [*guard]));
        let late: BTreeSet<_> = late.map(|guard| guard.namespace.as_str()).collect();
        let ready = guards.iter().filter(|guard| !late.contains(guard.namespace.as_str()));
        (!late.contains("")).then(|| ready.cloned().collect())
    }

    /// Records the guards that run or that another plugin hands over, and releases those that are no longer wanted.
    fn keep_guards(
        &mut self,
        decision: &Decision<Revision>,
        desired: &Desired,
        guarding: &BTreeSet<GuardStatus>,
        leads: bool,
    ) {
        let wants: BTreeSet<_> = self
            .lifecycle
            .bindings()
            .flat_map(|binding| wanted_guards(binding, decision, desired, &self.host))
            .collect();
        let has_selected =
            self.lifecycle.incumbent.binding.as_ref().is_some_and(|active| active.has_selected(desired));
        let status = &mut self.lifecycle.status;
        let mut held: BTreeSet<_> = status.guards.drain(..).chain(guarding.iter().cloned()).collect();
        let unheld: BTreeSet<_> = wants.difference(&held).cloned().collect();
        if !unheld.is_empty() {
            held.extend(self.keeper.offered(&unheld));
        }
        let is_wanted =
            |guard: &GuardStatus| wants.contains(guard) || unheld.iter().any(|wanted| wanted.includes(guard));
        // Until the spec's revision has been checked, a name in spec.controllers may be a misspelt one.
        let is_unchecked = desired.plugin.spec.controllers.is_some()
            && matches!(self.lifecycle.state, State::Loading | State::Halted);
        // A revision that is only stopped, or a canary, even a paused one, keeps its finalizers in place.
        let may_drop = leads
            && has_selected
            && !is_unchecked
            && decision.active.is_some()
            && !self.runner.has_stray_guard_writes()
            && self.sharder.iter().all(|sharder| sharder.runs_only(guarding, desired, status));
        let has_left = |guard: &GuardStatus| {
            let reach = decision.active.as_ref().map(|active| &active.terms.reach);
            reach.is_some_and(|reach| reach.watch().is_some() && !reach.has(&guard.namespace))
        };
        let is_dropped =
            |guard: &GuardStatus| may_drop && !is_wanted(guard) && (!status.has_canary() || has_left(guard));
        let (drops, mut keeps): (BTreeSet<_>, BTreeSet<_>) = held.iter().cloned().partition(is_dropped);
        keeps.retain(|guard| self.reporter.has_recorded(desired, [guard]));
        let is_loading =
            matches!(self.lifecycle.state, State::Loading) && decision.verdict.reason == Reason::Loading;
        {
            let mut stake = self.keeper.stake.lock();
            (stake.keeps, stake.wants, stake.drops, stake.is_loading) = (keeps, wants, drops, is_loading);
        }
        status.guards =
            held.difference(&self.retirement.release_dropped(&self.host, desired)).cloned().collect();
    }

    /// A revision that was swapped out may finish its passes only while the grant and trust still cover it.
    fn revoke_retired(&mut self, desired: &Desired) {
        for binding in self.lifecycle.bindings() {
            if let Some(revision) =
                binding.revision().filter(|revision| self.runner.handle.routes_to(revision))
            {
                let revision = Arc::downgrade(revision);
                self.routed.retain(|(known, _)| !known.ptr_eq(&revision));
                self.routed.push((revision, binding.program.clone()));
            }
        }
        self.routed.retain(|(revision, program)| {
            let Some(revision) = revision.upgrade() else { return false };
            if !self.runner.handle.routes_to(&revision) {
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
        self.runner.route(Routing::default());
        self.runner.handle.count_findings();
        self.revoke_retired(desired);
        self.runner.handle.can_take_over.store(true, Ordering::Relaxed);
        // Conversions go on, since releasing the guards reads objects.
        self.webhooks.hold(&self.lifecycle, desired, false);
        self.tell_leader(desired, &BTreeSet::new(), None);
        if self.lifecycle.state.is_following() {
            return;
        }
        match self.webhooks.withdraw(desired, &self.lifecycle.status.webhooks, &self.reporter) {
            Err(verdict) => return self.reporter.report(desired, &mut self.lifecycle.status, &verdict, true),
            Ok(Progress::Ready(())) if self.runner.is_idle() => {}
            Ok(_) => return,
        }
        let status = &mut self.lifecycle.status;
        if let Some(awaited) = self.sharder.as_ref().and_then(|sharder| sharder.waiting_for(desired, status))
        {
            let verdict = Reason::Loading.because(format!("waiting for {awaited}"));
            return self.reporter.report(desired, status, &verdict, true);
        }
        self.lifecycle.incumbent.stop();
        self.lifecycle.halt();
        let status = &mut self.lifecycle.status;
        let last = status.active.as_ref().or(status.previous.as_ref());
        let kinds = last.map(|last| last.kinds(desired.plugin.spec.controllers.as_deref()));
        *self.keeper.stake.lock() =
            Stake { drops: status.guards.iter().cloned().collect(), ..Stake::default() };
        if let Err(verdict) = self.retirement.finish(&self.host, desired, kinds, &self.reporter) {
            self.reporter.report(desired, status, &verdict, true);
        }
    }
}

/// The status that says what to run: the leader's own, or the last that it has stored.
fn orders<'a>(lifecycle: &'a Lifecycle<PluginHost>, desired: &'a Desired) -> &'a PluginStatus {
    desired.plugin.status.as_ref().filter(|_| lifecycle.state.is_following()).unwrap_or(&lifecycle.status)
}

/// The guards of a loaded revision. Until it is bound, the scope of their kinds is not known.
fn wanted_guards(
    binding: &Binding<PluginHost>,
    decision: &Decision<Revision>,
    desired: &Desired,
    host: &Host,
) -> Vec<GuardStatus> {
    if let Some(revision) = binding.revision() {
        return guard::declared(revision).collect();
    }
    let grant = desired.grant(&binding.program.manifest, &host.namespaces);
    let Some(grant) = grant.ok().filter(|grant| grant.shadow.is_none()) else { return Vec::new() };
    let selected = decision.active.as_ref().filter(|_| grant.namespace_labels.is_some());
    let namespaces = selected.map_or(grant.local.namespaces, |active| active.terms.reach.granted());
    let namespaces = namespaces.unwrap_or_else(|| [String::new()].into());
    let watches = desired.selection(&binding.program.manifest).watches;
    watches
        .iter()
        .flat_map(|watch| {
            namespaces.iter().filter_map(|namespace| guard::placed_by(watch, namespace.clone()))
        })
        .collect()
}
