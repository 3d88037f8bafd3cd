//! What becomes of a rollout when the spec, or the world, changes under it.

use std::fs;

use pintle_tests::{Host, Value, fixture, json, temp_dir};

use super::lab::{Lab, PARCEL, PARCELS, active, candidate, keys_of, passes};

/// A canary that has stamped `two` on the Parcels `inside` its step, and not on those `outside`.
struct Midway {
    host: Host,
    lab: Lab<'static>,
    old: String,
    new: String,
    inside: Vec<String>,
    outside: Vec<String>,
}

fn midway() -> Midway {
    let lab = Lab::new();
    let inside = [lab.add_in(0..10, "a", 2, json!({})), lab.add_in(10..50, "b", 2, json!({}))].concat();
    let outside = lab.add_in(50..100, "c", 2, json!({}));
    let (host, old) = lab.start();
    let new = lab.start_canary(json!({"stamp": "two"}));
    lab.wait_stamp("two", &inside);
    lab.wait_stamp("one", &outside);
    Midway { host, lab, old, new, inside, outside }
}

#[test]
fn reverting_the_spec_ends_a_canary_at_once() {
    let Midway { host: _host, lab, old, inside, .. } = midway();
    lab.edit(json!({"settings": {"stamp": "one"}, "rollout": {"preview": true}}));
    let plugin = lab.pintle.wait_running(PARCELS);
    assert_eq!((active(&plugin), &plugin["status"]["candidate"]), (old, &Value::Null));
    assert!(plugin["status"]["previous"].is_null(), "a candidate does not become the previous revision");
    lab.wait_stamp("one", &inside);
}

#[test]
fn going_back_to_the_previous_revision_skips_preview_and_steps() {
    let Midway { host: _host, lab, old, new, inside, outside } = midway();
    lab.end_hold();
    lab.wait_stamp("two", &outside);

    let rollout = json!({"preview": true, "steps": [{"percent": 10, "hold": "1h"}]});
    lab.edit(json!({"settings": {"stamp": "one"}, "rollout": rollout}));
    let plugin = lab.pintle.wait_running(PARCELS);
    assert_eq!((active(&plugin), &plugin["status"]["previous"]["revision"]), (old, &json!(new)));
    lab.wait_stamp("one", &[inside, outside].concat());
}

#[test]
fn a_newer_spec_supersedes_a_canary_and_begins_at_the_first_step() {
    let Midway { host: _host, lab, old, new, inside, outside } = midway();
    let steps = |first| json!([{"percent": 10, "hold": first}, {"percent": 50, "hold": "1h"}]);
    lab.edit(json!({"rollout": {"steps": steps("0s")}}));
    lab.wait_step(2);

    lab.edit(json!({"settings": {"stamp": "three"}, "rollout": {"steps": steps("1h")}}));
    let plugin = lab.wait_step(1);
    assert!(active(&plugin) == old && candidate(&plugin) != new);
    lab.wait_stamp("three", &inside[..2]);
    lab.wait_stamp("one", &[&inside[2..], &outside].concat());
}

#[test]
fn fewer_and_smaller_steps_take_objects_back_instead_of_ending_the_canary() {
    let Midway { host: _host, lab, new, inside, .. } = midway();
    lab.edit(json!({"rollout": {"steps": [{"percent": 50, "hold": "0s"}, {"percent": 50, "hold": "1h"}]}}));
    lab.wait_step(2);

    lab.edit(json!({"rollout": {"steps": [{"percent": 10, "hold": "1h"}]}}));
    assert_eq!(candidate(&lab.wait_step(1)), new);
    lab.wait_stamp("one", &inside[2..]);
    lab.wait_stamp("two", &inside[..2]);
}

#[test]
fn removing_the_steps_lets_the_candidate_take_over() {
    let Midway { host: _host, lab, outside, .. } = midway();
    lab.edit(json!({"rollout": null}));
    lab.wait_stamp("two", &outside);
}

#[test]
fn an_object_deleted_during_one_rollout_does_not_hold_up_the_next() {
    let Midway { host, lab, inside, .. } = midway();
    host.kill();
    let host = lab.host().start();
    host.log.wait_pass(&lab.key(&inside[0]));
    let log = host.log.since_now();
    lab.delete(PARCEL, &inside[0]);
    log.wait_pass(&lab.key(&inside[0]));

    lab.start_canary(json!({"stamp": "three"}));
    lab.wait_stamp("three", &inside[1..]);
}

