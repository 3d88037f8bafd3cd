//! A replica that does not hold the Lease.

use pintle_tests::{Proxy, eventually, json};

use super::metrics::Scrape;
use super::stage::{CONFIG_MAP, ENDLESS_LEASE, Stage, changes_objects, errand, run_errand};

#[test]
fn a_standby_is_ready_keeps_its_caches_and_serves_lookups_but_writes_nothing() {
    let stage = Stage::with_observer();
    let (proxy, index) = (Proxy::start(stage.cluster), stage.name("index"));
    let leader = stage.start_leader(&stage.replica(ENDLESS_LEASE));
    stage.wait_running("index");
    run_errand(&stage.lab, "early");

    let standby = stage.start_standby(&stage.replica(ENDLESS_LEASE).proxy(&proxy));

    // Ready means that lookups are answered at once.
    assert_eq!(standby.get(&format!("/lookup/{index}/early")).json()["got"], "this");
    run_errand(&stage.lab, "later");
    eventually("the standby publishes it", || {
        standby.get(&format!("/lookup/{index}/later")).body.contains("got")
    });
    let scrape = Scrape::of(&standby);
    assert_eq!(scrape.value("pintle_watch_objects", &[("resource", "configmaps")]), 2.0);
    assert_eq!(scrape.value("pintle_passes_total", &[("plugin", &stage.name("errands"))]), 0.0);
    assert_eq!(scrape.value("pintle_leader", &[]), 0.0);
    assert_eq!(Scrape::of(&leader).value("pintle_leader", &[]), 1.0);
    let writes = proxy.requests(changes_objects);
    assert!(writes.is_empty(), "{writes:#?}");
}

#[test]
fn a_standby_follows_a_swap_and_takes_over_with_nothing_to_load_and_only_its_address_to_report() {
    let stage = Stage::new();
    let proxy = Proxy::start(stage.cluster);
    let leader = stage.start_leader(&stage.replica(ENDLESS_LEASE));
    let standby = stage.start_standby(&stage.replica(ENDLESS_LEASE).proxy(&proxy));
    let first = stage.get("errands")["status"]["active"]["revision"].take();

    stage.edit("errands", json!({"settings": {"edition": 2}}));
    let swapped = stage.wait_running("errands")["status"].take();
    let second = &swapped["active"]["revision"];
    assert_ne!(*second, first);
    standby
        .log
        .wait("the standby swaps", |line| line["message"] == "plugin started" && line["revision"] == *second);
    eventually("the standby has loaded it both as the recorded and as the specified revision", || {
        standby.log.count(|line| line["message"] == "revision loaded" && line["revision"] == *second) >= 2
    });
    run_errand(&stage.lab, "before");
    let since = standby.log.since_now();
    assert!(leader.stop().success());
    run_errand(&stage.lab, "after");

    assert_eq!(since.wait_pass(&stage.lab.key("after"))["revision"], *second);
    assert_eq!(since.count_message("plugin started"), 0);
    let mut status = eventually("the status says where the new leader listens", || {
        Some(stage.get("errands")["status"].take()).filter(|status| status["host"] != swapped["host"])
    });
    status["host"]["address"] = swapped["host"]["address"].clone();
    assert_eq!(status, swapped);
    let reports = proxy.requests(|request| request.is("patch", "plugins/status"));
    assert_eq!(reports.len(), 1, "{reports:#?}");
}

#[test]
fn a_standby_does_not_hoard_the_keys_of_objects_that_have_gone() {
    const CHURN: usize = 130;
    let stage = Stage::new();
    let leader = stage.start_leader(&stage.replica(ENDLESS_LEASE));
    let standby = stage.start_standby(&stage.replica(ENDLESS_LEASE));
    run_errand(&stage.lab, "lasting");

    for name in (0..CHURN).map(|number| format!("brief-{number}")) {
        stage.lab.create(errand(&name, json!({"got": "this"})));
        stage.lab.delete(CONFIG_MAP, &name);
    }
    run_errand(&stage.lab, "last");

    eventually("the standby has seen them all go, and forgotten most", || {
        let scrape = Scrape::of(&standby);
        let bytes = |scrape: &Scrape| scrape.value("pintle_watch_bytes", &[("resource", "configmaps")]);
        bytes(&scrape) == bytes(&Scrape::of(&leader)) && scrape.value("pintle_queue_depth", &[]) < 110.0
    });
    assert!(leader.stop().success());
    standby.log.wait_pass(&stage.lab.key("lasting"));
}
