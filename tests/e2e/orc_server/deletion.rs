//! Deleting Servers, and the guards on what they use.

use pintle_tests::{Api, Cluster, Kind, Value, json};

use super::lab::{Lab, statuses};
use super::objects::*;
use super::openstack::Fault;

#[track_caller]
fn wait_guarded(namespace: &Api, kind: Kind, name: &str) -> Value {
    namespace.wait_for(kind, name, |object| object["metadata"]["finalizers"] == json!([FINALIZER]))
}

#[test]
fn scenario_12_the_finalizer_stays_until_the_vm_is_gone() {
    let (lab, host) = Lab::start();
    lab.cloud.delete_slowly();
    let id = lab.provide(server("web"));

    lab.delete(SERVER, "web");
    assert_eq!(statuses(&lab.wait_reason("web", "Progressing", "to delete the VM")), ["True", "True"]);
    lab.wait_timer(&host.log, "web", 1000);
    assert!(lab.cloud.deletes() > 0);

    lab.cloud.remove_vm(&id);
    lab.wait_gone(SERVER, "web");
}

#[test]
fn scenario_12_a_vm_whose_id_was_never_recorded_is_deleted_too() {
    let lab = Lab::furnished();
    lab.cloud.delete_slowly();
    let id = lab.cloud.add_vm("web");
    // As after a restore from a backup, another field manager owns the finalizer.
    let mut web = server("web");
    web["metadata"]["finalizers"] = json!([FINALIZER]);
    lab.create(web);
    lab.delete(SERVER, "web");
    let _host = lab.host().start();

    lab.wait_reason("web", "Progressing", "to delete the VM");
    let delete = lab.cloud.nova.calls().into_iter().find(|call| call.method == "DELETE").unwrap();
    assert!(delete.uri.path().ends_with(&id));

    lab.cloud.remove_vm(&id);
    lab.wait_gone(SERVER, "web");
}

#[test]
fn scenario_13_detached_and_unmanaged_servers_go_without_credentials() {
    let (lab, _host) = Lab::start();
    let mut detached = server("detached");
    detached["spec"]["managedOptions"] = json!({"onDelete": "detach"});
    lab.provide(detached);
    lab.provide(imported("unmanaged", json!({"id": lab.cloud.add_vm("old")})));
    lab.delete(SECRET, "openstack");

    for name in ["detached", "unmanaged"] {
        lab.delete(SERVER, name);
        lab.wait_gone(SERVER, name);
    }
    assert_eq!(lab.cloud.vm_names(), ["detached", "old"]);
}

#[test]
fn scenario_14_a_foreign_finalizer_holds_the_vm() {
    let (lab, host) = Lab::start();
    let mut web = server("web");
    web["metadata"]["finalizers"] = json!(["example.com/hold"]);
    let id = lab.provide(web);
    lab.wait_settled(&host.log, "web");
    lab.cloud.set_status(&id, "SHUTOFF");

    let log = host.log.since_now();
    lab.delete(SERVER, "web");
    let held = lab.wait_reason("web", "Progressing", "example.com/hold");
    assert_eq!(
        (statuses(&held), &held["status"]["resource"]["status"]),
        (["False", "True"], &json!("SHUTOFF"))
    );
    assert!(lab.wait_settled(&log, "web")["requeue_after_ms"].is_null());
    assert_eq!(lab.cloud.deletes(), 0);

    lab.patch(SERVER, "web", json!({"metadata": {"finalizers": [FINALIZER]}}));
    lab.wait_gone(SERVER, "web");
    assert!(lab.cloud.vms().is_empty());
}

#[test]
fn scenario_14_missing_credentials_hold_the_deletion_until_they_return() {
    let (lab, _host) = Lab::start();
    lab.provide(server("web"));
    lab.delete(SECRET, "openstack");

    let generation = lab.get(SERVER, "web")["metadata"]["generation"].as_i64();
    lab.delete(SERVER, "web");
    lab.wait_for(SERVER, "web", |web| {
        condition(web, "Progressing")["observedGeneration"].as_i64() > generation
    });
    lab.wait_reason("web", "TransientError", "Secret openstack: it does not exist");
    assert_eq!(lab.cloud.deletes(), 0);

    lab.create(credentials(&lab.cloud));
    lab.wait_gone(SERVER, "web");
    assert!(lab.cloud.vms().is_empty());
}

