//! `--leader-elect`: who writes, and how that passes from one replica to another.

use std::time::{Duration, Instant};

use http::StatusCode;
use pintle_tests::installation::PLUGIN;
use pintle_tests::{
    Cluster, Finish, Host, HostBuilder, Proxy, Reply, Request, Swappable, eventually, fixture, json, pintle,
};
use rustix::process::Signal;

use super::receiver::Receiver;
use super::stage::{
    CONFIG_MAP, ENDLESS_LEASE, LEASE, SHORT_LEASE, Stage, changes_objects, errand, identity, run_errand,
    wait_done,
};

#[track_caller]
fn assert_exits_saying(replica: &Host, phrase: &str) {
    assert_eq!(replica.wait_exit().code(), Some(1));
    let last = replica.log.wait_message("exiting");
    assert!(last["error"].as_str().is_some_and(|error| error.contains(phrase)), "{last}");
}

fn stage_with_outside() -> (Stage, Receiver) {
    let (stage, outside) = (Stage::new(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    (stage, outside)
}

#[test]
fn sigterm_finishes_the_pass_under_way_and_only_then_hands_over() {
    let (stage, outside) = stage_with_outside();
    let leader = stage.start_leader(&stage.replica(ENDLESS_LEASE));
    let standby = stage.start_standby(&stage.replica(ENDLESS_LEASE));
    outside.hold();
    stage.lab.create(errand("slow", json!({"do": "call", "url": outside.url})));
    outside.wait_posts(1);

    leader.sigterm();
    eventually("the leader is no longer ready", || leader.get("/readyz").status == 503);
    assert_eq!(leader.get("/healthz").status, 200);
    let before = stage.lease(&leader)["spec"].take();
    assert_eq!((&before["holderIdentity"], &before["leaseTransitions"]), (&identity(&leader), &json!(0)));
    leader.log.wait_message("plugin stopping");
    stage.lab.create(errand("late", json!({})));
    outside.answer(StatusCode::OK, "");

    assert!(leader.wait_exit().success());
    assert_eq!(leader.log.wait_pass(&stage.lab.key("slow"))["writes"], 1);
    assert_eq!(standby.log.wait_pass(&stage.lab.key("late"))["writes"], 1);
    assert_eq!(standby.log.wait_pass(&stage.lab.key("slow"))["writes"], 0);
    assert_eq!(outside.posts().len(), 1);
    let after = stage.lease(&standby)["spec"].take();
    assert_eq!((&after["holderIdentity"], &after["leaseTransitions"]), (&identity(&standby), &json!(1)));
    assert_eq!(after["leaseDurationSeconds"], 3600);
    assert_ne!(after["acquireTime"], before["acquireTime"]);
}

#[test]
fn a_new_leader_sees_the_old_ones_last_write_though_its_watch_lags() {
    let (stage, outside) = stage_with_outside();
    let proxy = Proxy::start(stage.cluster);
    outside.hold();
    stage.lab.create(errand("once", json!({"do": "call", "url": outside.url})));
    let leader = stage.start_leader(&stage.replica(ENDLESS_LEASE));
    let standby = stage.start_standby(&stage.replica(ENDLESS_LEASE).proxy(&proxy));
    let _lag = proxy.on(|request| request.resource() == "configmaps").hold_events();
    outside.answer(StatusCode::OK, "");
    wait_done(&stage.lab, "once");

    assert!(leader.stop().success());

    assert_eq!(standby.log.wait_pass(&stage.lab.key("once"))["writes"], 0);
    assert_eq!(outside.posts().len(), 1);
}

#[test]
fn a_leader_that_follows_a_graceful_stop_lists_nothing() {
    let stage = Stage::new();
    let proxy = Proxy::start(stage.cluster);
    let leader = stage.start_leader(&stage.replica(ENDLESS_LEASE));
    let standby = stage.start_standby(&stage.replica(ENDLESS_LEASE).proxy(&proxy));
    run_errand(&stage.lab, "before");
    proxy.forget_requests();

    assert!(leader.stop().success());
    run_errand(&stage.lab, "after");

    assert_eq!(standby.log.wait_pass(&stage.lab.key("before"))["writes"], 0);
    let lists = proxy.requests(|request| request.is_list());
    assert!(lists.is_empty(), "{lists:#?}");
}

#[test]
fn a_new_leader_begins_with_the_latest_change() {
    let stage = Stage::new();
    stage.edit("errands", json!({"limits": {"concurrency": 1}}));
    let leader = stage.start_leader(&stage.replica(ENDLESS_LEASE));
    let standby = stage.start_standby(&stage.replica(ENDLESS_LEASE));
    ["a", "b", "c"].into_iter().for_each(|name| run_errand(&stage.lab, name));
    stage.lab.patch(CONFIG_MAP, "b", json!({"data": {"want": "that"}}));
    wait_done(&stage.lab, "b");

    assert!(leader.stop().success());

    let keys = ["b", "c", "a"].map(|name| stage.lab.key(name));
    keys.iter().for_each(|key| drop(standby.log.wait_pass(key)));
    let passes = standby.log.lines().into_iter().filter(|line| line["message"] == "pass done");
    assert_eq!(passes.map(|line| line["key"].clone()).take(3).collect::<Vec<_>>(), keys);
}

#[test]
fn a_killed_leader_is_replaced_once_its_lease_has_run_out() {
    let stage = Stage::new();
    let (old_route, new_route) = (Proxy::start(stage.cluster), Proxy::start(stage.cluster));
    let leader = stage.start_leader(&stage.replica(SHORT_LEASE).proxy(&old_route));
    // It goes by the duration in the Lease, not by its own.
    let standby = stage.start_standby(&stage.replica(ENDLESS_LEASE).proxy(&new_route));
    let renewals =
        || old_route.requests(|request| request.is("update", "leases") && request.status() == Some(200));
    eventually("the Lease is renewed", || renewals().len() >= 2);

    leader.kill();
    run_errand(&stage.lab, "orphan");

    let taken = new_route.wait_request("the take-over", |request| request.is("update", "leases"));
    let silence = taken.arrived - renewals().last().unwrap().arrived;
    assert!(silence >= Duration::from_secs(12), "taken after {silence:?}");
    assert_eq!(stage.lease(&standby)["spec"]["holderIdentity"], identity(&standby));
}

#[test]
fn a_leader_cut_off_from_its_lease_in_mid_pass_stops_writing_before_the_take_over() {
    let (stage, outside) = stage_with_outside();
    let (old_route, new_route) = (Proxy::start(stage.cluster), Proxy::start(stage.cluster));
    let leader = stage.start_leader(&stage.replica(SHORT_LEASE).proxy(&old_route));
    let standby = stage.start_standby(&stage.replica(ENDLESS_LEASE).proxy(&new_route));
    stage.lab.create(errand("busy", json!({"do": "churn", "url": outside.url})));
    let old_pass = outside.wait_posts(2).remove(0).path;

    // Everything else still gets through, so only the leader itself can stop its writes.
    let cut = old_route.on(|request| request.resource() == "leases").drop_request();
    let cut_at = cut.wait_hit().arrived;

    assert_exits_saying(&leader, "could not be renewed");
    standby.log.wait_message("leading");
    outside.answer(StatusCode::OK, "stop");
    wait_done(&stage.lab, "busy");
    let taken = new_route.wait_request("the take-over", |request| request.is("update", "leases")).arrived;
    let last_write = old_route.requests(changes_objects).last().unwrap().arrived;
    let last_call = outside.posts().iter().rfind(|post| post.path == old_pass).unwrap().arrived;
    for last in [last_write, last_call] {
        assert!(cut_at < last, "one failed renewal is no reason to stop");
        assert!(last < taken, "{:?} after the take-over", last - taken);
    }
}

#[test]
fn a_leader_that_was_frozen_in_mid_pass_writes_nothing_when_it_thaws() {
    let (stage, outside) = stage_with_outside();
    let proxy = Proxy::start(stage.cluster);
    let leader = stage.start_leader(&stage.replica(SHORT_LEASE).proxy(&proxy));
    let standby = stage.start_standby(&stage.replica(ENDLESS_LEASE));
    outside.hold();
    stage.lab.create(errand("busy", json!({"do": "churn", "url": outside.url})));
    let old_pass = outside.wait_posts(1).remove(0).path;

    leader.freeze();
    // Its pass will find this reply waiting, and go straight on to a write and another call.
    outside.answer(StatusCode::OK, "");
    standby.log.wait_message("leading");
    let thawed = Instant::now();
    leader.signal(Signal::CONT);

    assert_exits_saying(&leader, "lost the Lease");
    outside.answer(StatusCode::OK, "stop");
    wait_done(&stage.lab, "busy");
    let late = proxy.requests(|request| changes_objects(request) && request.arrived > thawed);
    assert!(late.is_empty(), "{late:#?}");
    assert_eq!(outside.posts().iter().filter(|post| post.path == old_pass).count(), 1);
    assert_eq!(stage.lease(&standby)["spec"]["holderIdentity"], identity(&standby));
}

#[test]
fn a_leader_outlasts_a_failed_renewal_and_a_deleted_lease_but_not_another_holder() {
    let stage = Stage::new();
    let proxy = Proxy::start(stage.cluster);
    let leader = stage.start_leader(&stage.replica(SHORT_LEASE).proxy(&proxy));
    let (leases, lease) = (stage.cluster.namespace("default"), stage.lease(&leader));
    let name = lease["metadata"]["name"].as_str().unwrap();

    let hiccup = proxy.on(|request| request.is("update", "leases")).once().answer(Reply::error(500));
    let failed = hiccup.wait_hit().arrived;
    let is_renewal = |request: &Request| request.is("update", "leases") && request.status() == Some(200);
    proxy.wait_request("the next renewal", |request| is_renewal(request) && request.arrived > failed);
    leases.delete(LEASE, name);
    leases.wait_for(LEASE, name, |lease| lease["spec"]["holderIdentity"] == identity(&leader));
    run_errand(&stage.lab, "still-led");

    leases.patch(LEASE, name, json!({"spec": {"holderIdentity": "someone-else"}}));
    assert_exits_saying(&leader, "another replica holds it");
    assert_eq!(leases.get(LEASE, name)["spec"]["holderIdentity"], "someone-else");
}

#[test]
fn a_standby_that_stops_leaves_the_lease_alone() {
    let stage = Stage::new();
    let leader = stage.start_leader(&stage.replica(ENDLESS_LEASE));
    let standby = stage.start_standby(&stage.replica(ENDLESS_LEASE));
    let before = stage.lease(&leader);

    assert!(standby.stop().success());

    assert_eq!(stage.lease(&leader), before);
}

#[test]
fn hosts_with_different_selectors_each_run_their_own_plugins_under_their_own_lease() {
    let stages = [Stage::new(), Stage::new()];
    let [first, second] = stages.each_ref().map(|stage| stage.start_leader(&stage.replica(ENDLESS_LEASE)));
    assert_ne!(stages[0].lease(&first)["metadata"]["name"], stages[1].lease(&second)["metadata"]["name"]);
    for (own, other, host) in [(&stages[0], &stages[1], &first), (&stages[1], &stages[0], &second)] {
        run_errand(&own.lab, "mine");
        host.log.wait_pass(&own.lab.key("mine"));
        assert!(!host.log.text().contains(&other.name("errands")));
    }

    // Relabelling moves a Plugin from one host to the other.
    let (moved, labels) = (stages[0].name("errands"), stages[1].get("errands")["metadata"]["labels"].take());
    stages[0].cluster.patch(PLUGIN, &moved, json!({"metadata": {"labels": labels}}));
    assert_eq!(first.log.wait_message("plugin stopped")["plugin"], moved);
    stages[0].lab.patch(CONFIG_MAP, "mine", json!({"data": {"want": "more"}}));
    wait_done(&stages[0].lab, "mine");
    second.log.wait("the moved plugin writes", |line| line["plugin"] == moved && line["writes"] == 1);
}

#[test]
fn plugin_files_run_only_on_the_leader_too() {
    let lab = Cluster::shared().fresh_namespace();
    let replica = Host::on(Cluster::shared()).namespace(lab.name()).file(fixture("operating"));
    let replica =
        replica.arg("--leader-elect").arg("--lease-duration=1h").arg("--lease-name").arg(lab.name());
    let leader = replica.start();
    leader.log.wait_message("leading");
    let standby = replica.start();
    run_errand(&lab, "first");
    assert_eq!(standby.log.count_message("pass done"), 0);

    assert!(leader.stop().success());

    run_errand(&lab, "second");
}

#[test]
fn a_lease_that_cannot_be_used_is_an_error_that_says_why() {
    let cluster = Cluster::shared();
    let replica = Host::on(cluster).file(fixture("operating")).arg("--leader-elect");
    let fails = |replica: HostBuilder, phrases: &[&str]| replica.command().finish().failure(phrases);

    fails(replica.clone().arg("--lease-duration=1s"), &["--lease-duration", "2s"]);
    fails(replica.clone().arg("--lease-name=a/b"), &["--lease-name"]);
    let reader = json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "list", "watch"]}]);
    fails(
        replica.kubeconfig(cluster.account_with_rules(reader)),
        &["the Lease default/pintle", "cannot create"],
    );

    let mut kubeconfig = cluster.kubeconfig().to_json();
    kubeconfig["contexts"][0]["context"]["namespace"] = "never-made".into();
    let file = Swappable::new("kubeconfig", kubeconfig.to_string());
    let mut command = pintle();
    command.args(["run", "--leader-elect", "--listen=127.0.0.1:0", "--namespace=never-made"]);
    command.arg(fixture("operating")).arg("--kubeconfig").arg(file.path());
    command.finish().failure(&["the Lease never-made/pintle", "not found"]);
}
