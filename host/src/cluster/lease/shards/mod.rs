//! This replica's share of the shards: it takes those that are due to it, and releases the rest.

mod keeper;
pub mod layout;
mod leases;
pub mod tenure;

use std::{
    collections::BTreeMap,
    convert::Infallible,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};
use tokio_util::task::TaskTracker;

pub use self::keeper::Move;
use self::{
    keeper::{Keepers, Signals},
    layout::Layout,
    leases::{Leases, Shard},
    tenure::Holding,
};
use super::{
    peers::{Peers, digest_of},
    roster::{Member, Roster},
};
use crate::{
    cluster::{Client, Request, Watch},
    model::{
        CallError, Kind,
        assignment::assign,
        sharding::{MOST_SHARDS, Report},
        source::Reference,
    },
};

/// How soon a replica that has gone silent is noticed, and a failed step of the leader's is tried again.
const ROUND: Duration = Duration::from_secs(1);
/// Changes within this time are planned for together.
const LEAST_PAUSE: Duration = Duration::from_millis(10);
/// After this many failures to take a shard, a replica that has none leaves its share to the others for a while.
const MOST_SETBACKS: u32 = 3;
const STAND_BACK: Duration = Duration::from_secs(15);
/// While no leader has shards.
const FIRST_READ_PERIOD: Duration = Duration::from_secs(4);

pub struct Shards {
    /// This replica's --shards, which counts only while it leads.
    pub wanted: u32,
    all: Arc<Keepers>,
    election: Arc<Watch>,
    election_path: String,
    kept: parking_lot::Mutex<BTreeMap<Shard, Arc<Signals>>>,
    keepers: TaskTracker,
    is_ready: AtomicBool,
    changed: Arc<Notify>,
}

impl Shards {
    /// Of the leader's Lease, after which the shards' are named.
    pub fn longest_name() -> usize {
        253 - Shard { of: MOST_SHARDS, number: MOST_SHARDS }.lease_name("").len()
    }

    pub async fn join(
        client: &Client,
        roster: &Arc<Roster>,
        election: &Reference,
        wanted: u32,
    ) -> Result<Arc<Self>, CallError> {
        let changed = Arc::<Notify>::default();
        let all = Arc::new(Keepers {
            client: client.clone(),
            roster: roster.clone(),
            leases: Leases::watch(client, election, &roster.group, changed.clone()).await?,
            reading: watch::Sender::default(),
            holding: watch::Sender::default(),
            setbacks: Default::default(),
            moves: Default::default(),
        });
        let watch = client.watch_one(&Kind::new("coordination.k8s.io/v1", "Lease"), election).await?;
        let election_path = watch.spec().resource.path(&election.namespace, &election.name, "");
        let (kept, keepers, is_ready) = Default::default();
        Ok(Arc::new(Self { wanted, all, election: watch, election_path, kept, keepers, is_ready, changed }))
    }

    /// Tells the others how to ask this replica about its keys, and how it will ask them.
    pub fn introduce(&self, address: Option<SocketAddr>, peers: &Peers) {
        self.all.roster.update(|own| {
            (own.name, own.address, own.token) = (self.name().into(), address, peers.digest());
            true
        });
    }

    pub fn name(&self) -> &str {
        &self.all.roster.name
    }

    /// How many shards there are now.
    pub fn count(&self) -> Option<u32> {
        self.all.reading.borrow().as_ref().map(|(layout, _)| layout.shards)
    }

    pub fn holding(&self) -> watch::Receiver<Holding> {
        self.all.holding.subscribe()
    }

    pub fn moves(&self) -> BTreeMap<(u32, Move), u64> {
        self.all.moves.lock().clone()
    }

    pub fn members(&self) -> Vec<Arc<Member>> {
        self.all.roster.members()
    }

    /// The holder of a shard's Lease.
    pub fn owner(&self, number: u32) -> Option<String> {
        self.all.leases.holder(Shard { of: self.count()?, number })
    }

    pub fn is_members_token(&self, token: &str) -> bool {
        let given = digest_of(token);
        self.members().iter().any(|member| member.token == given)
    }

