//! The longest that an edit waits while the logic changes, or the leader does. kube-rs elects no leader, and so has no part.

use std::{path::Path, thread};

use super::{Stage, restart::GROWTH};
use crate::{
    contender::{Contender, Programs, Running},
    edits,
    lab::GROUP,
    table::{Row, count, percentile},
};

/// Beyond those of other workloads, so that the host has yet to compile each.
const FIRST_VARIANT: usize = 1000;
const BOTH: [Contender; 2] = [Contender::Pintle, Contender::ControllerRuntime];

pub fn run(stage: &Stage) -> Vec<Row> {
    let Stage { lab, plan, .. } = stage;
    let (few, many) = (plan.objects, plan.objects * GROWTH);
    lab.seed_converged(&stage.mould, 0..few);
    let mut variants = FIRST_VARIANT..;
    let [change] = stage.in_turn(&BOTH, |contender| {
        let successor = plan.programs.variant(contender, variants.next().expect("numbers never end"));
        let leader = replica(stage, contender, &stage.programs[contender as usize], few);
        leader.wait_passes(few);
        [longest_wait(stage, few, || match contender {
            Contender::Pintle => {
                let log = leader.log.since_now();
                stage.set_plugin("bench", Programs::spec(&successor, GROUP));
                log.wait_message("plugin started");
                leader.wait_passes(2 * few);
                leader.wait("the queue is empty", || leader.metric("pintle_queue_depth") == 0.0);
                leader
            }
            _ => hand_over(leader, standby(stage, contender, &successor, few), few),
        })]
    });

    lab.seed_converged(&stage.mould, few..many);
    let [failover, lists] = stage.in_turn(&BOTH, |contender| {
        let program = &stage.programs[contender as usize];
        let leader = replica(stage, contender, program, many);
        leader.wait_passes(many);
        let (standby, mut lists) = (standby(stage, contender, program, many), 0.0);
        let wait = longest_wait(stage, many, || {
            let before = lab.requests(&["LIST"]);
            let leader = hand_over(leader, standby, many);
            lists = lab.requests(&["LIST"]) - before;
            leader
        });
        [wait, lists]
    });
    vec![
        Row::new(format!("Change the logic over {}: longest wait, ms", count(few)), change).at_most(1.0),
        Row::new(format!("Graceful failover at {}: longest wait, ms", count(many)), failover).at_most(1.0),
        Row::new(format!("Graceful failover at {}: lists", count(many)), lists)
            .against(1.0, "one")
            .at_most(0.0),
    ]
}

/// `change` returns the leader that it leaves.
fn longest_wait(stage: &Stage, objects: usize, change: impl FnOnce() -> Running) -> f64 {
    stage.lab.collect_garbage();
    stage.settle();
    let mut leader = None;
    let waits = edits::waits(&stage.lab, objects, || {
        thread::sleep(stage.plan.editing / 30);
        leader = Some(change());
        thread::sleep(stage.plan.editing / 30);
    });
    // A list of ten times as many would take longer than the run.
    if objects == stage.plan.objects {
        stage.lab.verify(&[GROUP], objects);
    }
    assert!(leader.is_some_and(|leader| leader.stop().success()));
    percentile(&waits, 100)
}

fn replica(stage: &Stage, contender: Contender, program: &Path, objects: usize) -> Running {
    let Stage { lab, plan, .. } = stage;
    match contender {
        Contender::Pintle => Running::Host(plan.programs.host(lab).arg("--leader-elect").spawn()),
        _ => Programs::peer(lab, program, GROUP, objects, "bench"),
    }
}

fn standby(stage: &Stage, contender: Contender, program: &Path, objects: usize) -> Running {
    let standby = replica(stage, contender, program, objects);
    let message = if contender == Contender::Pintle { "plugin started" } else { "warm" };
    standby.wait("the standby is warm", || standby.log.count_message(message) > 0);
    standby
}

fn hand_over(leader: Running, standby: Running, objects: usize) -> Running {
    assert!(leader.stop().success());
    standby.wait_passes(objects);
    standby
}
