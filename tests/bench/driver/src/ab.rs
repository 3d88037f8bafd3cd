//! Two builds side by side, for tuning.
//!
//! A shared machine's speed drifts by a fifth from minute to minute. So both run at the same time, each on an API server
//! of its own, and whatever slows one slows the other.

use std::{sync::Barrier, thread};

use crate::{
    Plan,
    apps::{Apps, OBJECTS_PER_APP},
    contender::Contender,
    table::{Samples, figure},
    usage,
    workloads::{Stage, apps, converge, go, idle},
};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Trial {
    Converge,
    /// The same, not woken by its own writes.
    Quiet,
    Go,
    GoFresh,
    /// A restart over ten times as many Pods and Deployments.
    Apps,
    Idle,
}

impl Trial {
    /// Returns the CPU time and the peak memory.
    fn run(self, stage: &Stage) -> [Samples; 2] {
        let in_go = |way| go::spec(&stage.plan.programs.compiled("bench-go.wasm"), way);
        let spec = match self {
            Self::Converge => converge::spec(stage, false),
            Self::Quiet => converge::spec(stage, true),
            Self::Go => in_go(go::Way::Reused),
            Self::GoFresh => in_go(go::Way::Fresh),
            Self::Apps => return restart(stage),
            Self::Idle => {
                let plugins = idle::install(stage);
                return stage.repeat(1, || idle::once(stage, plugins, true));
            }
        };
        stage.set_plugin("bench", spec);
        stage.repeat(1, || {
            let [_, cpu, _, memory] = converge::once(stage, Contender::Pintle);
            [cpu, memory]
        })
    }
}

fn restart(stage: &Stage) -> [Samples; 2] {
    let mut objects = Apps::new(&stage.lab);
    objects.grow_to(stage.plan.objects * 10 / OBJECTS_PER_APP);
    stage.set_plugin("bench", apps::spec(stage, 16));
    stage.repeat(1, || {
        stage.settle();
        let host = apps::start(stage, Contender::Pintle, &objects);
        stage.settle();
        [usage::cpu(&host), usage::peak_memory(&host)]
    })
}

/// The first plan has the base.
pub fn compare(trial: Trial, plans: &[Plan; 2]) {
    let together = Barrier::new(2);
    let side = |plan| trial.run(&Stage::new(plan, &|| _ = together.wait()));
    let [base, new] = thread::scope(|scope| {
        plans
            .each_ref()
            .map(|plan| scope.spawn(move || side(plan)))
            .map(|side| side.join().expect("both sides run"))
    });
    println!("| {trial:?} | Base | This build | Ratio (range) |\n|---|---|---|---|");
    for ((title, base), new) in ["CPU", "Peak memory"].into_iter().zip(base).zip(new) {
        let ratios = Samples(new.0.iter().zip(&base.0).map(|(new, base)| new / base).collect());
        println!("| {title} | {} | {} | {} |", figure(base.median()), figure(new.median()), ratios.cell());
    }
}
