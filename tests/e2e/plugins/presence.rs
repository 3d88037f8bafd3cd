//! Status when a Plugin has no host, or a host that does not run it.

use pintle_tests::installation::PLUGIN;
use pintle_tests::{Finish, Value, eventually, json};

use super::rig::*;

const LEASE: pintle_tests::Kind = ("coordination.k8s.io/v1", "Lease");

fn shown(rig: &Rig) -> Value {
    rig.command(&["status", &rig.name("p"), "-o", "json"]).finish().json()
}

#[track_caller]
fn assert_no_host(rig: &Rig, phrase: &str) {
    let shown = shown(rig);
    assert!(
        shown["ready"] == false && shown["reason"] == "NoHost" && holds(&shown["message"], phrase),
        "{shown}"
    );
}

#[test]
fn a_plugin_that_leaves_its_hosts_selector_is_not_ready_until_another_takes_it() {
    let (rig, other) = (Rig::new(), Rig::new());
    let (_host, _other_host) = (rig.host().start(), other.host().start());
    let active = rig.install("p", rig.spec(&[]))["status"]["active"].take();

    rig.cluster.patch(PLUGIN, &rig.name("p"), json!({"metadata": {"labels": null}}));
    rig.wait_message("p", "NoHost", "--selector");
    assert_no_host(&rig, "--selector");

    let labels = other.plugin("p", json!({}))["metadata"]["labels"].take();
    rig.cluster.patch(PLUGIN, &rig.name("p"), json!({"metadata": {"labels": labels}}));
    assert_eq!(rig.wait_running("p")["status"]["active"], active);
    assert_served(&rig.lab, "one");
}

#[test]
fn a_lone_host_says_that_it_stops_and_is_missed_if_it_cannot() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.install("p", rig.spec(&[]));
    assert!(host.stop().success());
    rig.wait_message("p", "NoHost", "its host has stopped");

    let host = rig.host().start();
    rig.wait_running("p");
    let age = || {
        rig.cluster.patch_status(PLUGIN, &rig.name("p"), json!({"host": {"seenAt": "2020-01-01T00:00:00Z"}}))
    };
    age();
    eventually("a host that runs renews the time", || shown(&rig)["ready"] == true);

    host.kill();
    age();
    assert_no_host(&rig, "last seen at 2020-01-01");
}

#[test]
fn the_lease_shows_whether_any_replica_still_runs_a_plugin() {
    let rig = Rig::new();
    let (name, default) = (unique("lease"), rig.cluster.namespace("default"));
    let replica = rig.host().arg("--leader-elect").arg("--lease-duration=1h").arg("--lease-name").arg(&name);
    let host = replica.start();
    rig.install("p", rig.spec(&[]));
    assert_eq!(shown(&rig)["ready"], true);
    assert!(host.stop().success());
    assert_no_host(&rig, "has no holder");

    // As after an upgrade that changes the selector.
    let other = Rig::new().host().arg("--leader-elect").arg("--lease-name").arg(&name).start();
    other.log.wait_message("leading");
    assert_no_host(&rig, "now runs only");
    assert!(other.stop().success());

    let host = replica.start();
    host.log.wait_message("leading");
    // A replica that wins the Lease before it has loaded the plugin says `Loading` meanwhile.
    host.log.wait_message("plugin started");
    eventually("the new leader's status shows", || shown(&rig)["ready"] == true);
    host.kill();
    default.patch(LEASE, &name, json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}));
    assert_no_host(&rig, "last renewed at 2020-01-01");
}

#[test]
fn a_plugin_that_cannot_start_does_not_hold_its_kind() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let mut waiting = rig.spec(&[]);
    let absent = crd(&format!("{}.test", unique("absent")), "Parcel", "Namespaced", free_form());
    waiting["settings"]["manifest"]["crds"] = json!([absent.to_string()]);
    rig.apply("first", waiting);
    rig.wait_reason("first", "WaitingForCRD");

    rig.install("second", rig.spec(&[]));
    assert_served(&rig.lab, "one");
}
