use proptest::prelude::*;
use serde_json::{Value, json};

use super::{
    difference::first_fields,
    document::{Document, Nulls},
    entries::Failure,
    merge::{Rules, merge},
    patch,
    schema::Shape,
    values::same,
};

type Outcome = Result<(Value, Vec<String>), Failure>;

/// The merged object and the contested conditions. `sides` are before, after, the original and what is stored.
pub(super) fn merged(sides: [&Value; 4], owned: &[String], nulls: Nulls) -> Outcome {
    let texts = sides.map(Value::to_string);
    let documents = texts.each_ref().map(|text| Document::parse(text).unwrap());
    let [before, after, original, stored] = documents.each_ref().map(Document::root);
    let rules = Rules { nulls, owned_conditions: &owned.iter().cloned().collect(), shape: Shape::unknown() };
    let merged = merge(before, after, Some(original), stored, rules);
    let object = merged.object.map_err(|refusal| refusal.failure)?;
    Ok((object.parse().unwrap(), merged.contested.into_iter().collect()))
}

/// On the very object that `before` is a view of.
fn on_same(before: &Value, after: &Value, stored: &Value) -> Result<Value, Failure> {
    merged([before, after, stored, stored], &[], Nulls::Absent).map(|(object, _)| object)
}

/// On an object that has been written to since it was `before`.
fn on_newer(before: Value, after: Value, stored: Value, owned: &[String]) -> (Value, Vec<String>) {
    merged([&before, &after, &before, &stored], owned, Nulls::Absent).unwrap()
}

/// What the API server makes of the patch from `stored` to `wanted`.
pub(super) fn patched(stored: &Value, wanted: &Value) -> Value {
    let texts = [stored, wanted].map(Value::to_string);
    let [from, to] = texts.each_ref().map(|text| Document::parse(text).unwrap());
    let mut result = stored.clone();
    match patch::between(from.root(), to.root()) {
        Some(patch) if patch.is_json_patch => {
            json_patch::patch(&mut result, &serde_json::from_str::<json_patch::Patch>(&patch.body).unwrap())
                .unwrap()
        }
        Some(patch) => {
            result =
                patch::apply_merge(from.root(), Document::parse(&patch.body).unwrap().root()).parse().unwrap()
        }
        None => {}
    }
    result
}

fn listing(list: Value) -> Value {
    json!({"metadata": {}, "spec": {"list": list}})
}

#[test]
fn finalizers_and_owners_move_by_entry() {
    let object = |finalizers: &[&str], owners: &[&str]| {
        let owners: Vec<_> = owners.iter().map(|uid| json!({"uid": uid})).collect();
        json!({"metadata": {"finalizers": finalizers, "ownerReferences": owners}})
    };
    let before = object(&["ours", "since-removed"], &["a"]);
    let after = object(&["since-removed", "new"], &["a", "b"]);
    let stored = object(&["ours", "theirs"], &["a", "c"]);
    assert_eq!(on_newer(before, after, stored, &[]).0, object(&["new", "theirs"], &["a", "b", "c"]));
}

#[test]
fn leaving_out_the_last_entry_spares_those_of_others() {
    let before = json!({"metadata": {"finalizers": ["a"], "labels": {"a": "1"}}, "status": {"a": 1}});
    let stored = json!({"metadata": {"finalizers": ["a", "b"], "labels": {"a": "1", "b": "2"}}, "status": {"a": 1, "b": 2}});
    let left = json!({"metadata": {"finalizers": ["b"], "labels": {"b": "2"}}, "status": {"b": 2}});
    assert_eq!(on_newer(before, json!({"metadata": {}}), stored, &[]).0, left);
}

#[test]
fn a_condition_that_another_writer_changed_is_contested_unless_owned() {
    let with = |status: &str| match status {
        "" => json!({"metadata": {}, "status": {"conditions": []}}),
        _ => json!({"metadata": {}, "status": {"conditions": [{"type": "Ready", "status": status}]}}),
    };
    #[rustfmt::skip]
    let table = [
        // before, after, stored, result, contested
        ("", "True", "", "True", false), ("", "True", "True", "True", false), ("", "True", "False", "False", true),
        ("False", "True", "False", "True", false), ("False", "True", "True", "True", false),
        ("False", "True", "Unknown", "Unknown", true), ("False", "True", "", "", true),
        ("True", "", "", "", false), ("True", "", "True", "", false), ("True", "", "False", "False", true),
    ];
    for (before, after, stored, result, contested) in table {
        let (object, types) = on_newer(with(before), with(after), with(stored), &[]);
        assert_eq!((object, types == ["Ready"]), (with(result), contested), "{before}, {after}, {stored}");
        assert_eq!(
            on_newer(with(before), with(after), with(stored), &["Ready".into()]),
            (with(after), vec![])
        );
    }
}

