//! Scale, eviction and tokens.

use super::*;

#[test]
fn a_scale_is_read_and_updated_under_rules_of_its_own() {
    let rig = Rig::new();
    let host = rig.host().start();
    add_deployment(&rig, "d");
    let install = |resource| {
        let rules = [rule("apps", "deployments", READ), rule("apps", resource, "get update")];
        rig.install("p", rig.spec_watching(&rules, &[watch(DEPLOYMENT, "none")]));
    };

    install("deployments");
    for reply in replies(&rig, &host, scale_to("d", 3)) {
        assert_refused(&reply, "Forbidden", "deployments.apps/scale");
    }

    install("deployments/scale");
    let [read, update] = scale_to("d", 3);
    let cached = step("get", DEPLOYMENT, "d", json!({"quiet": true, "expect": ["/spec/replicas", 3]}));
    let [before, after, _] = replies(&rig, &host, [read, update.clone(), cached]);
    assert_eq!((&before["ok"]["kind"], &before["ok"]["spec"]["replicas"]), (&json!("Scale"), &json!(1)));
    assert_eq!(after["ok"]["spec"]["replicas"], 3);
    let [stale] = replies(&rig, &host, [with(update, json!({"body": before["ok"]}))]);
    assert_eq!(stale["code"], "Conflict", "{stale}");
}

#[test]
fn a_create_on_a_subresource_must_be_named_by_both_the_manifest_and_the_grant() {
    let rig = Rig::new();
    let host = rig.host().start();
    add_pod(&rig, "pod", "red");
    rig.lab.create(object(ACCOUNT, "other"));
    let only_default =
        with(rule("", "serviceaccounts/token", "create"), json!({"resourceNames": ["default"]}));
    let named = [rule("", "pods/eviction", "create"), only_default];
    let wildcards = ["*", "*/token", "*/eviction"].map(|resource| rule("", resource, "create"));
    let install = |asked: &[Value], granted: &[Value]| {
        rig.install("p", with(rig.spec(asked), json!({"permissions": rig.spec(granted)["permissions"]})));
    };

    let everything = [&wildcards[..], &named].concat();
    for (asked, granted) in [(&wildcards[..], &everything[..]), (&named, &wildcards)] {
        install(asked, granted);
        for reply in replies(&rig, &host, [evict("pod"), request_token("default")]) {
            assert_refused(&reply, "Forbidden", "must both name that subresource");
        }
    }
    assert!(rig.lab.get(POD, "pod")["metadata"]["deletionTimestamp"].is_null());

    install(&named, &named);
    let [evicted, token, others] =
        replies(&rig, &host, [evict("pod"), request_token("default"), request_token("other")]);
    assert_eq!(evicted["ok"]["status"], "Success", "{evicted}");
    assert!(rig.lab.get(POD, "pod")["metadata"]["deletionTimestamp"].is_string());
    assert!(token["ok"]["status"]["token"].is_string(), "{token}");
    assert_refused(&others, "Forbidden", "may not create serviceaccounts/token");
}

#[test]
fn an_eviction_that_a_budget_forbids_is_answered_without_a_retry() {
    let rig = Rig::new();
    let proxy = pintle_tests::Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    add_pod(&rig, "pod", "red");
    let budget = json!({"spec": {"minAvailable": 1, "selector": {"matchLabels": {"team": "red"}}}});
    rig.lab.create(with(object(("policy/v1", "PodDisruptionBudget"), "b"), budget));
    rig.install("p", rig.spec(&[rule("", "pods/eviction", "create")]));

    let [refusal] = replies(&rig, &host, [with(evict("pod"), json!({"details": true}))]);

    assert_refused(&refusal, "Unavailable", "disruption budget");
    assert_eq!(refusal["details"]["status"], 429);
    assert_eq!(refusal["details"]["body"]["details"]["causes"][0]["reason"], "DisruptionBudget");
    assert_eq!(proxy.count(|request| request.path.ends_with("/eviction")), 1);
}
