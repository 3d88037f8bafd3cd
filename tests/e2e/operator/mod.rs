//! A whole operator as one plugin, except for its webhooks, through the `rogue` fixture.

mod calls;
mod controllers;
mod filters;
mod indexes;
mod metrics;
mod previews;
mod recordings;
mod reuse;
mod rollouts;
mod settings;
mod subresources;
mod updates;

use std::sync::Once;

use pintle_tests::{Finish, Host, Kind, Value, fixture, json};

use crate::capabilities::listener::Listener;
use crate::plugins::rig::*;
use crate::rollouts::lab::exits;

const FAVOUR: Kind = ("rogue.test/v1", "Favour");
const POD: Kind = ("v1", "Pod");
const DEPLOYMENT: Kind = ("apps/v1", "Deployment");
const ACCOUNT: Kind = ("v1", "ServiceAccount");
const EVENT: Kind = ("v1", "Event");

pub fn controller(name: &str, kind: Kind) -> Value {
    json!({"name": name, "kind": {"apiVersion": kind.0, "kind": kind.1}})
}

/// Like [`Rig::spec`], with these controllers for Errands and Favours.
fn spec_of(rig: &Rig, controllers: &[Value], rules: &[Value]) -> Value {
    static FAVOURS: Once = Once::new();
    FAVOURS
        .call_once(|| rig.cluster.apply_crds(vec![crd("rogue.test", "Favour", "Namespaced", free_form())]));
    let own = [rule("rogue.test", "favours", READ), rule("rogue.test", "favours/status", "patch")];
    let mut spec = rig.spec(&[&own, rules].concat());
    spec["settings"]["manifest"]["controllers"] = json!(controllers);
    spec
}

/// `base` with the members of `changes` merged in, at any depth.
pub fn with(mut base: Value, changes: Value) -> Value {
    let (Value::Object(_), Value::Object(members)) = (&base, &changes) else { return changes };
    for (name, change) in members {
        base[name] = with(base[name].take(), change.clone());
    }
    base
}

/// A step on the object `name` of this kind.
fn step(call: &str, kind: Kind, name: &str, rest: Value) -> Value {
    with(json!({"do": call, "apiVersion": kind.0, "kind": kind.1, "name": name}), rest)
}

/// The replies to one pass's steps.
#[track_caller]
fn replies<const N: usize>(rig: &Rig, host: &Host, steps: [Value; N]) -> [Value; N] {
    rig.replies(host, &steps).try_into().unwrap()
}

/// What a spec needs to send requests to `listener`.
pub fn reaching(listener: &Listener) -> Value {
    json!({
        "settings": {"manifest": {"permissions": {"http": true}}},
        "permissions": {"http": {"origins": [listener.origin]}},
    })
}

/// Lets `spec` use the shared cluster as a remote one, through the Secret `remote`.
fn with_remote(rig: &Rig, spec: Value, rules: &[Value]) -> Value {
    let kubeconfig = rig.cluster.kubeconfig();
    set_secret(rig, "remote", json!({"kubeconfig": kubeconfig.to_json().to_string()}));
    let changes = json!({
        "settings": {"manifest": {"permissions": {"remoteClusters": {"rules": rules}}}},
        "permissions": {"remoteClusters": {"origins": [kubeconfig.server], "rules": rules}},
    });
    with(spec, changes)
}

pub fn set_secret(rig: &Rig, name: &str, data: Value) {
    rig.lab.apply(with(object(SECRET, name), json!({"stringData": data})));
}

/// Fills the setting `mark` from the key `token` of the Secret `login`.
pub fn mark_from_secret(rig: &Rig, mut spec: Value) -> Value {
    spec["settings"].as_object_mut().unwrap().remove("mark");
    let secret = json!({"namespace": rig.lab.name(), "name": "login"});
    with(spec, json!({"settingsFrom": [{"secret": secret, "key": "token", "path": "mark"}]}))
}

fn labelled(kind: Kind, name: &str, team: &str) -> Value {
    with(object(kind, name), json!({"metadata": {"labels": {"team": team}}}))
}

fn annotated(object: Value, annotations: Value) -> Value {
    with(object, json!({"metadata": {"annotations": annotations}}))
}

/// A running Pod on a node, with the label `team`.
fn add_pod(rig: &Rig, name: &str, team: &str) {
    rig.lab.apply(object(ACCOUNT, "default"));
    let spec = json!({"nodeName": "n", "automountServiceAccountToken": false, "containers": [{"name": "a", "image": "a"}]});
    rig.lab.create_with_status(with(
        labelled(POD, name, team),
        json!({"spec": spec, "status": {"phase": "Running"}}),
    ));
}

/// With one replica, and the containers `a` and `b`.
fn add_deployment(rig: &Rig, name: &str) {
    let containers = json!([{"name": "a", "image": "a"}, {"name": "b", "image": "b"}]);
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template});
    rig.lab.create(with(object(DEPLOYMENT, name), json!({"spec": spec})));
}

fn evict(name: &str) -> Value {
    let body = json!({"apiVersion": "policy/v1", "kind": "Eviction"});
    step("create", POD, "", json!({"body": body, "options": {"subresource": "eviction", "name": name}}))
}

fn request_token(name: &str) -> Value {
    let body = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
    step("create", ACCOUNT, "", json!({"body": body, "options": {"subresource": "token", "name": name}}))
}

/// Reads a Deployment's scale, and then updates it.
fn scale_to(name: &str, replicas: u32) -> [Value; 2] {
    let scale = json!({"options": {"subresource": "scale"}});
    let change = json!({"withLast": true, "body": {"spec": {"replicas": replicas}}});
    [step("get", DEPLOYMENT, name, scale.clone()), step("update", DEPLOYMENT, name, with(scale, change))]
}

fn access_review(user: &str) -> Value {
    let spec =
        json!({"user": user, "groups": [user], "resourceAttributes": {"verb": "get", "resource": "pods"}});
    step("create", ("authorization.k8s.io/v1", "SubjectAccessReview"), "", json!({"body": {"spec": spec}}))
}

/// Waits until a named controller has left this mark.
#[track_caller]
fn wait_marked(rig: &Rig, kind: Kind, name: &str, controller: &str, mark: &str) -> Value {
    rig.lab.wait_for(kind, name, |object| object["status"][controller] == mark)
}

pub fn passes_over(host: &Host, key: &str) -> usize {
    host.log.count(|line| {
        line["key"] == key && (line["message"] == "pass done" || line["message"] == "pass failed")
    })
}

/// The lines that `pintle diff` prints for the Plugin `p`, unindented and without the summary. Asserts the exit code.
#[track_caller]
fn diff(rig: &Rig, code: i32) -> Vec<String> {
    let output = rig.command(&["diff", "--installed", &rig.name("p")]).arg(fixture("rogue")).finish();
    let text = exits(code, output).replace(rig.lab.name(), "lab");
    let mut lines: Vec<_> =
        text.lines().filter(|line| !line.is_empty()).map(|line| line.trim().into()).collect();
    lines.pop();
    lines
}
