//! Creating, adopting and importing.

use pintle_tests::{Cluster, Proxy, Request, eventually, json};

use super::lab::{Lab, statuses};
use super::objects::*;
use super::openstack::{ADMIN_PASSWORD, Cloud, Fault, PASSWORD, TOKEN_PREFIX, uuid};

const SCRIPT: &str = "#!/bin/sh";
const SCRIPT_IN_BASE64: &str = "IyEvYmluL3No";

#[test]
fn scenario_01_a_managed_server_gets_its_finalizer_and_then_one_vm() {
    let lab = Lab::furnished();
    lab.cloud.build_slowly();
    lab.create_with_status(ready(PORT, "a"));
    lab.create_with_status(ready(PORT, "b"));
    lab.create(secret("boot", json!({"value": SCRIPT})));
    let host = lab.host().start();
    let mut web = server("web");
    web["spec"]["resource"]["ports"] = json!([{"portRef": "b"}, {"portRef": "a"}]);
    web["spec"]["resource"]["userData"] = json!({"secretRef": "boot"});

    lab.cloud.nova.hold();
    lab.create(web);
    lab.cloud.nova.wait_calls(1);
    assert_eq!(lab.get(SERVER, "web")["metadata"]["finalizers"], json!([FINALIZER]));
    assert!(lab.cloud.creates().is_empty());
    lab.cloud.nova.release();

    let building = lab.wait_for(SERVER, "web", |web| web["status"]["resource"]["status"] == "BUILD");
    assert_eq!(statuses(&building), ["False", "True"]);
    assert_eq!(lab.wait_settled(&host.log, "web")["requeue_after_ms"], 15_000);
    let id = lab.cloud.vms().remove(0).id;
    lab.cloud.set_status(&id, "ACTIVE");
    lab.touch("web");

    let web = wait_available(&lab, "web");
    assert_eq!(statuses(&web), ["True", "False"]);
    assert_eq!(web["status"]["id"], id);
    assert_eq!(
        web["status"]["resource"],
        json!({"name": "web", "status": "ACTIVE", "hostID": "host-1", "accessIPv4": "192.0.2.7", "accessIPv6": ""})
    );
    let request = json!({
        "name": "web", "imageRef": uuid("ubuntu"), "flavorRef": uuid("small"),
        "networks": [{"port": uuid("b")}, {"port": uuid("a")}], "user_data": SCRIPT_IN_BASE64,
    });
    assert_eq!(lab.cloud.creates(), [request]);
    let shown = format!("{web}{}", host.log.text());
    for private in [PASSWORD, TOKEN_PREFIX, ADMIN_PASSWORD, SCRIPT, SCRIPT_IN_BASE64] {
        assert!(!shown.contains(private), "{private} is shown");
    }
}

#[test]
fn scenario_02_the_message_names_each_lacking_dependency_in_turn() {
    let lab = Lab::empty(Cloud::start(None));
    lab.create(credentials(&lab.cloud));
    lab.create(ready(FLAVOR, "small"));
    let host = lab.host().start();
    let mut web = server("web");
    web["spec"]["resource"]["ports"] = json!([{"portRef": "a"}, {"portRef": "b"}]);
    lab.create(web);
    let awaits = |what| {
        assert_eq!(statuses(&lab.wait_reason("web", "Progressing", what)), ["False", "True"]);
        assert!(lab.cloud.creates().is_empty());
    };

    awaits("Image ubuntu to exist");
    lab.create_with_status(ready(IMAGE, "ubuntu"));
    awaits("Flavor small to be ready");
    lab.patch_status(FLAVOR, "small", ready(FLAVOR, "small")["status"].take());
    awaits("Port a to exist");
    lab.create_with_status(ready(PORT, "a"));
    awaits("Port b to exist");
    assert_eq!(
        host.log.count(|line| line["requeue_after_ms"].is_number() || line["message"] == "pass failed"),
        0
    );
    lab.create_with_status(ready(PORT, "b"));

    wait_available(&lab, "web");
    assert_eq!(lab.cloud.creates().len(), 1);
}

#[test]
fn scenario_03_user_data_is_awaited_and_encoded_once() {
    let (lab, _host) = Lab::start();
    let booting_from = |name| {
        let mut server = server(name);
        server["spec"]["resource"]["userData"] = json!({"secretRef": name});
        server
    };
    lab.create(booting_from("plain"));
    lab.wait_reason("plain", "Progressing", "Secret plain to exist");
    lab.create(secret("plain", json!({"other": "key"})));
    lab.wait_reason("plain", "Progressing", "Secret plain to have the key \"value\"");
    assert!(lab.cloud.creates().is_empty());
    lab.patch(SECRET, "plain", json!({"stringData": {"value": SCRIPT}}));
    wait_available(&lab, "plain");

    lab.create(secret("encoded", json!({"value": "IyEv\nYmluL3No\n"})));
    lab.provide(booting_from("encoded"));

    let sent: Vec<_> = lab.cloud.creates().iter().map(|create| create["user_data"].clone()).collect();
    assert_eq!(sent, [SCRIPT_IN_BASE64, "IyEv\nYmluL3No\n"]);
}

