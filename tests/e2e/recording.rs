//! `pintle run --record` and `pintle replay`.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use pintle_tests::*;
use tempfile::TempDir;

/// A host that records the fixture's passes over one namespace.
struct Recorder {
    api: Api,
    host: Host,
    dir: TempDir,
}

impl Recorder {
    fn start(flags: &[&str]) -> Recorder {
        let (cluster, dir) = (Cluster::shared(), temp_dir());
        let api = cluster.fresh_namespace();
        let host =
            Host::on(cluster).file(fixture("diarist")).namespace(api.name()).arg("--record").arg(dir.path());
        Recorder { host: flags.iter().fold(host, |host, flag| host.arg(flag)).start(), api, dir }
    }

    fn add(&self, name: &str, data: Value) {
        self.api.create(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}),
        );
    }

    fn files(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.dir.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.to_string_lossy().ends_with(".pass.json")).collect()
    }

    /// A copy of the first recording of that object, which a repeat of its failure would replace.
    fn first_recording(&self, name: &str) -> PathBuf {
        let is_it = |line: &Value| line["message"] == "pass recorded" && line["key"] == self.api.key(name);
        let line = self.host.log.wait("the pass is recorded", is_it);
        let copy = self.dir.path().join(format!("{name}.copy"));
        fs::copy(line["file"].as_str().unwrap(), &copy).unwrap();
        copy
    }
}

fn replay(recording: &Path, variant: Option<&str>) -> (Option<i32>, String) {
    let mut command = pintle();
    command.arg("replay").arg(recording);
    if let Some(variant) = variant {
        command.arg(fixture("diarist")).arg("--settings").arg(json!({"variant": variant}).to_string());
    }
    let output = command.finish();
    (output.status.code(), output.stdout + &output.stderr)
}

#[test]
fn only_failing_passes_are_kept_and_a_panic_replays_with_its_source_line() {
    let recorder = Recorder::start(&[]);
    recorder.add("fine", json!({}));
    recorder.host.log.wait_pass(&recorder.api.key("fine"));
    recorder.add("bad", json!({"errand": "panic"}));
    let recording = recorder.first_recording("bad");
    // The pass is retried, and each repeat replaces the last.
    eventually("three repeats", || recorder.host.log.count_message("pass recorded") >= 3);
    let [file] = &recorder.files()[..] else { panic!("{:?}", recorder.files()) };
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let (code, text) = replay(&recording, None);
    assert_eq!(code, Some(0), "{text}");
    for expected in [
        "cluster.get ConfigMap",
        "log: stamped",
        "The same as recorded",
        "diarist/src/lib.rs:",
        "lost for words",
    ] {
        assert!(text.contains(expected), "{expected:?} in {text}");
    }
}

#[test]
fn a_replay_has_the_recorded_clock_and_randomness_and_shows_where_a_new_build_parts() {
    let recorder = Recorder::start(&["--record-all"]);
    recorder.add("a", json!({}));
    let recording = recorder.first_recording("a");
    recorder.host.kill();
    let stamp = recorder.api.get(("v1", "ConfigMap"), "a")["data"]["stamp"].clone();
    let mut recorded: Value = serde_json::from_slice(&fs::read(&recording).unwrap()).unwrap();
    assert_eq!((&recorded["format"], &recorded["outcome"]), (&json!(1), &json!("done")));
    assert_eq!(replay(&recording, None).0, Some(0));

    let key = recorder.api.key("a");
    for (variant, expected) in [
        ("verbose", r#"body.data.remark: (none) -> "hello""#.to_owned()),
        ("curious", "recorded: no such read".into()),
        ("idle", format!("recorded: cluster.save ConfigMap {key}\n  replayed: the pass ended: done")),
    ] {
        let (code, text) = replay(&recording, Some(variant));
        assert!(code == Some(1) && text.contains(&expected), "{variant}: {code:?} {text}");
    }

    for input in ["now", "random"] {
        let calls = recorded["calls"].as_array_mut().unwrap();
        calls.iter_mut().find(|exchange| exchange["call"] == input).unwrap()["answer"]["Ok"]["number"] =
            0.into();
    }
    fs::write(&recording, recorded.to_string()).unwrap();
    let (code, text) = replay(&recording, None);
    let expected = format!("body.data.stamp: {stamp} -> {}", json!(r#""1970-01-01T00:00:00Z" 0"#));
    assert!(code == Some(1) && text.contains(&expected), "{text}");
}

#[test]
fn a_mended_build_parts_at_the_result() {
    let recorder = Recorder::start(&[]);
    recorder.add("a", json!({"errand": "fail"}));
    let (code, text) = replay(&recorder.first_recording("a"), Some("mended"));
    assert!(
        code == Some(1) && text.contains("recorded: failed for good") && text.ends_with("replayed: done\n"),
        "{text}"
    );
}

#[test]
fn a_pass_that_reads_a_secret_is_kept_only_on_request() {
    let pry = |flags| {
        let recorder = Recorder::start(flags);
        recorder.api.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "password"}, "data": {"a": "aHVudGVyMg=="}}));
        recorder.add("a", json!({"errand": "pry"}));
        recorder
    };
    let recorder = pry(&["--record-all"]);
    let refusal = recorder.host.log.wait_message("pass not recorded");
    assert!(refusal["why"].as_str().unwrap().contains("--record-sensitive"), "{refusal}");
    recorder.host.stop();
    assert_eq!(recorder.files(), [] as [PathBuf; 0]);

    let recorder = pry(&["--record-sensitive"]);
    let recording = recorder.first_recording("a");
    assert!(fs::read_to_string(&recording).unwrap().contains("aHVudGVyMg=="));
    assert_eq!(replay(&recording, None).0, Some(0));
}

#[test]
fn the_oldest_recordings_make_room_and_other_files_are_left_alone() {
    let recorder = Recorder::start(&["--record-limit", "40Ki"]);
    let notes = recorder.dir.path().join("notes.json");
    fs::write(&notes, "mine").unwrap();
    for number in 0..12 {
        recorder.add(&format!("m{number}"), json!({"errand": "fail", "padding": "x".repeat(2000)}));
        let key = recorder.api.key(&format!("m{number}"));
        // Its own write wakes it again, and the second recording replaces the first.
        eventually("both passes are recorded", || {
            recorder.host.log.count(|line| line["message"] == "pass recorded" && line["key"] == key) >= 2
        });
    }
    recorder.host.stop();
    let has = |name: &str| recorder.files().iter().any(|file| file.to_string_lossy().contains(name));
    assert!(recorder.files().iter().map(|file| file.metadata().unwrap().len()).sum::<u64>() <= 40 << 10);
    assert!(has("_m11_") && !has("_m0_") && notes.exists());
}

#[test]
fn an_unusable_recording_is_refused_with_its_cause() {
    let dir = temp_dir();
    for (contents, cause) in
        [("nonsense", "not JSON"), (r#"{"format": 99}"#, "format 99"), (r#"{"format": 1}"#, "missing field")]
    {
        let file = dir.path().join("a.pass.json");
        fs::write(&file, contents).unwrap();
        let (code, text) = replay(&file, None);
        assert!(code == Some(2) && text.contains(cause) && text.contains("a.pass.json"), "{text}");
    }
}
