//! A reconciled object that stops matching its plugin's labels.

use pintle_tests::{Host, Value, eventually, json};

use super::rig::*;

const CLEAN_UP: &str = "rogue.test/clean-up";
const LEFT: &str = "an object left the plugin's selector with finalizers";

fn start(rig: &Rig, mut kind: Value, rules: &[Value]) -> Host {
    let (host, mut spec) = (rig.host().start(), rig.spec(rules));
    (kind["apiVersion"], kind["kind"]) = (ERRAND.0.into(), ERRAND.1.into());
    spec["settings"]["manifest"]["kind"] = kind;
    rig.install("p", spec);
    host
}

fn add(rig: &Rig, name: &str, finalizers: &[&str]) {
    let mut errand = errand(name, json!({}));
    errand["metadata"] = json!({"name": name, "labels": {"team": "a"}, "finalizers": finalizers});
    rig.lab.create(errand);
    wait_mark(&rig.lab, name, "one");
}

fn relabel(rig: &Rig, name: &str) {
    rig.lab.patch(ERRAND, name, json!({"metadata": {"labels": {"team": "b"}}}));
}

#[test]
fn only_an_object_that_stays_with_finalizers_is_warned_of_under_a_selector_or_a_filter() {
    for kind in
        [json!({"labelSelector": "team=a"}), json!({"filters": [{"type": "labels", "selector": "team=a"}]})]
    {
        let rig = Rig::new();
        let host = start(&rig, kind, &[rule("", "events", "create patch")]);
        add(&rig, "free", &[]);
        ["deleted", "held"].iter().for_each(|name| add(&rig, name, &[CLEAN_UP]));

        relabel(&rig, "free");
        rig.lab.delete(ERRAND, "deleted");
        rig.lab.patch(ERRAND, "deleted", json!({"metadata": {"finalizers": null}}));
        relabel(&rig, "held");

        let warning = host.log.wait_message(LEFT);
        assert_eq!(
            (&warning["key"], &warning["finalizers"]),
            (&json!(rig.lab.key("held")), &json!(CLEAN_UP))
        );
        let event = eventually("an Event", || rig.lab.list(("v1", "Event")).pop());
        assert_eq!((&event["type"], &event["involvedObject"]["name"]), (&json!("Warning"), &json!("held")));
        assert!(event["reason"] == "FinalizersLeftBehind" && holds(&event["message"], CLEAN_UP), "{event}");
        assert_eq!(host.log.count_message(LEFT), 1);
    }
}

#[test]
fn a_pass_that_lets_go_of_its_object_is_not_warned_of_and_events_need_a_grant() {
    let rig = Rig::new();
    let host = start(&rig, json!({"labelSelector": "team=a"}), &[rule("rogue.test", "errands", "patch")]);
    ["released", "held"].iter().for_each(|name| add(&rig, name, &[CLEAN_UP]));
    let step = |metadata: Value| json!({"do": "merge", "apiVersion": ERRAND.0, "kind": ERRAND.1, "name": "released", "body": {"metadata": metadata}});
    let dawdle = json!({"do": "get", "apiVersion": ERRAND.0, "kind": ERRAND.1, "name": "held", "options": {"live": true}, "times": 20});
    let steps = [step(json!({"labels": {"team": "b"}})), dawdle, step(json!({"finalizers": []}))];

    rig.lab.patch(ERRAND, "released", json!({"spec": {"steps": steps}}));
    rig.lab.wait_for(ERRAND, "released", |errand| errand["metadata"]["finalizers"].is_null());
    relabel(&rig, "held");

    assert_eq!(host.log.wait_message(LEFT)["key"], rig.lab.key("held"));
    add(&rig, "later", &[]);
    assert_eq!(rig.lab.list(("v1", "Event")), [json!(null); 0]);
}
