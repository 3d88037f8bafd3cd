//! The other calls and options that contract 1.1.0 added.

use pintle_tests::eventually;

use super::*;
use crate::capabilities::listener::Authority;

fn discover(api_version: &str, kind: &str, options: Value) -> Value {
    step("discover", (api_version, kind), "", json!({"options": options}))
}

#[test]
fn reviews_discovery_and_field_selectors_stay_within_the_grant() {
    let rig = Rig::new();
    let host = rig.host().start();
    let elsewhere = rig.cluster.fresh_namespace();
    for (namespace, name) in [(&rig.lab, "a"), (&rig.lab, "b"), (&elsewhere, "a")] {
        namespace.create(object(CONFIG_MAP, name));
    }
    let rules = [
        rule("", "configmaps", READ),
        rule("authorization.k8s.io", "subjectaccessreviews", "create"),
        rule("autoscaling", "horizontalpodautoscalers", "get"),
    ];
    let limits = json!({"limits": {"memory": "32Mi", "timeout": "20s"}});
    rig.install("p", with(rig.spec_watching(&rules, &[watch(CONFIG_MAP, "none")]), limits));

    let [admin, nobody, own] = replies(
        &rig,
        &host,
        [
            access_review("system:masters"),
            access_review("nobody"),
            with(access_review("nobody"), json!({"kind": "SelfSubjectAccessReview"})),
        ],
    );
    assert_eq!([&admin["ok"]["status"]["allowed"], &nobody["ok"]["status"]["allowed"]], [true, false]);
    assert_refused(&own, "Forbidden", "may not create selfsubjectaccessreviews");

    let [by_kind, by_plural, preferred, absent, foreign, server] = replies(
        &rig,
        &host,
        [
            discover("v1", "Node", Value::Null),
            discover("rogue.test/*", "", json!({"resource": "errands"})),
            discover("autoscaling/*", "", Value::Null),
            discover("v1", "Nothing", Value::Null),
            discover("apps/v1", "", Value::Null),
            discover("", "", json!({"server": true})),
        ],
    );
    let found = |kind: Kind, resource, namespaced| json!({"ok": [{"apiVersion": kind.0, "kind": kind.1, "resource": resource, "namespaced": namespaced}]});
    assert_eq!(by_kind, found(("v1", "Node"), "nodes", false));
    assert_eq!(by_plural, found(ERRAND, "errands", true));
    assert_eq!(
        preferred,
        found(("autoscaling/v2", "HorizontalPodAutoscaler"), "horizontalpodautoscalers", true)
    );
    assert_eq!(absent["ok"], json!([]));
    assert_refused(&foreign, "Forbidden", "may not use");
    assert_eq!(server["ok"]["gitVersion"], rig.cluster.request("GET", "/version", None).json()["gitVersion"]);

    let select = |namespace, fields| json!({"do": "list", "namespace": namespace, "options": {"fieldSelector": fields}});
    let [selected, unsupported, outside, limits] = replies(
        &rig,
        &host,
        [
            select("", "metadata.name=a"),
            select("", "data.a=1"),
            select(elsewhere.name(), "metadata.name=a"),
            json!({"do": "limits"}),
        ],
    );
    assert_eq!(selected["ok"], json!([rig.lab.key("a")]));
    assert_refused(&unsupported, "Invalid", "data.a");
    assert_refused(&outside, "Forbidden", "spec.permissions.namespaces");
    assert_eq!(limits["ok"], json!({"memoryBytes": 32 << 20, "timeoutMs": 20_000}));
}

