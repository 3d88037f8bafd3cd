//! Two Plugins that keep the same finalizer on the same objects.

use pintle_tests::installation::PLUGIN;
use pintle_tests::{Value, json};

use super::deletion::{guarding, wait_guarded};
use super::rig::*;

/// Leaves a ConfigMap that only the guard of the Plugin `old` keeps.
fn hold_doomed(rig: &Rig, old: Value) {
    rig.lab.create(errand("user", json!({"uses": "doomed"})));
    rig.lab.create(object(CONFIG_MAP, "doomed"));
    rig.install("old", old);
    wait_guarded(rig, "doomed", true);
    rig.lab.delete(CONFIG_MAP, "doomed");
}

#[track_caller]
fn assert_held_until_unused(rig: &Rig) {
    assert!(rig.lab.try_get(CONFIG_MAP, "doomed").is_some(), "an object in use was let go");
    rig.lab.delete(ERRAND, "user");
    rig.lab.wait_gone(CONFIG_MAP, "doomed");
}

#[test]
fn renaming_a_plugin_keeps_its_guard_even_if_the_copy_is_still_loading() {
    let rig = Rig::new();
    let _host = rig.host().start();
    hold_doomed(&rig, guarding(&rig));

    rig.apply("new", guarding(&rig));
    rig.delete("old");

    rig.wait_running("new");
    assert_held_until_unused(&rig);
}

#[test]
fn a_copy_that_never_starts_takes_the_guard_over_and_releases_it_in_the_end() {
    let rig = Rig::new();
    let _host = rig.host().start();
    hold_doomed(&rig, guarding(&rig));
    let mut copy = guarding(&rig);
    copy["rollout"] = json!({"preview": true});
    rig.apply("new", copy);

    rig.delete("old");
    rig.wait_reason("new", "AwaitingApproval");
    assert!(rig.lab.try_get(CONFIG_MAP, "doomed").is_some());

    rig.delete("new");
    assert!(rig.lab.try_get(CONFIG_MAP, "doomed").is_none());
}

#[test]
fn a_guard_stays_for_a_copy_on_another_host() {
    let (rig, other) = (Rig::new(), Rig::new());
    let (_host, _other_host) = (rig.host().start(), other.host().start());
    hold_doomed(&rig, guarding(&rig));
    other.install("new", guarding(&rig));

    rig.delete("old");

    assert_held_until_unused(&rig);
}

#[test]
fn a_guard_leaves_its_finalizer_while_another_plugin_has_a_referrer() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let [mut old, mut other] = [guarding(&rig), guarding(&rig)];
    (old["shareKind"], other["shareKind"]) = (true.into(), true.into());
    other["settings"]["manifest"]["watches"][0]["trigger"]["path"] = "spec.needs".into();
    rig.install("other", other);
    hold_doomed(&rig, old);

    // Checks begin in the order of the deletions.
    for _ in 0..3 {
        let unused = unique("unused");
        rig.lab.create(object(CONFIG_MAP, &unused));
        wait_guarded(&rig, &unused, true);
        rig.lab.delete(CONFIG_MAP, &unused);
        rig.lab.wait_gone(CONFIG_MAP, &unused);
    }
    rig.delete("other");

    assert_held_until_unused(&rig);
}

#[test]
fn two_plugins_that_are_deleted_together_leave_no_finalizer() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let mut sharing = guarding(&rig);
    sharing["shareKind"] = true.into();
    hold_doomed(&rig, sharing.clone());
    rig.install("new", sharing);

    ["old", "new"].iter().for_each(|name| rig.cluster.delete(PLUGIN, &rig.name(name)));

    ["old", "new"].iter().for_each(|name| rig.cluster.wait_gone(PLUGIN, &rig.name(name)));
    assert!(rig.lab.try_get(CONFIG_MAP, "doomed").is_none());
}
