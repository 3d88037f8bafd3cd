//! Canaries, previews, shadows and guards across replicas.

use std::ops::Range;

use pintle_tests::installation::{PLUGIN, percentile};
use pintle_tests::{Proxy, Request};

use super::*;
use crate::rollouts::lab::{Lab, PARCEL, PARCELS, SECRET, active, candidate, keys_of, passes};

const SHARDS: u32 = 3;
const GUARD: &str = "test.pintle.dev/in-use";

/// Three replicas with a shard each. The first leads, and the last connects through the proxy.
struct Trio {
    replicas: [Host; 3],
    proxy: Proxy,
    lab: Lab<'static>,
}

impl Trio {
    fn start(settings: Value) -> Trio {
        let (lab, proxy) = (Lab::new(), Proxy::start(pintle_tests::Cluster::shared()));
        lab.install(settings);
        lab.edit(json!({"sharding": "key"}));
        let builder = replica(lab.host(), SHARDS);
        let replicas = [start_leader(&builder), builder.start(), builder.clone().proxy(&proxy).start()];
        wait_balanced(&lab.pintle, PARCELS, &replicas.each_ref(), SHARDS);
        lab.pintle.wait_running(PARCELS);
        Trio { replicas, proxy, lab }
    }

    /// Parcels of one replica's, within these percents of a canary.
    fn add(
        &self,
        replica: usize,
        percents: Range<u32>,
        prefix: &str,
        count: usize,
        spec: Value,
    ) -> Vec<String> {
        let names = names_in(&self.lab, prefix, owned(&self.replicas[replica]), SHARDS);
        let names: Vec<_> =
            names.filter(|name| percents.contains(&percentile(&self.lab.key(name)))).take(count).collect();
        names.iter().for_each(|name| self.lab.add(name, spec.clone()));
        names
    }

    fn add_to_each(&self, percents: Range<u32>, prefix: &str, count: usize) -> Vec<String> {
        (0..3).flat_map(|replica| self.add(replica, percents.clone(), prefix, count, json!({}))).collect()
    }

    fn change_leader(&self) {
        assert!(self.replicas[0].stop().success());
        wait_balanced(&self.lab.pintle, PARCELS, &[&self.replicas[1], &self.replicas[2]], SHARDS);
    }
}

#[test]
fn a_canary_keeps_to_its_share_on_every_replica_through_a_change_of_leader_and_is_promoted() {
    let trio @ Trio { lab, replicas, .. } = &Trio::start(json!({"stamp": "one"}));
    let (inside, outside) = (trio.add_to_each(0..50, "in", 2), trio.add_to_each(50..100, "out", 1));
    let old = active(&lab.pintle.get(PARCELS));

    let new = lab.start_canary(json!({"stamp": "two"}));
    lab.wait_stamp("two", &inside);
    // One write for each, wherever it was made.
    lab.pintle.wait_for(PARCELS, |plugin| plugin["status"]["candidate"]["figures"]["writes"] == inside.len());
    let logs = replicas.each_ref().map(|replica| replica.log.since_now());
    trio.change_leader();
    for name in inside.iter().chain(&outside) {
        lab.patch(PARCEL, name, json!({"spec": {"weight": 2}}));
    }
    lab.wait_stamp("two", &inside);
    lab.wait_stamp("one", &outside);
    assert!(logs.iter().all(|log| outside.iter().all(|name| !keys_of(log, &new).contains(&lab.key(name)))));

    lab.end_hold();
    assert_eq!(active(&lab.pintle.wait_running(PARCELS)), new);
    lab.wait_stamp("two", &outside);
    assert!(logs.iter().all(|log| inside.iter().all(|name| !keys_of(log, &old).contains(&lab.key(name)))));
}

#[test]
fn a_canary_waits_for_a_replica_that_is_behind_and_is_rolled_back_for_its_failures_by_the_next_leader() {
    let trio @ Trio { lab, proxy, .. } = &Trio::start(json!({"stamp": "one"}));
    let sound = [trio.add(0, 0..50, "in", 2, json!({})), trio.add(1, 0..50, "in", 2, json!({}))].concat();
    let fragile = trio.add(2, 0..50, "fragile", 1, json!({"fragile": true}));
    lab.wait_stamp("one", &fragile);
    let old = active(&lab.pintle.get(PARCELS));
    lab.start_canary(json!({"stamp": "two"}));
    lab.wait_stamp("two", &fragile);
    let stale = proxy.on(|request| request.resource() == "plugins").hold_events();

    let steps = json!([{"percent": 50, "hold": "0s"}]);
    lab.edit(json!({"settings": {"stamp": "three", "trapsOnFragile": true}, "rollout": {"steps": steps}}));

    lab.pintle.wait_message(PARCELS, "RollingOut", "starts once");
    // The replica that is behind must not be the one to take over.
    let election = proxy
        .on(|request| request.is("update", "leases") && !request.path.contains("-shard-"))
        .drop_request();
    assert!(trio.replicas[0].stop().success());
    trio.replicas[1].log.wait_message("leading");
    drop((stale, election));

    let plugin = lab.pintle.wait_message(PARCELS, "RolledBack", "it failed on 1 of its 5 objects");
    assert_eq!(active(&plugin), old);
    assert!(plugin["status"]["candidate"]["figures"]["failures"].as_u64() > Some(0), "{plugin}");
    lab.wait_stamp("one", &[sound, fragile].concat());
}

