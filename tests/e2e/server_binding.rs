//! The port of Sidero's ServerBinding controller, under a host that holds only the RBAC it should need.

use pintle_tests::sidero::{
    self, LAB, METAL_MACHINE, SERVER, SERVER_BINDING, metal_machine, server, server_binding, wait_ready,
};
use pintle_tests::{Cluster, Host, HostBuilder, Proxy, Request, Value, eventually, json, plugin};

fn controller(cluster: &Cluster) -> HostBuilder {
    let account = cluster.account_with_rules(sidero::server_binding_rules());
    Host::on(cluster).kubeconfig(account).file(plugin("server-binding"))
}

/// The MetalMachine `m1`, which names the Server `s1`.
fn labelled_machine() -> Value {
    let mut machine = metal_machine("m1", "s1");
    machine["metadata"]["labels"] = json!({"a": "b", "cluster.x-k8s.io/cluster-name": "c1"});
    machine["metadata"]["annotations"] = json!({"note": "not for the binding"});
    machine
}

fn machine_of_class_small() -> Value {
    let mut machine = labelled_machine();
    machine["spec"]["serverClassRef"] = json!({"apiVersion": "metal.sidero.dev/v1alpha1", "kind": "ServerClass", "name": "small", "uid": "u1"});
    machine
}

/// The binding `s1`, ready, with a condition that belongs to another writer.
fn ready_binding() -> Value {
    let mut binding = server_binding("s1", "m1");
    let condition =
        json!({"type": "Installed", "status": "True", "lastTransitionTime": "2024-01-01T00:00:00Z"});
    binding["status"] = json!({"ready": true, "conditions": [condition]});
    binding
}

/// The binding that the controller makes for `server` and `machine`, which appear while it runs.
fn restored_binding(server: Value, machine: Value) -> Value {
    let cluster = sidero::lease();
    let _host = controller(&cluster).start();
    cluster.create(server);
    cluster.create(machine);
    wait_ready(&cluster, "s1", true)
}

#[track_caller]
fn assert_binds(binding: &Value, machine: &Value) {
    let Value::Object(metadata) = &machine["metadata"] else { panic!("{machine} has no metadata") };
    let reference =
        json!({"kind": "MetalMachine", "namespace": LAB, "name": metadata["name"], "uid": metadata["uid"]});
    assert_eq!(binding["spec"], json!({"metalMachineRef": reference}));
    assert_eq!(binding["metadata"]["labels"], machine["metadata"]["labels"]);
}

#[test]
fn scenario_01_a_binding_whose_server_exists_turns_ready() {
    let cluster = sidero::lease();
    let _host = controller(&cluster).start();
    cluster.create(server("s1"));
    cluster.create(server_binding("s1", "m1"));

    assert_eq!(wait_ready(&cluster, "s1", true)["status"], json!({"ready": true}));
}

#[test]
fn scenario_02_a_binding_without_a_server_turns_unready_and_keeps_the_rest() {
    let cluster = sidero::lease();
    let before = cluster.create_with_status(ready_binding());
    let _host = controller(&cluster).start();

    let after = wait_ready(&cluster, "s1", false);
    assert_eq!(after["status"], json!({"ready": false, "conditions": before["status"]["conditions"]}));
    assert_eq!(after["spec"], before["spec"]);
}

#[test]
fn scenario_03_ready_follows_the_server_with_no_other_trigger() {
    let cluster = sidero::lease();
    let before = cluster.create_with_status(ready_binding());
    let _host = controller(&cluster).start();
    wait_ready(&cluster, "s1", false);

    cluster.create(server("s1"));
    wait_ready(&cluster, "s1", true);

    cluster.delete(SERVER, "s1");
    assert_eq!(wait_ready(&cluster, "s1", false)["status"]["conditions"], before["status"]["conditions"]);
}

#[test]
fn scenario_04_a_missing_binding_is_restored_from_its_metal_machine() {
    let cluster = sidero::lease();
    cluster.create(server("s1"));
    let machine = cluster.create(labelled_machine());
    let _host = controller(&cluster).start();

    let binding = wait_ready(&cluster, "s1", true);
    assert_binds(&binding, &machine);
    for field in ["annotations", "ownerReferences", "finalizers"] {
        assert_eq!(binding["metadata"][field], Value::Null, "metadata.{field}");
    }
}

