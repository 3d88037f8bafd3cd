//! Which of a host's plugins keep which finalizers, since two may guard one object with the same one.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::Revision;
use crate::model::status::GuardStatus;

/// What one plugin tells the others.
#[derive(Clone, Default)]
pub struct Stake {
    /// On record, so that it will release them in the end, and not being released now.
    pub keeps: BTreeSet<GuardStatus>,
    /// Declared by a revision that it has loaded, whether or not that runs.
    pub wants: BTreeSet<GuardStatus>,
    /// Those that it is releasing. Whoever wants one takes it over.
    pub drops: BTreeSet<GuardStatus>,
    /// It may turn out to want more.
    pub is_loading: bool,
    pub running: Vec<Weak<Revision>>,
}

impl Stake {
    /// Whether it has nothing to record, take over or release.
    pub fn is_settled(&self) -> bool {
        self.drops.is_empty() && self.wants.is_subset(&self.keeps)
    }
}

#[derive(Default)]
pub struct Keepers(Mutex<Vec<Weak<Keeper>>>);

/// A plugin's place among them, until it is dropped.
pub struct Keeper {
    pub plugin: String,
    pub stake: Mutex<Stake>,
    all: Arc<Keepers>,
}

impl Keepers {
    pub fn join(self: &Arc<Self>, plugin: &str, stake: Stake) -> Arc<Keeper> {
        let keeper = Arc::new(Keeper { plugin: plugin.into(), stake: Mutex::new(stake), all: self.clone() });
        let mut keepers = self.0.lock();
        keepers.retain(|keeper| keeper.strong_count() > 0);
        keepers.push(Arc::downgrade(&keeper));
        keeper
    }
}

impl Keeper {
    pub fn others(&self) -> Vec<Arc<Keeper>> {
        let keepers = self.all.0.lock();
        keepers.iter().filter(|other| !std::ptr::eq(other.as_ptr(), self)).filter_map(Weak::upgrade).collect()
    }

    /// What other plugins are releasing, as far as it is `wanted`. So taking over never widens a later release.
    pub fn offered(&self, wanted: &BTreeSet<GuardStatus>) -> Vec<GuardStatus> {
        self.others().iter().flat_map(|other| overlaps(wanted, &other.stake.lock().drops)).collect()
    }

    /// A plugin that has yet to put one of these guards on its own record, or that may turn out to want one.
    pub fn successor(&self, dropped: &BTreeSet<GuardStatus>) -> Option<String> {
        let successor = self.others().into_iter().find(|other| {
            let stake = other.stake.lock();
            let is_kept = |guard: &GuardStatus| stake.keeps.iter().any(|kept| kept.includes(guard));
            stake.is_loading || !overlaps(&stake.wants, dropped).iter().all(is_kept)
        });
        successor.map(|other| other.plugin.clone())
    }
}

fn overlaps(some: &BTreeSet<GuardStatus>, others: &BTreeSet<GuardStatus>) -> Vec<GuardStatus> {
    some.iter().flat_map(|one| others.iter().filter_map(|other| one.overlap(other))).collect()
}
