//! Namespaces that come and go by label.

use std::sync::atomic::{AtomicBool, Ordering};

use pintle_tests::installation::PLUGIN;
use pintle_tests::{Api, Host, Kind, Proxy, Reply, Value, eventually, json};

use super::deletion::{IN_USE, guarding, wait_guarded};
use super::namespaces::{authorise, remove};
use super::rest::ENDLESS_REST;
use super::rig::*;
use crate::capabilities::listener::Listener;
use crate::operator::{passes_over, reaching, with};
use crate::rollouts::lab::{Lab, PARCELS, active};

const NAMESPACE: Kind = ("v1", "Namespace");

/// The label's value is the rig's own.
fn selecting(rig: &Rig, mut spec: Value) -> Value {
    spec["permissions"].as_object_mut().unwrap().remove("namespaces");
    with(spec, json!({"permissions": {"namespaceSelector": {"matchLabels": {"tenant": rig.name("p")}}}}))
}

fn label(namespace: &Api, value: impl Into<Value>) {
    namespace.patch(NAMESPACE, namespace.name(), json!({"metadata": {"labels": {"tenant": value.into()}}}));
}

fn tenant(rig: &Rig) -> Api {
    let namespace = rig.cluster.fresh_namespace();
    label(&namespace, rig.name("p"));
    namespace
}

fn watches(host: &Host, namespace: &Api) -> bool {
    host.get("/metrics").body.contains(&format!("scope=\"{}\"", namespace.name()))
}

#[test]
fn a_tenant_joins_a_plugin_that_is_at_rest() {
    let rig = Rig::new();
    let host = rig.host().arg(ENDLESS_REST).start();
    rig.install("p", selecting(&rig, rig.spec(&[])));
    host.log.wait_message("plugin at rest");

    assert_served(&tenant(&rig), "one");
    rig.wait_message("p", "Running", "in 1 namespace");
}

#[test]
fn two_hundred_tenants_come_and_go_while_another_misses_no_edit_and_has_no_extra_pass() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.install("p", selecting(&rig, guarding(&rig)));
    rig.wait_message("p", "Running", "in 0 namespaces");
    label(&rig.lab, rig.name("p"));
    rig.lab.create(errand("idle", json!({"steps": []})));
    rig.lab.create(errand("busy", json!({"value": 0})));
    host.log.wait_pass(&rig.lab.key("idle"));

    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for value in (1..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                rig.lab.patch(ERRAND, "busy", json!({"spec": {"value": value}}));
                rig.lab.wait_for(ERRAND, "busy", |errand| errand["status"]["value"] == value);
            }
        });
        let churn = scope.spawn(|| {
            let join = |_| {
                let tenant = tenant(&rig);
                tenant.create(errand("a", json!({})));
                tenant.create(object(CONFIG_MAP, "guarded"));
                tenant
            };
            let tenants: Vec<_> = (0..200).map(join).collect();
            let wait_finalizers = |tenant: &Api, wanted: Value| {
                tenant.wait_for(CONFIG_MAP, "guarded", |map| map["metadata"]["finalizers"] == wanted);
            };
            for tenant in &tenants {
                wait_mark(tenant, "a", "one");
                wait_finalizers(tenant, json!([IN_USE]));
            }
            rig.wait_message("p", "Running", "in 201 namespaces");
            tenants.iter().for_each(|tenant| label(tenant, Value::Null));
            tenants.iter().for_each(|tenant| wait_finalizers(tenant, Value::Null));
            rig.wait_message("p", "Running", "in 1 namespace");
        });
        let churned = churn.join();
        is_over.store(true, Ordering::Relaxed);
        churned.unwrap();
    });

    rig.wait_for("p", |plugin| plugin["status"]["guards"].as_array().unwrap().len() == 1);
    eventually("one tenant's watches are left", || {
        host.get("/metrics").body.matches("pintle_watch_objects{").count() == 4
    });
    assert_eq!(passes_over(&host, &rig.lab.key("idle")), 1);
    assert_eq!(["pass failed", "plugin started"].map(|message| host.log.count_message(message)), [0, 1]);
}

