use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{
    Roots, View, http::Egress, log::Logger, lookup::Table, reads::Reads, remote::Remotes, state::State,
};
use crate::{
    cluster::{Client, events::Recorder},
    model::{
        CallError, Code,
        bucket::Bucket,
        grant::Grant,
        manifest::Manifest,
        plugin::{Limits, Settings},
        stats::Stats,
    },
};

/// What a plugin keeps from one revision to the next.
#[derive(Clone)]
pub struct Surroundings {
    pub stats: Arc<Stats>,
    pub lookup: Arc<Table>,
    pub roots: Roots,
}

impl Surroundings {
    pub fn new(roots: Roots) -> Self {
        Self { stats: Arc::default(), lookup: Arc::default(), roots }
    }
}

/// All that one revision can reach, shared by its passes.
pub struct Powers {
    pub manifest: Arc<Manifest>,
    pub grant: Grant,
    pub limits: Limits,
    /// Impersonates the grant's ServiceAccount, if it names one.
    pub client: Client,
    /// The reconciled kind first, then the manifest's watches in order.
    pub views: Arc<[View]>,
    pub reads: Reads,
    pub stats: Arc<Stats>,
    pub lookup: Arc<Table>,
    pub settings: String,
    roots: Roots,
    pub(super) state: State,
    pub(super) logger: Logger,
    pub(super) recorder: Recorder,
    pub(super) egress: Egress,
    pub(super) remotes: Remotes,
    pub(super) write_rate: Mutex<Bucket>,
}

impl Powers {
    pub fn new(
        manifest: Arc<Manifest>,
        settings: &Settings,
        grant: Grant,
        limits: Limits,
        client: Client,
        views: impl Into<Arc<[View]>>,
        around: Surroundings,
    ) -> Self {
        Self {
            settings: Value::from(settings.clone()).to_string(),
            state: State::new(limits.state()),
            logger: Logger::new(&grant.plugin),
            recorder: Recorder::new(&client.api, &format!("pintle/{}", grant.plugin)),
            egress: Egress::new(around.roots.clone()),
            roots: around.roots,
            remotes: Remotes::default(),
            write_rate: Mutex::new(Bucket::per_second(limits.writes_per_second())),
            reads: Reads::default(),
            stats: around.stats,
            lookup: around.lookup,
            manifest,
            grant,
            limits,
            client,
            views: views.into(),
        }
    }

    /// The same reach, with state, lookup entries and counts of its own that nothing else will see.
    pub fn scratch(&self) -> Self {
        let (around, settings) = (Surroundings::new(self.roots.clone()), self.settings.clone());
        let (manifest, grant, limits) = (self.manifest.clone(), self.grant.clone(), self.limits.clone());
        Self {
            settings,
            ..Self::new(
                manifest,
                &Settings::new(),
                grant,
                limits,
                self.client.clone(),
                self.views.clone(),
                around,
            )
        }
    }

    pub fn primary(&self) -> &View {
        &self.views[0]
    }

    /// Stays the same across versions, so that a new one takes over the old one's fields.
    pub fn field_manager(&self) -> String {
        format!("pintle/{}", self.grant.plugin)
    }

    pub(super) fn deny(&self, why: impl std::fmt::Display) -> CallError {
        self.stats.denials.inc();
        Code::Forbidden.because(why)
    }
}
