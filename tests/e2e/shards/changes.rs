//! Changes to `--shards` and to the spec, which no two replicas see at the same moment.

use http::StatusCode;
use pintle_tests::{Cluster, Finish, Proxy, Request, fixture};

use super::*;
use crate::operating::receiver::Receiver;
use crate::operating::stage::{
    LEASE, SHORT_LEASE, changes_objects, errand, run_errand, wait_done, wait_ready,
};

fn shard_leases(stage: &Stage, replica: &Host) -> Vec<String> {
    let prefix = format!("{}-shard-", stage.lease(replica)["metadata"]["name"].as_str().unwrap());
    let leases = stage.cluster.namespace("default").list(LEASE);
    leases
        .iter()
        .filter_map(|lease| Some(lease["metadata"]["name"].as_str()?.strip_prefix(&prefix)?.into()))
        .collect()
}

/// Starts a pass on `replica` that lasts until `outside` answers, and returns its object's name.
fn occupy(stage: &Stage, outside: &Receiver, replica: &Host, count: u32) -> String {
    let name = name_on(replica, &stage.lab, "slow", count);
    outside.hold();
    stage.lab.create(errand(&name, json!({"do": "call", "url": outside.url})));
    outside.wait_posts(1);
    name
}

#[test]
fn replicas_follow_the_leaders_number_of_shards_and_a_new_number_waits_for_every_old_shard() {
    let (stage, outside) = (sharded_stage(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    let (old, new) = (start_leader(&replica(stage.host(), 2)), replica(stage.host(), 3).start());
    wait_balanced(&stage, "errands", &[&old, &new], 2);
    let (slow, busy) = (occupy(&stage, &outside, &new, 2), owned(&new).pop_first().unwrap());

    assert!(old.stop().success());

    new.log.wait_message("leading");
    eventually("only the busy shard is left", || shard_leases(&stage, &new) == [format!("{busy}-of-2")]);
    stage.edit("errands", json!({"logLevel": "debug"}));
    stage.wait_message("errands", "Loading", "to take 3 of the 3 shards");
    assert_eq!(shard_leases(&stage, &new).len(), 1);
    outside.answer(StatusCode::OK, "");
    wait_done(&stage.lab, &slow);
    wait_balanced(&stage, "errands", &[&new], 3);
    assert_eq!(shard_leases(&stage, &new), ["0-of-3", "1-of-3", "2-of-3"]);
    (0..3).for_each(|shard| {
        run_errand(&stage.lab, &names_in(&stage.lab, "e", [shard].into(), 3).next().unwrap())
    });
    assert_eq!(outside.posts().len(), 1);
}

#[test]
fn a_leader_without_shards_waits_until_a_replica_that_cannot_hear_of_it_has_stopped_writing() {
    let (stage, outside) = (sharded_stage(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    let (deaf_route, plain_route) = (Proxy::start(stage.cluster), Proxy::start(stage.cluster));
    let sharding = stage.replica(SHORT_LEASE).arg("--shards=2");
    let (old, deaf) = (start_leader(&sharding), sharding.clone().proxy(&deaf_route).start());
    wait_balanced(&stage, "errands", &[&old, &deaf], 2);
    let plain = stage.replica(ENDLESS_LEASE).proxy(&plain_route).start();
    wait_ready(&plain);
    let busy = name_on(&deaf, &stage.lab, "busy", 2);
    stage.lab.create(errand(&busy, json!({"do": "churn", "url": outside.url})));
    outside.wait_posts(2);
    // It can still renew its shard.
    let election = stage.lease(&old)["metadata"]["name"].take();
    let _cut = deaf_route.on(move |request| request.name() == election.as_str()).drop_request();
    let _stale = deaf_route.on(|request| request.resource() == "plugins").hold_events();

    assert!(old.stop().success());

    plain.log.wait_message("leading");
    deaf.log.wait_message("lost a shard");
    let first = plain_route.wait_request("its first write", changes_objects).arrived;
    assert!(deaf_route.requests(changes_objects).last().unwrap().arrived < first);
    outside.answer(StatusCode::OK, "stop");
    wait_done(&stage.lab, &busy);
    stage.wait_for("errands", |plugin| plugin["status"]["sharding"].is_null());
    let status = crate::rollouts::lab::command(stage.cluster, "status").arg(stage.name("errands")).finish();
    assert!(status.success().contains("none, since the leader has no --shards"));
}

#[test]
fn a_change_of_sharding_waits_for_a_replica_that_has_not_seen_it_and_for_its_pass() {
    let (stage, outside) = (sharded_stage(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    let (proxy, builder) = (Proxy::start(stage.cluster), replica(stage.host(), 2));
    let (leader, other) = (start_leader(&builder), builder.clone().proxy(&proxy).start());
    wait_balanced(&stage, "errands", &[&leader, &other], 2);
    let slow = occupy(&stage, &outside, &other, 2);
    let stale = proxy.on(|request| request.resource() == "plugins").hold_events();

    stage.edit("errands", json!({"sharding": null}));

    stage.wait_message("errands", "Loading", "waiting for replica");
    stale.release();
    stage.wait_message("errands", "Loading", "to end its passes");
    assert_eq!(passes_over(&leader, &stage.lab.key(&slow)), 0);
    outside.answer(StatusCode::OK, "");
    assert!(stage.wait_running("errands")["status"]["sharding"].is_null());
    assert_eq!(leader.log.wait_pass(&stage.lab.key(&slow))["writes"], 0);
    assert_eq!(outside.posts().len(), 1);

    stage.edit("errands", json!({"sharding": "key"}));
    assert_eq!(stage.wait_running("errands")["status"]["sharding"]["by"], "key");
    let again = name_on(&other, &stage.lab, "again", 2);
    stage.lab.create(errand(&again, json!({})));
    assert_eq!(other.log.wait_pass(&stage.lab.key(&again))["writes"], 1);
}

#[test]
fn a_plugin_is_running_only_once_every_replica_has_left_the_old_limits() {
    let stage = sharded_stage();
    let (proxy, builder) = (Proxy::start(stage.cluster), replica(stage.host(), 2));
    let (leader, other) = (start_leader(&builder), builder.clone().proxy(&proxy).start());
    wait_balanced(&stage, "errands", &[&leader, &other], 2);
    let slow = proxy.on(|request| request.resource().ends_with("reviews")).hold_request();

    stage.edit("errands", json!({"limits": {"timeout": "4m"}}));

    stage.wait_message("errands", "Loading", "to follow the spec");
    run_errand(&stage.lab, &name_on(&other, &stage.lab, "meanwhile", 2));
    slow.release();
    stage.wait_running("errands");
}

#[test]
fn a_plugin_is_suspended_only_once_every_replicas_passes_have_ended() {
    let (stage, outside) = (sharded_stage(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    let builder = replica(stage.host(), 2);
    let (leader, other) = (start_leader(&builder), builder.start());
    wait_balanced(&stage, "errands", &[&leader, &other], 2);
    occupy(&stage, &outside, &other, 2);

    stage.edit("errands", json!({"suspend": true}));

    stage.wait_message("errands", "Loading", "to end its passes");
    outside.answer(StatusCode::OK, "");
    stage.wait_reason("errands", "Suspended");
    let waiting = name_on(&other, &stage.lab, "waiting", 2);
    stage.lab.create(errand(&waiting, json!({})));
    eventually("it is queued", || Scrape::of(&other).value("pintle_queue_depth", &[]) >= 1.0);
    assert_eq!(passes_over(&other, &stage.lab.key(&waiting)), 0);
    stage.edit("errands", json!({"suspend": false}));
    wait_done(&stage.lab, &waiting);
}

#[test]
fn without_the_flag_a_host_touches_no_other_lease_and_the_leader_has_every_key() {
    let stage = sharded_stage();
    let proxy = Proxy::start(stage.cluster);
    let leader = stage.start_leader(&stage.replica(ENDLESS_LEASE).proxy(&proxy));
    (0..4).for_each(|number| run_errand(&stage.lab, &format!("e{number}")));

    assert!(stage.get("errands")["status"]["sharding"].is_null());
    assert_eq!(proxy.count(|request| request.resource() == "leases" && Request::is_write(request)), 1);
    assert!(!leader.get("/metrics").body.contains("pintle_shard"));
}

#[test]
fn shards_that_cannot_work_are_an_error_that_says_why() {
    let cluster = Cluster::shared();
    let fails = |replica: HostBuilder, phrases: &[&str]| replica.command().finish().failure(phrases);
    let pintle = Installation::on(cluster);
    let elected = || pintle.host().arg("--leader-elect");

    fails(pintle.host().arg("--shards=4"), &["--shards needs --leader-elect"]);
    for count in ["0", "1025", "four"] {
        fails(elected().arg("--shards").arg(count), &["--shards", count]);
    }
    fails(
        Host::on(cluster).arg("--leader-elect").arg("--shards=4").file(fixture("operating")),
        &["--shards", "not files"],
    );
    fails(elected().arg("--shards=4").arg("--lease-name").arg("n".repeat(250)), &["--lease-name", "shard"]);
    let own =
        json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "update"]}]);
    fails(
        elected().arg("--shards=4").kubeconfig(cluster.account_with_rules(own)),
        &["--shards needs", "leases"],
    );
}
