use pintle_tests::{Cluster, Finish, Proxy, eventually, fixture, json, pintle, temp_dir};

use super::porch::{MUTATING, Porch, VALIDATING, admission, assert_fails, review, seen_in, submit, webhook};
use crate::plugins::rig::rule;

#[test]
fn a_webhook_is_registered_only_while_it_is_granted() {
    let porch = Porch::on(Cluster::shared());
    let _host = porch.listening().start();
    let mut spec = porch.spec(&[webhook("change", json!({"mutating": true})), webhook("check", json!({}))]);
    for (granted, missing) in [
        (json!([]), ": CREATE of configmaps"),
        (json!([admission(false)]), "spec.permissions.admission: mutating CREATE of configmaps"),
    ] {
        spec["permissions"]["admission"] = granted;
        porch.apply("gate", spec.clone());
        porch.wait_message("gate", "PermissionsMissing", missing);
        assert!(porch.entries(MUTATING).is_empty() && porch.entries(VALIDATING).is_empty());
    }

    spec["permissions"]["admission"] = json!([admission(true)]);
    porch.install(spec);
    eventually("it changes objects", || {
        submit(&porch.lab, "pass").json()["metadata"]["annotations"]["mark"] == "one"
    });

    // What is still granted goes on.
    porch.edit("gate", json!({"permissions": {"admission": [admission(false)]}}));
    porch.wait_for("gate", |plugin| plugin["status"]["webhooks"]["mutating"].is_null());
    assert_eq!((porch.entries(MUTATING).len(), porch.entries(VALIDATING).len()), (0, 1));
    assert_fails(&submit(&porch.lab, "deny"), "check of one says no");

    porch.edit("gate", json!({"permissions": {"admission": null}}));
    eventually("nothing is intercepted", || submit(&porch.lab, "deny").status == 201);
    porch.wait_for("gate", |plugin| plugin["status"]["webhooks"].is_null());
}

#[test]
fn a_plugin_neither_sees_nor_changes_a_request_outside_its_grant() {
    let porch = Porch::on(Cluster::shared());
    let (host, other) = (porch.listening().start(), porch.cluster.fresh_namespace());
    porch.install(porch.spec(&[webhook("change", json!({"mutating": true})), webhook("check", json!({}))]));
    assert_eq!(submit(&other, "deny").status, 201);

    // Someone widens the registration.
    let skipped =
        format!(r#"pintle_webhook_requests_total{{plugin="{}",result="skipped"}} 0"#, porch.name("gate"));
    assert!(host.get("/metrics").body.contains(&skipped));
    let original = porch.entries(MUTATING);
    let mut widened = original.clone();
    widened[0]["namespaceSelector"]["matchExpressions"][0]["values"] = json!([other.name()]);
    eventually("the host is asked about the other namespace", || {
        porch.cluster.patch(MUTATING, &porch.configuration_name(), json!({"webhooks": widened}));
        for deed in ["deny", "pass"] {
            assert!(submit(&other, deed).json()["metadata"]["annotations"].is_null());
        }
        !host.get("/metrics").body.contains(&skipped)
    });

    let (client, seen) = (porch.client(VALIDATING), seen_in(&host, porch.lab.name()));
    for (field, value) in [
        ("namespace", json!(other.name())),
        ("operation", json!("DELETE")),
        ("subResource", json!("status")),
        ("resource", json!({"version": "v1", "resource": "secrets"})),
        ("resource", json!({"version": "v2", "resource": "configmaps"})),
        ("resource", json!({"group": "apps", "version": "v1", "resource": "configmaps"})),
    ] {
        let mut forged = review(porch.lab.name());
        forged["request"][field] = value;
        assert_eq!(
            client.post(forged.to_string()).json()["response"],
            json!({"uid": "1", "allowed": true}),
            "{forged}"
        );
    }
    assert_eq!((seen_in(&host, other.name()), seen_in(&host, porch.lab.name())), (0, seen));

    // The gate answers this with a patch, and another uid.
    let mut harmless = review(porch.lab.name());
    harmless["request"]["object"] = json!({});
    assert_eq!(client.post(harmless.to_string()).json()["response"], json!({"uid": "1", "allowed": true}));
    assert_eq!(seen_in(&host, porch.lab.name()), seen + 1);

    eventually("the registration is put right", || porch.entries(MUTATING) == original);
}

#[test]
fn a_webhook_may_read_what_is_granted_and_never_write() {
    let porch = Porch::on(Cluster::shared());
    let _host = porch.listening().start();
    let config_map = porch.lab.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}, "data": {"by": "test"}}));
    let mut spec = porch.spec(&[webhook("check", json!({}))]);
    porch.install(spec.clone());
    assert_fails(&submit(&porch.lab, "read"), "may not use ConfigMap");

    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "patch"]}]);
    (spec["permissions"]["rules"], spec["settings"]["manifest"]["permissions"]) =
        (rules.clone(), json!({"rules": rules}));
    porch.install(spec);
    assert_fails(&submit(&porch.lab, "read"), r#"{\"by\":\"test\"}"#);
    for deed in ["write", "state"] {
        assert_fails(&submit(&porch.lab, deed), "a webhook may only read this cluster");
    }
    assert_eq!(porch.lab.get(("v1", "ConfigMap"), "other"), config_map);
}

