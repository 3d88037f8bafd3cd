use std::{cell::RefCell, rc::Rc, time::Duration};

use pintle_sdk::{
    Bytes,
    http::Response,
    prelude::*,
    testing::{Cluster, HttpRequest},
};
use serde_json::Value;

use crate::{
    FINALIZER, Servers,
    types::{Flavor, Image, Server},
};

const PATCH: &str = "patch Server lab/web";
const PATCH_STATUS: &str = "patch Server lab/web status";
const CLOUDS: &str = "
clouds:
  lab:
    auth:
      auth_url: https://cloud.example/v3
      application_credential_id: id
      application_credential_secret: secret
";

/// Keystone, and a Nova with room for one VM, which is null while there is none.
fn openstack(vm: &mut Value, request: &HttpRequest) -> Response {
    let reply = |status: u16, body: Value| Response::new(status, body.to_string());
    let path = request.url.strip_prefix("https://cloud.example").unwrap().split('?').next().unwrap();
    let has_token = request.headers.iter().any(|(name, value)| name == "x-auth-token" && value == "token");
    match (&*request.method, path) {
        ("POST", "/v3/auth/tokens") => {
            let nova = json!({"interface": "public", "url": "https://cloud.example/nova"});
            let catalog = json!([{"type": "compute", "endpoints": [nova]}]);
            let token = json!({"expires_at": "2030-01-01T01:00:00Z", "catalog": catalog});
            let mut response = reply(201, json!({"token": token}));
            response.headers.push(("X-Subject-Token".into(), "token".into()));
            response
        }
        _ if !has_token => reply(401, json!({})),
        ("GET", "/nova/servers/detail") if vm.is_null() => reply(200, json!({"servers": []})),
        ("POST", "/nova/servers") if vm.is_null() => {
            *vm = serde_json::from_slice::<Value>(&request.body).unwrap()["server"].take();
            (vm["id"], vm["status"]) = (json!("vm-1"), json!("BUILD"));
            reply(202, json!({"server": {"id": "vm-1"}}))
        }
        (_, "/nova/servers/vm-1") if vm.is_null() => reply(404, json!({})),
        ("GET", "/nova/servers/vm-1") => reply(200, json!({"server": vm})),
        ("DELETE", "/nova/servers/vm-1") => {
            *vm = Value::Null;
            Response::new(204, "")
        }
        (method, path) => panic!("unexpected request: {method} {path}"),
    }
}

fn lab() -> (Cluster<Servers>, Rc<RefCell<Value>>) {
    let named = |name: &str| json!({"namespace": "lab", "name": name});
    let available = |id: &str| json!({"id": id, "conditions": [{"type": "Available", "status": "True"}]});
    let (mut cluster, vm) = (Cluster::<Servers>::new(), Rc::new(RefCell::new(Value::Null)));
    let in_nova = Rc::clone(&vm);
    cluster.answer_http(move |request| Ok(openstack(&mut in_nova.borrow_mut(), request)));
    let clouds = Bytes(CLOUDS.into());
    cluster.add_json::<Secret>(json!({"metadata": named("openstack"), "data": {"clouds.yaml": clouds}}));
    cluster.add_json::<Image>(json!({"metadata": named("ubuntu"), "status": available("image-1")}));
    cluster.add_json::<Flavor>(json!({"metadata": named("small"), "status": available("flavor-1")}));
    let spec = json!({
        "cloudCredentialsRef": {"secretName": "openstack", "cloudName": "lab"},
        "resource": {"imageRef": "ubuntu", "flavorRef": "small"},
    });
    cluster.add_json::<Server>(json!({"metadata": named("web"), "spec": spec}));
    (cluster, vm)
}

fn with_active_vm() -> (Cluster<Servers>, Rc<RefCell<Value>>) {
    let (mut cluster, vm) = lab();
    let pass = cluster.reconcile("lab", "web");
    assert_eq!(pass.result, Ok(Action::RequeueAfter(Duration::from_secs(15))));
    assert_eq!(pass.writes, [PATCH, PATCH_STATUS, PATCH_STATUS]);
    vm.borrow_mut()["status"] = json!("ACTIVE");
    let pass = cluster.reconcile("lab", "web");
    assert_eq!(pass.result, Ok(Action::Done));
    assert_eq!(pass.writes, [PATCH_STATUS]);
    (cluster, vm)
}

fn available(cluster: &Cluster<Servers>) -> String {
    let status = cluster.get::<Server>("lab", "web").unwrap().status;
    let condition = status.conditions.get("Available").unwrap();
    format!("{:?} {}: {}", condition.status, condition.reason, condition.message)
}

#[test]
fn a_server_gets_a_vm_and_is_available_once_that_is_active() {
    let (mut cluster, vm) = with_active_vm();
    let created = json!({
        "id": "vm-1", "status": "ACTIVE",
        "name": "web", "imageRef": "image-1", "flavorRef": "flavor-1", "networks": "none",
    });
    assert_eq!(*vm.borrow(), created);
    let server = cluster.get::<Server>("lab", "web").unwrap();
    assert!(server.has_finalizer(FINALIZER));
    assert_eq!(server.status.id.as_deref(), Some("vm-1"));
    assert_eq!(server.status.resource.unwrap().status, "ACTIVE");
    assert_eq!(available(&cluster), "True Success: the VM is ACTIVE");
    assert!(cluster.reconcile("lab", "web").writes.is_empty());
}

#[test]
fn a_deleted_server_stays_until_its_vm_has_gone() {
    let (mut cluster, vm) = with_active_vm();
    let pass = cluster.delete::<Server>("lab", "web").reconcile("lab", "web");
    assert_eq!(pass.result, Ok(Action::RequeueAfter(Duration::from_secs(1))));
    assert_eq!(pass.writes, [PATCH_STATUS]);
    assert!(vm.borrow().is_null());

    let pass = cluster.reconcile("lab", "web");
    assert_eq!(pass.result, Ok(Action::Done));
    assert_eq!(pass.writes, [PATCH]);
    assert!(cluster.get::<Server>("lab", "web").is_none());
}

#[test]
fn no_vm_is_created_while_the_image_is_missing() {
    let (mut cluster, vm) = lab();
    let pass = cluster.delete::<Image>("lab", "ubuntu").reconcile("lab", "web");
    assert_eq!(pass.result, Ok(Action::Done));
    assert_eq!(available(&cluster), "False Progressing: waiting for Image ubuntu to exist");
    assert!(vm.borrow().is_null());
}

#[test]
fn a_vm_that_vanishes_is_not_created_again() {
    let (mut cluster, vm) = with_active_vm();
    *vm.borrow_mut() = Value::Null;
    let why = "OpenStack has no VM with the id vm-1";
    assert_eq!(cluster.reconcile("lab", "web").result, Err(Error::terminal(why)));
    assert_eq!(available(&cluster), format!("False UnrecoverableError: {why}"));
    assert!(vm.borrow().is_null());
}
