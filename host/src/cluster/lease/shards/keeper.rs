//! Takes one shard's Lease, keeps it, and lets it go.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, sleep_until},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    layout::{Layout, Reading},
    leases::{Leases, Shard, Sighting},
    tenure::{Holding, Tenure},
};
use crate::{
    cluster::{
        Client, Fence, Handover, Roster, Watch,
        lease::document::{self, Release, holder},
    },
    model::{CallError, Code},
};

/// For the watches of two replicas to differ by.
const SKEW: Duration = Duration::from_secs(2);
const RELEASE_ATTEMPTS: u32 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Move {
    Taken,
    Released,
    Lost,
}

impl Move {
    pub fn as_str(self) -> &'static str {
        ["taken", "released", "lost"][self as usize]
    }
}

/// What a replica's keepers share.
pub struct Keepers {
    pub client: Client,
    pub roster: Arc<Roster>,
    pub leases: Leases,
    pub reading: watch::Sender<Reading>,
    pub holding: watch::Sender<Holding>,
    /// How many attempts to take a shard have failed in a row, and when the last did.
    pub setbacks: Mutex<(u32, Option<Instant>)>,
    /// By the shard's number.
    pub moves: Mutex<BTreeMap<(u32, Move), u64>>,
}

/// How a keeper is told what to do.
#[derive(Default)]
pub struct Signals {
    pub release: CancellationToken,
    /// The watch shows another holder.
    pub doubt: Notify,
}

struct Keeper<'a> {
    all: &'a Keepers,
    shard: Shard,
    layout: Layout,
    /// As it was last stored.
    lease: Value,
}

impl Keepers {
    /// Returns when the shard has been released or lost, or could not be taken.
    pub async fn keep(&self, shard: Shard, seen: Sighting, signals: &Signals) {
        let Some((layout, read)) = self.reading.borrow().clone() else { return };
        let Release { versions, drained_millis } = document::released(&seen.lease);
        let mut keeper = Keeper { all: self, shard, layout, lease: Value::clone(&seen.lease) };
        let sent = match keeper.claim().await {
            Ok(sent) => sent,
            Err(error) => {
                if error.code != Code::Conflict {
                    tracing::warn!(shard = shard.number, %error, "cannot take a shard");
                    let mut setbacks = self.setbacks.lock();
                    *setbacks = (setbacks.0.saturating_add(1), Some(Instant::now()));
                }
                return sleep(keeper.layout.retry_period()).await;
            }
        };
        *self.setbacks.lock() = Default::default();
        let was_released = holder(&seen.lease).is_empty();
        let tenure = Arc::new(Tenure {
            handover: Handover { since: if was_released { seen.since } else { Instant::now() }, versions },
            missed_since: (seen.since.checked_sub(SKEW + Duration::from_millis(drained_millis.into())))
                .unwrap_or(seen.since),
            fence: Fence::of_shard(shard.number, keeper.layout.deadline(sent.min(read))),
            work: TaskTracker::new(),
            closing: CancellationToken::new(),
            lost: CancellationToken::new(),
        });
        self.publish(shard, Some(&tenure));
        self.count(shard, Move::Taken);
        tracing::info!(shard = shard.number, of = shard.of, was_released, "took a shard");

        let ended = tokio::select! {
            why = keeper.hold(&tenure, sent, &signals.doubt) => Err(why),
            release = self.drain(shard, &tenure, signals) => Ok(release),
        };
        tenure.fence.open_until(Instant::now());
        self.publish(shard, None);
        match ended {
            Ok(release) => {
                keeper.release(release).await;
                self.count(shard, Move::Released);
                tracing::info!(shard = shard.number, of = shard.of, "released a shard");
            }
            Err(why) => {
                tenure.lost.cancel();
                self.count(shard, Move::Lost);
                tracing::warn!(shard = shard.number, of = shard.of, why, "lost a shard");
                sleep(keeper.layout.retry_period()).await;
            }
        }
    }

    /// Waits to be told to release the shard, and then for its passes and writes to end.
    async fn drain(&self, shard: Shard, tenure: &Tenure, signals: &Signals) -> Release {
        signals.release.cancelled().await;
        let (started, watches): (_, Vec<Arc<Watch>>) = (Instant::now(), self.client.watches.all());
        tenure.closing.cancel();
        self.publish(shard, None);
        tenure.work.close();
        tenure.work.wait().await;
        // Otherwise a leader without shards is about to write, which no record of ours would cover.
        let is_last_writer = self.reading.borrow().is_some();
        let versions = tenure.handover.pass_on(if is_last_writer { &watches } else { &[] }).await;
        Release { versions, drained_millis: started.elapsed().as_millis().try_into().unwrap_or(u32::MAX) }
    }

