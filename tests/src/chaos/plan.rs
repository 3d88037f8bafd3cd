//! What happens in which order. The seed decides that, and not how it interleaves with the host's work.

use std::time::Duration;

use fastrand::Rng;

use super::{
    faults::Fault,
    replicas::{Profile, Setup},
    rollouts::Rollout,
};

/// A move of the rollout, a fault, and then a wait until everything has converged.
pub struct Episode {
    pub rollout: Rollout,
    /// Between the move and the fault.
    pub lead_in: Duration,
    pub fault: Fault,
}

/// One leader lives through all of these, so whatever it leaks adds up.
const WITH_ONE_LEADER: [Fault; 4] = [Fault::Outage, Fault::ServerRestart, Fault::Stall, Fault::KillStandby];

/// These need a Lease that can be waited out, or the proxy.
const WITH_FAILOVERS: [Fault; 6] = [
    Fault::KillLeader,
    Fault::FreezeLeader,
    Fault::CutOffFromLease,
    Fault::OutageBeyondLease,
    Fault::LostReplies,
    Fault::Compaction,
];

const WITH_SHARDS: [Fault; 5] =
    [Fault::ServerRestart, Fault::Stall, Fault::KillStandby, Fault::FreezeStandby, Fault::CutOffStandby];

/// Each round has every fault and every kind of rollout.
pub fn episodes(seed: u64, rounds: u64, setup: Setup) -> Vec<Episode> {
    let mut random = Rng::with_seed(seed);
    let mut faults = Vec::new();
    for round in 0..rounds {
        if setup.shards.is_some() {
            faults.push(Fault::Join);
            faults.extend(shuffled(WITH_SHARDS, &mut random));
            faults.extend([Fault::Leave, Fault::Reshard(if round % 2 == 0 { 5 } else { 8 })]);
            faults.extend(shuffled(WITH_FAILOVERS, &mut random));
            continue;
        }
        faults.extend((round > 0).then_some(Fault::RollingUpdate(Profile::Patient)));
        faults.extend(shuffled(WITH_ONE_LEADER, &mut random));
        faults.push(Fault::RollingUpdate(Profile::Hasty));
        faults.extend(shuffled(WITH_FAILOVERS, &mut random));
    }

    let mut moves = Vec::new();
    while moves.len() < faults.len() {
        let [good, bad] = [false, true].map(|bad| Rollout::Canary { bad, percent: random.u32(20..=50) });
        let rollouts = [&[Rollout::Swap][..], &[good, Rollout::Promote], &[bad, Rollout::RollBack]];
        moves.extend(shuffled(rollouts, &mut random).concat());
    }

    let episode = |(rollout, fault)| {
        // A swap is over in a moment, and the fault is to meet it.
        let lead_in = random.u64(if rollout == Rollout::Swap { 0..1000 } else { 1000..3000 });
        Episode { rollout, lead_in: Duration::from_millis(lead_in), fault }
    };
    moves.into_iter().zip(faults).map(episode).collect()
}

fn shuffled<T, const N: usize>(mut items: [T; N], random: &mut Rng) -> [T; N] {
    random.shuffle(&mut items);
    items
}
