//! The JSON Patch with which a mutating webhook answers.

use std::collections::BTreeSet;

use crate::{
    Error, ErrorCode, Result,
    shared::{
        compare::same,
        document::{Document, Json, Nulls, side_by_side},
        merge::{Rules, merge},
        schema::Shape,
        write::{list, object, quoted},
    },
};

/// The patch that makes on `original` the changes from `before` to `after`, which are a type's views of it. They are
/// merged as in a save, so what the type lacks stays, also in the entries of a list.
pub fn of_edit(original: &str, before: &str, after: &str) -> Result<Option<String>> {
    let (original, before, after) =
        (Document::parse(original)?, Document::parse(before)?, Document::parse(after)?);
    let original = original.root();
    let rules = Rules { nulls: Nulls::Kept, owned_conditions: &BTreeSet::new(), shape: Shape::unknown() };
    let merged = merge(before.root(), after.root(), Some(original), original, rules).object;
    let merged = merged.map_err(|why| Error::with_code(ErrorCode::Invalid, why))?;
    let mut operations = Vec::new();
    add_differences("", original, Document::parse(&merged)?.root(), &mut operations);
    Ok((!operations.is_empty()).then(|| list(operations)))
}

fn add_differences(path: &str, from: Json, to: Json, operations: &mut Vec<String>) {
    if same(from, to, Nulls::Kept) {
        return;
    }
    if from.is_object() && to.is_object() {
        for (name, [from, to]) in side_by_side([from, to]) {
            let name = name.replace('~', "~0").replace('/', "~1");
            add_differences(&format!("{path}/{name}"), from, to, operations);
        }
    } else if from.is_list() && to.is_list() {
        let [mut from, mut to] = [from, to].map(|list| list.items().collect::<Vec<_>>());
        while from.last().zip(to.last()).is_some_and(|(from, to)| same(*from, *to, Nulls::Kept)) {
            from.pop();
            to.pop();
        }
        let entry = |list: &[_], position: usize| list.get(position).copied().unwrap_or_else(Json::absent);
        for position in 0..from.len().max(to.len()) {
            // Each removal moves the next entry up.
            let path = format!("{path}/{}", position.min(to.len()));
            add_differences(&path, entry(&from, position), entry(&to, position), operations);
        }
    } else {
        let operation = match (from.is_absent(), to.is_absent()) {
            (true, _) => r#""add""#,
            (_, true) => r#""remove""#,
            _ => r#""replace""#,
        };
        operations.push(object([("op", operation), ("path", &quoted(path)), ("value", to.text())]));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn value() -> impl Strategy<Value = Value> {
        prop_oneof![Just(Value::Null), (0..3).prop_map(Value::from)].prop_recursive(3, 20, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::btree_map("a|b|/|~1", inner, 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, ..crate::seeded() })]

        #[test]
        fn the_operations_turn_one_value_into_the_other(from in value(), to in value()) {
            let (mut from, to) = (json!({"spec": from}), json!({"spec": to}));
            let texts = [&from, &to].map(Value::to_string);
            let [one, other] = texts.each_ref().map(|text| Document::parse(text).unwrap());
            let mut operations = Vec::new();
            add_differences("", one.root(), other.root(), &mut operations);
            let patch: ::json_patch::Patch = serde_json::from_str(&list(operations)).unwrap();
            ::json_patch::patch(&mut from, &patch).unwrap();
            prop_assert_eq!(from, to);
        }
    }

    #[test]
    fn a_patch_holds_only_the_edit() {
        let original = json!({"spec": {"unknown": 1, "ports": [{"name": "a", "unknown": 2}]}});
        let before = json!({"spec": {"size": 0, "ports": [{"name": "a"}]}, "status": {"ready": false}});
        let mut after = before.clone();
        after["spec"]["ports"] = json!([{"name": "first"}, {"name": "a"}]);
        after["metadata"] = json!({"labels": {"a/b": "c"}});
        let patch = of_edit(&original.to_string(), &before.to_string(), &after.to_string()).unwrap().unwrap();
        assert_eq!(
            patch.parse::<Value>().unwrap(),
            json!([
                {"op": "add", "path": "/metadata", "value": {"labels": {"a/b": "c"}}},
                {"op": "add", "path": "/spec/ports/0", "value": {"name": "first"}},
            ])
        );
    }
}
