//! The port of Sidero's SideroLink annotator, under a host that may only read its two kinds.

use std::sync::LazyLock;

use pintle_tests::sidero::{self, LAB, METAL_MACHINE, SERVER_BINDING, metal_machine, server_binding};
use pintle_tests::{Cluster, Host, HostBuilder, Kubeconfig, Lease, Proxy, Value, eventually, json, plugin};

const ADDRESS: &str = "fdae:0:0:1::a";

fn annotator(cluster: &Cluster) -> HostBuilder {
    static ACCOUNT: LazyLock<Kubeconfig> = LazyLock::new(|| {
        Cluster::shared().account_with_rules(json!([{
            "apiGroups": ["infrastructure.cluster.x-k8s.io"],
            "resources": ["serverbindings", "metalmachines"],
            "verbs": ["get", "list", "watch"],
        }]))
    });
    Host::on(cluster).kubeconfig(ACCOUNT.clone()).file(plugin("siderolink-annotator"))
}

fn binding(name: &str, address: &str) -> Value {
    let mut binding = server_binding(name, "m1");
    binding["metadata"]["labels"] = json!({"cluster.x-k8s.io/cluster-name": "c1"});
    binding["spec"]["siderolink"] = json!({"address": address, "publicKey": "key"});
    binding
}

fn owned_by(api_version: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": "Machine", "name": name, "uid": name})
}

fn machine(owners: Value) -> Value {
    let mut machine = metal_machine("m1", "s1");
    machine["metadata"]["ownerReferences"] = owners;
    machine
}

fn record(server: &str, cluster: &str, machine: &str) -> Option<Value> {
    Some(
        json!({"server_uuid": server, "namespace": LAB, "metal_machine": "m1", "cluster": cluster, "machine": machine}),
    )
}

/// Waits while the host is not ready. `None` for a 404.
#[track_caller]
fn look_up(host: &Host, address: &str) -> Option<Value> {
    let path = format!("/lookup/siderolink-annotator/{address}");
    let response =
        eventually("an answer", || Some(host.get(&path)).filter(|response| response.status != 503));
    assert_eq!(response.headers["content-type"], "application/json");
    (response.status != 404).then(|| response.json())
}

#[track_caller]
fn wait_answer(host: &Host, address: &str, expected: Option<Value>) {
    eventually(&format!("{address} gives {expected:?}"), || look_up(host, address) == expected);
}

fn populated() -> Lease<'static> {
    let cluster = sidero::lease();
    cluster.create(machine(json!([owned_by("cluster.x-k8s.io/v1beta1", "mach1")])));
    cluster.create(binding("s1", "FDAE:0:0:1::0A/64"));
    cluster
}

fn answering(cluster: &Cluster) -> Host {
    let host = annotator(cluster).start();
    assert_eq!(look_up(&host, ADDRESS), record("s1", "c1", "mach1"));
    host
}

fn set_address(cluster: &Cluster, binding: &str, address: &str) {
    cluster.patch(SERVER_BINDING, binding, json!({"spec": {"siderolink": {"address": address}}}));
}

#[test]
fn scenario_12_a_bare_address_in_any_spelling_gives_the_record_with_no_api_call() {
    let cluster = populated();
    let proxy = Proxy::start(&cluster);
    let host = annotator(&cluster).proxy(&proxy).start();
    assert_eq!(look_up(&host, ADDRESS), record("s1", "c1", "mach1"));

    proxy.forget_requests();
    assert_eq!(look_up(&host, "FDAE:0000:0:1:0:0:0:A"), record("s1", "c1", "mach1"));
    for other in ["fdae:0:0:1::", "fdae:0:0:1::a/64", "%5Bfdae:0:0:1::a%5D:80", "fdae:0:0:1::a%25eth0", "s1"]
    {
        assert_eq!(look_up(&host, other), None, "{other}");
    }
    assert_eq!(proxy.count(|request| request.verb() == "get" && request.name().is_some()), 0);
}