#[test]
fn scenario_05_the_server_class_is_copied_from_the_metal_machine() {
    let binding = restored_binding(server("s1"), machine_of_class_small());

    assert_eq!(binding["spec"]["serverClassRef"], machine_of_class_small()["spec"]["serverClassRef"]);
}

#[test]
fn scenario_06_the_last_server_class_that_owns_the_server_wins() {
    let owner = |kind, name| json!({"apiVersion": SERVER.0, "kind": kind, "name": name, "uid": name});
    let mut owned = server("s1");
    owned["metadata"]["ownerReferences"] =
        json!([owner("ServerClass", "first"), owner("ServerClass", "second"), owner("Rack", "third")]);

    let binding = restored_binding(owned, machine_of_class_small());

    assert_eq!(binding["spec"]["serverClassRef"], json!({"kind": "ServerClass", "name": "second"}));
}

#[test]
fn scenario_07_a_metal_machine_that_is_being_deleted_gets_no_binding() {
    let cluster = sidero::lease();
    cluster.create(server("s1"));
    let mut machine = labelled_machine();
    machine["metadata"]["finalizers"] = json!(["example.com/hold"]);
    cluster.create(machine);
    cluster.namespace(LAB).delete(METAL_MACHINE, "m1");
    let host = controller(&cluster).start();

    assert_eq!(host.log.wait_pass("s1")["writes"], 0);
    assert_eq!(cluster.list(SERVER_BINDING), Vec::<Value>::new());
}

#[test]
fn scenario_07_a_metal_machine_without_a_server_ref_gets_no_binding() {
    let cluster = sidero::lease();
    cluster.create(server("s1"));
    let mut machine = labelled_machine();
    machine["spec"] = json!({});
    cluster.create(machine);
    // Such a machine wakes no key, so it takes a binding's deletion to make the plugin consider `s1`.
    cluster.create_with_status(ready_binding());
    let host = controller(&cluster).start();
    host.log.wait_pass("s1");

    let log = host.log.since_now();
    cluster.delete(SERVER_BINDING, "s1");

    assert_eq!(log.wait_pass("s1")["writes"], 0);
    assert_eq!(cluster.list(SERVER_BINDING), Vec::<Value>::new());
}

#[test]
fn scenario_08_a_binding_waits_for_its_server() {
    let cluster = sidero::lease();
    let host = controller(&cluster).start();
    let machine = cluster.create(labelled_machine());
    host.log.wait_pass("s1");
    assert_eq!(cluster.try_get(SERVER_BINDING, "s1"), None);

    cluster.create(server("s1"));

    assert_binds(&wait_ready(&cluster, "s1", true), &machine);
    assert_eq!(host.log.count_message("pass failed"), 0);
}

#[test]
fn scenario_09_a_deleted_binding_comes_back_whether_or_not_the_server_ref_has_a_namespace() {
    let cluster = sidero::lease();
    let host = controller(&cluster).start();
    cluster.create(server("s1"));
    let machine = cluster.create(labelled_machine());
    let delete_and_see_it_return = || {
        let deleted = wait_ready(&cluster, "s1", true);
        cluster.delete(SERVER_BINDING, "s1");
        let restored = wait_ready(&cluster, "s1", true);
        assert_ne!(restored["metadata"]["uid"], deleted["metadata"]["uid"]);
        assert_binds(&restored, &machine);
    };
    delete_and_see_it_return();

    let log = host.log.since_now();
    cluster.namespace(LAB).patch(METAL_MACHINE, "m1", json!({"spec": {"serverRef": {"namespace": LAB}}}));
    log.wait_pass("s1");
    delete_and_see_it_return();

    assert_eq!(host.log.count(|line| line["key"] == "lab/s1"), 0, "a binding has one key");
}

