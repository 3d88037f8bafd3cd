//! All that a plugin's life cycle needs from outside. It is a trait so that tests can run the life cycle through
//! hours of outages in milliseconds.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::{
    cluster::{Resource, Watch},
    controller::Tally,
    loader::{LoadRequest, Program, Stamp},
    model::{
        Target,
        grant::{Grant, Namespaces},
        plugin::Limits,
        rollout::{HttpPattern, PreviewSummary},
        selection::Selection,
        status::Verdict,
        withheld::Withheld,
    },
};

/// What each of a selection's watches resolves to. `None` for an optional kind that the cluster lacks.
pub type Resolved = Vec<Option<Arc<Resource>>>;
pub type Loaded<E> = Arc<Program<<E as Environment>::Code>>;

/// What a revision is bound under. When any of it changes, it is bound again.
#[derive(Clone, PartialEq)]
pub struct Placement {
    pub grant: Grant,
    pub limits: Limits,
    pub selection: Arc<Selection>,
    pub reuses_instances: bool,
    pub allows_pause: bool,
    pub resolved: Resolved,
}

/// The watches of an attempt to bind that failed, kept for the next. Without them it would list every kind again, and
/// would start over with pages that were too long.
pub type KeptWatches = Arc<Mutex<Vec<Arc<Watch>>>>;

/// Whose access to confirm, and where.
pub struct Review {
    pub namespaces: Namespaces,
    /// The host's own too, beside the ServiceAccount's.
    pub includes_host: bool,
}

#[async_trait]
pub trait Environment: Clone + Send + Sync + 'static {
    type Code: Send + Sync;
    type Revision: Running;

    fn now(&self) -> Timestamp;

    fn is_leading(&self) -> bool;

    /// The namespaces that the host serves.
    fn namespaces(&self) -> &Namespaces;

    fn review_interval(&self) -> Duration;

    /// Changes whenever loading this again might give another result.
    fn stamp(&self, request: &LoadRequest) -> Stamp;

    /// Who signed it, if it may run now.
    fn check_trust(&self, program: &Program<Self::Code>) -> Result<String, Verdict>;

    /// Whether only another policy or signature could let it run again.
    fn is_refused_for_good(&self, program: &Program<Self::Code>) -> bool;

    async fn load(&self, request: LoadRequest) -> Result<Loaded<Self>, Verdict>;

    /// How much is done, if a load for this plugin is waiting for a long compilation.
    fn percent_compiled(&self, _plugin: &str) -> Option<u8> {
        None
    }

    async fn resolve(&self, selection: &Selection) -> Result<Resolved, Verdict>;

    async fn bind(
        &self,
        program: &Program<Self::Code>,
        placement: Placement,
        kept: KeptWatches,
    ) -> Result<Arc<Self::Revision>, Verdict>;

    /// Which of these namespaces a bound revision would have to leave out now.
    async fn review(
        &self,
        program: &Program<Self::Code>,
        placement: &Placement,
        review: Review,
    ) -> Result<Withheld, Verdict>;

    async fn preview(&self, revision: Arc<Self::Revision>, allowed_http: &[HttpPattern]) -> PreviewSummary;
}

/// A revision that is bound, and can be given keys.
pub trait Running: Send + Sync {
    fn id(&self) -> &str;

    /// Stops it at once, even in the middle of a pass.
    fn revoke(&self);

    /// Fails while one of its watches does, or a setting cannot be read.
    fn health(&self) -> Result<(), Verdict>;

    fn grant(&self) -> &Grant;

    fn served(&self) -> Namespaces;

    fn withheld(&self) -> Withheld;

    /// The namespaces in which the server refuses one of its watches.
    fn refused(&self) -> BTreeSet<String>;

    fn cached_bytes(&self) -> usize;

    fn tally(&self) -> &Mutex<Tally>;

    /// Every key that it would visit. May repeat one.
    fn targets(&self) -> Vec<Target>;
}
