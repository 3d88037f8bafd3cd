//! A plugin that was built against a release's contract gets the same answers from today's host.

use std::time::{SystemTime, UNIX_EPOCH};

use pintle_tests::{Api, Cluster, Kind, Value, eventually, json, read_yaml};

use super::release::{Release, losses};
use super::witness::{PROBE, probe, wait_status};
use crate::capabilities::listener::{Answer, Authority, Call, Listener};

const CONFIG_MAP: Kind = ("v1", "ConfigMap");

/// The objects, servers and settings that `calls.yaml` counts on.
pub struct Scene {
    pub lab: Api,
    pub settings: Value,
    pub server: Listener,
    stranger: Listener,
}

impl Scene {
    pub fn new(lab: Api) -> Scene {
        let authority = Authority::new();
        let (server, stranger) =
            (Listener::start(Some(&authority), |_, call| serve(call)), Listener::ok(None));
        let config = Cluster::shared().kubeconfig().to_json().to_string();
        let metadata = json!({"name": "remote"});
        lab.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"config": config}}));

        let mut other = probe("other", json!({"large": (1u64 << 53) + 1}));
        other["metadata"]["labels"] = json!({"ignored": "yes"});
        let mut stale = lab.create(other);
        stale["metadata"].as_object_mut().unwrap().remove("managedFields");
        lab.patch(PROBE, "other", json!({"spec": {"edited": true}}));
        let settings = json!({
            "edition": 1,
            "origin": server.origin,
            "otherOrigin": stranger.origin,
            "ca": authority.pem,
            "stale": stale,
        });
        Scene { lab, settings, server, stranger }
    }
}