#[test]
fn scenario_04_a_vm_whose_create_lost_its_connection_is_adopted() {
    let (lab, host) = Lab::start();
    lab.cloud.fail_once("POST", Fault::CutReply);

    assert_eq!(lab.provide(server("web")), lab.cloud.vms()[0].id);
    assert_eq!(lab.cloud.creates().len(), 1);
    assert_eq!(host.log.wait_failed_pass(&lab.key("web"))["terminal"], false);
}

#[test]
fn scenario_04_a_vm_created_just_before_the_host_was_killed_is_adopted() {
    let (lab, host) = Lab::start();
    lab.cloud.fail_once("POST", Fault::WithholdReply);
    lab.create(server("web"));
    let vm = eventually("Nova accepts the create", || lab.cloud.vms().pop());
    host.kill();
    assert!(lab.get(SERVER, "web")["status"]["id"].is_null());

    let _host = lab.host().start();
    assert_eq!(wait_available(&lab, "web")["status"]["id"], vm.id);
    assert_eq!(lab.cloud.creates().len(), 1);
}

#[test]
fn scenario_05_a_vm_with_a_similar_name_is_neither_adopted_nor_deleted() {
    let (lab, _host) = Lab::start();
    let foreign = ["web-1", "my-web", "WEB", "db x|y &z=é.x"];
    let foreign_ids = foreign.map(|name| lab.cloud.add_vm(name));
    let mut odd = server("odd");
    odd["spec"]["resource"]["name"] = "db (|\\ &z=é.*".into();

    for server in [server("web"), odd] {
        let name = server["metadata"]["name"].as_str().unwrap();
        assert!(!foreign_ids.contains(&lab.provide(server.clone())));
        lab.delete(SERVER, name);
        lab.wait_gone(SERVER, name);
    }
    assert_eq!(lab.cloud.creates()[1]["name"], "db (|\\ &z=é.*");
    assert_eq!(lab.cloud.vm_names(), foreign);
}

#[test]
fn scenario_06_two_vms_of_the_name_on_different_pages_are_left_alone() {
    let (lab, host) = Lab::start();
    let ids = ["web", "Web", "web"].map(|name| lab.cloud.add_vm(name));
    lab.create(server("web"));
    lab.create(imported("found", json!({"filter": {"name": "web"}})));
    for name in ["web", "found"] {
        let server = lab.wait_reason(name, "InvalidConfiguration", "more than one VM");
        assert_eq!((statuses(&server), server["status"].get("id")), (["False", "False"], None));
        assert_eq!(lab.wait_settled(&host.log, name)["terminal"], true);
    }

    lab.delete(SERVER, "web");
    host.log
        .wait("the deletion is retried", |line| line["key"] == lab.key("web") && line["woken_by"] == "retry");
    lab.wait_reason("web", "InvalidConfiguration", "more than one VM");
    assert_eq!((lab.cloud.creates().len(), lab.cloud.deletes()), (0, 0));

    ids.iter().for_each(|id| lab.cloud.remove_vm(id));
    lab.wait_gone(SERVER, "web");
}

#[test]
fn scenario_07_an_import_by_id_finds_its_vm_or_fails_for_good() {
    let (lab, host) = Lab::start();
    let id = lab.cloud.add_vm("old");
    assert_eq!(lab.provide(imported("present", json!({"id": id}))), id);

    lab.create(imported("absent", json!({"id": uuid("absent")})));
    assert_eq!(
        statuses(&lab.wait_reason("absent", "UnrecoverableError", &uuid("absent"))),
        ["False", "False"]
    );
    assert_eq!(lab.wait_settled(&host.log, "absent")["terminal"], true);
    assert!(lab.cloud.creates().is_empty());
}

#[test]
fn scenario_08_an_import_by_filter_polls_until_its_vm_appears() {
    let (lab, host) = Lab::start();
    lab.create(imported("found", json!({"filter": {"name": "late"}})));
    assert_eq!(statuses(&lab.wait_reason("found", "Progressing", "\"late\"")), ["False", "True"]);
    assert_eq!(lab.wait_settled(&host.log, "found")["requeue_after_ms"], 15_000);

    let id = lab.cloud.add_vm("late");
    lab.touch("found");
    assert_eq!(wait_available(&lab, "found")["status"]["id"], id);
    assert!(lab.cloud.creates().is_empty());
}

