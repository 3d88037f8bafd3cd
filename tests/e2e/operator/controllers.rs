//! Several controllers in one plugin.

use pintle_tests::{Finish, eventually, fixture, json, pintle};

use super::*;

fn three() -> [Value; 3] {
    [controller("a", ERRAND), controller("b", ERRAND), controller("c", FAVOUR)]
}

#[test]
fn each_has_its_own_queue_and_concurrency_and_one_that_hangs_stops_no_other() {
    let (rig, listener) = (Rig::new(), Listener::ok(None));
    let host = rig.host().start();
    let mut controllers = three();
    controllers[1]["concurrency"] = 1.into();
    let call = |path: &str| json!([{"do": "http", "url": format!("{}/{path}", listener.origin)}]);
    let changes =
        json!({"settings": {"before": {"a": call("a"), "b": call("b")}}, "limits": {"concurrency": 6}});
    rig.install("p", with(with(spec_of(&rig, &controllers, &[]), reaching(&listener)), changes));
    listener.hold();
    let names = ["e0", "e1", "e2", "e3", "e4", "e5", "e6"];
    for name in names {
        rig.lab.create(errand(name, json!({})));
    }

    listener.wait_calls(4);
    rig.lab.create(object(FAVOUR, "f"));
    let favour = wait_marked(&rig, FAVOUR, "f", "c", "one");

    assert_eq!(favour["status"], json!({"c": "one"}));
    assert_eq!(host.log.wait_pass(&rig.lab.key("f"))["controller"], "c");
    let hanging = |path| listener.calls().iter().filter(|call| call.uri.path() == path).count();
    assert_eq!([hanging("/a"), hanging("/b")], [3, 1], "half of the limit, and what the manifest says");
    listener.release();
    for name in names {
        rig.lab.wait_for(ERRAND, name, |errand| errand["status"] == json!({"a": "one", "b": "one"}));
    }
}

