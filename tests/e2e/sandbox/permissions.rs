//! Each Kubernetes permission, allowed and denied. The host is an administrator, so only the grant stands in the way.

use pintle_tests::{Host, Proxy, Value, eventually, json};

use crate::plugins::rig::*;

/// A host, and the Plugin `p` asking for `rules` under a grant of everything in the lab.
fn asking(rig: &Rig, rules: &[Value]) -> Host {
    let (host, mut spec) = (rig.host().start(), rig.spec(rules));
    spec["permissions"]["rules"] = json!([rule("*", "*", "*")]);
    rig.install("p", spec);
    host
}

#[test]
fn each_verb_allows_its_own_calls_and_no_others() {
    let rig = Rig::new();
    let host = asking(&rig, &[]);
    for verbs in ["get", "list", "watch", "create", "patch", "delete", "get patch", "create patch"] {
        rig.edit("p", json!({"settings": rig.spec(&[rule("", "configmaps", verbs)])["settings"]}));
        rig.wait_running("p");
        let (name, data) = (unique("c"), json!({"data": {"a": "b"}}));
        let before = json!({"metadata": rig.lab.create(object(CONFIG_MAP, &name))["metadata"]});
        let after = json!({"metadata": before["metadata"], "data": {"c": "d"}});
        let calls = [
            ("get", json!({"do": "get", "name": name})),
            ("list", json!({"do": "list"})),
            ("create", json!({"do": "create", "body": {"metadata": {"generateName": "new-"}}})),
            ("patch", json!({"do": "merge", "name": name, "body": data})),
            (
                "patch",
                json!({"do": "jsonPatch", "name": name, "body": [{"op": "add", "path": "/data", "value": {}}]}),
            ),
            (
                "patch",
                json!({"do": "apply", "name": name, "body": data, "options": {"uid": before["metadata"]["uid"]}}),
            ),
            ("create patch", json!({"do": "apply", "name": unique("applied"), "body": data})),
            ("get patch", json!({"do": "save", "before": before, "body": after})),
            ("delete", json!({"do": "delete", "name": name})),
        ];

        let replies = rig.replies(&host, &calls.clone().map(|(_, step)| step));

        for ((needed, step), reply) in calls.iter().zip(&replies) {
            let allowed = needed.split(' ').all(|verb| verbs.contains(verb));
            let as_expected = if allowed { reply.get("ok").is_some() } else { reply["code"] == "Forbidden" };
            assert!(as_expected, "with {verbs}, {step} got {reply}");
        }
    }
}

#[test]
fn a_plugin_that_asks_for_more_than_its_grant_does_not_start_and_the_lack_is_listed() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let wanted = rig.spec(&[rule("", "secrets", "get delete"), rule("apps", "deployments/scale", "patch")]);
    let mut spec = rig.spec(&[rule("", "secrets", "get"), rule("apps", "deployments", "*")]);
    spec["settings"] = wanted["settings"].clone();

    rig.apply("p", spec);

    let lack = "add to spec.permissions.rules: delete secrets, patch deployments.apps/scale";
    assert!(rig.wait_message("p", "PermissionsMissing", lack)["status"]["active"].is_null());
    rig.install("p", wanted);
}

#[test]
fn a_watch_needs_list_and_watch_and_a_guard_also_patch() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let mut guarded = watch(CONFIG_MAP, "reference");
    guarded["trigger"]["path"] = "spec.uses".into();
    guarded["trigger"]["guard"] = json!({"finalizer": "rogue.test/in-use", "fieldManager": "rogue"});

    for (verbs, lack) in [("get list", "watch"), ("get watch", "list"), (READ, "patch")] {
        rig.apply("p", rig.spec_watching(&[rule("", "configmaps", verbs)], &[guarded.clone()]));
        rig.wait_message("p", "PermissionsMissing", &format!("may not {lack} configmaps"));
    }
    rig.install("p", rig.spec_watching(&[rule("", "configmaps", "get list watch patch")], &[guarded]));
}