#[test]
fn scenario_13_only_the_first_machine_of_cluster_api_counts() {
    let cluster = sidero::lease();
    let foreign = owned_by("example.com/v1", "foreign");
    cluster.create(machine(json!([foreign])));
    cluster.create(binding("s1", "FDAE:0:0:1::0A/64"));
    let host = annotator(&cluster).start();
    assert_eq!(look_up(&host, ADDRESS), record("s1", "c1", ""));

    let owners = [
        foreign,
        owned_by("cluster.x-k8s.io/v1alpha3", "first"),
        owned_by("cluster.x-k8s.io/v1beta1", "second"),
    ];
    cluster.namespace(LAB).patch(METAL_MACHINE, "m1", json!({"metadata": {"ownerReferences": owners}}));
    wait_answer(&host, ADDRESS, record("s1", "c1", "first"));
}

#[test]
fn scenario_14_a_late_metal_machine_and_a_late_owner_are_picked_up() {
    let cluster = sidero::lease();
    cluster.create(binding("s1", "FDAE:0:0:1::0A/64"));
    let host = annotator(&cluster).start();
    assert_eq!(look_up(&host, ADDRESS), record("s1", "c1", ""));

    cluster.create(machine(json!([])));
    host.log.wait("a pass for the new machine", |line| line["woken_by"] == "MetalMachine lab/m1 created");
    let owners = [owned_by("cluster.x-k8s.io/v1beta1", "mach1")];
    cluster.namespace(LAB).patch(METAL_MACHINE, "m1", json!({"metadata": {"ownerReferences": owners}}));
    wait_answer(&host, ADDRESS, record("s1", "c1", "mach1"));
}

#[test]
fn scenario_15_a_deleted_binding_stops_answering() {
    let cluster = populated();
    let host = answering(&cluster);
    cluster.delete(SERVER_BINDING, "s1");
    wait_answer(&host, ADDRESS, None);
}

#[test]
fn scenario_16_a_new_address_replaces_the_old_one() {
    let cluster = populated();
    let host = answering(&cluster);
    set_address(&cluster, "s1", "10.5.0.9/24");
    wait_answer(&host, "10.5.0.9", record("s1", "c1", "mach1"));
    assert_eq!(look_up(&host, ADDRESS), None);
}

#[test]
fn scenario_17_an_empty_or_invalid_address_removes_only_its_own_entry() {
    let cluster = populated();
    cluster.create(binding("s2", "10.5.0.2/24"));
    let host = answering(&cluster);
    for address in ["", "10.5.0.9"] {
        set_address(&cluster, "s1", address);
        wait_answer(&host, ADDRESS, None);
        assert_eq!(look_up(&host, "10.5.0.9"), None);
        assert_eq!(look_up(&host, "10.5.0.2"), record("s2", "c1", "mach1"));
        set_address(&cluster, "s1", "fdae:0:0:1::a/64");
        wait_answer(&host, ADDRESS, record("s1", "c1", "mach1"));
    }
    host.log.wait_text("not in CIDR form");
    assert_eq!(host.log.count_message("pass failed"), 0);
}