#[test]
fn a_namespace_that_loses_its_label_is_out_of_reach_at_once_and_catches_up_if_it_returns() {
    let (rig, slow) = (Rig::new(), Listener::ok(None));
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    let indexed = with(watch(CONFIG_MAP, "none"), json!({"computedIndexes": ["words"]}));
    let spec = with(rig.spec_watching(&[rule("", "configmaps", "*")], &[indexed]), reaching(&slow));
    label(&rig.lab, rig.name("p"));
    rig.install("p", selecting(&rig, spec));
    let other = rig.cluster.fresh_namespace();
    other.create(with(object(CONFIG_MAP, "theirs"), json!({"data": {"words": "x"}})));
    let steps = [
        json!({"do": "list", "namespace": ""}),
        json!({"do": "list", "namespace": "", "options": {"index": {"name": "words", "value": "one:x"}}}),
        json!({"do": "get", "namespace": other.name(), "name": "theirs"}),
        json!({"do": "merge", "namespace": other.name(), "name": "theirs", "body": {}}),
        json!({"do": "stateGet", "key": "k"}),
    ];
    let assert_out = || {
        let replies = rig.replies(&host, &steps);
        assert_eq!(
            [&replies[0], &replies[1], &replies[4]],
            [&json!({"ok": []}), &json!({"ok": []}), &json!({"ok": null})]
        );
        replies[2..4].iter().for_each(|reply| assert_refused(reply, "Forbidden", "namespaceSelector"));
    };
    assert_out();

    label(&other, rig.name("p"));
    assert_served(&other, "one");
    rig.replies(&host, &[json!({"do": "stateSet", "key": "k", "value": "from theirs"})]);
    let replies = rig.replies(&host, &steps);
    replies.iter().for_each(assert_ok);
    assert_eq!([&replies[0]["ok"], &replies[1]["ok"]], [&json!([other.key("theirs")]); 2]);
    slow.hold();
    let call = json!({"do": "http", "url": slow.origin});
    other.create(errand("under-way", json!({"steps": [call, call]})));
    slow.wait_calls(1);

    label(&other, "elsewhere");
    rig.wait_message("p", "Running", "in 1 namespace");
    slow.release();
    assert_out();
    other.create(errand("meanwhile", json!({})));
    eventually("its caches are gone", || {
        !watches(&host, &other)
            && proxy.open_watches(|request| request.path.contains(other.name())).is_empty()
    });
    assert_eq!((slow.calls().len(), host.log.count_message("pass failed")), (1, 0));

    label(&other, rig.name("p"));
    wait_mark(&other, "meanwhile", "one");
}

#[test]
fn a_tenant_without_roles_is_named_holds_back_no_other_and_is_served_while_it_terminates() {
    let rig = Rig::new();
    let account = rig.host_account(
        "kind: ClusterRole\nrules: [{apiGroups: [''], resources: [namespaces], verbs: [get, list, watch]}]",
    );
    let spec = selecting(&rig, guarding(&rig));
    let host = rig.host().kubeconfig(account.clone()).start();
    let late = tenant(&rig);
    rig.apply("p", spec.clone());
    let withheld = format!("not serving namespace {:?};", late.name());
    rig.wait_message("p", "PermissionsMissing", &withheld);

    authorise(&rig.lab, &account, &spec["permissions"]["rules"]);
    rig.lab.create(object(CONFIG_MAP, "guarded"));
    label(&rig.lab, rig.name("p"));
    wait_guarded(&rig, "guarded", true);
    let list = [json!({"do": "list", "namespace": ""})];
    assert_refused(&rig.replies(&host, &list)[0], "Unavailable", late.name());
    let told =
        host.get(&format!("/explain/errands.rogue.test/{}", late.key("a"))).json()["controllers"][0].take();
    assert!(told["state"] == "NamespaceNotServed" && holds(&told["message"], "lacks permissions"), "{told}");

    late.create(errand("a", json!({})));
    authorise(&late, &account, &spec["permissions"]["rules"]);
    wait_mark(&late, "a", "one");
    rig.wait_message("p", "Running", "in 2 namespaces");
    assert_ok(&rig.replies(&host, &list)[0]);

    late.delete(NAMESPACE, late.name());
    late.patch(ERRAND, "a", json!({"spec": {"value": 7}}));
    late.wait_for(ERRAND, "a", |errand| errand["status"]["value"] == 7);
    late.delete(ERRAND, "a");
    remove(&late);
    rig.wait_message("p", "Running", "in 1 namespace");
    rig.wait_for("p", |plugin| plugin["status"]["guards"].as_array().unwrap().len() == 1);
}