    pub fn report(&self, plugin: &str, report: Option<Report>) {
        self.all.roster.update(|own| match report {
            Some(report) => own.reports.insert(plugin.into(), report.clone()) != Some(report),
            None => own.reports.remove(plugin).is_some(),
        });
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Ordering::Relaxed);
        self.changed.notify_one();
    }

    /// Releases each shard as soon as its passes have ended, and takes no more.
    pub async fn leave(&self) {
        self.keepers.close();
        self.volunteer(false);
        self.kept.lock().values().for_each(|signals| signals.release.cancel());
        self.keepers.wait().await;
    }

    pub async fn run(self: &Arc<Self>, mut leading: watch::Receiver<bool>) -> Infallible {
        let changed = self.changed.clone();
        let _listening = self.all.roster.listen(move || changed.notify_one());
        let leases_changed = Notify::new();
        let balance = async {
            loop {
                let wait = self.balance().saturating_duration_since(Instant::now());
                leases_changed.notify_one();
                sleep(LEAST_PAUSE).await;
                drop(timeout(wait, self.changed.notified()).await);
            }
        };
        let lay_out = async {
            leading.wait_for(|leads| *leads).await.ok();
            loop {
                if let Err(error) = self.all.leases.lay_out(self.wanted).await {
                    tracing::warn!(%error, "cannot create or delete the shards' Leases");
                    sleep(ROUND).await;
                }
                leases_changed.notified().await;
            }
        };
        tokio::select! { never = balance => never, never = lay_out => never, never = self.read_layout() => never }
    }

    /// From the server, since a watch cannot tell how old its knowledge is.
    async fn read_layout(&self) -> Infallible {
        let (differs, reading) = (Arc::new(Notify::new()), self.all.reading.subscribe());
        let notify = differs.clone();
        let _listening = self.election.listen(move |change| {
            let lease = serde_json::from_str(change.latest().json()).unwrap_or_default();
            if Layout::in_force(&lease).as_ref() != reading.borrow().as_ref().map(|(layout, _)| layout) {
                notify.notify_one();
            }
        });
        let layout = || self.all.reading.borrow().as_ref().map(|(layout, _)| layout.clone());
        let period = || layout().map_or(FIRST_READ_PERIOD, |layout| layout.renew_period());
        loop {
            let (sent, request) = (Instant::now(), Request::get(&self.election_path).timeout(period()));
            let pause = match self.all.client.api.fetch::<Value>(request).await {
                Ok(lease) => {
                    self.all.reading.send_replace(Layout::in_force(&lease).map(|layout| (layout, sent)));
                    self.changed.notify_one();
                    period()
                }
                Err(error) => {
                    tracing::debug!(%error, "cannot read the leader's Lease");
                    layout().map_or(ROUND, |layout| layout.retry_period())
                }
            };
            drop(timeout(pause, differs.notified()).await);
        }
    }

    /// One that cannot keep a shard must say so, or its share would stay with nobody.
    fn volunteer(&self, has_current_layout: bool) {
        let (setbacks, last) = *self.all.setbacks.lock();
        let is_shut_out = setbacks >= MOST_SETBACKS
            && last.is_some_and(|last| last.elapsed() < STAND_BACK)
            && self.all.holding.borrow().tenures.is_empty();
        self.all.roster.update(|own| {
            let is_willing = self.is_ready.load(Ordering::Relaxed) && !self.keepers.is_closed();
            let wants = is_willing && has_current_layout && !is_shut_out;
            std::mem::replace(&mut own.wants_shards, wants) != wants
        });
    }

    /// Starts and stops keepers. Returns when to look again, at the latest.
    fn balance(self: &Arc<Self>) -> Instant {
        let reading = self.all.reading.borrow().clone();
        let of = reading.as_ref().map_or(0, |(layout, _)| layout.shards);
        let is_current = reading.is_some_and(|(layout, read)| Instant::now() < layout.deadline(read));
        self.volunteer(is_current);
        let (own, members, sightings) = (self.name(), self.members(), self.all.leases.sightings());
        let is_counted = |member: &&Arc<Member>| {
            member.wants_shards && (member.name != own || self.all.roster.is_known_to_want_shards())
        };
        let names: Vec<_> = members.iter().filter(is_counted).map(|member| member.name.as_str()).collect();
        let holders: Vec<_> = (0..of).map(|number| sightings.get(&Shard { of, number })?.holder()).collect();
        let due = assign(&names, &holders);
        let is_due = |shard: &Shard| shard.of == of && due.get(shard.number as usize) == Some(&own);

        let mut kept = self.kept.lock();
        let held = self.all.holding.borrow().clone();
        for (shard, signals) in kept.iter() {
            let seen = sightings.get(shard).filter(|seen| !seen.is_deleted);
            if seen.is_some_and(|seen| seen.holder() == Some(own)) {
                if !is_due(shard) {
                    signals.release.cancel();
                }
            } else if held.of == shard.of && held.tenures.contains_key(&shard.number) {
                signals.doubt.notify_one();
            }
        }
        for (&shard, seen) in sightings.iter().filter(|(_, seen)| !seen.is_deleted && is_current) {
            // Its own name with no keeper is left from a reply that was lost, or from a renewal that came too late.
            let is_wanted = seen.holder().map_or(is_due(&shard), |holder| holder == own && shard.of == of);
            if is_wanted && !kept.contains_key(&shard) && !self.keepers.is_closed() {
                let (shards, seen, signals) = (self.clone(), seen.clone(), Arc::<Signals>::default());
                kept.insert(shard, signals.clone());
                self.keepers.spawn(async move {
                    shards.all.keep(shard, seen, &signals).await;
                    shards.kept.lock().remove(&shard);
                    shards.changed.notify_one();
                });
            }
        }
        let expiries = sightings.values().filter(|seen| seen.holder().is_some()).map(|seen| seen.expiry());
        expiries.fold(Instant::now() + ROUND, Instant::min)
    }
}
