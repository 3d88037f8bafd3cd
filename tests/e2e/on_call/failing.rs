//! Objects whose passes fail, in Events, status and metrics.

use super::*;
use crate::operator::{mark_from_secret, passes_over, set_secret};

const EVENT: pintle_tests::Kind = ("v1", "Event");

/// The manifest does not ask for Events.
fn granting_events(mut spec: Value) -> Value {
    spec["permissions"]["rules"].as_array_mut().unwrap().push(rule("", "events", "create patch"));
    spec
}

fn wait_failing(rig: &Rig, count: Value) -> Value {
    rig.wait_for("p", |plugin| plugin["status"]["failing"]["count"] == count)["status"].take()
}

#[test]
fn an_object_that_panics_shows_in_an_event_in_status_and_in_a_metric_until_it_is_mended() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.install("p", granting_events(rig.spec(&[])));
    rig.lab.create(errand("broken", json!({"steps": [{"do": "tumble"}]})));
    assert_served(&rig.lab, "one");

    let status = wait_failing(&rig, 1.into());
    assert_eq!(
        status["failing"]["objects"],
        json!([{"kind": "Errand", "namespace": rig.lab.name(), "name": "broken"}])
    );
    assert!(!status.to_string().contains("told to tumble"), "{status}");
    wait_gauge(&rig, &host, "pintle_failing_objects", 1);
    let shown = rig.command(&["status", &rig.name("p")]).finish().success();
    assert!(shown.contains(&format!("Errand {}", rig.lab.key("broken"))), "{shown}");

    eventually("it has failed often", || passes_over(&host, &rig.lab.key("broken")) >= 8);
    let events = eventually("an Event", || Some(rig.lab.list(EVENT)).filter(|events| !events.is_empty()));
    let [event] = &events[..] else { panic!("{events:#?}") };
    assert_eq!(
        [&event["type"], &event["reason"], &event["involvedObject"]["name"]],
        ["Warning", "ReconcileFailed", "broken"]
    );
    // A second comes only if a new minute has begun.
    assert!(holds(&event["message"], "told to tumble") && event["count"].as_u64() <= Some(2), "{event}");

    rig.lab.patch(ERRAND, "broken", json!({"spec": {"steps": null}}));
    wait_failing(&rig, Value::Null);
    wait_gauge(&rig, &host, "pintle_failing_objects", 0);
}

#[test]
fn an_object_stops_counting_however_it_leaves_and_no_event_is_made_without_the_rule() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let mut spec = rig.spec(&[]);
    spec["allowPause"] = true.into();
    let filters = json!([{"type": "labels", "selector": "!ignored"}]);
    spec["settings"]["manifest"]["kind"] =
        json!({"apiVersion": ERRAND.0, "kind": ERRAND.1, "filters": filters});
    rig.install("p", spec);
    for number in 0..14 {
        rig.lab.create(errand(&format!("e{number:02}"), ending(json!({"error": "no", "terminal": true}))));
    }
    assert_eq!(wait_failing(&rig, 14.into())["failing"]["objects"].as_array().unwrap().len(), 10);

    rig.lab.delete(ERRAND, "e00");
    rig.lab.patch(ERRAND, "e01", json!({"metadata": {"labels": {"ignored": ""}}}));
    annotate(&rig, "e02", "pintle.dev/paused", "true".into());
    assert_eq!(wait_failing(&rig, 11.into())["failing"]["objects"][0]["name"], "e03");
    assert_eq!(rig.lab.list(EVENT), [] as [Value; 0]);
}

#[test]
fn no_secrets_value_is_in_an_event_or_an_explanation_however_the_plugin_came_by_it() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.install("p", granting_events(rig.spec(&[rule("", "secrets", "get create")])));
    set_secret(&rig, "read", json!({"password": "read \"hunter2\""}));
    set_secret(&rig, "kept", json!({"password": "kept-hunter2"}));
    let get = |name| json!({"do": "get", "kind": "Secret", "name": name});
    rig.replies(&host, &[get("kept"), json!({"do": "stateSet", "key": "login", "value": "kept-hunter2"})]);

    let made = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "read"}, "stringData": {"a": "made-hunter2"}});
    let error = format!("refused {0}, {0:?}, kept-hunter2 and made-hunter2", "read \"hunter2\"");
    let steps = json!([get("read"), {"do": "create", "kind": "Secret", "body": made}]);
    rig.lab.create(errand("leaky", json!({"steps": steps, "result": json!({"error": error}).to_string()})));

    let masked = r#"refused (secret), "(secret)", (secret) and (secret)"#;
    assert_eq!(wait_state(&rig, &host, "leaky", "Retrying", "")["lastPass"]["error"], masked);
    assert_eq!(eventually("an Event", || rig.lab.list(EVENT).pop())["message"], masked);
}

#[test]
fn a_value_is_masked_also_if_it_is_cut_short_or_holds_another_and_many_kept_ones_hide_nothing_else() {
    let rig = Rig::new();
    let host = rig.host().start();
    set_secret(&rig, "login", json!({"token": "dbadmin"}));
    rig.install("p", mark_from_secret(&rig, rig.spec(&[rule("", "secrets", "get")])));
    let (url, long) = ("postgres://dbadmin:hunter2@db", "hunter2 ".repeat(3000));
    let get = |name: &str| json!({"do": "get", "kind": "Secret", "name": name});
    let keep = |name: &str, data: Value| {
        set_secret(&rig, name, data);
        rig.pass(&host, json!({"steps": [get(name), {"do": "stateSet", "key": "k", "value": "v"}]}));
    };
    keep("database", json!({"url": url, "long": long}));
    for secret in 0..20 {
        keep(
            &format!("s{secret}"),
            (0..150).map(|key| (format!("k{key}"), format!("value {secret} {key}"))).collect(),
        );
    }

    let error = format!("cannot use {url} with {long}");
    rig.lab.create(errand("leaky", ending(json!({"error": error}))));
    let shown = wait_state(&rig, &host, "leaky", "Retrying", "")["lastPass"]["error"].take();
    assert_eq!(shown, "cannot use (secret) with (secret)...");
}
