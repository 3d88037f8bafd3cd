//! Data that a write must neither lose nor leave out.

use pintle_tests::{Cluster, Finish, Kind, Value, json};

use super::{bench::*, script::*};

/// The status that a Widget has after one pass of `steps`, and the line that ends that pass.
fn after_pass(status: Value, steps: Value) -> (Value, Value) {
    let plan = Plan::new();
    plan.create_with_status(object(WIDGET, "w", json!({"spec": {"steps": steps}, "status": status})));
    let bench = plan.plugin("widget", json!({})).start();
    let pass = bench.host.log.wait("the pass", is_pass);
    (bench.get(WIDGET, "w")["status"].take(), pass)
}

fn set_status(status: Value) -> Value {
    json!([{"set": {"status": status}}])
}

/// Installs a kind of the test's own, whose schema has these properties.
fn with_schema(plan: &Plan, kind: Kind, properties: Value) -> String {
    let (mut crd, api_version) = private_crd(plan, kind);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = properties;
    Cluster::shared().apply_crds(vec![crd]);
    api_version
}

#[test]
fn conditions_that_share_a_type_all_stay() {
    let warnings = [condition("Warning", "First"), condition("Warning", "Second")];
    let (status, _) = after_pass(json!({"conditions": warnings}), json!([{"condition": ["Ready", "Fine"]}]));
    assert_eq!(sorted(&status["conditions"], Some("reason")), ["Fine", "First", "Second"]);
}

#[test]
fn an_edited_entry_keeps_its_unknown_fields_without_a_name_or_with_a_shared_one() {
    let rule = |weight| json!({"matches": [{"path": "/api"}], "weight": weight});
    let part = |count, unknown| json!({"name": "same", "count": count, "unknown": unknown});
    let parts = json!([{"name": "same", "count": 3}, {"name": "same", "count": 4}]);
    let (status, _) = after_pass(
        json!({"rules": [rule(1)], "parts": [part(1, "a"), part(2, "b")]}),
        set_status(json!({"rules": [{"weight": 5}], "parts": parts})),
    );
    assert_eq!(status, json!({"rules": [rule(5)], "parts": [part(3, "a"), part(4, "b")]}));
}

#[test]
fn an_edit_that_could_mean_either_entry_fails_and_says_so() {
    let rules = json!({"rules": [{"weight": 1, "path": "/a"}, {"weight": 1, "path": "/b"}]});
    let (status, pass) = after_pass(rules.clone(), set_status(json!({"rules": [{"weight": 1}]})));
    assert!(pass["error"].to_string().contains("the edit of status.rules is ambiguous"), "{pass}");
    assert_eq!(status, rules);
}

#[test]
fn the_schemas_list_keys_say_which_entry_is_which() {
    let plan = Plan::new();
    let fields =
        json!({"count": {"type": "integer"}, "name": {"type": "string"}, "path": {"type": "string"}});
    let parts = json!({
        "type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["count"],
        "items": {"type": "object", "required": ["count"], "properties": fields},
    });
    let api_version =
        with_schema(&plan, WIDGET, json!({"status": {"type": "object", "properties": {"parts": parts}}}));
    let kind = (&*api_version.leak(), WIDGET.1);
    let part = |count, name, path| json!({"count": count, "name": name, "path": path});
    // By name or by position, the paths would change places.
    let steps = set_status(json!({"parts": [{"count": 2, "name": "a"}, {"count": 1, "name": "b"}]}));
    let fields =
        json!({"spec": {"steps": steps}, "status": {"parts": [part(1, "a", "/1"), part(2, "b", "/2")]}});
    plan.create_with_status(object(kind, "w", fields));
    let bench = plan.plugin("widget", json!({"kind": kind})).start();

    assert_eq!(bench.host.log.wait("the pass", is_pass)["message"], "pass done");
    assert_eq!(bench.get(kind, "w")["status"]["parts"], json!([part(2, "a", "/2"), part(1, "b", "/1")]));
}

