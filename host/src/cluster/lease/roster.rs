//! The replicas of one host, and the revisions whose webhooks each can serve. Each says so on a Lease of its own.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use http::Method;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;

use crate::{
    cluster::{Client, Object, Request, Watch, WatchSpec, once_available},
    json::path,
    model::{CallError, Code, Key, Kind, source::Reference},
};

const LABEL: &str = "pintle.dev/replica-of";
const ANNOTATION: &str = "pintle.dev/webhooks";
/// However long the leader's is, since a killed replica holds up registrations for a term.
const LONGEST_TERM: Duration = Duration::from_secs(15);
/// A Lease that has been silent for this many terms is deleted.
const FORGOTTEN_AFTER: u32 = 4;

pub struct Roster {
    client: Client,
    watch: Arc<Watch>,
    own: Key,
    group: String,
    term: Duration,
    announcement: watch::Sender<Announcement>,
    is_known_as_ready: AtomicBool,
    /// The version of each Lease, and since when it has had it, on this replica's clock.
    heard: Mutex<HashMap<Key, (u64, Instant)>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Announcement {
    ready: bool,
    /// By plugin.
    revisions: BTreeMap<String, BTreeSet<String>>,
}

impl Roster {
    /// `election` is the Lease that the replicas contend for.
    pub async fn join(client: &Client, election: &Reference, term: Duration) -> Result<Arc<Self>, CallError> {
        let kind = Kind::new("coordination.k8s.io/v1", "Lease");
        let leases = once_available("Lease", || client.require(&kind)).await?;
        // A name may be too long for a label.
        let group = hex::encode(
            &aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, election.name.as_bytes()).as_ref()[..8],
        );
        let labels = format!("{LABEL}={group}").parse().map_err(|error| Code::Other.because(error))?;
        let watch = client.watches.share(WatchSpec {
            namespace: election.namespace.clone(),
            labels,
            ..WatchSpec::all(leases)
        });
        once_available("Lease", || watch.synced()).await?;
        let own = Key::new(&election.namespace, &format!("pintle-replica-{:016x}", fastrand::u64(..)));
        let (term, (announcement, is_known_as_ready, heard)) = (term.min(LONGEST_TERM), Default::default());
        let roster =
            Self { client: client.clone(), watch, own, group, term, announcement, is_known_as_ready, heard };
        once_available("Lease", || roster.announce(Announcement::default())).await?;
        Ok(Arc::new(roster))
    }

    pub fn hold(&self, plugin: &str, revisions: BTreeSet<String>) {
        self.announcement.send_if_modified(|own| match revisions.is_empty() {
            true => own.revisions.remove(plugin).is_some(),
            false => own.revisions.insert(plugin.into(), revisions.clone()) != Some(revisions),
        });
    }

    pub fn set_ready(&self) {
        self.announcement.send_modify(|own| own.ready = true);
    }

    /// Until then no request may come here, since the leader would not wait for this replica.
    pub fn is_known_as_ready(&self) -> bool {
        self.is_known_as_ready.load(Ordering::Relaxed)
    }

    /// Another replica that may be sent requests, and cannot serve this revision.
    pub fn lacking(&self, plugin: &str, revision: &str) -> Option<String> {
        let lacks = |lease: &Object| {
            let annotations = path::member(path::member(lease.json(), "metadata")?, "annotations")?;
            let theirs: Announcement =
                serde_json::from_str(&path::text_member(annotations, ANNOTATION)?).ok()?;
            let holds = theirs.revisions.get(plugin).is_some_and(|held| held.contains(revision));
            (theirs.ready && !holds).then(|| {
                path::text_member(path::member(lease.json(), "spec")?, "holderIdentity").map(Into::into)
            })?
        };
        self.others().iter().filter(|(_, silence)| *silence < self.term).find_map(|(lease, _)| lacks(lease))
    }

    /// Keeps this replica's Lease current, and removes those that killed replicas have left.
    pub async fn run(&self) -> Infallible {
        let mut announcements = self.announcement.subscribe();
        loop {
            let announcement = announcements.borrow_and_update().clone();
            if let Err(error) = self.announce(announcement).await {
                tracing::warn!(lease = %self.own, %error, "cannot renew this replica's Lease");
            }
            for (lease, _) in
                self.others().iter().filter(|(_, silence)| *silence > self.term * FORGOTTEN_AFTER)
            {
                self.client.api.send(self.request(Method::DELETE, &lease.key)).await.ok();
            }
            drop(tokio::time::timeout(self.term / 3, announcements.changed()).await);
        }
    }

    /// Call once `run` has been dropped.
    pub async fn leave(&self) {
        self.client.api.send(self.request(Method::DELETE, &self.own)).await.ok();
    }

    /// Each with how long it has been silent.
    fn others(&self) -> Vec<(Arc<Object>, Duration)> {
        let leases: Vec<_> =
            self.watch.store().scan("", None, None).filter(|lease| lease.key != self.own).cloned().collect();
        let mut heard = self.heard.lock();
        heard.retain(|key, (version, _)| {
            leases.iter().any(|lease| lease.key == *key && lease.version == *version)
        });
        let silence = |lease: Arc<Object>| {
            let since = heard.entry(lease.key.clone()).or_insert((lease.version, Instant::now())).1;
            (lease, since.elapsed())
        };
        leases.into_iter().map(silence).collect()
    }

    async fn announce(&self, announcement: Announcement) -> Result<(), CallError> {
        let annotations = json!({ANNOTATION: json!(announcement).to_string()});
        let spec = json!({
            "holderIdentity": rustix::system::uname().nodename().to_string_lossy(),
            "renewTime": format!("{:.6}", jiff::Timestamp::now()),
            "leaseDurationSeconds": self.term.as_secs_f64().ceil() as u64,
        });
        let metadata =
            json!({"name": self.own.name(), "labels": {LABEL: self.group}, "annotations": annotations});
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec});
        let apply = self
            .request(Method::PATCH, &self.own)
            .content_type("application/apply-patch+yaml")
            .param("fieldManager", "pintle")
            .param("force", "true");
        self.client.api.send(apply.json(lease)).await?;
        self.is_known_as_ready.store(announcement.ready, Ordering::Relaxed);
        Ok(())
    }

    fn request(&self, method: Method, lease: &Key) -> Request {
        Request::new(method, self.watch.spec().resource.path(lease.namespace(), lease.name(), ""))
            .timeout(self.term / 3)
    }
}
