//! Indexes whose values the plugin computes. Watches are shared and this code is not, so they belong to one view.

mod table;

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use self::table::{Lane, Table, Values};

use crate::{
    cluster::{Cursor, Object, Page, Query, Subscription, Watch},
    model::{CallError, Code, Kind, manifest},
    sandbox::{Batch, Fault},
};

const MOST_VALUES: usize = 1024;
const MOST_BYTES: usize = 64 << 10;

/// The plugin's `index`.
#[async_trait]
pub trait IndexCode: Send + Sync {
    async fn values(&self, kind: &Kind, names: &[String], objects: &[Arc<Object>]) -> Batch<Values>;
}

/// Objects on which the code has failed have an instance of their own, so that they hold up no others.
#[derive(Clone)]
pub struct Indexers {
    /// Gives up soon.
    pub quick: Arc<dyn IndexCode>,
    pub patient: Arc<dyn IndexCode>,
}

pub struct ComputedIndexes {
    shared: Arc<Shared>,
    /// By namespace.
    listeners: Mutex<HashMap<String, Subscription>>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

struct Shared {
    kind: Kind,
    names: Vec<String>,
    code: Indexers,
    table: watch::Sender<Table>,
}

impl ComputedIndexes {
    pub fn start(
        declared: &manifest::Watch,
        watches: &[Arc<Watch>],
        code: Indexers,
        runtime: &Handle,
    ) -> Self {
        let (kind, names) = (declared.kind(), declared.computed_indexes.clone());
        let shared = Arc::new(Shared { kind, names, code, table: watch::Sender::default() });
        let tasks = [Lane::Quick, Lane::Patient]
            .map(|lane| AbortOnDropHandle::new(runtime.spawn(shared.clone().work(lane))));
        let indexes = Self { shared, listeners: Mutex::default(), _tasks: tasks };
        watches.iter().for_each(|watch| indexes.add(watch));
        indexes
    }

    pub(super) fn add(&self, watch: &Watch) {
        let own = self.shared.clone();
        let listener = watch.listen(move |change| {
            own.table.send_modify(|table| table.note(&change.latest().key, change.new.clone()))
        });
        self.listeners.lock().insert(watch.spec().namespace.clone(), listener);
        // While the store is held, no later change can be noted first.
        let store = watch.store();
        self.shared.table.send_modify(|table| {
            store.scan("", None).for_each(|object| table.note(&object.key, Some(object.clone())))
        });
    }

    pub(super) fn remove(&self, namespace: &str) {
        self.listeners.lock().remove(namespace);
        self.shared.table.send_modify(|table| table.clear(namespace));
    }

    /// Waits until each object that is now in this namespace, or in any, has its values or has failed to get them.
    pub async fn built(&self, namespace: &str) {
        let (ticket, mut tables) = (self.shared.table.borrow().latest(), self.shared.table.subscribe());
        drop(tables.wait_for(|table| !table.is_behind(ticket, namespace, Lane::Quick)).await);
    }

    /// Waits for the changes so far. Fails rather than leave out an object whose values are unknown.
    pub(super) async fn page(&self, name: &str, value: &str, query: &Query) -> Result<Page, CallError> {
        let (ticket, namespace) = (self.shared.table.borrow().latest(), &query.namespace);
        let mut tables = self.shared.table.subscribe();
        let is_decided = |table: &Table| {
            table.failure(namespace).is_some() || !table.is_behind(ticket, namespace, Lane::Patient)
        };
        let table = tables.wait_for(is_decided).await.map_err(|error| Code::Unavailable.because(error))?;
        if let Some((key, fault)) = table.failure(namespace) {
            return Err(Code::Unavailable.because(format!(
                "the computed indexes of {} {key} are unknown: {fault}",
                self.shared.kind.kind
            )));
        }
        let objects = table.scan(self.position(name), value, namespace, query.cursor.after.as_ref());
        Ok(Page::fill(
            objects.map(Object::detached).filter(|object| object.matches(&query.labels)),
            query.limit(),
            &Cursor::default(),
        ))
    }

    /// For an object that is in no cache.
    pub async fn would_hold(&self, name: &str, value: &str, object: &Arc<Object>) -> Result<bool, CallError> {
        let values = self
            .shared
            .alone(Lane::Patient, object)
            .await
            .map_err(|fault| Code::Unavailable.because(fault))?;
        Ok(values[self.position(name)].iter().any(|own| own == value))
    }

    fn position(&self, name: &str) -> usize {
        self.shared.names.iter().position(|own| own == name).expect("the view declares it")
    }
}

impl Shared {
    async fn work(self: Arc<Self>, lane: Lane) {
        let mut changes = self.table.subscribe();
        loop {
            let mut batch = Vec::new();
            changes.mark_unchanged();
            self.table.send_if_modified(|table| {
                batch = table.take(lane, Instant::now());
                false
            });
            if batch.is_empty() {
                let due = self.table.borrow().next_retry().filter(|_| lane == Lane::Patient);
                drop(
                    tokio::time::timeout_at(
                        due.unwrap_or(Instant::now() + Duration::from_secs(3600)),
                        changes.changed(),
                    )
                    .await,
                );
                continue;
            }
            let objects: Vec<_> = batch.iter().map(|(object, _)| object.clone()).collect();
            let mut together = match objects.len() {
                1 => Vec::new(),
                _ => self.code.quick.values(&self.kind, &self.names, &objects).await.unwrap_or_default(),
            }
            .into_iter();
            for (object, ticket) in batch {
                // After a trap, only a call for each tells which object caused it.
                let values = match together.next() {
                    Some(values) => values.and_then(|values| self.checked(values)),
                    None => self.alone(lane, &object).await,
                };
                self.table.send_modify(|table| table.settle(object, ticket, values, Instant::now()));
            }
            tokio::task::yield_now().await;
        }
    }

    async fn alone(&self, lane: Lane, object: &Arc<Object>) -> Result<Values, Fault> {
        let code = if lane == Lane::Quick { &self.code.quick } else { &self.code.patient };
        self.checked(code.values(&self.kind, &self.names, std::slice::from_ref(object)).await?.remove(0)?)
    }

    fn checked(&self, values: Values) -> Result<Values, Fault> {
        let all = || values.iter().flatten();
        if values.len() != self.names.len() {
            Err(Fault(format!(
                "the plugin returned values for {} of {} indexes",
                values.len(),
                self.names.len()
            )))
        } else if all().count() > MOST_VALUES || all().map(String::len).sum::<usize>() > MOST_BYTES {
            Err(Fault(format!("an object may have {MOST_VALUES} index values, of 64Ki in all")))
        } else {
            Ok(values)
        }
    }
}
