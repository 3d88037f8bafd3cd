use std::collections::HashSet;

use crate::model::{Key, rollout::Figures};

/// How one revision's passes have gone.
#[derive(Default)]
pub struct Tally {
    pub figures: Figures,
    /// The keys whose latest pass failed.
    pub failing: HashSet<Key>,
    /// The keys that were handed to it and have had no pass since. `None` until it is first given its keys.
    unvisited: Option<HashSet<Key>>,
}

impl Tally {
    /// Notes the keys that it `gains`, and forgets all others but those that it `keeps`.
    pub fn hand_over(&mut self, gains: &[Key], keeps: impl Fn(&Key) -> bool) {
        self.failing.retain(&keeps);
        let unvisited = self.unvisited.get_or_insert_default();
        unvisited.retain(&keeps);
        unvisited.extend(gains.iter().cloned());
    }

    pub fn forget_absent(&mut self, exists: impl Fn(&Key) -> bool) {
        self.failing.retain(&exists);
        self.unvisited.iter_mut().for_each(|unvisited| unvisited.retain(&exists));
    }

    /// `ran` is false for a key that the plugin's filters leave to others.
    pub fn count(&mut self, key: &Key, ran: bool, failed: bool, writes: usize) {
        self.figures.passes += i64::from(ran);
        self.figures.failures += i64::from(failed);
        self.figures.writes += writes as i64;
        if failed {
            self.failing.insert(key.clone())
        } else {
            self.failing.remove(key)
        };
        if let Some(unvisited) = &mut self.unvisited
            && unvisited.remove(key)
            && unvisited.is_empty()
        {
            unvisited.shrink_to_fit();
        }
    }

    /// Whether each of the keys that it was handed, and that are `among` these, has had a pass.
    pub fn has_visited(&self, among: impl FnMut(&Key) -> bool) -> bool {
        self.unvisited.as_ref().is_some_and(|unvisited| !unvisited.iter().any(among))
    }
}
