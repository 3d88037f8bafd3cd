//! How shards get from one replica to another.

use http::StatusCode;
use pintle_tests::{Proxy, Request};

use super::*;
use crate::operating::receiver::Receiver;
use crate::operating::stage::{CONFIG_MAP, LEASE, errand, run_errand, wait_done, wait_ready};
use crate::operator::{controller, with};
use crate::plugins::rig::{self, ERRAND, Rig};

#[test]
fn a_fourth_replica_takes_a_quarter_of_the_shards_and_nothing_is_listed() {
    let stage = sharded_stage();
    let (proxy, late_proxy) = (Proxy::start(stage.cluster), Proxy::start(stage.cluster));
    let builder = replica(stage.host(), 16).proxy(&proxy);
    let three = [start_leader(&builder), builder.start(), builder.start()];
    wait_balanced(&stage, "errands", &three.each_ref(), 16);
    let names: Vec<_> =
        (0..16).map(|shard| names_in(&stage.lab, "e", [shard].into(), 16).next().unwrap()).collect();
    names.iter().for_each(|name| run_errand(&stage.lab, name));
    let (before, logs) =
        (three.each_ref().map(owned), three.each_ref().map(|replica| replica.log.since_now()));
    proxy.forget_requests();

    // It has made its own first lists before the others hear that it wants shards.
    let is_offer =
        |request: &Request| String::from_utf8_lossy(&request.body).contains(r#"wantsShards\":true"#);
    let offer = late_proxy.on(is_offer).hold_request();
    let fourth = builder.clone().proxy(&late_proxy).start();
    wait_ready(&fourth);
    offer.wait_hit();
    late_proxy.forget_requests();
    offer.release();

    wait_balanced(&stage, "errands", &[&three[0], &three[1], &three[2], &fourth], 16);
    assert!(three.iter().zip(&before).all(|(replica, before)| owned(replica).is_subset(before)));
    assert_eq!(logs.iter().map(|log| log.count_message("released a shard")).sum::<usize>(), 4);
    assert_eq!(fourth.log.count_message("took a shard"), 4);
    for (shard, name) in (0..).zip(&names) {
        stage.lab.patch(CONFIG_MAP, name, json!({"data": {"want": "more"}}));
        wait_done(&stage.lab, name);
        let owner = three.iter().chain([&fourth]).find(|replica| owned(replica).contains(&shard)).unwrap();
        owner.log.wait("its owner writes", |line| line["key"] == stage.lab.key(name) && line["writes"] == 1);
        assert_eq!(passes_over(&fourth, &stage.lab.key(name)) > 0, owner.id() == fourth.id());
    }
    let lists = [proxy.requests(Request::is_list), late_proxy.requests(Request::is_list)].concat();
    assert!(lists.is_empty(), "{lists:#?}");
}

#[test]
fn a_shard_moves_once_its_pass_has_ended_and_an_edit_made_meanwhile_goes_before_the_revisits() {
    let (stage, outside) = (sharded_stage(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    stage.edit("errands", json!({"limits": {"concurrency": 1}}));
    let builder = replica(stage.host(), 4);
    let (staying, leaving) = (start_leader(&builder), builder.start());
    wait_balanced(&stage, "errands", &[&staying, &leaving], 4);
    let [busy, idle] = Vec::from_iter(owned(&leaving))[..] else { panic!("it has two shards") };
    let names = |prefix| names_in(&stage.lab, prefix, [busy].into(), 4);
    let (slow, edited) = (names("slow").next().unwrap(), names("z").next().unwrap());
    names("a").take(20).for_each(|name| _ = stage.lab.create(errand(&name, json!({"got": "this"}))));
    outside.hold();
    stage.lab.create(errand(&slow, json!({"do": "call", "url": outside.url})));
    outside.wait_posts(1);

    leaving.sigterm();
    eventually("the idle shard has moved", || owned(&staying).contains(&idle));
    stage.lab.create(errand(&edited, json!({})));
    run_errand(&stage.lab, &names_in(&stage.lab, "probe", [idle].into(), 4).next().unwrap());
    assert!(!owned(&staying).contains(&busy));
    let since = staying.log.since_now();
    outside.answer(StatusCode::OK, "");

    assert!(leaving.wait_exit().success());
    assert_eq!(leaving.log.wait_pass(&stage.lab.key(&slow))["writes"], 1);
    assert_eq!(since.wait_pass(&stage.lab.key(&slow))["writes"], 0);
    assert_eq!(outside.posts().len(), 1);
    let first = since.wait("the first write", |line| line["writes"] == 1);
    assert_eq!(first["key"], stage.lab.key(&edited));
    let earlier = since.lines().into_iter().take_while(|line| *line != first);
    assert!(earlier.filter(|line| line["message"] == "pass done").count() < 5, "{}", since.text());
}

#[test]
fn a_shards_new_owner_sees_the_last_ones_write_though_its_watch_lags_and_goes_on_with_its_other_shards() {
    let (stage, outside) = (sharded_stage(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    let (proxy, builder) = (Proxy::start(stage.cluster), replica(stage.host(), 2));
    let (staying, leaving) = (start_leader(&builder.clone().proxy(&proxy)), builder.start());
    wait_balanced(&stage, "errands", &[&staying, &leaving], 2);
    let (once, other) = (name_on(&leaving, &stage.lab, "once", 2), name_on(&staying, &stage.lab, "other", 2));
    outside.hold();
    stage.lab.create(errand(&once, json!({"do": "call", "url": outside.url})));
    run_errand(&stage.lab, &other);
    let lag = proxy.on(|request| request.resource() == "configmaps").hold_events();
    let list = proxy.on(|request| request.is("list", "configmaps")).hold_request();
    outside.answer(StatusCode::OK, "");
    wait_done(&stage.lab, &once);

    assert!(leaving.stop().success());

    list.wait_hit();
    stage.edit("errands", json!({"logLevel": "debug"}));
    stage.wait_message("errands", "Loading", "to catch up with a shard's last owner");
    assert_eq!(passes_over(&staying, &stage.lab.key(&once)), 0);
    lag.release();
    assert_eq!(staying.log.wait_pass(&stage.lab.key(&once))["writes"], 0);
    assert_eq!(outside.posts().len(), 1);
    // The list is still held, and holds up no read.
    stage.lab.patch(CONFIG_MAP, &other, json!({"data": {"want": "more"}}));
    wait_done(&stage.lab, &other);
}

#[test]
fn losing_a_shard_ends_its_pass_and_stops_nothing_else() {
    let (stage, outside) = (sharded_stage(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    let host = start_leader(&replica(stage.host(), 2));
    wait_balanced(&stage, "errands", &[&host], 2);
    let [lost, kept] = [0, 1].map(|shard| names_in(&stage.lab, "e", [shard].into(), 2).next().unwrap());
    stage.lab.create(errand(&lost, json!({"do": "churn", "url": outside.url})));
    outside.wait_posts(2);
    let lease = format!("{}-shard-0-of-2", stage.lease(&host)["metadata"]["name"].as_str().unwrap());
    let leases = stage.cluster.namespace("default");

    leases.patch(LEASE, &lease, json!({"spec": {"holderIdentity": "someone-else"}}));

    assert_eq!(host.log.wait_message("lost a shard")["shard"], 0);
    run_errand(&stage.lab, &kept);
    outside.answer(StatusCode::OK, "stop");
    stage.wait_message("errands", "Degraded", "waiting for replicas to take 1 of the 2 shards");
    assert!(stage.lab.get(CONFIG_MAP, &lost)["data"]["got"].is_null());
    assert_eq!(host.log.count_message("pass failed"), 0);
    assert_eq!(
        Scrape::of(&host).value("pintle_shard_moves_total", &[("shard", "0"), ("event", "lost")]),
        1.0
    );

    leases.patch(LEASE, &lease, json!({"spec": {"holderIdentity": ""}}));
    wait_done(&stage.lab, &lost);
    stage.wait_running("errands");
}

#[test]
fn a_namespace_and_two_controllers_of_one_key_stay_together_and_other_plugins_stay_on_the_leader() {
    let rig = Rig::new();
    let builder = replica(rig.host(), 2);
    let replicas = [start_leader(&builder), builder.start()];
    let in_shard = |wanted| {
        let mut labs = std::iter::repeat_with(|| rig.cluster.fresh_namespace());
        labs.find(|lab| shard(lab.name(), 2) == wanted).unwrap()
    };
    let labs = [0, 1].map(in_shard);
    let controllers = [controller("a", ERRAND), controller("b", ERRAND)];
    let changes = json!({
        "sharding": "namespace",
        "settings": {"manifest": {"controllers": controllers}},
        "permissions": {"namespaces": [labs[0].name(), labs[1].name()]},
    });
    rig.install("sharded", with(rig.spec(&[]), changes));
    assert!(rig.install("plain", rig.spec(&[]))["status"]["sharding"].is_null());
    wait_balanced(&rig, "sharded", &replicas.each_ref(), 2);

    for name in ["e0", "e1", "e2", "e3"] {
        for (shard, lab) in (0..).zip(&labs) {
            lab.create(rig::errand(name, json!({})));
            lab.wait_for(ERRAND, name, |errand| errand["status"] == json!({"a": "one", "b": "one"}));
            let other = replicas.iter().find(|replica| !owned(replica).contains(&shard)).unwrap();
            assert_eq!(passes_over(other, &lab.key(name)), 0);
        }
        rig::assert_served(&rig.lab, "one");
    }
    assert_eq!(
        replicas[1].log.count(|line| line["plugin"] == rig.name("plain") && line["key"].is_string()),
        0
    );
}

#[test]
fn a_deletion_that_was_still_in_the_last_owners_queue_gets_its_pass() {
    let (stage, outside) = (sharded_stage(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    stage.edit("errands", json!({"limits": {"concurrency": 1}}));
    let builder = replica(stage.host(), 2);
    let (staying, leaving) = (start_leader(&builder), builder.start());
    wait_balanced(&stage, "errands", &[&staying, &leaving], 2);
    let [gone, busy] = ["gone", "busy"].map(|prefix| name_on(&leaving, &stage.lab, prefix, 2));
    run_errand(&stage.lab, &gone);
    stage.lab.create(errand(&busy, json!({"do": "churn", "url": outside.url})));
    let calls = outside.wait_posts(1).len();
    stage.lab.delete(CONFIG_MAP, &gone);
    // Ten a second, so the deletion is older than any that a move could have delayed.
    outside.wait_posts(calls + 30);

    leaving.sigterm();
    leaving.log.wait_message("plugin stopping");
    outside.answer(StatusCode::OK, "stop");

    staying.log.wait_pass(&stage.lab.key(&gone));
}

#[test]
fn a_replica_that_cannot_take_its_shards_leaves_them_to_the_others() {
    let stage = sharded_stage();
    let (proxy, builder) = (Proxy::start(stage.cluster), replica(stage.host(), 2));
    let leader = start_leader(&builder);
    wait_balanced(&stage, "errands", &[&leader], 2);
    let refusal = proxy.on(|request| request.path.contains("-shard-")).drop_request();

    let _shut_out = builder.clone().proxy(&proxy).start();

    refusal.wait_hit();
    eventually("the leader has taken it back", || leader.log.count_message("took a shard") == 3);
}

#[test]
fn a_new_replica_leaves_no_shards_for_one_that_has_long_been_dead() {
    let stage = sharded_stage();
    let (builder, leases) = (replica(stage.host(), 2), stage.cluster.namespace("default"));
    let first = start_leader(&builder);
    let running = wait_balanced(&stage, "errands", &[&first], 2);
    let id =
        running["status"]["sharding"]["replicas"][0]["name"].as_str().unwrap().rsplit('_').next().unwrap();
    let mut left = leases.get(LEASE, &format!("pintle-replica-{id}"));
    assert!(first.stop().success());
    (left["metadata"]["resourceVersion"], left["spec"]["renewTime"]) =
        (Value::Null, "2020-01-01T00:00:00.000000Z".into());
    let announcement = &mut left["metadata"]["annotations"]["pintle.dev/shards"];
    *announcement = announcement.as_str().unwrap().replace("[0,1]", "[]").into();
    leases.create(left);

    let second = start_leader(&builder);

    run_errand(&stage.lab, &names_in(&stage.lab, "e", [0].into(), 2).next().unwrap());
    run_errand(&stage.lab, &names_in(&stage.lab, "e", [1].into(), 2).next().unwrap());
    assert_eq!(second.log.count_message("plugin degraded"), 0);
}

#[test]
fn an_observer_runs_on_every_replica_whatever_its_spec_says_and_however_busy_it_is() {
    let rig = Rig::new();
    let builder = replica(rig.host(), 2);
    let replicas = [start_leader(&builder), builder.start()];
    rig.lab.create(rig::errand("endless", json!({"steps": [{"do": "spin"}]})));
    let manifest = json!({"role": "observer", "permissions": {"rules": [rig::rule("rogue.test", "errands", rig::READ)]}});
    let changes = json!({"sharding": "key", "settings": {"manifest": manifest}, "limits": {"timeout": "5m"}});

    assert!(rig.install("p", with(rig.spec(&[]), changes))["status"]["sharding"].is_null());

    rig.lab.create(rig::errand("seen", json!({})));
    for replica in &replicas {
        replica.log.wait("its pass", |line| line["key"] == rig.lab.key("seen"));
    }
}
