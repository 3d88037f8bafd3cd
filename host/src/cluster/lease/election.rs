//! Leader election on a Lease, as client-go does it: a challenger times the holder's silence on its own clock.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::Notify, time::sleep};

use super::{
    document::{self, Release, holder},
    peers::ADDRESS,
    shards::layout::{LAYOUT, Layout},
};
use crate::{
    cluster::{Client, Request, Resource, Versions, once_available},
    json::selector::Selector,
    model::{CallError, Code, Key, Kind, source::Reference},
};

/// On a Lease: its holder's `--selector`, so that others can tell which Plugins it runs.
pub const SELECTOR: &str = "pintle.dev/selector";

pub struct Election {
    client: Client,
    leases: Arc<Resource>,
    key: Key,
    identity: String,
    selector: String,
    /// Where this replica serves HTTP.
    pub address: Option<SocketAddr>,
    /// How many shards there are to be while it leads.
    pub shards: Option<u32>,
    /// Until when an earlier leader's shards may be in use, for a leader that has none.
    shards_end: Mutex<Option<Instant>>,
    pub duration: Duration,
    /// Whether a request to take the Lease has been sent, whatever came of it.
    has_bid: AtomicBool,
}

impl Election {
    /// Closes the client's fence until the Lease is won.
    pub async fn new(client: &Client, name: &str, duration: Duration, selector: &Selector) -> Result<Self> {
        client.api.fence.open_until(Instant::now());
        let kind = Kind::new("coordination.k8s.io/v1", "Lease");
        let leases = once_available("Lease", || client.require(&kind)).await?;
        let identity =
            format!("{}_{:032x}", rustix::system::uname().nodename().to_string_lossy(), fastrand::u128(..));
        Ok(Self {
            client: client.clone(),
            leases,
            key: Key::new(&client.api.namespace, name),
            identity,
            selector: selector.to_string(),
            address: None,
            shards: None,
            shards_end: Mutex::default(),
            duration,
            has_bid: AtomicBool::new(false),
        })
    }

    pub fn lease(&self) -> Reference {
        Reference { namespace: self.key.namespace().into(), name: self.key.name().into() }
    }

    /// The leader stops writing this long after its last renewal was sent, well before anyone may take over.
    fn renew_deadline(&self) -> Duration {
        self.duration * 2 / 3
    }

    fn retry_period(&self) -> Duration {
        self.duration * 2 / 15
    }

    /// Waits until this replica holds the Lease, and returns when the winning request was sent, and what the last
    /// leader has left.
    pub async fn acquire(&self) -> Result<(Instant, Versions)> {
        let watch = self.client.watch_one(&self.leases.kind, &self.lease()).await?;
        let changed = Arc::new(Notify::new());
        once_available("Lease", || watch.synced())
            .await
            .with_context(|| format!("cannot watch the Lease {}", self.key))?;
        let notify = changed.clone();
        let _listening = watch.listen(move |_| notify.notify_one());
        tracing::info!(lease = %self.key, identity = self.identity, "standing by");

        let mut has_stood_by = false;
        let mut observed = (Value::Null, Instant::now());
        loop {
            let attempt = async {
                let lease = self.read().await?;
                // A Lease that was deleted may still have a leader, who has yet to notice.
                if let Some(lease) = lease.as_ref().filter(|lease| lease["spec"] != observed.0["spec"]) {
                    observed = (lease.clone(), Instant::now());
                }
                let (holder, term) =
                    (holder(&observed.0), document::term(&observed.0).unwrap_or(self.duration));
                let left = term.saturating_sub(observed.1.elapsed());
                if !holder.is_empty() && holder != self.identity && !left.is_zero() {
                    return Ok(Err(left));
                }
                let versions = lease.as_ref().map(document::released).unwrap_or_default().versions;
                let layout = Layout::of(&observed.0).filter(|_| self.shards.is_none());
                let sent = self.take(lease).await?;
                *self.shards_end.lock() = layout.map(|layout| Instant::now() + layout.term());
                Ok::<_, CallError>(Ok((sent, versions)))
            };
            let wait = match attempt.await {
                Ok(Ok(won)) => return Ok(won),
                Ok(Err(left)) => {
                    has_stood_by = true;
                    left
                }
                // At the start that is missing RBAC or a missing namespace. Later it may be a restarting server.
                Err(error) if !has_stood_by && matches!(error.status, Some(403 | 404 | 422)) => {
                    bail!("cannot use the Lease {}: {error}", self.key)
                }
                Err(error) if matches!(error.code, Code::Conflict | Code::AlreadyExists) => {
                    self.retry_period()
                }
                Err(error) => {
                    tracing::warn!(lease = %self.key, %error, "cannot contend for the Lease");
                    self.retry_period()
                }
            };
            tokio::time::timeout(wait, changed.notified()).await.ok();
        }
    }

