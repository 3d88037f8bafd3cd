//! A controller-runtime operator that knows nothing of Pintle, `tests/go/operator`, as a process and as a plugin.

mod build;
mod chores;
mod client;
mod handlers;
mod outside;
mod rollouts;
mod site;
mod suite;
mod take_over;
mod trees;
mod webhooks;

use std::collections::BTreeMap;

use pintle_tests::{Kind, Value, json};

const TREE: Kind = ("orchard.example.com/v1", "Tree");
const CHORE: Kind = ("orchard.example.com/v1", "Chore");

/// What a part of the suite saw, by name. It must be the same however the operator runs.
type Observed = BTreeMap<String, Value>;

fn object(kind: Kind, name: &str, spec: Value) -> Value {
    json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": name}, "spec": spec})
}

/// Without managed fields, and with `*` for each value that differs between two runs.
fn normalized(mut value: Value) -> Value {
    const VARYING: [&str; 5] =
        ["uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "lastTransitionTime"];
    match &mut value {
        Value::Array(items) => items.iter_mut().for_each(|item| *item = normalized(item.take())),
        Value::Object(members) => {
            members.remove("managedFields");
            for (name, member) in members {
                *member =
                    if VARYING.contains(&name.as_str()) { "*".into() } else { normalized(member.take()) };
            }
        }
        _ => {}
    }
    value
}
