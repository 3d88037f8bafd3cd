//! What the status says of a VM in trouble, who writes it, and what the plugin ships with.

use std::collections::BTreeSet;

use pintle_tests::{Cluster, Proxy, Reply, Request, Value, json, read_yaml};

use super::lab::{Lab, RULES, statuses};
use super::objects::*;
use super::openstack::Cloud;

#[test]
fn scenario_11_a_vm_that_fails_or_vanishes_is_never_replaced() {
    let (lab, _host) = Lab::start();
    let (failed, vanished) = (lab.provide(server("failed")), lab.provide(server("vanished")));
    lab.cloud.set_status(&failed, "ERROR");
    lab.cloud.remove_vm(&vanished);

    for (name, id, cause, state) in [
        ("failed", failed, "No host has room.", json!("ERROR")),
        ("vanished", vanished, "no VM", Value::Null),
    ] {
        lab.touch(name);
        let server = lab.wait_reason(name, "UnrecoverableError", cause);
        assert_eq!(statuses(&server), ["False", "False"]);
        assert_eq!(server["status"]["id"], id);
        assert_eq!(server["status"]["resource"]["status"], state);
        lab.delete(SERVER, name);
        lab.wait_gone(SERVER, name);
    }
    assert_eq!((lab.cloud.creates().len(), lab.cloud.vms().len()), (2, 0));
}

#[test]
fn scenario_19_an_idle_server_costs_nothing_and_is_unknown_while_nova_is_down() {
    let (lab, host) = Lab::start();
    let id = lab.provide(server("web"));
    assert!(lab.wait_settled(&host.log, "web")["requeue_after_ms"].is_null());
    let calls = || lab.cloud.nova.calls().iter().filter(|call| call.uri.path().ends_with(&id)).count();
    let (idle, calls_before) = (lab.get(SERVER, "web"), calls());

    // Meanwhile another Server lives its whole life.
    lab.provide(server("bystander"));
    lab.delete(SERVER, "bystander");
    lab.wait_gone(SERVER, "bystander");
    assert_eq!((&lab.get(SERVER, "web"), calls()), (&idle, calls_before));

    lab.cloud.refuse("GET", 503, "");
    lab.touch("web");
    let unknown = lab.wait_reason("web", "TransientError", "503");
    assert_eq!(statuses(&unknown), ["Unknown", "True"]);
    assert_eq!(unknown["status"]["resource"], idle["status"]["resource"]);

    lab.cloud.recover();
    wait_available(&lab, "web");
}

#[test]
fn each_write_has_the_field_manager_that_orc_uses() {
    let (lab, _host) = Lab::start();
    lab.provide(server("web"));

    let web = lab.get(SERVER, "web");
    let owner = |field: &str| {
        let entries = web["metadata"]["managedFields"].as_array().unwrap();
        let entry = entries.iter().find(|entry| entry["fieldsV1"].pointer(field).is_some()).unwrap();
        [entry["manager"].clone(), entry["operation"].clone()]
    };
    assert_eq!(
        owner("/f:metadata/f:finalizers"),
        ["openstack.k-orc.cloud/servercontroller/finalizer", "Apply"]
    );
    assert_eq!(owner("/f:status/f:conditions"), ["openstack.k-orc.cloud/servercontroller/status", "Apply"]);
    assert_eq!(owner("/f:status/f:id"), ["pintle/orc-server", "Update"]);
}

#[test]
fn an_id_does_not_land_on_a_server_that_was_created_anew() {
    let lab = Lab::furnished();
    let proxy = Proxy::start(Cluster::shared());
    let _host = lab.host().proxy(&proxy).start();
    let write = proxy.on(|request| request.json()["status"]["id"].is_string()).once().hold_request();
    lab.create(server("web"));
    write.wait_hit();

    lab.patch(SERVER, "web", json!({"metadata": {"finalizers": null}}));
    lab.delete(SERVER, "web");
    let other = lab.cloud.add_vm("other");
    lab.create(imported("web", json!({"id": other})));
    write.release();

    assert_eq!(wait_available(&lab, "web")["status"]["id"], other);
}

#[test]
fn a_terminal_status_that_could_not_be_written_is_written_later() {
    let lab = Lab::furnished();
    let proxy = Proxy::start(Cluster::shared());
    let _host = lab.host().proxy(&proxy).start();
    let is_status = |request: &Request| request.is("patch", "servers/status");
    let outage = proxy.on(is_status).times(3).answer(Reply::error(500));
    lab.cloud.refuse("POST", 400, "No such flavor.");
    lab.create(server("web"));

    lab.wait_reason("web", "InvalidConfiguration", "No such flavor.");
    assert_eq!(outage.hits().len(), 3);
}

#[test]
fn the_plugin_asks_for_just_what_its_sample_grant_gives() {
    let flatten = |rules: &Value| {
        let mut permissions = BTreeSet::new();
        for rule in rules.as_array().unwrap() {
            for resource in rule["resources"].as_array().unwrap() {
                let verbs = rule["verbs"].as_array().unwrap();
                permissions
                    .extend(verbs.iter().map(|verb| format!("{} {resource} {verb}", rule["apiGroups"])));
            }
        }
        permissions
    };
    let sample = read_yaml("plugins/orc-server/plugin.yaml").remove(0);
    assert_eq!(flatten(&RULES), flatten(&sample["spec"]["permissions"]["rules"]));
}

#[test]
fn the_samples_work_once_they_name_a_cloud() {
    let lab = Lab::empty(Cloud::start(None));
    lab.apply_yaml("plugins/orc-server/samples");
    lab.patch(SECRET, "openstack", credentials(&lab.cloud));
    for (kind, name) in [(IMAGE, "ubuntu"), (FLAVOR, "small"), (PORT, "web-0")] {
        lab.patch_status(kind, name, ready(kind, name)["status"].take());
    }
    lab.cloud.add_vm("bastion");
    let _host = lab.host().start();

    wait_available(&lab, "web");
    wait_available(&lab, "bastion");
    assert_eq!(lab.cloud.vm_names(), ["bastion", "web"]);
}
