//! From a cold start until every converged Item has had a pass.

use super::Stage;
use crate::{
    contender::Contender,
    lab::GROUP,
    table::{Row, Samples, count},
    usage::{self, MIB},
};

const GROWTH: usize = 10;

struct Figures {
    time: [Samples; 3],
    memory: [Samples; 3],
    /// In MiB, as the host counts it.
    cached_json: f64,
}

pub fn run(stage: &Stage) -> Vec<Row> {
    let (few, many) = (stage.plan.objects, stage.plan.objects * GROWTH);
    stage.lab.seed_converged(&stage.mould, 0..few);
    let small = measure(stage, few);
    stage.lab.seed_converged(&stage.mould, few..many);
    let large = measure(stage, many);

    let title = |objects, what| format!("Restart over {}: {what}", count(objects));
    let budget = |objects, figures: &Figures| {
        Row::alone(title(objects, "peak memory, MiB"), figures.memory[0].clone())
            .against(50.0 + 2.0 * figures.cached_json, "50 MiB + 2 × JSON")
            .at_most(1.0)
    };
    let growth = |what, small: &Samples, large: &Samples| {
        Row::alone(title(many, what), large.clone())
            .against(small.median(), &format!("that over {}", count(few)))
            .at_most(GROWTH as f64)
    };
    vec![
        Row::new(title(few, "time, s"), small.time.clone()).at_most(1.0),
        Row::new(title(few, "peak memory, MiB"), small.memory.clone()),
        budget(few, &small),
        Row::new(title(many, "time, s"), large.time.clone()).at_most(1.0),
        growth("time, s", &small.time[0], &large.time[0]),
        Row::new(title(many, "peak memory, MiB"), large.memory.clone()).at_most(0.5),
        budget(many, &large),
        growth("peak memory, MiB", &small.memory[0], &large.memory[0]),
    ]
}

fn measure(stage: &Stage, objects: usize) -> Figures {
    // The server is slow at its first full list, which should not count against whoever goes first.
    stage.lab.verify(&[GROUP], objects);
    let (writes, mut cached_json) = (stage.lab.writes(), 0.0);
    let [time, memory] = stage.in_turn(|contender| {
        stage.lab.collect_garbage();
        let started = stage.settle();
        let running = stage.start_and_revisit(contender, objects);
        let figures = [started.elapsed().as_secs_f64(), usage::peak_memory(&running)];
        if contender == Contender::Pintle {
            cached_json = running.metric("pintle_watch_bytes") / MIB;
        }
        // With no writes, the state is still the one that was verified.
        assert_eq!(stage.lab.writes(), writes, "{} wrote to converged objects", contender.name());
        figures
    });
    Figures { time, memory, cached_json }
}
