//! From a cold start until every new Item has its child and its status.

use std::{collections::HashSet, thread::JoinHandle};

use pintle_tests::{Value, installation::PLUGIN, json};

use super::Stage;
use crate::{
    contender::{Contender, Programs},
    lab::{GROUP, items},
    table::{Row, Samples, count},
    usage,
};

pub fn run(stage: &Stage) -> Vec<Row> {
    let mut quiet = Samples::default();
    let [wall, cpu, writes, _] = stage.in_turn(&Contender::ALL, |contender| {
        if contender == Contender::Pintle {
            stage.set_plugin("bench", spec(stage, true));
            quiet.0.push(once(stage, contender)[1]);
            stage.set_plugin("bench", spec(stage, false));
        }
        once(stage, contender)
    });
    let title = |what| format!("Converge {}: {what}", count(stage.plan.objects));
    vec![
        Row::new(title("wall time, s"), wall).at_most(1.05),
        Row::new(title("CPU, s"), cpu.clone()).at_most(1.0),
        Row::new(
            title("CPU with ignoreOwnWrites, peers unchanged, s"),
            [quiet, cpu[1].clone(), cpu[2].clone()],
        )
        .at_most(0.85),
        Row::new(title("writes per object"), writes),
    ]
}

/// The last run's status must not bring its revision back.
pub fn spec(stage: &Stage, ignores_own_writes: bool) -> Value {
    stage.lab.cluster.patch_status(PLUGIN, "bench", json!({"active": null, "previous": null}));
    let mut spec = Programs::spec(&stage.programs[0], GROUP);
    spec["settings"]["ignoresOwnWrites"] = ignores_own_writes.into();
    spec
}

/// Stores new Items. The thread ends when each has a status.
pub fn prepare(stage: &Stage) -> JoinHandle<bool> {
    let (objects, mut done) = (stage.plan.objects, HashSet::new());
    stage.lab.seed_new(&stage.mould, 0..objects);
    stage.lab.watch(&items(GROUP), move |item| {
        done.extend(item.get("status").map(|_| item["metadata"]["name"].clone()));
        done.len() < objects
    })
}

/// Returns the wall time, the CPU time, the writes per object and the peak memory.
pub fn once(stage: &Stage, contender: Contender) -> [f64; 4] {
    let (lab, objects) = (&stage.lab, stage.plan.objects);
    let watch = prepare(stage);
    let (writes, started) = (lab.writes(), stage.settle());
    let running = stage.start(contender, objects);
    running.wait("every Item has a status", || watch.is_finished());
    let wall = started.elapsed();
    assert!(watch.join().is_ok_and(|saw_all| saw_all), "the watch ended early");
    // The passes that its own writes have woken are part of the cost.
    stage.settle();
    let writes = (lab.writes() - writes) / objects as f64;
    let figures = [wall.as_secs_f64(), usage::cpu(&running), writes, usage::peak_memory(&running)];
    drop(running);
    lab.verify(&[GROUP], objects);
    figures
}
