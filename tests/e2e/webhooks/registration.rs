use std::fs;

use pintle_tests::installation::{PLUGIN, condition};
use pintle_tests::{Cluster, Finish, Host, Swappable, Value, eventually, fixture, json, pintle, temp_dir};

use super::porch::{Porch, VALIDATING, assert_fails, submit, webhook};
use super::service::Service;
use crate::plugins::rig::{holds, rule};

#[test]
fn the_active_revision_answers_while_suspended_and_with_rotated_settings_until_it_is_deleted() {
    let porch = Porch::on(Cluster::shared());
    let host = porch.listening().start();
    let secret = |mark| {
        porch.lab.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"mark": mark}}))
    };
    secret("first-secret");
    let mut spec = porch.spec(&[webhook("check", json!({}))]);
    spec["settings"]["mark"].take();
    spec["settingsFrom"] =
        json!([{"secret": {"namespace": porch.lab.name(), "name": "s"}, "key": "mark", "path": "mark"}]);
    porch.install(spec);
    porch.wait_refusal("check of first-secret says no");
    assert_fails(&submit(&porch.lab, "fail"), "(secret) is out of order");
    assert!(!host.log.text().contains("first-secret"));

    porch.edit("gate", json!({"suspend": true}));
    porch.wait_reason("gate", "Suspended");
    secret("second-secret");
    porch.wait_refusal("check of second-secret says no");
    let status = pintle()
        .arg("status")
        .arg(porch.name("gate"))
        .arg("--kubeconfig")
        .arg(porch.cluster.kubeconfig().file())
        .finish()
        .success();
    assert!(status.lines().any(|line| line.split_whitespace().eq(["Validating:", "check"])), "{status}");

    porch.delete("gate");
    assert!(porch.entries(VALIDATING).is_empty());
    assert_eq!(submit(&porch.lab, "deny").status, 201);
}

#[test]
fn a_new_webhook_is_registered_only_once_every_ready_replica_holds_it() {
    let (porch, service, elsewhere) = (Porch::on(Cluster::shared()), Service::start(), temp_dir());
    fs::copy(fixture("gate"), elsewhere.path().join("gate.wasm")).unwrap();
    let _leader = service.add(porch.host());
    porch.install(porch.spec(&[webhook("old", json!({}))]));
    let standby = Host::on(porch.cluster)
        .arg("--allow-unsigned")
        .arg("--selector")
        .arg(porch.selector())
        .arg("--plugin-dir")
        .arg(elsewhere.path());
    // With a cache of its own, it cannot get at the leader's copy of the next build.
    let cache = temp_dir();
    let _standby = service.add(standby.cache_dir(cache.path()));

    let next = [fs::read(fixture("gate")).unwrap(), b"\x00\x05\x04next".to_vec()].concat();
    porch.write_file("next.wasm", &next);
    // Its `old` is for other requests, and must not wave these through.
    let mut moved = webhook("old", json!({}));
    moved["rules"][0]["apiVersions"] = json!(["v2"]);
    let manifest = json!({"webhooks": [webhook("new", json!({})), moved]});
    porch.edit(
        "gate",
        json!({"source": {"file": "next.wasm"}, "settings": {"mark": "two", "manifest": manifest}}),
    );
    let waiting = porch.wait_message("gate", "Loading", "wait for the replica");
    assert_eq!(
        (&waiting["status"]["webhooks"]["validating"], &waiting["status"]["active"]["settings"]["mark"]),
        (&json!(["old"]), &json!("two"))
    );
    // Each is a new connection, and so they take the replicas in turn.
    let ask_both = |phrase: &str| {
        (0..2).for_each(|_| {
            let response =
                porch.client(VALIDATING).post(super::porch::review(porch.lab.name()).to_string()).json();
            assert!(holds(&response["response"]["status"]["message"], phrase), "{response}");
        })
    };
    ask_both("old of one says no");

    fs::write(elsewhere.path().join(".next"), next)
        .and_then(|()| fs::rename(elsewhere.path().join(".next"), elsewhere.path().join("next.wasm")))
        .unwrap();
    eventually("the new webhook is called", || {
        let refusal = submit(&porch.lab, "deny");
        assert_fails(&refusal, "says no");
        refusal.body.contains("new of two")
    });
    ask_both("new of two says no");
    porch.wait_running("gate");
}

