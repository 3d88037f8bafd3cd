use std::sync::Arc;

use tokio::sync::Notify;

use super::binding::claims::Claims;
use crate::{model::status::Verdict, util::task::BackgroundTask};

pub type Task<K, T> = BackgroundTask<K, T, Verdict>;

/// What a supervisor's parts share.
#[derive(Clone)]
pub struct SupervisorContext<E> {
    pub environment: E,
    pub claims: Arc<Claims>,
    /// Starts the next round early.
    pub notify: Arc<Notify>,
}
