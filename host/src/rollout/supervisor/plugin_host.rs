//! The real [`Environment`].

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::StreamExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    capability::{PluginShared, cached_bytes, refusing},
    cluster::Health,
    controller::{Revision, Tally, preview},
    loader::{Code, LoadRequest, Program, Stamp},
    model::{
        Target,
        grant::{Grant, Namespaces},
        rollout::{HttpPattern, PreviewSummary},
        selection::Selection,
        status::{Reason, Verdict},
        withheld::Withheld,
    },
    rollout::{
        Host,
        binding::{audit, bind, tenancy},
        environment::{Environment, KeptWatches, Placement, Resolved, Review, Running},
    },
};

/// The host, as one plugin uses it.
#[derive(Clone)]
pub struct PluginHost {
    pub host: Arc<Host>,
    pub shared: PluginShared,
}

#[async_trait]
impl Environment for PluginHost {
    type Code = Code;
    type Revision = Revision;

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn is_leading(&self) -> bool {
        self.host.is_leading()
    }

    fn namespaces(&self) -> &Namespaces {
        &self.host.namespaces
    }

    fn review_interval(&self) -> Duration {
        self.host.review_interval
    }

    fn stamp(&self, request: &LoadRequest) -> Stamp {
        self.host.loader.stamp(&request.source, &request.home)
    }

    fn check_trust(&self, program: &Program) -> Result<String, Verdict> {
        self.host.loader.check_trust(program)
    }

    fn is_refused_for_good(&self, program: &Program) -> bool {
        self.host.loader.is_refused_for_good(program)
    }

    async fn load(&self, request: LoadRequest) -> Result<Arc<Program>, Verdict> {
        self.host.loader.load(request).await
    }

    fn percent_compiled(&self, plugin: &str) -> Option<u8> {
        self.host.loader.percent_compiled(plugin)
    }

    async fn resolve(&self, selection: &Selection) -> Result<Resolved, Verdict> {
        bind::resolve(&self.host, selection).await
    }

    async fn bind(
        &self,
        program: &Program,
        placement: Placement,
        kept: KeptWatches,
    ) -> Result<Arc<Revision>, Verdict> {
        let revision = bind::bind(&self.host, program, placement, self.shared.clone(), kept).await?;
        tenancy::start(&self.host, &revision);
        Ok(revision)
    }

    async fn review(
        &self,
        program: &Program,
        placement: &Placement,
        review: Review,
    ) -> Result<Withheld, Verdict> {
        self.host.loader.keep(program);
        audit::review(&self.host, &placement.grant, &placement.resolved, review).await
    }

    async fn preview(&self, revision: Arc<Revision>, allowed_http: &[HttpPattern]) -> PreviewSummary {
        let (own, runtime) = (revision.clone(), self.host.loader.sandbox.runtime.clone());
        let keys = AbortOnDropHandle::new(runtime.spawn(async move { preview::keys(&own).await }))
            .await
            .expect("choosing keys does not panic");
        let mut passes = std::pin::pin!(preview::run(revision, keys, allowed_http, runtime));
        let mut totals = preview::Totals::default();
        while let Some(pass) = passes.next().await {
            totals.add(&pass);
        }
        totals.summary()
    }
}

impl Running for Revision {
    fn id(&self) -> &str {
        &self.id
    }

    fn revoke(&self) {
        self.revoked.cancel();
    }

    fn health(&self) -> Result<(), Verdict> {
        let views = self.cluster().views.iter();
        let own =
            views.flat_map(|view| view.watches().into_iter().map(|watch| (view.declared.optional, watch)));
        for (is_optional, watch) in own.chain(self.terms.reach.watch().map(|watch| (false, watch.clone()))) {
            let resource = &watch.spec().resource;
            match watch.health() {
                Health::Failing(error) => {
                    return Err(Reason::Degraded.because(format!("cannot watch {resource}: {error}")));
                }
                Health::Missing if !is_optional => {
                    return Err(Reason::WaitingForCRD
                        .because(format!("the cluster no longer serves {}", resource.kind)));
                }
                _ => {}
            }
        }
        self.capabilities
            .settings
            .check()
            .map_err(|error| Reason::Degraded.because(format!("{error}. Its last value is in use")))
    }

    fn grant(&self) -> &Grant {
        &self.terms.grant
    }

    fn served(&self) -> Namespaces {
        self.terms.reach.served()
    }

    fn withheld(&self) -> Withheld {
        self.terms.reach.withheld()
    }

    fn refused(&self) -> BTreeSet<String> {
        refusing(&self.cluster().views)
    }

    fn cached_bytes(&self) -> usize {
        cached_bytes(&self.cluster().views)
    }

    fn tally(&self) -> &Mutex<Tally> {
        &self.tally
    }

    fn targets(&self) -> Vec<Target> {
        self.all_targets()
    }
}
