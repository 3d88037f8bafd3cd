//! Many controllers, a kind each, that all cache the same ConfigMaps.

use pintle_tests::installation::PLUGIN;

use super::Stage;
use crate::{
    contender::{Contender, Programs, Running},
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

    let [apart, together] = stage.in_turn(&Contender::ALL, |contender| {
        let memory = |running: Vec<Running>| {
            stage.rest();
            lab.verify(&groups, objects);
            running.iter().map(|process| usage::memory(process)).sum()
        };
        let together = stage.start_for(contender, &groups.join(","), objects);
        together.wait_passes(objects);
        let together = memory(vec![together]);
        let start_peer = |(number, group)| {
            let peer = Programs::peer(lab, &plan.programs.variant(contender, number), group, ITEMS_EACH, "");
            peer.wait_passes(ITEMS_EACH);
            peer
        };
        match contender {
            Contender::Pintle => [together; 2],
            _ => [memory(groups.iter().copied().enumerate().map(start_peer).collect()), together],
        }
    });
    let title = |how| format!("{} controllers, the peers' {how}: memory, MiB", groups.len());
    let go = apart[Contender::ControllerRuntime as usize].median();
    vec![
        Row::new(title("in a process each"), apart).against(go, "controller-runtime").at_most(0.1),
        Row::new(title("in one process"), together),
    ]
}
