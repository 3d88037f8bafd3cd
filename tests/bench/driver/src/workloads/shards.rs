//! What sharding takes off one replica, and what a move costs an edit.

use std::thread;

use pintle_tests::{
    Value, eventually_within,
    installation::{PLUGIN, condition},
    json,
};

use super::{Stage, converge, go};
use crate::{
    contender::{Programs, Running},
    edits,
    lab::{GROUP, PATIENCE},
    table::{Row, count, percentile},
    usage,
};

const SHARDS: usize = 16;
const REPLICAS: usize = 4;

pub fn run(stage: &Stage) -> Vec<Row> {
    let Stage { lab, plan, .. } = stage;
    let spec = go::spec(&plan.programs.compiled("bench-go.wasm"), go::Way::Reused);
    let busiest = |replicas: usize| {
        let done = converge::prepare(stage);
        // So that the first replica to start does not do the others' work.
        let mut suspended = spec.clone();
        suspended["suspend"] = true.into();
        let running = start(stage, suspended, replicas);
        wait_reason(stage, "Suspended");
        lab.cluster.patch(PLUGIN, "bench", json!({"spec": {"suspend": false}}));
        running[0].wait("every Item has a status", || done.is_finished());
        stage.settle();
        let cpu = running.iter().map(|replica| usage::cpu(replica)).fold(0.0, f64::max);
        lab.verify(&[GROUP], plan.objects);
        stop(running);
        cpu
    };
    let [alone, shared] = stage.repeat(1, || [1, REPLICAS].map(busiest));

    let [wait] = stage.repeat(1, || {
        let mut running =
            start(stage, Programs::spec(&plan.programs.compiled_plugin(0), GROUP), REPLICAS - 1);
        wait_reason(stage, "Running");
        stage.settle();
        let waits = edits::waits(lab, plan.objects, || {
            running.push(replica(stage));
            wait_balanced(&running);
            thread::sleep(plan.editing / 10);
            let leader = running.iter().position(|replica| replica.metric("pintle_leader") == 1.0);
            stop(vec![running.remove(leader.expect("a replica leads"))]);
            wait_balanced(&running);
            thread::sleep(plan.editing / 10);
        });
        lab.verify(&[GROUP], plan.objects);
        stop(running);
        [percentile(&waits, 100)]
    });
    let objects = count(plan.objects);
    vec![
        Row::alone(
            format!("Go plugin on {REPLICAS} replicas, converge {objects}: CPU of the busiest, s"),
            shared,
        )
        .against(alone.median(), "one alone")
        .at_most(0.4),
        Row::alone(format!("A replica joins and the leader stops, over {objects}: longest wait, ms"), wait)
            .against(1000.0, "the budget")
            .at_most(1.0),
    ]
}

fn replica(stage: &Stage) -> Running {
    let host = stage.plan.programs.host(&stage.lab);
    Running::Host(host.arg("--leader-elect").arg(format!("--shards={SHARDS}")).start())
}

/// One alone runs the plugin unsharded.
fn start(stage: &Stage, mut spec: Value, replicas: usize) -> Vec<Running> {
    if replicas > 1 {
        spec["sharding"] = "key".into();
    }
    stage.set_plugin("bench", spec);
    let running: Vec<_> = (0..replicas).map(|_| replica(stage)).collect();
    wait_balanced(&running);
    running
}

fn stop(running: Vec<Running>) {
    running.iter().for_each(|replica| assert!(replica.stop().success()));
}

fn wait_balanced(running: &[Running]) {
    eventually_within(PATIENCE, "the shards are spread evenly", || {
        let shares: Vec<_> =
            running.iter().map(|replica| replica.metric("pintle_shard_owned") as usize).collect();
        shares.iter().sum::<usize>() == SHARDS && shares.iter().all(|share| *share >= SHARDS / running.len())
    });
}

fn wait_reason(stage: &Stage, reason: &str) {
    eventually_within(PATIENCE, reason, || {
        let plugin = stage.lab.cluster.get(PLUGIN, "bench");
        let ready = condition(&plugin, "Ready");
        ready["reason"] == reason && ready["observedGeneration"] == plugin["metadata"]["generation"]
    });
}
