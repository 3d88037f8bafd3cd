//! On the CRDs of newer ORC releases.

use pintle_tests::{Value, json};

use super::lab::{Lab, statuses};
use super::objects::*;

/// These CRDs require `ports`.
fn managed(name: &str) -> Value {
    let mut managed = server(name);
    managed["spec"]["resource"]["ports"] = json!([]);
    managed
}

#[test]
fn a_server_turns_available_without_the_access_addresses_and_then_rests() {
    let lab = Lab::newer();
    let host = lab.host().start();
    let mut web = managed("web");
    web["spec"]["resource"]["configDrive"] = false.into();
    lab.provide(web);
    let web = lab.get(SERVER, "web");
    assert_eq!(web["spec"]["nextSwitch"], false);
    assert_eq!(web["status"]["resource"], json!({"name": "web", "status": "ACTIVE", "hostID": "host-1"}));
    assert_eq!(lab.wait_settled(&host.log, "web")["message"], "pass done");
    assert_eq!(host.log.count_message("pass failed"), 0);

    lab.delete(SERVER, "web");
    lab.wait_gone(SERVER, "web");
    assert!(lab.cloud.vms().is_empty());
}

#[test]
fn an_import_takes_only_the_vm_that_matches_its_whole_filter() {
    let lab = Lab::newer();
    let staging = lab.cloud.add_tagged_vm("db", &["staging", "sql"]);
    let host = lab.host().start();
    lab.create(imported("db", json!({"filter": {"name": "db", "tags": ["prod"]}})));
    host.log.wait("a pass", |line| line["key"] == lab.key("db") && line["writes"].is_number());
    assert_eq!(lab.get(SERVER, "db")["status"].get("id"), None);
    lab.wait_reason("db", "Progressing", "matches spec.import.filter");

    let prod = lab.cloud.add_tagged_vm("db", &["prod", "sql"]);
    lab.touch("db");
    assert_eq!(wait_available(&lab, "db")["status"]["id"], prod);
    for (name, filter, id) in [
        ("any", json!({"tagsAny": ["staging", "test"]}), &staging),
        ("not", json!({"name": "db", "notTags": ["prod", "sql"]}), &staging),
        (
            "not-any",
            json!({"tags": ["sql"], "notTagsAny": ["staging", "test"], "availabilityZone": "nova"}),
            &prod,
        ),
    ] {
        assert_eq!(&lab.provide(imported(name, json!({"filter": filter}))), id, "{name}");
    }

    lab.create(imported("zone", json!({"filter": {"tags": ["prod"], "availabilityZone": "other"}})));
    lab.wait_reason("zone", "Progressing", "matches spec.import.filter");
    lab.create(imported("empty", json!({"filter": {"tags": []}})));
    lab.wait_reason("empty", "InvalidConfiguration", "a filter that is not empty");
}

#[test]
fn a_field_that_is_not_implemented_is_named_before_any_effect_and_does_not_hold_a_deletion() {
    let lab = Lab::newer();
    let host = lab.host().start();
    let mut web = managed("web");
    web["spec"]["resource"]["keypairRef"] = "admin".into();
    lab.create(web);
    assert_eq!(host.log.wait_failed_pass(&lab.key("web"))["terminal"], true);
    let web = lab.wait_reason("web", "InvalidConfiguration", "spec.resource.keypairRef");
    assert_eq!((statuses(&web), web["metadata"].get("finalizers")), (["False", "False"], None));
    assert_eq!(lab.cloud.keystone.connections(), 0);

    lab.patch(SERVER, "web", json!({"spec": {"resource": {"keypairRef": null}}}));
    wait_available(&lab, "web");
    lab.patch(SERVER, "web", json!({"spec": {"resource": {"volumes": [{"volumeRef": "data"}]}}}));
    lab.wait_reason("web", "InvalidConfiguration", "spec.resource.volumes");

    lab.delete(SERVER, "web");
    lab.wait_gone(SERVER, "web");
    assert!(lab.cloud.vms().is_empty());
}

#[test]
fn an_unknown_policy_is_named_and_deletes_no_vm() {
    let lab = Lab::newer();
    let _host = lab.host().start();
    lab.provide(managed("web"));

    lab.patch(SERVER, "web", json!({"spec": {"managedOptions": {"onDelete": "shelve"}}}));
    lab.wait_reason("web", "InvalidConfiguration", "spec.managedOptions.onDelete: \"shelve\"");

    lab.delete(SERVER, "web");
    lab.wait_gone(SERVER, "web");
    assert_eq!(lab.cloud.vm_names(), ["web"]);
}
