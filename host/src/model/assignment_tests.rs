//! Replicas that each act on a late view of the Leases, with only compare-and-swap between them.

use std::collections::VecDeque;

use fastrand::Rng;

use super::assignment::assign;

/// How many ticks a view can be behind.
const LAG: usize = 3;

#[derive(Clone)]
struct Leases {
    members: Vec<u32>,
    /// The holder and the version of each.
    shards: Vec<(Option<u32>, u64)>,
}

struct Simulation {
    random: Rng,
    now: Leases,
    past: VecDeque<Leases>,
    moves: usize,
}

impl Simulation {
    fn new(seed: u64, shards: usize) -> Self {
        let now = Leases { members: Vec::new(), shards: vec![(None, 0); shards] };
        Self { random: Rng::with_seed(seed), now, past: VecDeque::new(), moves: 0 }
    }

    fn join(&mut self) {
        self.now.members.push(self.random.u32(..));
    }

    /// Its shards are released, or expire, in later ticks.
    fn leave(&mut self) -> usize {
        let gone = self.now.members.swap_remove(self.random.usize(..self.now.members.len()));
        self.share(gone)
    }

    fn share(&self, member: u32) -> usize {
        self.now.shards.iter().filter(|(holder, _)| *holder == Some(member)).count()
    }

    /// Returns whether any replica wanted to change something.
    fn tick(&mut self) -> bool {
        self.past.push_front(self.now.clone());
        self.past.truncate(LAG + 1);
        let plan = |view: &Leases| -> Vec<u32> {
            let holders: Vec<_> = view.shards.iter().map(|(holder, _)| holder.as_ref()).collect();
            assign(&Vec::from_iter(&view.members), &holders).into_iter().copied().collect()
        };
        let (plans, mut is_restless) = (Vec::from_iter(self.past.iter().map(plan)), false);
        for own in self.now.members.clone() {
            let age = self.random.usize(..self.past.len());
            for (shard, due) in plans[age].iter().enumerate() {
                let (seen, version) = self.past[age].shards[shard];
                let wanted = match seen {
                    None if *due == own => Some(own),
                    Some(holder) if holder == own && *due != own => None,
                    _ => continue,
                };
                is_restless = true;
                // A release waits for passes, and a request can fail.
                if self.now.shards[shard].1 == version && self.random.bool() {
                    self.now.shards[shard] = (wanted, version + 1);
                    self.moves += usize::from(wanted.is_some());
                }
            }
        }
        for (holder, version) in &mut self.now.shards {
            if holder.is_some_and(|holder| !self.now.members.contains(&holder)) {
                is_restless = true;
                if self.random.bool() {
                    (*holder, *version) = (None, *version + 1);
                }
            }
        }
        is_restless
    }

    /// Returns how many shards were taken since the last call.
    fn settle(&mut self) -> usize {
        let mut calm = 0;
        let has_settled = (0..100).any(|_| {
            calm = if self.tick() { 0 } else { calm + 1 };
            calm > 2 * LAG
        });
        assert!(has_settled, "shards still move after 100 ticks");
        let shares: Vec<_> = self.now.members.iter().map(|member| self.share(*member)).collect();
        assert_eq!(shares.iter().sum::<usize>(), self.now.shards.len());
        assert!(shares.iter().max().unwrap() - shares.iter().min().unwrap() <= 1, "{shares:?}");
        std::mem::take(&mut self.moves)
    }
}

#[test]
fn a_hundred_replicas_share_1024_shards_evenly_and_one_more_or_less_moves_only_its_own() {
    for seed in 0..3 {
        let mut simulation = Simulation::new(seed, 1024);
        (0..100).for_each(|_| simulation.join());
        assert_eq!(simulation.settle(), 1024);
        simulation.join();
        assert_eq!(simulation.settle(), 10);
        let orphans = simulation.leave();
        assert_eq!(simulation.settle(), orphans);
    }
}

#[test]
fn a_rolling_update_that_never_waits_ends_balanced_and_settled() {
    for (seed, replicas, shards) in [(1, 100, 1024), (2, 7, 16), (3, 20, 5), (4, 3, 1)] {
        let mut simulation = Simulation::new(seed, shards);
        (0..replicas).for_each(|_| simulation.join());
        simulation.settle();
        for _ in 0..100 {
            simulation.join();
            simulation.tick();
            simulation.leave();
            simulation.tick();
        }
        let moves = simulation.settle();
        // Waiting for each step would take two shares a step.
        assert!(moves <= 100 * 3 * shards.div_ceil(replicas), "{moves} moves");
    }
}