    fn publish(&self, shard: Shard, tenure: Option<&Arc<Tenure>>) {
        self.holding.send_if_modified(|holding| {
            match tenure {
                Some(tenure) => {
                    holding.tenures.retain(|_, _| holding.of == shard.of);
                    holding.tenures.insert(shard.number, tenure.clone());
                    holding.of = shard.of;
                }
                None if holding.of == shard.of && holding.tenures.remove(&shard.number).is_some() => {}
                None => return false,
            }
            holding.serial += 1;
            self.roster.update(|own| {
                (own.holding, own.of) = (holding.serial, holding.of);
                own.held = holding.tenures.keys().copied().collect();
                true
            });
            true
        });
    }

    fn count(&self, shard: Shard, event: Move) {
        *self.moves.lock().entry((shard.number, event)).or_default() += 1;
    }
}

impl Keeper<'_> {
    /// Keeps renewing, with the fence open meanwhile. Returns only when the shard is lost, with the reason.
    async fn hold(&mut self, tenure: &Tenure, renewed: Instant, doubt: &Notify) -> &'static str {
        let (mut readings, (renewal, mut renewals)) = (self.all.reading.subscribe(), watch::channel(renewed));
        let mut read = readings.borrow().clone().unwrap_or_else(|| (self.layout.clone(), renewed));
        let first = self.layout.clone();
        // Both must be recent: the Lease keeps other replicas out, and the layout a leader without shards.
        let guard = async {
            loop {
                read = readings.borrow_and_update().clone().unwrap_or_else(|| read.clone());
                let deadline = first.deadline(*renewals.borrow_and_update()).min(read.0.deadline(read.1));
                if !tenure.fence.extend(deadline) {
                    return "its Lease could not be renewed in time, or the leader's read";
                }
                tokio::select! {
                    () = sleep_until(deadline.into()) => {}
                    _ = readings.changed() => {}
                    _ = renewals.changed() => {}
                }
            }
        };
        let renew = async {
            let mut pause = first.renew_period();
            loop {
                drop(tokio::time::timeout(pause, doubt.notified()).await);
                pause = first.retry_period();
                match self.claim().await {
                    Ok(sent) => {
                        renewal.send_replace(sent);
                        pause = first.renew_period();
                    }
                    Err(error) => match self.recover(error).await {
                        Ok(true) => {}
                        Ok(false) => return "another replica holds its Lease, or it was deleted",
                        Err(error) => {
                            tracing::warn!(shard = self.shard.number, %error, "cannot renew a shard")
                        }
                    },
                }
            }
        };
        tokio::select! { why = guard => why, why = renew => why }
    }

    /// Returns when the request was sent.
    async fn claim(&mut self) -> Result<Instant, CallError> {
        let (sent, mut lease) = (Instant::now(), self.lease.clone());
        document::claim(&mut lease, &self.all.roster.name, self.layout.term());
        self.lease = self.all.leases.replace(self.shard, &lease, &self.layout).await?;
        Ok(sent)
    }

    /// After a write that failed: whether the Lease is still this replica's.
    async fn recover(&mut self, error: CallError) -> Result<bool, CallError> {
        if ![Code::Conflict, Code::NotFound].contains(&error.code) {
            return Err(error);
        }
        let stored = CallError::optional(self.all.leases.read(self.shard, &self.layout).await)?;
        let own = stored.filter(|lease| holder(lease) == self.all.roster.name);
        Ok(own.map(|lease| self.lease = lease).is_some())
    }

    async fn release(&mut self, release: Release) {
        for _ in 0..RELEASE_ATTEMPTS {
            let mut lease = self.lease.clone();
            document::release(&mut lease, Release { versions: release.versions.clone(), ..release });
            let Err(error) = self.all.leases.replace(self.shard, &lease, &self.layout).await else { return };
            match self.recover(error).await {
                // The last renewal was still on its way.
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => {
                    return tracing::warn!(shard = self.shard.number, %error, "cannot release a shard, so it will expire");
                }
            }
        }
    }
}
