//! Keeps one program bound to the cluster under the Plugin's current terms, or stopped if it falls outside them.

pub mod audit;
pub mod bind;
pub mod claims;
pub mod converters;
mod reviewer;
mod shipped_crds;
pub mod tenancy;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

pub use self::reviewer::pause;
use self::{
    claims::{Claim, Territory},
    reviewer::{Access, Reviewer},
};
use super::{
    Desired,
    context::{SupervisorContext, Task},
    environment::{Environment, KeptWatches, Placement, Resolved, Running},
    progress::{Outcome, Progress, loading, ready},
};
use crate::{
    loader::Program,
    model::{manifest::Role, revision::RevisionStatus, selection::Selection, status::Reason},
};

/// Mostly answered from memory, so it can be frequent.
const RESOLVE_EVERY: Duration = Duration::from_secs(1);

pub struct Binding<E: Environment> {
    pub program: Arc<Program<E::Code>>,
    /// As of the latest check, since trust can change while a revision runs.
    signer: String,
    bound: Option<(Placement, Arc<E::Revision>)>,
    /// A revoked revision, kept so that its watches need no new list when it is bound again.
    outgoing: Option<Arc<E::Revision>>,
    kept: KeptWatches,
    claims: Vec<Arc<Claim>>,
    /// With the names that it was made for.
    selection: Option<(Option<Vec<String>>, Arc<Selection>)>,
    /// The latest `spec.controllers` whose every name is known to be that of some revision's controller.
    pub checked_controllers: Option<Vec<String>>,
    resolving: Task<Option<Vec<String>>, Resolved>,
    binding: Task<Placement, Arc<E::Revision>>,
    reviewer: Reviewer,
}

impl<E: Environment> Binding<E> {
    pub fn new(program: Arc<Program<E::Code>>, context: &SupervisorContext<E>) -> Self {
        Self {
            signer: program.record.signer.clone(),
            program,
            bound: None,
            outgoing: None,
            kept: KeptWatches::default(),
            claims: Vec::new(),
            selection: None,
            checked_controllers: None,
            resolving: Task::new(&context.notify).refreshing(RESOLVE_EVERY),
            binding: Task::new(&context.notify),
            reviewer: Reviewer::new(context),
        }
    }

    pub fn id(&self) -> &str {
        &self.program.record.revision
    }

    pub fn record(&self) -> RevisionStatus {
        RevisionStatus { signer: self.signer.clone(), ..self.program.record.clone() }
    }

    /// The revision that may run now.
    pub fn revision(&self) -> Option<&Arc<E::Revision>> {
        self.bound.as_ref().map(|(_, revision)| revision)
    }

    /// Whether the revision that may run has the controllers that the spec names.
    pub fn has_selected(&self, desired: &Desired) -> bool {
        self.bound.as_ref().zip(self.selection.as_ref()).is_some_and(|((bound, _), (names, selection))| {
            *names == desired.plugin.spec.controllers && bound.selection == *selection
        })
    }

    /// Whether the spec or the policies rule it out, as opposed to something that may pass.
    pub fn is_ruled_out(&self, desired: &Desired, environment: &E) -> bool {
        desired.grant(&self.program.manifest, environment.namespaces()).is_err()
            || environment.is_refused_for_good(&self.program)
    }

    /// Has its access to these namespaces confirmed, until others are named.
    pub fn doubt(&mut self, namespaces: BTreeSet<String>) {
        self.reviewer.doubted = namespaces;
    }

    /// Ready when the revision is bound under exactly the current terms.
    pub fn poll(&mut self, desired: &Desired, context: &SupervisorContext<E>) -> Outcome<Arc<E::Revision>> {
        self.advance(desired, context).inspect_err(|_| self.outgoing = None)
    }

