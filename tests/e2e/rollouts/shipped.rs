//! Bad releases of the shipped `server-binding`.

use pintle_tests::installation::{Installation, percentile};
use pintle_tests::sidero::{self, SERVER, SERVER_BINDING, wait_ready};
use pintle_tests::{Cluster, Host, Value, eventually, fixture, json, plugin};

use super::lab::{active, candidate, keys_of};

const BINDINGS: &str = "bindings";

/// Runs the shipped version on twenty accepted Servers, and returns their names.
fn start(cluster: &Cluster, pintle: &Installation) -> (Host, Vec<String>) {
    let names: Vec<_> = (0..20).map(|number| format!("server-{number}")).collect();
    for name in &names {
        let mut server = sidero::server(name);
        server["spec"]["accepted"] = true.into();
        cluster.create(server);
        cluster.create(sidero::metal_machine(name, name));
    }
    let mut rules = sidero::server_binding_rules();
    rules[0]["verbs"] = json!(["get", "list", "watch", "create", "patch", "delete"]);
    let source = json!({"file": pintle.add_file(plugin("server-binding"))});
    pintle.apply(BINDINGS, json!({"source": source, "permissions": {"rules": rules}}));
    let host = pintle.host().start();
    names.iter().for_each(|name| drop(wait_ready(cluster, name, true)));
    (host, names)
}

fn release(pintle: &Installation, fault: &str, rollout: Value) {
    let source = json!({"file": pintle.add_file(fixture("server-binding-v2"))});
    pintle.edit(BINDINGS, json!({"source": source, "settings": {"fault": fault}, "rollout": rollout}));
}

#[test]
fn a_release_that_would_delete_every_binding_is_exposed_by_its_preview() {
    let cluster = sidero::lease();
    let pintle = Installation::on(&cluster);
    let _host = start(&cluster, &pintle);
    let before = cluster.list(SERVER_BINDING);

    release(&pintle, "deletesBindings", json!({"preview": true}));
    let plugin = pintle.wait_message(BINDINGS, "AwaitingApproval", "20 to delete");
    let effects = json!([{"action": "delete", "kind": "ServerBinding", "count": 20}]);
    assert_eq!(plugin["status"]["candidate"]["preview"]["effects"], effects);
    assert_eq!(cluster.list(SERVER_BINDING), before);
}

#[test]
fn a_release_that_traps_is_rolled_back_and_its_writes_stay() {
    let cluster = sidero::lease();
    let pintle = Installation::on(&cluster);
    let (host, names) = start(&cluster, &pintle);
    let old = active(&pintle.wait_running(BINDINGS));
    let inside: Vec<_> = names.iter().filter(|name| percentile(name) < 50).collect();
    for name in names.iter().filter(|name| *name != inside[0]) {
        cluster.patch(SERVER, name, json!({"metadata": {"labels": {"rack": "r1"}}}));
    }

    let log = host.log.since_now();
    release(&pintle, "assumesRack", json!({"steps": [{"percent": 50, "hold": "0s"}]}));
    let plugin = pintle.wait_message(BINDINGS, "RolledBack", "failed on 1 of");
    assert_eq!(active(&plugin), old);
    assert!(log.wait_failed_pass(inside[0])["error"].as_str().unwrap().contains("every Server has a rack"));
    assert!(keys_of(&log, &candidate(&plugin)).iter().all(|key| inside.contains(&key)));

    cluster.delete(SERVER, inside[0]);
    wait_ready(&cluster, inside[0], false);
    eventually("a binding keeps the label that the candidate gave it", || {
        cluster.list(SERVER_BINDING).iter().any(|binding| binding["metadata"]["labels"]["rack"] == "r1")
    });
}
