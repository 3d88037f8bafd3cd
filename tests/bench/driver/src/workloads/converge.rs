//! From a cold start until every new Item has its child and its status.

use std::{collections::HashSet, thread::JoinHandle};

use super::Stage;
use crate::{
    contender::Contender,
    lab::{GROUP, items},
    table::{Row, count},
    usage,
};

pub fn run(stage: &Stage) -> Vec<Row> {
    let [wall, cpu, writes, _] = stage.in_turn(|contender| once(stage, contender));
    let title = |what| format!("Converge {}: {what}", count(stage.plan.objects));
    vec![
        Row::new(title("wall time, s"), wall).at_most(1.05),
        Row::new(title("CPU, s"), cpu).at_most(1.0),
        Row::new(title("writes per object"), writes),
    ]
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