#[test]
fn list_entries_keep_unknown_fields_if_unchanged_or_named() {
    let before = listing(json!([{"id": 1, "n": 0}, {"id": 2, "n": 0}, {"name": "a", "n": 0}]));
    let after = listing(json!([{"name": "a", "n": 1}, {"id": 3, "n": null}, {"id": 2, "n": 0}]));
    let stored = listing(json!([{"id": 1, "x": 1}, {"id": 2, "x": 2}, {"name": "a", "x": 3}]));
    let result = listing(json!([{"name": "a", "n": 1, "x": 3}, {"id": 3}, {"id": 2, "x": 2}]));
    assert_eq!(on_same(&before, &after, &stored), Ok(result));
}

#[test]
fn entries_that_look_alike_are_edited_in_place_and_never_guessed_at() {
    let stored = listing(json!([{"name": "a", "n": 1, "x": 1}, {"name": "a", "n": 1, "x": 2}]));
    let view = |numbers: &[u8]| listing(numbers.iter().map(|n| json!({"name": "a", "n": n})).collect());
    let edited = listing(json!([{"name": "a", "n": 1, "x": 1}, {"name": "a", "n": 5, "x": 2}]));
    assert_eq!(on_same(&view(&[1, 1]), &view(&[1, 5]), &stored), Ok(edited));
    assert_eq!(on_same(&view(&[1, 1]), &view(&[1]), &stored), Err(Failure::Ambiguous));
}

#[test]
fn a_type_that_reorders_or_normalises_a_list_still_edits_the_right_entry() {
    let with = listing;
    let replayed = |before, after, stored| on_same(&with(before), &with(after), &with(stored)).unwrap();
    assert_eq!(replayed(json!(["a", "b"]), json!(["b"]), json!(["b", "a"])), with(json!(["b"])));
    let stored = json!([{"size": "1024Mi", "x": 1}, {"size": "2Gi"}]);
    let kept = replayed(json!([{"size": "1Gi"}, {"size": "2Gi"}]), json!([{"size": "1Gi"}]), stored.clone());
    assert_eq!(kept, with(json!([stored[0]])));
}

#[test]
fn a_named_entry_that_another_writer_changed_keeps_that_change_and_its_unknown_fields() {
    let with = |a: Value, b: Value| json!({"metadata": {}, "spec": {"list": [a, b]}});
    let entry = |name, image| json!({"name": name, "image": image});
    let theirs = json!({"name": "a", "image": 9, "env": "kept"});
    let (before, after) = (with(entry("a", 1), entry("b", 1)), with(entry("a", 1), entry("b", 2)));
    assert_eq!(
        on_newer(before, after, with(theirs.clone(), entry("b", 1)), &[]).0,
        with(theirs, entry("b", 2))
    );
}

#[test]
fn an_owned_condition_is_written_whole() {
    let with = |status, reason, message| json!({"metadata": {}, "status": {"conditions": [{"type": "Ready", "status": status, "reason": reason, "message": message}]}});
    let (before, after) = (with("False", "Waiting", "1 of 3"), with("False", "Waiting", "2 of 3"));
    assert_eq!(on_newer(before, after.clone(), with("True", "Done", ""), &["Ready".into()]).0, after);
}

