//! `spec.reuseInstances`.

use super::*;

/// With one instance, so that every pass meets the same.
fn spec(rig: &Rig, is_reusable: bool, reuses: bool) -> Value {
    let changes = json!({
        "settings": {"manifest": {"reusable": is_reusable}},
        "reuseInstances": reuses,
        "limits": {"concurrency": 1, "memory": "16Mi", "timeout": "2s"},
    });
    with(rig.spec(&[]), changes)
}

/// What the instances of the next two passes have counted.
#[track_caller]
fn counts(rig: &Rig, host: &Host) -> [Value; 2] {
    [(); 2].map(|()| rig.replies(host, &[json!({"do": "count"})])[0]["ok"].take())
}

#[test]
fn an_instance_is_kept_only_if_both_sides_agree_and_only_under_the_same_revision_and_grant() {
    let rig = Rig::new();
    let host = rig.host().start();
    for (is_reusable, reuses, expected) in
        [(false, true, [1, 1]), (true, false, [1, 1]), (true, true, [1, 2])]
    {
        rig.install("p", spec(&rig, is_reusable, reuses));
        assert_eq!(counts(&rig, &host), expected);
    }

    let wider =
        json!({"permissions": {"namespaces": [rig.lab.name(), rig.cluster.fresh_namespace().name()]}});
    for (change, expected) in [
        (json!({"settings": {"mark": "two"}}), [1, 2]),
        (wider, [1, 2]),
        (json!({"reuseInstances": false}), [1, 1]),
    ] {
        rig.edit("p", change);
        rig.wait_running("p");
        assert_eq!(counts(&rig, &host), expected);
    }
}

#[test]
fn an_instance_outlasts_an_error_but_not_a_trap_a_limit_or_a_thousand_calls() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.install("p", spec(&rig, true, true));
    assert_eq!(counts(&rig, &host), [1, 2]);
    rig.pass(&host, json!({"steps": [], "result": r#"{"error": "no", "terminal": true}"#}));
    assert_eq!(counts(&rig, &host), [3, 4]);

    for misdeed in ["trap", "hoard", "spin"] {
        // A retry that has begun ends before the next pass does, since there is one instance.
        assert_eq!(rig.pass(&host, json!({"steps": [{"do": misdeed}]}))["message"], "pass failed");
        assert_eq!(counts(&rig, &host), [1, 2], "{misdeed}");
    }

    let log = host.log.since_now();
    rig.lab.create(errand("busy", json!({"steps": [{"do": "count"}], "result": r#"{"requeueAfterMs": 0}"#})));
    let mut highest = 0;
    log.wait("a new instance", |line| {
        let told: Value = line["fields"].as_str().map(|fields| fields.parse().unwrap()).unwrap_or_default();
        highest = highest.max(told["ok"].as_u64().unwrap_or(0));
        told["ok"] == 1
    });
    assert!((900..=1000).contains(&highest), "{highest}");
}

#[test]
fn a_lock_ends_with_its_pass_though_the_instance_stays() {
    let (rig, listener) = (Rig::new(), Listener::ok(None));
    let host = rig.host().start();
    let changes = json!({"limits": {"concurrency": 2, "timeout": "1m"}});
    rig.install("p", with(with(spec(&rig, true, true), reaching(&listener)), changes));
    let lock = json!({"do": "lock", "key": "k"});
    replies(&rig, &host, [lock.clone()]);

    listener.hold();
    rig.lab.create(errand("occupier", json!({"steps": [{"do": "http", "url": listener.origin}]})));
    listener.wait_calls(1);

    assert_ok(&rig.replies(&host, &[lock])[0]);
    assert_eq!(passes_over(&host, &rig.lab.key("occupier")), 0);
}

#[test]
fn a_preview_has_a_fresh_instance_for_each_pass() {
    let rig = Rig::new();
    let _host = rig.host().start();
    for name in ["a", "b", "c"] {
        rig.lab.create(errand(name, json!({"steps": [{"do": "count", "expect": ["", 1]}]})));
    }

    rig.apply("p", with(spec(&rig, true, true), json!({"rollout": {"preview": true}})));

    let preview = &rig.wait_reason("p", "AwaitingApproval")["status"]["candidate"]["preview"];
    assert_eq!([&preview["passes"], &preview["errors"]], [3, 0]);
}
