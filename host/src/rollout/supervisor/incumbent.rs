//! A plugin's last good revision: the one that runs, unless the current grant or trust rules it out.

use std::sync::Arc;

use super::{
    Desired, Order, Program,
    claims::Claim,
    effort::Effort,
    loader::Stamp,
    slot::{Bench, Slot},
};
use crate::{
    controller::Revision,
    model::{
        manifest::Role,
        plugin::Limits,
        status::{PluginStatus, Reason, RevisionStatus, Verdict},
    },
};

pub struct Incumbent {
    pub slot: Option<Slot>,
    pub previous: Option<RevisionStatus>,
    /// What status says is the last good revision, until that is in `slot`. It was made so by an earlier run
    /// of the host, or by the leader.
    inherited: Option<RevisionStatus>,
    restoring: Effort<(String, Stamp, Limits), Arc<Program>>,
    arriving: Option<Slot>,
    reservation: Option<Arc<Claim>>,
}

impl Incumbent {
    pub fn new(status: &PluginStatus, desired: &Desired, bench: &Bench) -> Self {
        let held = status.active.as_ref().filter(|active| active.role == Role::Controller);
        let reservation = held.map(|active| {
            bench.claims.reserve(desired.plugin.name(), active.primary(), desired.plugin.spec.share_kind)
        });
        let mut incumbent = Self {
            slot: None,
            previous: None,
            inherited: None,
            restoring: Effort::new(&bench.bell),
            arriving: None,
            reservation,
        };
        incumbent.inherit(status);
        incumbent
    }

    /// Makes whatever `status` records the last good revision.
    pub fn inherit(&mut self, status: &PluginStatus) {
        let recorded = status.active.as_ref().or(status.previous.as_ref());
        self.inherited = recorded
            .filter(|recorded| self.slot.as_ref().is_none_or(|slot| slot.id() != recorded.revision))
            .cloned();
        self.previous = status.previous.clone().filter(|_| status.active.is_some());
    }

    pub fn record(&self) -> Option<RevisionStatus> {
        self.inherited.clone().or_else(|| self.slot.as_ref().map(Slot::record))
    }

    pub fn revision(&self) -> Option<&Arc<Revision>> {
        self.slot.as_ref()?.revision()
    }

    /// Succeeds if the last good revision runs, or there is none.
    pub fn poll(&mut self, desired: &Desired, bench: &Bench) -> Result<(), Verdict> {
        let standing = self.slot.as_mut().map_or(Ok(()), |slot| slot.poll(desired, bench));
        let standing = match self.inherited.clone() {
            Some(record) => self.restore(&record, desired, bench),
            None => {
                self.arriving = None;
                self.restoring.reset();
                standing
            }
        };
        if !standing.as_ref().is_err_and(|verdict| verdict.reason == Reason::Loading) {
            self.reservation = None;
        }
        standing
    }

    fn restore(&mut self, record: &RevisionStatus, desired: &Desired, bench: &Bench) -> Result<(), Verdict> {
        let (host, order) = (bench.host.clone(), Order::recorded(record, desired));
        let input =
            (record.revision.clone(), host.loader.stamp(&order.source, &order.home), order.limits.clone());
        let restored = self.restoring.poll(input, || async move { host.loader.load(order).await });
        let program = restored
            .ok_or_else(|| Reason::Loading.because(format!("loading revision {}", record.revision)))??;
        self.arriving.take_if(|arriving| arriving.id() != program.record.revision);
        let standing = self.arriving.get_or_insert_with(|| Slot::new(program, bench)).poll(desired, bench);
        // What runs now goes on until its successor is ready.
        if standing.is_ok() || self.revision().is_none() {
            (self.slot, self.inherited) = (self.arriving.take(), None);
        }
        standing
    }

    pub fn replace(&mut self, successor: Slot) {
        self.previous = self.record().filter(|old| old.revision != successor.id()).or(self.previous.take());
        (self.slot, self.inherited, self.arriving, self.reservation) = (Some(successor), None, None, None);
    }

    pub fn stop(&mut self, verdict: Verdict) -> Verdict {
        (self.arriving, self.reservation) = (None, None);
        self.slot.as_mut().map_or(verdict.clone(), |slot| slot.stop(verdict))
    }
}

impl Order {
    /// For what the spec names.
    pub(super) fn specified(desired: &Desired) -> Self {
        let spec = &desired.plugin.spec;
        Self {
            plugin: desired.plugin.name().into(),
            home: desired.home.clone(),
            source: spec.source.clone(),
            settings: spec.settings.clone(),
            limits: spec.limits.clone(),
            digest: None,
        }
    }

    /// For exactly a revision that has run, or been tried, before.
    pub(super) fn recorded(record: &RevisionStatus, desired: &Desired) -> Self {
        Self {
            source: record.source.clone(),
            settings: record.settings.clone(),
            digest: Some(record.digest.clone()),
            ..Self::specified(desired)
        }
    }
}
