//! A host and an API server that die in the middle of their work.

use std::collections::BTreeSet;

use pintle_tests::{Api, Cluster, Value, eventually, json};

use super::{bench::*, script::*};

const WIDGETS: usize = 500;
/// A Widget is deleted this many creations after its own, at most.
const LONGEST_LIFE: usize = 200;

/// The Widgets that lack a finalizer or a child or are still going, and the children that no Widget reports.
fn loose_ends(lab: &Api) -> Vec<String> {
    let (mut widgets, mut children) = (lab.list(WIDGET), lab.list(CONFIG_MAP));
    widgets.retain(|widget| {
        let is_its = |child: &mut Value| {
            child["metadata"]["name"] == widget["status"]["child"]
                && child["metadata"]["ownerReferences"][0]["uid"] == widget["metadata"]["uid"]
        };
        let has_child = children.extract_if(.., is_its).count() == 1;
        !has_child || finalizers(widget).is_empty() || widget["metadata"]["deletionTimestamp"].is_string()
    });
    widgets
        .iter()
        .chain(&children)
        .map(|object| format!("{} {}", object["kind"], object["metadata"]["name"]))
        .collect()
}

/// Without a precondition, the server can overlook a finalizer that is added while it deletes.
fn delete_at_its_version(lab: &Api, name: &str) {
    eventually("the delete is accepted", || {
        let version = &lab.get(WIDGET, name)["metadata"]["resourceVersion"];
        let options = json!({"preconditions": {"resourceVersion": version}});
        lab.request("DELETE", &lab.path(WIDGET, name), options).status == 200
    });
}

#[test]
fn five_hundred_creations_and_deletions_converge_through_kills_and_a_server_restart() {
    let seed = fastrand::u64(..);
    println!("seed {seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let mut cluster = Cluster::start();
    cluster.apply_crds(crds());
    let mut bench = Plan::on(&cluster).concurrent_plugin("widget", owning_children(), 16).start();

    // Each is a time, a Widget, and whether to create it. Some are deleted before their first pass ends.
    let mut actions = Vec::new();
    for number in 0..WIDGETS {
        let life = random.usize(..LONGEST_LIFE) >> random.usize(..8);
        actions.extend([(2 * number, number, true), (2 * (number + life) + 1, number, false)]);
    }
    actions.sort_unstable();
    let kills: BTreeSet<_> = (0..8).map(|_| random.usize(..actions.len())).collect();

    for (step, (_, number, is_creation)) in actions.into_iter().enumerate() {
        let name = format!("w{number}");
        match is_creation {
            true => drop(bench.create(widget(&name, json!({"child": true, "finalizer": true})))),
            false => delete_at_its_version(&bench, &name),
        }
        if kills.contains(&step) {
            bench.host.kill();
            // No host can know of a create that is stored only after it has listed.
            bench.proxy.wait_writes_answered();
            bench.host = bench.builder.start();
        }
        if step == WIDGETS {
            cluster.restart_api_server();
        }
        // Clean-up would hide a duplicate, so look while many Widgets are alive.
        if step % 200 == 199 {
            eventually("every Widget has exactly one child", || {
                let loose = loose_ends(&bench);
                println!("after step {step}, {} loose ends, such as {:?}", loose.len(), loose.first());
                loose.is_empty()
            });
        }
    }
    assert_eq!((bench.list(WIDGET), bench.list(CONFIG_MAP)), (vec![], vec![]));
}
