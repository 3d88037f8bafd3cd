//! The seam for recording: calls go through, and are written down with their answers.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    json::path,
    model::CallError,
    sandbox::{Call, Reply, Seam},
};

/// A pass that moves more than this is not recorded.
const LONGEST: usize = 8 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub call: Call,
    /// `None` if the pass was stopped while it waited.
    pub answer: Option<Result<Reply, CallError>>,
}

pub struct Tape {
    inner: Arc<dyn Seam>,
    keeps_sensitive: bool,
    /// With their size, or why they are not kept.
    exchanges: Mutex<Result<(Vec<Exchange>, usize), &'static str>>,
}

impl Tape {
    pub fn new(inner: Arc<dyn Seam>, keeps_sensitive: bool) -> Self {
        Self { inner, keeps_sensitive, exchanges: Mutex::new(Ok(Default::default())) }
    }

    /// For a call whose exchanges cannot show that it holds credentials.
    pub fn mark_sensitive(&self, why: &'static str) {
        if !self.keeps_sensitive {
            *self.exchanges.lock() = Err(why);
        }
    }

    pub fn finish(&self) -> Result<Vec<Exchange>, &'static str> {
        std::mem::replace(&mut *self.exchanges.lock(), Err("it is over")).map(|(exchanges, _)| exchanges)
    }

    fn write(&self, bytes: usize, write: impl FnOnce(&mut Vec<Exchange>)) {
        let mut tape = self.exchanges.lock();
        if let Ok((exchanges, size)) = &mut *tape {
            *size += bytes + size_of::<Exchange>();
            if *size > LONGEST { *tape = Err("it moved more than 8Mi") } else { write(exchanges) }
        }
    }
}

/// State counts, since that is where a plugin keeps its tokens.
fn is_sensitive(call: &Call) -> bool {
    match call {
        Call::Cluster(call) => {
            let is_token_request =
                call.kind.kind == "ServiceAccount" && path::member(&call.options, "subresource").is_some();
            call.remote.is_some()
                || call.kind.is_secret()
                || call.kind.kind == "TokenReview"
                || is_token_request
        }
        Call::Http(_) | Call::StateGet { .. } | Call::StateSet { .. } => true,
        _ => false,
    }
}

#[async_trait]
impl Seam for Tape {
    async fn call(&self, call: Call) -> Result<Reply, CallError> {
        if is_sensitive(&call) {
            self.mark_sensitive(
                "it used a Secret, state, HTTP or another cluster; --record-sensitive keeps such passes",
            );
        }
        self.write(call.size(), |exchanges| exchanges.push(Exchange { call: call.clone(), answer: None }));
        let answer = self.inner.call(call).await;
        self.write(answer.as_ref().map_or(0, Reply::size), |exchanges| {
            exchanges.last_mut().into_iter().for_each(|last| last.answer = Some(answer.clone()));
        });
        answer
    }

    fn crashed(&self, backtrace: Vec<String>) {
        self.inner.crashed(backtrace);
    }

    fn generation(&self) -> Option<u64> {
        self.inner.generation()
    }
}
