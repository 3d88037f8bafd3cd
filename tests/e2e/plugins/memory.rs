//! What the host holds for a plugin follows the live objects, within the operator's limit.

use std::time::Duration;

use pintle_tests::{Host, Proxy, Value, eventually, eventually_within, json};

use super::rig::*;

fn large(name: &str, letter: &str) -> Value {
    let mut map = object(CONFIG_MAP, name);
    map["data"] = json!({"text": letter.repeat(600_000)});
    map
}

fn metric(host: &Host, name: &str, label: &str) -> Option<u64> {
    let metrics = host.get("/metrics").body;
    let line = metrics.lines().find(|line| line.starts_with(name) && line.contains(label))?;
    line.rsplit(' ').next()?.parse().ok()
}

fn suspended(rig: &Rig, spec: Value) -> Host {
    let host = rig.host().start();
    rig.install("p", spec);
    rig.edit("p", json!({"suspend": true}));
    rig.wait_reason("p", "Suspended");
    host
}

#[test]
fn a_plugin_is_stopped_while_its_caches_would_pass_their_limit() {
    let rig = Rig::new();
    let host = rig.host().start();
    let mut spec = rig.spec_watching(&[rule("", "configmaps", READ)], &[watch(CONFIG_MAP, "none")]);
    spec["limits"] = json!({"cache": "1Mi"});
    rig.lab.create(large("a", "a"));
    rig.install("p", spec);
    let neighbour = rig.neighbour();

    rig.lab.create(large("b", "b"));
    let stopped = rig.wait_message("p", "LimitExceeded", "spec.limits.cache (1Mi), most of it for ConfigMap");
    assert!(stopped["status"]["active"].is_null());
    eventually("its cache is dropped", || metric(&host, "pintle_watch_bytes", "configmaps").is_none());
    assert_served(&neighbour, "one");

    rig.edit("p", json!({"limits": {"cache": "2Mi"}}));
    rig.wait_running("p");
    assert_served(&rig.lab, "one");
}

#[test]
fn a_map_that_is_not_being_called_keeps_no_old_versions_and_misses_no_key() {
    const VERSIONS: u64 = 80;
    let rig = Rig::new();
    rig.lab.create(large("c", "a"));
    let host =
        suspended(&rig, rig.spec_watching(&[rule("", "configmaps", READ)], &[watch(CONFIG_MAP, "map")]));
    let before = host.resident_memory();

    for version in 0..VERSIONS {
        let annotations = json!({"namespace": rig.lab.name(), "name": format!("absent-{version}")});
        rig.lab.patch(CONFIG_MAP, "c", json!({"metadata": {"annotations": annotations}}));
    }
    rig.lab.create(object(CONFIG_MAP, "last"));
    eventually("the host has seen them all", || {
        metric(&host, "pintle_watch_objects", "configmaps") == Some(2)
    });

    eventually("it holds much less than every version", || {
        host.resident_memory() < before + VERSIONS * 600_000 / 2
    });
    rig.edit("p", json!({"suspend": false}));
    host.log.wait_pass(&rig.lab.key(&format!("absent-{}", VERSIONS - 1)));
}

#[test]
fn a_suspended_plugin_forgets_the_objects_that_came_and_went() {
    let rig = Rig::new();
    let host = suspended(&rig, rig.spec(&[]));

    for name in (0..130).map(|number| format!("brief-{number}")) {
        rig.lab.create(errand(&name, json!({})));
        rig.lab.delete(ERRAND, &name);
    }
    for name in ["lasting", "last"] {
        rig.lab.create(errand(name, json!({})));
    }

    eventually("the host has seen them all go, and forgotten most", || {
        metric(&host, "pintle_watch_objects", "errands") == Some(2)
            && metric(&host, "pintle_queue_depth", "") < Some(110)
    });
    rig.edit("p", json!({"suspend": false}));
    wait_mark(&rig.lab, "lasting", "one");
}

#[test]
fn a_deleted_object_that_had_read_only_itself_is_not_remembered() {
    let rig = Rig::new();
    let host = rig.host().start();
    let mut spec = rig.spec_watching(&[], &[watch(ERRAND, "reads")]);
    spec["limits"] = json!({"concurrency": 1});
    rig.install("p", spec);
    rig.lab.create(errand("brief", json!({})));
    wait_mark(&rig.lab, "brief", "one");
    rig.lab.delete(ERRAND, "brief");
    assert_served(&rig.lab, "one");

    // A swap revisits every key that is waiting on something that it read.
    rig.edit("p", json!({"settings": {"mark": "two"}}));
    let second = rig.wait_running("p")["status"]["active"]["revision"].take();
    eventually("the revisits are over", || metric(&host, "pintle_queue_depth", "") == Some(0));
    assert_served(&rig.lab, "two");
    assert_eq!(host.log.count(|line| line["key"] == rig.lab.key("brief") && line["revision"] == second), 0);
}

#[test]
fn saves_that_are_under_way_hold_memory_in_proportion_to_their_bytes() {
    const PASSES: usize = 16;
    const BYTES: usize = 500_000;
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    let mut spec = rig.spec(&[]);
    spec["limits"] = json!({"memory": "8Mi", "concurrency": PASSES, "timeout": "5m"});
    rig.install("p", spec);
    let is_save = |request: &pintle_tests::Request| request.is("patch", "errands/status");
    let _held = proxy.on(is_save).hold_request();
    let before = host.resident_memory();

    for name in (0..PASSES).map(|number| format!("e{number}")) {
        let step = json!({"do": "saveNested", "apiVersion": ERRAND.0, "kind": ERRAND.1, "name": name, "size": BYTES});
        rig.lab.create(errand(&name, json!({"steps": [step]})));
    }

    // The merges are long computations in a debug host, and share the cores with other tests.
    eventually_within(Duration::from_secs(240), "every save is on its way", || {
        proxy.count(is_save) == PASSES
    });
    // The plugin's own 8Mi is 17 times its bytes.
    let held = host.resident_memory().saturating_sub(before) as usize;
    assert!(held < PASSES * BYTES * 30, "{held} bytes");
}