#[test]
fn a_collection_is_deleted_by_selector_in_one_granted_namespace_and_with_a_grace_period() {
    let rig = Rig::new();
    let host = rig.host().start();
    let elsewhere = rig.cluster.fresh_namespace();
    elsewhere.create(object(CONFIG_MAP, "theirs"));
    for (name, team) in [("a", "red"), ("b", "red"), ("c", "blue"), ("d", "blue")] {
        rig.lab.create(labelled(CONFIG_MAP, name, team));
    }
    ["one", "all"].into_iter().for_each(|name| add_pod(&rig, name, name));
    let rules = [
        rule("", "configmaps", "get list watch deletecollection"),
        rule("", "pods", "delete deletecollection"),
    ];
    rig.install("p", rig.spec_watching(&rules, &[watch(CONFIG_MAP, "none")]));

    let [_, _, left, everywhere, outside, _, _] = replies(
        &rig,
        &host,
        [
            json!({"do": "deleteCollection", "options": {"labelSelector": "team=red"}}),
            json!({"do": "deleteCollection", "options": {"fieldSelector": "metadata.name=c"}}),
            json!({"do": "list"}),
            json!({"do": "deleteCollection", "namespace": ""}),
            json!({"do": "deleteCollection", "namespace": elsewhere.name()}),
            step("delete", POD, "one", json!({"options": {"gracePeriodSeconds": 77}})),
            step(
                "deleteCollection",
                POD,
                "",
                json!({"options": {"labelSelector": "team=all", "gracePeriodSeconds": 88}}),
            ),
        ],
    );

    assert_eq!(left["ok"], json!([rig.lab.key("d")]));
    assert_refused(&everywhere, "Invalid", "namespaced");
    assert_refused(&outside, "Forbidden", "spec.permissions.namespaces");
    assert_eq!([rig.lab.list(CONFIG_MAP).len(), elsewhere.list(CONFIG_MAP).len()], [1, 1]);
    let grace = |name| rig.lab.get(POD, name)["metadata"]["deletionGracePeriodSeconds"].take();
    assert_eq!([grace("one"), grace("all")], [77, 88]);
}

#[test]
fn an_event_on_another_object_needs_get_on_it_and_the_right_to_make_events() {
    let rig = Rig::new();
    let host = rig.host().start();
    let map = rig.lab.create(object(CONFIG_MAP, "c"));
    let (get, events) = (rule("", "configmaps", "get"), rule("", "events", "create patch"));
    let options = json!({"action": "Looking", "component": "looker", "annotations": {"a": "1"}, "related": {"name": "r"}});
    let emit = json!({"do": "eventOn", "name": "c", "options": options});

    for (only, missing) in [(&get, "may not create events"), (&events, "may not get configmaps")] {
        rig.install("p", rig.spec(std::slice::from_ref(only)));
        for reply in
            replies(&rig, &host, [emit.clone(), with(emit.clone(), json!({"options": {"uid": "u"}}))])
        {
            assert_refused(&reply, "Forbidden", missing);
        }
    }
    rig.install("p", rig.spec(&[get, events]));
    let [absent, present, outside] = replies(
        &rig,
        &host,
        [
            json!({"do": "eventOn", "name": "absent"}),
            emit,
            json!({"do": "eventOn", "namespace": rig.cluster.fresh_namespace().name(), "name": "c"}),
        ],
    );

    [absent, present].iter().for_each(assert_ok);
    assert_refused(&outside, "Forbidden", "spec.permissions.namespaces");
    let all = eventually("an Event", || Some(rig.lab.list(EVENT)).filter(|all| !all.is_empty()));
    let expected = json!({
        "metadata": {"annotations": {"a": "1"}},
        "involvedObject": {"kind": "ConfigMap", "name": "c", "uid": map["metadata"]["uid"]},
        "type": "Warning", "reason": "Look", "action": "Looking", "related": {"name": "r"}, "source": {"component": "looker"},
    });
    assert_eq!(all, [with(all[0].clone(), expected)]);
}