#[test]
fn a_zero_that_the_schema_requires_is_stored() {
    let plan = Plan::new();
    let fields = json!({"used": {"type": "integer"}, "note": {"type": "string"}});
    let status = json!({"type": "object", "required": ["used"], "properties": fields});
    let kind = (&*with_schema(&plan, WIDGET, json!({"status": status})).leak(), WIDGET.1);
    let bench = plan.plugin("widget", json!({"kind": kind})).start();

    bench.create(object(kind, "w", json!({"spec": {"steps": [set_note("Idle")]}})));

    assert_eq!(bench.host.log.wait("the pass", is_pass)["message"], "pass done");
    assert_eq!(bench.get(kind, "w")["status"], json!({"used": 0, "note": "Idle"}));
}

#[test]
fn a_null_survives_a_create_an_apply_and_an_edit_of_its_list() {
    let bench = Bench::start(json!({"uses": [GADGET]}));
    let spec = json!({"cpu": null, "list": [{"cpu": null}]});
    let gadget = |name| object(GADGET, name, json!({"spec": spec}));
    bench.create(gadget("edited"));
    let longer = json!([{"cpu": null}, {"memory": null}]);
    bench.run([
        call(GADGET, json!({"create": gadget("created")})),
        call(GADGET, json!({"applyWhole": gadget("applied")})),
        call(GADGET, json!({"edit": ["edited", {"spec": {"list": longer}}]})),
    ]);

    assert_eq!(
        ["created", "applied"].map(|name| bench.get(GADGET, name)["spec"].take()),
        [spec.clone(), spec]
    );
    assert_eq!(bench.get(GADGET, "edited")["spec"], json!({"cpu": null, "list": longer}));
}

#[test]
fn a_null_that_a_built_in_kind_would_store_as_a_zero_is_left_out() {
    let bench = Bench::start(json!({}));
    bench.run([call(
        CONFIG_MAP,
        json!({"create": object(CONFIG_MAP, "c", json!({"data": {"a": "1", "b": null}}))}),
    )]);
    assert_eq!(bench.get(CONFIG_MAP, "c")["data"], json!({"a": "1"}));
}

#[test]
fn a_value_too_deep_to_parse_costs_no_other_writer_its_condition() {
    let plan = Plan::new();
    let mut widget = scripted("w", json!([{"condition": ["Ready", "Fine"]}]));
    widget["status"] = json!({"conditions": [condition("Other", "Theirs")]});
    plan.create_with_status(widget);
    let deep = format!("{}1{}", r#"{"a":"#.repeat(130), "}".repeat(130));
    // The tests' own client cannot read so deep an object.
    let namespace = plan.name().to_owned();
    let kubectl = |arguments: &[&str]| {
        Cluster::shared().kubectl().args(["-n", &namespace]).args(arguments).finish().success()
    };
    for (part, subresource) in [("spec", "--subresource="), ("status", "--subresource=status")] {
        let patch = format!(r#"{{"{part}": {{"unknown": {deep}}}}}"#);
        kubectl(&[
            "patch",
            "widgets.engine.example.com",
            "w",
            subresource,
            "--type=merge",
            "--patch",
            &patch,
        ]);
    }
    let bench = plan.plugin("widget", json!({})).start();
    bench.host.log.wait_pass(&bench.key("w"));

    let shown =
        |path: &str| kubectl(&["get", "widgets.engine.example.com", "w", &format!("-o=jsonpath={{{path}}}")]);
    assert_eq!(shown(".status.conditions[*].type"), "Other Ready");
    for path in [".spec.unknown", ".status.unknown"] {
        assert_eq!(shown(path).matches('{').count(), 130);
    }
}

#[test]
fn any_name_that_the_server_accepts_is_reconciled_and_can_be_written() {
    const ROLE: Kind = ("rbac.authorization.k8s.io/v1", "Role");
    let bench = Bench::start(json!({"kind": ROLE}));
    for name in ["guest#ext#", "a?watch=1", "two words, ü=1"] {
        bench.create(object(ROLE, name, json!({})));
        bench.host.log.wait_pass(&bench.key(name));
    }

    let writer = Bench::start(json!({"uses": [ROLE]}));
    let replies = writer.run([
        call(ROLE, json!({"create": object(ROLE, "guest#ext#?a", json!({}))})),
        call(ROLE, json!({"edit": ["guest#ext#?a", labelled(json!({"edited": "yes"}))]})),
    ]);
    assert_eq!(writer.list(ROLE)[0]["metadata"]["labels"]["edited"], "yes", "{replies:?}");
}
