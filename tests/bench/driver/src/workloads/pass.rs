//! One pass that writes nothing, in a fresh instance and as a plain function.

use std::hint::black_box;

use bench_plugin::{Item, decide};
use pintle_sdk::ConfigMap;
use pintle_tests::json;

use super::Stage;
use crate::{
    contender::{Contender, Programs},
    lab::{CHILDREN, GROUP, items},
    table::Row,
};

/// A run is over within a second, in which the speed of a shared machine can halve.
const RUNS_PER_ROUND: usize = 5;

pub fn run(stage: &Stage) -> Vec<Row> {
    let Stage { lab, plan, .. } = stage;
    lab.seed_converged(&stage.mould, 0..plan.objects);
    // One at a time, so that no pass's duration includes another's.
    let mut spec = Programs::spec(&plan.programs.compiled_plugin(0), GROUP);
    spec["limits"]["concurrency"] = json!(1);
    stage.set_plugin("bench", spec);
    let [parents, children] = [&items(GROUP), CHILDREN].map(|collection| {
        let mut texts = Vec::new();
        lab.each(collection, |mut object| {
            object["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
            texts.push(object.to_string());
        });
        texts
    });

    let [sandboxed, native] = stage.repeat(RUNS_PER_ROUND, || {
        stage.settle();
        let host = stage.start_and_revisit(Contender::Pintle, plan.objects);
        let sandboxed = host.metric("pintle_pass_duration_seconds_sum") / host.metric("pintle_passes_total");
        drop(host);
        lab.verify(&[GROUP], plan.objects);

        let started = stage.settle();
        parents.iter().zip(&children).for_each(|(item, child)| native_pass(item, child));
        [sandboxed, started.elapsed().as_secs_f64() / plan.objects as f64].map(|seconds| seconds * 1e6)
    });
    vec![
        Row::alone("One pass that writes nothing, µs", sandboxed)
            .against(native.median(), "a native function that parses the same JSON")
            .at_most(4.0),
    ]
}

/// Parses both objects, decides, and serialises the Item, as it would be to tell whether it has changed.
fn native_pass(item: &str, child: &str) {
    let mut item: Item = serde_json::from_str(item).expect("an Item");
    let child: ConfigMap = serde_json::from_str(child).expect("a ConfigMap");
    assert!(decide(&mut item, Some(&child)).is_none(), "the objects are converged");
    black_box(serde_json::to_vec(&item).expect("an Item is JSON"));
}
