//! Loading, updating and suspending, and what status and Events say of each.

use pintle_tests::installation::{PLUGIN, condition};
use pintle_tests::{Finish, Proxy, Reply, Request, Value, eventually, json};

use super::rig::*;

#[test]
fn a_new_plugin_runs_and_says_so_in_status_events_and_kubectl() {
    let rig = Rig::new();
    let stored = rig.apply("p", rig.spec(&[]));
    assert_eq!(stored["status"]["observedGeneration"], -1, "so that kstatus does not take it for current");
    let _host = rig.host().start();

    let name = rig.name("p");
    rig.cluster.kubectl().args(["wait", "--for=condition=Ready", "plugin", &name]).finish().success();

    assert_served(&rig.lab, "one");
    let plugin = rig.get("p");
    let active = &plugin["status"]["active"];
    assert_eq!(
        [&active["version"], &active["kind"], &active["source"]["file"]],
        ["1.0.0", "Errand", "rogue.wasm"]
    );
    assert_eq!(active["settings"], plugin["spec"]["settings"]);
    assert_eq!(plugin["status"]["conditions"].as_array().unwrap().len(), 1);
    assert_eq!(plugin["metadata"]["generation"], 1, "the host never writes spec");
    let revision = active["revision"].as_str().unwrap();
    assert!(holds(&rig.wait_event("p", "Started")["message"], revision));
    let table = rig.cluster.kubectl().args(["get", "plugin", &name]).finish().success();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(6).collect()).collect();
    assert_eq!(rows[0], ["NAME", "READY", "REASON", "KIND", "VERSION", "REVISION"]);
    assert_eq!(rows[1], [&name, "True", "Running", "Errand", "1.0.0", revision]);
}

#[test]
fn new_settings_a_new_source_and_a_changed_file_each_make_a_revision() {
    let rig = Rig::new();
    let _host = rig.host().start();
    rig.lab.create(errand("e", json!({})));
    let first = rig.install("p", rig.spec(&[]))["status"]["active"].take();
    wait_mark(&rig.lab, "e", "one");

    rig.edit("p", json!({"settings": {"mark": "two"}}));
    let second = rig.wait_running("p")["status"].take();
    wait_mark(&rig.lab, "e", "two");
    assert_eq!(second["previous"], first);
    assert_eq!(second["active"]["digest"], first["digest"]);
    assert_ne!(second["active"]["revision"], first["revision"]);

    rig.write_file("next.wasm", second_build());
    rig.edit("p", json!({"source": {"file": "next.wasm"}}));
    let third = rig.wait_running("p")["status"].take();
    assert_eq!(third["previous"], second["active"]);
    assert_ne!(third["active"]["digest"], first["digest"]);

    rig.write_file("next.wasm", std::fs::read(rig.dir().join("rogue.wasm")).unwrap());
    rig.wait_for("p", |plugin| plugin["status"]["active"]["revision"] == second["active"]["revision"]);
}

#[test]
fn a_suspended_plugin_neither_reconciles_nor_updates_until_it_is_resumed() {
    let rig = Rig::new();
    let host = rig.host().start();
    let active = rig.install("p", rig.spec(&[]))["status"]["active"].take();
    // It shares the watch, so its pass shows that the host has seen an edit.
    let mut witness = rig.spec(&[]);
    witness["settings"] = json!({"manifest": {"role": "observer", "permissions": {"rules": [rule("rogue.test", "errands", READ)]}}});
    rig.install("witness", witness);

    rig.edit("p", json!({"suspend": true, "settings": {"mark": "two"}}));
    let suspended = rig.wait_reason("p", "Suspended");
    rig.lab.create(errand("e", json!({})));
    host.log.wait_pass(&rig.lab.key("e"));

    assert_eq!(suspended["status"]["active"], active);
    assert!(condition(&suspended, "Stalled").is_null() && condition(&suspended, "Reconciling").is_null());
    rig.wait_event("p", "Suspended");
    assert_eq!(host.log.count(|line| line["plugin"] == rig.name("p") && line["key"].is_string()), 0);

    rig.edit("p", json!({"suspend": false}));
    wait_mark(&rig.lab, "e", "two");
}

#[test]
fn a_plugin_is_called_suspended_only_once_its_last_pass_has_ended() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    rig.install("p", rig.spec(&[]));
    let write = proxy.on(|request| request.name() == Some("slow")).once().hold_request();
    rig.lab.create(errand("slow", json!({})));
    write.wait_hit();

    rig.edit("p", json!({"suspend": true}));
    // Plugins come through one watch, so by the time that a later one runs the host has seen the edit.
    rig.neighbour();
    assert_eq!(condition(&rig.get("p"), "Ready")["reason"], "Running");

    write.release();
    rig.wait_reason("p", "Suspended");
    assert_eq!(rig.lab.get(ERRAND, "slow")["status"]["mark"], "one");
    host.log.wait_message("plugin suspended");
}