#[test]
fn differences_name_the_innermost_fields() {
    let object = |n: u64| json!({"metadata": {"generation": n, "labels": {"a.b": n}}, "status": {"list": [0, {"at": n}]}});
    let (from, to) = (object(1), object(u64::MAX));
    let fields = first_fields(&from.to_string(), &to.to_string(), 9).unwrap();
    assert_eq!(fields, [r#"metadata.labels["a.b"]"#, "status.list[1].at"]);
}

#[test]
fn only_the_lists_that_were_edited_count_towards_the_bound_on_work() {
    let long: Value = (0..5000).map(|n| json!({"n": n})).collect();
    let object = |edited: &Value| json!({"spec": {"kept": long, "edited": edited}});
    let (before, after) = (object(&json!([{"a": 1}])), object(&json!([{"a": 2}])));
    assert_eq!(on_same(&before, &after, &before), Ok(after));

    let hiding: Value = (0..5000).rev().map(|n| json!({"n": n, "x": 1})).collect();
    assert_eq!(on_same(&object(&long), &object(&json!([])), &object(&hiding)), Err(Failure::TooLarge));
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![(1..3).prop_map(Value::from), Just(json!(i64::MAX)), "[xy]".prop_map(Value::from)];
    leaf.prop_recursive(3, 16, 3, |inner| {
        let member = prop_oneof![4 => inner.clone(), 1 => Just(Value::Null)];
        prop_oneof![
            prop::collection::vec(inner, 0..3).prop_map(Value::from),
            prop::collection::btree_map("a|b|name", member, 0..3).prop_map(|members| json!(members)),
        ]
    })
}

fn object() -> impl Strategy<Value = Value> {
    let finalizers = prop::sample::subsequence(vec!["a", "b", "c"], 0..=3).prop_shuffle();
    let conditions = prop::collection::btree_map("[ABC]", "True|False", 0..3);
    (finalizers, conditions, value(), value()).prop_map(|(finalizers, conditions, spec, status)| {
        let conditions: Vec<_> = conditions.iter().map(|(name, status)| json!({"type": name, "status": status})).collect();
        json!({"metadata": {"finalizers": finalizers}, "spec": {"a": spec}, "status": {"a": status, "conditions": conditions}})
    })
}

/// The stored object behind a view: every object in it has one more member.
fn with_unknown(view: &Value) -> Value {
    match view {
        Value::Object(members) => {
            let known = members.iter().map(|(name, member)| (name.clone(), with_unknown(member)));
            known.chain([("unknown".into(), true.into())]).collect()
        }
        Value::Array(items) => items.iter().map(with_unknown).collect(),
        _ => view.clone(),
    }
}

fn view_of(stored: &Value) -> Value {
    match stored {
        Value::Object(members) => {
            let known = members.iter().filter(|(name, _)| *name != "unknown");
            known.map(|(name, member)| (name.clone(), view_of(member))).collect()
        }
        Value::Array(items) => items.iter().map(view_of).collect(),
        _ => stored.clone(),
    }
}

/// Whether all that is unchanged from `before` to `after` is as it was stored.
fn touches_nothing_else(before: &Value, after: &Value, stored: &Value, result: &Value) -> bool {
    match (before, after, stored) {
        _ if same(before, after) => same(stored, result),
        (Value::Object(_), Value::Object(_), Value::Object(members)) => members
            .keys()
            .all(|name| touches_nothing_else(&before[name], &after[name], &stored[name], &result[name])),
        (Value::Array(before), Value::Array(after), _) => {
            after.iter().enumerate().all(|(position, entry)| {
                let once = |list: &[Value]| list.iter().filter(|other| same(other, entry)).count() == 1;
                !(once(before) && once(after)) || same(&result[position], &with_unknown(entry))
            })
        }
        _ => true,
    }
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 1000, ..crate::seeded() })]

    #[test]
    fn the_patch_gives_after_and_touches_nothing_else(before in object(), after in object()) {
        let stored = with_unknown(&before);
        let (wanted, contested) = match merged([&before, &after, &stored, &stored], &[], Nulls::Absent) {
            Err(Failure::Ambiguous) => return Err(TestCaseError::reject("unrelated lists may be ambiguous")),
            outcome => outcome.unwrap(),
        };
        let result = patched(&stored, &wanted);
        prop_assert_eq!(result == stored, same(&before, &after));
        prop_assert!(contested.is_empty());
        prop_assert!(same(&view_of(&result), &after), "{result}");
        prop_assert!(touches_nothing_else(&before, &after, &stored, &result), "{result}");
    }

    #[test]
    fn on_any_newer_object_only_the_changed_finalizers_move(before in object(), after in object(), stored in object()) {
        let [before, after, stored] = [before, after, stored].map(|object| json!({"metadata": object["metadata"]}));
        let (result, _) = on_newer(before.clone(), after.clone(), stored.clone(), &[]);
        for finalizer in ["a", "b", "c"] {
            let has = |object: &Value| object["metadata"]["finalizers"].as_array().unwrap().contains(&finalizer.into());
            prop_assert_eq!(has(&result), if has(&before) == has(&after) { has(&stored) } else { has(&after) });
        }
    }
}
