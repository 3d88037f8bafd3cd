//! What a plugin leaves behind when it goes, and what the host takes back.

use pintle_tests::installation::PLUGIN;
use pintle_tests::{Proxy, Reply, Value, json};

use super::rig::*;

pub const IN_USE: &str = "rogue.test/in-use";

/// Guards the ConfigMaps that Errands name at `spec.uses`.
pub fn guarding(rig: &Rig) -> Value {
    let mut guarded = watch(CONFIG_MAP, "reference");
    guarded["trigger"]["path"] = "spec.uses".into();
    guarded["trigger"]["guard"] = json!({"finalizer": IN_USE, "fieldManager": "rogue"});
    rig.spec_watching(&[rule("", "configmaps", "get list watch patch")], &[guarded])
}

#[track_caller]
pub fn wait_guarded(rig: &Rig, name: &str, wanted: bool) {
    let has_it = |map: &Value| {
        map["metadata"]["finalizers"].as_array().is_some_and(|all| all.contains(&IN_USE.into()))
    };
    rig.lab.wait_for(CONFIG_MAP, name, |map| has_it(map) == wanted);
}

#[test]
fn deleting_a_plugin_releases_its_guards_and_counts_what_stays() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let mut held = errand("held", json!({"uses": "doomed"}));
    held["metadata"]["finalizers"] = json!(["rogue.test/clean-up"]);
    let mut kept = object(CONFIG_MAP, "kept");
    kept["metadata"]["finalizers"] = json!(["other.test/theirs"]);
    for object in [held, errand("free", json!({})), kept, object(CONFIG_MAP, "doomed")] {
        rig.lab.create(object);
    }
    let plugin = rig.install("p", guarding(&rig));
    assert_eq!(plugin["status"]["guards"][0]["finalizer"], IN_USE);
    wait_guarded(&rig, "kept", true);
    wait_guarded(&rig, "doomed", true);
    rig.lab.delete(CONFIG_MAP, "doomed");

    rig.delete("p");

    assert!(rig.lab.try_get(CONFIG_MAP, "doomed").is_none());
    assert_eq!(rig.lab.get(CONFIG_MAP, "kept")["metadata"]["finalizers"], json!(["other.test/theirs"]));
    assert_eq!(rig.lab.get(ERRAND, "held")["metadata"]["finalizers"], json!(["rogue.test/clean-up"]));
    let event = rig.wait_event("p", "Deleted");
    assert!(holds(&event["message"], "2 Errand objects stay, 1 of them with finalizers"), "{event}");
}

#[test]
fn a_deleted_plugin_stays_until_its_passes_have_ended() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    rig.install("p", rig.spec(&[]));
    let write = proxy.on(|request| request.is("patch", "errands/status")).hold_request();
    rig.lab.create(errand("e", json!({})));
    write.wait_hit();

    rig.cluster.delete(PLUGIN, &rig.name("p"));
    // Plugins come on one watch, so by now the host has seen the deletion.
    rig.neighbour();
    assert!(rig.get("p")["metadata"]["deletionTimestamp"].is_string());
    write.release();

    rig.cluster.wait_gone(PLUGIN, &rig.name("p"));
    assert_eq!(host.log.wait_pass(&rig.lab.key("e"))["writes"], 1);
}

#[test]
fn a_plugin_deleted_while_no_host_ran_is_released_without_its_code() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.lab.create(object(CONFIG_MAP, "c"));
    rig.install("p", guarding(&rig));
    wait_guarded(&rig, "c", true);
    host.kill();
    rig.cluster.delete(PLUGIN, &rig.name("p"));
    std::fs::remove_file(rig.dir().join("rogue.wasm")).unwrap();

    let empty_cache = pintle_tests::temp_dir();
    let _host = rig.host().cache_dir(empty_cache.path()).start();

    rig.cluster.wait_gone(PLUGIN, &rig.name("p"));
    assert!(rig.lab.get(CONFIG_MAP, "c")["metadata"]["finalizers"].is_null());
}

#[test]
fn a_release_that_fails_keeps_the_plugin_and_says_why() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let _host = rig.host().proxy(&proxy).start();
    rig.lab.create(object(CONFIG_MAP, "c"));
    rig.install("p", guarding(&rig));
    wait_guarded(&rig, "c", true);

    let outage = proxy.on(|request| request.is("patch", "configmaps")).answer(Reply::error(500));
    rig.cluster.delete(PLUGIN, &rig.name("p"));
    rig.wait_message(
        "p",
        "Degraded",
        &format!("pintle release ConfigMap {IN_USE} --namespace {}", rig.lab.name()),
    );
    outage.release();

    rig.cluster.wait_gone(PLUGIN, &rig.name("p"));
    wait_guarded(&rig, "c", false);
}

#[test]
fn guards_go_on_under_suspend_and_end_with_a_swap_that_drops_them() {
    let rig = Rig::new();
    let _host = rig.host().start();
    rig.install("p", guarding(&rig));
    rig.edit("p", json!({"suspend": true}));
    rig.wait_reason("p", "Suspended");

    rig.lab.create(object(CONFIG_MAP, "c"));
    wait_guarded(&rig, "c", true);

    rig.edit("p", json!({"suspend": false, "settings": {"manifest": {"watches": []}}}));
    wait_guarded(&rig, "c", false);
    rig.wait_for("p", |plugin| plugin["status"]["guards"].is_null());
}

#[test]
fn a_dropped_guard_is_released_only_after_its_last_write_has_landed() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    rig.install("p", guarding(&rig));
    let adding = proxy.on(|request| request.is("patch", "configmaps")).once().hold_request();
    rig.lab.create(object(CONFIG_MAP, "c"));
    adding.wait_hit();

    rig.edit("p", json!({"settings": {"manifest": {"watches": []}}}));
    rig.wait_running("p");
    assert_served(&rig.lab, "one");
    adding.release();

    assert_eq!(host.log.wait_message("guard released")["objects"], 1);
    assert!(rig.lab.get(CONFIG_MAP, "c")["metadata"]["finalizers"].is_null());
}

#[test]
fn a_guard_that_comes_back_during_its_release_is_released_anew() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let _host = rig.host().proxy(&proxy).start();
    let mut guarded = guarding(&rig);
    guarded["rollout"] = json!({"steps": [{"percent": 50, "hold": "1h"}]});
    let mut plain = guarded.clone();
    plain["settings"]["manifest"]["watches"] = json!([]);
    let try_guard_on = |name: &str| {
        rig.apply("p", guarded.clone());
        rig.lab.create(object(CONFIG_MAP, name));
        wait_guarded(&rig, name, true);
    };
    rig.install("p", plain.clone());
    try_guard_on("first");

    let listing = proxy.on(|request| request.is("list", "configmaps")).once().hold_reply();
    rig.install("p", plain.clone());
    listing.wait_hit();
    try_guard_on("second");
    listing.release();

    rig.install("p", plain);
    rig.wait_for("p", |plugin| plugin["status"]["guards"].is_null());
    assert!(rig.lab.list(CONFIG_MAP).iter().all(|map| map["metadata"]["finalizers"].is_null()));
}
