//! Keeps one program bound to the cluster under the Plugin's current terms, or stopped if it falls outside them.

use std::{sync::Arc, time::Duration};

use tokio::sync::Notify;

use super::{
    Desired, Home, Host, Program, audit,
    binding::{self, Resolved},
    claims::{Claim, Claims, Territory},
    effort::Effort,
};
use crate::{
    capability::Surroundings,
    cluster::Health,
    controller::{Onlookers, Revision},
    model::{
        grant::Grant,
        manifest::{Manifest, Role},
        plugin::{Limits, Permissions},
        status::{Reason, RevisionStatus, Verdict},
    },
};

/// Mostly answered from memory, so it can be frequent.
const RESOLVE_EVERY: Duration = Duration::from_secs(1);

/// What a supervisor's parts share.
#[derive(Clone)]
pub struct Bench {
    pub host: Arc<Host>,
    pub claims: Arc<Claims>,
    pub around: Surroundings,
    pub onlookers: Arc<Onlookers>,
    pub bell: Arc<Notify>,
}

type Terms = (Grant, Limits, Resolved);

pub struct Slot {
    pub program: Arc<Program>,
    /// As of the latest check, since trust can change while a revision runs.
    signer: String,
    bound: Option<(Terms, Arc<Revision>)>,
    /// A revoked revision, kept so that its watches need no new list when it is bound again.
    outgoing: Option<Arc<Revision>>,
    claim: Option<Arc<Claim>>,
    resolving: Effort<(), Resolved>,
    binding: Effort<Terms, Arc<Revision>>,
    reviewing: Effort<Terms, ()>,
}

impl Slot {
    pub fn new(program: Arc<Program>, bench: &Bench) -> Self {
        Self {
            signer: program.record.signer.clone(),
            program,
            bound: None,
            outgoing: None,
            claim: None,
            resolving: Effort::new(&bench.bell).refreshing(RESOLVE_EVERY),
            binding: Effort::new(&bench.bell),
            reviewing: Effort::new(&bench.bell).refreshing(bench.host.review_interval),
        }
    }

    pub fn id(&self) -> &str {
        &self.program.record.revision
    }

    pub fn record(&self) -> RevisionStatus {
        RevisionStatus { signer: self.signer.clone(), ..self.program.record.clone() }
    }

    /// The revision that may run now.
    pub fn revision(&self) -> Option<&Arc<Revision>> {
        self.bound.as_ref().map(|(_, revision)| revision)
    }

    /// Succeeds when the revision is bound under exactly the current terms.
    pub fn poll(&mut self, desired: &Desired, bench: &Bench) -> Result<(), Verdict> {
        let result = self.advance(desired, bench);
        if result.as_ref().is_err_and(|verdict| verdict.reason != Reason::Loading) {
            self.outgoing = None;
        }
        result
    }

    fn advance(&mut self, desired: &Desired, bench: &Bench) -> Result<(), Verdict> {
        let (host, program, spec) = (bench.host.clone(), self.program.clone(), &desired.plugin.spec);
        let loading = Reason::Loading.because(format!("starting revision {}", self.id()));
        self.signer =
            host.loader.check_trust(&program, &desired.home).map_err(|verdict| self.stop(verdict))?;
        let grant = grant_for(&program.manifest, desired, &host).map_err(|verdict| self.stop(verdict))?;
        if self.bound.as_ref().is_some_and(|((bound, ..), _)| *bound != grant) {
            self.outgoing = self.revoke();
        }

        self.review(&host)?;

        let resolve = || {
            let (host, program) = (host.clone(), program.clone());
            async move { binding::resolve(&host, &program).await }
        };
        let resolved = match self.resolving.poll((), resolve).ok_or(loading.clone())? {
            Err(verdict) if verdict.reason == Reason::WaitingForCRD => return Err(self.stop(verdict)),
            resolved => resolved?,
        };
        if program.manifest.role == Role::Controller {
            let namespaces = grant
                .local
                .namespaces
                .clone()
                .filter(|_| resolved[0].as_ref().is_some_and(|primary| primary.namespaced));
            let territory = Territory {
                kind: program.manifest.primary(),
                namespaces,
                labels: program.manifest.claimed_labels(),
            };
            let claim = bench.claims.claim(desired.plugin.name(), territory, spec.share_kind);
            self.claim = Some(claim.map_err(|verdict| self.stop(verdict))?);
        }

        let terms = (grant, spec.limits.clone(), resolved);
        if self.bound.as_ref().is_none_or(|(bound, _)| *bound != terms) {
            let bind = || {
                let (around, (grant, limits, resolved)) = (bench.around.clone(), terms.clone());
                async move { binding::bind(&host, &program, resolved, grant, limits, around).await }
            };
            let revision = self.binding.poll(terms.clone(), bind).ok_or(loading)??;
            (self.bound, self.outgoing) = (Some((terms, revision)), None);
        }
        self.binding.reset();
        Ok(())
    }

    /// Stops the revision if its ServiceAccount may no longer see what is cached for it.
    fn review(&mut self, host: &Arc<Host>) -> Result<(), Verdict> {
        let Some((terms, _)) = &self.bound else { return Ok(()) };
        let review = || {
            let (host, program, (grant, _, resolved)) = (host.clone(), self.program.clone(), terms.clone());
            async move {
                // Binding has only just checked.
                tokio::time::sleep(host.review_interval / 20).await;
                host.loader.keep(&program);
                audit::check_account(&host, &grant, &resolved).await
            }
        };
        match self.reviewing.poll(terms.clone(), review) {
            Some(Err(verdict)) if verdict.reason == Reason::PermissionsMissing => Err(self.stop(verdict)),
            _ => Ok(()),
        }
    }

    /// Fails while one of the revision's watches does.
    pub fn health(&self) -> Result<(), Verdict> {
        let views = self.revision().into_iter().flat_map(|revision| revision.powers.views.iter());
        for (view, watch) in views.flat_map(|view| view.watches.iter().map(move |watch| (view, watch))) {
            let resource = &watch.spec().resource;
            match watch.health() {
                Health::Failing(error) => {
                    return Err(Reason::Degraded.because(format!("cannot watch {resource}: {error}")));
                }
                Health::Missing if !view.declared.optional => {
                    return Err(Reason::WaitingForCRD
                        .because(format!("the cluster no longer serves {}", resource.kind)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn stop(&mut self, verdict: Verdict) -> Verdict {
        self.revoke();
        self.claim = None;
        self.binding.reset();
        self.reviewing.reset();
        verdict
    }

    fn revoke(&mut self) -> Option<Arc<Revision>> {
        let (_, revision) = self.bound.take()?;
        revision.revoked.cancel();
        Some(revision)
    }
}

pub fn grant_for(manifest: &Manifest, desired: &Desired, host: &Host) -> Result<Grant, Verdict> {
    let granted = match desired.home {
        Home::CommandLine(_) => &Permissions::asked_by(manifest),
        _ => &desired.plugin.spec.permissions,
    };
    Grant::new(desired.plugin.name(), manifest, granted, &host.namespaces)
        .map_err(|missing| Reason::PermissionsMissing.because(missing))
}

/// Binds a program outside any supervisor, to look at what it would do.
pub async fn bind_once(host: &Host, program: &Program, desired: &Desired) -> Result<Arc<Revision>, Verdict> {
    let grant = grant_for(&program.manifest, desired, host)?;
    let resolved = binding::resolve(host, program).await?;
    binding::bind(
        host,
        program,
        resolved,
        grant,
        desired.plugin.spec.limits.clone(),
        Surroundings::new(host.roots.clone()),
    )
    .await
}