    /// Waits until the replicas that were sharding under an earlier leader must have stopped. Returns whether there were any.
    pub async fn outlast_shards(&self) -> bool {
        let Some(end) = *self.shards_end.lock() else { return false };
        tracing::info!("waiting for the shards to expire, since this replica has no --shards");
        tokio::time::sleep_until(end.into()).await;
        true
    }

    /// Keeps renewing, with the fence open meanwhile. Returns only when the Lease is lost.
    pub async fn hold(&self, mut renewed: Instant) -> anyhow::Error {
        loop {
            let deadline = renewed + self.renew_deadline();
            self.client.api.fence.open_until(deadline);
            let renew = async {
                let mut is_conflict = false;
                loop {
                    sleep(self.retry_period() / if std::mem::take(&mut is_conflict) { 10 } else { 1 }).await;
                    let attempt = async {
                        match self.read().await? {
                            Some(lease) if !self.holds(&lease) => Ok(None),
                            lease => self.take(lease).await.map(Some),
                        }
                    };
                    match attempt.await {
                        Ok(sent) => return sent,
                        // A standby has annotated it.
                        Err(error) if error.code == Code::Conflict => is_conflict = true,
                        Err(error) => tracing::warn!(lease = %self.key, %error, "cannot renew the Lease"),
                    }
                }
            };
            let why = match tokio::time::timeout_at(deadline.into(), renew).await {
                Ok(Some(sent)) => {
                    renewed = sent;
                    continue;
                }
                Ok(None) => "another replica holds it".into(),
                Err(_) => format!("it could not be renewed for {:.0?}", self.renew_deadline()),
            };
            self.client.api.fence.open_until(Instant::now());
            return anyhow::anyhow!("lost the Lease {}: {why}", self.key);
        }
    }

    /// Lets a standby take over at once, if the Lease is this replica's. Call only when no write is under way.
    pub async fn release(&self, versions: Versions) -> Result<(), CallError> {
        self.client.api.fence.open_until(Instant::now());
        if !self.has_bid.load(Ordering::Relaxed) {
            return Ok(());
        }
        loop {
            let Some(mut lease) = self.read().await?.filter(|lease| self.holds(lease)) else { return Ok(()) };
            document::release(&mut lease, Release { versions: versions.clone(), ..Release::default() });
            match self.client.api.send(self.request(Method::PUT, self.key.name()).json(&lease)).await {
                // The last renewal was still on its way.
                Err(error) if error.code == Code::Conflict => {}
                result => return result.map(|_| tracing::info!(lease = %self.key, "released the Lease")),
            }
        }
    }

    fn holds(&self, lease: &Value) -> bool {
        holder(lease) == self.identity
    }

    async fn read(&self) -> Result<Option<Value>, CallError> {
        CallError::optional(self.client.api.fetch(self.request(Method::GET, self.key.name())).await)
    }

    /// Writes this replica into the Lease as it was read, and returns when that request was sent.
    async fn take(&self, read: Option<Value>) -> Result<Instant, CallError> {
        let request = if read.is_some() {
            self.request(Method::PUT, self.key.name())
        } else {
            self.request(Method::POST, "")
        };
        let sent = Instant::now();
        let mut lease = read.unwrap_or_else(|| json!({"metadata": {"name": self.key.name()}}));
        document::claim(&mut lease, &self.identity, self.duration);
        let mut annotations = json!({SELECTOR: self.selector, ADDRESS: self.address});
        if let Some(shards) = self.shards {
            let layout =
                Layout { leader: self.identity.clone(), shards, seconds: document::seconds(self.duration) };
            annotations[LAYOUT] = json!(layout).to_string().into();
        } else if self.shards_end.lock().is_some_and(|end| end <= sent) {
            // Until then it stays, for a successor that would have to wait too.
            annotations[LAYOUT] = Value::Null;
        }
        json_patch::merge(&mut lease["metadata"], &json!({"annotations": annotations}));
        self.has_bid.store(true, Ordering::Relaxed);
        self.client.api.send(request.json(&lease)).await.map(|_| sent)
    }

    /// Short enough that one dead connection leaves time for another try.
    fn request(&self, method: Method, name: &str) -> Request {
        Request::new(method, self.leases.path(self.key.namespace(), name, ""))
            .timeout(self.renew_deadline() / 2)
    }
}
