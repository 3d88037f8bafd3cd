//! The controller-runtime contender, unchanged, as a plugin beside its own process.

use std::path::Path;

use pintle_tests::Value;

use super::{Stage, converge};
use crate::{
    contender::{Contender, Programs},
    lab::GROUP,
    table::{Row, Samples, count},
};

#[derive(Debug, Clone, Copy)]
pub enum Way {
    Reused,
    Fresh,
    Native,
}

pub fn run(stage: &Stage) -> Vec<Row> {
    let (objects, plugin) = (stage.plan.objects, stage.plan.programs.compiled("bench-go.wasm"));
    stage.lab.seed_new(&stage.mould, 0..1);
    stage.set_plugin("bench", spec(&plugin, Way::Fresh));
    let [start] = stage.repeat(1, || {
        let started = stage.settle();
        let _running = stage.start_and_revisit(Contender::Pintle, 1);
        [started.elapsed().as_secs_f64()]
    });

    let (mut cpu, mut memory): ([Samples; 3], [Samples; 3]) = Default::default();
    for round in 0..stage.plan.rounds {
        for way in [Way::Reused, Way::Fresh, Way::Native].into_iter().cycle().skip(round.into()).take(3) {
            stage.set_plugin("bench", spec(&plugin, way));
            let contender =
                if let Way::Native = way { Contender::ControllerRuntime } else { Contender::Pintle };
            let figures = converge::once(stage, contender);
            eprintln!("  {way:?}: {figures:.2?}");
            cpu[way as usize].0.push(figures[1]);
            memory[way as usize].0.push(figures[3]);
        }
    }
    let row = |what, samples: &[Samples; 3], way: Way| {
        let title = format!(
            "Go plugin, {} instances, converge {}: {what}",
            format!("{way:?}").to_lowercase(),
            count(objects)
        );
        Row::new(
            title,
            [samples[way as usize].clone(), Samples::default(), samples[Way::Native as usize].clone()],
        )
    };
    vec![
        row("CPU, s", &cpu, Way::Reused).at_most(1.25),
        row("CPU, s", &cpu, Way::Fresh).at_most(3.0),
        row("peak memory, MiB", &memory, Way::Reused),
        row("peak memory, MiB", &memory, Way::Fresh),
        Row::alone("Go plugin: from a start with a disk cache to the first pass, s", start)
            .against(2.0, "the budget")
            .at_most(1.0),
    ]
}

pub fn spec(plugin: &Path, way: Way) -> Value {
    let mut spec = Programs::spec(plugin, GROUP);
    spec.as_object_mut().expect("a spec is an object").remove("settings");
    spec["limits"]["memory"] = "256Mi".into();
    spec["reuseInstances"] = matches!(way, Way::Reused).into();
    spec
}
