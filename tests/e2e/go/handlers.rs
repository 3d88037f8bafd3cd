//! Which keys each change wakes, in each controller of `tests/go/operator/internal/controller/recorders.go`.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use pintle_tests::{Api, Kind, Value, eventually, json};

use super::Observed;
use super::site::Site;
use crate::plugins::rig::SECRET;

const BELL: Kind = ("orchard.example.com/v1", "Bell");
const ROPE: Kind = ("orchard.example.com/v1", "Rope");
const WAKEUP: Kind = ("orchard.example.com/v1", "Wakeup");

/// How long a missing wake-up is waited for. It is short, so that one run shows every row that is wrong.
const PATIENCE: Duration = Duration::from_secs(15);

enum Change {
    Create(Value),
    Patch(Value),
    Status(Value),
    Delete,
}

/// What it shows, the kind and name of the object, its change, and the wake-ups as [`parse`] reads them.
type Row = (&'static str, Kind<'static>, &'static str, Change, &'static str);

fn owner(kind: Kind, name: &str, is_controller: bool) -> Value {
    json!({"apiVersion": kind.0, "kind": kind.1, "name": name, "uid": name, "controller": is_controller})
}

#[rustfmt::skip]
fn table() -> Vec<Row> {
    use Change::*;
    let label = |name: &str, value: Value| json!({"metadata": {"labels": {name: value}}});
    let owners = |owners: &[Value]| json!({"metadata": {"ownerReferences": owners}});
    let spec = |spec: Value| json!({"spec": spec});
    let foreign = ("other.example.com/v1", "Bell");
    vec![
        ("a create", BELL, "a", Create(json!({})), "plain generation labels annotations second-watch: a"),
        ("a higher volume", BELL, "a", Patch(spec(json!({"volume": 2}))), "plain generation second-watch louder only-edits: a"),
        ("a lower volume", BELL, "a", Patch(spec(json!({"volume": 1}))), "plain generation second-watch only-edits: a"),
        ("a status", BELL, "a", Status(json!({"rung": true})), "plain: a"),
        ("an annotation", BELL, "a", Patch(json!({"metadata": {"annotations": {"a": "b"}}})), "plain annotations: a"),
        ("a label that passes a filter", BELL, "a", Patch(label("metal", json!("brass"))), "plain labels event-filter: a"),
        ("a label that no longer does", BELL, "a", Patch(label("metal", json!("tin"))), "plain labels: a"),
        ("a target", BELL, "a", Patch(spec(json!({"target": "b"}))), "plain generation only-edits: a; second-watch: a b"),
        ("a change that only the second watch passes", BELL, "a", Status(json!({"rung": false})), "plain: a; second-watch: b"),
        ("a delete", BELL, "a", Delete, "plain generation labels annotations: a; second-watch: a b"),

        ("no owner", ROPE, "r", Create(json!({})), "funcs: created-r"),
        ("owners", ROPE, "r", Patch(owners(&[owner(BELL, "a", true), owner(BELL, "b", false)])), "owns: a; every-owner: a b"),
        ("an owned spec", ROPE, "r", Patch(spec(json!({"volume": 1}))), "owns owns-generation: a; every-owner: a b"),
        ("an owned status", ROPE, "r", Status(json!({"rung": true})), "owns: a; every-owner: a b"),
        ("another controller", ROPE, "r", Patch(owners(&[owner(BELL, "c", true)])), "owns: a c; every-owner: a b c"),
        ("a label on what is owned", ROPE, "r", Patch(label("metal", json!("brass"))),
            "owns every-owner event-filter: c; metadata: brass; no-for: lab/ /r"),
        ("an empty key", ROPE, "r", Patch(spec(json!({"volume": 0}))),
            "owns every-owner event-filter owns-generation: c; metadata: brass; no-for: / lab/ /r"),
        ("old and new metadata", ROPE, "r", Patch(label("metal", json!("tin"))), "owns every-owner: c; metadata: brass tin"),
        ("an owned delete", ROPE, "r", Delete, "owns every-owner owns-generation: c; metadata: tin; funcs: deleted-r"),
        ("owners of other kinds", ROPE, "s", Create(owners(&[owner(foreign, "a", true), owner(ROPE, "b", false)])), "funcs: created-s"),
        ("a mapped create", ROPE, "t", Create(spec(json!({"target": "a"}))), "mapped: a; funcs: created-t"),
        ("old and new targets", ROPE, "t", Patch(spec(json!({"target": "b"}))), "mapped: a b; funcs: a-to-b"),
        ("a mapped delete", ROPE, "t", Delete, "mapped: b; funcs: deleted-t"),

        ("outside the cache's selector", SECRET, "x", Create(json!({})), ""),
        ("entering it", SECRET, "x", Patch(label("cached", json!("true"))), "by-object: x"),
        ("inside it", SECRET, "x", Patch(json!({"stringData": {"a": "b"}})), "by-object: x"),
        ("leaving it", SECRET, "x", Patch(label("cached", Value::Null)), "by-object: x"),
        ("a delete outside it", SECRET, "x", Delete, ""),
    ]
}

