use pintle_tests::{Cluster, eventually, json};

use super::porch::{MUTATING, Porch, VALIDATING, admission, assert_fails, review, seen_in, submit, webhook};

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

    // The plugin stops, and what is still granted fails as its policy says.
    porch.edit("gate", json!({"permissions": {"admission": [admission(false)]}}));
    porch.wait_for("gate", |plugin| plugin["status"]["webhooks"]["mutating"].is_null());
    assert_eq!((porch.entries(MUTATING).len(), porch.entries(VALIDATING).len()), (0, 1));
    porch.wait_refusal("no running revision has the webhook");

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
        ("resource", json!({"resource": "secrets"})),
        ("resource", json!({"group": "apps", "resource": "configmaps"})),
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
