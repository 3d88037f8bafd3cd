//! An ordinary controller: a finalizer, an owned object, a mapped watch, conditions and Events.

use std::collections::BTreeSet;

use pintle_tests::installation::condition;
use pintle_tests::{Api, Value, eventually, json};

use super::site::{CONFIG, Site};
use super::{Observed, TREE, normalized, object};
use crate::plugins::rig::CONFIG_MAP;

#[track_caller]
pub fn wait_reason(lab: &Api, tree: &str, reason: &str) -> Value {
    lab.wait_for(TREE, tree, |tree| {
        let ready = condition(tree, "Ready");
        ready["reason"] == reason && ready["observedGeneration"] == tree["metadata"]["generation"]
    })
}

#[track_caller]
pub fn wait_sign(lab: &Api, tree: &str, key: &str, value: &str) -> Value {
    lab.wait_for(CONFIG_MAP, &format!("{tree}-sign"), |sign| sign["data"][key] == value)
}

pub fn a_tree_is_planted_repaired_and_felled(site: &Site) -> Observed {
    let (lab, mut seen) = (site.cluster.namespace("trees"), Observed::new());
    let mut keep = |name: &str, value| seen.insert(name.into(), normalized(value));
    lab.patch(("v1", "Namespace"), "trees", json!({"metadata": {"labels": {"region": "coast"}}}));

    lab.apply_yaml(format!("{CONFIG}/samples"));
    let apple = wait_reason(&lab, "apple", "Growing");
    assert_eq!(apple["metadata"]["finalizers"], json!(["orchard.example.com/stump"]));
    assert_eq!(apple["status"]["leaves"], 6);
    let sign = lab.get(CONFIG_MAP, "apple-sign");
    let expected = json!({
        "variety": "apple", "soil": "", "region": "coast", "harvest": "2030-09-01T21:00:00+09:00",
        "season": "spring", "keeper": "",
    });
    assert_eq!(sign["data"], expected);
    assert_eq!(sign["metadata"]["ownerReferences"][0]["uid"], apple["metadata"]["uid"]);
    wait_reason(&lab, "pear", "Growing");

    lab.patch(CONFIG_MAP, "apple-sign", json!({"data": {"variety": "defaced"}}));
    wait_sign(&lab, "apple", "variety", "apple");
    lab.delete(CONFIG_MAP, "apple-sign");
    wait_sign(&lab, "apple", "variety", "apple");
    lab.patch(TREE, "apple", json!({"spec": {"branches": 4}}));
    assert_eq!(wait_reason(&lab, "apple", "Growing")["status"]["leaves"], 10);

    // Only the index leads from the soil to its tree.
    lab.create(object(TREE, "fig", json!({"variety": "fig", "soil": "bed"})));
    keep("without soil", wait_reason(&lab, "fig", "NoSoil"));
    lab.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "bed"}, "data": {"type": "clay"}}));
    wait_sign(&lab, "fig", "soil", "clay");
    wait_reason(&lab, "fig", "Growing");

    lab.delete(TREE, "pear");
    lab.wait_gone(TREE, "pear");
    assert_eq!(lab.get(CONFIG_MAP, "pear-stump")["data"], json!({"variety": "pear"}));

    let expected = [
        "Normal Planted on Tree apple, from tree-planter: put up apple-sign",
        "Normal Planted on Tree fig, from tree-planter: put up fig-sign",
        "Normal Planted on Tree pear, from tree-planter: put up pear-sign",
        "Normal Repainted on Tree apple, from tree-keeper Paint apple-sign: repainted apple-sign",
        r#"Warning NoSoil on Tree fig, from tree-keeper Plant: there is no soil "bed""#,
    ];
    let events =
        eventually("five Events", || Some(events(&lab)).filter(|events| events.len() >= expected.len()));
    assert_eq!(events, expected.map(String::from).into());

    keep("trees", lab.list(TREE).into());
    keep("config maps", lab.list(CONFIG_MAP).into());
    seen
}

/// Without repeats, since the number of passes varies.
fn events(lab: &Api) -> BTreeSet<String> {
    let describe = |event: Value| {
        let text = |pointer| event.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty());
        let source = text("/source/component").or(text("/reportingComponent"));
        let source: Vec<_> = [source, text("/action"), text("/related/name")].into_iter().flatten().collect();
        let [r#type, reason, kind, name, message] =
            ["/type", "/reason", "/involvedObject/kind", "/involvedObject/name", "/message"]
                .map(|pointer| text(pointer).unwrap_or_default());
        format!("{type} {reason} on {kind} {name}, from {}: {message}", source.join(" "))
    };
    lab.list(("v1", "Event")).into_iter().map(describe).collect()
}