    fn advance(&mut self, desired: &Desired, context: &SupervisorContext<E>) -> Outcome<Arc<E::Revision>> {
        let (environment, program, spec) = (&context.environment, self.program.clone(), &desired.plugin.spec);
        let starting = || loading(format!("starting revision {}", program.record.revision));
        self.signer = environment.check_trust(&program).inspect_err(|_| self.stop())?;
        let grant =
            desired.grant(&program.manifest, environment.namespaces()).inspect_err(|_| self.stop())?;
        if self.bound.as_ref().is_some_and(|(bound, _)| bound.grant != grant) {
            self.outgoing = self.revoke();
        }
        // Binding it again says why, if it is still too large.
        if self.revision().is_some_and(|revision| !spec.limits.allows_cache(|| revision.cached_bytes())) {
            self.revoke();
        }
        let review = |(placement, revision): &(_, Arc<_>)| {
            self.reviewer.poll(environment, &program, placement, revision)
        };
        let access = self.bound.as_ref().map(review).transpose().inspect_err(|_| self.stop())?;
        if access == Some(Access::Narrowed) {
            self.outgoing = self.revoke();
        }

        let (names, selection) = self.select(desired);
        let resolve = || {
            let (environment, selection) = (environment.clone(), selection.clone());
            async move { environment.resolve(&selection).await }
        };
        let Some(resolved) = self.resolving.poll(names, resolve) else {
            return starting();
        };
        let resolved = resolved.inspect_err(|verdict| {
            if verdict.reason == Reason::WaitingForCRD {
                self.stop();
            }
        })?;
        if spec.shadow {
            self.claims.clear();
        } else if program.manifest.role == Role::Controller {
            let mut claims = Vec::new();
            for controller in &selection.controllers {
                let is_namespaced =
                    resolved[controller.watches.start].as_ref().is_some_and(|primary| primary.namespaced);
                let territory = Territory {
                    kind: controller.kind.clone(),
                    namespaces: grant.local.namespaces.clone().filter(|_| is_namespaced),
                    namespace_labels: grant
                        .namespace_labels
                        .clone()
                        .filter(|_| is_namespaced)
                        .unwrap_or_default(),
                    labels: controller.claimed_labels.clone(),
                };
                let claim = context.claims.claim(desired.plugin.name(), territory, spec.share_kind);
                if !matches!(claim, Ok(Progress::Ready(_))) {
                    self.stop();
                }
                claims.push(ready!(claim));
            }
            self.claims = claims;
        }

        let (limits, reuses_instances) =
            (desired.limits(&program.manifest), desired.reuses_instances(&program.manifest));
        let placement = Placement {
            grant,
            limits,
            selection,
            reuses_instances,
            allows_pause: spec.allow_pause,
            resolved,
        };
        let revision = match &self.bound {
            Some((bound, revision)) if *bound == placement && access == Some(Access::Unchanged) => {
                revision.clone()
            }
            _ => {
                let bind = || {
                    let (environment, program) = (environment.clone(), program.clone());
                    let (placement, kept) = (placement.clone(), self.kept.clone());
                    async move { environment.bind(&program, placement, kept).await }
                };
                let bound = self.binding.poll(placement.clone(), bind).transpose().inspect_err(|verdict| {
                    // It keeps its kind through an outage, but not while it waits for someone to act.
                    if self.bound.is_none() && verdict.reason != Reason::Degraded {
                        self.claims.clear();
                    }
                });
                let Some(revision) = bound? else { return starting() };
                self.reviewer.reset();
                (self.bound, self.outgoing) = (Some((placement, revision.clone())), None);
                revision
            }
        };
        self.binding.reset();
        self.kept.lock().clear();
        Ok(Progress::Ready(revision))
    }

    /// It keeps its controllers while the spec has a name that may be misspelt, or their guards would be released.
    fn select(&mut self, desired: &Desired) -> (Option<Vec<String>>, Arc<Selection>) {
        let (wanted, manifest) = (&desired.plugin.spec.controllers, &self.program.manifest);
        let is_own = |name: &String| manifest.controllers.iter().any(|own| own.name == *name);
        let is_sound = || wanted.iter().flatten().all(is_own) || *wanted == self.checked_controllers;
        self.selection.take_if(|(names, _)| names != wanted && is_sound());
        self.selection.get_or_insert_with(|| (wanted.clone(), Arc::new(desired.selection(manifest)))).clone()
    }

    pub fn stop(&mut self) {
        self.revoke();
        self.claims.clear();
        self.binding.reset();
        self.kept.lock().clear();
    }

    fn revoke(&mut self) -> Option<Arc<E::Revision>> {
        let (_, revision) = self.bound.take()?;
        revision.revoke();
        Some(revision)
    }
}
