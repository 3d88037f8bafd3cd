//! Changing an object's owners needs `delete` on it, since the garbage collector would do the deleting.

use pintle_tests::{Value, json};

use crate::plugins::rig::*;

fn owner(uid: &str) -> Value {
    json!({"apiVersion": ERRAND.0, "kind": ERRAND.1, "name": uid, "uid": uid})
}

fn owned_by(owners: Value) -> Value {
    json!({"metadata": {"ownerReferences": owners}})
}

/// A new ConfigMap whose one owner the field manager `test` applied.
fn target(rig: &Rig) -> Value {
    let mut map = object(CONFIG_MAP, &unique("c"));
    map["metadata"]["ownerReferences"] = json!([owner("first")]);
    rig.lab.apply(map)
}

/// A save of `stored` that claims to turn the owners `before` into `after`.
fn save(stored: &Value, before: Value, after: Value) -> Value {
    let view = |owners| {
        let mut view = json!({"metadata": stored["metadata"]});
        view["metadata"]["ownerReferences"] = owners;
        view
    };
    json!({"do": "save", "name": stored["metadata"]["name"], "before": view(before), "body": view(after)})
}

/// Every way to change owners, each on an object of its own.
fn changes(rig: &Rig) -> Vec<Value> {
    let patch = |call: &str, body: Value| json!({"do": call, "name": target(rig)["metadata"]["name"], "body": body, "options": {"fieldManager": "test"}});
    let first = "/metadata/ownerReferences/0";
    vec![
        patch("merge", owned_by(json!([owner("other")]))),
        patch("merge", owned_by(Value::Null)),
        patch("jsonPatch", json!([{"op": "add", "path": first, "value": owner("other")}])),
        patch("jsonPatch", json!([{"op": "replace", "path": format!("{first}/uid"), "value": "other"}])),
        patch("jsonPatch", json!([{"op": "move", "from": first, "path": "/unknown"}])),
        patch("apply", owned_by(json!([owner("other")]))),
        patch("apply", json!({})),
        save(&target(rig), json!([owner("first")]), json!([owner("first"), owner("other")])),
        save(&target(rig), json!([owner("first")]), json!([])),
    ]
}

fn owners(rig: &Rig, step: &Value) -> Value {
    rig.lab.get(CONFIG_MAP, step["name"].as_str().unwrap())["metadata"]["ownerReferences"].take()
}

fn run(rig: &Rig, verbs: &str, steps: &[Value]) -> Vec<Value> {
    let host = rig.host().start();
    rig.install("p", rig.spec(&[rule("", "configmaps", verbs)]));
    rig.replies(&host, steps)
}

#[test]
fn without_delete_no_kind_of_write_changes_owners() {
    let rig = Rig::new();
    let mut steps = changes(&rig);
    steps.extend([Value::Null, json!([])].map(|after| save(&target(&rig), json!("not a list"), after)));

    let replies = run(&rig, "get create patch", &steps);

    for (step, reply) in steps.iter().zip(&replies) {
        assert_eq!(owners(&rig, step), json!([owner("first")]), "{step}");
        assert_refused(reply, "Forbidden", "changing an object's owners needs delete");
    }
}

#[test]
fn with_delete_each_of_them_does() {
    let rig = Rig::new();
    let steps = changes(&rig);

    let replies = run(&rig, "get create patch delete", &steps);

    for (step, reply) in steps.iter().zip(&replies) {
        assert_ok(reply);
        assert_ne!(owners(&rig, step), json!([owner("first")]), "{step}");
    }
}

#[test]
fn without_delete_a_new_object_may_have_owners_and_an_old_one_keep_them() {
    let rig = Rig::new();
    let mut kept = owned_by(json!([owner("first")]));
    kept["data"] = json!({"a": "b"});
    let mut created = kept.clone();
    created["metadata"]["name"] = "created".into();
    let steps = [
        json!({"do": "create", "name": "created", "body": created}),
        json!({"do": "apply", "name": "applied", "body": kept}),
        json!({"do": "apply", "name": "applied", "body": kept}),
        json!({"do": "merge", "name": target(&rig)["metadata"]["name"], "body": kept}),
        json!({"do": "apply", "name": target(&rig)["metadata"]["name"], "body": {"data": {"a": "b"}}}),
    ];

    let replies = run(&rig, "get create patch", &steps);

    for (step, reply) in steps.iter().zip(&replies) {
        assert_eq!(reply["ok"]["data"]["a"], "b", "{reply}");
        assert_eq!(owners(&rig, step), json!([owner("first")]));
    }
}

#[test]
fn a_save_that_claims_only_to_reorder_owners_adds_none() {
    let rig = Rig::new();
    let step = save(&target(&rig), json!([owner("a"), owner("b")]), json!([owner("b"), owner("a")]));

    run(&rig, "get create patch", std::slice::from_ref(&step));

    assert_eq!(owners(&rig, &step), json!([owner("first")]));
}
