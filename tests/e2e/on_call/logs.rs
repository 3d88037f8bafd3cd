//! The write log, and a plugin's own log level.

use super::*;
use crate::operator::with;
use crate::plugins::deletion::guarding;

#[test]
fn each_write_is_logged_with_its_author_and_its_fields_and_no_value() {
    let rig = Rig::new();
    let (host, mut spec) = (rig.host().env("PINTLE_LOG", "warn").arg("--log-writes").spawn(), guarding(&rig));
    let rules = [rule("", "secrets", "get list watch create update patch delete")];
    for list in ["/permissions/rules", "/settings/manifest/permissions/rules"] {
        spec.pointer_mut(list).unwrap().as_array_mut().unwrap().extend(rules.clone());
    }
    spec["settings"]["manifest"]["watches"]
        .as_array_mut()
        .unwrap()
        .push(with(watch(SECRET, "none"), json!({"metadataOnly": false})));
    let revision = rig.install("p", spec)["status"]["active"]["revision"].take();
    let step = |call, rest| with(json!({"do": call, "kind": "Secret", "name": "s"}), rest);
    let body = with(object(SECRET, "s"), json!({"stringData": {"user": "hunter2", "old": "hunter2"}}));
    let steps = [
        step("create", json!({"body": body, "options": {"dryRun": true}})),
        step("create", json!({"body": body})),
        step("create", json!({"body": body})),
        step("merge", json!({"body": {"data": {"old": null}}})),
        step("update", json!({"withLast": true, "body": {"data": {"user": "aHVudGVyMw=="}}})),
        step("jsonPatch", json!({"body": [{"op": "add", "path": "/data/new", "value": "aHVudGVyMg=="}]})),
        step("delete", json!({})),
    ];
    rig.lab.create(errand("e", json!({"steps": steps})));
    rig.lab.create(object(CONFIG_MAP, "guarded"));

    let last = host.log.wait("the delete", |line| line["verb"] == "delete");
    let author = [json!(rig.name("p")), json!(rig.lab.key("e")), revision, json!(rig.lab.key("s"))];
    assert_eq!(["plugin", "key", "revision", "object"].map(|field| last[field].clone()), author);
    let lines = host.log.lines().into_iter().filter(|line| line["resource"] == "secrets");
    let lines: Vec<_> = lines.map(|line| json!([line["verb"], line["fields"], line["result"]])).collect();
    let expected = json!([
        ["create", "stringData.old, stringData.user", "Done"],
        ["create", "stringData.old, stringData.user", "AlreadyExists"],
        ["patch", "data.old", "Done"],
        ["update", "data.user", "Done"],
        ["patch", "/data/new", "Done"],
        ["delete", "", "Done"],
    ]);
    assert_eq!(json!(lines), expected);
    let guard = host.log.wait("the guard's write", |line| line["resource"] == "configmaps");
    assert_eq!((&guard["plugin"], &guard["fields"]), (&author[0], &json!("metadata.finalizers")));
    assert!(!host.log.text().contains("hunter") && !host.log.text().contains("aHVudGVy"));
}

#[test]
fn a_plugins_log_level_changes_with_no_restart_and_for_no_other_plugin() {
    let rig = Rig::new();
    let host = rig.host().env("PINTLE_LOG", "info").start();
    rig.install("p", rig.spec(&[]));
    let neighbour = rig.neighbour();
    // The neighbour's lines come last, and so show that the plugin's would have been written.
    let messages_at = |level: Value| {
        rig.edit("p", json!({"logLevel": level}));
        rig.wait_running("p");
        let (log, name) = (host.log.since_now(), unique("e"));
        rig.lab.create(errand(&name, json!({})));
        wait_mark(&rig.lab, &name, "one");
        wait_state(&rig, &host, &name, "Idle", "");
        assert_served(&neighbour, "one");
        log.wait("the neighbour's line", |line| {
            line["text"] == "left" && line["plugin"] == rig.name("neighbour")
        });
        assert_eq!(log.count(|line| line["level"] == "DEBUG" && line["plugin"] != rig.name("p")), 0);
        ["plugin log", "pass done"].map(|message| {
            log.count(|line| line["key"] == rig.lab.key(&name) && line["message"] == message) > 0
        })
    };

    assert_eq!(messages_at("debug".into()), [true, true]);
    assert_eq!(messages_at("error".into()), [false, false]);
    assert_eq!(messages_at(Value::Null), [true, false]);
    assert_eq!((host.log.count_message("plugin started"), host.log.count_message("write")), (2, 0));
}