#[test]
fn scenario_09_a_refused_create_is_tried_again_only_after_an_edit() {
    let (lab, host) = Lab::start();
    lab.cloud.refuse("POST", 400, "The flavor is too small.");
    lab.create(server("web"));
    let refused = lab.wait_reason("web", "InvalidConfiguration", "400: The flavor is too small.");
    assert_eq!(statuses(&refused), ["False", "False"]);
    assert_eq!(lab.wait_settled(&host.log, "web")["terminal"], true);
    let attempts = lab.cloud.creates().len();

    lab.cloud.recover();
    lab.create_with_status(ready(FLAVOR, "large"));
    lab.provide(imported("bystander", json!({"id": lab.cloud.add_vm("other")})));
    assert_eq!(lab.cloud.creates().len(), attempts);

    lab.patch(SERVER, "web", json!({"spec": {"resource": {"flavorRef": "large"}}}));
    assert_eq!(condition(&wait_available(&lab, "web"), "Available")["observedGeneration"], 2);
    assert_eq!(lab.cloud.creates()[attempts]["flavorRef"], uuid("large"));
}

#[test]
fn scenario_10_a_create_that_meets_503_and_429_is_retried_after_a_new_list() {
    let lab = Lab::furnished();
    let proxy = Proxy::start(Cluster::shared());
    let host = lab.host().proxy(&proxy).start();
    lab.cloud.fail_once("POST", Fault::Refuse(503, String::new()));
    lab.cloud.fail_once("POST", Fault::Refuse(429, "Slow down.".into()));

    lab.provide(server("web"));

    let written = proxy.requests(|request| request.is("patch", "servers/status"));
    for (write, message) in
        written.iter().map(Request::json).zip(["Nova answered 503", "Nova answered 429: Slow down."])
    {
        assert_eq!(statuses(&write), ["False", "True"]);
        let progressing = condition(&write, "Progressing");
        assert_eq!([&progressing["reason"], &progressing["message"]], ["TransientError", message]);
    }
    let methods: Vec<_> = lab.cloud.nova.calls().into_iter().map(|call| call.method).collect();
    assert_eq!(methods[..6], ["GET", "POST", "GET", "POST", "GET", "POST"]);
    assert_eq!(host.log.count(|line| line["message"] == "pass failed" && line["terminal"] == false), 2);
    assert_eq!(lab.cloud.vm_names(), ["web"]);
}

#[test]
fn a_create_over_quota_is_retried_unaided() {
    let (lab, host) = Lab::start();
    lab.cloud.refuse("POST", 403, "Quota exceeded for instances.");
    lab.create(server("web"));
    assert_eq!(host.log.wait_failed_pass(&lab.key("web"))["terminal"], false);
    assert_eq!(statuses(&lab.wait_reason("web", "TransientError", "403: Quota exceeded")), ["False", "True"]);

    lab.cloud.recover();
    wait_available(&lab, "web");
    assert_eq!(lab.cloud.vm_names(), ["web"]);
}

#[test]
fn a_terminating_image_is_not_built_on() {
    let (lab, host) = Lab::start();
    let mut image = ready(IMAGE, "leaving");
    image["metadata"]["finalizers"] = json!(["example.com/hold"]);
    lab.create_with_status(image);
    lab.delete(IMAGE, "leaving");
    // Images arrive in order, so once this one is guarded the host has seen the deletion.
    lab.create(ready(IMAGE, "later"));
    lab.wait_for(IMAGE, "later", |image| image["metadata"]["finalizers"].is_array());

    let mut web = server("web");
    web["spec"]["resource"]["imageRef"] = "leaving".into();
    lab.create(web);
    lab.wait_reason("web", "Progressing", "Image leaving to be ready");
    lab.wait_settled(&host.log, "web");
    assert!(lab.cloud.creates().is_empty());
}

#[test]
fn a_refusal_that_quotes_the_user_data_is_cut_short() {
    let (lab, host) = Lab::start();
    lab.cloud.refuse("POST", 400, &format!("Bad user_data. Value: {SCRIPT_IN_BASE64}."));
    lab.create(secret("boot", json!({"value": SCRIPT})));
    let mut web = server("web");
    web["spec"]["resource"]["userData"] = json!({"secretRef": "boot"});
    lab.create(web);

    let web = lab.wait_reason("web", "InvalidConfiguration", "Bad user_data");
    lab.wait_settled(&host.log, "web");
    assert!(!format!("{web}{}", host.log.text()).contains(SCRIPT_IN_BASE64));
}