#[test]
fn scenario_10_an_existing_binding_is_never_corrected() {
    let cluster = sidero::lease();
    cluster.create(server("s1"));
    cluster.create(labelled_machine());
    let before = cluster.create(server_binding("s1", "other"));
    let host = controller(&cluster).start();

    host.log.wait_pass("s1");
    let after = wait_ready(&cluster, "s1", true);
    assert_eq!(after["spec"], before["spec"]);
    assert_eq!(after["metadata"]["labels"], Value::Null);
}

#[test]
fn scenario_11_a_settled_binding_is_not_written_again() {
    let cluster = sidero::lease();
    cluster.create(server("s1"));
    cluster.create(server_binding("s1", "m1"));
    let proxy = Proxy::start(&cluster);
    let host = controller(&cluster).proxy(&proxy).start();
    host.log.wait_pass("s1");
    let settled = wait_ready(&cluster, "s1", true);

    proxy.forget_requests();
    let log = host.log.since_now();
    cluster.create(labelled_machine());

    assert_eq!(log.wait_pass("s1")["writes"], 0);
    let writes = proxy.requests(Request::is_write);
    assert!(writes.is_empty(), "{writes:#?}");
    assert_eq!(cluster.get(SERVER_BINDING, "s1"), settled);
}

#[test]
fn an_absent_ready_counts_as_false_and_is_not_written() {
    let cluster = sidero::lease();
    let created = cluster.create(server_binding("s1", "m1"));
    let host = controller(&cluster).start();

    assert_eq!(host.log.wait_pass("s1")["writes"], 0);
    assert_eq!(cluster.get(SERVER_BINDING, "s1"), created);
}

#[test]
fn the_oldest_of_several_metal_machines_gets_the_binding() {
    let cluster = sidero::lease();
    cluster.create(server("s1"));
    let oldest = cluster.create(metal_machine("m2", "s1"));
    // Creation times are in whole seconds, and on a tie the name `m1` would win.
    let created: jiff::Timestamp = oldest["metadata"]["creationTimestamp"].as_str().unwrap().parse().unwrap();
    eventually("the next second", || jiff::Timestamp::now().as_second() > created.as_second());
    cluster.create(metal_machine("m1", "s1"));
    cluster.create(metal_machine("m3", "s1"));
    let _host = controller(&cluster).start();

    assert_binds(&wait_ready(&cluster, "s1", true), &oldest);
}

#[test]
fn a_binding_with_a_field_that_is_not_implemented_says_so_and_is_not_ready() {
    let cluster = sidero::lease_on(Cluster::with_newer_crds("sidero"));
    cluster.create(server("s1"));
    let mut binding = ready_binding();
    binding["spec"]["nextSwitch"] = true.into();
    binding["spec"]["hostname"] = "n1".into();
    binding["spec"]["addresses"] = json!(["10.5.0.9"]);
    binding["spec"]["siderolink"] = json!({"address": "fdae::7/64", "publicKey": "key"});
    let before = cluster.create_with_status(binding);
    let _host = controller(&cluster).start();

    let refused = wait_ready(&cluster, "s1", false);
    let condition = &refused["status"]["conditions"][1];
    assert_eq!([&condition["type"], &condition["status"]], ["SpecSupported", "False"]);
    assert!(condition["message"].as_str().unwrap().contains("implement spec.nextSwitch:"), "{condition}");

    cluster.patch(SERVER_BINDING, "s1", json!({"spec": {"nextSwitch": null}}));
    assert_eq!(wait_ready(&cluster, "s1", true)["status"], before["status"]);
}

/// A Server with no binding counts as free, so the other controller's fields must not hold one back.
#[test]
fn a_binding_is_restored_from_a_metal_machine_with_a_newer_field() {
    let cluster = sidero::lease_on(Cluster::with_newer_crds("sidero"));
    cluster.create(server("s1"));
    let mut machine = metal_machine("m1", "s1");
    machine["spec"]["nextSwitch"] = true.into();
    let machine = cluster.create(machine);
    let _host = controller(&cluster).start();

    assert_eq!(machine["spec"]["nextSwitch"], true);
    let mut binding = wait_ready(&cluster, "s1", true);
    let defaulted = binding["spec"].as_object_mut().unwrap().remove("nextSwitch");
    assert_eq!(defaulted, Some(false.into()));
    assert_binds(&binding, &machine);
}
