//! Lists whose usual pages are too much for the server, or for a plugin.

use std::collections::BTreeSet;

use pintle_tests::{Reply, Request, json};

use super::{bench::*, script::*};

#[test]
fn a_page_that_the_server_cannot_finish_shrinks_until_the_kind_syncs() {
    let plan = Plan::new();
    // More than the first page that succeeds, so that the second grows again.
    for number in 0..150 {
        plan.create(object(CONFIG_MAP, &format!("c{number}"), json!({})));
    }
    let is_long = |request: &Request| {
        request.is("list", "configmaps") && request.query["limit"].parse::<u32>().unwrap() > 400
    };
    let _slow = plan.proxy.on(is_long).answer(Reply::error(504));
    let bench = plan.plugin("widget", owning_children()).start();

    let [names] = bench.run([list(CONFIG_MAP, json!([]))]);
    assert_eq!(names.as_array().unwrap().len(), 150);
}

#[test]
fn a_live_list_fetches_no_page_twice_however_it_is_handed_to_the_plugin() {
    let plan = Plan::new();
    let names: Vec<_> = (10..50).map(|number| format!("c{number}")).collect();
    for name in &names {
        plan.create(object(CONFIG_MAP, name, json!({"data": {"text": "x".repeat(150_000)}})));
    }
    let bench = plan.plugin("widget", json!({})).start();

    assert_eq!(bench.run([list(CONFIG_MAP, json!([]))]), [json!(names)]);
    let pages = bench.proxy.requests(|request| request.is("list", "configmaps"));
    let starts: BTreeSet<_> = pages.iter().map(|page| page.query.get("continue")).collect();
    assert_eq!(starts.len(), pages.len(), "{pages:#?}");
}

#[test]
fn a_kind_is_listed_once_while_another_keeps_its_plugin_from_starting() {
    let plan = Plan::new();
    let broken = plan.proxy.on(|request| request.is("list", "configmaps")).answer(Reply::error(500));
    let bench = plan.plugin("widget", owning_children()).spawn();

    broken.wait_hits(4);
    broken.release();
    bench.host.log.wait_message("plugin started");
    assert_eq!(bench.proxy.requests(|request| request.is("list", "widgets")).len(), 1);
}
