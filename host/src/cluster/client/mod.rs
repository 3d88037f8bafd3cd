//! Live reads and writes. Every reply also goes into the caches, which is how a plugin reads its own writes.

pub mod connect;
mod pages;
pub mod patience;
mod request;
pub mod save;
pub mod write_log;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use http::StatusCode;
use parking_lot::Mutex;

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::write_log::Author;
use super::{
    Action, Api, ChangeId, Fence, Freshness, Object, Objects, Page, Query, Request, Resource, WarningHandler,
    Watch, WatchSpec, Write,
    api::{discovery::Discovery, schemas::Schemas},
    cache::{doubts::Part, watches::Watches},
    error::unreadable,
    object::hash,
};
use crate::{
    json::path,
    model::{CallError, Code, Key, Kind, source::Reference},
};

#[derive(Clone)]
pub struct Client {
    pub api: Arc<Api>,
    pub watches: Arc<Watches>,
    pub schemas: Arc<Schemas>,
    /// Whether a plugin's write is preceded by a read, to tell if it changes anything.
    pub compares_writes: bool,
    discovery: Arc<Discovery>,
    journal: Option<Arc<Journal>>,
    /// Instead of the leader's.
    fence: Option<Fence>,
}

/// The writes of one pass.
#[derive(Default)]
pub struct Journal {
    under_way: TaskTracker,
    over: CancellationToken,
    changes: Mutex<Vec<(ChangeId, Before)>>,
    author: Option<Author>,
}

/// What the server had just before a write.
#[derive(Clone, Copy, PartialEq)]
enum Before {
    Nothing,
    Version(u64),
    Unknown,
}

impl Journal {
    /// `author` is asked only if writes are logged.
    pub fn new(author: impl FnOnce() -> Author) -> Self {
        Self { author: write_log::is_on().then(author), ..Self::default() }
    }

    /// Waits for writes that have been sent, and sends no more.
    pub async fn close(&self) {
        self.over.cancel();
        self.under_way.close();
        self.under_way.wait().await;
    }

    pub fn caused(&self, change: ChangeId) -> bool {
        self.changes.lock().iter().any(|(own, _)| *own == change)
    }

    /// `old` is the version that a cache had. A reply may be the first that it sees of someone else's edit too.
    pub fn alone_caused(&self, change: ChangeId, old: Option<u64>) -> bool {
        match change {
            ChangeId::Removed { .. } => self.caused(change),
            _ => self.changes.lock().contains(&(change, old.map_or(Before::Nothing, Before::Version))),
        }
    }
}

impl Client {
    pub fn cached(api: Api, watch_timeout: Duration) -> Self {
        let discovery = Arc::new(Discovery::new(api.clone()));
        let watches = Arc::new(Watches::new(api.clone(), discovery.clone(), watch_timeout));
        let schemas = Arc::new(Schemas::new(api.clone()));
        let api = Arc::new(api);
        Self { api, watches, schemas, compares_writes: false, discovery, journal: None, fence: None }
    }

    pub fn impersonating(&self, account: &Reference) -> Result<Self, CallError> {
        Ok(Self { api: Arc::new(self.api.impersonating(account)?), ..self.clone() })
    }

    pub fn with_warning_handler(&self, handler: WarningHandler) -> Self {
        let mut api = Api::clone(&self.api);
        api.on_warning = handler;
        Self { api: Arc::new(api), ..self.clone() }
    }

    pub fn recording_in(&self, journal: &Arc<Journal>, fence: &Fence) -> Self {
        Self { journal: Some(journal.clone()), fence: Some(fence.clone()), ..self.clone() }
    }