#[test]
fn a_grant_that_is_meant_for_the_next_revision_fails_no_request() {
    let porch = Porch::on(Cluster::shared());
    let _host = porch.listening().start();
    let (mut spec, rules) =
        (porch.spec(&[webhook("check", json!({}))]), json!([rule("", "configmaps", "get")]));
    (spec["permissions"]["rules"], spec["settings"]["manifest"]["permissions"]) =
        (rules.clone(), json!({"rules": rules}));
    porch.install(spec);
    assert_fails(&submit(&porch.lab, "read"), "not found");

    let settings = json!({"mark": "two", "manifest": {"permissions": null}});
    porch.edit(
        "gate",
        json!({"settings": settings, "permissions": {"rules": []}, "rollout": {"preview": true}}),
    );
    porch.wait_reason("gate", "AwaitingApproval");
    assert_fails(&submit(&porch.lab, "deny"), "check of one says no");
    assert_fails(&submit(&porch.lab, "read"), "may not use ConfigMap");
}

#[test]
fn the_registration_of_a_plugin_that_cannot_be_loaded_follows_its_grant() {
    let (porch, empty) = (Porch::on(Cluster::shared()), temp_dir());
    let (host, other) = (porch.listening().start(), porch.cluster.fresh_namespace());
    let mut spec = porch.spec(&[webhook("change", json!({"mutating": true})), webhook("check", json!({}))]);
    spec["permissions"]["namespaces"] = json!([porch.lab.name(), other.name()]);
    porch.install(spec);
    drop(host);
    std::fs::remove_file(porch.dir().join("gate.wasm")).unwrap();
    let _host = porch.listening().cache_dir(empty.path()).start();
    porch.wait_refusal("no running revision has the webhook");

    porch.edit(
        "gate",
        json!({"permissions": {"admission": [admission(false)], "namespaces": [porch.lab.name()]}}),
    );
    eventually("the other namespace is free", || submit(&other, "deny").status == 201);
    assert_eq!((porch.entries(MUTATING).len(), porch.entries(VALIDATING).len()), (0, 1));
    assert_fails(&submit(&porch.lab, "pass"), "no running revision has the webhook");
    porch.edit("gate", json!({"permissions": {"admission": null}}));
    eventually("nothing is intercepted", || submit(&porch.lab, "deny").status == 201);
}

#[test]
fn scaffold_points_out_what_namespaces_do_not_limit() {
    let mut wide = webhook("check", json!({}));
    wide["rules"][0]["resources"] = json!(["nodes", "*/status"]);
    let settings = json!({"manifest": {"webhooks": [wide]}}).to_string();
    let printed = pintle()
        .arg("scaffold")
        .arg(fixture("gate"))
        .args(["--namespace=a", "--settings", &settings])
        .finish()
        .success();
    assert!(
        printed.contains("does not limit them:\n#   nodes\n")
            && printed.contains("a wildcard in spec.permissions.admission"),
        "{printed}"
    );
}

#[test]
fn no_request_passes_unseen_in_a_namespace_whose_label_the_host_hears_of_late() {
    let porch = Porch::on(Cluster::shared());
    let (proxy, late) = (Proxy::start(porch.cluster), porch.cluster.fresh_namespace());
    let _host = porch.listening().proxy(&proxy).start();
    let labels = json!({"tenant": porch.name("gate")});
    let label =
        |name| porch.cluster.patch(("v1", "Namespace"), name, json!({"metadata": {"labels": labels}}));
    let mut spec = porch.spec(&[webhook("check", json!({}))]);
    spec["permissions"] =
        json!({"namespaceSelector": {"matchLabels": labels}, "admission": [admission(true)]});
    label(porch.lab.name());
    porch.install(spec);

    let behind = proxy.on(|request| request.resource() == "namespaces").hold_events();
    label(late.name());
    eventually("requests fail", || submit(&late, "deny").status == 500);
    behind.release();
    eventually("the plugin is asked", || submit(&late, "deny").body.contains("says no"));
}
