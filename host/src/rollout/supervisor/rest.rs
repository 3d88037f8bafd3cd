//! Spares a plugin that has nothing to do most of its rounds.
//!
//! A round works everything out anew. At rest, a glance at the few things that can change unannounced takes its place.

use std::{sync::LazyLock, time::Duration};

use tokio::time::{Instant, sleep_until};

use super::{lifecycle::Lifecycle, plugin_host::PluginHost, state::State};
use crate::{
    cluster::Health,
    controller::{Runner, keepers::Keeper},
    loader::{Home, Stamp},
    model::status::Reason,
    rollout::{Desired, environment::Running, webhooks::Holdings},
};

/// How soon a changed file, a failing watch or a due retry is noticed, unless the plugin is at rest.
const ROUND: Duration = Duration::from_millis(250);
const GLANCE: Duration = Duration::from_secs(1);
/// Status is not rewritten for the counts of objects more often than this.
pub const COUNT_EVERY: Duration = Duration::from_secs(2);
/// Long enough for the objects to have been counted since the last pass.
const SETTLE: Duration = COUNT_EVERY.saturating_add(GLANCE);

/// While these stay the same, a round would decide what the last one did.
#[derive(PartialEq)]
struct Signs {
    generation: i64,
    file: Stamp,
    passes: u64,
    queued: usize,
    namespace_moves: u64,
    claims: u64,
}

/// What a supervisor has, between two rounds.
pub struct Scene<'a> {
    pub desired: &'a Desired,
    pub lifecycle: &'a Lifecycle<PluginHost>,
    pub runner: &'a Runner,
    pub holdings: &'a Holdings,
    pub keeper: &'a Keeper,
}

#[derive(Default)]
pub struct Rest {
    /// With when they last changed.
    calm: Option<(Signs, Instant)>,
}

impl Rest {
    /// Ends when the next round is due.
    pub async fn pause(&mut self, scene: Scene<'_>) {
        let (desired, host, signs) =
            (scene.desired, &scene.lifecycle.context.environment.host, scene.signs());
        self.calm.take_if(|(known, _)| Some(&*known) != signs.as_ref());
        self.calm = self.calm.take().or(signs.map(|signs| (signs, Instant::now())));
        let Some((signs, _)) = self.calm.as_ref().filter(|(_, since)| since.elapsed() >= SETTLE) else {
            return sleep_until(next(ROUND)).await;
        };
        tracing::debug!(plugin = desired.plugin.name(), "plugin at rest");
        // Whoever runs from files may be editing them.
        let glance = if let Home::Cluster(_) = desired.home { GLANCE } else { ROUND };
        // Ten seconds, which heartbeats, discovery and reviews can be late by.
        let end = next((host.review_interval / 6).clamp(ROUND, Duration::from_secs(600)));
        loop {
            sleep_until(next(glance).min(end)).await;
            if Instant::now() >= end || scene.signs().as_ref() != Some(signs) {
                return;
            }
        }
    }
}

impl Scene<'_> {
    /// `None` unless the plugin simply runs, and nothing about it waits for a time or for someone else.
    fn signs(&self) -> Option<Signs> {
        let Self { desired, lifecycle, runner, holdings, keeper } = self;
        let host = &lifecycle.context.environment.host;
        let (binding, status) = (lifecycle.incumbent.binding.as_ref()?, &lifecycle.status);
        let revision = binding.revision()?;
        let is_calm = matches!(lifecycle.state, State::Current | State::Following { is_loaded: true, .. })
            && matches!(*runner.handle.reason.read(), Reason::Running | Reason::Shadowing)
            && desired.plugin.metadata.deletion_timestamp.is_none()
            && status.candidate.is_none()
            && status.sharding.is_none()
            && holdings.is_empty()
            && keeper.stake.lock().is_settled()
            && runner.is_idle()
            && host.loader.is_trusted_as_signed(&binding.program)
            && revision.cluster().views.iter().all(|view| view.resource.is_some())
            && revision.watches().iter().all(|watch| watch.health() == Health::Healthy)
            && revision.capabilities.settings.check().is_ok()
            && revision.withheld().is_empty()
            && desired.plugin.spec.limits.allows_cache(|| revision.cached_bytes());
        is_calm.then(|| Signs {
            generation: desired.generation(),
            file: host.loader.stamp(&desired.plugin.spec.source, &desired.home),
            passes: runner.passes_started(),
            queued: runner.handle.queue_depth(),
            namespace_moves: revision.terms.reach.moves(),
            claims: lifecycle.context.claims.changes(),
        })
    }
}

/// All supervisors wake at the same moments, since waking a thread costs more than a glance.
fn next(period: Duration) -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let (start, now) = (*START, Instant::now());
    now + period - Duration::from_nanos(((now - start).as_nanos() % period.as_nanos()) as u64)
}
