//! What is measured. Each workload has an API server of its own, on which the contenders take turns.

mod admission;
pub mod apps;
mod change;
pub mod converge;
pub mod go;
pub mod idle;
mod latency;
mod many;
mod pass;
mod restart;
mod shards;
mod swaps;

use std::{array, path::PathBuf, thread, time::Instant};

use pintle_tests::{Value, installation::Installation, json};

use crate::{
    Plan,
    contender::{Contender, Programs, Running},
    lab::{GROUP, Lab, Mould},
    table::{Row, Samples},
    usage,
};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Workload {
    Converge,
    Restart,
    Apps,
    Latency,
    Many,
    Change,
    Pass,
    Idle,
    Swaps,
    Admission,
    Go,
    Shards,
}

impl Workload {
    pub fn run(self, plan: &Plan) -> Vec<Row> {
        eprintln!("{self:?}");
        let stage = &Stage::new(plan, &|| ());
        match self {
            Self::Converge => converge::run(stage),
            Self::Restart => restart::run(stage),
            Self::Apps => apps::run(stage),
            Self::Idle => idle::run(stage),
            Self::Latency => latency::run(stage),
            Self::Many => many::run(stage),
            Self::Change => change::run(stage),
            Self::Pass => pass::run(stage),
            Self::Swaps => swaps::run(stage),
            Self::Admission => admission::run(stage),
            Self::Go => go::run(stage),
            Self::Shards => shards::run(stage),
        }
    }
}

/// A cluster with the Item CRD, and the Plugin `bench` for it.
pub struct Stage<'a> {
    pub plan: &'a Plan,
    pub lab: Lab,
    mould: Mould,
    programs: [PathBuf; 3],
    /// Waits for the other side of a comparison.
    meet: &'a dyn Fn(),
}

impl<'a> Stage<'a> {
    pub fn new(plan: &'a Plan, meet: &'a dyn Fn()) -> Self {
        let lab = Lab::start();
        Installation::on(&lab.cluster);
        let programs = Contender::ALL.map(|contender| plan.programs.variant(contender, 0));
        let stage = Self { plan, mould: lab.install(GROUP), lab, programs, meet };
        stage.set_plugin("bench", Programs::spec(&plan.programs.compiled_plugin(0), GROUP));
        stage
    }

    pub fn set_plugin(&self, name: &str, spec: Value) -> Value {
        let plugin = json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": name}, "spec": spec});
        self.lab.cluster.apply(plugin)
    }

    fn start(&self, contender: Contender, objects: usize) -> Running {
        self.start_for(contender, GROUP, objects)
    }

    /// `groups` is for a peer, and says which controllers it runs.
    fn start_for(&self, contender: Contender, groups: &str, objects: usize) -> Running {
        let programs = &self.plan.programs;
        match contender {
            Contender::Pintle => Running::Host(programs.host(&self.lab).spawn()),
            peer => Programs::peer(&self.lab, &self.programs[peer as usize], groups, objects, ""),
        }
    }

    /// Starts a contender, and waits until it has been over every object.
    fn start_and_revisit(&self, contender: Contender, objects: usize) -> Running {
        let running = self.start(contender, objects);
        running.wait_passes(objects);
        running
    }

    /// Waits for a quiet machine, and returns that moment.
    pub fn settle(&self) -> Instant {
        (self.meet)();
        usage::wait_until_quiet(self.plan.settling);
        (self.meet)();
        Instant::now()
    }

    /// Waits until memory is at rest. An idle thread keeps what it freed until it ends, after ten seconds.
    fn rest(&self) {
        self.settle();
        thread::sleep(self.plan.settling.mul_f64(1.5));
    }

    /// Runs each contender once a round, a different one first each time. Returns samples for each of the
    /// figures that a run gives.
    fn in_turn<const N: usize>(
        &self,
        contenders: &[Contender],
        mut run: impl FnMut(Contender) -> [f64; N],
    ) -> [[Samples; 3]; N] {
        let mut samples: [[Samples; 3]; N] = array::from_fn(|_| Default::default());
        for round in 0..self.plan.rounds {
            for contender in contenders.iter().copied().cycle().skip(round.into()).take(contenders.len()) {
                let figures = run(contender);
                eprintln!("  {}: {figures:.2?}", contender.name());
                samples
                    .iter_mut()
                    .zip(figures)
                    .for_each(|(row, figure)| row[contender as usize].0.push(figure));
            }
        }
        samples
    }

    /// The same for Pintle alone.
    pub fn repeat<const N: usize>(
        &self,
        per_round: usize,
        mut run: impl FnMut() -> [f64; N],
    ) -> [Samples; N] {
        let rounds = (0..per_round * usize::from(self.plan.rounds))
            .map(|_| run())
            .inspect(|figures| eprintln!("  Pintle: {figures:.2?}"));
        let rounds: Vec<_> = rounds.collect();
        array::from_fn(|figure| Samples(rounds.iter().map(|round| round[figure]).collect()))
    }
}