#[test]
fn scenario_15_an_image_and_a_port_outlast_the_servers_that_use_them() {
    let (lab, _host) = Lab::start();
    lab.create_with_status(ready(PORT, "shared"));
    for name in ["one", "two"] {
        let mut server = server(name);
        server["spec"]["resource"]["ports"] = json!([{"portRef": "shared"}]);
        lab.provide(server);
    }
    wait_guarded(&lab, IMAGE, "ubuntu");
    wait_guarded(&lab, PORT, "shared");

    for (kind, name) in [(IMAGE, "ubuntu"), (PORT, "shared"), (FLAVOR, "small")] {
        lab.delete(kind, name);
    }
    assert_eq!(lab.try_get(FLAVOR, "small"), None);
    lab.delete(SERVER, "one");
    lab.wait_gone(SERVER, "one");
    assert!(lab.try_get(PORT, "shared").is_some());

    lab.patch(SERVER, "two", json!({"spec": {"resource": {"ports": null}}}));
    lab.wait_gone(PORT, "shared");
    assert!(lab.try_get(IMAGE, "ubuntu").is_some());

    lab.delete(SERVER, "two");
    lab.wait_gone(IMAGE, "ubuntu");
}

#[test]
fn scenario_16_a_server_in_another_namespace_does_not_hold_an_image() {
    let (lab, other) = (Lab::furnished(), Cluster::shared().fresh_namespace());
    let _host = lab.host().namespace(other.name()).start();
    lab.provide(server("web"));

    other.create(ready(IMAGE, "ubuntu"));
    let image = wait_guarded(&other, IMAGE, "ubuntu");
    let managers = image["metadata"]["managedFields"].as_array().unwrap();
    assert!(managers.iter().any(|entry| entry["manager"] == "openstack.k-orc.cloud/servercontroller"));

    other.delete(IMAGE, "ubuntu");
    other.wait_gone(IMAGE, "ubuntu");
}

#[test]
fn a_soft_deleted_vm_is_polled_slowly_and_not_deleted_again() {
    let (lab, host) = Lab::start();
    let id = lab.provide(server("web"));
    lab.wait_settled(&host.log, "web");
    lab.cloud.set_status(&id, "SOFT_DELETED");

    let log = host.log.since_now();
    lab.delete(SERVER, "web");
    assert_eq!(statuses(&lab.wait_reason("web", "Progressing", "soft-deleted")), ["False", "True"]);
    assert_eq!(lab.wait_settled(&log, "web")["requeue_after_ms"], 15_000);
    assert_eq!(lab.cloud.deletes(), 0);
}

#[test]
fn a_refused_delete_is_retried_and_its_404_means_gone() {
    let (lab, host) = Lab::start();
    lab.provide(server("web"));
    lab.cloud.fail_once("DELETE", Fault::Refuse(409, "The instance is locked.".into()));
    lab.cloud.fail_once("DELETE", Fault::Refuse(404, "There is no such instance.".into()));

    lab.delete(SERVER, "web");
    lab.wait_gone(SERVER, "web");
    assert_eq!(
        host.log.wait_failed_pass(&lab.key("web"))["error"],
        "Nova answered 409: The instance is locked."
    );
    assert_eq!(lab.cloud.deletes(), 2);
}

#[test]
fn a_locked_vm_is_not_reported_as_unavailable_while_its_deletion_is_retried() {
    let (lab, _host) = Lab::start();
    lab.provide(server("web"));
    lab.cloud.refuse("DELETE", 409, "The instance is locked.");

    lab.delete(SERVER, "web");
    let web = lab.wait_reason("web", "TransientError", "locked");
    assert_eq!(statuses(&web), ["Unknown", "True"]);
    assert_eq!(web["status"]["resource"]["status"], "ACTIVE");

    lab.cloud.recover();
    lab.wait_gone(SERVER, "web");
    assert!(lab.cloud.vms().is_empty());
}
