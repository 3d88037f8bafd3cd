//! Swaps under load.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use pintle_tests::{Api, Host, Log, Proxy, Request, json};

use super::rig::*;

const SWAPS: u32 = 100;
const KEYS: [&str; 3] = ["a", "b", "c"];

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Makes each edit only when the one before has been reconciled, so that a lost one cannot hide.
fn edit_until(done: &AtomicBool, lab: &Api, name: &str) -> u32 {
    let mut value = 0;
    while !done.load(Ordering::Relaxed) {
        value += 1;
        lab.patch(ERRAND, name, json!({"spec": {"value": value}}));
        lab.wait_for(ERRAND, name, |errand| errand["status"]["value"] == value);
        std::thread::sleep(Duration::from_millis(40));
    }
    value
}

/// Each key's passes must enter and leave in turn, and never go back to an earlier revision.
fn assert_one_pass_at_a_time(host: &Host) {
    let mut latest: HashMap<String, (bool, u32)> = HashMap::new();
    for line in host.log.lines().iter().filter(|line| line["message"] == "plugin log") {
        let (entering, mark) = (line["text"] == "entered", line["fields"].as_str().unwrap().parse().unwrap());
        let (inside, earlier) = latest.insert(line["key"].to_string(), (entering, mark)).unwrap_or_default();
        assert!(if entering { !inside && mark >= earlier } else { inside && mark == earlier }, "{line}");
    }
    assert_eq!(latest.len(), KEYS.len());
}

#[test]
fn a_hundred_swaps_lose_no_edit_overlap_no_pass_and_list_nothing() {
    let rig = Rig::new();
    rig.write_file("next.wasm", second_build());
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    let mut spec = rig.spec_watching(&[rule("", "configmaps", READ)], &[watch(CONFIG_MAP, "reads")]);
    spec["settings"]["mark"] = 0.into();
    rig.install("p", spec);
    KEYS.iter().for_each(|name| drop(rig.lab.create(errand(name, json!({})))));
    proxy.forget_requests();

    let done = AtomicBool::new(false);
    let edits = std::thread::scope(|scope| {
        let editors = KEYS.map(|name| scope.spawn(|| edit_until(&done, &rig.lab, name)));
        let stop_editors = SetOnDrop(&done);
        for swap in 1..=SWAPS {
            let file = ["rogue.wasm", "next.wasm"][swap as usize % 2];
            rig.edit("p", json!({"source": {"file": file}, "settings": {"mark": swap}}));
            rig.wait_running("p");
        }
        drop(stop_editors);
        editors.map(|editor| editor.join().unwrap())
    });

    for (name, last) in KEYS.iter().zip(edits) {
        assert!(last > 1, "the edits went on during the swaps");
        rig.lab.wait_for(ERRAND, name, |errand| errand["status"] == json!({"mark": SWAPS, "value": last}));
    }
    host.stop();
    assert_eq!(host.log.count_message("plugin started"), SWAPS as usize + 1);
    assert_eq!(host.log.count_message("pass failed"), 0);
    assert_one_pass_at_a_time(&host);
    let lists = proxy.requests(Request::is_list);
    assert!(lists.is_empty(), "{lists:#?}");
}

#[test]
fn a_key_that_the_old_revision_is_working_on_waits_for_it() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    rig.install("p", rig.spec(&[]));
    let write = proxy.on(|request| request.name() == Some("slow")).once().hold_request();
    rig.lab.create(errand("slow", json!({"value": 1})));
    write.wait_hit();

    rig.edit("p", json!({"settings": {"mark": "two"}}));
    rig.wait_running("p");
    rig.lab.patch(ERRAND, "slow", json!({"spec": {"value": 2}}));
    assert_served(&rig.lab, "two");
    assert_eq!(told(&host, |line| line["key"] == rig.lab.key("slow")), ["one"]);

    write.release();
    rig.lab.wait_for(ERRAND, "slow", |errand| errand["status"] == json!({"mark": "two", "value": 2}));
}

#[test]
fn a_canary_that_takes_over_visits_the_absent_keys_that_map_names() {
    let rig = Rig::new();
    let host = rig.host().start();
    for name in KEYS {
        let mut map = object(CONFIG_MAP, name);
        map["metadata"]["annotations"] = json!({"namespace": rig.lab.name(), "name": name});
        rig.lab.create(map);
    }
    let wait_passes = |log: &Log| KEYS.map(|name| log.wait_pass(&rig.lab.key(name)));
    rig.install("p", rig.spec_watching(&[rule("", "configmaps", READ)], &[watch(CONFIG_MAP, "map")]));
    wait_passes(&host.log);
    let (log, step) = (host.log.since_now(), json!({"percent": 1, "hold": "1h"}));
    rig.edit("p", json!({"settings": {"mark": "two"}, "rollout": {"steps": [step]}}));
    wait_passes(&log);

    rig.edit("p", json!({"rollout": null}));
    let new = rig.wait_running("p")["status"]["active"]["revision"].take();
    for key in KEYS.map(|name| rig.lab.key(name)) {
        log.wait("the new revision's pass", |line| {
            line["message"] == "pass done" && line["key"] == key && line["revision"] == new
        });
    }
}