    /// `None` if the server does not serve the kind.
    pub async fn resolve(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, CallError> {
        self.discovery.resolve(kind).await
    }

    pub async fn require(&self, kind: &Kind) -> Result<Arc<Resource>, CallError> {
        self.resolve(kind)
            .await?
            .ok_or_else(|| Code::Invalid.because(format!("the cluster does not serve {kind}")))
    }

    /// A watch on one object, which RBAC can allow by name.
    pub async fn watch_one(&self, kind: &Kind, object: &Reference) -> Result<Arc<Watch>, CallError> {
        let fields = Part::object(&Key::new(&object.namespace, &object.name)).field_selector();
        Ok(self.watches.share(WatchSpec {
            namespace: object.namespace.clone(),
            fields,
            ..WatchSpec::all(self.require(kind).await?)
        }))
    }

    /// See [`Discovery::search`].
    pub async fn search(
        &self,
        pattern: &Kind,
        wanted: impl Fn(&Resource) -> bool,
    ) -> Result<Vec<Arc<Resource>>, CallError> {
        self.discovery.search(pattern, wanted).await
    }

    /// Posts an access or token review, which stores nothing.
    pub async fn review(&self, write: &Write) -> Result<Object, CallError> {
        let reply = self.api.send(request::of(write)?).await?;
        Object::parse(str::from_utf8(&reply).map_err(unreadable)?, &write.resource.kind, false)
    }

    /// Every page of a live list.
    pub async fn list_all(
        &self,
        resource: &Arc<Resource>,
        mut query: Query,
    ) -> Result<Vec<Arc<Object>>, CallError> {
        let mut objects = Vec::new();
        loop {
            let page = self.list(resource, &query).await?;
            objects.extend(page.items);
            let Some(next) = page.next else { return Ok(objects) };
            query.cursor = next;
        }
    }

    async fn send_write(&self, write: Write) -> Result<Option<Arc<Object>>, CallError> {
        let may_send = || match &self.journal {
            Some(journal) if journal.over.is_cancelled() => Err(Code::Other.because("the pass is over")),
            _ if write.dry_run => Ok(()),
            _ => self.fence.as_ref().unwrap_or(&self.api.fence).check(),
        };
        let known = self.watches.newest(&write.resource, &write.key);
        let is_logged = !write.dry_run && write_log::is_on() && may_send().is_ok();
        let before = is_logged.then(|| self.watches.whole(&write.resource, &write.key)).flatten();
        let sent = self.api.send_if(request::of(&write)?, may_send).await;
        let result = sent.and_then(|(status, reply)| {
            let before = match status == StatusCode::CREATED && !write.action.has_own_kind() {
                true => Before::Nothing,
                false => write.based_on.map_or(Before::Unknown, Before::Version),
            };
            self.take_reply(&write, known, before, str::from_utf8(&reply).map_err(unreadable)?)
        });
        if is_logged && !result.as_ref().is_err_and(|error| error.was_never_sent) {
            let author = self.journal.as_ref().and_then(|journal| journal.author.as_ref());
            write_log::log(author, &write, before.as_deref(), &result);
        }
        result.map_err(|error| {
            match error.code {
                Code::Unavailable if error.status != Some(429) && !error.was_never_sent && !write.dry_run => {
                    self.watches.doubt(&write.resource, &part(&write))
                }
                // Perhaps it is the subresource that is no longer there.
                Code::NotFound if !error.message.contains("not found") => {
                    self.discovery.doubt(&write.resource.kind)
                }
                _ => {}
            }
            without_secrets(&write.resource, error)
        })
    }

    /// `known` is the version that was cached before the write was sent.
    fn take_reply(
        &self,
        write: &Write,
        known: Option<u64>,
        before: Before,
        reply: &str,
    ) -> Result<Option<Arc<Object>>, CallError> {
        let Write { resource, key, action, dry_run, .. } = write;
        if matches!(action, Action::DeleteCollection { .. }) {
            if *dry_run {
                return Object::parse(reply, &kind_of(reply), false).map(|list| Some(Arc::new(list)));
            }
            self.watches.doubt(resource, &part(write));
            return Ok(None);
        }
        let kind = if action.has_own_kind() || *action == Action::Delete {
            kind_of(reply)
        } else {
            resource.kind.clone()
        };
        let object = Arc::new(Object::parse(reply, &kind, false)?);
        let removed = if kind == resource.kind {
            let metadata = object.metadata();
            let deleted_at_once = *action == Action::Delete && metadata.deletion_timestamp.is_none();
            (deleted_at_once || metadata.is_final()).then_some(object.uid)
        } else {
            path::member(reply, "details")
                .filter(|_| *action == Action::Delete)
                .and_then(|details| path::text_member(details, "uid"))
                .map(|uid| hash(&*uid))
        };
        let change = match removed {
            _ if *dry_run => None,
            Some(uid) => {
                self.watches.removed(resource, key, uid);
                Some(ChangeId::Removed { uid })
            }
            None => {
                match kind == resource.kind {
                    true => self.watches.stored(resource, &object, true),
                    false => self.watches.doubt(resource, &part(write)),
                }
                // A write that changed nothing returns a version that someone else made.
                (known != Some(object.version))
                    .then_some(ChangeId::Stored { uid: object.uid, version: object.version })
            }
        };
        if let Some(journal) = &self.journal {
            journal.changes.lock().extend(change.map(|change| (change, before)));
        }
        Ok(Some(object).filter(|_| *action != Action::Delete || (removed.is_none() && kind == resource.kind)))
    }
}

#[async_trait]
impl Objects for Client {
    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        freshness: Freshness,
    ) -> Result<Arc<Object>, CallError> {
        let request = Request::get(resource.path(key.namespace(), key.name(), ""))
            .metadata_only(freshness.metadata_only, false);
        let reply = self.api.send(request).await?;
        let object = Arc::new(Object::parse(
            str::from_utf8(&reply).map_err(unreadable)?,
            &resource.kind,
            freshness.metadata_only,
        )?);
        if !freshness.metadata_only {
            self.watches.stored(resource, &object, false);
        }
        Ok(object)
    }

