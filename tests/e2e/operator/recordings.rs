//! Recording and replaying named controllers and the new calls.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pintle_tests::{pintle, temp_dir};
use tempfile::TempDir;

use super::*;

struct Recorder {
    rig: Rig,
    host: Host,
    dir: TempDir,
}

impl Recorder {
    fn start(flags: &[&str]) -> Recorder {
        let (rig, dir) = (Rig::new(), temp_dir());
        let host = rig.host().arg("--record").arg(dir.path()).arg("--record-all");
        Recorder { host: flags.iter().fold(host, |host, flag| host.arg(flag)).start(), rig, dir }
    }

    /// The recording of a pass that takes these steps, and its format.
    fn record(&self, steps: &[Value]) -> (PathBuf, Value) {
        let key = self.rig.pass(&self.host, json!({"steps": steps}))["key"].take();
        let line = self
            .host
            .log
            .wait("the recording", |line| line["message"] == "pass recorded" && line["key"] == key);
        let file = self.dir.path().join(line["file"].as_str().unwrap());
        let mut recording: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        (file, recording["format"].take())
    }
}

#[track_caller]
fn replay(code: i32, recording: &Path, flags: &[&str]) -> String {
    let output = pintle().arg("replay").arg(recording).arg(fixture("rogue")).args(flags).finish();
    let errors = output.stderr.clone();
    exits(code, output) + &errors
}

#[test]
fn each_new_call_replays_and_only_what_format_1_lacks_needs_format_2() {
    let recorder = Recorder::start(&[]);
    let Recorder { rig, host, .. } = &recorder;
    add_deployment(rig, "d");
    add_pod(rig, "pod", "red");
    rig.lab.create(object(CONFIG_MAP, "c"));
    let rules = [
        rule("*", "*", "* update deletecollection"),
        rule("", "pods/eviction", "create"),
        rule("", "serviceaccounts/token", "create"),
    ];
    rig.install("p", with(rig.spec(&rules), json!({"limits": {"memory": "32Mi"}})));
    assert_eq!(recorder.record(&[json!({"do": "get", "name": "absent"})]).1, 1);

    let [read, update] = scale_to("d", 2);
    let (file, format) = recorder.record(&[
        json!({"do": "limits", "expect": ["/memoryBytes", 32 << 20]}),
        json!({"do": "update", "name": "c", "body": {"data": {"a": "1"}}, "expect": ["/data/a", "1"]}),
        json!({"do": "merge", "name": "c", "body": {}, "options": {"strategic": true, "dryRun": true}}),
        json!({"do": "eventOn", "name": "c"}),
        json!({"do": "deleteCollection"}),
        json!({"do": "discover"}),
        read,
        update,
        evict("pod"),
        access_review("nobody"),
    ]);
    assert_eq!(format, 2);
    let text = replay(0, &file, &[]).replace(rig.lab.name(), "lab");
    for call in [
        "cluster.update ConfigMap lab/c",
        "events.emit-on Look",
        "cluster.delete-collection ConfigMap lab",
        "cluster.discover ConfigMap",
        "cluster.update Deployment lab/d",
        "cluster.create Pod lab/pod",
    ] {
        assert!(text.contains(call), "{call:?} is not in {text}");
    }

    let (file, _) =
        recorder.record(&[json!({"do": "metrics", "samples": [{"name": "undeclared"}], "orFail": true})]);
    assert!(replay(0, &file, &[]).contains("the manifest does not declare it"));

    let key = rig.pass(host, json!({"steps": [request_token("default")]}))["key"].take();
    host.log
        .wait("a token is sensitive", |line| line["message"] == "pass not recorded" && line["key"] == key);
}

#[test]
fn a_named_controller_replays_with_its_secret_settings_if_those_were_kept() {
    let recorder = Recorder::start(&["--record-sensitive"]);
    let rig = &recorder.rig;
    set_secret(rig, "login", json!({"token": "correct-horse"}));
    let spec = spec_of(
        rig,
        &[controller("f", FAVOUR), controller("e", ERRAND)],
        &[rule("", "configmaps", "create")],
    );
    rig.install("p", mark_from_secret(rig, spec));

    let create =
        json!({"do": "create", "body": with(object(CONFIG_MAP, "c"), json!({"data": {"a": "$mark"}}))});
    let (file, format) = recorder.record(&[create]);
    assert_eq!(format, 2);
    assert!(replay(0, &file, &[]).starts_with("Errand "));
    let renamed = json!({"manifest": {"controllers": [controller("other", ERRAND)]}});
    let refusal = replay(2, &file, &["--settings", &renamed.to_string()]);
    assert!(refusal.contains(r#"the controller "e", which this plugin lacks"#), "{refusal}");

    let (file, _) = recorder.record(&[json!({"do": "fail with $mark"})]);
    assert!(replay(0, &file, &[]).contains("The same as recorded: failed"));
}
