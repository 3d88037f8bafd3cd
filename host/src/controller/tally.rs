use std::collections::HashSet;

use crate::model::{Target, rollout::Figures};

/// How one revision's passes have gone.
#[derive(Default)]
pub struct Tally {
    pub figures: Figures,
    /// Those whose latest pass failed.
    pub failing: HashSet<Target>,
    /// Those that have had no pass since a computed filter declined them, or since they were paused.
    pub declined: HashSet<Target>,
    /// Those that were handed to it and have had no pass since. `None` until it is first given its keys.
    unvisited: Option<HashSet<Target>>,
}

impl Tally {
    /// Notes those that it `gains`, and forgets all others but those that it `keeps`.
    pub fn hand_over(&mut self, gains: Vec<Target>, keeps: impl Fn(&Target) -> bool) {
        self.retain(keeps);
        self.unvisited.get_or_insert_default().extend(gains);
    }

    pub fn retain(&mut self, keeps: impl Fn(&Target) -> bool) {
        [&mut self.failing, &mut self.declined]
            .into_iter()
            .chain(&mut self.unvisited)
            .for_each(|targets| targets.retain(&keeps));
    }

    /// `ran` is false for a key that the plugin's filters leave to others.
    pub fn count(&mut self, target: Target, ran: bool, failed: bool, writes: usize) {
        self.figures.passes += i64::from(ran);
        self.figures.failures += i64::from(failed);
        self.figures.writes += writes as i64;
        self.visit(&target);
        self.declined.remove(&target);
        if failed {
            self.failing.insert(target)
        } else {
            self.failing.remove(&target)
        };
    }

    /// It is neither waited for nor judged.
    pub fn pause(&mut self, target: Target) {
        self.visit(&target);
        self.failing.remove(&target);
        self.declined.insert(target);
    }

    pub fn decline(&mut self, target: Target) {
        if self.visit(&target) {
            self.declined.insert(target);
        }
    }

    /// Whether it is the first visit.
    fn visit(&mut self, target: &Target) -> bool {
        let Some(unvisited) = &mut self.unvisited else { return false };
        let is_first = unvisited.remove(target);
        if is_first && unvisited.is_empty() {
            unvisited.shrink_to_fit();
        }
        is_first
    }

    /// Whether each of those that it was handed, and that are `among` these, has had a pass.
    pub fn has_visited(&self, among: impl FnMut(&Target) -> bool) -> bool {
        self.unvisited.as_ref().is_some_and(|unvisited| !unvisited.iter().any(among))
    }
}
