//! `pintle status` and `pintle release`.

use pintle_tests::{Api, Finish, Value, json, pintle};

use super::deletion::{IN_USE, guarding};
use super::rig::*;

#[test]
fn status_shows_each_plugin_and_why_it_is_not_ready() {
    let rig = Rig::new();
    let (good, bad) = (rig.name("good"), rig.name("bad"));
    let host = rig.host().start();
    let active = rig.install("good", guarding(&rig))["status"]["active"].take();
    rig.apply("bad", json!({"source": {"file": "absent\u{1b}[2J.wasm"}}));
    rig.wait_reason("bad", "FetchFailed");
    let revision = active["revision"].as_str().unwrap();

    let overview = rig.command(&["status"]).finish().success();
    let row = |name: &str| overview.lines().find(|line| line.starts_with(name)).unwrap();
    assert_eq!(
        row(&good).split_whitespace().collect::<Vec<_>>(),
        [&good, "Running", "Errand", "1.0.0", revision]
    );
    assert!(row(&bad).contains("FetchFailed") && row(&bad).contains(r"absent\u001b[2J.wasm"), "{overview}");

    let details = rig.command(&["status", &good]).finish().success();
    for fact in [revision, active["digest"].as_str().unwrap(), "rogue.wasm", IN_USE] {
        assert!(details.contains(fact), "{fact} is not in:\n{details}");
    }
    let one = rig.command(&["status", &good, "-o", "json"]).finish().json();
    assert_eq!((&one["ready"], &one["reason"], &one["active"]), (&json!(true), &json!("Running"), &active));
    assert!(rig.command(&["status", "-o", "json"]).finish().json().as_array().unwrap().contains(&one));

    host.kill();
    rig.edit("good", json!({"settings": {"mark": "two"}}));
    let stale = rig.command(&["status", &good, "-o", "json"]).finish().json();
    assert_eq!((&stale["ready"], &stale["reason"]), (&json!(false), &json!("Pending")));
    rig.command(&["status", "no-such-plugin"]).finish().failure(&["no-such-plugin", "not found"]);
}

fn hold(lab: &Api, name: &str, finalizers: &[&str]) {
    let mut held = errand(name, json!({}));
    held["metadata"]["finalizers"] = json!(finalizers);
    lab.create(held);
}

fn finalizers(lab: &Api, name: &str) -> Value {
    lab.get(ERRAND, name)["metadata"]["finalizers"].take()
}

#[test]
fn release_removes_one_finalizer_and_no_other() {
    let rig = Rig::new();
    let (lab, elsewhere) = (&rig.lab, rig.cluster.fresh_namespace());
    let (gone, other) = (&*unique("rogue.test/gone"), "other.test/theirs");
    hold(lab, "both", &[other, gone]);
    hold(lab, "stuck", &[gone]);
    hold(lab, "unrelated", &[other]);
    hold(&elsewhere, "far", &[gone]);
    lab.delete(ERRAND, "stuck");

    let rehearsed = rig.command(&["release", "Errand", gone, "--dry-run"]).finish().success();
    assert_eq!(rehearsed.lines().count(), 3, "{rehearsed}");
    assert_eq!(finalizers(lab, "both"), json!([other, gone]));

    let released = rig.command(&["release", "errands.rogue.test", gone, "-n", lab.name()]).finish().success();
    let line = |name| format!("errands.rogue.test {} released\n", lab.key(name));
    assert_eq!(released, line("both") + &line("stuck"));
    assert!(lab.try_get(ERRAND, "stuck").is_none());
    assert_eq!([finalizers(lab, "both"), finalizers(lab, "unrelated")], [json!([other]), json!([other])]);
    assert_eq!(finalizers(&elsewhere, "far"), json!([gone]));

    rig.command(&["release", "errands", gone]).finish().success();
    assert!(finalizers(&elsewhere, "far").is_null());
    assert_eq!(rig.command(&["release", "cm", gone]).finish().success(), "");
}

#[test]
fn release_says_what_it_cannot_do() {
    let rig = Rig::new();
    let groups = [unique("one") + ".test", unique("two") + ".test"];
    rig.cluster.apply_crds(groups.iter().map(|group| crd(group, "Twin", "Cluster", free_form())).collect());
    rig.command(&["release", "twins", IN_USE]).finish().failure(&[&groups[0], &groups[1]]);
    rig.command(&["release", "unicorns", IN_USE]).finish().failure(&["no kind", "unicorns"]);
    rig.command(&["release", "nodes", IN_USE, "-n", "a"]).finish().failure(&["cluster-scoped"]);

    hold(&rig.lab, "e", &[IN_USE]);
    let reader = rig.cluster.account_with_rules(json!([rule("rogue.test", "errands", READ)]));
    let mut command = pintle();
    command.args(["release", "errands", IN_USE, "-n", rig.lab.name(), "--kubeconfig"]).arg(reader.file());
    command.finish().failure(&[&rig.lab.key("e"), "forbidden", "1 of 1"]);
}

#[test]
fn settings_too_deep_to_read_are_an_error_that_names_the_limit() {
    let rig = Rig::new();
    let _host = rig.host().start();
    rig.install("p", rig.spec(&[]));
    let kubectl = |arguments: &[&str]| rig.cluster.kubectl().args(arguments).finish().success();
    let (plugin, name) = ("plugins.pintle.dev", rig.name("p"));
    let set = |value: &str| {
        let patch = format!(r#"{{"spec": {{"settings": {{"deep": {value}}}}}}}"#);
        kubectl(&["patch", plugin, &name, "--type=merge", "--patch", &patch])
    };

    set(&format!("{}1{}", r#"{"a":"#.repeat(130), "}".repeat(130)));

    let shown = || kubectl(&["get", plugin, &name, "-o=jsonpath={.status.conditions[*].message}"]);
    pintle_tests::eventually("status names the limit", || shown().contains("levels deep"));
    let status = rig.command(&["status", &name]).finish();
    assert!(status.stdout.contains("levels deep"), "{status}");
    assert_eq!(
        kubectl(&["get", plugin, &name, r#"-o=jsonpath={.status.conditions[?(@.type=="Ready")].status}"#]),
        "False"
    );
    set("null");
    rig.wait_running("p");
    assert_served(&rig.lab, "one");
}