#[test]
fn an_object_and_its_status_are_granted_separately() {
    let rig = Rig::new();
    let host = asking(&rig, &[]);
    let before = json!({"metadata": rig.lab.create(errand("target", json!({"steps": []})))["metadata"]});
    let steps = |part: &str, options: Value| {
        let call = json!({"apiVersion": ERRAND.0, "kind": ERRAND.1, "name": "target", "before": before});
        let (mut merge, mut save) = (call.clone(), call);
        (merge["do"], merge["body"], merge["options"]) = (json!("merge"), json!({part: {"a": 1}}), options);
        (save["do"], save["body"]) = (json!("save"), json!({"metadata": before["metadata"], part: {"b": 1}}));
        [merge, save]
    };
    let (spec, status) = (steps("spec", Value::Null), steps("status", json!({"subresource": "status"})));

    rig.replies(&host, &status).iter().for_each(assert_ok);
    rig.replies(&host, &spec)
        .iter()
        .for_each(|reply| assert_refused(reply, "Forbidden", "patch errands.rogue.test in"));

    let rules = [rule("rogue.test", "errands", "get list watch patch")];
    rig.edit("p", json!({"settings": {"manifest": {"permissions": {"rules": rules}}}}));
    rig.wait_running("p");
    rig.replies(&host, &spec).iter().for_each(assert_ok);
    rig.replies(&host, &status)
        .iter()
        .for_each(|reply| assert_refused(reply, "Forbidden", "errands.rogue.test/status"));
}

#[test]
fn namespaces_limit_namespaced_kinds_within_the_hosts_own() {
    let rig = Rig::new();
    let (ungranted, unserved) = (rig.cluster.fresh_namespace(), rig.cluster.fresh_namespace());
    let host = rig.host().namespace(rig.lab.name()).namespace(ungranted.name()).start();
    let mut spec = rig.spec(&[rule("", "configmaps", "*"), rule("", "namespaces", "get")]);
    spec["permissions"]["namespaces"] = json!([rig.lab.name(), unserved.name()]);
    rig.install("p", spec);
    let calls = |namespace: &str| {
        let body = json!({"metadata": {"name": "c"}});
        ["create", "get", "list", "merge", "apply", "delete"]
            .map(|call| json!({"do": call, "namespace": namespace, "name": "c", "body": body}))
    };

    rig.replies(&host, &calls(rig.lab.name())).iter().for_each(assert_ok);
    for outside in [&ungranted, &unserved] {
        outside.create(object(CONFIG_MAP, "c"));
        let replies = rig.replies(&host, &calls(outside.name()));
        replies.iter().for_each(|reply| assert_refused(reply, "Forbidden", "spec.permissions.namespaces"));
    }
    let steps = [
        json!({"do": "list", "namespace": ""}),
        json!({"do": "get", "kind": "Namespace", "name": unserved.name()}),
    ];
    let replies = rig.replies(&host, &steps);
    assert_eq!(replies[0]["ok"], json!([]));
    assert_ok(&replies[1]);

    rig.edit("p", json!({"permissions": {"namespaces": [unserved.name()]}}));
    rig.wait_message("p", "PermissionsMissing", "--namespace");
}

#[test]
fn resource_names_allow_those_objects_and_never_a_list_or_a_create() {
    let rig = Rig::new();
    let host = rig.host().start();
    let mut named = rule("", "configmaps", "*");
    named["resourceNames"] = json!(["ours", "new"]);
    rig.install("p", rig.spec(&[named.clone()]));
    rig.lab.create(object(CONFIG_MAP, "ours"));
    rig.lab.create(object(CONFIG_MAP, "theirs"));
    let calls = |name| ["get", "merge", "delete"].map(|call| json!({"do": call, "name": name, "body": {}}));

    rig.replies(&host, &calls("ours")).iter().for_each(assert_ok);
    let nameless = [json!({"do": "list"}), json!({"do": "create", "body": object(CONFIG_MAP, "new")})];
    let replies = rig.replies(&host, &[&calls("theirs")[..], &nameless].concat());
    replies.iter().for_each(|reply| assert_refused(reply, "Forbidden", "may not"));

    rig.apply("p", rig.spec_watching(&[named], &[watch(CONFIG_MAP, "reads")]));
    rig.wait_message("p", "PermissionsMissing", "may not list configmaps");
}

