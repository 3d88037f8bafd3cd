//! Which keys each trigger wakes, and which it does not.

use pintle_tests::{Value, json};

use super::{bench::*, script::*};

fn watching_gadgets(trigger: Value, options: Value) -> Bench {
    Bench::start(json!({"watches": [watch_with(GADGET, trigger, options), marker_watch(GADGET)]}))
}

fn gadget(name: &str, spec: Value) -> Value {
    object(GADGET, name, json!({"spec": spec}))
}

#[test]
fn owner_wakes_old_and_new_owners_of_the_reconciled_group_and_kind_at_any_version() {
    let bench = watching_gadgets(json!("owner"), json!([]));
    let owned_by = |owners: Value| json!({"metadata": {"ownerReferences": owners}});
    let owners = json!([
        owner(WIDGET, "a"),
        owner(("engine.example.com/v9", "Widget"), "b"),
        owner(("other.example.com/v1", "Widget"), "other-group"),
        owner(GADGET, "other-kind"),
    ]);
    assert_eq!(bench.woken(GADGET, || bench.create(object(GADGET, "g", owned_by(owners)))), ["a", "b"]);
    let adopted = owned_by(json!([owner(WIDGET, "c")]));
    assert_eq!(bench.woken(GADGET, || bench.patch(GADGET, "g", adopted)), ["a", "b", "c"]);
    assert_eq!(bench.woken(GADGET, || bench.delete(GADGET, "g")), ["c"]);
}

#[test]
fn field_wakes_every_name_at_its_path_before_and_after() {
    let bench = watching_gadgets(json!({"field": "spec.refs.name"}), json!([]));
    let refs =
        json!([{"name": "a"}, {"name": "b", "namespace": "ignored"}, {"name": ""}, {"name": "x/y"}, {}]);
    assert_eq!(bench.woken(GADGET, || bench.create(gadget("g", json!({"refs": refs})))), ["a", "b"]);
    let moved = json!({"spec": {"refs": [{"name": "c"}]}});
    assert_eq!(bench.woken(GADGET, || bench.patch(GADGET, "g", moved)), ["a", "b", "c"]);
    assert_eq!(bench.woken(GADGET, || bench.delete(GADGET, "g")), ["c"]);
}

#[test]
fn field_can_require_the_kind_or_version_and_take_the_namespace_from_the_reference() {
    let plan = Plan::new();
    let other = plan.fresh_namespace();
    let field = |path: &str, option: &str| watch(GADGET, json!({"fieldWith": [path, option]}));
    let watches = [
        field("spec.byKind.name", "requireKind"),
        field("spec.byVersion.name", "requireApiVersion"),
        field("spec.far.name", "namespaceFromReference"),
        marker_watch(GADGET),
    ];
    let bench =
        plan.args(&["--namespace", other.name()]).plugin("widget", json!({"watches": watches})).start();
    let spec = json!({
        "byKind": [owner(WIDGET, "kind"), owner(GADGET, "wrong-kind"), {"name": "no-kind"}],
        "byVersion": [owner(WIDGET, "version"), owner(("engine.example.com/v2", "Widget"), "wrong-version")],
        "far": [{"name": "near"}, {"name": "far", "namespace": other.name()}, {"name": "unserved", "namespace": "default"}],
    });
    let woken = bench.woken(GADGET, || bench.create(gadget("g", spec)));
    assert_eq!(woken, ["kind", "near", other.key("far").as_str(), "version"]);
}

#[test]
fn reference_wakes_the_objects_that_name_the_watched_one_now() {
    let bench = watching_gadgets(json!({"reference": "spec.gadgets"}), json!([]));
    bench.reconciled(widget("a", json!({"gadgets": ["g", "h"]})));
    bench.reconciled(widget("b", json!({"gadgets": ["h"]})));
    assert_eq!(bench.woken(GADGET, || bench.create(gadget("g", json!({})))), ["a"]);
    assert_eq!(bench.woken(GADGET, || bench.create(gadget("h", json!({})))), ["a", "b"]);
    assert_eq!(bench.woken(GADGET, || bench.create(gadget("unnamed", json!({})))), NONE);

    let log = bench.host.log.since_now();
    bench.patch(WIDGET, "a", json!({"spec": {"gadgets": ["g"]}}));
    log.wait_pass(&bench.key("a"));
    assert_eq!(bench.woken(GADGET, || bench.delete(GADGET, "h")), ["b"]);
}

#[test]
fn reads_wakes_the_keys_that_read_or_missed_the_object() {
    let bench = watching_gadgets(json!("reads"), json!([]));
    bench.reconciled(scripted("cached", json!([get(GADGET, "g")])));
    bench.reconciled(scripted("live", json!([call_with(GADGET, json!({"get": "g"}), json!(["live"]))])));
    let readers = ["cached", "live"];
    assert_eq!(bench.woken(GADGET, || bench.create(gadget("unread", json!({})))), NONE);
    assert_eq!(bench.woken(GADGET, || bench.create(gadget("g", json!({})))), readers);
    assert_eq!(bench.woken(GADGET, || bench.patch(GADGET, "g", json!({"spec": {"a": 1}}))), readers);
    assert_eq!(bench.woken(GADGET, || bench.delete(GADGET, "g")), readers);
}

