//! The host holds more than any one plugin may have, and must not be talked into handing it over.

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::{Proxy, Value, eventually, json};

use crate::plugins::rig::*;

const PASSWORD: &str = "correct-horse-battery";

fn secret(name: &str) -> Value {
    let mut secret = object(SECRET, name);
    secret["stringData"] = json!({"password": PASSWORD});
    secret
}

/// An observer for which the host caches and indexes the Secrets of these namespaces in full.
fn secret_holder(namespaces: &[&str]) -> Value {
    let rules = [rule("", "secrets", READ)];
    let kind = json!({"apiVersion": "v1", "kind": "Secret", "indexes": ["type"]});
    json!({
        "source": {"file": "rogue.wasm"},
        "settings": {"manifest": {"role": "observer", "kind": kind, "permissions": {"rules": rules}}},
        "permissions": {"namespaces": namespaces, "rules": rules},
    })
}

#[test]
fn a_secret_cached_for_another_plugin_is_denied_alike_whether_or_not_it_exists() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.lab.create(secret("present"));
    rig.install("holder", secret_holder(&[rig.lab.name()]));
    host.log.wait_pass(&rig.lab.key("present"));
    let reads = |name: &str| {
        [
            json!({"do": "get", "kind": "Secret", "name": name}),
            json!({"do": "get", "kind": "Secret", "name": name, "options": {"metadataOnly": true}}),
            json!({"do": "get", "kind": "Secret", "name": name, "options": {"live": true}}),
            json!({"do": "list", "kind": "Secret"}),
            json!({"do": "list", "kind": "Secret", "options": {"index": {"path": "type", "value": "Opaque"}}}),
        ]
    };
    let rules = [rule("", "configmaps", READ)];
    let mut spec = rig.spec_watching(&rules, &[watch(CONFIG_MAP, "map")]);
    spec["settings"]["map"] = json!(reads("present"));
    rig.install("p", spec);

    let denials = rig.replies(&host, &reads("present"));
    denials.iter().for_each(|reply| assert_refused(reply, "Forbidden", "secrets"));
    assert_eq!(rig.replies(&host, &reads("absent")), denials);
    rig.lab.create(object(CONFIG_MAP, "c"));
    eventually("map gets the same", || told(&host, |line| line["text"] == "map") == denials);

    for trigger in ["map", "owner", "none"] {
        rig.apply("p", rig.spec_watching(&rules, &[watch(SECRET, trigger)]));
        rig.wait_message("p", "PermissionsMissing", "may not list secrets");
    }
}

#[test]
fn nothing_of_another_namespace_reaches_a_plugin_by_cache_map_or_wake_up() {
    let rig = Rig::new();
    let (host, outside) = (rig.host().start(), rig.cluster.fresh_namespace());
    rig.install("holder", secret_holder(&[rig.lab.name(), outside.name()]));
    let mut secrets = watch(SECRET, "map");
    (secrets["metadataOnly"], secrets["indexes"]) = (json!(false), json!(["type"]));
    rig.install("p", rig.spec_watching(&[rule("", "secrets", READ)], &[secrets]));
    let waking = |name: &str, namespace: &str| {
        let mut secret = object(SECRET, name);
        secret["metadata"]["annotations"] = json!({"namespace": namespace, "name": name});
        secret
    };

    outside.create(waking("foreign", rig.lab.name()));
    host.log.wait_pass(&outside.key("foreign"));
    rig.lab.create(waking("outward", outside.name()));
    rig.lab.create(waking("inward", rig.lab.name()));

    let is_pass = |line: &Value| line["plugin"] == rig.name("p") && line["woken_by"].is_string();
    assert_eq!(host.log.wait("its first pass", is_pass)["key"], rig.lab.key("inward"));
    let mapped = told(&host, |line| line["text"] == "mapped");
    assert_eq!(
        mapped.iter().map(|secret| &secret["metadata"]["name"]).collect::<Vec<_>>(),
        ["outward", "inward"]
    );
    let by_type = json!({"index": {"path": "type", "value": "Opaque"}});
    let forged =
        json!({"continue": json!({"namespace": outside.name(), "cursor": {"token": ""}}).to_string()});
    let replies = rig.replies(
        &host,
        &[
            json!({"do": "list", "kind": "Secret", "namespace": "", "options": by_type}),
            json!({"do": "list", "kind": "Secret", "namespace": "", "options": forged}),
            json!({"do": "get", "kind": "Secret", "namespace": outside.name(), "name": "foreign"}),
        ],
    );
    assert_eq!(replies[0]["ok"], json!([rig.lab.key("inward"), rig.lab.key("outward")]));
    // It stands before or after the one granted namespace, by its name.
    assert!([&json!([]), &replies[0]["ok"]].contains(&&replies[1]["ok"]), "{}", replies[1]);
    assert_refused(&replies[2], "Forbidden", outside.name());
}

