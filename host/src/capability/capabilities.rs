use std::sync::Arc;

use super::{
    Cluster, Terms, View, WriteRate, events::Events, http::Http, log::Logger, lookup::Table,
    metrics::Metrics, settings::Settings, state::State, trail::KeptSecrets,
};
use crate::{
    cluster::{Client, Warnings},
    model::stats::Stats,
    util::tls::Roots,
};

/// What a plugin keeps from one revision to the next.
#[derive(Clone, Default)]
pub struct PluginShared {
    pub stats: Arc<Stats>,
    pub lookup: Arc<Table>,
    pub metrics: Arc<Metrics>,
    /// Those from API servers that have been logged.
    pub warnings: Arc<Warnings>,
}

/// All that one revision can reach, shared by its passes.
pub struct Capabilities {
    pub terms: Arc<Terms>,
    pub settings: Arc<Settings>,
    pub cluster: Cluster,
    pub events: Events,
    pub http: Http,
    pub log: Logger,
    pub lookup: Arc<Table>,
    pub metrics: Arc<Metrics>,
    pub state: State,
    pub kept_secrets: KeptSecrets,
}

impl Capabilities {
    pub fn new(
        terms: Terms,
        settings: Arc<Settings>,
        client: Client,
        views: Arc<[View]>,
        roots: Roots,
        shared: &PluginShared,
    ) -> Self {
        let terms = Arc::new(terms);
        Self {
            events: Events::new(&client.api, &terms),
            http: Http::new(roots),
            log: Logger::new(&terms.grant.plugin),
            state: State::new(terms.limits.state()),
            cluster: Cluster::new(terms.clone(), client, views),
            lookup: shared.lookup.clone(),
            metrics: shared.metrics.clone(),
            kept_secrets: KeptSecrets::default(),
            settings,
            terms,
        }
    }

    /// The same reach, with instances, state, lookup entries and counts of its own that nothing else will see.
    pub fn scratch(&self) -> Self {
        let (own, shared) = (&*self.terms, PluginShared::default());
        let terms = Terms {
            revision: own.revision.clone(),
            manifest: own.manifest.clone(),
            selection: own.selection.clone(),
            grant: own.grant.clone(),
            reach: own.reach.clone(),
            limits: own.limits.clone(),
            reuses_instances: false,
            stats: shared.stats.clone(),
            write_rate: WriteRate::new(&own.limits),
            ..*own
        };
        let (client, views) = (self.cluster.client.clone(), self.cluster.views.clone());
        Self::new(terms, self.settings.clone(), client, views, self.http.roots().clone(), &shared)
    }
}
