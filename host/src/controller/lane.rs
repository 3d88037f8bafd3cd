use std::sync::Arc;

use super::{history::History, work::Work};
use crate::model::Kind;

/// One controller's queue and history. It outlives revisions, so a swap loses no wake-up.
#[derive(Clone)]
pub struct Lane {
    pub name: Arc<str>,
    pub kind: Kind,
    pub work: Arc<Work>,
    pub history: Arc<History>,
}