#[test]
fn the_spec_selects_controllers_without_a_new_revision_and_status_shows_which() {
    let rig = Rig::new();
    let host = rig.host().start();
    let first = rig.install("p", with(spec_of(&rig, &three(), &[]), json!({"controllers": ["a"]})));
    rig.lab.create(object(FAVOUR, "f"));
    rig.lab.create(errand("early", json!({})));
    wait_marked(&rig, ERRAND, "early", "a", "one");
    assert_eq!(host.log.count(|line| line["controller"] == "b" || line["controller"] == "c"), 0);
    let details = rig.command(&["status", &rig.name("p")]).finish().success();
    for row in ["a: Errand (rogue.test/v1)\n", "c: Favour (rogue.test/v1), not in spec.controllers\n"] {
        assert!(details.contains(row), "{details}");
    }

    rig.edit("p", json!({"controllers": ["b", "c"]}));
    assert_eq!(rig.wait_running("p")["status"]["active"], first["status"]["active"]);
    wait_marked(&rig, FAVOUR, "f", "c", "one");
    wait_marked(&rig, ERRAND, "early", "b", "one");
    rig.lab.create(errand("late", json!({})));
    assert_eq!(wait_marked(&rig, ERRAND, "late", "b", "one")["status"], json!({"b": "one"}));
    let overview = rig.command(&["status"]).finish().success();
    let row = overview.lines().find(|row| row.starts_with(&rig.name("p")));
    assert!(row.unwrap().contains(" Errand,Favour "), "{overview}");

    rig.edit("p", json!({"controllers": ["c", "typo"]}));
    rig.wait_message("p", "InvalidPlugin", r#"no controller named "typo"; it has ["a", "b", "c"]"#);
    rig.lab.create(object(FAVOUR, "still"));
    wait_marked(&rig, FAVOUR, "still", "c", "one");

    rig.edit("p", json!({"controllers": null}));
    rig.wait_running("p");
    wait_marked(&rig, ERRAND, "late", "a", "one");
}

#[test]
fn a_swap_may_name_a_nameless_controller_add_one_and_drop_one() {
    let rig = Rig::new();
    let host = rig.host().start();
    let marked = |controllers: &[Value], mark| {
        with(spec_of(&rig, controllers, &[]), json!({"settings": {"mark": mark}}))
    };
    let (both, favours) = (marked(&three(), "two"), marked(&three()[2..], "three"));
    rig.lab.create(errand("e", json!({})));
    rig.lab.create(object(FAVOUR, "f"));
    rig.install("p", rig.spec(&[]));
    wait_mark(&rig.lab, "e", "one");

    rig.install("p", both);
    for (kind, name, controller) in [(ERRAND, "e", "a"), (ERRAND, "e", "b"), (FAVOUR, "f", "c")] {
        wait_marked(&rig, kind, name, controller, "two");
    }

    rig.apply("p", with(favours.clone(), json!({"controllers": ["a"]})));
    rig.wait_message("p", "InvalidPlugin", r#"would run none of its controllers; it has ["c"]"#);
    rig.lab.create(errand("meanwhile", json!({})));
    wait_marked(&rig, ERRAND, "meanwhile", "a", "two");
    rig.command(&["diff", "--installed", &rig.name("p")])
        .arg(fixture("rogue"))
        .finish()
        .failure(&["would run none"]);

    // A name of the outgoing revision's may stay in the list.
    rig.install("p", with(favours, json!({"controllers": ["a", "c"]})));
    rig.lab.create(errand("unserved", json!({})));
    rig.lab.create(object(FAVOUR, "served"));
    wait_marked(&rig, FAVOUR, "served", "c", "three");
    assert_eq!(passes_over(&host, &rig.lab.key("unserved")), 0);

    rig.install("successor", rig.spec(&[]));
    wait_mark(&rig.lab, "unserved", "one");
}

#[test]
fn each_controller_that_runs_claims_its_kind() {
    let rig = Rig::new();
    let _host = rig.host().start();
    rig.install("first", spec_of(&rig, &[controller("only", FAVOUR)], &[]));

    rig.apply("second", spec_of(&rig, &three(), &[]));
    rig.wait_message("second", "KindConflict", "already reconciles Favour");
    // The one that waits holds none of its other kinds.
    rig.install("third", rig.spec(&[]));
    rig.delete("third");

    rig.edit("second", json!({"controllers": ["a", "b"]}));
    rig.wait_running("second");
    rig.apply("third", rig.spec(&[]));
    rig.wait_message("third", "KindConflict", &rig.name("second"));
    rig.wait_running("first");
}

#[test]
fn a_guard_follows_its_own_controllers_kind_and_ends_with_that_controller() {
    let rig = Rig::new();
    let host = rig.host().start();
    let mut controllers = three();
    let guard = json!({"finalizer": "rogue.test/in-use", "fieldManager": "guardian"});
    controllers[2]["watches"] = json!([with(
        watch(CONFIG_MAP, "reference"),
        json!({"trigger": {"path": "spec.map", "guard": guard}})
    )]);
    let spec = spec_of(&rig, &controllers, &[rule("", "configmaps", "get list watch patch")]);
    rig.lab.create(with(object(FAVOUR, "f"), json!({"spec": {"map": "used"}})));
    rig.lab.create(errand("e", json!({"map": "unused"})));
    rig.install("p", spec);

    let delete_guarded = |name| {
        rig.lab.create(object(CONFIG_MAP, name));
        rig.lab
            .wait_for(CONFIG_MAP, name, |map| map["metadata"]["finalizers"] == json!(["rogue.test/in-use"]));
        rig.lab.delete(CONFIG_MAP, name);
    };
    delete_guarded("used");

    // A misspelt name must not pass for the removal of a controller.
    rig.edit("p", json!({"controllers": ["a", "cc"]}));
    rig.wait_reason("p", "InvalidPlugin");
    delete_guarded("unused");
    rig.lab.wait_gone(CONFIG_MAP, "unused");
    assert!(rig.lab.try_get(CONFIG_MAP, "used").is_some());
    // Nor for a host that has never seen the right name.
    drop(host);
    let proxy = pintle_tests::Proxy::start(rig.cluster);
    let host = rig.host().proxy(&proxy).start();
    host.log.wait_pass(&rig.lab.key("e"));
    host.log.wait_text("no controller named");
    // Nor while the controller that was meant is still starting.
    let starting = proxy.on(|request| request.resource() == "selfsubjectaccessreviews").hold_request();
    rig.edit("p", json!({"controllers": ["a", "c"]}));
    rig.wait_reason("p", "Loading");
    for name in ["first", "second", "third"] {
        rig.lab.create(errand(name, json!({})));
        host.log.wait_pass(&rig.lab.key(name));
    }
    starting.release();
    rig.wait_running("p");
    assert!(rig.lab.try_get(CONFIG_MAP, "used").is_some());

    rig.edit("p", json!({"controllers": ["a"]}));
    rig.lab.wait_gone(CONFIG_MAP, "used");
    eventually("the guard has left the status", || rig.get("p")["status"]["guards"].is_null());
}

#[test]
fn inspect_lists_each_controller_and_what_else_the_manifest_declares() {
    let mut controllers = three();
    controllers[1]["kind"]["filters"] = json!([{"type": "computed"}]);
    controllers[2] = with(controllers[2].take(), json!({"resync": "5m", "watches": [watch(POD, "owner")]}));
    let manifest = json!({
        "controllers": controllers,
        "watches": [with(watch(CONFIG_MAP, "none"), json!({"computedIndexes": ["words"]}))],
        "metrics": [{"name": "runs", "type": "counter"}],
        "limits": {"memory": "128Mi"},
        "reusable": true,
    });
    let settings = json!({"manifest": manifest}).to_string();

    let text =
        pintle().arg("inspect").arg(fixture("rogue")).args(["--settings", &settings]).finish().success();

    let expected = "\
Controller: a
Reconciles: Errand (rogue.test/v1)
Resync:     10h
Controller: b
Reconciles: Errand (rogue.test/v1), filtered by the plugin
Resync:     10h
Controller: c
Reconciles: Favour (rogue.test/v1)
Resync:     5m
Watches:    Pod (v1): wakes its owners
Caches:     ConfigMap (v1): cached only, indexed by words
Metrics:    pintle_counter_runs_total
Needs:      memory 128Mi
Instances:  may be reused
";
    assert!(text.contains(expected), "{text}");
}
