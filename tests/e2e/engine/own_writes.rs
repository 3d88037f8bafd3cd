//! A controller that is not woken by its own writes.

use pintle_tests::{Request, Value, eventually, json};

use super::{bench::*, script::*};

fn start(ignores: bool) -> Bench {
    let watches = [watch(CONFIG_MAP, json!("owner")), marker_watch(CONFIG_MAP), marker_watch(WIDGET)];
    Bench::start(json!({"ignoresOwnWrites": ignores, "watches": watches}))
}

/// Once the host has had every event.
fn passes(bench: &Bench) -> usize {
    [CONFIG_MAP, WIDGET].into_iter().for_each(|kind| bench.settle(kind));
    bench.host.log.count(|line| is_pass(line) && line["key"] == bench.key("w"))
}

/// Makes `edit` while the pass's patch is on its way, and lets the watch tell of it only after the reply has.
fn race(bench: &Bench, step: Value, edit: Value) {
    bench.wait_watch("widgets");
    let held = bench.proxy.on(|request: &Request| request.verb() == "patch").once().hold_request();
    bench.create(scripted("w", json!([step])));
    held.wait_hit();
    let _lag = bench.proxy.on(watching("widgets")).hold_events();
    bench.patch(WIDGET, "w", edit);
    held.release();
    eventually("a pass sees the edit", || bench.get(WIDGET, "w")["status"]["size"] == 7);
}

#[test]
fn a_child_and_a_status_take_one_pass_instead_of_two() {
    for (ignores, expected) in [(false, 2), (true, 1)] {
        let bench = start(ignores);
        bench.reconciled(widget("w", json!({"child": true})));
        bench.wait_child("w", "");
        assert_eq!(passes(&bench), expected, "{ignores}");
    }
}

#[test]
fn the_changes_of_others_still_wake_it() {
    let bench = start(true);
    bench.reconciled(widget("w", json!({"child": true})));
    let child = bench.wait_child("w", "");

    bench.delete(CONFIG_MAP, &child);
    bench.wait_child("w", &child);
    bench.poke("w");
    assert_eq!(passes(&bench), 3);
}

#[test]
fn an_edit_that_first_shows_in_the_reply_to_a_patch_is_not_lost() {
    let patch = call(WIDGET, json!({"merge": ["w", annotated(json!({"seen": "yes"}))]}));
    race(&start(true), patch, json!({"spec": {"child": true, "size": 7}}));
}

#[test]
fn an_edit_that_a_save_is_merged_with_is_not_lost() {
    race(&start(true), set_note("saved"), json!({"spec": {"child": true, "size": 7}}));
}

#[test]
fn an_edit_that_the_cache_skips_is_not_lost_though_the_patch_names_its_version() {
    let bench = start(true);
    bench.create(object(CONFIG_MAP, "c", json!({"metadata": {"ownerReferences": [owner(WIDGET, "w")]}})));
    let before = passes(&bench);
    let lag = bench.proxy.on(watching("configmaps")).hold_events();
    let edited = bench.patch(CONFIG_MAP, "c", json!({"data": {"by": "another"}}));

    let at_version = json!([{"version": edited["metadata"]["resourceVersion"]}]);
    let patch = call_with(CONFIG_MAP, json!({"merge": ["c", {"data": {"own": "too"}}]}), at_version);
    bench.reconciled(scripted("w", json!([patch])));
    lag.release();

    assert_eq!(passes(&bench) - before, 2);
}