#[test]
fn an_event_needs_its_rule() {
    let rig = Rig::new();
    let host = asking(&rig, &[]);
    assert_refused(&rig.replies(&host, &[json!({"do": "event"})])[0], "Forbidden", "create events");
    // Or the next revision could revisit that Errand.
    host.log.wait("the host has seen it deleted", |line| holds(&line["woken_by"], "deleted"));

    rig.install("p", rig.spec(&[rule("", "events", "create patch")]));
    assert_ok(&rig.replies(&host, &[json!({"do": "event"})])[0]);

    let events =
        eventually("the Event", || Some(rig.lab.list(("v1", "Event"))).filter(|events| !events.is_empty()));
    assert_eq!((events.len(), &events[0]["reason"]), (1, &json!("Hello")));
}

#[test]
fn no_grant_allows_writing_pintles_resources_or_reaching_into_a_pod() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    rig.install("p", rig.spec(&[rule("*", "*", "*")]));
    let on_itself = |call: &str, options: Value| {
        json!({
            "do": call, "apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "name": rig.name("p"),
            "body": {"metadata": {"name": rig.name("p")}}, "options": options,
        })
    };
    let mut closed =
        Vec::from(["create", "merge", "apply", "delete"].map(|call| on_itself(call, Value::Null)));
    closed.push(on_itself("merge", json!({"subresource": "status"})));
    closed.extend(["exec", "attach", "portforward", "proxy"].map(|subresource| {
        json!({"do": "merge", "kind": "Pod", "name": "absent", "body": {}, "options": {"subresource": subresource}})
    }));

    assert_ok(&rig.replies(&host, &[on_itself("get", Value::Null)])[0]);
    rig.replies(&host, &closed).iter().for_each(|reply| assert_refused(reply, "Forbidden", "may not"));
    assert_eq!(proxy.count(|request| request.resource().starts_with("pods")), 0);
}

#[test]
fn an_observer_reads_but_never_writes() {
    let rig = Rig::new();
    let host = rig.host().start();
    let mut spec = rig.spec(&[rule("", "configmaps", "*")]);
    spec["settings"]["manifest"]["role"] = "observer".into();
    rig.apply("p", spec);
    rig.wait_message("p", "InvalidPlugin", "an observer never writes");

    let rules = [rule("rogue.test", "errands", READ), rule("", "configmaps", "list")];
    rig.edit("p", json!({"settings": {"manifest": {"permissions": {"rules": rules}}}}));
    rig.wait_running("p");
    let replies = rig
        .replies(&host, &[json!({"do": "list"}), json!({"do": "create", "body": object(CONFIG_MAP, "c")})]);
    assert_ok(&replies[0]);
    assert_refused(&replies[1], "Forbidden", "an observer never writes");
}

#[test]
fn describe_can_call_nothing_and_map_can_only_read() {
    let rig = Rig::new();
    let host = rig.host().start();
    let steps =
        json!([{"do": "list"}, {"do": "create", "body": object(CONFIG_MAP, "made")}, {"do": "event"}]);
    let rules = [rule("", "configmaps", "*"), rule("", "events", "*")];
    let mut spec = rig.spec_watching(&rules, &[watch(CONFIG_MAP, "map")]);
    (spec["settings"]["describe"], spec["settings"]["map"]) = (steps.clone(), steps);
    rig.install("p", spec);

    rig.lab.create(object(CONFIG_MAP, "c"));

    let replies =
        |export: &str| Some(told(&host, |line| line["text"] == export)).filter(|replies| replies.len() >= 3);
    let (mapping, describing) =
        (eventually("map's replies", || replies("map")), replies("describe").unwrap());
    describing.iter().for_each(|reply| assert_refused(reply, "Forbidden", "outside a pass"));
    assert_eq!(mapping[0]["ok"], json!([rig.lab.key("c")]));
    mapping[1..3].iter().for_each(|reply| assert_refused(reply, "Forbidden", "may only read"));
}
