//! Which of a plugin's running revisions has which keys.

use std::sync::Arc;

use super::{Revision, Share, wiring::Wiring};
use crate::model::{Key, rollout::in_share};

#[derive(Default, Clone)]
pub struct Routes {
    pub active: Option<Arc<Wiring>>,
    pub candidate: Option<(Arc<Wiring>, u32)>,
    pub share: Share,
}

impl Routes {
    /// `None` for another replica's key, too.
    pub fn of(&self, key: &Key) -> Option<&Arc<Wiring>> {
        self.anywhere(key).filter(|_| self.share.has(key))
    }

    /// The one that has the key, on whichever replica has it.
    pub fn anywhere(&self, key: &Key) -> Option<&Arc<Wiring>> {
        let candidate = self.candidate.as_ref().filter(|(_, percent)| in_share(key, *percent));
        candidate.map(|(wiring, _)| wiring).or(self.active.as_ref())
    }

    pub fn wirings(&self) -> impl Iterator<Item = &Arc<Wiring>> {
        self.active.iter().chain(self.candidate.iter().map(|(wiring, _)| wiring))
    }

    pub fn revisions(&self) -> Vec<Arc<Revision>> {
        self.wirings().map(|wiring| wiring.revision.clone()).collect()
    }

    pub fn percent(&self) -> u32 {
        self.candidate.as_ref().map_or(0, |(_, percent)| *percent)
    }

    /// In percent.
    pub fn share_of(&self, wiring: &Arc<Wiring>) -> u32 {
        let mut shares = self.wirings().zip([100u32.saturating_sub(self.percent()), self.percent()]);
        shares.find(|(other, _)| Arc::ptr_eq(other, wiring)).map_or(0, |(_, share)| share)
    }
}
