//! Records a pass that uses every interface, and one that aborts.

use std::fs;

use pintle_tests::{Value, json, read_yaml, temp_dir};

use crate::released::contract::Scene;
use crate::released::release::Release;
use crate::released::witness::probe;

/// One call of each function, and a few that fail. All of `calls.yaml` would make a large recording.
const CALLS: &str = "create create-again create-other get get-live list-labels merge save delete \
    remote-create remote-patch remote-save remote-get remote-list remote-delete http-redirect \
    state-lock state-set state-get state-remove state-unlock publish-as-controller warning log-info now random";

pub fn freeze(release: &Release) {
    let (mut scene, dir) = (Scene::new(release.cluster().namespace("recorded")), temp_dir());
    let settings = json!({"edition": 1, "origin": scene.settings["origin"].take()});
    let host = release.host(&scene.lab, settings, &[&scene.server.origin]);
    let host = host.arg("--record").arg(dir.path()).arg("--record-all").arg("--record-sensitive").start();

    let mut calls = read_yaml(release.path("witness/calls.yaml"));
    calls.retain(|call| CALLS.split(' ').any(|id| call["id"] == id));
    for call in calls.iter_mut().filter_map(Value::as_object_mut) {
        call.remove("expect");
    }
    let abort = json!([{"id": "end", "call": "log.abort", "text": "gave up"}]);
    for (name, calls) in [("calls", json!(calls)), ("abort", abort)] {
        // The first pass is the one that makes the calls.
        scene.lab.create(probe(name, json!({"calls": calls})));
        let is_recorded =
            |line: &Value| line["message"] == "pass recorded" && line["key"] == scene.lab.key(name);
        let recording = fs::read(host.log.wait("pass recorded", is_recorded)["file"].as_str().unwrap());
        fs::write(release.path(format!("stored/{name}.pass.json")), recording.unwrap()).unwrap();
    }
}
