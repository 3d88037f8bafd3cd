//! `pintle promote` and `pintle abort`.

use pintle_tests::installation::PLUGIN;
use pintle_tests::{Value, json};

use super::lab::*;

fn annotate(lab: &Lab, name: &str, value: Value) {
    lab.patch(PLUGIN, &lab.pintle.name(PARCELS), json!({"metadata": {"annotations": {name: value}}}));
}

#[test]
fn a_promotion_ends_exactly_one_step_of_exactly_one_revision() {
    let lab = Lab::new();
    let [first, second, rest] = [(0..20, "a"), (20..60, "b"), (60..100, "c")]
        .map(|(share, name)| lab.add_in(share, name, 1, json!({"weight": 1})));
    let (host, old) = lab.start();
    lab.about_plugin("promote", &[]).failure(&["no revision at a step"]);
    annotate(&lab, "pintle.dev/promoted", old.into());
    let steps = json!([{"percent": 20, "hold": "1h"}, {"percent": 60, "waitForPromotion": true}]);
    lab.edit(json!({"settings": {"stamp": "two"}, "rollout": {"steps": steps}}));
    let new = candidate(&lab.wait_step(1));
    lab.wait_stamp("two", &first);

    lab.about_plugin("promote", &["--revision", "other"]).failure(&[&new, "not other"]);
    assert!(lab.about_plugin("promote", &[]).success().contains("past step 1"));
    let advice = format!("pintle.dev/promoted={new}:2");
    lab.pintle.wait_message(PARCELS, "AwaitingPromotion", &advice);
    host.kill();
    lab.patch(PARCEL, &rest[0], json!({"spec": {"weight": 2}}));
    let _host = lab.host().start();
    lab.wait_stamp("two", &second);
    lab.wait_stamp("one", &rest);
    lab.pintle.wait_message(PARCELS, "AwaitingPromotion", &advice);

    annotate(&lab, "pintle.dev/promoted", format!("{new}:2").into());
    assert_eq!(active(&lab.pintle.wait_running(PARCELS)), new);
    lab.wait_stamp("two", &rest);
}

#[test]
fn a_promotion_does_not_save_a_revision_that_fails() {
    let lab = Lab::new();
    lab.add_in(0..50, "in", 1, json!({"weight": 1, "fragile": true}));
    let (_host, old) = lab.start();
    let steps = json!([{"percent": 50, "waitForPromotion": true}]);
    lab.edit(json!({"settings": {"stamp": "two", "trapsOnFragile": true}, "rollout": {"preview": true, "steps": steps}}));
    let new = candidate(&lab.pintle.wait_reason(PARCELS, "AwaitingApproval"));
    annotate(&lab, "pintle.dev/promoted", new.into());
    lab.about_plugin("approve", &[]).success();

    assert_eq!(active(&lab.pintle.wait_message(PARCELS, "RolledBack", "it failed on 1")), old);
}

#[test]
fn an_abort_rolls_back_and_holds_for_as_long_as_its_annotation() {
    let lab = Lab::new();
    let inside = lab.add_in(0..50, "in", 1, json!({"weight": 1}));
    let (_host, old) = lab.start();
    lab.about_plugin("abort", &[]).failure(&["no revision being rolled out"]);
    let new = lab.start_canary(json!({"stamp": "two"}));
    lab.wait_stamp("two", &inside);

    assert!(lab.about_plugin("abort", &[]).success().starts_with(&format!("rolled back revision {new}")));
    lab.wait_stamp("one", &inside);
    lab.edit(json!({"rollout": null}));
    assert_eq!(active(&lab.pintle.wait_message(PARCELS, "RolledBack", "was aborted")), old);

    annotate(&lab, "pintle.dev/aborted", Value::Null);
    lab.end_hold();
    assert_eq!(active(&lab.pintle.wait_running(PARCELS)), new);
}
