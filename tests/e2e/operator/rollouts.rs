//! Canaries and previews of a plugin with several controllers.

use std::ops::Range;

use pintle_tests::installation::percentile;

use super::*;

/// A name that a step takes over when its percent passes these numbers.
fn name_in(rig: &Rig, percents: Range<u32>, prefix: &str) -> String {
    let mut names = (0..).map(|number| format!("{prefix}{number}"));
    names.find(|name| percents.contains(&percentile(&rig.lab.key(name)))).unwrap()
}

fn half(hold: &str) -> Value {
    json!({"rollout": {"steps": [{"percent": 50, "hold": hold}]}})
}

fn marking(rig: &Rig, controllers: &[Value], mark: &str) -> Value {
    with(spec_of(rig, controllers, &[]), json!({"settings": {"mark": mark}}))
}

#[test]
fn a_canary_is_judged_on_every_controller_and_a_new_one_gets_only_its_share() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let controllers = [controller("a", ERRAND), controller("b", ERRAND), controller("c", FAVOUR)];
    rig.install("p", marking(&rig, &controllers[..1], "one"));
    let (inside, outside) = (name_in(&rig, 0..50, "in"), name_in(&rig, 50..100, "out"));
    for name in [&inside, &outside] {
        rig.lab.create(errand(name, json!({})));
        rig.lab.create(object(FAVOUR, name));
        wait_marked(&rig, ERRAND, name, "a", "one");
    }

    // On the same key `a` succeeds, which must not clear the failure of `b`.
    let failing = json!({"settings": {"before": {"b": [{"do": "fail"}]}}});
    rig.apply("p", with(with(marking(&rig, &controllers, "bad"), half("0s")), failing));
    rig.wait_message("p", "RolledBack", "1 of");
    wait_marked(&rig, ERRAND, &inside, "a", "one");

    rig.apply("p", with(marking(&rig, &controllers, "good"), half("1h")));
    wait_marked(&rig, ERRAND, &inside, "b", "good");
    wait_marked(&rig, FAVOUR, &inside, "c", "good");
    assert_eq!(rig.lab.get(ERRAND, &outside)["status"], json!({"a": "one"}));
    assert_eq!(rig.lab.get(FAVOUR, &outside)["status"], Value::Null);

    rig.edit("p", half("0s"));
    rig.wait_running("p");
    rig.lab.wait_for(ERRAND, &outside, |errand| errand["status"] == json!({"a": "good", "b": "good"}));
    wait_marked(&rig, FAVOUR, &outside, "c", "good");
}

#[test]
fn a_key_waits_for_the_old_revisions_pass_even_in_another_controller() {
    let (rig, listener) = (Rig::new(), Listener::ok(None));
    let host = rig.host().start();
    let spec = |name, mark| with(marking(&rig, &[controller(name, ERRAND)], mark), reaching(&listener));
    let hanging = json!({"settings": {"before": {"old": [{"do": "http", "url": listener.origin}]}}});
    rig.install("p", with(spec("old", "one"), hanging));
    listener.hold();
    rig.lab.create(errand("held", json!({})));
    listener.wait_calls(1);

    rig.install("p", spec("new", "two"));
    rig.lab.create(errand("free", json!({})));
    wait_marked(&rig, ERRAND, "free", "new", "two");
    listener.release();
    host.log.wait("the new revision's pass", |line| {
        line["message"] == "pass done" && line["key"] == rig.lab.key("held") && line["controller"] == "new"
    });

    let lines = host.log.lines().into_iter().filter(|line| line["key"] == rig.lab.key("held"));
    let turns = lines.filter(|line| line["text"] == "entered" || line["text"] == "left");
    let turns: Vec<_> = turns.map(|line| line["controller"].clone()).collect();
    assert_eq!(turns, ["old", "old", "new", "new"]);
}

#[test]
fn a_canary_does_not_wait_for_keys_that_its_filter_declines() {
    let rig = Rig::new();
    let host = rig.host().start();
    let filtered = [with(controller("a", ERRAND), json!({"kind": {"filters": [{"type": "computed"}]}}))];
    rig.install("p", marking(&rig, &filtered, "one"));
    let [declined, accepted] = ["declined", "accepted"].map(|prefix| name_in(&rig, 0..50, prefix));
    for name in [&declined, &name_in(&rig, 50..100, "outside")] {
        rig.lab.create(errand(name, json!({"declined": true})));
    }
    rig.lab.create(errand(&accepted, json!({})));
    wait_marked(&rig, ERRAND, &accepted, "a", "one");

    rig.install("p", with(marking(&rig, &filtered, "two"), half("0s")));

    assert_eq!(rig.lab.get(ERRAND, &accepted)["status"]["a"], "two");
    assert_eq!(passes_over(&host, &rig.lab.key(&declined)), 0);
}

#[test]
fn a_preview_and_a_diff_run_each_selected_controller() {
    let rig = Rig::new();
    let controllers = [controller("a", ERRAND), controller("b", ERRAND), controller("c", FAVOUR)];
    let spec = |mark| with(marking(&rig, &controllers, mark), json!({"controllers": ["b", "c"]}));
    rig.apply("p", spec("one"));
    rig.lab.create(errand("x", json!({})));
    rig.lab.create(object(FAVOUR, "x"));
    let expected = [
        "Errand lab/x, by b",
        "~ change Errand lab/x",
        r#"+ status.b: "one""#,
        "Favour lab/x, by c",
        "~ change Favour lab/x",
        r#"+ status.c: "one""#,
    ];
    assert_eq!(diff(&rig, 1), expected);

    let _host = rig.host().start();
    let before = [wait_marked(&rig, ERRAND, "x", "b", "one"), wait_marked(&rig, FAVOUR, "x", "c", "one")];
    rig.apply("p", with(spec("two"), json!({"rollout": {"preview": true}})));
    let plugin = rig.wait_reason("p", "AwaitingApproval");
    let change = |kind, path| json!({"action": "change", "kind": kind, "path": path, "count": 1});
    let effects = json!([change("Errand", "status.b"), change("Favour", "status.c")]);
    assert_eq!(plugin["status"]["candidate"]["preview"]["effects"], effects);
    assert_eq!([rig.lab.get(ERRAND, "x"), rig.lab.get(FAVOUR, "x")], before);
}
