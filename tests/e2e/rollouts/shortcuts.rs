//! Trouble with the old revision must not let a new one past its steps.

use std::fs;

use pintle_tests::{Host, HostBuilder, fixture, json, temp_dir};

use super::lab::{Lab, PARCELS, active, candidate, keys_of};
use crate::plugins::namespaces::authorise;

/// The old revision watches Secrets and the bad one does not. Also returns the bad one, and a key outside its step.
fn rolled_back(lab: &Lab, builder: &HostBuilder) -> (Host, String, String) {
    lab.add_in(0..50, "fragile", 1, json!({"fragile": true}));
    let outside = lab.add_in(50..100, "out", 1, json!({}));
    lab.edit(json!({"permissions": {"namespaces": [lab.name()]}}));
    let host = builder.start();
    lab.wait_stamp("one", &outside);
    let bad = json!({"stamp": "two", "trapsOnFragile": true, "guards": null});
    lab.edit(json!({"settings": bad, "rollout": {"steps": [{"percent": 50, "hold": "0s"}]}}));
    (host, candidate(&lab.pintle.wait_reason(PARCELS, "RolledBack")), lab.key(&outside[0]))
}

fn installed() -> Lab<'static> {
    let lab = Lab::new();
    lab.install(json!({"stamp": "one", "guards": ["test.pintle.dev/old"]}));
    lab
}

/// All that the bad revision needs, and not all that the old one does.
fn rules_for_the_bad_one(lab: &Lab) -> pintle_tests::Value {
    let mut rule = lab.pintle.get(PARCELS)["spec"]["permissions"]["rules"][0].take();
    rule["resources"] = json!(["configmaps", "events", "parcels", "parcels/status"]);
    json!([rule, {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "create", "patch", "delete"]}])
}

#[test]
fn roles_that_come_late_for_a_new_namespace_do_not_promote_a_failed_revision() {
    let lab = installed();
    let (account, added) = (lab.pintle.host_account(""), lab.pintle.cluster.fresh_namespace());
    let rules = lab.pintle.get(PARCELS)["spec"]["permissions"]["rules"].take();
    authorise(&lab, &account, &rules);
    authorise(&added, &account, &rules_for_the_bad_one(&lab));
    let (host, bad, outside) = rolled_back(&lab, &lab.pintle.host().kubeconfig(account.clone()));

    lab.edit(json!({"permissions": {"namespaces": [lab.name(), added.name()]}}));
    let plugin = lab.pintle.wait_message(PARCELS, "RolledBack", added.name());
    assert_ne!(active(&plugin), bad);

    authorise(&added, &account, &rules);
    lab.pintle.wait_for(PARCELS, |plugin| !plugin["status"]["conditions"].to_string().contains(added.name()));
    assert!(!keys_of(&host.log, &bad).contains(&outside));
}

#[test]
fn a_revision_that_was_rolled_back_does_not_replace_one_that_the_grant_rules_out() {
    let lab = installed();
    let (host, bad, outside) = rolled_back(&lab, &lab.host());
    let spec = lab.pintle.get(PARCELS)["spec"].take();
    // In between, the candidate leaves status.
    lab.edit(
        json!({"settings": {"stamp": "one", "trapsOnFragile": null, "guards": ["test.pintle.dev/old"]}}),
    );
    lab.pintle.wait_running(PARCELS);

    let mut settings = spec["settings"].clone();
    settings["guards"] = json!(null);
    lab.edit(json!({"settings": settings, "permissions": {"rules": rules_for_the_bad_one(&lab)}}));
    let held = lab.pintle.wait_message(PARCELS, "PermissionsMissing", "remove spec.rollout.steps");
    assert!(held["status"]["active"].is_null() && !keys_of(&host.log, &bad).contains(&outside));

    lab.edit(json!({"rollout": null}));
    assert_eq!(active(&lab.pintle.wait_running(PARCELS)), bad);
}

#[test]
fn a_rollback_does_not_hide_that_the_old_revision_is_gone_too() {
    let lab = installed();
    let (host, ..) = rolled_back(&lab, &lab.host());
    // An empty custom section gives the same code another digest.
    lab.pintle.write_file("next.wasm", [fs::read(fixture("rollout")).unwrap(), vec![0, 2, 1, b'x']].concat());
    lab.edit(json!({"source": {"file": "next.wasm"}}));
    lab.pintle.wait_reason(PARCELS, "RolledBack");

    host.kill();
    fs::remove_file(lab.pintle.dir().join("rollout.wasm")).unwrap();
    let empty_cache = temp_dir();
    let _host = lab.host().cache_dir(empty_cache.path().join("cache")).start();

    let plugin = lab.pintle.wait_message(PARCELS, "FetchFailed", "no revision is running");
    assert!(plugin["status"]["active"].is_null());
}
