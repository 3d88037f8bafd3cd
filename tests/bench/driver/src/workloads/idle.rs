//! A host whose plugins have nothing to do.

use std::thread;

use pintle_tests::{installation::PLUGIN, json};

use super::Stage;
use crate::{
    contender::{Programs, Running},
    lab::GROUP,
    table::Row,
    usage,
};

pub fn run(stage: &Stage) -> Vec<Row> {
    let plugins = install(stage);
    let [elected, alone] =
        stage.repeat(1, || [true, false].map(|is_elected| once(stage, plugins, is_elected)[0]));
    let row = |how: &str, samples| {
        Row::alone(format!("{plugins} idle Plugins{how}: CPU, % of a core"), samples)
            .against(0.5, "the budget")
    };
    vec![row("", elected).at_most(1.0), row(", without leader election", alone).at_most(1.0)]
}

/// Each has a namespace, and so two watches, of its own. Returns how many there are.
pub fn install(stage: &Stage) -> usize {
    let Stage { lab, plan, .. } = stage;
    lab.cluster.delete(PLUGIN, "bench");
    let mut spec = Programs::spec(&plan.programs.compiled_plugin(0), GROUP);
    for number in 0..2 * plan.controllers {
        spec["permissions"]["namespaces"] =
            json!([lab.cluster.namespace(&format!("tenant-{number}")).name()]);
        stage.set_plugin(&format!("idle-{number}"), spec.clone());
    }
    2 * plan.controllers
}

/// Returns the percentage of a core, and the peak memory.
pub fn once(stage: &Stage, plugins: usize, is_elected: bool) -> [f64; 2] {
    let host = stage.plan.programs.host(&stage.lab);
    let host = Running::Host(if is_elected { host.arg("--leader-elect") } else { host }.spawn());
    host.wait("every plugin runs", || host.metric("pintle_plugin_ready") == plugins as f64);
    // A start is followed by a review of each plugin's rights.
    thread::sleep(stage.plan.settling / 2);
    // A whole minute, so that it has one more of those, and of discovery.
    let (before, period) = (usage::cpu(&host), stage.plan.editing * 2);
    thread::sleep(period);
    let percent = (usage::cpu(&host) - before) / period.as_secs_f64() * 100.0;
    let memory = usage::peak_memory(&host);
    assert!(host.stop().success());
    [percent, memory]
}