#[test]
fn objects_that_failed_before_a_canary_stay_excused_when_their_shard_moves() {
    let trio @ Trio { lab, replicas, .. } = &Trio::start(json!({"stamp": "one"}));
    let sound = trio.add_to_each(0..50, "in", 1);
    let broken =
        [0, 2].map(|replica| trio.add(replica, 0..50, "broken", 1, json!({"broken": true})).remove(0));
    lab.pintle.wait_for(PARCELS, |plugin| plugin["status"]["failing"]["count"] == 2);

    let new = lab.start_canary(json!({"stamp": "two"}));
    lab.pintle.wait_for(PARCELS, |plugin| plugin["status"]["candidate"]["failedBefore"] == 2);
    lab.wait_stamp("two", &sound);
    trio.change_leader();
    // With backoff, that many take longer than failures must last in order to count.
    eventually("the moved one has failed for a while", || {
        let failed = |replica: &Host| {
            passes(&replica.log).into_iter().filter(|(key, _)| *key == lab.key(&broken[0])).count()
        };
        replicas[1..].iter().map(failed).sum::<usize>() >= 11
    });

    lab.end_hold();
    assert_eq!(active(&lab.pintle.wait_running(PARCELS)), new);
}

#[test]
fn a_preview_covers_every_shard_and_is_made_again_by_the_next_leader() {
    let trio @ Trio { lab, replicas, .. } = &Trio::start(json!({"stamp": "one"}));
    let names = trio.add_to_each(0..100, "p", 2);
    lab.wait_stamp("one", &names);

    lab.edit(json!({"settings": {"stamp": "two"}, "rollout": {"preview": true}}));
    let first = lab.pintle.wait_message(PARCELS, "AwaitingApproval", "6 passes: 0 to create, 6 to change");
    let seventh = trio.add(0, 0..100, "late", 1, json!({}));
    lab.wait_stamp("one", &seventh);
    trio.change_leader();
    lab.pintle.wait_message(PARCELS, "AwaitingApproval", "7 passes: 0 to create, 7 to change");
    assert!(replicas.iter().all(|replica| keys_of(&replica.log, &candidate(&first)).is_empty()));

    lab.about_plugin("approve", &[]).success();
    lab.wait_stamp("two", &[names, seventh].concat());
}

#[test]
fn a_shadow_is_divided_too_and_its_counts_are_summed() {
    let trio @ Trio { lab, .. } = &Trio::start(json!({"stamp": "one"}));
    lab.wait_stamp("one", &trio.add_to_each(0..100, "p", 2));
    lab.edit(json!({"shadow": true}));
    lab.pintle.wait_for(PARCELS, |plugin| plugin["status"]["shadow"]["agreeing"] == 6);
}

fn add_guarded(lab: &Lab, name: &str) {
    lab.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}));
    lab.wait_for(SECRET, name, |secret| secret["metadata"]["finalizers"] == json!([GUARD]));
}

#[test]
fn a_guard_follows_its_shard_and_is_released_only_once_no_replica_runs_it() {
    let trio @ Trio { lab, replicas, proxy } = &Trio::start(json!({"stamp": "one", "guards": [GUARD]}));
    let secrets = replicas.each_ref().map(|replica| name_on(replica, lab, "s", SHARDS));
    secrets.iter().for_each(|name| add_guarded(lab, name));
    let guarded = proxy.requests(|request| request.is("patch", "secrets"));
    assert_eq!(guarded.iter().map(Request::name).collect::<BTreeSet<_>>(), [Some(&*secrets[2])].into());
    let user = trio.add(0, 0..100, "user", 1, json!({"secret": secrets[2]}));
    lab.wait_stamp("one", &user);
    lab.delete(SECRET, &secrets[2]);
    add_guarded(lab, &name_on(&replicas[2], lab, "probe", SHARDS));
    lab.get(SECRET, &secrets[2]);
    lab.delete(PARCEL, &user[0]);
    lab.wait_gone(SECRET, &secrets[2]);

    let stale = proxy.on(|request| request.resource() == "plugins").hold_events();
    lab.edit(json!({"settings": {"guards": null}}));
    lab.pintle.wait_message(PARCELS, "Loading", "waiting for replica");
    let late = name_on(&replicas[2], lab, "late", SHARDS);
    add_guarded(lab, &late);
    assert!(replicas[0].stop().success());
    stale.release();

    lab.pintle.wait_for(PARCELS, |plugin| plugin["status"]["guards"].is_null());
    assert!(lab.list(SECRET).iter().all(|secret| secret["metadata"]["finalizers"].is_null()));
}

