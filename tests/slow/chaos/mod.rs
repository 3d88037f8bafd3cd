//! The long, seeded runs of [`pintle_tests::chaos`].

mod oracle_tests;
mod writers_tests;

use std::env::{self, VarError};
use std::io::Write;
use std::time::Instant;

use pintle_tests::chaos::{Lab, Setup, plan};

#[test]
fn nothing_is_lost_through_faults_and_rollouts() {
    run(Setup::STANDBY);
}

#[test]
fn nothing_is_lost_through_faults_and_rollouts_with_shards() {
    run(Setup::SHARDED);
}

fn run(setup: Setup) {
    let (seed, rounds) = (number("PINTLE_CHAOS_SEED", 1), number("PINTLE_CHAOS_ROUNDS", 1));
    assert!(rounds > 0, "PINTLE_CHAOS_ROUNDS must be at least 1");
    let started = Instant::now();
    // Past the test runner's capture, so that a run that passes or hangs shows its seed too.
    let say = |text: String| {
        writeln!(std::io::stderr(), "chaos {:>4}s  {text}", started.elapsed().as_secs()).expect("print");
    };
    say(format!("PINTLE_CHAOS_SEED={seed} PINTLE_CHAOS_ROUNDS={rounds}"));

    let mut lab = Lab::start(seed, setup);
    for episode in plan::episodes(seed, rounds, setup) {
        say(format!("{:?}, then {:?}", episode.rollout, episode.fault));
        episode.rollout.carry_out(&mut lab);
        lab.work_for(episode.lead_in);
        episode.fault.inject(&mut lab);
        say(format!("  settled: {}", lab.settle()));
    }
    say(lab.finish());
}

fn number(variable: &str, default: u64) -> u64 {
    match env::var(variable) {
        Err(VarError::NotPresent) => default,
        text => {
            text.ok().and_then(|text| text.parse().ok()).unwrap_or_else(|| panic!("{variable} is no number"))
        }
    }
}
