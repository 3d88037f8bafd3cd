//! Keeps a watch's store in step with the server: list, watch, and recover.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use http_body_util::BodyExt;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::{
    doubts::Part,
    packer,
    store::Store,
    watch::{Shared, State},
};
use crate::{
    cluster::{
        Api, Health, Object, Request,
        api::{
            discovery::Discovery,
            listing::{LARGEST_OBJECT, Listed, shortened},
        },
        error::{refusal, silence, unreadable},
        members::Members,
    },
    json::path,
    model::{CallError, Code, Key},
    util::{backoff::Backoff, text::describe},
};

const RETRY: Backoff = Backoff::millis(250, 15_000);
const AWAIT_CRD: Backoff = Backoff::millis(250, 3000);
/// Each page costs the server time in proportion to the whole list, and an older server memory in proportion to the
/// page. So the first page is of the usual length, and the next is sized by the last.
const FIRST_PAGE: usize = 500;
const LONGEST_PAGE: usize = 20_000;
const PAGE_BYTES: usize = 32 << 20;
const CATCH_UPS_AT_ONCE: usize = 4;

pub struct Reflector {
    pub api: Api,
    pub discovery: Arc<Discovery>,
    pub watch: Arc<Shared>,
    /// The server is asked to end each watch request within this time, so longer silence means a dead connection.
    pub watch_timeout: Duration,
}

impl Reflector {
    pub async fn run(self) {
        tokio::join!(self.list_and_watch(), self.catch_up(), self.refresh(), packer::run(&self.watch));
    }

    async fn list_and_watch(&self) {
        let (mut version, mut failures, mut first_page) = (None, 0, FIRST_PAGE);
        loop {
            let started = Instant::now();
            let is_listing = version.is_none();
            let result = match &mut version {
                None => self.relist(&mut first_page).await.map(|listed| version = Some(listed)),
                Some(version) => {
                    let result = self.follow(version).await;
                    // The server also ends watches when a CRD changes or leaves.
                    self.discovery.doubt(&self.watch.spec.resource.kind);
                    let lasted = started.elapsed() > self.watch_timeout.min(Duration::from_secs(10)) / 2;
                    failures = if lasted { 0 } else { failures + u32::from(result.is_ok()) };
                    if result.is_ok() && failures > 1 {
                        sleep(RETRY.after(failures - 1)).await;
                    }
                    result
                }
            };
            let Err(error) = result else { continue };
            failures += 1;
            let wait = if error.code == Code::NotFound && is_listing {
                self.discovery.forget(&self.watch.spec.resource.kind);
                self.report(Some(false), Health::Missing);
                self.watch.update(Store::clear);
                AWAIT_CRD.after(failures)
            } else if matches!(error.status, Some(404 | 410))
                || error.message.contains("Too large resource version")
            {
                version = None;
                RETRY.after(failures)
            } else {
                let wait = RETRY.after(failures).max(error.retry_after.unwrap_or_default());
                self.report(None, Health::Failing(error));
                wait
            };
            sleep(wait).await;
        }
    }

    /// Lists the doubted parts without waiting for their events. While that fails, it sends one request at a time.
    async fn catch_up(&self) {
        let (mut doubts, mut failures, mut first_page) = (self.watch.doubts.subscribe(), 0, FIRST_PAGE);
        while doubts.wait_for(|doubts| !doubts.is_empty()).await.is_ok() {
            let objects = self.watch.store.read().size().0;
            let (mut parts, ticket) = {
                let doubts = doubts.borrow();
                (doubts.lists(objects), doubts.latest())
            };
            // So that a part which keeps failing does not always come first.
            fastrand::shuffle(&mut parts);
            let list = |part| async move { (self.list(&part, true, first_page).await, part) };
            let mut lists = stream::iter(parts).map(list).buffer_unordered(if failures == 0 {
                CATCH_UPS_AT_ONCE
            } else {
                1
            });
            let mut failure = None;
            while failure.is_none()
                && let Some((result, part)) = lists.next().await
            {
                match CallError::optional(result) {
                    Ok(_) => self.watch.doubts.send_modify(|doubts| doubts.settle(&part, ticket)),
                    Err(error) => failure = Some(error),
                }
            }
            drop(lists);
            first_page = next_first_page(first_page, failure.as_ref());
            failures = if failure.is_some() { failures + 1 } else { 0 };
            if let Some(error) = failure {
                sleep(AWAIT_CRD.after(failures).max(error.retry_after.unwrap_or_default())).await;
            }
        }
    }