/// Creates an object that wakes every controller that watches its kind, and returns those wake-ups.
fn add_sentinel(sentinels: &Api, kind: Kind, name: &str) -> BTreeSet<String> {
    let labels = json!({"metal": "brass", "cached": "true"});
    let mut object = json!({"metadata": {"labels": labels, "ownerReferences": [owner(BELL, name, true)]}});
    let wakes = match kind {
        BELL => format!(
            "plain generation labels annotations louder event-filter: {name}; second-watch: {name} echo"
        ),
        ROPE => format!(
            "owns every-owner owns-generation event-filter: {name}; mapped: echo; funcs: created-{name}; \
             metadata: brass; no-for: sentinels/ /{name}"
        ),
        _ => format!("by-object: {name}"),
    };
    if kind != SECRET {
        object["spec"] = json!({"volume": 1, "target": "echo"});
    }
    create(sentinels, kind, name, object);
    parse(sentinels, &wakes)
}

pub fn each_change_wakes_the_right_keys(site: &Site) -> Observed {
    let (lab, sentinels) = (site.cluster.namespace("lab"), site.cluster.namespace("sentinels"));
    let mut problems = Vec::new();
    // A controller takes the changes to a kind in order, so whatever a row wakes comes before its sentinel.
    let mut check = |title: &str, mut expected: BTreeSet<String>, kind, sentinel: &str| {
        expected.extend(add_sentinel(&sentinels, kind, sentinel));
        let woken = take_wakeups(site, &expected);
        if woken != expected {
            let (missing, extra) = (&expected - &woken, &woken - &expected);
            problems.push(format!("{title}: missing {missing:?}, extra {extra:?}"));
        }
    };

    // The first also wait for the watches to start, and the last show that no other kind's controller woke late.
    let kinds = [BELL, ROPE, SECRET];
    kinds.into_iter().for_each(|kind| check("the start", BTreeSet::new(), kind, "first"));
    for (number, (title, kind, name, change, wakes)) in table().into_iter().enumerate() {
        match change {
            Change::Create(object) => create(&lab, kind, name, object),
            Change::Patch(patch) => drop(lab.patch(kind, name, patch)),
            Change::Status(status) => drop(lab.patch_status(kind, name, status)),
            Change::Delete => lab.delete(kind, name),
        }
        check(title, parse(&lab, wakes), kind, &format!("after-{number}"));
    }
    kinds.into_iter().for_each(|kind| check("the end", BTreeSet::new(), kind, "last"));

    assert!(problems.is_empty(), "{}", problems.join("\n"));
    Observed::new()
}

fn create(lab: &Api, kind: Kind, name: &str, mut object: Value) {
    (object["apiVersion"], object["kind"], object["metadata"]["name"]) =
        (kind.0.into(), kind.1.into(), name.into());
    lab.create(object);
}

/// Reads `CONTROLLER...: KEY...; ...`. A key without a slash is a name in `lab`.
fn parse(lab: &Api, wakes: &str) -> BTreeSet<String> {
    let mut wakeups = BTreeSet::new();
    for (controllers, keys) in wakes.split(';').filter_map(|group| group.split_once(':')) {
        for key in keys.split_whitespace() {
            let key = if key.contains('/') { key.into() } else { lab.key(key) };
            wakeups.extend(controllers.split_whitespace().map(|controller| format!("{controller} {key}")));
        }
    }
    wakeups
}

/// Waits for `expected`, and returns and deletes all the records that there are then.
fn take_wakeups(site: &Site, expected: &BTreeSet<String>) -> BTreeSet<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let describe =
        |wakeup: &Value| format!("{} {}", text(&wakeup["spec"]["controller"]), text(&wakeup["spec"]["key"]));
    let start = Instant::now();
    eventually("the wake-ups", || {
        let woken: BTreeSet<_> = site.cluster.list(WAKEUP).iter().map(describe).collect();
        woken.is_superset(expected) || start.elapsed() > PATIENCE
    });
    let deleted = site.cluster.request("DELETE", "/apis/orchard.example.com/v1/wakeups", None).json();
    deleted["items"].as_array().into_iter().flatten().map(describe).collect()
}
