//! This process's part among a host's replicas: its place on the roster, its shards, and leading.

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Fleet;
use crate::{
    cluster::{Client, Election, Handover, Peers, Roster, Shards, Versions, Watch},
    model::plugin,
};

pub struct Replica {
    pub election: Election,
    /// `None` unless webhooks or shards need it.
    pub roster: Option<Arc<Roster>>,
    pub shards: Option<Arc<Shards>>,
    client: Client,
    /// From the last leader, once this replica has won the Lease.
    handover: OnceLock<Handover>,
    tasks: Mutex<Vec<AbortOnDropHandle<()>>>,
}

impl Replica {
    pub async fn join(client: &Client, election: Election, has_webhooks: bool) -> Result<Self> {
        let (lease, mut roster, mut shards) = (election.lease(), None, None);
        if has_webhooks || election.shards.is_some() {
            let what = if has_webhooks { "webhooks need" } else { "--shards needs" };
            let joined = Roster::join(client, &lease, election.duration).await;
            roster =
                Some(joined.with_context(|| {
                    format!("cannot announce this replica on a Lease of its own, as {what}")
                })?);
        }
        if let Some((roster, wanted)) = roster.as_ref().zip(election.shards) {
            shards = Some(
                Shards::join(client, roster, &lease, wanted)
                    .await
                    .context("cannot watch the shards' Leases")?,
            );
        }
        let (handover, tasks) = Default::default();
        Ok(Self { election, roster, shards, client: client.clone(), handover, tasks })
    }

    /// `address` is where the others reach it. Returns what it asks them with.
    pub fn introduce(&mut self, address: Option<SocketAddr>) -> Result<Peers> {
        let peers = Peers::new(&self.client.api, &self.election.lease())?;
        self.election.address = address;
        self.shards.iter().for_each(|shards| shards.introduce(address, &peers));
        Ok(peers)
    }

    /// Keeps its own Lease, and takes shards once it could run every plugin.
    pub fn start(&self, fleet: &Arc<Fleet>) {
        let Some(roster) = self.roster.clone() else { return };
        let (own, fleet) = (roster.clone(), fleet.clone());
        let get_ready = async move {
            let warm_up = async {
                while !fleet.is_warm() {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                fleet.host.webhooks.iter().for_each(|_| roster.set_ready());
                fleet.host.shards.iter().for_each(|shards| shards.set_ready());
            };
            match &fleet.host.shards {
                Some(shards) => match tokio::join!(warm_up, shards.run(fleet.host.leading.clone())).1 {},
                None => warm_up.await,
            }
        };
        let tasks = [tokio::spawn(async move { match own.run().await {} }), tokio::spawn(get_ready)];
        self.tasks.lock().extend(tasks.map(AbortOnDropHandle::new));
    }

    /// Wins the Lease and keeps it. Losing it is an error, which ends the process and with it every request.
    pub async fn lead(&self, leads: &watch::Sender<bool>) -> Result<()> {
        let (won, versions) = self.election.acquire().await?;
        let take_over = async {
            let versions = if self.election.outlast_shards().await { Versions::default() } else { versions };
            // The old leader's last writes may not have come through the watches yet. Passes wait for their own
            // caches, but a Plugin's status is acted on at once.
            let handover = self.handover.get_or_init(|| Handover { since: Instant::now(), versions });
            join_all(self.client.watches.all().iter().map(|watch| handover.catch_up_or_doubt(watch))).await;
            for watch in self.client.watches.of_kind(&plugin::kind()) {
                watch.caught_up("").await.ok();
            }
            // Gives the source of Plugins, which shares this task, a turn to pass on what has just come in.
            tokio::task::yield_now().await;
            tracing::info!("leading");
            leads.send_replace(true);
            std::future::pending().await
        };
        // `hold` comes first, since it opens the fence.
        tokio::select! { biased; lost = self.election.hold(won) => Err(lost), never = take_over => never }
    }

    /// Lets a standby take over, if the Lease is this replica's. `watches` are all that it had before it drained.
    pub async fn step_down(&self, watches: &[Arc<Watch>]) {
        let versions = match self.handover.get() {
            Some(handover) => handover.pass_on(watches).await,
            None => Versions::default(),
        };
        if let Err(error) = self.election.release(versions).await {
            tracing::warn!(%error, "cannot release the Lease");
        }
    }

    /// Takes it off the roster.
    pub async fn leave(&self) {
        let tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.iter().for_each(AbortOnDropHandle::abort);
        join_all(tasks).await;
        if let Some(roster) = &self.roster {
            roster.leave().await;
        }
    }
}
