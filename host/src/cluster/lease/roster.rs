//! The replicas of one host. Each has a Lease of its own, which says which webhooks it can serve and how its shards fare.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    convert::Infallible,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use http::Method;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::document::{self, annotation};
use crate::{
    cluster::{Client, Request, Subscription, Watch, WatchSpec, once_available},
    model::{CallError, Code, Key, Kind, sharding::Report, source::Reference},
    util::text::fingerprint,
};

const LABEL: &str = "pintle.dev/replica-of";
const WEBHOOKS: &str = "pintle.dev/webhooks";
const SHARDS: &str = "pintle.dev/shards";
/// However long the leader's is, since a killed replica holds up registrations for a term.
const LONGEST_TERM: Duration = Duration::from_secs(15);
/// A Lease that has been silent for this many terms is deleted.
const FORGOTTEN_AFTER: u32 = 4;
/// Half of what the server allows for all annotations. Past it, reports name no objects.
const LARGEST_ANNOUNCEMENT: usize = 128 << 10;
/// Changes within this time share a write.
const LEAST_PAUSE: Duration = Duration::from_millis(50);

pub struct Roster {
    client: Client,
    watch: Arc<Watch>,
    own: Key,
    /// The host's name, and the random part of its Lease's.
    pub name: String,
    /// Tells this host's Leases from another's, in a label.
    pub group: String,
    term: Duration,
    announcement: watch::Sender<Announcement>,
    /// The last that the server has stored, and when it was sent.
    announced: Mutex<Option<(Announcement, Instant)>>,
    heard: Mutex<HashMap<Key, Heard>>,
}

#[derive(Clone, Default)]
struct Announcement {
    webhooks: Webhooks,
    /// `None` without --shards.
    member: Option<Arc<Member>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Webhooks {
    ready: bool,
    /// By plugin.
    revisions: BTreeMap<String, BTreeSet<String>>,
}

/// A replica that has --shards.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Member {
    pub name: String,
    /// From when it could run every plugin, until it is told to stop.
    pub wants_shards: bool,
    pub address: Option<SocketAddr>,
    /// The digest of the token with which it asks other replicas.
    pub token: String,
    /// The serial number of `held`.
    pub holding: u64,
    pub held: Vec<u32>,
    /// How many shards there are in all.
    pub of: u32,
    /// By plugin.
    pub reports: BTreeMap<String, Report>,
}

struct Heard {
    version: u64,
    /// When this replica first saw that version.
    since: Instant,
    /// How old the Lease was when this replica first saw it, by clocks that may differ.
    age: Duration,
    host: String,
    announcement: Announcement,
}

impl Roster {
    /// `election` is the Lease that the replicas contend for.
    pub async fn join(client: &Client, election: &Reference, term: Duration) -> Result<Arc<Self>, CallError> {
        // A name may be too long for a label.
        let (group, id) = (fingerprint(&election.name), format!("{:016x}", fastrand::u64(..)));
        let roster = Self {
            client: client.clone(),
            watch: watch_labelled(client, &election.namespace, LABEL, &group).await?,
            own: Key::new(&election.namespace, &format!("pintle-replica-{id}")),
            name: format!("{}_{id}", host_name()),
            group,
            term: term.min(LONGEST_TERM),
            announcement: watch::Sender::default(),
            announced: Mutex::default(),
            heard: Mutex::default(),
        };
        once_available("Lease", || roster.announce(Announcement::default())).await?;
        Ok(Arc::new(roster))
    }

    pub fn hold(&self, plugin: &str, revisions: BTreeSet<String>) {
        self.announcement.send_if_modified(|own| match revisions.is_empty() {
            true => own.webhooks.revisions.remove(plugin).is_some(),
            false => own.webhooks.revisions.insert(plugin.into(), revisions.clone()) != Some(revisions),
        });
    }

    pub fn set_ready(&self) {
        self.announcement.send_modify(|own| own.webhooks.ready = true);
    }

    /// Until then no request may come here, since the leader would not wait for this replica.
    pub fn is_known_as_ready(&self) -> bool {
        self.announced.lock().as_ref().is_some_and(|(own, _)| own.webhooks.ready)
    }

    /// Another replica that may be sent requests, and cannot serve this revision.
    pub fn lacking(&self, plugin: &str, revision: &str) -> Option<String> {
        let lacks = |heard: &Heard| {
            let Webhooks { ready, revisions } = &heard.announcement.webhooks;
            let holds = revisions.get(plugin).is_some_and(|held| held.contains(revision));
            (*ready && !holds).then(|| heard.host.clone())
        };
        self.living(lacks).into_iter().min()
    }

    /// Changes what this replica says of its shards. `change` returns whether it has.
    pub fn update(&self, change: impl FnOnce(&mut Member) -> bool) {
        self.announcement.send_if_modified(|own| change(Arc::make_mut(own.member.get_or_insert_default())));
    }

    /// The living replicas that have --shards, this one too, by name.
    pub fn members(&self) -> Vec<Arc<Member>> {
        // Or a newcomer would leave shards for a replica that the others have long given up on.
        let is_recent = |heard: &Heard| heard.age + heard.since.elapsed() < self.term;
        let mut members = self.living(|heard| heard.announcement.member.clone().filter(|_| is_recent(heard)));
        members.extend(self.announcement.borrow().member.clone());
        members.sort_by(|one, other| one.name.cmp(&other.name));
        members
    }

