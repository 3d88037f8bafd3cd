//! The shards' Leases, as this replica sees them.
//!
//! Only the leader creates and deletes them, and it creates none while one of another layout may be held. So replicas
//! that disagree on the number of shards can never hold Leases of both.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, Semaphore};

use super::layout::Layout;
use crate::{
    cluster::{
        Client, Object, Request, Subscription, Watch,
        error::unreadable,
        lease::{document, roster::watch_labelled},
    },
    model::{CallError, Code, source::Reference},
};

const LABEL: &str = "pintle.dev/shard-of";
/// Each takes a connection.
const REQUESTS_AT_ONCE: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard {
    /// How many there are in its layout.
    pub of: u32,
    pub number: u32,
}

impl Shard {
    pub fn lease_name(self, election: &str) -> String {
        format!("{election}-shard-{}-of-{}", self.number, self.of)
    }

    fn named(name: &str) -> Option<Self> {
        let (number, of) = name.rsplit_once("-shard-")?.1.split_once("-of-")?;
        Some(Self { of: of.parse().ok()?, number: number.parse().ok()? })
    }
}

#[derive(Clone)]
pub struct Sighting {
    pub lease: Arc<Value>,
    /// When this replica first saw its spec as it is.
    pub since: Instant,
    /// Its holder may not have noticed yet.
    pub is_deleted: bool,
}

impl Sighting {
    /// `None` if it was released or has expired.
    pub fn holder(&self) -> Option<&str> {
        Some(document::holder(&self.lease))
            .filter(|holder| !holder.is_empty() && Instant::now() < self.expiry())
    }

    pub fn expiry(&self) -> Instant {
        self.since + document::term(&self.lease).unwrap_or_default()
    }
}

type Sightings = BTreeMap<Shard, Sighting>;

pub struct Leases {
    client: Client,
    election: Reference,
    group: String,
    watch: Arc<Watch>,
    sightings: Arc<Mutex<Sightings>>,
    turns: Semaphore,
    _listening: Subscription,
}

impl Leases {
    /// `changed` is told of all but renewals.
    pub async fn watch(
        client: &Client,
        election: &Reference,
        group: &str,
        changed: Arc<Notify>,
    ) -> Result<Self, CallError> {
        let watch = watch_labelled(client, &election.namespace, LABEL, group).await?;
        let sightings = Arc::<Mutex<Sightings>>::default();
        let noted = sightings.clone();
        let _listening = watch.listen(move |change| {
            if note(&mut noted.lock(), change.latest(), change.new.is_none()) {
                changed.notify_one();
            }
        });
        // Under the lock, so that no later change comes first.
        let mut known = sightings.lock();
        watch.store().scan("", None).for_each(|lease| _ = note(&mut known, &lease, false));
        drop(known);
        let (client, election, turns) = (client.clone(), election.clone(), Semaphore::new(REQUESTS_AT_ONCE));
        Ok(Self { client, election, group: group.into(), watch, sightings, turns, _listening })
    }

    pub fn sightings(&self) -> Sightings {
        let mut sightings = self.sightings.lock();
        sightings.retain(|_, sighting| !sighting.is_deleted || sighting.holder().is_some());
        sightings.clone()
    }

    pub fn holder(&self, shard: Shard) -> Option<String> {
        self.sightings.lock().get(&shard)?.holder().map(Into::into)
    }

    pub async fn read(&self, shard: Shard, layout: &Layout) -> Result<Value, CallError> {
        self.exchange(Request::get(self.path(shard)).timeout(layout.renew_period())).await
    }

    /// Fails with a conflict if the Lease has changed since it was read.
    pub async fn replace(&self, shard: Shard, lease: &Value, layout: &Layout) -> Result<Value, CallError> {
        self.exchange(Request::new(Method::PUT, self.path(shard)).json(lease).timeout(layout.renew_period()))
            .await
    }

    /// For the leader: takes a step towards having the Leases of this many shards, and no others.
    pub async fn lay_out(&self, of: u32) -> Result<(), CallError> {
        self.watch.caught_up("").await?;
        let sightings = self.sightings();
        let requests: Vec<_> = if sightings.keys().any(|shard| shard.of != of) {
            let unused = sightings.iter().filter(|(shard, seen)| shard.of != of && seen.holder().is_none());
            let delete = |(shard, seen): (&Shard, &Sighting)| {
                let version = &seen.lease["metadata"]["resourceVersion"];
                Request::new(Method::DELETE, self.path(*shard))
                    .json(json!({"preconditions": {"resourceVersion": version}}))
            };
            unused.map(delete).collect()
        } else {
            let create = |shard: Shard| {
                let metadata =
                    json!({"name": shard.lease_name(&self.election.name), "labels": {LABEL: self.group}});
                Request::new(Method::POST, self.watch.spec().resource.path(&self.election.namespace, "", ""))
                    .json(json!({"metadata": metadata, "spec": {}}))
            };
            let all = (0..of).map(|number| Shard { of, number });
            all.filter(|shard| !sightings.contains_key(shard)).map(create).collect()
        };
        let api = &self.client.api;
        let send = |request: Request| async move {
            match api.send_if(request.timeout(Duration::from_secs(5)), || api.fence.check()).await {
                // The watch is about to tell.
                Err(error) if [Code::AlreadyExists, Code::Conflict].contains(&error.code) => Ok(()),
                result => CallError::optional(result).map(drop),
            }
        };
        stream::iter(requests).map(send).buffer_unordered(REQUESTS_AT_ONCE).try_collect().await
    }

    /// The reply goes into the cache, so that a lagging watch does not hide this replica's own shards from it.
    async fn exchange(&self, request: Request) -> Result<Value, CallError> {
        let (_turn, resource) = (self.turns.acquire().await, &self.watch.spec().resource);
        let reply = self.client.api.send(request).await?;
        let lease = Object::parse(str::from_utf8(&reply).map_err(unreadable)?, &resource.kind, false)?;
        let document = serde_json::from_str(lease.json()).map_err(unreadable);
        self.client.watches.stored(resource, &Arc::new(lease), false);
        document
    }

    fn path(&self, shard: Shard) -> String {
        self.watch.spec().resource.path(&self.election.namespace, &shard.lease_name(&self.election.name), "")
    }
}

/// Returns whether it is more than a renewal in good time.
fn note(sightings: &mut Sightings, object: &Object, is_deleted: bool) -> bool {
    let (Some(shard), Ok(lease)) =
        (Shard::named(object.key.name()), serde_json::from_str::<Value>(object.json()))
    else {
        return false;
    };
    let old = sightings.remove(&shard);
    let unchanged = old.as_ref().filter(|old| !old.is_deleted && old.lease["spec"] == lease["spec"]);
    let since = unchanged.map_or_else(Instant::now, |old| old.since);
    let new = Sighting { lease: Arc::new(lease), since, is_deleted };
    let is_news = is_deleted || new.holder().is_none() || old.is_none_or(|old| old.holder() != new.holder());
    sightings.insert(shard, new);
    is_news
}
