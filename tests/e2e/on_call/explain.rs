//! Each reason for which an object can be waiting.

use pintle_tests::installation::PLUGIN;

use super::*;
use crate::capabilities::listener::Listener;
use crate::operator::{controller, reaching, with};

fn filtering(rig: &Rig, kind: Value) -> Value {
    let own = with(controller("errands", ERRAND), json!({"kind": kind}));
    with(rig.spec(&[]), json!({"settings": {"manifest": {"controllers": [own]}}}))
}

#[test]
fn it_tells_what_the_last_pass_did_and_when_the_next_comes() {
    let rig = Rig::new();
    let host = rig.host().start();
    let spec = rig.spec_watching(&[rule("", "configmaps", "*")], &[watch(CONFIG_MAP, "reads")]);
    let revision = rig.install("p", spec)["status"]["active"]["revision"].take();
    let steps = json!([{"do": "get", "name": "input"}, {"do": "apply", "name": "out", "body": object(CONFIG_MAP, "out")}]);
    rig.lab.create(errand("fine", json!({"steps": steps})));
    rig.lab.create(errand("timed", ending(json!({"requeueAfterMs": 3_600_000}))));
    rig.lab.create(errand(
        "given-up",
        json!({"steps": steps, "result": r#"{"error": "no\nway", "terminal": true}"#}),
    ));

    let failed = wait_state(&rig, &host, "given-up", "Failed", "terminal error")["lastPass"].take();
    let place = |name| rig.lab.key(name);
    let calls = [
        format!("cluster.get Errand {}", place("given-up")),
        format!("cluster.get ConfigMap {}: NotFound", place("input")),
        format!("cluster.patch ConfigMap {}", place("out")),
    ];
    assert_eq!(
        (&failed["calls"], &failed["wrote"]),
        (&json!(calls), &json!([format!("patch ConfigMap {}", place("out"))]))
    );
    let mut command =
        rig.command(&["explain", "Errands/given-up", "-n", rig.lab.name(), "--host", &host.url("")]);
    let text = command.finish().success();
    for phrase in ["State:", "Failed: its last pass", "Failures:", " no\n", " way\n", &calls[1]] {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }

    wait_state(&rig, &host, "fine", "Idle", "succeeded");
    rig.lab.create(object(CONFIG_MAP, "input"));
    let fine = eventually("the new input has woken it", || {
        Some(explained(&rig, &host, "fine"))
            .filter(|own| own["lastPass"]["wokenBy"] == "ConfigMap input created")
    });
    assert_eq!((&fine["plugin"], &fine["revision"]), (&json!(rig.name("p")), &revision));
    assert_eq!([&fine["lastPass"]["reads"], &fine["lastPass"]["writes"]], [2, 1]);

    let due = wait_state(&rig, &host, "timed", "Scheduled", "asked for another")["nextPassAt"].take();
    let wait =
        due.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().duration_since(jiff::Timestamp::now());
    assert!((50..=60).contains(&wait.as_mins()), "{due}");

    rig.lab.create(errand("flaky", ending(json!({"error": "later"}))));
    assert!(wait_state(&rig, &host, "flaky", "Retrying", "backoff")["nextPassAt"].is_string());
    rig.lab.delete(ERRAND, "fine");
    assert!(wait_state(&rig, &host, "fine", "NotFound", "no such object")["lastPass"].is_null());
}

#[test]
fn it_tells_a_pass_under_way_from_one_that_waits_its_turn_and_from_a_suspension() {
    let (rig, slow) = (Rig::new(), Listener::ok(None));
    let host = rig.host().start();
    rig.install("p", with(with(rig.spec(&[]), reaching(&slow)), json!({"limits": {"concurrency": 1}})));
    slow.hold();
    rig.lab.create(errand("first", json!({"steps": [{"do": "http", "url": slow.origin}]})));
    slow.wait_calls(1);
    rig.lab.create(errand("second", json!({})));

    wait_state(&rig, &host, "first", "Running", "under way");
    wait_state(&rig, &host, "second", "Queued", "created, and waiting for its turn; 1 are running");
    slow.release();
    wait_mark(&rig.lab, "second", "one");
    rig.edit("p", json!({"suspend": true}));
    assert!(wait_state(&rig, &host, "second", "Suspended", "spec.suspend")["lastPass"].is_object());
}

#[test]
fn it_names_the_selector_filter_or_namespace_that_keeps_an_object_out() {
    let rig = Rig::new();
    let host = rig.host().start();
    let filters = json!([{"type": "annotationAbsent", "name": "skip"}, {"type": "computed"}]);
    rig.install("p", filtering(&rig, json!({"labelSelector": "!theirs", "filters": filters})));
    rig.lab.create(with(errand("theirs", json!({})), json!({"metadata": {"labels": {"theirs": ""}}})));
    rig.lab.create(with(errand("skipped", json!({})), json!({"metadata": {"annotations": {"skip": ""}}})));
    rig.lab.create(errand("declined", json!({"declined": true})));

    assert_eq!(
        wait_state(&rig, &host, "theirs", "NotSelected", "do not match !theirs")["controller"],
        "errands"
    );
    wait_state(&rig, &host, "skipped", "Filtered", r#""name":"skip""#);
    wait_state(&rig, &host, "declined", "Filtered", "the plugin's own filter");

    rig.edit("p", json!({"permissions": {"namespaceSelector": {"matchLabels": {"tenant": "yes"}}}}));
    wait_state(&rig, &host, "declined", "NamespaceNotGranted", "lacks the labels tenant=yes");
    rig.edit("p", json!({"permissions": {"namespaces": [rig.cluster.fresh_namespace().name()]}}));
    wait_state(&rig, &host, "declined", "NamespaceNotGranted", "spec.permissions.namespaces");
    rig.edit("p", json!({"permissions": {"namespaces": [rig.lab.name()], "rules": []}}));
    wait_state(&rig, &host, "declined", "Stopped", "PermissionsMissing");
}

#[test]
fn without_a_url_it_finds_the_host_or_says_that_there_is_none() {
    let (rig, group) = (Rig::new(), format!("{}.test", unique("own")));
    rig.cluster.apply_crds(vec![crd(&group, "Site", "Cluster", free_form())]);
    let kind = json!({"apiVersion": format!("{group}/v1"), "kind": "Site"});
    rig.cluster.create(with(kind.clone(), json!({"metadata": {"name": "a"}, "spec": {"steps": []}})));
    let explain = |object: &str| rig.command(&["explain", object]).finish();
    let site = format!("site.{group}/a");
    assert!(explain(&site).success().starts_with("No Plugin reconciles sites."));
    explain("a").failure(&["KIND/NAME"]);
    explain("no-such-kind/a").failure(&["serves no kind"]);

    let host = rig.host().start();
    rig.install(
        "p",
        with(rig.spec(&[rule(&group, "sites", READ)]), json!({"settings": {"manifest": {"kind": kind}}})),
    );
    eventually("it is idle", || explain(&site).success().contains("Idle: its last pass succeeded"));
    for (path, status) in
        [("sites.G/ns/a", 400), ("absent.G/a", 404), ("errands.rogue.test/a", 400), ("sites.a%2Fb/a", 400)]
    {
        assert_eq!(host.get(&format!("/explain/{}", path.replace('G', &group))).status, status, "{path}");
    }

    assert!(host.stop().success());
    assert!(explain(&site).success().contains("NoHost: its host has stopped"));

    let elsewhere = json!({"conditions": [], "host": {"address": "192.0.2.1:8080", "seenAt": null}});
    rig.cluster.patch_status(PLUGIN, &rig.name("p"), elsewhere);
    explain(&site).failure(&["kubectl port-forward", "--host"]);
}

#[test]
fn it_leaves_out_the_plugins_of_other_tenants_whether_they_run_or_not() {
    let rig = Rig::new();
    let host = rig.host().start();
    let elsewhere = || json!({"permissions": {"namespaces": [rig.cluster.fresh_namespace().name()]}});
    rig.install("p", rig.spec(&[]));
    for name in ["running", "stopped"] {
        rig.install(name, with(rig.spec(&[]), elsewhere()));
    }
    rig.edit("stopped", json!({"permissions": {"rules": []}}));
    rig.wait_message("stopped", "PermissionsMissing", "");

    let told = host.get(&format!("/explain/errands.rogue.test/{}", rig.lab.key("a"))).json();
    let plugins: Vec<_> = told["controllers"].as_array().unwrap().iter().map(|own| &own["plugin"]).collect();
    assert_eq!(plugins, [&rig.name("p")]);
}
