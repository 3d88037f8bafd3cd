//! An option of a call is honoured, or the call fails.

use pintle_tests::{Value, json};

use super::{bench::*, script::*};

fn codes<const N: usize>(results: [Value; N]) -> [String; N] {
    results.map(|result| result["error"].as_str().unwrap_or("ok").into())
}

#[test]
fn no_write_drops_its_lock_or_its_precondition() {
    let bench = Bench::start(json!({}));
    let stale = bench.create(object(CONFIG_MAP, "c", json!({})));
    let stored = bench.patch(CONFIG_MAP, "c", json!({"data": {"a": "theirs"}}));
    let [old, new] = [&stale, &stored].map(|map| json!({"version": map["metadata"]["resourceVersion"]}));
    let ours = json!({"data": {"a": "ours"}});
    let (merge, edit) = (json!({"merge": ["c", ours]}), json!({"edit": ["c", ours]}));

    let refused = bench.run([
        call_with(CONFIG_MAP, merge.clone(), json!(["locked"])),
        call_with(CONFIG_MAP, json!({"delete": "c"}), json!(["locked"])),
        call_with(
            CONFIG_MAP,
            json!({"applyWhole": object(CONFIG_MAP, "c", ours.clone())}),
            json!(["locked"]),
        ),
        call_with(CONFIG_MAP, json!({"applyWhole": stale}), json!(["locked"])),
        call_with(CONFIG_MAP, merge, json!(["locked", old])),
        call_with(CONFIG_MAP, edit.clone(), json!([old])),
        call_with(CONFIG_MAP, edit.clone(), json!([{"uid": "another"}])),
    ]);

    assert_eq!(
        codes(refused),
        ["Invalid", "Invalid", "Invalid", "Conflict", "Conflict", "Conflict", "Conflict"]
    );
    assert_eq!(bench.get(CONFIG_MAP, "c"), stored);
    assert_eq!(codes(bench.run([call_with(CONFIG_MAP, edit, json!([new]))])), ["ok"]);
}

#[test]
fn no_call_takes_an_object_for_its_subresource() {
    let bench = Bench::start(json!({}));
    let stored = bench.create(object(CONFIG_MAP, "c", json!({})));
    let verbs = [
        json!({"get": "c"}),
        json!("list"),
        json!({"delete": "c"}),
        json!({"create": object(CONFIG_MAP, "d", json!({}))}),
    ];

    let results = bench.run(verbs.map(|verb| call_with(CONFIG_MAP, verb, json!([{"subresource": "scale"}]))));

    assert!(results[0]["message"].to_string().contains("cannot get the subresource scale"), "{results:?}");
    assert_eq!(codes(results), ["Invalid"; 4]);
    assert_eq!(bench.list(CONFIG_MAP), [stored]);
}

#[test]
fn the_sdk_updates_scales_and_deletes_collections_as_the_server_means_them() {
    const DEPLOYMENT: pintle_tests::Kind = ("apps/v1", "Deployment");
    let bench = Bench::start(json!({"uses": [DEPLOYMENT], "replaces": [DEPLOYMENT]}));
    let containers = |name| json!({"containers": [{"name": name, "image": "any"}]});
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": containers("first")});
    let spec = json!({"spec": {"selector": {"matchLabels": {"a": "b"}}, "template": template}});
    let [mut kept, _] = ["kept", "gone"].map(|name| bench.create(object(DEPLOYMENT, name, spec.clone())));
    kept["spec"]["paused"] = true.into();

    let results = bench.run([
        call(DEPLOYMENT, json!("discover")),
        call_with(DEPLOYMENT, json!({"update": kept}), json!(["dryRun"])),
        call(DEPLOYMENT, json!({"update": kept})),
        call(DEPLOYMENT, json!({"update": kept})),
        call(DEPLOYMENT, json!({"scale": ["kept", 3]})),
        call(
            DEPLOYMENT,
            json!({"strategic": ["kept", {"spec": {"template": {"spec": containers("second")}}}]}),
        ),
        call_with(DEPLOYMENT, json!("deleteCollection"), json!([{"fields": "metadata.name=gone"}])),
        call(DEPLOYMENT, json!({"event": "kept"})),
    ]);

    assert!(results[0].to_string().contains(r#"["apps/v1","deployments",true]"#), "{results:?}");
    assert_eq!(codes(results), ["ok", "ok", "ok", "Conflict", "ok", "ok", "ok", "ok"]);
    let [stored] = &bench.list(DEPLOYMENT)[..] else { panic!("one is left") };
    assert_eq!((&stored["spec"]["paused"], &stored["spec"]["replicas"]), (&json!(true), &json!(3)));
    assert_eq!(sorted(&stored["spec"]["template"]["spec"]["containers"], Some("name")), ["first", "second"]);
    let is_about_it = |event: &Value| event["involvedObject"]["uid"] == stored["metadata"]["uid"];
    pintle_tests::eventually("it has the Event", || bench.list(("v1", "Event")).iter().any(is_about_it));
}