    /// Whether the others have lately been able to see that this replica wants shards.
    pub fn is_known_to_want_shards(&self) -> bool {
        self.announced.lock().as_ref().is_some_and(|(own, sent)| {
            sent.elapsed() < self.term && own.member.as_ref().is_some_and(|member| member.wants_shards)
        })
    }

    /// `listener` runs when any replica's Lease changes.
    pub fn listen(&self, listener: impl Fn() + Send + Sync + 'static) -> Subscription {
        self.watch.listen(move |_| listener())
    }

    /// Keeps this replica's Lease current, and removes those that killed replicas have left.
    pub async fn run(&self) -> Infallible {
        let mut announcements = self.announcement.subscribe();
        loop {
            let announcement = announcements.borrow_and_update().clone();
            let pause = match self.announce(announcement).await {
                Ok(()) => self.term / 3,
                Err(error) => {
                    tracing::warn!(lease = %self.own, %error, "cannot renew this replica's Lease");
                    self.term / 15
                }
            };
            let is_forgotten = |heard: &Heard| heard.since.elapsed() > self.term * FORGOTTEN_AFTER;
            for lease in self.others(|key, heard| is_forgotten(heard).then(|| key.clone())) {
                self.client.api.send(self.request(Method::DELETE, &lease)).await.ok();
            }
            tokio::time::sleep(LEAST_PAUSE).await;
            drop(tokio::time::timeout(pause, announcements.changed()).await);
        }
    }

    /// Call once `run` has been dropped.
    pub async fn leave(&self) {
        self.client.api.send(self.request(Method::DELETE, &self.own)).await.ok();
    }

    fn living<T>(&self, pick: impl Fn(&Heard) -> Option<T>) -> Vec<T> {
        self.others(|_, heard| pick(heard).filter(|_| heard.since.elapsed() < self.term))
    }

    fn others<T>(&self, pick: impl Fn(&Key, &Heard) -> Option<T>) -> Vec<T> {
        let mut heard = self.heard.lock();
        let leases: Vec<_> =
            self.watch.store().scan("", None).filter(|lease| lease.key != self.own).collect();
        let mut earlier = std::mem::take(&mut *heard);
        for lease in leases {
            let is_new = !earlier.contains_key(&lease.key);
            let known = earlier.remove(&lease.key).filter(|known| known.version == lease.version);
            let read = || {
                let document: Value = serde_json::from_str(lease.json()).unwrap_or_default();
                let webhooks = annotation(&document, WEBHOOKS).unwrap_or_default();
                let announcement = Announcement { webhooks, member: annotation(&document, SHARDS) };
                let renewed = document["spec"]["renewTime"].as_str().and_then(|time| time.parse().ok());
                let age =
                    renewed.filter(|_| is_new).map(|renewed| jiff::Timestamp::now().duration_since(renewed));
                let age = age.and_then(|age| age.try_into().ok()).unwrap_or_default();
                let host = document::holder(&document).into();
                Heard { version: lease.version, since: Instant::now(), age, host, announcement }
            };
            heard.insert(lease.key.clone(), known.unwrap_or_else(read));
        }
        heard.iter().filter_map(|(key, heard)| pick(key, heard)).collect()
    }

    async fn announce(&self, announcement: Announcement) -> Result<(), CallError> {
        let mut annotations = json!({WEBHOOKS: json!(announcement.webhooks).to_string()});
        if let Some(member) = &announcement.member {
            annotations[SHARDS] = within_bounds(member).into();
        }
        let spec = json!({
            "holderIdentity": host_name(),
            "renewTime": format!("{:.6}", jiff::Timestamp::now()),
            "leaseDurationSeconds": document::seconds(self.term),
        });
        let metadata =
            json!({"name": self.own.name(), "labels": {LABEL: self.group}, "annotations": annotations});
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec});
        let apply = self
            .request(Method::PATCH, &self.own)
            .content_type("application/apply-patch+yaml")
            .param("fieldManager", "pintle")
            .param("force", "true");
        let sent = Instant::now();
        self.client.api.send(apply.json(lease)).await?;
        *self.announced.lock() = Some((announcement, sent));
        Ok(())
    }

    fn request(&self, method: Method, lease: &Key) -> Request {
        Request::new(method, self.watch.spec().resource.path(lease.namespace(), lease.name(), ""))
            .timeout(self.term / 3)
    }
}

/// A synced watch on the Leases that have this label.
pub(super) async fn watch_labelled(
    client: &Client,
    namespace: &str,
    label: &str,
    value: &str,
) -> Result<Arc<Watch>, CallError> {
    let kind = Kind::new("coordination.k8s.io/v1", "Lease");
    let leases = once_available("Lease", || client.require(&kind)).await?;
    let labels = format!("{label}={value}").parse().map_err(|error| Code::Other.because(error))?;
    let watch =
        client.watches.share(WatchSpec { namespace: namespace.into(), labels, ..WatchSpec::all(leases) });
    once_available("Lease", || watch.synced()).await?;
    Ok(watch)
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

fn within_bounds(member: &Member) -> String {
    let whole = json!(member).to_string();
    if whole.len() <= LARGEST_ANNOUNCEMENT {
        return whole;
    }
    let mut brief = member.clone();
    brief.reports.values_mut().for_each(|report| report.findings.drop_names());
    json!(brief).to_string()
}
