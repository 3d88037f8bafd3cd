//! An API server that is down, or is starting and gives answers that will not last.

use std::collections::BTreeSet;

use pintle_tests::{Cluster, Host, Reply, Request, Swappable, Value, eventually, fixture, json};

use super::{bench::*, script::*};

const WRITERS: usize = 40;

/// Applies its child again and again.
fn writer(number: usize) -> Value {
    let name = format!("w{number}");
    let apply = call(CONFIG_MAP, json!({"apply": [name, {"data": {"of": name}}]}));
    scripted(&name, json!([apply, {"requeueAfterMs": 300}]))
}

fn is_result(line: &Value, phrase: &str) -> bool {
    line["text"] == "result" && line["fields"].as_str().is_some_and(|result| result.contains(phrase))
}

#[test]
fn writes_with_no_outcome_are_checked_by_a_few_lists_however_many_they_are() {
    let plan = Plan::new();
    (0..WRITERS).for_each(|number| drop(plan.create(writer(number))));
    let bench = plan.concurrent_plugin("widget", owning_children(), 16).start();
    eventually("each has its child", || bench.list(CONFIG_MAP).len() == WRITERS);

    let is_list = |request: &Request| request.is("list", "configmaps");
    let outage = bench.proxy.on(|request| request.resource() == "configmaps").drop_request();
    // Up to 32 objects in doubt are listed one by one, so what counts is how many have failed, not how often.
    let each_has_failed = eventually("a write to each child has failed", || {
        let hits = outage.hits();
        let written: BTreeSet<_> = hits.iter().filter(|hit| hit.is_write()).map(|hit| &hit.path).collect();
        (written.len() == WRITERS).then_some(hits.len())
    });
    eventually("the lists that were planned before that have failed too", || {
        outage.hits()[each_has_failed..].iter().filter(|hit| is_list(hit)).count() >= 2
    });
    bench.proxy.forget_requests();
    outage.release();

    let [children] = bench.run([list(CONFIG_MAP, json!([]))]);
    assert_eq!(children.as_array().unwrap().len(), WRITERS);
    assert!(bench.proxy.count(is_list) < 20, "{} lists", bench.proxy.count(is_list));
}

#[test]
fn writes_that_could_not_be_sent_cause_no_list_when_the_server_is_back() {
    let mut cluster = Cluster::start();
    cluster.apply_crds(crds());
    let lab = cluster.fresh_namespace();
    (0..WRITERS).for_each(|number| drop(lab.create(writer(number))));
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]);
    let spec = json!({"source": {"file": "widget.wasm"}, "settings": owning_children(), "permissions": {"rules": rules}});
    let file = Swappable::new(
        "plugin.yaml",
        object(("pintle.dev/v1alpha1", "Plugin"), "widget", json!({"spec": spec})).to_string(),
    );
    let builder = Host::on(&cluster).namespace(lab.name()).file(file.path()).arg("--allow-unsigned");
    let host = builder.arg("--plugin-dir").arg(fixture("widget").parent().unwrap()).start();
    eventually("each has its child", || lab.list(CONFIG_MAP).len() == WRITERS);

    cluster.stop_api_server();
    eventually("many writes have failed", || {
        host.log.count(|line| is_result(line, "Unavailable")) > 5 * WRITERS
    });
    cluster.start_api_server();

    lab.create(scripted("reader", json!([list(CONFIG_MAP, json!([]))])));
    host.log.wait("the cache is read", |line| line["key"] == lab.key("reader") && is_result(line, "w0"));
    let metrics = cluster.request("GET", "/metrics", None).body;
    let series = ["apiserver_request_total{", r#"resource="configmaps""#, r#"verb="LIST""#];
    let counts = metrics.lines().filter(|line| series.iter().all(|part| line.contains(part)));
    let lists: usize = counts.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum();
    // The server's own, a relist, and one for each write that was under way.
    assert!((1..WRITERS).contains(&lists), "{lists} lists");
}

#[test]
fn checking_one_write_under_a_field_selector_holds_up_no_read_of_another_object() {
    let plan = Plan::new();
    for name in ["written", "read"] {
        plan.create(object(CONFIG_MAP, name, json!({})));
    }
    let narrowed = watch_with(CONFIG_MAP, json!("none"), json!([{"fields": "metadata.name!=other"}]));
    let bench = plan.plugin("widget", json!({"watches": [narrowed]})).start();
    let check = bench.proxy.on(|request| request.is("list", "configmaps")).hold_request();

    let write = call(CONFIG_MAP, json!({"merge": ["written", {"data": {"a": "b"}}]}));
    let [_, read] = bench.run([write, get(CONFIG_MAP, "read")]);

    assert_eq!(read["metadata"]["name"], "read");
    assert!(check.wait_hit().query["fieldSelector"].contains("metadata.name=written"));
}

/// With a Gadget `g`, of a kind that is optional to the plugin. Also returns the kind's `apiVersion`.
fn with_optional_kind() -> (Plan, String) {
    let plan = Plan::new();
    let (crd, api_version) = private_crd(&plan, GADGET);
    let kind = (api_version.as_str(), "Gadget");
    plan.apply_crds(vec![crd]);
    plan.create(object(kind, "g", json!({})));
    let settings = json!({"watches": [watch_with(kind, json!("reads"), json!(["optional"]))]});
    (plan.plugin("widget", settings), api_version)
}

#[test]
fn a_kind_that_discovery_leaves_out_is_there_until_its_own_list_says_otherwise() {
    let (plan, api_version) = with_optional_kind();
    let (bench, discovery) = (plan.start(), format!("/apis/{api_version}"));
    bench.wait_watch("gadgets");

    let starting = bench.proxy.on(move |request| request.path == discovery).answer(Reply::error(404));
    bench.proxy.cut_watches(watching("gadgets"));
    starting.wait_hit();

    let kind = (api_version.as_str(), "Gadget");
    let [cached, live] = bench.run([list(kind, json!([])), list(kind, json!(["live"]))]);
    assert_eq!((cached, live), (json!(["g"]), json!(["g"])));
}

#[test]
fn a_server_that_is_not_ready_is_not_believed_about_a_missing_kind() {
    let (plan, api_version) = with_optional_kind();
    plan.create(scripted("w", json!([list((&api_version, "Gadget"), json!([]))])));
    let discovery = format!("/apis/{api_version}");
    let unlisted = plan.proxy.on(move |request| request.path == discovery).answer(Reply::error(404));
    let unready = plan.proxy.on(|request| request.path == "/readyz").answer(Reply::error(500));
    let bench = plan.spawn();
    let first = bench.host.log.wait("it starts or waits", |line| {
        line["message"] == "plugin started" || line["message"] == "plugin degraded"
    });
    assert!(first["error"].to_string().contains("not ready"), "{first}");

    unlisted.release();
    unready.release();
    assert_eq!(bench.host.log.wait_message("plugin log")["fields"], r#"{"result":["g"]}"#);
}
