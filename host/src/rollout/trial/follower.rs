//! The leader's canary, on another replica of a sharded plugin. It decides nothing, and only does as status says.

use std::sync::Arc;

use super::Canary;
use crate::{
    model::{
        rollout::{Candidate, in_share},
        sharding::CanaryReport,
        status::{PluginStatus, Verdict},
    },
    rollout::{
        Desired,
        binding::Binding,
        context::SupervisorContext,
        environment::{Environment, Loaded, Running},
    },
};

pub struct Follower<E: Environment> {
    pub binding: Option<Binding<E>>,
    pub canary: Option<Canary<E::Revision>>,
    /// Why the candidate cannot be loaded or bound here.
    pub trouble: Option<Verdict>,
    /// The last candidate to have had keys here.
    has_run: Option<String>,
}

impl<E: Environment> Default for Follower<E> {
    fn default() -> Self {
        Self { binding: None, canary: None, trouble: None, has_run: None }
    }
}

/// The candidate to which every replica is to give its share.
fn ordered(desired: &Desired) -> Option<&Candidate> {
    let status = desired.plugin.status.as_ref().filter(|_| desired.invalid.is_none())?;
    status.sharded_canary().filter(|candidate| desired.specifies(&candidate.record))
}

impl<E: Environment> Follower<E> {
    /// The candidate, if it has become the active revision.
    pub fn take_promoted(&mut self, status: &PluginStatus) -> Option<Binding<E>> {
        let is_active = |id: &str| status.active.as_ref().is_some_and(|active| active.revision == id);
        self.binding.take_if(|binding| is_active(binding.id()))
    }

    /// `loaded` is the spec's revision, or `None` while that is loading.
    pub fn follow(
        &mut self,
        loaded: Option<Result<Loaded<E>, Verdict>>,
        desired: &Desired,
        context: &SupervisorContext<E>,
    ) {
        let id = ordered(desired).map(|candidate| candidate.record.revision.as_str());
        self.binding.take_if(|binding| Some(binding.id()) != id);
        self.trouble = None;
        match loaded.filter(|_| id.is_some() && self.binding.is_none()) {
            Some(Ok(program)) if Some(&*program.record.revision) == id => {
                self.binding = Some(Binding::new(program, context))
            }
            Some(Err(verdict)) => self.trouble = Some(verdict),
            _ => {}
        }
    }

    /// The candidate and its share of the keys, if it can run.
    pub fn poll(
        &mut self,
        active: Option<&Arc<E::Revision>>,
        desired: &Desired,
        context: &SupervisorContext<E>,
    ) -> Option<(Arc<E::Revision>, u32)> {
        let earlier = self.canary.take();
        let (binding, state) = self.binding.as_mut().zip(ordered(desired))?;
        self.trouble = binding.poll(desired, context).err();
        let (candidate, active) = binding.revision().zip(active)?;
        let earlier = earlier.filter(|canary| canary.compares(candidate, active));
        let canary = self.canary.insert(earlier.unwrap_or_else(|| Canary::resume(candidate, active, state)));
        if canary.percent != state.percent {
            canary.resize(state.percent);
        }
        self.has_run = Some(candidate.id().into());
        Some((candidate.clone(), state.percent))
    }

    /// Whether a revision that has had keys here is about to get them back. An older one must not undo its work.
    pub fn is_resuming(&self, active: Option<&Arc<E::Revision>>, desired: &Desired) -> bool {
        let Some(id) = self.has_run.as_deref() else { return false };
        let promoted = desired.plugin.status.iter().flat_map(|status| &status.active);
        let mut wanted = promoted.chain(ordered(desired).map(|candidate| &candidate.record));
        wanted.any(|record| record.revision == id)
            && self.canary.is_none()
            && active.is_none_or(|active| active.id() != id)
    }

    pub fn report(&mut self, active: Option<&Arc<E::Revision>>, desired: &Desired) -> CanaryReport {
        let state = desired.plugin.status.as_ref().and_then(|status| status.candidate.as_ref());
        let Some((active, state)) = active.zip(state) else { return CanaryReport::default() };
        let report = self.canary.as_mut().map(Canary::report);
        let next = desired.plugin.spec.rollout.steps.get(state.step as usize).map_or(0, |step| step.percent);
        let tally = active.tally().lock();
        CanaryReport {
            to_excuse: tally.failing.iter().filter(|target| in_share(&target.key, next)).count() as u32,
            ..report
                .unwrap_or(CanaryReport { may_widen: tally.has_visited(|_| true), ..CanaryReport::default() })
        }
    }
}