#[test]
fn a_namespace_joins_a_canary_without_restarting_its_hold() {
    let (lab, late) = (Lab::new(), Lab::new());
    let [inside, outside] = [(0..50, "in"), (50..100, "out")]
        .map(|(share, name)| late.add_in(share, name, 1, json!({"weight": 1})));
    lab.install(json!({"stamp": "one"}));
    lab.edit(json!({"permissions": {"namespaceSelector": {"matchLabels": {"tenant": lab.name()}}}}));
    let _host = lab.pintle.host().start();
    let old = active(&lab.pintle.wait_running(PARCELS));
    lab.start_canary(json!({"stamp": "two"}));
    let began = || lab.pintle.get(PARCELS)["status"]["candidate"]["stepStartedAt"].take();
    let before = began();

    label(&late, lab.name());
    late.wait_stamp("two", &inside);
    late.wait_stamp("one", &outside);
    assert_eq!(began(), before);
    label(&late, Value::Null);
    lab.end_hold();
    assert_ne!(active(&lab.pintle.wait_running(PARCELS)), old);
}

#[test]
fn selectors_conflict_unless_they_exclude_each_other_and_a_bad_one_is_refused() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let by = |selector: Value| {
        let mut spec = selecting(&rig, rig.spec(&[]));
        spec["permissions"]["namespaceSelector"] = selector;
        spec
    };
    rig.install("p", selecting(&rig, rig.spec(&[])));
    rig.install("apart", by(json!({"matchLabels": {"tenant": rig.name("apart")}})));
    rig.apply("both", by(json!({"matchLabels": {rig.name("other"): "x"}})));
    rig.wait_message("both", "KindConflict", "exclude each other");

    rig.apply("bad", by(json!({"matchLabels": {"a": "b,c"}})));
    rig.wait_message("bad", "InvalidPlugin", "spec.permissions.namespaceSelector");
    let refusal =
        rig.cluster.request("POST", &rig.cluster.path(PLUGIN, ""), rig.plugin("empty", by(json!({}))));
    assert!(refusal.status == 422 && refusal.body.contains("at least one label"), "{refusal:?}");
}

#[test]
fn a_guard_holds_while_its_namespace_moves_to_a_plugin_that_hears_of_that_late() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    let (spec, next) = (selecting(&rig, guarding(&rig)), rig.name("next"));
    label(&rig.lab, rig.name("p"));
    rig.lab.create(errand("user", json!({"uses": "doomed"})));
    rig.lab.create(object(CONFIG_MAP, "doomed"));
    rig.install("p", spec.clone());
    rig.install(
        "next",
        with(spec, json!({"permissions": {"namespaceSelector": {"matchLabels": {"tenant": next}}}})),
    );
    wait_guarded(&rig, "doomed", true);
    rig.lab.delete(CONFIG_MAP, "doomed");

    let selector = format!("tenant={next}");
    let late = proxy.on(move |request| request.query.get("labelSelector") == Some(&selector)).hold_events();
    label(&rig.lab, next);
    let attempt = host.log.wait("it tries to release", |line| holds(&line["message"], "released"));
    assert_eq!(attempt["message"], "guard not released");
    late.release();
    rig.wait_for("p", |plugin| plugin["status"]["guards"].is_null());
    assert!(rig.lab.try_get(CONFIG_MAP, "doomed").is_some());

    rig.lab.delete(ERRAND, "user");
    eventually("the next plugin lets it go", || rig.lab.try_get(CONFIG_MAP, "doomed").is_none());

    // `scaffold` lets the host only list and watch them.
    let _refusal = proxy.on(|request| request.is("get", "namespaces")).answer(Reply::error(403));
    label(&rig.lab, Value::Null);
    rig.wait_for("next", |plugin| plugin["status"]["guards"].is_null());
}

#[test]
fn a_release_that_is_refused_or_a_record_that_is_late_holds_back_no_other_tenants_guards() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let _host = rig.host().proxy(&proxy).start();
    let [refusing, leaving] = [tenant(&rig), tenant(&rig)];
    label(&rig.lab, rig.name("p"));
    rig.install("p", selecting(&rig, guarding(&rig)));
    let recorded = |count: usize| {
        rig.wait_for("p", |plugin| {
            plugin["status"]["guards"].as_array().is_some_and(|all| all.len() == count)
        });
    };
    recorded(3);

    let name = refusing.name().to_owned();
    let _refusal = proxy.on(move |request| request.namespace() == Some(&name)).answer(Reply::error(403));
    [&refusing, &leaving].into_iter().for_each(|tenant| label(tenant, Value::Null));
    recorded(2);

    let record = proxy.on(|request| request.is("patch", "plugins/status")).hold_request();
    assert_served(&tenant(&rig), "one");
    record.wait_hit();
    rig.lab.create(object(CONFIG_MAP, "guarded"));
    wait_guarded(&rig, "guarded", true);
}