#[test]
fn an_error_has_the_servers_status_unless_that_may_quote_a_secret() {
    let rig = Rig::new();
    let host = rig.host().start();
    set_secret(&rig, "s", json!({"password": "correct-horse"}));
    rig.install(
        "p",
        rig.spec(&[rule("", "configmaps", "create"), rule("", "secrets", "get patch update delete")]),
    );
    let strict = json!({"body": {"typo": 1}, "options": {"fieldValidation": "Strict"}});
    let steps = [
        json!({"do": "create", "body": with(object(CONFIG_MAP, "c"), json!({"data": {"a b": ""}}))}),
        step("get", SECRET, "absent", json!({})),
        step("merge", SECRET, "s", json!({"body": {"data": 1}})),
        step("merge", SECRET, "s", with(strict.clone(), json!({"options": {"strategic": true}}))),
        step("merge", SECRET, "s", strict),
    ];

    let [invalid, absent, secrets @ ..] =
        replies(&rig, &host, steps.map(|step| with(step, json!({"details": true}))));

    assert_eq!(invalid["details"]["body"]["details"]["causes"][0]["field"], "data[a b]", "{invalid}");
    assert_eq!(absent["details"]["body"]["reason"], "NotFound", "{absent}");
    for reply in secrets {
        assert_refused(&reply, "Invalid", "withheld");
        assert_eq!(reply["details"], json!({"status": 422}));
    }
}

#[test]
fn a_client_certificate_is_shown_only_by_the_request_that_has_it() {
    let (rig, authority) = (Rig::new(), Authority::mutual());
    let (host, listener) = (rig.host().start(), Listener::ok(Some(&authority)));
    rig.install("p", with(rig.spec(&[]), reaching(&listener)));
    let send = |identity: Option<&str>| json!({"do": "http", "url": listener.origin, "options": {"caPem": authority.pem, "identityPem": identity}});

    let identities = [Some(&*authority.identity), None, Some(&Authority::mutual().identity), Some("no PEM")];
    let [known, anonymous, stranger, malformed] = replies(&rig, &host, identities.map(send));

    assert_eq!((&known["ok"], listener.calls().len()), (&json!(200), 1), "{known}");
    assert_eq!([&anonymous["code"], &stranger["code"]], ["Unavailable"; 2]);
    assert_refused(&malformed, "Invalid", "a PEM certificate and its key");
}

#[test]
fn the_new_calls_reach_a_remote_cluster_under_its_own_rules() {
    let rig = Rig::new();
    let host = rig.host().start();
    add_deployment(&rig, "d");
    ["a", "b"].into_iter().for_each(|name| drop(rig.lab.create(labelled(CONFIG_MAP, name, name))));
    let rules = [
        rule("", "configmaps", "list update deletecollection"),
        rule("apps", "deployments/scale", "get update"),
        rule("authorization.k8s.io", "subjectaccessreviews", "create"),
    ];
    let [read_scale, update_scale] = scale_to("d", 2);
    let steps = [
        json!({"do": "update", "name": "a", "body": {"data": {"a": "1"}}}),
        json!({"do": "deleteCollection", "options": {"labelSelector": "team=b"}}),
        json!({"do": "list", "options": {"fieldSelector": "metadata.name=a"}}),
        discover("apps/*", "Deployment", Value::Null),
        access_review("nobody"),
        read_scale,
        update_scale,
    ];
    let steps = steps.map(|step| with(step, json!({"remote": "remote"})));
    let secrets = [rule("", "secrets", "get")];

    rig.install("p", with_remote(&rig, rig.spec(&[&secrets[..], &rules].concat()), &secrets));
    for reply in rig.replies(&host, &steps) {
        assert_refused(&reply, "Forbidden", "spec.permissions.remoteClusters.rules");
    }

    rig.install("p", with_remote(&rig, rig.spec(&secrets), &rules));
    rig.replies(&host, &steps).iter().for_each(assert_ok);
    let maps = rig.lab.list(CONFIG_MAP);
    assert_eq!((maps.len(), &maps[0]["data"]), (1, &json!({"a": "1"})));
    assert_eq!(rig.lab.get(DEPLOYMENT, "d")["spec"]["replicas"], 2);
}
