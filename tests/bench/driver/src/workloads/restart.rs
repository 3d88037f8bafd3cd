//! From a cold start until every converged Item has had a pass.

use super::Stage;
use crate::{
    contender::Contender,
    lab::GROUP,
    table::{Row, count},
    usage,
};

/// How many times more objects a large run has.
pub const GROWTH: usize = 10;

pub fn run(stage: &Stage) -> Vec<Row> {
    let (lab, objects) = (&stage.lab, stage.plan.objects * GROWTH);
    lab.seed_converged(&stage.mould, 0..objects);
    // The server is slow at its first full list, which should not count against whoever goes first.
    lab.verify(&[GROUP], objects);
    let writes = lab.writes();
    let [time, memory] = stage.in_turn(&Contender::ALL, |contender| {
        lab.collect_garbage();
        let started = stage.settle();
        let running = stage.start_and_revisit(contender, objects);
        let figures = [started.elapsed().as_secs_f64(), usage::peak_memory(&running)];
        // With no writes, the state is still the one that was verified.
        assert_eq!(lab.writes(), writes, "{} wrote to converged objects", contender.name());
        figures
    });
    let title = |what| format!("Restart over {} Items: {what}", count(objects));
    vec![
        Row::new(title("time, s"), time).at_most(1.0),
        Row::new(title("peak memory, MiB"), memory).at_most(0.5),
    ]
}