#[test]
fn scenario_18_the_record_follows_the_cluster_label() {
    let cluster = populated();
    let host = answering(&cluster);
    cluster.patch(
        SERVER_BINDING,
        "s1",
        json!({"metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "c2"}}}),
    );
    wait_answer(&host, ADDRESS, record("s1", "c2", "mach1"));
}

#[test]
fn scenario_19_the_last_to_take_an_address_answers_and_the_other_remains() {
    let cluster = populated();
    let host = answering(&cluster);
    let take = || {
        cluster.create(binding("s2", "fdae:0:0:1::a/64"));
        wait_answer(&host, ADDRESS, record("s2", "c1", "mach1"));
    };
    take();
    let log = host.log.since_now();
    cluster.patch(
        SERVER_BINDING,
        "s1",
        json!({"metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "c2"}}}),
    );
    log.wait_pass("s1");
    assert_eq!(look_up(&host, ADDRESS), record("s2", "c1", "mach1"), "another pass does not take it back");
    cluster.delete(SERVER_BINDING, "s2");
    wait_answer(&host, ADDRESS, record("s1", "c2", "mach1"));

    take();
    cluster.delete(SERVER_BINDING, "s1");
    host.log.wait("a pass for the deletion", |line| line["woken_by"] == "ServerBinding s1 deleted");
    assert_eq!(look_up(&host, ADDRESS), record("s2", "c1", "mach1"));
}

#[test]
fn scenario_20_a_restarted_host_is_unavailable_and_then_gives_the_same_answer() {
    let cluster = populated();
    answering(&cluster).kill();

    let proxy = Proxy::start(&cluster);
    let list = proxy.on(|request| request.is("list", "serverbindings")).hold_request();
    let host = annotator(&cluster).proxy(&proxy).spawn();
    list.wait_hit();
    assert_eq!(host.get(&format!("/lookup/siderolink-annotator/{ADDRESS}")).status, 503);
    list.release();
    assert_eq!(look_up(&host, ADDRESS), record("s1", "c1", "mach1"));
}

#[test]
fn of_two_bindings_that_share_an_address_at_the_start_the_newer_answers() {
    let cluster = populated();
    // Creation times are in whole seconds, and on a tie the name `s1` would win.
    let second = jiff::Timestamp::now().as_second();
    eventually("the next second", || jiff::Timestamp::now().as_second() > second);
    cluster.create(binding("s0", "fdae:0:0:1::a/64"));

    assert_eq!(look_up(&annotator(&cluster).start(), ADDRESS), record("s0", "c1", "mach1"));
}

#[test]
fn a_metal_machine_that_cannot_be_read_leaves_a_record_and_a_timer() {
    let cluster = populated();
    let host = annotator(&cluster).namespace(cluster.fresh_namespace().name()).start();

    assert_eq!(look_up(&host, ADDRESS), record("s1", "c1", ""));
    assert_eq!(host.log.wait_pass("s1")["requeue_after_ms"], 15_000);
    host.log.wait_text("reading the MetalMachine");
}

#[test]
fn the_sample_gives_the_answer_in_the_readme() {
    let cluster = sidero::lease();
    cluster.apply_yaml("plugins/siderolink-annotator/samples");
    let host = annotator(&cluster).start();

    let answer = look_up(&host, "fdae:41e4:649b:9303::7").unwrap();
    let readme = include_str!("../../../plugins/siderolink-annotator/README.md");
    assert!(
        readme.lines().any(|line| serde_json::from_str::<Value>(line).is_ok_and(|shown| shown == answer)),
        "{answer}"
    );
}

#[test]
fn a_binding_with_a_field_that_is_not_implemented_gets_no_record() {
    let cluster = sidero::lease_on(Cluster::with_newer_crds("sidero"));
    let mut binding = binding("s1", "fdae:0:0:1::a/64");
    binding["spec"]["nextSwitch"] = true.into();
    binding["spec"]["hostname"] = "n1".into();
    binding["spec"]["addresses"] = json!(["10.5.0.9"]);
    binding["spec"]["serverClassRef"] = json!({"name": "small"});
    cluster.create(binding);
    let host = Host::on(&cluster).file(plugin("siderolink-annotator")).start();

    assert_eq!(look_up(&host, ADDRESS), None);
    let error = host.log.wait_failed_pass("s1")["error"].to_string();
    assert!(error.contains("implement spec.nextSwitch:"), "{error}");

    cluster.patch(SERVER_BINDING, "s1", json!({"spec": {"nextSwitch": null}}));
    wait_answer(&host, ADDRESS, record("s1", "c1", ""));
}