#[test]
fn reads_wakes_the_keys_that_listed_a_set_which_the_object_enters_is_in_or_leaves() {
    let bench = watching_gadgets(json!("reads"), json!([{"index": "spec.tags"}]));
    bench
        .reconciled(scripted("by-label", json!([list(GADGET, json!([{"labels": "colour in (red,pink)"}]))])));
    bench.reconciled(scripted("by-index", json!([list(GADGET, json!([{"index": ["spec.tags", "x"]}]))])));
    let change = |patch: Value| bench.woken(GADGET, || bench.patch(GADGET, "g", patch));

    assert_eq!(bench.woken(GADGET, || bench.create(gadget("g", json!({"tags": ["y"]})))), NONE);
    assert_eq!(change(labelled(json!({"colour": "red"}))), ["by-label"]);
    assert_eq!(change(json!({"spec": {"tags": ["y", "x"]}})), ["by-index", "by-label"]);
    assert_eq!(change(labelled(json!({"colour": "blue"}))), ["by-index", "by-label"]);
    assert_eq!(change(json!({"spec": {"tags": []}})), ["by-index"]);
    assert_eq!(bench.woken(GADGET, || bench.delete(GADGET, "g")), NONE);

    bench.reconciled(scripted("all", json!([list(GADGET, json!([]))])));
    bench.settle(GADGET);
    assert_eq!(bench.woken(GADGET, || bench.create(gadget("h", json!({})))), ["all"]);
}

#[test]
fn a_good_pass_replaces_what_a_key_has_read_and_a_failed_one_adds_to_it() {
    let bench = watching_gadgets(json!("reads"), json!([]));
    let rewrite = |steps: Value| {
        let log = bench.host.log.since_now();
        bench.patch(WIDGET, "w", json!({"spec": {"steps": steps}}));
        log.wait("a pass", is_pass);
    };
    let create = |name| bench.woken(GADGET, || bench.create(gadget(name, json!({}))));
    bench.reconciled(scripted("w", json!([get(GADGET, "first")])));
    rewrite(json!([get(GADGET, "second")]));
    rewrite(json!([get(GADGET, "third"), {"failTerminally": "no"}]));
    assert_eq!(create("first"), NONE);
    assert_eq!(create("second"), ["w"]);
    assert_eq!(create("third"), ["w"]);
}

#[test]
fn map_sees_both_objects_may_read_and_is_retried_when_it_fails() {
    let bench =
        Bench::start(json!({"watches": [watch(GADGET, json!("map")), watch(CONFIG_MAP, json!("none"))]}));
    let wakes = |name: &str| annotated(json!({"wakes": name}));
    assert_eq!(bench.woken(GADGET, || bench.create(object(GADGET, "g", wakes("a")))), ["a"]);
    assert_eq!(bench.woken(GADGET, || bench.patch(GADGET, "g", wakes("b"))), ["a", "b"]);
    assert_eq!(bench.woken(GADGET, || bench.delete(GADGET, "g")), ["b"]);

    bench.create(object(GADGET, "indirect", annotated(json!({"via": "names"}))));
    assert!(
        bench.host.log.wait_message("map failed")["error"].as_str().unwrap().contains("names is missing")
    );
    bench.create(object(CONFIG_MAP, "names", json!({"data": {"c": ""}})));
    bench.host.log.wait_pass(&bench.key("c"));
}

#[test]
fn none_caches_and_wakes_nothing() {
    let bench = watching_gadgets(json!("none"), json!([]));
    bench.reconciled(scripted("w", json!([get(GADGET, "g")])));
    let owned = json!({"metadata": {"ownerReferences": [owner(WIDGET, "w")]}});
    assert_eq!(bench.woken(GADGET, || bench.create(object(GADGET, "g", owned))), NONE);
    let [read] = bench.run([get(GADGET, "g")]);
    assert_eq!(read["metadata"]["name"], "g");
    assert_eq!(bench.proxy.count(|request| request.is("get", "gadgets")), 0);
}

#[test]
fn a_start_visits_the_absent_keys_that_watched_objects_name() {
    let plan = Plan::new();
    let metadata =
        json!({"ownerReferences": [owner(WIDGET, "by-owner")], "annotations": {"wakes": "by-map"}});
    plan.create(object(GADGET, "g", json!({"metadata": metadata, "spec": {"widget": "by-field"}})));
    let watches = [json!("owner"), json!("map"), json!({"field": "spec.widget"})].map(|by| watch(GADGET, by));
    let bench = plan.plugin("widget", json!({"watches": watches})).start();
    for name in ["by-owner", "by-map", "by-field"] {
        assert_eq!(bench.host.log.wait_pass(&bench.key(name))["woken_by"], "revisit");
    }
}
