//! Filters, which drop events, and selectors, which keep objects out of the cache.

use pintle_tests::{Value, json};

use super::{bench::*, script::*};

#[test]
fn each_filter_passes_the_creates_updates_and_deletes_that_it_should() {
    // Every Gadget names, for each filter, a key that only that filter's watch wakes.
    let filters = [
        ("annotation", json!({"annotationAbsent": "paused"})),
        ("condition", json!({"conditionBecameTrue": "Ready"})),
        ("generation", json!("generationChanged")),
        ("labels", json!({"labels": "colour=red"})),
        ("path", json!({"pathChanged": "spec.size"})),
    ];
    let watches = filters.iter().map(|(name, filter)| {
        watch_with(GADGET, json!({"field": format!("keys.{name}")}), json!([{"filter": filter}]))
    });
    let bench = Bench::start(json!({"watches": watches.chain([marker_watch(GADGET)]).collect::<Value>()}));
    let keys: Value = filters.iter().map(|(name, _)| (*name, *name)).collect();
    let update = |patch: Value| bench.woken(GADGET, || bench.patch(GADGET, "g", patch));

    let created = bench.woken(GADGET, || bench.create(object(GADGET, "g", json!({"keys": keys}))));
    assert_eq!(created, ["annotation", "generation", "path"]);
    assert_eq!(update(labelled(json!({"colour": "red"}))), ["annotation", "labels"]);
    assert_eq!(update(annotated(json!({"paused": ""}))), ["labels"]);
    assert_eq!(update(labelled(json!({"colour": "blue"}))), NONE);
    assert_eq!(update(json!({"spec": {"size": 1}})), ["generation", "path"]);
    assert_eq!(
        update(json!({"status": {"conditions": [condition("Ready", "A")]}})),
        ["condition", "generation"]
    );
    assert_eq!(update(json!({"status": {"conditions": [condition("Ready", "B")]}})), ["generation"]);
    assert_eq!(bench.woken(GADGET, || bench.delete(GADGET, "g")), ["condition", "generation", "path"]);
}

#[test]
fn an_event_must_pass_every_filter_and_reads_ignore_them() {
    let options = json!([{"filter": {"labels": "a"}}, {"filter": {"labels": "b"}}]);
    let bench =
        Bench::start(json!({"watches": [watch_with(GADGET, json!("reads"), options), marker_watch(GADGET)]}));
    bench.reconciled(scripted("w", json!([get(GADGET, "g")])));
    assert_eq!(bench.woken(GADGET, || bench.create(object(GADGET, "g", labelled(json!({"a": ""}))))), NONE);
    assert_eq!(bench.woken(GADGET, || bench.patch(GADGET, "g", labelled(json!({"b": ""})))), ["w"]);
    assert_eq!(bench.woken(GADGET, || bench.patch(GADGET, "g", labelled(json!({"a": null})))), NONE);
    assert_eq!(bench.run([list(GADGET, json!([{"labels": "b"}]))]), [json!(["g"])]);
}

#[test]
fn resync_revisits_from_the_cache_what_the_filters_allow() {
    let plan = Plan::new();
    plan.create(object(WIDGET, "paused", annotated(json!({"paused": ""}))));
    plan.create(widget("running", json!({})));
    let filters = json!(["generationChanged", {"annotationAbsent": "paused"}]);
    let bench = plan.plugin("widget", json!({"resyncMs": 1000, "filters": filters})).start();
    bench.host.log.wait_pass(&bench.key("running"));

    assert_eq!(bench.host.log.since_now().wait_pass(&bench.key("running"))["woken_by"], "revisit");
    assert_eq!(bench.host.log.count(|line| line["key"] == bench.key("paused")), 0);
    assert_eq!(bench.proxy.count(|request| request.is("list", "widgets") || request.is("get", "widgets")), 1);
}

#[test]
fn an_object_outside_the_plugins_labels_gets_no_pass_whatever_wakes_it() {
    for mut settings in [json!({"labels": "mine"}), json!({"filters": [{"labels": "mine"}]})] {
        settings["watches"] = json!([marker_watch(GADGET)]);
        let plan = Plan::new();
        plan.create(widget("theirs", json!({})));
        let bench = plan.plugin("widget", settings).start();
        bench.reconciled(object(WIDGET, "mine", labelled(json!({"mine": ""}))));
        bench.settle(GADGET);
        let name = |name: &str| bench.create(object(GADGET, name, annotated(json!({"wakes": name}))));
        assert_eq!(bench.woken(GADGET, || ["mine", "theirs"].map(name)), ["mine"]);
        assert_eq!(bench.host.log.count(|line| line["key"] == bench.key("theirs")), 0);
    }
}

#[test]
fn a_label_selector_is_the_servers_to_apply_and_other_objects_are_read_live() {
    let red = || labelled(json!({"colour": "red"}));
    let narrowed = |trigger| watch_with(GADGET, trigger, json!([{"labels": "colour=red"}]));
    let bench = Bench::start(
        json!({"watches": [narrowed(json!({"field": "spec.widget"})), narrowed(marker_trigger())]}),
    );
    let paint = |colour: &str| {
        bench.woken_before(GADGET, red(), || bench.patch(GADGET, "g", labelled(json!({"colour": colour}))))
    };
    let live_reads =
        || bench.proxy.count(|request| request.is("get", "gadgets") || request.is("list", "gadgets")) - 1;

    let gadget = object(GADGET, "g", json!({"spec": {"widget": "w"}}));
    assert_eq!(bench.woken_before(GADGET, red(), || bench.create(gadget)), NONE);
    assert_eq!(bench.proxy.open_watches(watching("gadgets"))[0].query["labelSelector"], "colour=red");
    let [read, listed] = bench.run([get(GADGET, "g"), list(GADGET, json!([{"labels": "!colour"}]))]);
    assert_eq!((&read["spec"]["widget"], listed, live_reads()), (&json!("w"), json!(["g"]), 2));

    assert_eq!(paint("red"), ["w"]);
    let [read, listed] = bench.run([get(GADGET, "g"), list(GADGET, json!([{"labels": "colour=red"}]))]);
    assert_eq!((&read["spec"]["widget"], &listed[0], live_reads()), (&json!("w"), &json!("g"), 2));
    assert_eq!(paint("blue"), ["w"]);
    assert_eq!(paint("green"), NONE);
}

#[test]
fn a_field_selector_is_the_servers_to_apply() {
    let narrowed = watch_with(GADGET, marker_trigger(), json!([{"fields": "metadata.name!=left-out"}]));
    let bench = Bench::start(json!({"watches": [narrowed]}));
    let name = |name: &str| bench.create(object(GADGET, name, annotated(json!({"wakes": name}))));
    assert_eq!(bench.woken(GADGET, || ["left-out", "taken"].map(name)), ["taken"]);
    let [read] = bench.run([get(GADGET, "left-out")]);
    assert_eq!(read["metadata"]["name"], "left-out");
}