fn serve(call: &Call) -> Answer {
    let (uri, question) = (call.uri.to_string(), call.header("x-question"));
    let echo = json!({"method": call.method, "uri": uri, "question": question, "body": call.json()});
    match call.uri.path() {
        "/moved" => Answer::new(302, &[("location", "/echo")], ""),
        "/never" => Answer::Never,
        _ => Answer::new(418, &[("X-Answer", "given")], echo.to_string()),
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos().try_into().unwrap()
}

#[test]
fn every_import_answers_as_it_did() {
    for release in Release::all() {
        let Scene { lab, settings, server, stranger } = Scene::new(release.cluster().fresh_namespace());
        let host = release.host(&lab, settings, &[&server.origin]).start();
        let (calls, start) = (read_yaml(release.path("witness/calls.yaml")), now());

        lab.create(probe("script", json!({"calls": calls})));

        let answers: Value =
            serde_json::from_str(wait_status(&lab, "script")["answers"].as_str().unwrap()).unwrap();
        let changed = calls.iter().filter_map(|call| {
            let id = call["id"].as_str().unwrap();
            let losses = losses(id, &call["expect"], &answers[id]);
            (!losses.is_empty()).then(|| format!("{}, in {}", losses.join("; "), answers[id]))
        });
        let changed: Vec<_> = changed.collect();
        assert!(
            changed.is_empty(),
            "answers have changed since release {}:\n{}",
            release.name,
            changed.join("\n")
        );

        let number = |id: &str| answers[id]["ok"].as_u64().unwrap();
        assert!((start..=now()).contains(&number("now")), "{}", number("now"));
        assert_ne!(number("random"), number("random-again"));
        assert_eq!(stranger.connections(), 0);
        let owners = lab.get(CONFIG_MAP, "a")["metadata"]["managedFields"].take();
        let mut managers: Vec<_> =
            owners.as_array().unwrap().iter().map(|owner| owner["manager"].as_str()).collect();
        managers.sort();
        assert_eq!(managers, ["applier", "creator", "pintle/witness", "saver"].map(Some));
        for level in ["debug", "info", "warn", "error"] {
            assert_eq!(host.log.wait_text(&format!("said at {level}"))["level"], level.to_uppercase());
        }
        assert_eq!(host.log.wait_text("said at info")["fields"], r#"{"count":1}"#);
        for (r#type, reason, message) in
            [("Normal", "Noted", "all is well"), ("Warning", "Doubted", "all is not well")]
        {
            let event = eventually(reason, || {
                lab.list(("v1", "Event")).into_iter().find(|event| event["reason"] == reason)
            });
            let expected = json!({"type": r#type, "message": message, "involvedObject": {"name": "script"}});
            release.assert_kept(reason, &expected, &event);
        }
    }
}

#[test]
fn every_result_of_a_pass_means_what_it_did() {
    for release in Release::all() {
        let lab = release.cluster().fresh_namespace();
        let host = release.host(&lab, json!({}), &[]).start();
        let passes =
            |name, message| host.log.count(|line| line["key"] == lab.key(name) && line["message"] == message);

        lab.create(probe("done", json!({})));
        lab.create(probe("terminal", json!({"result": {"error": "hopeless", "terminal": true}})));
        host.log.wait_pass(&lab.key("done"));
        assert_eq!(host.log.wait_failed_pass(&lab.key("terminal"))["error"], "hopeless");
        lab.create(probe("requeue", json!({"result": {"requeueAfterMs": 20}})));
        lab.create(probe("error", json!({"result": {"error": "not yet"}})));
        lab.create(probe("abort", json!({"calls": [{"id": "end", "call": "log.abort", "text": "gave up"}]})));

        eventually("requeues and retries", || {
            passes("requeue", "pass done") > 4 && passes("error", "pass failed") > 4
        });
        assert_eq!([passes("done", "pass done"), passes("terminal", "pass failed")], [1, 1]);
        let aborted = host.log.wait_failed_pass(&lab.key("abort"));
        assert!(aborted["error"].as_str().unwrap().contains("gave up"), "{aborted}");
        assert_eq!(lab.get(PROBE, "abort")["status"], Value::Null);
    }
}

#[test]
fn the_mapper_and_the_other_triggers_wake_what_they_did() {
    for release in Release::all() {
        let lab = release.cluster().fresh_namespace();
        let host = release.host(&lab, json!({}), &[]).start();
        let add = |kind, metadata: Value, data: Value| {
            lab.create(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data}))
        };
        let assert_wakes = |name: &str, change: &dyn Fn() -> Value| {
            let log = host.log.since_now();
            change();
            log.wait_pass(&lab.key(name));
        };

        let mapped = |name| json!({"name": name, "labels": {"wakes": "map"}});
        assert_wakes("configmap.none.one", &|| add("ConfigMap", mapped("m"), json!({"word": "one"})));
        assert_wakes("configmap.one.two", &|| lab.patch(CONFIG_MAP, "m", json!({"data": {"word": "two"}})));
        assert_wakes("configmap.two.none", &|| {
            lab.request("DELETE", &lab.path(CONFIG_MAP, "m"), None).json()
        });

        let owner = json!({"apiVersion": PROBE.0, "kind": PROBE.1, "name": "owner", "uid": "1"});
        assert_wakes("owner", &|| {
            add("ConfigMap", json!({"name": "o", "ownerReferences": [owner]}), json!({}))
        });
        assert_wakes("named", &|| add("ConfigMap", json!({"name": "f"}), json!({"probe": "named"})));
        assert_wakes("referrer", &|| lab.create(probe("referrer", json!({"secrets": [{"name": "s"}]}))));
        assert_wakes("referrer", &|| add("Secret", json!({"name": "s"}), json!({})));

        let read = json!({"id": "read", "call": "cluster.get", "of": "v1/ConfigMap", "name": "awaited"});
        assert_wakes("reader", &|| lab.create(probe("reader", json!({"calls": [read]}))));
        assert_wakes("reader", &|| add("ConfigMap", json!({"name": "awaited"}), json!({})));

        add("ConfigMap", mapped("refused"), json!({"refuse": "cannot map this"}));
        host.log.wait_text("cannot map this");
    }
}

#[test]
fn an_observer_publishes_and_normalizes_but_does_not_write() {
    for release in Release::all() {
        let lab = release.cluster().fresh_namespace();
        let publish = json!({"id": "publish", "call": "lookup.publish", "name": "a/b", "body": {"found": 1}});
        let write = json!({"id": "write", "call": "cluster.delete", "of": "v1/ConfigMap", "name": "a"});
        lab.create(probe("seen", json!({"calls": [publish, write]})));

        let host = release.host(&lab, json!({"observer": true, "prefix": "id-"}), &[]).start();

        let look_up = |key: &str| host.get(&format!("/lookup/witness/{key}"));
        eventually("the first passes", || look_up("id-seen").status == 200);
        assert_eq!(look_up("id-a/b").json(), json!({"found": 1}));
        assert_eq!(look_up("id-seen").json()["write"]["error"], "forbidden");
        assert_eq!([look_up("seen").status, look_up("id-unseen").status], [404, 404]);
    }
}

#[test]
fn its_manifests_are_read_as_they_were() {
    for release in Release::all() {
        release.assert_kept("inspect", &release.json("witness/inspected.json"), &release.inspected());
        release.inspect("{refuse: these settings will not do}").failure(&["these settings will not do"]);
    }
}
