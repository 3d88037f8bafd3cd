//! A kind whose objects are too large for a list's usual page.

use pintle_tests::installation::Installation;
use pintle_tests::{Cluster, fixture, json};

#[test]
fn a_kind_with_hundreds_of_objects_of_a_megabyte_syncs() {
    const COUNT: usize = 270;
    let cluster = Cluster::start();
    let (installation, lab) = (Installation::on(&cluster), cluster.fresh_namespace());
    let data = json!({"text": "x".repeat(1_000_000)});
    for number in 0..COUNT {
        let metadata = json!({"name": format!("c{number}")});
        lab.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}));
    }
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "watch"]}]);
    let manifest =
        json!({"kind": {"apiVersion": "v1", "kind": "ConfigMap"}, "permissions": {"rules": rules}});
    let host = installation.host().start();

    installation.apply(
        "p",
        json!({
            "source": {"file": installation.add_file(fixture("rogue"))},
            "settings": {"manifest": manifest},
            "permissions": {"namespaces": [lab.name()], "rules": rules},
        }),
    );

    installation.wait_running("p");
    let metrics = host.get("/metrics").body;
    let cached =
        metrics.lines().find(|line| line.starts_with("pintle_watch_objects") && line.contains("configmaps"));
    assert!(cached.is_some_and(|line| line.ends_with(&format!(" {COUNT}"))), "{cached:?}");
}