    /// Lists for a shard that is waiting to start, while the others' passes go on reading.
    async fn refresh(&self) {
        let mut lists = self.watch.lists.subscribe();
        while lists.wait_for(|lists| lists.wanted > lists.covered).await.is_ok() {
            let started = Instant::now();
            match self.list(&Part::default(), true, FIRST_PAGE).await {
                Ok(_) => self.watch.lists.send_modify(|lists| lists.covered = lists.covered.max(started)),
                // One broken watch must not keep the shard from its other namespaces.
                Err(_) => self.watch.doubt_all(),
            }
        }
    }

    async fn relist(&self, first_page: &mut usize) -> Result<String, CallError> {
        let listed = self.list(&Part::default(), false, *first_page).await;
        *first_page = next_first_page(*first_page, listed.as_ref().err());
        let version = listed?;
        // Only an open watch ends a failure, or a kind that can be listed but not watched would look healthy.
        let health = Some(self.watch.state.borrow().health.clone())
            .filter(|health| matches!(health, Health::Failing(_)));
        self.report(Some(true), health.unwrap_or(Health::Healthy));
        Ok(version)
    }

    /// Takes in each object as it comes, so that a relist never holds two copies of everything.
    async fn list(&self, part: &Part, ahead_of_watch: bool, mut limit: usize) -> Result<String, CallError> {
        let _permit = self.watch.list_permits.acquire().await;
        let spec = &self.watch.spec;
        let (mut seen, mut token) = (HashSet::<Key>::new(), String::new());
        let known = self.watch.store.read().version();
        // After a failure that long pages may have caused, they stay short.
        let mut longest = if limit < FIRST_PAGE { FIRST_PAGE } else { LONGEST_PAGE };
        let mut last_good = limit;
        loop {
            let request =
                self.request(part, true).param("limit", &limit.to_string()).param("continue", &token);
            let mut take = |object: Arc<Object>| {
                seen.insert(object.key.clone());
                self.watch.update(|store| store.put_listed(object));
            };
            // The first page waits for its version, which may come last and may show that the store must be emptied.
            let mut first_page = Vec::new();
            let read = |item: Members| {
                let object = Arc::new(Object::of(item, &spec.resource.kind, spec.metadata_only));
                if token.is_empty() && known > 0 { first_page.push(object) } else { take(object) }
            };
            let request = request.timeout(self.patience().max(Duration::from_secs(10)));
            let (page, bytes) = match self.api.list_once(request, usize::MAX, read).await {
                Ok(Listed::Page { metadata, bytes }) => (metadata, bytes),
                Ok(Listed::TooLarge { items }) => {
                    limit = shortened(limit, items)?;
                    continue;
                }
                // Starting over would only grow into the same page again.
                Err(error) if limit > last_good && may_be_from_length(&error) => {
                    longest = (limit / 4).max(last_good);
                    limit = longest;
                    continue;
                }
                Err(error) => return Err(error),
            };
            last_good = limit;
            limit = (limit * PAGE_BYTES / bytes.max(1)).clamp(1, longest);
            let version = page.resource_version.parse().unwrap_or(0);
            if token.is_empty() && !ahead_of_watch && version < known {
                tracing::warn!(resource = %spec.resource, "the resourceVersion went backwards, as after an etcd restore; relisting");
                // Readers must wait for the whole list, or they would take what is yet to come as absent.
                self.report(Some(false), Health::Starting);
                self.watch.update(Store::clear);
            }
            first_page.into_iter().for_each(take);
            token = page.r#continue;
            if token.is_empty() {
                // A list by label says nothing of the objects that it leaves out.
                if part.labels.is_empty() {
                    self.watch.update(|store| {
                        // In the same step, or a late reply could bring back an object that the sweep removed.
                        if !ahead_of_watch {
                            store.advance(version);
                        }
                        store.sweep(version, part, |key| !seen.contains(key), ahead_of_watch)
                    });
                }
                return Ok(page.resource_version);
            }
        }
    }