    async fn subresource(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        name: &str,
    ) -> Result<Arc<Object>, CallError> {
        let reply = self.api.send(Request::get(resource.path(key.namespace(), key.name(), name))).await?;
        let object =
            str::from_utf8(&reply).ok().and_then(|reply| Object::parse(reply, &kind_of(reply), false).ok());
        object
            .map(Arc::new)
            .ok_or_else(|| Code::Invalid.because(format!("{resource}/{name} is not a JSON object")))
    }

    /// One whole page of the server's, which may be more than a plugin should be given at once.
    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Page, CallError> {
        let page = pages::read(&self.api, resource, query).await;
        page.inspect_err(|error| {
            if error.code == Code::NotFound {
                self.discovery.forget(&resource.kind);
            }
        })
    }

    /// Once sent, a write is seen through even if the caller stops waiting.
    async fn write(&self, write: Write) -> Result<Option<Arc<Object>>, CallError> {
        let client = self.clone();
        let under_way = self.journal.as_ref().map(|journal| journal.under_way.token());
        let task = tokio::spawn(async move {
            let _under_way = under_way;
            client.send_write(write).await
        });
        task.await.map_err(|error| Code::Unavailable.because(error))?
    }
}

/// Where to look for the effect of a write.
fn part(write: &Write) -> Part {
    let labels = path::member(&write.body, "metadata").and_then(|metadata| path::member(metadata, "labels"));
    let labels = labels.filter(|_| write.key.name().is_empty()).and_then(path::members).into_iter().flatten();
    let labels: Vec<_> = labels.map(|(name, value)| format!("{name}={}", value.trim_matches('"'))).collect();
    // With labels that are no selector, it looks at the whole namespace.
    Part { labels: labels.join(",").parse().unwrap_or_default(), ..Part::object(&write.key) }
}

fn kind_of(reply: &str) -> Kind {
    let field =
        |name| path::text_member(reply, name).filter(|text| !text.contains(['"', '\\'])).unwrap_or_default();
    Kind::new(&field("apiVersion"), &field("kind"))
}

/// The server may quote a refused object in full.
fn without_secrets(resource: &Resource, mut error: CallError) -> CallError {
    if resource.kind.is_secret()
        && !matches!(error.code, Code::NotFound | Code::AlreadyExists | Code::Conflict)
    {
        let quote = ["Invalid value", "{", "expected", "cannot unmarshal"]
            .iter()
            .filter_map(|start| error.message.find(start))
            .min();
        if let Some(quote) = quote {
            error.message.replace_range(quote.., "(withheld, since it may quote the Secret)");
            error.body = None;
        }
    }
    error
}
