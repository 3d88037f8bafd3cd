//! The longest that an edit waits while the logic changes, or the leader does. kube-rs elects no leader, and so has no part.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use super::{Stage, restart::GROWTH};
use crate::{
    contender::{Contender, Programs, Running},
    edits,
    lab::GROUP,
    table::{Row, count},
};

/// Beyond those of other workloads, so that the host has yet to compile each.
const FIRST_VARIANT: usize = 1000;
/// Of a failover. Later in the window, the API server collects its garbage, whoever leads.
const BEGINNING: Duration = Duration::from_secs(4);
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
        let waits = waits(stage, few, plan.editing / 3, || match contender {
            Contender::Pintle => {
                let log = leader.log.since_now();
                stage.set_plugin("bench", Programs::spec(&successor, GROUP));
                log.wait_message("plugin started");
                leader.wait_passes(2 * few);
                leader.wait("the queue is empty", || leader.metric("pintle_queue_depth") == 0.0);
                leader
            }
            _ => hand_over(leader, standby(stage, contender, &successor, few), few),
        });
        [longest(&waits, Duration::MAX)]
    });

    lab.seed_converged(&stage.mould, few..many);
    let [beginning, failover, lists] = stage.in_turn(&BOTH, |contender| {
        let program = &stage.programs[contender as usize];
        let leader = replica(stage, contender, program, many);
        leader.wait_passes(many);
        let (standby, mut lists) = (standby(stage, contender, program, many), 0.0);
        let waits = waits(stage, many, plan.editing, || {
            let before = lab.requests(&["LIST"]);
            let leader = hand_over(leader, standby, many);
            lists = lab.requests(&["LIST"]) - before;
            leader
        });
        [longest(&waits, BEGINNING), longest(&waits, Duration::MAX), lists]
    });
    let title = |what: &str| format!("Graceful failover at {}: {what}", count(many));
    vec![
        Row::new(format!("Change the logic over {}: longest wait, ms", count(few)), change).at_most(1.0),
        Row::new(title(&format!("longest wait in the first {} s, ms", BEGINNING.as_secs())), beginning)
            .at_most(1.0),
        Row::new(title(&format!("longest wait in {} s, ms", plan.editing.as_secs())), failover).at_most(1.0),
        Row::new(title("lists"), lists).against(1.0, "one").at_most(0.0),
    ]
}

/// How long after the change began each edit was sent, and its wait. `change` returns the leader that it leaves.
/// Edits go on for all of `window`, or the contender that is done first would meet fewer of the server's own delays.
fn waits(
    stage: &Stage,
    objects: usize,
    window: Duration,
    change: impl FnOnce() -> Running,
) -> Vec<(Duration, f64)> {
    stage.lab.collect_garbage();
    stage.settle();
    let (mut leader, mut began, margin) = (None, Instant::now(), stage.plan.editing / 30);
    let timeline = edits::timeline(&stage.lab, objects, || {
        thread::sleep(margin);
        began = Instant::now();
        leader = Some(change());
        thread::sleep(window.saturating_sub(began.elapsed()).max(margin));
    });
    // A list of ten times as many would take longer than the run.
    if objects == stage.plan.objects {
        stage.lab.verify(&[GROUP], objects);
    }
    assert!(leader.is_some_and(|leader| leader.stop().success()));
    timeline.into_iter().map(|(sent, wait)| (sent.saturating_duration_since(began), wait)).collect()
}

fn longest(waits: &[(Duration, f64)], until: Duration) -> f64 {
    waits.iter().filter(|(sent, _)| *sent < until).map(|(_, wait)| *wait).fold(0.0, f64::max)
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
