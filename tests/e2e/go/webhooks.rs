//! Defaulting, validation and conversion.

use pintle_tests::{Kind, Response, Value, eventually, json};
use regex::Regex;

use super::site::Site;
use super::trees::wait_reason;
use super::{Observed, TREE, normalized, object};
use crate::plugins::rig::holds;

const TREE_V2: Kind = ("orchard.example.com/v2", "Tree");

pub fn trees_are_defaulted_validated_and_converted(site: &Site) -> Observed {
    let (lab, mut seen) = (site.cluster.namespace("webhooks"), Observed::new());
    let mut keep = |name: &str, value| seen.insert(name.into(), normalized(value));
    let try_create = |kind: Kind, spec| {
        let path = format!("/apis/{}/namespaces/webhooks/trees?dryRun=All", kind.0);
        lab.request("POST", &path, object(kind, "tried", spec))
    };

    let created = lab.create(object(TREE, "oak", json!({"variety": "oak", "plot": "north/3"})));
    assert_eq!(created["spec"]["branches"], 1);
    assert_eq!(created["metadata"]["annotations"]["orchard.example.com/planted-by"], "admin");
    keep("defaulted", created);
    lab.create(object(TREE_V2, "elm", json!({"variety": "elm", "plot": {"field": "south", "row": "7"}})));
    assert_eq!(
        wait_reason(&lab, "elm", "Growing")["spec"],
        json!({"variety": "elm", "branches": 1, "plot": "south/7"})
    );
    wait_reason(&lab, "oak", "Growing");
    assert_eq!(lab.get(TREE_V2, "oak")["spec"]["plot"], json!({"field": "north", "row": "3"}));
    keep("as v1", lab.list(TREE).into());
    keep("as v2", lab.list(TREE_V2).into());
    let slashed = try_create(TREE_V2, json!({"plot": {"field": "a/b", "row": "1"}}));
    assert!(slashed.status == 500 && slashed.body.contains("which v1 cannot store"), "{slashed:?}");

    let bushy = try_create(TREE, json!({"variety": "ash", "branches": 11}));
    assert_eq!(bushy.status, 201, "{bushy:?}");
    assert_eq!(bushy.headers["warning"], r#"299 - "more than 10 branches need pruning""#);

    let data = json!({"ash": "dieback"});
    lab.create(
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "quarantine"}, "data": data}),
    );
    let refused = eventually("the webhook reads the ConfigMap", || {
        Some(try_create(TREE, json!({"variety": "ash"}))).filter(|response| response.status != 201)
    });
    keep("create", refusal(&refused, 403, "ash is in quarantine for dieback"));

    let oak = lab.path(TREE, "oak");
    let grafted = lab.request("PATCH", &oak, json!({"spec": {"variety": "elm"}}));
    keep("update", refusal(&grafted, 422, "it was planted as oak"));
    lab.patch(TREE, "oak", json!({"metadata": {"labels": {"protected": "true"}}}));
    keep("delete", refusal(&lab.request("DELETE", &oak, None), 403, "this tree is protected"));
    seen
}

/// The Status, without the webhook's name, which the host chooses.
#[track_caller]
fn refusal(response: &Response, code: u16, phrase: &str) -> Value {
    let text = Regex::new(r"webhook \S+ denied").unwrap().replace(&response.body, "webhook denied");
    let status: Value = serde_json::from_str(&text).unwrap();
    assert!(
        response.status == code && holds(&status["message"], phrase),
        "expected {phrase:?}: {response:?}"
    );
    status
}
