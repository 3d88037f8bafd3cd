//! `rollout.steps`: who gets which objects, and when a candidate is rolled back.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pintle_tests::installation::{condition, percentile};
use pintle_tests::{Cluster, Proxy, Request, Value, eventually, json};

use super::lab::{Lab, PARCEL, PARCELS, SECRET, active, candidate, keys_of, passes};

#[test]
fn a_version_that_traps_on_a_tenth_of_1000_objects_is_rolled_back_within_its_step() {
    // A fixed namespace makes the share the same in every run.
    let lab = Lab::in_namespace(Cluster::shared(), Cluster::shared().namespace("rollouts-thousand"));
    let names: Vec<_> = (0..1000).map(|number| format!("p{number}")).collect();
    let is_fragile = |name: &str| name.ends_with('0');
    names.iter().for_each(|name| lab.add(name, json!({"fragile": is_fragile(name)})));
    let (inside, outside): (Vec<_>, Vec<_>) =
        names.iter().cloned().partition(|name| percentile(&lab.key(name)) < 10);
    let fragile_inside = inside.iter().filter(|name| is_fragile(name)).count();
    assert!(fragile_inside * 100 > inside.len() * 5, "{fragile_inside} of {} is too few", inside.len());
    let (host, old) = lab.start();
    lab.wait_stamp("one", &names);
    let outsiders = || -> Vec<Value> {
        let is_outside = |parcel: &Value| outside.iter().any(|name| parcel["metadata"]["name"] == **name);
        lab.list(PARCEL).into_iter().filter(is_outside).collect()
    };
    let before = outsiders();

    let steps = json!([{"percent": 10, "hold": "0s"}, {"percent": 50, "hold": "0s"}]);
    lab.edit(json!({"settings": {"stamp": "two", "trapsOnFragile": true}, "rollout": {"steps": steps}}));
    let plugin = lab.pintle.wait_message(PARCELS, "RolledBack", "at step 1 of 2 (10%)");
    assert_eq!((active(&plugin), &condition(&plugin, "Stalled")["status"]), (old.clone(), &json!("True")));
    let figures = &plugin["status"]["candidate"]["figures"];
    assert!(figures["failures"].as_u64() > Some(5) && figures["writes"].as_u64() > Some(0), "{figures}");
    assert_eq!(lab.pintle.wait_event(PARCELS, "RolledBack")["type"], "Warning");

    eventually("the old revision has revisited the candidate's objects", || {
        let latest: HashMap<_, _> = passes(&host.log).into_iter().collect();
        latest.values().all(|revision| *revision == old)
    });
    lab.wait_stamp("one", &names);
    let share: BTreeSet<_> = inside.iter().map(|name| lab.key(name)).collect();
    let tried = keys_of(&host.log, &candidate(&plugin));
    assert!(!tried.is_empty() && tried.is_subset(&share), "{tried:?}");
    assert!(outsiders() == before, "an object outside the step was written to");
}

#[test]
fn a_good_version_goes_through_all_steps_under_steady_edits_and_a_kill() {
    let lab = Lab::new();
    let groups = [(0..10, "a"), (10..50, "b"), (50..80, "c"), (80..100, "d")]
        .map(|(percents, prefix)| lab.add_in(percents, prefix, 10, json!({"child": true})));
    let names = groups.concat();
    let (first_host, old) = lab.start();
    lab.wait_stamp("one", &names);
    let steps = |middle| json!([{"percent": 10, "hold": "1s"}, {"percent": 50, "hold": middle}, {"percent": 80, "hold": "1s"}]);

    let (second_host, new) = std::thread::scope(|scope| {
        let (_editing, stopped) = mpsc::channel::<()>();
        let (api, names) = (&*lab, &names);
        scope.spawn(move || {
            for (weight, name) in (2..).zip(names.iter().cycle()) {
                api.patch(PARCEL, name, json!({"spec": {"weight": weight}}));
                if stopped.recv_timeout(Duration::from_millis(25)) == Err(RecvTimeoutError::Disconnected) {
                    break;
                }
            }
        });
        lab.edit(json!({"settings": {"stamp": "two"}, "rollout": {"steps": steps("1h")}}));
        let at_kill = lab.wait_step(2);
        lab.wait_stamp("two", &groups[..2].concat());
        first_host.kill();

        let host = lab.host().start();
        let resumed = host.log.wait("the rollout resumes", |line| line["reason"] == "RollingOut");
        assert!(resumed["detail"].as_str().unwrap().contains("step 2 of 3"), "{resumed}");
        let progress = |plugin: &Value| plugin["status"]["candidate"]["figures"]["passes"].as_u64();
        let recorded = progress(&lab.pintle.get(PARCELS));
        let later = lab.pintle.wait_for(PARCELS, |plugin| progress(plugin) > recorded);
        let started = |plugin: &Value| plugin["status"]["candidate"]["stepStartedAt"].clone();
        assert_eq!(started(&later), started(&at_kill));
        lab.wait_stamp("one", &groups[2..].concat());

        lab.edit(json!({"rollout": {"steps": steps("1s")}}));
        host.log.wait_text("is at step 3 of 3 (80%)");
        let plugin = lab.pintle.wait_running(PARCELS);
        assert_eq!(plugin["status"]["previous"]["revision"], old);
        assert_eq!(active(&plugin), candidate(&at_kill));
        (host, active(&plugin))
    });

    lab.wait_stamp("two", &names);
    let mut taken_over = HashSet::new();
    for (key, revision) in [passes(&first_host.log), passes(&second_host.log)].concat() {
        assert!(revision == new || !taken_over.contains(&key), "{key} went back to the old revision");
        taken_over.extend((revision == new).then_some(key));
    }
}