#[test]
fn suspending_stops_passes_and_the_rollout_and_the_hold_begins_again() {
    let Midway { host, lab, old, new, inside, outside } = midway();
    let started = |plugin: &Value| plugin["status"]["candidate"]["stepStartedAt"].as_str().map(String::from);
    let first_started = started(&lab.pintle.get(PARCELS));
    lab.edit(json!({"suspend": true, "rollout": {"steps": [{"percent": 50, "hold": "0s"}]}}));
    lab.pintle.wait_reason(PARCELS, "Suspended");
    let log = host.log.since_now();
    for name in [&inside[0], &outside[0]] {
        lab.patch(PARCEL, name, json!({"spec": {"weight": 2}}));
    }
    lab.edit(json!({"rollout": {"steps": [{"percent": 50, "hold": "1h"}]}}));
    let plugin = lab.pintle.wait_reason(PARCELS, "Suspended");
    assert_eq!((active(&plugin), candidate(&plugin)), (old.clone(), new));
    assert!([&inside[0], &outside[0]].iter().all(|name| lab.get(PARCEL, name)["status"]["weight"] == 1));

    lab.edit(json!({"suspend": false}));
    let started_again = started(&lab.wait_step(1));
    assert!(started_again.is_some() && started_again != first_started);
    lab.wait_stamp("two", &inside);
    lab.wait_stamp("one", &outside);
    assert!(inside.iter().all(|name| !keys_of(&log, &old).contains(&lab.key(name))));
}

#[test]
fn suspending_a_canary_hands_none_of_its_objects_to_the_old_revision() {
    let lab = Lab::new();
    // Many keys make a long hand-over, in which a queue that still ran would have time to start a pass.
    let inside = lab.add_in(0..50, "in", 60, json!({}));
    let (host, old) = lab.start();
    lab.start_canary(json!({"stamp": "two"}));
    lab.wait_stamp("two", &inside);

    for _ in 0..5 {
        lab.edit(json!({"suspend": true}));
        lab.pintle.wait_reason(PARCELS, "Suspended");
        lab.edit(json!({"suspend": false}));
        lab.wait_step(1);
    }
    host.stop();
    let passes = passes(&host.log);
    for name in &inside {
        let of_key = passes.iter().filter(|(key, _)| *key == lab.key(name));
        let revisions: Vec<_> = of_key.map(|(_, by)| by).skip_while(|by| **by == old).collect();
        assert!(!revisions.is_empty() && !revisions.contains(&&old), "{name} went to {revisions:?}");
    }
}

#[test]
fn a_standby_goes_on_with_the_leaders_canary() {
    let lab = Lab::new();
    let (inside, outside) = (lab.add_in(0..50, "in", 2, json!({})), lab.add_in(50..100, "out", 2, json!({})));
    lab.install(json!({"stamp": "one"}));
    let replica = lab.host().arg("--leader-elect").arg("--lease-duration=1h");
    let leader = replica.start();
    let old = active(&lab.pintle.wait_running(PARCELS));
    let standby = replica.start();
    standby.log.wait_message("plugin started");
    let new = lab.start_canary(json!({"stamp": "two"}));
    lab.wait_stamp("two", &inside);

    assert!(leader.stop().success());
    for (names, revision) in [(&inside, &new), (&outside, &old)] {
        assert!(names.iter().all(|name| standby.log.wait_pass(&lab.key(name))["revision"] == **revision));
    }
    lab.end_hold();
    lab.wait_stamp("two", &outside);
}

#[test]
fn a_canary_waits_for_an_old_revision_that_cannot_be_fetched_after_a_restart() {
    let lab = Lab::new();
    let (inside, outside) = (lab.add_in(0..50, "in", 1, json!({})), lab.add_in(50..100, "out", 1, json!({})));
    let (host, old) = lab.start();
    // An empty custom section gives the same code another digest.
    lab.pintle.write_file("next.wasm", [fs::read(fixture("rollout")).unwrap(), vec![0, 2, 1, b'x']].concat());
    let steps = json!([{"percent": 50, "hold": "1h"}]);
    lab.edit(
        json!({"source": {"file": "next.wasm"}, "settings": {"stamp": "two"}, "rollout": {"steps": steps}}),
    );
    let new = candidate(&lab.wait_step(1));

    host.kill();
    fs::remove_file(lab.pintle.dir().join("rollout.wasm")).unwrap();
    let empty_cache = temp_dir();
    let host = lab.host().cache_dir(empty_cache.path().join("cache")).start();
    lab.pintle.wait_message(PARCELS, "FetchFailed", "cannot be tried without the last good one");

    lab.pintle.add_file(fixture("rollout"));
    assert_eq!(active(&lab.wait_step(1)), old);
    lab.wait_stamp("two", &inside);
    assert!(!keys_of(&host.log, &new).contains(&lab.key(&outside[0])));
}

#[test]
fn a_new_revision_takes_over_at_once_from_one_that_the_grant_rules_out() {
    let lab = Lab::new();
    let names = lab.add_in(50..100, "p", 1, json!({}));
    lab.install(json!({"stamp": "one", "guards": ["test.pintle.dev/old"]}));
    let _host = lab.host().start();
    let mut rules = lab.pintle.wait_running(PARCELS)["spec"]["permissions"]["rules"].take();

    // Only the guard needs to watch Secrets.
    rules[0]["resources"] = json!(["configmaps", "events", "parcels", "parcels/status"]);
    let secrets =
        json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "create", "patch", "delete"]});
    lab.edit(json!({
        "settings": {"stamp": "two", "guards": null},
        "permissions": {"rules": [rules[0], secrets]},
        "rollout": {"steps": [{"percent": 10, "hold": "1h"}]},
    }));
    lab.wait_stamp("two", &names);
}
