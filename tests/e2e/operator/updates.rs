//! `update`, strategic merge patches, dry runs and field validation.

use super::*;

/// One of the kinds that an update creates if it is absent.
const LEASE: Kind = ("coordination.k8s.io/v1", "Lease");

fn update(name: &str, body: Value) -> Value {
    json!({"do": "update", "name": name, "body": body})
}

fn strategic(kind: Kind, name: &str, body: Value) -> Value {
    step("merge", kind, name, json!({"body": body, "options": {"strategic": true}}))
}

#[test]
fn an_update_needs_its_own_verb_and_creates_only_with_create() {
    let rig = Rig::new();
    let host = rig.host().start();
    let stored = rig.lab.create(with(object(CONFIG_MAP, "c"), json!({"data": {"a": "1"}})));
    let replace = update("c", json!({"metadata": stored["metadata"], "data": {"b": "2"}}));
    let put_lease = |name| step("update", LEASE, name, json!({"body": {"spec": {"holderIdentity": "me"}}}));
    let install = |maps, leases| {
        let spec = rig.spec(&[rule("", "configmaps", maps), rule("coordination.k8s.io", "leases", leases)]);
        rig.install("p", with(spec, json!({"permissions": {"rules": [rule("*", "*", "*")]}})));
    };

    install("*", "update");
    let [updated, collection, lease] =
        replies(&rig, &host, [replace.clone(), json!({"do": "deleteCollection"}), put_lease("l")]);
    assert_refused(&updated, "Forbidden", "may not update configmaps");
    assert_refused(&collection, "Forbidden", "may not deletecollection configmaps");
    assert_refused(&lease, "NotFound", "not found");
    assert_eq!((rig.lab.get(CONFIG_MAP, "c"), rig.lab.try_get(LEASE, "l")), (stored, None));

    install("get watch list update", "create update");
    let [updated, read, stale, other_uid, misnamed, lease, unversioned] = replies(
        &rig,
        &host,
        [
            replace.clone(),
            json!({"do": "get", "name": "c"}),
            replace,
            update("c", json!({"metadata": {"uid": "another"}})),
            update("c", object(CONFIG_MAP, "d")),
            put_lease("l"),
            put_lease("l"),
        ],
    );
    assert_eq!((&updated["ok"]["data"], &read), (&json!({"b": "2"}), &updated));
    assert_eq!([&stale["code"], &other_uid["code"]], ["Conflict"; 2], "{stale} {other_uid}");
    assert_refused(&misnamed, "Invalid", "metadata.name differs");
    assert_eq!(lease["ok"]["metadata"]["uid"], rig.lab.get(LEASE, "l")["metadata"]["uid"]);
    assert_refused(&unversioned, "Invalid", "must be specified for an update");
}

#[test]
fn an_update_or_a_directive_changes_owners_only_with_delete() {
    let rig = Rig::new();
    let host = rig.host().start();
    let owner = |uid| json!({"apiVersion": ERRAND.0, "kind": ERRAND.1, "name": uid, "uid": uid});
    let owned = |owners: Value| json!({"metadata": {"ownerReferences": owners}});
    for name in ["a", "b", "c", "d", "e", "f", "g", "kept"] {
        rig.lab.create(with(object(CONFIG_MAP, name), owned(json!([owner("first")]))));
    }
    let identity = |name| json!({"$patch": "replace", "name": name, "namespace": rig.lab.name()});
    let changes = [
        update("a", json!({})),
        update("b", owned(json!([owner("other")]))),
        strategic(CONFIG_MAP, "c", owned(json!([owner("other")]))),
        strategic(CONFIG_MAP, "d", owned(json!([{"$patch": "delete", "uid": "first"}]))),
        strategic(CONFIG_MAP, "e", json!({"metadata": identity("e")})),
        strategic(CONFIG_MAP, "f", json!({"$patch": "replace", "metadata": {"name": "f"}})),
        strategic(
            CONFIG_MAP,
            "g",
            json!({"metadata": {"$retainKeys": ["name", "namespace", "uid", "resourceVersion"]}}),
        ),
    ];
    let is_unchanged = |step: &Value| {
        rig.lab.get(CONFIG_MAP, step["name"].as_str().unwrap())["metadata"]["ownerReferences"]
            == json!([owner("first")])
    };

    rig.install("p", rig.spec(&[rule("", "configmaps", "update patch")]));
    for (step, reply) in changes.iter().zip(rig.replies(&host, &changes)) {
        assert!(is_unchanged(step), "{step}");
        assert_refused(&reply, "Forbidden", "changing an object's owners needs delete");
    }
    let [_, both] = replies(
        &rig,
        &host,
        [
            update("kept", with(owned(json!([owner("first")])), json!({"data": {"a": "1"}}))),
            strategic(CONFIG_MAP, "kept", json!({"data": {"b": "2"}})),
        ],
    );
    assert_eq!(both["ok"]["data"], json!({"a": "1", "b": "2"}), "{both}");

    rig.install("p", rig.spec(&[rule("", "configmaps", "update patch delete")]));
    for (step, reply) in changes.iter().zip(rig.replies(&host, &changes)) {
        assert!(!is_unchanged(step), "{step}: {reply}");
    }
}

#[test]
fn a_strategic_patch_merges_lists_a_dry_run_stores_nothing_and_validation_can_be_strict() {
    let rig = Rig::new();
    let host = rig.host().start();
    add_deployment(&rig, "d");
    let stored = rig.lab.create(object(CONFIG_MAP, "c"));
    let rules = [rule("apps", "deployments", "patch"), rule("", "configmaps", "* update deletecollection")];
    rig.install("p", rig.spec_watching(&rules, &[watch(CONFIG_MAP, "none")]));

    let image = json!({"spec": {"template": {"spec": {"containers": [{"name": "b", "image": "new"}]}}}});
    let [_, misused] = replies(
        &rig,
        &host,
        [
            strategic(DEPLOYMENT, "d", image),
            json!({"do": "apply", "name": "c", "body": {}, "options": {"strategic": true}}),
        ],
    );
    let containers = &rig.lab.get(DEPLOYMENT, "d")["spec"]["template"]["spec"]["containers"];
    assert_eq!([&containers[0]["image"], &containers[1]["image"]], ["a", "new"]);
    assert_refused(&misused, "Invalid", "only a merge patch can be strategic");

    let writes = |body: Value, options: Value| {
        [("create", "new"), ("update", "c"), ("merge", "c"), ("apply", "c")].map(|(call, name)| {
            json!({"do": call, "name": name, "body": with(object(CONFIG_MAP, name), body.clone()), "options": options})
        })
    };
    let dry = json!({"dryRun": true});
    for reply in replies(&rig, &host, writes(json!({"data": {"a": "1"}}), dry.clone())) {
        assert_eq!(reply["ok"]["data"]["a"], "1", "{reply}");
    }
    for reply in replies(&rig, &host, writes(json!({"typo": 1}), json!({"fieldValidation": "Strict"}))) {
        assert!(holds(&reply["message"], "typo"), "{reply}");
    }
    let [deleted, all_deleted, listed, cached] = replies(
        &rig,
        &host,
        [
            json!({"do": "delete", "name": "c", "options": dry}),
            json!({"do": "deleteCollection", "options": dry}),
            json!({"do": "list"}),
            json!({"do": "get", "name": "c"}),
        ],
    );
    [deleted, all_deleted].iter().for_each(assert_ok);
    assert_eq!((&listed["ok"], &cached["ok"]), (&json!([rig.lab.key("c")]), &stored));
    assert_eq!(rig.lab.list(CONFIG_MAP), [stored]);
}
