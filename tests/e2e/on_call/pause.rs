//! The annotations that pause and wake one object.

use super::*;
use crate::operator::{passes_over, with};
use crate::rollouts::lab::{Lab, PARCEL, PARCELS, active};

const PAUSED: &str = "pintle.dev/paused";

/// No change of an annotation passes its filter.
fn by_generation(rig: &Rig, allows_pause: bool) -> Value {
    let kind = json!({"apiVersion": ERRAND.0, "kind": ERRAND.1, "filters": [{"type": "generationChanged"}]});
    with(rig.spec(&[]), json!({"allowPause": allows_pause, "settings": {"manifest": {"kind": kind}}}))
}

fn wait_value(rig: &Rig, value: u32) {
    rig.lab.wait_for(ERRAND, "a", |errand| errand["status"]["value"] == value);
}

#[test]
fn a_paused_object_has_no_pass_and_catches_up_when_it_is_resumed_also_after_a_restart() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.install("p", by_generation(&rig, false));
    rig.lab.create(with(
        errand("a", json!({"value": 1})),
        json!({"metadata": {"annotations": {PAUSED: "true"}}}),
    ));
    wait_value(&rig, 1);

    rig.edit("p", json!({"allowPause": true}));
    wait_state(&rig, &host, "a", "Paused", PAUSED);
    let log = host.log.since_now();
    rig.lab.patch(ERRAND, "a", json!({"spec": {"value": 2}}));
    annotate(&rig, "a", "pintle.dev/reconcile", "now".into());
    log.wait_message("object is paused");
    host.kill();
    let host = rig.host().start();
    host.log.wait_message("object is paused");
    assert_served(&rig.lab, "one");
    assert_eq!(rig.lab.get(ERRAND, "a")["status"]["value"], 1);

    annotate(&rig, "a", PAUSED, "false".into());
    wait_value(&rig, 2);
}

#[test]
fn a_change_of_the_reconcile_annotation_wakes_an_object_whatever_the_filters() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.install("p", by_generation(&rig, false));
    rig.lab.create(errand("a", ending(json!({"error": "no", "terminal": true}))));
    let passes = || passes_over(&host, &rig.lab.key("a"));
    eventually("its first pass", || passes() == 1);

    annotate(&rig, "a", "other", "1".into());
    assert_served(&rig.lab, "one");
    assert_eq!(passes(), 1);
    for count in 2..4 {
        annotate(&rig, "a", "pintle.dev/reconcile", count.to_string().into());
        eventually("another pass", || passes() == count);
    }
}

#[test]
fn no_canary_waits_for_a_paused_object() {
    let lab = Lab::new();
    let names = lab.add_in(0..50, "in", 2, json!({"weight": 1}));
    let (_host, old) = lab.start();
    lab.wait_stamp("one", &names);
    lab.patch(PARCEL, &names[0], json!({"metadata": {"annotations": {PAUSED: "true"}}}));

    let rollout = json!({"steps": [{"percent": 50, "hold": "0s"}]});
    lab.edit(json!({"allowPause": true, "settings": {"stamp": "two"}, "rollout": rollout}));
    assert_ne!(active(&lab.pintle.wait_running(PARCELS)), old);
    lab.wait_stamp("two", &names[1..]);
    lab.wait_stamp("one", &names[..1]);
}

#[test]
fn the_end_of_a_pause_brings_a_pass_even_if_the_plugins_filter_declines_it() {
    let rig = Rig::new();
    let host = rig.host().start();
    let mut spec = by_generation(&rig, true);
    spec["settings"]["manifest"]["kind"]["filters"] = json!([{"type": "computed"}]);
    for name in ["resumed", "overruled"] {
        let paused = json!({"metadata": {"annotations": {PAUSED: "true"}}});
        rig.lab.create(with(errand(name, json!({"declined": true})), paused));
    }
    rig.install("p", spec);

    annotate(&rig, "resumed", PAUSED, Value::Null);
    host.log.wait_pass(&rig.lab.key("resumed"));
    rig.edit("p", json!({"allowPause": false}));
    host.log.wait_pass(&rig.lab.key("overruled"));
}
