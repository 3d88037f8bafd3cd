//! A plugin that has had nothing to do for a while still notices what changes.

use pintle_tests::{Log, Proxy, Reply, Request, json};

use super::rig::*;

/// A rest then outlasts any wait, so only the change itself can end it.
pub const ENDLESS_REST: &str = "--review-interval=1h";

#[track_caller]
fn interrupt<T, U>(log: &mut Log, change: impl FnOnce() -> T, noticed: impl FnOnce() -> U) {
    log.wait_message("plugin at rest");
    *log = log.since_now();
    let _kept = change();
    noticed();
}

#[test]
fn a_changed_file_a_failing_object_a_failing_watch_and_a_full_cache_each_end_its_rest() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).arg(ENDLESS_REST).start();
    let log = &mut host.log.since_now();
    rig.write_file("own.wasm", second_build());
    let mut spec = rig.spec_watching(&[rule("", "configmaps", READ)], &[watch(CONFIG_MAP, "none")]);
    (spec["source"], spec["limits"]) = (json!({"file": "own.wasm"}), json!({"cache": "1Mi"}));
    let first = rig.install("p", spec)["status"]["active"].take();

    interrupt(
        log,
        || rig.write_file("own.wasm", std::fs::read(rig.dir().join("rogue.wasm")).unwrap()),
        || rig.wait_for("p", |plugin| plugin["status"]["previous"] == first),
    );
    interrupt(
        log,
        || {
            rig.lab
                .create(errand("bad", json!({"steps": [], "result": r#"{"error": "no", "terminal": true}"#})))
        },
        || rig.wait_for("p", |plugin| plugin["status"]["failing"]["count"] == 1),
    );
    let is_on_errands = |request: &Request| request.resource() == "errands";
    interrupt(
        log,
        || (proxy.on(is_on_errands).answer(Reply::error(500)), proxy.cut_watches(is_on_errands)),
        || rig.wait_message("p", "Degraded", "cannot watch errands"),
    );
    let large = |name| {
        let mut large = object(CONFIG_MAP, name);
        large["data"] = json!({"text": "x".repeat(600_000)});
        rig.lab.create(large)
    };
    interrupt(log, || ["a", "b"].map(large), || rig.wait_message("p", "LimitExceeded", "spec.limits.cache"));
}

#[test]
fn it_gives_up_a_kind_that_the_first_plugin_no_longer_shares() {
    let rig = Rig::new();
    let host = rig.host().arg(ENDLESS_REST).start();
    let mut spec = rig.spec(&[]);
    spec["shareKind"] = true.into();
    rig.install("first", spec.clone());
    rig.install("second", spec);
    host.log
        .wait("a rest", |line| line["message"] == "plugin at rest" && line["plugin"] == rig.name("second"));

    rig.edit("first", json!({"shareKind": false}));
    rig.wait_message("second", "KindConflict", &rig.name("first"));
}