#[test]
fn a_rollback_holds_through_a_restart_until_the_spec_changes() {
    let lab = Lab::new();
    let names =
        [lab.add_in(0..50, "f", 1, json!({"fragile": true})), lab.add_in(0..50, "p", 3, json!({}))].concat();
    let (host, _) = lab.start();
    let faulty = json!({"stamp": "two", "trapsOnFragile": true});
    lab.edit(json!({"settings": faulty, "rollout": {"steps": [{"percent": 50, "hold": "0s"}]}}));
    let new = candidate(&lab.pintle.wait_message(PARCELS, "RolledBack", "failed on 1 of its 4 objects"));

    host.kill();
    let host = lab.host().start();
    host.log.wait_message("plugin rolled back");
    lab.patch(PARCEL, &names[1], json!({"spec": {"weight": 2}}));
    lab.wait_stamp("one", &names);
    assert!(keys_of(&host.log, &new).is_empty());

    lab.edit(json!({"rollout": {"maxFailurePercent": 25}}));
    assert_eq!(active(&lab.pintle.wait_running(PARCELS)), new);
}

#[test]
fn objects_that_failed_before_do_not_count_also_after_a_restart() {
    let lab = Lab::new();
    lab.add_in(0..50, "broken", 3, json!({"broken": true}));
    let sound = lab.add_in(0..50, "p", 3, json!({}));
    let (host, _) = lab.start();
    let new = lab.start_canary(json!({"stamp": "two"}));
    assert_eq!(lab.pintle.get(PARCELS)["status"]["candidate"]["failedBefore"], 3);
    lab.wait_stamp("two", &sound);

    host.kill();
    lab.end_hold();
    let _host = lab.host().start();
    assert_eq!(active(&lab.pintle.wait_running(PARCELS)), new);
}

#[test]
fn each_revision_has_a_pass_on_its_objects_before_a_step_begins_or_ends() {
    let lab = Lab::new();
    let names = lab.add_in(0..50, "p", 1, json!({}));
    let proxy = Proxy::start(Cluster::shared());
    let hold = |stamp: &'static str| {
        let is_stamping = move |request: &Request| {
            request.is("patch", "parcels/status") && request.json()["status"]["stamp"] == stamp
        };
        proxy.on(is_stamping).hold_request()
    };
    let (old_pass, new_pass) = (hold("one"), hold("two"));
    lab.install(json!({"stamp": "one"}));
    let _host = lab.host().proxy(&proxy).start();
    old_pass.wait_hit();

    lab.edit(json!({"settings": {"stamp": "two"}, "rollout": {"steps": [{"percent": 50, "hold": "0s"}]}}));
    lab.pintle.wait_message(PARCELS, "RollingOut", "has had a pass on every object");
    old_pass.release();
    new_pass.wait_hit();
    lab.edit(json!({"rollout": {"maxFailurePercent": 6}}));
    lab.wait_step(1);
    new_pass.release();
    lab.pintle.wait_running(PARCELS);
    lab.wait_stamp("two", &names);
}

#[test]
fn a_step_with_no_objects_needs_only_its_hold() {
    let lab = Lab::new();
    let names = lab.add_in(50..100, "p", 1, json!({}));
    let _host = lab.start();
    lab.start_canary(json!({"stamp": "two"}));
    lab.end_hold();
    lab.wait_stamp("two", &names);
}

#[test]
fn guards_are_those_of_both_revisions_until_one_is_left() {
    let lab = Lab::new();
    let [kept, dropped, added] = ["a.pintle.dev/kept", "b.pintle.dev/dropped", "c.pintle.dev/added"];
    let names = lab.add_in(0..50, "p", 1, json!({"secret": "key"}));
    lab.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}}));
    let wait_guards = |expected: &[&str]| {
        lab.wait_for(SECRET, "key", |secret| {
            let finalizers = secret["metadata"]["finalizers"].as_array().into_iter().flatten();
            finalizers.filter_map(Value::as_str).collect::<BTreeSet<_>>().iter().eq(expected)
        })
    };
    lab.install(json!({"stamp": "one", "guards": [kept, dropped]}));
    let _host = lab.host().start();
    wait_guards(&[kept, dropped]);

    lab.start_canary(json!({"stamp": "two", "guards": [kept, added], "trapsOnFragile": true}));
    wait_guards(&[kept, dropped, added]);
    lab.patch(PARCEL, &names[0], json!({"spec": {"fragile": true}}));
    lab.pintle.wait_reason(PARCELS, "RolledBack");
    wait_guards(&[kept, dropped]);

    lab.start_canary(json!({"trapsOnFragile": false}));
    lab.end_hold();
    wait_guards(&[kept, added]);
}
