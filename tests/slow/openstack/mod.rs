//! `orc-server` against the real Keystone and Nova, which `hack/openstack install` provides.

mod cloud;
mod lab;

use pintle_tests::{Value, json};

use cloud::PASSWORD;
use lab::{Lab, SERVER, importing, managed};

#[test]
fn a_server_gets_a_vm_with_its_port_and_takes_it_along() {
    let lab = Lab::start("life-cycle");
    let (port, bystander) = (lab.project.add_port(), lab.project.add_vm("web-1", &[]));
    lab.add_dependency("Port", "port", &port);
    lab.set_secret("boot", "value", "#!/bin/sh");
    let mut spec = managed();
    spec["resource"]["ports"] = json!([{"portRef": "port"}]);
    spec["resource"]["userData"] = json!({"secretRef": "boot"});
    lab.create("web", spec);

    let id = lab.wait_available("web");
    let vm = lab.project.nova("GET", &format!("servers/{id}"), Value::Null)["server"].take();
    assert_eq!(
        lab.api.get(SERVER, "web")["status"]["resource"],
        json!({"name": "web", "status": "ACTIVE", "hostID": vm["hostId"]})
    );
    let interfaces = lab.project.nova("GET", &format!("servers/{id}/os-interface"), Value::Null);
    assert_eq!(interfaces["interfaceAttachments"][0]["port_id"], port);
    assert_eq!(lab.project.vms().len(), 2);

    lab.delete_and_wait("web");
    assert_eq!(lab.project.vms(), [bystander]);
}

#[test]
fn an_import_takes_the_vm_that_matches_its_filter_and_leaves_it_behind() {
    let lab = Lab::start("import");
    let staging = lab.project.add_vm("db", &["staging", "sql"]);
    lab.create("prod", importing(json!({"filter": {"name": "db", "tags": ["prod & live"]}})));
    lab.wait_condition("prod", "False", "Progressing", "to import");

    let prod = lab.project.add_vm("db", &["prod & live", "sql"]);
    assert_eq!(lab.wait_available("prod"), prod);
    for (name, filter, id) in [
        ("any", json!({"tagsAny": ["staging", "test"], "availabilityZone": "nova"}), &staging),
        ("not", json!({"name": "db", "notTags": ["prod & live", "sql"]}), &staging),
        ("not-any", json!({"notTagsAny": ["staging", "test"]}), &prod),
    ] {
        lab.create(name, importing(json!({"filter": filter})));
        assert_eq!(&lab.wait_available(name), id, "{name}");
    }
    lab.create("both", importing(json!({"filter": {"tags": ["sql"]}})));
    lab.wait_condition("both", "False", "InvalidConfiguration", "more than one VM");

    lab.delete_and_wait("prod");
    assert_eq!(lab.project.vms().len(), 2);
}

#[test]
fn a_create_over_quota_succeeds_once_there_is_room() {
    let lab = Lab::start("quota");
    lab.project.set_vm_quota(0);
    lab.create("web", managed());
    lab.wait_condition("web", "False", "TransientError", "403: Quota exceeded for instances");

    lab.project.set_vm_quota(1);
    let id = lab.wait_available("web");
    assert_eq!(lab.project.vms(), [id]);
}

#[test]
fn a_locked_vm_is_deleted_once_it_is_unlocked() {
    let lab = Lab::start("lock");
    let id = lab.project.add_vm("web", &[]);
    lab.create("web", managed());
    assert_eq!(lab.wait_available("web"), id);
    let act = |action: &str| lab.project.nova("POST", &format!("servers/{id}/action"), json!({action: null}));

    act("lock");
    lab.api.delete(SERVER, "web");
    let web = lab.wait_condition("web", "Unknown", "TransientError", "is locked");
    assert_eq!(web["status"]["resource"]["status"], "ACTIVE");

    act("unlock");
    lab.api.wait_gone(SERVER, "web");
    assert!(lab.project.vms().is_empty());
}

#[test]
fn the_region_decides_which_endpoint_is_called() {
    let lab = Lab::start("regions");
    let id = lab.project.add_vm("db", &[]);
    let set_regions = |regions| lab.set_cloud(json!({"auth": lab.member()["auth"], "regions": regions}));
    set_regions(json!(["north"]));
    lab.create("db", importing(json!({"filter": {"name": "db"}})));
    lab.wait_condition("db", "False", "TransientError", "Nova answered 300");

    set_regions(json!(["west"]));
    lab.wait_condition("db", "False", "TransientError", "no public compute endpoint in the region");
    set_regions(json!(["north", "south"]));
    lab.wait_condition("db", "False", "TransientError", "choose one with region_name");
    set_regions(json!(["south"]));
    assert_eq!(lab.wait_available("db"), id);
}

#[test]
fn bad_credentials_are_explained_and_an_application_credential_repairs_them() {
    let lab = Lab::start("credentials");
    let id = lab.project.add_vm("db", &[]);
    let mut cloud = lab.member();
    cloud["auth"]["password"] = "mistyped".into();
    lab.set_cloud(cloud.clone());
    lab.create("db", importing(json!({"id": id})));
    let refused = lab.wait_condition("db", "False", "TransientError", "Keystone answered 401");

    let credential = lab.project.add_application_credential();
    cloud["auth"] = json!({
        "auth_url": cloud["auth"]["auth_url"], "project_name": "admin",
        "application_credential_id": credential["id"], "application_credential_secret": credential["secret"],
    });
    lab.set_cloud(cloud.clone());
    lab.wait_condition("db", "False", "TransientError", "another project than project_name");
    cloud["auth"]["project_name"] = lab.project.name.into();
    lab.set_cloud(cloud);
    assert_eq!(lab.wait_available("db"), id);

    let shown = format!("{refused}{}", lab.host.log.text());
    for secret in ["mistyped", PASSWORD, credential["secret"].as_str().unwrap()] {
        assert!(!shown.contains(secret), "{secret} is shown");
    }
}
