//! From sending an edit until its child's change is seen, at 100 edits a second.

use std::thread;

use pintle_tests::json;

use super::Stage;
use crate::{
    contender::{Contender, Programs},
    edits,
    lab::{GROUP, item},
    table::{Row, percentile},
    usage,
};

const SPINNING: &str = "spinning.bench.pintle.dev";

pub fn run(stage: &Stage) -> Vec<Row> {
    let (lab, plan) = (&stage.lab, stage.plan);
    lab.seed_converged(&stage.mould, 0..plan.objects);
    let edit = || {
        let waits = edits::waits(lab, plan.objects, || thread::sleep(plan.editing));
        lab.verify(&[GROUP], plan.objects);
        [percentile(&waits, 50), percentile(&waits, 99)]
    };
    let [p50, p99] = stage.in_turn(&Contender::ALL, |contender| {
        let _running = stage.start_and_revisit(contender, plan.objects);
        stage.settle();
        edit()
    });

    lab.install(SPINNING);
    for number in 0..16 {
        let mut endless = item(SPINNING, number);
        endless["spec"]["edit"] = json!(-1);
        lab.cluster.create(endless);
    }
    let mut spinner = Programs::spec(&plan.programs.compiled_plugin(1), SPINNING);
    let [_, disturbed] = stage.repeat(1, || {
        spinner["suspend"] = json!(true);
        stage.set_plugin("spinner", spinner.clone());
        let host = stage.start_and_revisit(Contender::Pintle, plan.objects);
        stage.settle();
        spinner["suspend"] = json!(false);
        stage.set_plugin("spinner", spinner.clone());
        let before = usage::cpu(&host);
        host.wait("the neighbour spins", || usage::cpu(&host) > before + 1.0);
        edit()
    });

    let alone = p99[0].median();
    let better = if p99[1].median() < p99[2].median() { &p99[1] } else { &p99[2] };
    let highest = better.0.iter().copied().fold(0.0, f64::max);
    vec![
        Row::new("Edit to write: p50, ms", p50).at_most(1.1),
        Row::new("Edit to write: p99, ms", p99)
            .against(highest, "the top of the better peer's range")
            .at_most(1.0),
        Row::alone("Edit to write beside a spinning plugin: p99, ms", disturbed)
            .against(alone, "alone")
            .at_most(2.0),
    ]
}