#[test]
fn a_deleted_plugin_stays_until_every_replica_has_stopped_and_leaves_no_finalizer() {
    let Trio { lab, replicas, proxy } = &Trio::start(json!({"stamp": "one", "guards": [GUARD]}));
    let (plugin, stale) =
        (lab.pintle.name(PARCELS), proxy.on(|request| request.resource() == "plugins").hold_events());

    lab.pintle.cluster.delete(PLUGIN, &plugin);

    lab.pintle.wait_message(PARCELS, "Loading", "waiting for replica");
    add_guarded(lab, &name_on(&replicas[2], lab, "late", SHARDS));
    stale.release();
    lab.pintle.cluster.wait_gone(PLUGIN, &plugin);
    assert!(lab.list(SECRET).iter().all(|secret| secret["metadata"]["finalizers"].is_null()));
}

#[test]
fn a_replica_that_cannot_load_a_revision_goes_on_with_the_last_and_is_named() {
    let lab = Lab::new();
    lab.install(json!({"stamp": "one"}));
    lab.edit(json!({"sharding": "key"}));
    // It has a plugin folder of its own, which will lack the next file.
    let elsewhere = Installation::on(lab.pintle.cluster);
    elsewhere.add_file(lab.pintle.dir().join("rollout.wasm"));
    let apart = Host::on(lab.pintle.cluster).namespace(lab.name()).arg("--allow-unsigned");
    let apart = apart.arg("--selector").arg(lab.pintle.selector()).arg("--plugin-dir").arg(elsewhere.dir());
    let cache = pintle_tests::temp_dir();
    let leader = start_leader(&replica(lab.host(), 2));
    let apart = replica(apart.cache_dir(cache.path().join("cache")), 2).start();
    wait_balanced(&lab.pintle, PARCELS, &[&leader, &apart], 2);
    // An empty custom section gives the same code another digest.
    let next = [std::fs::read(lab.pintle.dir().join("rollout.wasm")).unwrap(), vec![0, 2, 1, b'y']].concat();
    lab.pintle.write_file("next.wasm", &next);

    let rollout = json!({"steps": [{"percent": 50, "hold": "0s"}]});
    lab.edit(json!({"source": {"file": "next.wasm"}, "settings": {"stamp": "two"}, "rollout": rollout}));

    assert_eq!(lab.pintle.wait_message(PARCELS, "Degraded", "on replica")["status"]["candidate"]["step"], 1);
    lab.edit(json!({"rollout": null}));
    assert!(lab.pintle.wait_message(PARCELS, "Degraded", "on replica")["status"]["candidate"].is_null());
    let name = [name_on(&apart, &lab, "p", 2)];
    lab.add(&name[0], json!({}));
    lab.wait_stamp("one", &name);
    elsewhere.write_file("next.wasm", &next);
    lab.wait_stamp("two", &name);
    lab.pintle.wait_running(PARCELS);
}

#[test]
fn objects_that_failed_before_are_excused_though_their_replica_stops_before_it_has_followed_the_step() {
    let trio @ Trio { lab, replicas, proxy } = &Trio::start(json!({"stamp": "one"}));
    let sound = trio.add_to_each(0..50, "in", 1);
    let broken = trio.add(2, 0..50, "broken", 1, json!({"broken": true})).remove(0);
    lab.pintle.wait_for(PARCELS, |plugin| plugin["status"]["failing"]["count"] == 1);
    let is_excuse = |request: &Request| String::from_utf8_lossy(&request.body).contains(r#"excused\":1"#);
    let _lost = proxy.on(is_excuse).drop_request();

    let new = lab.start_canary(json!({"stamp": "two"}));
    assert!(replicas[2].stop().success());

    lab.wait_stamp("two", &sound);
    eventually("it has failed for a while", || {
        replicas[..2].iter().map(|replica| passes_over(replica, &lab.key(&broken))).sum::<usize>() >= 11
    });
    lab.end_hold();
    let is_over =
        |plugin: &Value| plugin["status"]["candidate"].is_null() || plugin["status"]["rolledBack"].is_array();
    assert_eq!(active(&lab.pintle.wait_for(PARCELS, is_over)), new);
}