    /// Applies events, moving `version` along, until the server ends the request.
    async fn follow(&self, version: &mut String) -> Result<(), CallError> {
        let seconds = self.watch_timeout.mul_f64(1.0 - fastrand::f64() / 4.0).as_secs().max(1);
        let request =
            self.request(&Part::default(), false).param("watch", "true").param("allowWatchBookmarks", "true");
        let request = request.param("resourceVersion", version).param("timeoutSeconds", &seconds.to_string());
        let mut body = timeout(self.patience(), self.api.open(request))
            .await
            .map_err(|_| silence(self.patience()))??;
        self.report(None, Health::Healthy);

        let mut partial = Vec::new();
        while let Some(frame) =
            timeout(self.patience(), body.frame()).await.map_err(|_| silence(self.patience()))?
        {
            let frame = frame.map_err(|error| {
                Code::Unavailable.because(format!("the watch broke: {}", describe(&error)))
            })?;
            let mut rest = frame.data_ref().map_or(&[][..], |data| data);
            while let Some(end) = memchr::memchr(b'\n', rest) {
                if partial.is_empty() {
                    self.apply(&rest[..end], version)?;
                } else {
                    partial.extend(&rest[..end]);
                    self.apply(&std::mem::take(&mut partial), version)?;
                }
                rest = &rest[end + 1..];
            }
            partial.extend(rest);
            if partial.len() > LARGEST_OBJECT {
                return Err(unreadable("a watch event is too large"));
            }
        }
        self.watch.store.write().forget_old_removals();
        Ok(())
    }

    fn apply(&self, line: &[u8], version: &mut String) -> Result<(), CallError> {
        #[derive(Deserialize)]
        struct Event<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: Members<'a>,
        }
        let line = str::from_utf8(line).map_err(unreadable)?;
        let Event { r#type, object } = serde_json::from_str(line).map_err(unreadable)?;
        if r#type == "ERROR" {
            let json = path::member(line, "object").unwrap_or_default();
            let status = path::text_member(json, "code").and_then(|code| code.parse().ok());
            return Err(refusal(status.unwrap_or(500), json.as_bytes()));
        }
        let spec = &self.watch.spec;
        let object = Arc::new(Object::of(object, &spec.resource.kind, spec.metadata_only));
        *version = match object.version {
            0 => object.metadata().resource_version.0.into(),
            number => number.to_string(),
        };
        self.watch.update(|store| {
            let reached = object.version;
            let step = match r#type {
                "ADDED" | "MODIFIED" => store.put(object),
                "DELETED" => store.deleted(object),
                _ => None,
            };
            store.advance(reached);
            step
        });
        Ok(())
    }

    fn request(&self, part: &Part, list: bool) -> Request {
        let spec = &self.watch.spec;
        let namespace = if part.namespace.is_empty() { &spec.namespace } else { &part.namespace };
        let by_name = part.field_selector();
        let fields: Vec<_> =
            [spec.fields.as_str(), &by_name].into_iter().filter(|field| !field.is_empty()).collect();
        Request::get(spec.resource.path(namespace, "", ""))
            .param("labelSelector", &spec.labels.and(&part.labels).to_string())
            .param("fieldSelector", &fields.join(","))
            .metadata_only(spec.metadata_only, list)
    }

    fn patience(&self) -> Duration {
        self.watch_timeout.mul_f64(1.1) + Duration::from_secs(2)
    }

    fn report(&self, synced: Option<bool>, health: Health) {
        let old = self.watch.state.borrow().clone();
        let (resource, namespace) = (&self.watch.spec.resource, &self.watch.spec.namespace);
        match (&old.health, &health) {
            (old, Health::Failing(error)) if *old != health => {
                tracing::warn!(%resource, namespace, %error, "watch failing")
            }
            (Health::Failing(_) | Health::Missing, Health::Healthy) => {
                tracing::info!(%resource, namespace, "watch recovered")
            }
            _ => {}
        }
        self.watch.state.send_replace(State { synced: synced.unwrap_or(old.synced), health });
    }
}

/// A list that timed out or broke off may have had pages too long for the server, so the next starts shorter.
fn next_first_page(last: usize, failure: Option<&CallError>) -> usize {
    match failure {
        None => FIRST_PAGE,
        Some(error) if may_be_from_length(error) => (last / 4).max(1),
        Some(_) => last,
    }
}

fn may_be_from_length(failure: &CallError) -> bool {
    !failure.was_never_sent && !matches!(failure.status, Some(400..500 | 503))
}
