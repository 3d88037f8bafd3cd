//! A plugin's text cannot add a line to a log, or drive a terminal.

use pintle_tests::installation::condition;
use pintle_tests::{Finish, Process, Value, fixture, json, pintle};

use super::rig::*;

const CODES: &str = "a\nFORGED \u{1b}[2J\r\u{9b}\u{202e}b";

#[track_caller]
fn assert_escaped(text: &str) {
    assert!(text.contains("FORGED"), "{text}");
    assert!(!text.contains(['\u{1b}', '\r', '\u{9b}', '\u{202e}']), "{text:?}");
    assert!(text.lines().all(|line| !line.trim_start().starts_with("FORGED")), "{text}");
}

#[test]
fn a_field_selector_is_escaped_in_both_log_formats_in_status_and_in_events() {
    let rig = Rig::new();
    let mut selecting = watch(CONFIG_MAP, "none");
    selecting["fieldSelector"] = CODES.into();
    rig.cluster.create(rig.plugin("p", rig.spec_watching(&[rule("", "configmaps", READ)], &[selecting])));
    for format in ["text", "json"] {
        let mut run =
            rig.command(&["run", "--allow-unsigned", "--listen=127.0.0.1:0", "-l", &rig.selector()]);
        run.args(["--log-format", format, "--plugin-dir"]).arg(rig.dir());
        let host = Process::spawn(run);
        host.log.wait_text("watch failing");
        host.log.wait_text("FORGED");
        rig.wait_message("p", "Degraded", "FORGED");
        rig.wait_event("p", "Degraded");
        assert_escaped(&host.log.text());
    }

    assert_escaped(condition(&rig.get("p"), "Ready")["message"].as_str().unwrap());
    assert_escaped(rig.wait_event("p", "Degraded")["message"].as_str().unwrap());
    assert_escaped(&rig.command(&["status", &rig.name("p")]).finish().success());
}

#[test]
fn a_panic_in_describe_is_escaped_by_every_command() {
    let (rig, settings) = (Rig::new(), ascii(&json!({"describe": [{"do": CODES}]})));
    let mut inspect = pintle();
    inspect.arg("inspect");
    for mut command in [inspect, rig.command(&["scaffold"]), rig.command(&["diff"])] {
        assert_escaped(&command.arg(fixture("rogue")).args(["--settings", &settings]).finish().stderr);
    }
}

#[test]
fn a_result_is_escaped_and_as_json_keeps_its_value() {
    let rig = Rig::new();
    rig.lab.create(errand("e", json!({"value": CODES})));
    let diff = |format| {
        rig.command(&["diff", "-n", rig.lab.name(), "-o", format]).arg(fixture("rogue")).finish().stdout
    };

    assert_escaped(&diff("text"));
    let json = diff("json");
    assert_escaped(&json);
    assert_eq!(
        serde_json::from_str::<Value>(&json).unwrap()["passes"][0]["effects"][0]["fields"][0]["to"],
        CODES
    );
}