#[test]
fn a_host_that_cannot_register_says_what_it_needs() {
    let porch = Porch::on(Cluster::shared());
    porch.apply("gate", porch.spec(&[webhook("check", json!({}))]));
    let host = porch.host().start();
    porch.wait_message("gate", "Degraded", "the host needs --webhook-listen");
    drop(host);

    let secrets = "kind: Role\nmetadata: {namespace: default}\nrules: [{apiGroups: [''], resources: [secrets], verbs: [list, watch, create]}]";
    porch
        .listening()
        .kubeconfig(porch.host_account(""))
        .command()
        .finish()
        .failure(&["cannot watch the Secret default/pintle-", "forbidden"]);
    let _host = porch.listening().kubeconfig(porch.host_account(secrets)).start();
    let refused = porch.wait_message("gate", "PermissionsMissing", "Apply what `pintle scaffold` prints");
    assert!(holds(&condition(&refused, "Ready")["message"], &porch.configuration_name()));
    assert_eq!(submit(&porch.lab, "deny").status, 201);
    porch.delete("gate");

    porch
        .host()
        .arg("--webhook-listen=0.0.0.0:0")
        .command()
        .finish()
        .failure(&["--webhook-url or --webhook-service"]);
    porch
        .listening()
        .arg("--webhook-url=http://127.0.0.1:1")
        .command()
        .finish()
        .failure(&["https://HOST:PORT"]);
    porch.listening().arg("--webhook-service=pintle").command().finish().failure(&["NAMESPACE/NAME"]);
}

#[test]
fn a_plugin_from_a_file_is_registered_at_a_service_until_it_leaves_the_file() {
    let porch = Porch::on(Cluster::shared());
    let plugin = porch.plugin("gate", porch.spec(&[webhook("check", json!({"failurePolicy": "Ignore"}))]));
    let file = Swappable::new("plugin.yaml", plugin.to_string());
    let host = porch.listening().arg("--webhook-service=somewhere/pintle:8443").file(file.path()).start();
    let entry: Value = eventually("it is registered", || porch.entries(VALIDATING).pop());
    let path = format!("/validate/{}/check", porch.name("gate"));
    assert_eq!(
        entry["clientConfig"]["service"],
        json!({"namespace": "somewhere", "name": "pintle", "port": 8443, "path": path})
    );

    file.write("");
    host.log.wait_message("plugin stopped");
    assert!(porch.entries(VALIDATING).is_empty());
}

#[test]
fn a_registration_that_the_server_refuses_leaves_the_old_one_in_the_hosts_care() {
    let porch = Porch::on(Cluster::shared());
    let (_host, other) = (porch.listening().start(), porch.cluster.fresh_namespace());
    porch.install(porch.spec(&[webhook("old", json!({}))]));
    let broken = webhook("new", json!({"matchConditions": [{"name": "broken", "expression": "not CEL"}]}));
    porch.edit("gate", json!({"settings": {"mark": "two", "manifest": {"webhooks": [broken]}}}));
    porch.wait_for("gate", |plugin| holds(&condition(plugin, "Ready")["message"], "matchConditions"));

    porch.edit("gate", json!({"permissions": {"namespaces": [other.name()]}}));
    eventually("it follows the grant", || submit(&other, "deny").body.contains("old of one says no"));
    porch.wait_message("gate", "InvalidPlugin", "the API server refuses the plugin's webhooks");
}

#[test]
fn losing_the_right_to_one_configuration_does_not_strand_the_other() {
    let porch = Porch::on(Cluster::shared());
    let host = porch.listening().start();
    porch.install(porch.spec(&[
        webhook("change", json!({"mutating": true, "failurePolicy": "Ignore"})),
        webhook("old", json!({})),
    ]));
    drop(host);
    let rules = [
        rule("", "secrets", "list watch"),
        rule("admissionregistration.k8s.io", "validatingwebhookconfigurations", "get patch"),
    ];
    let _host = porch
        .listening()
        .kubeconfig(porch.host_account(&json!({"kind": "ClusterRole", "rules": rules}).to_string()))
        .start();

    porch.edit(
        "gate",
        json!({"settings": {"mark": "two", "manifest": {"webhooks": [webhook("new", json!({}))]}}}),
    );
    porch.wait_refusal("new of two says no");
    porch.wait_message("gate", "PermissionsMissing", "Give the host get and patch on it");
    porch.cluster.delete(PLUGIN, &porch.name("gate"));
    eventually("nothing refuses", || submit(&porch.lab, "deny").status == 201);
}
