//! The oracle must be able to fail: each case breaks one rule in a cluster that had converged.

use pintle_tests::installation::percentile;
use pintle_tests::{Value, json};

use pintle_tests::chaos::{
    etcd::Change,
    oracle::{ENDLESS_HOLD, Oracle},
    stored::FINALIZER,
    workload::OTHER_FINALIZER,
};

const PLUGIN: &str = "/registry/pintle.dev/plugins/orders";
const SUPPLIER: &str = "/registry/chaos.test.pintle.dev/suppliers/chaos-a/main";
const ORDER: &str = "/registry/chaos.test.pintle.dev/orders/chaos-a/o";
const SECRET: &str = "/registry/secrets/chaos-a/o";
const CONFIG_MAP: &str = "/registry/configmaps/chaos-a/o-1";

/// A key in etcd, a JSON pointer into its object, and the new value there. A null object is a deletion.
type Edit = (&'static str, &'static str, Value);

fn converged() -> Vec<(&'static str, Value)> {
    let revision = json!({"settings": {"stamp": "old"}, "rollout": null});
    let ready = json!([{"type": "Ready", "reason": "Running"}]);
    let status = json!({"observedGeneration": 0, "active": revision, "conditions": ready});
    let finalizers = [FINALIZER, OTHER_FINALIZER];
    let order = json!({
        "kind": "Order",
        "metadata": {"namespace": "chaos-a", "name": "o", "uid": "u", "finalizers": finalizers, "deletionTimestamp": null},
        "spec": {"edit": 2},
        "status": {
            "edit": 2,
            "stamp": "old",
            "child": "o-1",
            "conditions": [{"type": "Ready", "message": "2"}, {"type": "Other", "message": "7"}],
            "handlers": [{"name": "plugin", "edit": 2}, {"name": "other", "visit": 7}],
        },
    });
    vec![
        (PLUGIN, json!({"kind": "Plugin", "spec": revision, "status": status})),
        (SUPPLIER, json!({"kind": "Supplier", "metadata": {"namespace": "chaos-a"}})),
        (ORDER, order),
        (SECRET, child("Secret", "u", "Mg==")),
        (CONFIG_MAP, child("ConfigMap", "u", "2")),
    ]
}

fn child(kind: &str, owner: &str, edit: &str) -> Value {
    json!({"kind": kind, "metadata": {"name": "o-1", "ownerReferences": [{"uid": owner}]}, "data": {"edit": edit}})
}

/// The first violation, or else what keeps the cluster from having converged.
fn verdict(edits: &[Edit]) -> Result<(), String> {
    let (mut oracle, mut objects) = (Oracle::default(), serde_json::Map::new());
    let start = converged().into_iter().map(|(key, object)| (key, "", object));
    for (key, pointer, value) in start.chain(edits.iter().cloned()) {
        let object = objects.entry(key).or_insert(Value::Null);
        *object.pointer_mut(pointer).unwrap() = value;
        let value = (!object.is_null()).then(|| object.to_string().into_bytes());
        oracle.observe(Change { revision: 1, key: key.into(), value });
        oracle.converge().ok();
    }
    oracle.violations.first().cloned().map_or_else(|| oracle.converge(), Err)
}

fn canary(percent: u32) -> Edit {
    let steps = json!([{"percent": percent, "hold": ENDLESS_HOLD}]);
    (PLUGIN, "/spec", json!({"settings": {"stamp": "new"}, "rollout": {"steps": steps}}))
}

#[test]
fn the_oracle_names_each_broken_rule() {
    let (place, second) = (percentile("chaos-a/o"), "/registry/configmaps/chaos-a/o-2");
    let deleted = (ORDER, "/metadata/deletionTimestamp", json!("now"));
    let released = (ORDER, "/metadata/finalizers", json!([OTHER_FINALIZER]));
    let taken = (ORDER, "/status/stamp", json!("new"));
    let rolled_back = (PLUGIN, "/status/conditions/0/reason", json!("RolledBack"));
    let cases = [
        ("lacks its last edit in status.edit", vec![(ORDER, "/spec/edit", json!(3))]),
        ("lacks its last edit in its ConfigMap", vec![(CONFIG_MAP, "/data/edit", json!("1"))]),
        ("has no Secret", vec![(SECRET, "", Value::Null)]),
        ("status.edit was lost or went back", vec![(ORDER, "/status/edit", json!(1))]),
        (r#"condition "Other" was lost"#, vec![(ORDER, "/status/conditions/1/message", json!("6"))]),
        (r#"handler "other" was lost"#, vec![(ORDER, "/status/handlers/1", json!({"name": "other"}))]),
        ("another writer's finalizer", vec![(ORDER, "/metadata/finalizers", json!([FINALIZER]))]),
        ("made twice", vec![(second, "", child("ConfigMap", "u", "2"))]),
        ("made with no finalizer", vec![(second, "", child("ConfigMap", "gone", "2"))]),
        ("has not been cleaned up", vec![deleted.clone()]),
        ("was not deleted", vec![released.clone()]),
        ("left behind", vec![deleted, (SECRET, "", Value::Null), released]),
        ("Supplier that is in use", vec![(SUPPLIER, "", Value::Null)]),
        ("took a key outside", vec![canary(place), taken.clone()]),
        ("the Plugin is Running", vec![canary(place + 1), taken.clone()]),
        ("has had no pass by revision old", vec![canary(place + 1), taken.clone(), rolled_back.clone()]),
        ("outside its 0%", vec![canary(place + 1), rolled_back, taken]),
    ];
    assert_eq!(verdict(&[]), Ok(()));
    for (phrase, edits) in cases {
        let verdict = verdict(&edits);
        assert!(
            verdict.as_ref().is_err_and(|why| why.contains(phrase)),
            "expected {phrase:?}, got {verdict:?}"
        );
    }
}
