//! Computed filters, and `map` in batches.

use pintle_tests::eventually;

use super::*;

fn filtering(rig: &Rig) -> Value {
    let kind = json!({"apiVersion": ERRAND.0, "kind": ERRAND.1, "filters": [{"type": "computed"}]});
    with(rig.spec(&[rule("", "configmaps", "delete")]), json!({"settings": {"manifest": {"kind": kind}}}))
}

/// Errands that the filter declines, unless it fails on them first.
fn add_awkward(rig: &Rig) {
    rig.lab.create(errand("declined", json!({"declined": true})));
    for (name, order) in [("fails", "fail"), ("traps", "trap")] {
        rig.lab.create(annotated(errand(name, json!({"declined": true})), json!({"filter": order})));
    }
}

#[test]
fn a_filter_sees_revisits_and_changes_and_only_what_it_fails_on_passes_unasked() {
    let rig = Rig::new();
    let host = rig.host().start();
    add_awkward(&rig);
    rig.lab.create(errand("welcome", json!({})));
    rig.install("p", filtering(&rig));

    ["fails", "traps", "welcome"].into_iter().for_each(|name| wait_mark(&rig.lab, name, "one"));
    let batches = || told(&host, |line| line["text"] == "filter batch");
    assert_eq!(batches()[0], json!({"declined": true, "fails": true, "traps": true, "welcome": true}));
    for (name, error) in [("fails", "told to fail"), ("traps", "was told to trap")] {
        let is_it = |line: &Value| line["message"] == "filter failed" && line["object"] == rig.lab.key(name);
        assert!(holds(&host.log.wait("the failure", is_it)["error"], error));
    }

    rig.lab.patch(ERRAND, "declined", json!({"spec": {"value": 1}}));
    assert_served(&rig.lab, "one");
    assert!(batches().iter().any(|batch| batch["declined"] == false), "a change is no revisit");
    assert_eq!(passes_over(&host, &rig.lab.key("declined")), 0);

    rig.lab.create(object(CONFIG_MAP, "declined"));
    let writing = json!({"metadata": {"annotations": {"filter": "delete"}}, "spec": {"declined": false}});
    rig.lab.patch(ERRAND, "declined", writing);
    wait_mark(&rig.lab, "declined", "one");
    assert_refused(&told(&host, |line| line["text"] == "filter")[0], "Forbidden", "may only read");
    assert!(rig.lab.try_get(CONFIG_MAP, "declined").is_some());
}

#[test]
fn a_strict_filter_is_asked_again_until_it_answers_and_each_resync_maps_again() {
    let rig = Rig::new();
    let host = rig.host().start();
    add_awkward(&rig);
    rig.lab
        .create(annotated(object(CONFIG_MAP, "c"), json!({"namespace": rig.lab.name(), "name": "mapped"})));
    let strict = json!({"kind": {"filters": [{"type": "computed", "strict": true}]}, "resync": "1s", "watches": [watch(CONFIG_MAP, "map")]});
    rig.install(
        "p",
        spec_of(&rig, &[with(controller("a", ERRAND), strict)], &[rule("", "configmaps", READ)]),
    );

    let failures = |name| {
        host.log.count(|line| line["message"] == "filter failed" && line["object"] == rig.lab.key(name))
    };
    eventually("both are tried again", || failures("fails") > 2 && failures("traps") > 2);
    eventually("the mapped key is resynced", || passes_over(&host, &rig.lab.key("mapped")) > 2);

    assert_eq!(["declined", "fails", "traps"].map(|name| passes_over(&host, &rig.lab.key(name))), [0; 3]);
}

#[test]
fn a_preview_has_the_passes_that_a_start_would_have_though_the_filter_traps_in_a_batch() {
    let rig = Rig::new();
    add_awkward(&rig);
    rig.apply("p", filtering(&rig));

    let passes: Vec<_> = diff(&rig, 1).into_iter().filter(|line| line.starts_with("Errand")).collect();

    assert_eq!(passes, ["Errand lab/fails", "Errand lab/traps"]);
}

#[test]
fn a_named_controller_maps_in_batches_and_a_trap_spoils_only_its_own_change() {
    let rig = Rig::new();
    let host = rig.host().start();
    let naming =
        |name| annotated(object(CONFIG_MAP, name), json!({"namespace": rig.lab.name(), "name": name}));
    for map in [naming("first"), annotated(naming("flawed"), json!({"map": "trap"})), naming("last")] {
        rig.lab.create(map);
    }
    let mapping = with(controller("b", FAVOUR), json!({"watches": [watch(CONFIG_MAP, "map")]}));
    rig.install("p", spec_of(&rig, &[controller("a", ERRAND), mapping], &[rule("", "configmaps", READ)]));

    for name in ["first", "last"] {
        assert_eq!(host.log.wait_pass(&rig.lab.key(name))["controller"], "b");
    }
    let batches = told(&host, |line| line["text"] == "map batch");
    assert_eq!(batches[0], json!({"first": true, "flawed": true, "last": true}));
    assert_eq!(host.log.wait_message("map failed")["object"], rig.lab.key("flawed"));
    assert_eq!(passes_over(&host, &rig.lab.key("flawed")), 0);

    rig.lab.patch(CONFIG_MAP, "flawed", json!({"metadata": {"annotations": {"map": null}}}));
    host.log.wait_pass(&rig.lab.key("flawed"));
    assert_eq!(host.log.count(|line| line["controller"] == "a"), 0);
}
