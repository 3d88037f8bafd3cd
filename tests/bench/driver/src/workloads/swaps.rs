//! Whether swapping leaks.

use pintle_tests::installation::PLUGIN;

use super::Stage;
use crate::{
    contender::{Contender, Programs},
    lab::GROUP,
    table::{Row, count},
    usage,
};

/// The host keeps no compiled code but the running revision's, so each is loaded anew at its turn.
const VARIANTS: usize = 10;
/// Every so many swaps bring a digest that the host has not seen, in case it keeps something for each.
const NEW_EVERY: usize = 20;
const OBJECTS: usize = 200;

pub fn run(stage: &Stage) -> Vec<Row> {
    let Stage { lab, plan, .. } = stage;
    lab.seed_converged(&stage.mould, 0..OBJECTS);
    let variants: Vec<_> = (1..=VARIANTS).map(|number| plan.programs.compiled_plugin(number)).collect();
    let [early, late] = stage.repeat(1, || {
        stage.set_plugin("bench", Programs::spec(&plan.programs.compiled_plugin(0), GROUP));
        let host = stage.start_and_revisit(Contender::Pintle, OBJECTS);
        let swap_through = |swaps: std::ops::Range<usize>| {
            for swap in swaps {
                let file = match (swap + 1) % NEW_EVERY {
                    0 => plan.programs.variant(Contender::Pintle, swap + 1),
                    _ => variants[swap % VARIANTS].clone(),
                };
                let plugin = stage.set_plugin("bench", Programs::spec(&file, GROUP));
                host.wait_passes((swap + 2) * OBJECTS);
                host.wait("the swap is in the status", || {
                    lab.cluster.get(PLUGIN, "bench")["status"]["active"]["source"] == plugin["spec"]["source"]
                });
            }
            stage.rest();
            usage::memory(&host)
        };
        let figures = [swap_through(0..10), swap_through(10..plan.swaps)];
        lab.verify(&[GROUP], OBJECTS);
        figures
    });
    vec![
        Row::alone(format!("{} swaps: memory, MiB", count(plan.swaps)), late)
            .against(early.median(), "after ten")
            .at_most(1.05),
    ]
}
