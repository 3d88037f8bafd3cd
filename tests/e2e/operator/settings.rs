//! `spec.settingsFrom`.

use pintle_tests::installation::PLUGIN;
use pintle_tests::{eventually, parse_yaml, pintle, temp_dir};

use super::*;

const TOKEN: &str = "correct-horse";

#[test]
fn the_value_reaches_a_pass_and_nothing_that_the_host_shows() {
    let (rig, recordings) = (Rig::new(), temp_dir());
    let host = rig.host().arg("--record").arg(recordings.path()).arg("--record-all").start();
    set_secret(&rig, "login", json!({"token": TOKEN}));
    let metrics = json!([{"name": "logins", "type": "counter", "labels": ["token"]}]);
    let settings = json!({"describe": [{"do": "settings"}], "manifest": {"metrics": metrics}});
    let rules = [rule("", "events", "create patch"), rule("", "configmaps", "get create")];
    rig.install("p", with(mark_from_secret(&rig, rig.spec(&rules)), json!({"settings": settings})));

    assert_served(&rig.lab, TOKEN);
    assert_eq!(told(&host, |line| line["text"] == "describe")[0]["ok"]["mark"], "(from a Secret)");
    let leaks = json!([
        {"do": "log", "text": "logged $mark"},
        {"do": "event", "text": "told $mark"},
        {"do": "eventOn", "name": "c", "text": "told $mark", "options": {"uid": "u", "annotations": {"a": "$mark"}}},
        {"do": "metrics", "samples": [{"name": "logins", "labels": ["$mark"], "add": 1}]},
        {"do": "create", "body": {"metadata": {"name": "$mark"}, "$mark": "unknown", "data": {"a": "$mark"}}},
        {"do": "fail with $mark"},
    ]);
    rig.lab.create(errand("leaky", json!({"steps": leaks})));
    assert!(holds(&host.log.wait_failed_pass(&rig.lab.key("leaky"))["error"], "fail with (secret)"));
    rig.lab.delete(ERRAND, "leaky");
    rig.pass(&host, json!({"steps": [{"do": "create", "body": {"metadata": {"name": "$mark-2"}}}]}));
    let events = eventually("the plugin's two Events, and the host's about the failure", || {
        Some(rig.lab.list(EVENT)).filter(|events| events.len() >= 3)
    });
    assert!(holds(&host.log.wait_message("pass not recorded")["why"], "settings from Secrets"));
    let (log, scrape) = (host.log.text(), host.get("/metrics").body);
    let status = rig.command(&["status", &rig.name("p")]).finish().success();
    host.kill();
    rig.lab.delete(CONFIG_MAP, TOKEN);
    rig.lab.create(errand("previewed", json!({"steps": leaks})));

    for shown in [log, scrape, json!(events).to_string(), diff(&rig, 2).join("\n")] {
        let leak = shown.lines().find(|line| line.contains(TOKEN));
        assert!(shown.contains("(secret)") && leak.is_none(), "{leak:?}");
    }
    assert!(
        status.contains(&format!("mark, from the key token of the Secret {}", rig.lab.key("login"))),
        "{status}"
    );
    assert!(!json!([status, rig.get("p"), rig.events("p")]).to_string().contains(TOKEN));
    assert_eq!(std::fs::read_dir(recordings.path()).unwrap().count(), 0);
}

#[test]
fn a_rotation_is_no_new_revision_but_drops_state_and_instances_and_a_deletion_keeps_the_value() {
    let rig = Rig::new();
    let host = rig.host().start();
    let reusing = json!({"reuseInstances": true, "limits": {"concurrency": 1}, "settings": {"manifest": {"reusable": true}}});
    rig.apply("p", with(mark_from_secret(&rig, rig.spec(&[])), reusing));
    rig.wait_message("p", "Degraded", "there is no such Secret");
    set_secret(&rig, "login", json!({"other": "a"}));
    rig.wait_message("p", "Degraded", r#"it has no key "token""#);
    // These are too short to be masked in the log.
    set_secret(&rig, "login", json!({"token": "old"}));
    let first = rig.wait_running("p");
    let look = || {
        let steps =
            [json!({"do": "settings"}), json!({"do": "stateGet", "key": "k"}), json!({"do": "count"})];
        let [settings, state, count] = replies(&rig, &host, steps);
        json!([settings["ok"]["mark"], state["ok"], count["ok"]])
    };
    replies(&rig, &host, [json!({"do": "stateSet", "key": "k", "value": "kept"}), json!({"do": "count"})]);
    assert_eq!(look(), json!(["old", "kept", 2]));

    set_secret(&rig, "login", json!({"token": "new"}));
    let rotated = eventually("the new value", || Some(look()).filter(|seen| seen[0] == "new"));
    assert_eq!(rotated, json!(["new", null, 1]));
    assert_eq!(rig.get("p")["status"]["active"], first["status"]["active"]);

    rig.lab.delete(SECRET, "login");
    rig.wait_message("p", "Degraded", "Its last value is in use");
    assert_eq!(look(), json!(["new", null, 2]));
    set_secret(&rig, "login", json!({"token": "new"}));
    rig.wait_running("p");
    assert_eq!(look(), json!(["new", null, 3]));
}

#[test]
fn the_host_needs_just_the_rights_that_scaffold_prints() {
    let rig = Rig::new();
    set_secret(&rig, "login", json!({"token": TOKEN}));
    let scaffold = |flags: &[&str]| {
        pintle()
            .arg("scaffold")
            .arg(fixture("rogue"))
            .args(["-n", rig.lab.name()])
            .args(flags)
            .finish()
            .success()
    };
    let yaml = scaffold(&["--settings-from", &format!("mark={}/token", rig.lab.key("login"))]);
    let plugin = parse_yaml(&yaml).into_iter().find(|document| document["kind"] == PLUGIN.1).unwrap();
    rig.apply("p", plugin["spec"].clone());

    let host = rig.host().kubeconfig(rig.host_account(&scaffold(&[]))).start();
    rig.wait_message("p", "PermissionsMissing", "as `pintle scaffold --settings-from` prints");
    host.kill();

    let host = rig.host().kubeconfig(rig.host_account(&yaml)).start();
    assert_served(&rig.lab, TOKEN);
    let [read] = replies(&rig, &host, [step("get", SECRET, "login", json!({}))]);
    assert_refused(&read, "Forbidden", "may not use Secret");
}