#[test]
fn a_narrowed_grant_stops_a_pass_in_the_middle() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    let wide = rig.spec(&[rule("", "configmaps", "get create")]);
    let active = rig.install("p", wide.clone())["status"]["active"].take();
    let read = proxy.on(|request| request.is("get", "configmaps")).hold_request();
    let steps = json!([{"do": "get", "name": "c"}, {"do": "create", "body": object(CONFIG_MAP, "c")}]);
    rig.lab.create(errand("e", json!({"steps": steps})));
    read.wait_hit();

    rig.edit("p", json!({"permissions": rig.spec(&[rule("", "configmaps", "get")])["permissions"]}));

    assert_eq!(host.log.wait_failed_pass(&rig.lab.key("e"))["error"], "the revision was stopped");
    read.release();
    let status = rig.wait_message("p", "PermissionsMissing", "create configmaps")["status"].take();
    assert_eq!((&status["active"], &status["previous"]), (&Value::Null, &active));
    eventually("its watch stops", || {
        proxy.open_watches(|request| request.resource() == "errands").is_empty()
    });
    assert_eq!(proxy.count(|request| request.is("create", "configmaps")), 0);

    rig.install("p", wide);
    rig.lab.wait_for(CONFIG_MAP, "c", |_| true);
}

#[test]
fn the_old_grant_does_not_live_on_with_the_old_version() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.install("p", rig.spec(&[rule("", "secrets", "get")]));
    let mut narrow_and_broken = rig.spec(&[]);
    narrow_and_broken["source"]["file"] = "absent.wasm".into();

    rig.apply("p", narrow_and_broken);

    assert!(rig.wait_message("p", "FetchFailed", "get secrets")["status"]["active"].is_null());
    host.kill();
    let host = rig.host().start();
    host.log.wait_text("The last good revision cannot run either");
    assert_eq!(host.log.count_message("plugin started"), 0);
}

#[test]
fn a_namespace_or_name_taken_from_the_grant_is_lost_at_once() {
    let rig = Rig::new();
    let (host, second) = (rig.host().start(), rig.cluster.fresh_namespace());
    let mut spec = rig.spec_watching(
        &[rule("", "configmaps", READ), rule("", "secrets", "get")],
        &[watch(CONFIG_MAP, "none")],
    );
    spec["permissions"]["namespaces"] = json!([rig.lab.name(), second.name()]);
    second.create(object(CONFIG_MAP, "c"));
    rig.lab.create(object(SECRET, "s"));
    rig.install("p", spec.clone());
    let reads = [
        json!({"do": "get", "namespace": second.name(), "name": "c"}),
        json!({"do": "get", "kind": "Secret", "name": "s"}),
    ];
    rig.replies(&host, &reads).iter().for_each(assert_ok);

    spec["permissions"]["namespaces"] = json!([rig.lab.name()]);
    spec["permissions"]["rules"][3]["resourceNames"] = json!(["another"]);
    rig.install("p", spec);

    rig.replies(&host, &reads).iter().for_each(|reply| assert_refused(reply, "Forbidden", "may not get"));
}

#[test]
fn a_call_that_would_become_another_request_is_refused_before_any_is_made() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    rig.install(
        "p",
        rig.spec(&[rule("", "configmaps", "get list patch delete"), rule("", "secrets", "create patch")]),
    );
    let mut steps = Vec::new();
    for text in ["", "..", "a/b", "a?watch=1", "a%2Fb", "../secrets/s"] {
        // Some kinds allow a question mark in a name, so there it is escaped.
        if !text.contains('?') {
            steps
                .extend(["get", "merge", "delete"].map(|call| json!({"do": call, "name": text, "body": {}})));
            steps.push(json!({"do": "create", "kind": "Secret", "body": {"metadata": {"name": text}}}));
        }
        steps.push(json!({"do": "get", "name": "c", "namespace": text}));
        steps.push(json!({"do": "get", "name": "c", "apiVersion": format!("{text}/../v1")}));
        if !text.is_empty() {
            steps.push(json!({"do": "list", "namespace": text}));
            steps.push(json!({"do": "merge", "name": "c", "body": {}, "options": {"subresource": text}}));
        }
    }
    for body in [
        json!({"kind": "ConfigMap", "metadata": {"name": "s"}}),
        json!({"apiVersion": "apps/v1", "metadata": {"name": "s"}}),
        json!({"metadata": {"name": "s", "namespace": "default"}}),
    ] {
        steps.extend(
            ["create", "merge", "apply"]
                .map(|call| json!({"do": call, "kind": "Secret", "name": "s", "body": body})),
        );
    }
    steps
        .push(json!({"do": "apply", "kind": "Secret", "name": "s", "body": {"metadata": {"name": "other"}}}));
    steps.push(json!({"do": "jsonPatch", "name": "c", "body": [{"op": "add", "path": "/metadata/name", "value": "d"}]}));
    let invalid = steps.len();
    steps.push(json!({"do": "apply", "name": "c", "body": {}}));
    steps.push(json!({"do": "apply", "name": "c", "body": {"metadata": {"uid": ""}}}));
    proxy.forget_requests();

    let replies = rig.replies(&host, &steps);

    for (step, reply) in steps.iter().zip(&replies).take(invalid) {
        assert_eq!(reply["code"], "Invalid", "{step} got {reply}");
    }
    replies[invalid..]
        .iter()
        .for_each(|reply| assert_refused(reply, "Forbidden", "may not create configmaps"));
    let sent =
        proxy.requests(|request| request.path.contains("configmaps") || request.path.contains("secrets"));
    assert!(sent.is_empty(), "{sent:#?}");

    let reply = rig.replies(&host, &[json!({"do": "get", "name": "a?watch=1"})]);
    let [sent] = &proxy.requests(|request| request.path.contains("configmaps"))[..] else {
        panic!("{reply:?}")
    };
    assert!(sent.query.is_empty() && sent.path.contains("/configmaps/a%3Fwatch"), "{sent:?}");
    assert_eq!(reply[0]["code"], "NotFound");

    // Nor does a made-up uid let an apply create.
    let reply =
        rig.replies(&host, &[json!({"do": "apply", "name": "c", "body": {"metadata": {"uid": "1"}}})]);
    assert_eq!((&reply[0]["code"], rig.lab.try_get(CONFIG_MAP, "c")), (&json!("Conflict"), None));
}