#[test]
fn the_last_good_revision_survives_a_bad_update_and_a_restart() {
    let rig = Rig::new();
    let host = rig.host().start();
    let good = rig.install("p", rig.spec(&[]))["status"]["active"].take();

    rig.write_file("rogue.wasm", "overwritten");
    rig.edit("p", json!({"settings": {"mark": "two"}}));
    let stalled = rig.wait_message("p", "InvalidPlugin", "not a WebAssembly component");
    assert_eq!(stalled["status"]["active"], good);
    assert_eq!(condition(&stalled, "Stalled")["status"], "True");
    assert_eq!(rig.wait_event("p", "InvalidPlugin")["type"], "Warning");
    assert_served(&rig.lab, "one");

    host.kill();
    let _host = rig.host().start();
    assert_served(&rig.lab, "one");
    assert_eq!(rig.wait_reason("p", "InvalidPlugin")["status"]["active"], good);

    rig.write_file("rogue.wasm", second_build());
    assert_eq!(rig.wait_running("p")["status"]["previous"], good);
    assert_served(&rig.lab, "two");
}

#[test]
fn a_missing_file_is_awaited_and_one_outside_the_plugin_dir_is_refused() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let mut spec = rig.spec(&[]);
    for outside in [json!("../rogue.wasm"), json!(rig.dir().join("rogue.wasm"))] {
        spec["source"]["file"] = outside;
        rig.apply("p", spec.clone());
        rig.wait_message("p", "InvalidPlugin", "below --plugin-dir");
    }

    rig.edit("p", json!({"source": {"file": "late.wasm"}}));
    let waiting = rig.wait_message("p", "FetchFailed", "late.wasm");
    assert_eq!(condition(&waiting, "Reconciling")["status"], "True");
    assert!(waiting["status"]["active"].is_null());

    std::fs::rename(rig.dir().join("rogue.wasm"), rig.dir().join("late.wasm")).unwrap();
    rig.wait_running("p");
}

#[test]
fn an_update_cannot_change_the_kind_or_the_role() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let good = rig.install("p", rig.spec(&[]))["status"]["active"].take();

    for manifest in [
        json!({"kind": {"apiVersion": "v1", "kind": "ConfigMap"}}),
        json!({"kind": null, "role": "observer", "permissions": {"rules": [rule("rogue.test", "errands", READ)]}}),
    ] {
        rig.edit("p", json!({"settings": {"manifest": manifest}}));
        assert_eq!(rig.wait_message("p", "InvalidPlugin", "kind or role")["status"]["active"], good);
    }
    assert_served(&rig.lab, "one");
}

#[test]
fn the_api_server_refuses_a_spec_that_the_host_could_not_use() {
    let rig = Rig::new();
    rig.apply("p", rig.spec(&[]));
    let edit = |spec: &Value| {
        rig.cluster.request("PATCH", &rig.cluster.path(PLUGIN, &rig.name("p")), json!({"spec": spec}))
    };

    for (spec, field) in [
        (json!({"limits": {"memory": "5Gi"}}), "spec.limits.memory"),
        (json!({"limits": {"memory": 64}}), "spec.limits.memory"),
        (json!({"limits": {"memory": "64MB"}}), "spec.limits.memory"),
        (json!({"limits": {"timeout": "2h"}}), "spec.limits.timeout"),
        (json!({"limits": {"timeout": "30"}}), "spec.limits.timeout"),
        (json!({"limits": {"concurrency": 0}}), "spec.limits.concurrency"),
        (json!({"limits": {"state": "2Gi"}}), "spec.limits.state"),
        (json!({"source": {"file": null}}), "spec.source"),
        (json!({"permissions": {"namespaces": []}}), "spec.permissions.namespaces"),
        (json!({"permissions": {"namespaces": ["*"]}}), "spec.permissions.namespaces"),
        (json!({"permissions": {"http": {"origins": ["example.test"]}}}), "spec.permissions.http.origins"),
    ] {
        let reply = edit(&spec);
        assert!(reply.status == 422 && reply.body.contains(field), "{spec}: {}", reply.body);
    }
    for memory in [json!("1Mi"), json!("64M"), json!("1.5Gi"), json!(67108864)] {
        edit(&json!({"limits": {"memory": memory, "timeout": "1m30s", "state": 0}})).json();
    }
}

