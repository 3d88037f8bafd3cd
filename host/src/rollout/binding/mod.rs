//! Keeps one program bound to the cluster under the Plugin's current terms, or stopped if it falls outside them.

pub mod audit;
pub mod bind;
pub mod claims;
mod shipped_crds;

use std::{sync::Arc, time::Duration};

use self::claims::{Claim, Territory};
use super::{
    Desired,
    context::{SupervisorContext, Task},
    environment::{Environment, Placement, Resolved, Running},
    progress::{Outcome, Progress, loading, ready},
};
use crate::{
    loader::Program,
    model::{
        manifest::Role,
        revision::RevisionStatus,
        status::{Reason, Verdict},
    },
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
    claim: Option<Arc<Claim>>,
    resolving: Task<(), Resolved>,
    binding: Task<Placement, Arc<E::Revision>>,
    reviewing: Task<Placement, ()>,
}

impl<E: Environment> Binding<E> {
    pub fn new(program: Arc<Program<E::Code>>, context: &SupervisorContext<E>) -> Self {
        Self {
            signer: program.record.signer.clone(),
            program,
            bound: None,
            outgoing: None,
            claim: None,
            resolving: Task::new(&context.notify).refreshing(RESOLVE_EVERY),
            binding: Task::new(&context.notify),
            reviewing: Task::new(&context.notify).refreshing(context.environment.review_interval()),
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
        self.review(environment).inspect_err(|_| self.stop())?;

        let resolve = || {
            let (environment, program) = (environment.clone(), program.clone());
            async move { environment.resolve(&program).await }
        };
        let Some(resolved) = self.resolving.poll((), resolve) else { return starting() };
        let resolved = resolved.inspect_err(|verdict| {
            if verdict.reason == Reason::WaitingForCRD {
                self.stop();
            }
        })?;
        if program.manifest.role == Role::Controller {
            let is_namespaced = resolved[0].as_ref().is_some_and(|primary| primary.namespaced);
            let territory = Territory {
                kind: program.manifest.primary(),
                namespaces: grant.local.namespaces.clone().filter(|_| is_namespaced),
                labels: program.manifest.claimed_labels(),
            };
            let claim = context.claims.claim(desired.plugin.name(), territory, spec.share_kind);
            if !matches!(claim, Ok(Progress::Ready(_))) {
                self.stop();
            }
            self.claim = Some(ready!(claim));
        }

        let placement = Placement { grant, limits: spec.limits.clone(), resolved };
        let revision = match &self.bound {
            Some((bound, revision)) if *bound == placement => revision.clone(),
            _ => {
                let bind = || {
                    let (environment, program, placement) =
                        (environment.clone(), program.clone(), placement.clone());
                    async move { environment.bind(&program, placement).await }
                };
                let Some(revision) = self.binding.poll(placement.clone(), bind).transpose()? else {
                    return starting();
                };
                (self.bound, self.outgoing) = (Some((placement, revision.clone())), None);
                revision
            }
        };
        self.binding.reset();
        Ok(Progress::Ready(revision))
    }

    /// Fails if the revision's ServiceAccount may no longer see what is cached for it.
    fn review(&mut self, environment: &E) -> Result<(), Verdict> {
        let Some((placement, _)) = &self.bound else { return Ok(()) };
        let review = || {
            let (environment, program, placement) =
                (environment.clone(), self.program.clone(), placement.clone());
            async move {
                // Binding has only just checked.
                tokio::time::sleep(environment.review_interval() / 20).await;
                environment.review(&program, &placement).await
            }
        };
        match self.reviewing.poll(placement.clone(), review) {
            Some(Err(verdict)) if verdict.reason == Reason::PermissionsMissing => Err(verdict),
            _ => Ok(()),
        }
    }

    pub fn stop(&mut self) {
        self.revoke();
        self.claim = None;
        self.binding.reset();
        self.reviewing.reset();
    }

    fn revoke(&mut self) -> Option<Arc<E::Revision>> {
        let (_, revision) = self.bound.take()?;
        revision.revoke();
        Some(revision)
    }
}