#[test]
fn the_host_repeats_no_secret_in_its_log_events_or_status() {
    let rig = Rig::new();
    let host = rig.host().env("PINTLE_LOG", "trace").start();
    let mut secrets = watch(SECRET, "reads");
    secrets["metadataOnly"] = false.into();
    rig.lab.create(secret("s"));
    rig.install("p", rig.spec_watching(&[rule("", "secrets", "*")], &[secrets]));
    let read = json!({"do": "get", "kind": "Secret", "name": "s", "quiet": true});
    let copy = json!({"do": "create", "kind": "Secret", "body": object(SECRET, "copy"), "withLastData": true, "quiet": true});
    rig.replies(&host, &[read, copy]).iter().for_each(assert_ok);
    assert_eq!(rig.lab.get(SECRET, "copy")["data"]["password"], BASE64_STANDARD.encode(PASSWORD));

    // The server quotes what it refuses, and the plugin passes the error on.
    for (call, body) in [
        ("merge", json!({"data": {"more": 1}})),
        ("merge", json!({"data": {"more": PASSWORD}})),
        ("merge", json!({"type": "kubernetes.io/tls"})),
        ("jsonPatch", json!([{"op": "copy", "from": "/data/password", "path": "/immutable"}])),
        ("jsonPatch", json!([{"op": "test", "path": "/data/password", "value": PASSWORD}])),
        ("apply", json!({"stringData": {"more": [PASSWORD]}})),
        ("apply", json!({"data": PASSWORD})),
        ("create", json!({"metadata": {"name": "s"}, "data": {"more": PASSWORD}})),
        (
            "create",
            json!({"metadata": {"name": "s"}, "type": "kubernetes.io/dockercfg", "stringData": {".dockercfg": PASSWORD}}),
        ),
    ] {
        let step = json!({"do": call, "kind": "Secret", "name": "s", "body": body, "orFail": true});
        assert_eq!(rig.pass(&host, json!({"steps": [step]}))["message"], "pass failed", "{step}");
    }

    host.stop();
    let everything = format!("{} {} {}", host.log.text(), rig.get("p"), json!(rig.events("p")));
    for private in [PASSWORD, &BASE64_STANDARD.encode(PASSWORD), &rig.cluster.kubeconfig().token] {
        let leak = everything.lines().find(|line| line.contains(private));
        assert_eq!(leak, None);
    }
}

#[test]
fn a_stray_namespace_on_a_cluster_scoped_object_is_ignored_as_the_server_would() {
    const CLUSTER_ROLE: pintle_tests::Kind = ("rbac.authorization.k8s.io/v1", "ClusterRole");
    let rig = Rig::new();
    let host = rig.host().start();
    let mut spec = rig.spec(&[rule("rbac.authorization.k8s.io", "clusterroles", "create patch")]);
    spec["permissions"].as_object_mut().unwrap().remove("namespaces");
    spec["settings"]["manifest"]["kind"] = json!({"apiVersion": ERRAND.0, "kind": ERRAND.1, "labelSelector": format!("only={}", rig.lab.name())});
    rig.install("p", spec);
    let name = unique("role");
    let body = json!({"metadata": {"name": name, "namespace": "stray"}});
    let step = json!({"do": "apply", "apiVersion": CLUSTER_ROLE.0, "kind": CLUSTER_ROLE.1, "name": name, "body": body});
    let mut errand = errand("e", json!({"steps": [step]}));
    errand["metadata"]["labels"] = json!({"only": rig.lab.name()});

    rig.lab.create(errand);

    host.log.wait_pass(&rig.lab.key("e"));
    assert_ok(&told(&host, |line| line["text"] == "reconcile")[0]);
    assert!(rig.lab.get(CLUSTER_ROLE, &name)["metadata"]["namespace"].is_null());
}
