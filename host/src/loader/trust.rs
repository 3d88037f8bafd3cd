//! Holds loaded code to the TrustPolicies as they change.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{Mutex, RwLock};

use crate::{
    model::{
        source::Source,
        status::{Reason, Verdict},
    },
    registry::{self, Evidence, Failure, Fetched, Fetcher, Origin, Policies, Policy},
    util::task::BackgroundTask,
};

/// The longest that code runs on while a slow registry is asked whether it has been signed again.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Trust {
    policies: RwLock<Vec<Arc<Policy>>>,
    /// By file name or reference.
    refusals: Mutex<HashMap<String, Refusal>>,
}

#[derive(Default)]
struct Refusal {
    /// The origin's name and the policies that refused it, until they change or it is accepted.
    open: Option<(String, Policies)>,
    appeals: u64,
}

impl Trust {
    /// Returns whether they are other ones than before.
    pub fn set(&self, policies: Vec<Arc<Policy>>) -> bool {
        let mut own = self.policies.write();
        let is_same = own.iter().map(Arc::as_ptr).eq(policies.iter().map(Arc::as_ptr));
        *own = policies;
        !is_same
    }

    pub fn policies(&self, name: &str) -> Policies {
        Policies::matching(&self.policies.read(), name)
    }

    pub fn refused(&self, source: &Source, origin: &Origin, policies: &Policies) {
        self.refusals.lock().entry(key(source).into()).or_default().open =
            Some((origin.name(), policies.clone()));
    }

    pub fn accepted(&self, source: &Source) {
        if let Some(refusal) = self.refusals.lock().get_mut(key(source)) {
            refusal.open = None;
        }
    }

    /// Goes up when the policies that refused this source change. Code that was accepted is not loaded again
    /// for that, since its [`TrustState`] follows them.
    pub fn appeals(&self, source: &Source) -> u64 {
        let mut refusals = self.refusals.lock();
        let Some(refusal) = refusals.get_mut(key(source)) else { return 0 };
        if refusal.open.take_if(|(name, policies)| self.policies(name) != *policies).is_some() {
            refusal.appeals += 1;
        }
        refusal.appeals
    }
}

fn key(source: &Source) -> &str {
    source.oci.as_deref().or(source.file.as_deref()).unwrap_or_default()
}

/// Whether one loaded digest is still trusted.
pub struct TrustState {
    origin: Origin,
    state: Mutex<State>,
}

struct State {
    evidence: Evidence,
    policies: Policies,
    /// What those policies make of that evidence.
    judgement: Result<String, registry::Refusal>,
    /// When it was last seen to be trusted and whose it was then, until it has been stopped.
    last_trusted: Option<(Instant, String)>,
    renewal: BackgroundTask<(), (Evidence, String), Verdict>,
    /// It is refused, and no newer signature is being looked for or out of reach.
    is_refused_for_good: bool,
}

impl TrustState {
    pub fn new(origin: &Origin, fetched: &Fetched, policies: Policies) -> Self {
        let state = State {
            evidence: fetched.evidence.clone(),
            policies,
            judgement: Ok(fetched.signer.clone()),
            last_trusted: None,
            renewal: BackgroundTask::new(&Arc::default()),
            is_refused_for_good: false,
        };
        Self { origin: origin.clone(), state: Mutex::new(state) }
    }

    pub fn is_trusted_as_signed(&self, trust: &Trust, fetcher: &Fetcher) -> bool {
        self.check(trust, fetcher).is_ok() && self.state.lock().judgement.is_ok()
    }

    pub fn is_refused_for_good(&self, trust: &Trust, fetcher: &Fetcher) -> bool {
        self.check(trust, fetcher).is_err() && self.state.lock().is_refused_for_good
    }

    /// The signer. It never waits, and verifies only when a policy that matches has changed.
    pub fn check(&self, trust: &Trust, fetcher: &Fetcher) -> Result<String, Verdict> {
        let (policies, state) = (trust.policies(&self.origin.name()), &mut *self.state.lock());
        if state.policies != policies {
            (state.judgement, state.policies) = (policies.judge(&state.evidence), policies.clone());
            state.renewal.reset();
        }
        state.is_refused_for_good = false;
        let refusal = match &state.judgement {
            Ok(signer) => {
                state.last_trusted = Some((Instant::now(), signer.clone()));
                return Ok(signer.clone());
            }
            Err(why) => Verdict::from(state.evidence.refusal(&self.origin, why)),
        };
        // After a key rotation, the signature that is needed was made since the code was loaded.
        let renew = || {
            let (fetcher, origin, evidence) = (fetcher.clone(), self.origin.clone(), state.evidence.clone());
            let policies = policies.clone();
            async move { Ok(fetcher.verify_again(&origin, evidence, &policies).await?) }
        };
        let renewed = if policies.can_be_satisfied() {
            state.renewal.poll((), renew)
        } else {
            Some(Err(refusal.clone()))
        };
        match renewed {
            Some(Ok((evidence, signer))) => {
                (state.evidence, state.judgement) = (evidence, Ok(signer.clone()));
                state.last_trusted = Some((Instant::now(), signer.clone()));
                Ok(signer)
            }
            Some(Err(verdict)) => {
                (state.last_trusted, state.is_refused_for_good) = (None, verdict.reason == Reason::Untrusted);
                match state.is_refused_for_good {
                    true => Err(verdict),
                    false => Err(Reason::Untrusted
                        .because(format!("{refusal}. A newer signature may exist, but {verdict}"))),
                }
            }
            None => {
                let in_grace = state.last_trusted.as_ref().filter(|(when, _)| when.elapsed() < GRACE);
                in_grace.map(|(_, signer)| signer.clone()).ok_or(refusal)
            }
        }
    }
}

impl From<Failure> for Verdict {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unavailable(why) => Reason::FetchFailed.because(why),
            Failure::Invalid(why) => Reason::InvalidPlugin.because(why),
            Failure::Untrusted(why) => Reason::Untrusted.because(why),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::trust::TrustPolicySpec;

    fn matching(pattern: &str) -> Arc<Policy> {
        let spec = TrustPolicySpec { patterns: vec![pattern.into()], ..Default::default() };
        Arc::new(Policy::titled(pattern.into(), spec))
    }

    #[test]
    fn a_refused_source_is_loaded_again_once_when_a_policy_that_matches_it_changes() {
        let (trust, source) = (Trust::default(), Source { file: Some("a.wasm".into()), ..Source::default() });
        let origin = Origin::File { path: "a.wasm".into(), name: "a.wasm".into() };
        trust.refused(&source, &origin, &trust.policies(&origin.name()));

        trust.set(vec![matching("file:b.wasm")]);
        assert_eq!(trust.appeals(&source), 0);
        trust.set(vec![matching("file:*")]);
        assert_eq!(trust.appeals(&source), 1);
        trust.set(vec![matching("*")]);
        assert_eq!(trust.appeals(&source), 1);
    }
}
