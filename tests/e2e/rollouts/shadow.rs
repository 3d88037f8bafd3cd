//! A Plugin that runs beside the controller in charge. `go::take_over` has a whole migration.

use pintle_tests::{Cluster, Value, eventually, json};

use crate::capabilities::listener::Listener;
use crate::on_call::{explained, wait_gauge};
use crate::operator::{reaching, with};
use crate::plugins::deletion::{guarding, wait_guarded};
use crate::plugins::rig::*;
use crate::webhooks::porch::{Porch, VALIDATING, submit, webhook};

fn wait_counts(rig: &Rig, counts: [u32; 4]) -> Value {
    let of = |plugin: &Value| {
        ["agreeing", "disagreeing", "unsettled", "incomplete"]
            .map(|name| plugin["status"]["shadow"][name].clone())
    };
    rig.wait_for("p", |plugin| of(plugin) == counts)["status"].take()
}

#[test]
fn it_claims_nothing_stores_nothing_and_counts_only_what_has_settled() {
    let (rig, outside) = (Rig::new(), Listener::ok(None));
    let host = rig.host().start();
    let mut spec = with(guarding(&rig), reaching(&outside));
    spec["permissions"]["rules"].as_array_mut().unwrap().push(rule("", "events", "create patch"));
    spec["rollout"] = json!({"previewHttp": ["GET */allowed"]});
    let (labelled, filters) =
        (json!({"metadata": {"labels": {"live": ""}}}), json!([{"type": "labels", "selector": "live"}]));
    let live = json!({"settings": {"manifest": {"kind": {"apiVersion": ERRAND.0, "kind": ERRAND.1, "filters": filters}}}});
    rig.install("live", with(rig.spec(&[]), live));
    rig.apply("p", with(spec, json!({"shadow": true})));
    rig.wait_message("p", "Shadowing", "stores nothing");

    let call = |path| json!({"do": "http", "url": format!("{}/{path}", outside.origin)});
    rig.lab.create(with(errand("served", json!({"value": 1})), labelled.clone()));
    rig.lab.create(errand("calling", json!({"steps": [call("allowed"), call("other")]})));
    rig.lab.create(errand("failing", json!({"steps": [{"do": "tumble"}]})));
    let untouched = [errand("neglected", json!({"value": 1})), object(CONFIG_MAP, "unguarded")]
        .map(|own| rig.lab.create(own));
    wait_counts(&rig, [1, 0, 1, 2]);
    let status = wait_counts(&rig, [1, 1, 0, 2]);

    assert_eq!(
        status["shadow"]["objects"],
        json!([{"kind": "Errand", "namespace": rig.lab.name(), "name": "neglected"}])
    );
    assert_eq!((&status["failing"]["count"], &status["guards"]), (&json!(1), &Value::Null));
    wait_gauge(&rig, &host, "pintle_shadow_disagreements", 1);
    let told = host.get(&format!("/explain/errands.rogue.test/{}", rig.lab.key("neglected"))).json();
    let would = format!("would change Errand {}: status.mark, status.value", rig.lab.key("neglected"));
    assert_eq!(told["controllers"][1]["lastPass"]["wrote"], json!([would]), "{told:#}");
    assert_eq!(explained(&rig, &host, "neglected")["state"], "NotSelected");
    assert_eq!([rig.lab.get(ERRAND, "neglected"), rig.lab.get(CONFIG_MAP, "unguarded")], untouched);
    assert!(rig.lab.list(("v1", "Event")).is_empty());
    assert!(outside.calls().iter().all(|call| call.uri.path() == "/allowed") && !outside.calls().is_empty());

    rig.lab.patch(ERRAND, "neglected", labelled);
    wait_counts(&rig, [2, 0, 0, 2]);

    rig.edit("p", json!({"shadow": false}));
    rig.wait_reason("p", "KindConflict");
    rig.delete("live");
    assert!(rig.wait_running("p")["status"]["shadow"].is_null());
    wait_guarded(&rig, "unguarded", true);
    rig.edit("p", json!({"shadow": true}));
    wait_guarded(&rig, "unguarded", false);
}

#[test]
fn its_webhooks_are_registered_only_while_it_is_live_and_only_for_the_selected_namespaces() {
    let porch = Porch::on(Cluster::shared());
    let (_host, other) = (porch.listening().start(), porch.cluster.fresh_namespace());
    let selector = json!({"matchLabels": {"tenant": porch.name("gate")}});
    let mut spec = with(
        porch.spec(&[webhook("check", json!({}))]),
        json!({"shadow": true, "permissions": {"namespaceSelector": selector}}),
    );
    spec["permissions"]["namespaces"] = json!([porch.lab.name(), other.name()]);
    porch.apply("gate", spec);
    porch.wait_reason("gate", "Shadowing");
    porch.lab.patch(
        ("v1", "Namespace"),
        porch.lab.name(),
        json!({"metadata": {"labels": selector["matchLabels"]}}),
    );
    assert!(porch.entries(VALIDATING).is_empty());

    for _ in 0..2 {
        porch.edit("gate", json!({"shadow": false}));
        eventually("it refuses", || submit(&porch.lab, "deny").body.contains("says no"));
        assert_eq!(submit(&other, "deny").status, 201);
        assert!(porch.entries(VALIDATING)[0]["namespaceSelector"].to_string().contains("tenant"));
        porch.edit("gate", json!({"shadow": true}));
        assert!(porch.wait_reason("gate", "Shadowing")["status"]["webhooks"].is_null());
        assert!(porch.entries(VALIDATING).is_empty());
    }
}
