//! Many controllers, a kind each, that all cache the same ConfigMaps.

use pintle_tests::installation::PLUGIN;

use super::Stage;
use crate::{
    contender::{Contender, Programs},
    table::Row,
    usage,
};

const ITEMS_EACH: usize = 20;

pub fn run(stage: &Stage) -> Vec<Row> {
    let Stage { lab, plan, .. } = stage;
    lab.cluster.delete(PLUGIN, "bench");
    let groups: Vec<_> = (0..plan.controllers).map(|number| format!("g{number}.bench.pintle.dev")).collect();
    let (groups, objects) =
        (groups.iter().map(String::as_str).collect::<Vec<_>>(), groups.len() * ITEMS_EACH);
    for (number, group) in groups.iter().enumerate() {
        lab.seed_converged(&lab.install(group), number * ITEMS_EACH..(number + 1) * ITEMS_EACH);
        stage.set_plugin(
            &format!("bench-{number}"),
            Programs::spec(&plan.programs.compiled_plugin(number), group),
        );
    }

    let [memory] = stage.in_turn(|contender| {
        let start_peer = |(number, group)| {
            let peer = plan.programs.peer(lab, &plan.programs.variant(contender, number), group, ITEMS_EACH);
            peer.wait_passes(ITEMS_EACH);
            peer
        };
        let running = match contender {
            Contender::Pintle => vec![stage.start_and_revisit(contender, objects)],
            _ => groups.iter().copied().enumerate().map(start_peer).collect(),
        };
        stage.rest();
        lab.verify(&groups, objects);
        [running.iter().map(|process| usage::memory(process)).sum()]
    });
    let go = memory[Contender::ControllerRuntime as usize].median();
    vec![
        Row::new(format!("{} controllers: memory, MiB", groups.len()), memory)
            .against(go, "controller-runtime")
            .at_most(0.1),
    ]
}