#[test]
fn a_choice_that_is_left_empty_counts_as_omitted() {
    let rig = Rig::new();
    let (mut plugin, whole) = (object(PLUGIN, &rig.name("p")), rig.spec(&[]));
    plugin["spec"] = whole.clone();
    (plugin["spec"]["sharding"], plugin["spec"]["logLevel"]) = (Value::Null, Value::Null);

    let path = format!("{}?dryRun=All", rig.cluster.path(PLUGIN, "").trim_end_matches('/'));
    assert_eq!(rig.cluster.request("POST", &path, plugin).json()["spec"], whole);
}

#[test]
fn a_grant_that_cannot_be_read_stops_the_plugin_until_it_is_mended() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let good = rig.install("p", rig.spec(&[]))["status"]["active"].take();

    rig.edit("p", json!({"permissions": {"http": {"origins": ["https://a*.example"]}}}));
    let stopped = rig.wait_message("p", "InvalidPlugin", "spec.permissions.http.origins[0]");
    assert!(stopped["status"]["active"].is_null());

    rig.edit("p", json!({"permissions": {"http": null}}));
    assert_eq!(rig.wait_running("p")["status"]["active"], good);
}

#[test]
fn a_plugin_is_degraded_while_its_watch_fails() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let _host = rig.host().proxy(&proxy).start();
    let active = rig.install("p", rig.spec(&[]))["status"]["active"].take();
    let is_on_errands = |request: &Request| request.resource() == "errands";
    eventually("the watch is open", || proxy.open_watches(is_on_errands).len() == 1);

    let outage = proxy.on(is_on_errands).answer(Reply::error(500));
    proxy.cut_watches(is_on_errands);
    assert_eq!(rig.wait_message("p", "Degraded", "cannot watch errands")["status"]["active"], active);
    rig.wait_event("p", "Degraded");

    outage.release();
    rig.wait_running("p");
    rig.wait_event("p", "Running");
}

#[test]
fn a_watch_stops_with_its_last_user_and_its_cache_goes() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let _host = rig.host().proxy(&proxy).start();
    let open = |plural: &str| proxy.open_watches(|request| request.resource() == plural).len();
    let lists = || proxy.count(|request: &Request| request.is("list", "configmaps"));
    let mut watching = rig.spec_watching(&[rule("", "configmaps", READ)], &[watch(CONFIG_MAP, "reads")]);
    let mut plain = rig.spec(&[]);
    (watching["shareKind"], plain["shareKind"]) = (json!(true), json!(true));
    rig.install("a", watching.clone());
    rig.install("b", watching.clone());
    eventually("both kinds are watched", || (open("errands"), open("configmaps")) == (1, 1));

    rig.install("a", plain.clone());
    assert_eq!((open("configmaps"), lists()), (1, 1));
    rig.delete("b");
    eventually("the ConfigMap watch stops", || open("configmaps") == 0);

    rig.install("a", watching);
    assert_eq!(lists(), 2, "nothing was kept, so it is listed anew");
    rig.install("a", plain);
    eventually("the swap stops the watch", || open("configmaps") == 0);
    rig.delete("a");
    eventually("the Errand watch stops", || open("errands") == 0);
}

#[test]
fn a_plugin_waits_for_the_fields_of_the_crds_that_it_ships() {
    let rig = Rig::new();
    let group = format!("{}.test", unique("shipped"));
    let with = |fields: Value| {
        let schema =
            json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        crd(&group, "Parcel", "Namespaced", schema)
    };
    let old = with(json!({"size": {"type": "string"}}));
    let new = with(json!({"size": {"type": "string"}, "colour": {"type": "string"}}));
    let shipping =
        |crd: &Value, mark| json!({"settings": {"mark": mark, "manifest": {"crds": [crd.to_string()]}}});
    let proxy = Proxy::start(rig.cluster);
    rig.apply("p", rig.spec(&[]));
    rig.edit("p", shipping(&old, "one"));
    let _host = rig.host().proxy(&proxy).start();

    rig.wait_message("p", "WaitingForCRD", "is not installed");
    rig.cluster.apply_crds(vec![old]);
    rig.wait_running("p");

    rig.edit("p", shipping(&new, "two"));
    rig.wait_message("p", "WaitingForCRD", "has no spec.colour in v1");
    assert_served(&rig.lab, "one");
    rig.cluster.apply_crds(vec![new]);
    rig.wait_running("p");

    rig.delete("p");
    assert_eq!(
        proxy.count(|request| request.is_write() && request.resource() == "customresourcedefinitions"),
        0
    );
}

#[test]
fn a_host_leaves_alone_the_plugins_that_it_does_not_select() {
    let (ours, theirs) = (Rig::new(), Rig::new());
    theirs.apply("p", theirs.spec(&[]));
    let _host = ours.host().start();

    ours.install("p", ours.spec(&[]));

    assert_eq!(theirs.get("p")["status"], json!({"observedGeneration": -1, "conditions": []}));
}
