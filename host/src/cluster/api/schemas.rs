//! The schemas of kinds, fetched only when a write turns out to depend on one.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{Api, Request};
use crate::{
    cluster::{error::unreadable, resource::root},
    json::{document::Document, schema::Schema},
    model::{CallError, Kind},
};

const PATIENCE: Duration = Duration::from_secs(10);
const KEEP_FOUND: Duration = Duration::from_secs(60);
/// The server publishes a new CRD's schema a moment after it serves the kind.
const KEEP_MISSING: Duration = Duration::from_secs(2);
const LARGEST_DOCUMENT: usize = 32 << 20;
const LARGEST_SCHEMA: usize = 4 << 20;
const MOST_BYTES: usize = 32 << 20;
const MOST_KINDS: usize = 1024;

/// When the server was asked, and what it had.
type Answer = (Instant, Option<Arc<Schema>>);

pub struct Schemas {
    api: Api,
    known: Mutex<HashMap<Kind, Answer>>,
    /// The documents are large, so one is read at a time.
    asking: tokio::sync::Mutex<()>,
}

impl Schemas {
    pub fn new(mut api: Api) -> Self {
        api.largest_reply = api.largest_reply.min(LARGEST_DOCUMENT);
        Self { api, known: Mutex::default(), asking: Default::default() }
    }

    /// Costs no request.
    pub fn at_hand(&self, kind: &Kind) -> Option<Arc<Schema>> {
        self.younger_than(kind, KEEP_FOUND).flatten()
    }

    /// `None` if the server has none to give. A write then does what is safe without one.
    pub async fn get(&self, kind: &Kind) -> Option<Arc<Schema>> {
        match self.at_hand(kind) {
            Some(schema) => Some(schema),
            None => self.latest(kind).await,
        }
    }

    /// For when the one at hand may be out of date.
    pub async fn latest(&self, kind: &Kind) -> Option<Arc<Schema>> {
        let _turn = self.asking.lock().await;
        if let Some(answer) = self.younger_than(kind, KEEP_MISSING) {
            return answer;
        }
        let schema = self.fetch(kind).await.unwrap_or_else(|error| {
            tracing::debug!(%kind, %error, "cannot read the kind's schema");
            None
        });
        let mut known = self.known.lock();
        known.retain(|_, (at, _)| at.elapsed() < KEEP_FOUND);
        let bytes: usize = known.values().flat_map(|(_, schema)| schema).map(|schema| schema.bytes()).sum();
        if bytes > MOST_BYTES || known.len() >= MOST_KINDS {
            known.clear();
        }
        known.insert(kind.clone(), (Instant::now(), schema.clone()));
        schema
    }

    fn younger_than(&self, kind: &Kind, age: Duration) -> Option<Option<Arc<Schema>>> {
        self.known.lock().get(kind).filter(|(at, _)| at.elapsed() < age).map(|(_, schema)| schema.clone())
    }

    async fn fetch(&self, kind: &Kind) -> Result<Option<Arc<Schema>>, CallError> {
        let reply =
            self.api.send(Request::get(format!("/openapi/v3{}", root(kind))).timeout(PATIENCE)).await?;
        let document = Document::parse(str::from_utf8(&reply).map_err(unreadable)?).map_err(unreadable)?;
        Ok(Schema::of_kind(document.root(), &kind.kind, LARGEST_SCHEMA).map(Arc::new))
    }
}
