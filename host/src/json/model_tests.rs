//! A save against a model in which every object has an identity, so that what each writer meant is known.

use std::cell::Cell;

use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::{Index, subsequence},
    test_runner::{Config, TestError, TestRunner},
};
use serde_json::{Value, json};

use super::{
    document::Nulls,
    merge_tests::{merged, patched},
};

/// What can be set. An object may also have a `name`, a `list` of objects, and a member that no view has.
const FIELDS: [&str; 3] = ["size", "tag", "free"];

fn object() -> impl Strategy<Value = Value> {
    let fields = |list: BoxedStrategy<Option<Vec<Value>>>| {
        let free = prop_oneof![Just(Value::Null), Just(json!([null]))];
        (option::of("[ab]"), option::of(1..3), option::of("[xy]"), option::of(free), any::<bool>(), list)
            .prop_map(|(name, size, tag, free, hides, list)| {
                let mut object = json!({"name": name, "size": size, "tag": tag, "list": list});
                let members = object.as_object_mut().unwrap();
                members.retain(|_, member| !member.is_null());
                members.extend(free.map(|free| ("free".into(), free)));
                members.extend(hides.then(|| ("hidden".into(), true.into())));
                object
            })
    };
    let inner = fields(option::weighted(0.3, vec(fields(Just(None).boxed()), 0..3)).boxed());
    fields(vec(inner, 0..5).prop_map(Some).boxed())
}

/// Gives every object its identity, which a hidden member repeats.
fn number(object: &mut Value, next: &mut u64) {
    *next += 1;
    object["id"] = (*next).into();
    object.get_mut("hidden").into_iter().for_each(|hidden| *hidden = (*next).into());
    entries_mut(object).for_each(|entry| number(entry, next));
}

fn entries(object: &Value) -> &[Value] {
    object["list"].as_array().map_or(&[], Vec::as_slice)
}

fn entries_mut(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object.get_mut("list").and_then(Value::as_array_mut).into_iter().flatten()
}

fn all(object: &Value) -> Vec<&Value> {
    [object].into_iter().chain(entries(object).iter().flat_map(all)).collect()
}

fn find(object: &mut Value, id: u64) -> Option<&mut Value> {
    if object["id"] == id { Some(object) } else { entries_mut(object).find_map(|entry| find(entry, id)) }
}

fn without(object: &Value, names: &[&str]) -> Value {
    let mut object = object.clone();
    object.as_object_mut().unwrap().retain(|name, _| !names.contains(&&**name));
    entries_mut(&mut object).for_each(|entry| *entry = without(entry, names));
    object
}

fn unordered(object: &Value) -> Value {
    let mut object = without(object, &["id"]);
    entries_mut(&mut object).for_each(|entry| *entry = unordered(entry));
    let list = object.get_mut("list").and_then(Value::as_array_mut);
    list.into_iter().for_each(|list| list.sort_by_key(Value::to_string));
    object
}

#[derive(Debug)]
enum Change {
    Set(&'static str, Option<Value>),
    Add(usize, Value),
    Remove(u64),
    MoveToFront(u64),
}

/// Changes by the identity of the object that they are made to.
type Edit = Vec<(u64, Change)>;
type Choices = Vec<(u8, Index, Index)>;

/// No list is changed together with another change in it: removing an entry and adding one is the same as editing it.
fn edit(model: &Value, choices: &Choices, fields: &[&'static str], mut fresh: u64) -> Edit {
    let (mut edit, mut used) = (Edit::new(), Vec::new());
    for (kind, target, detail) in choices {
        let target = *target.get(&all(model));
        let (id, list) = (target["id"].as_u64().unwrap(), entries(target));
        let entry = || detail.get(list)["id"].as_u64().unwrap();
        fresh += 1;
        let field = *detail.get(fields);
        let value = if field == "size" { json!(fresh) } else { json!(format!("v{fresh}")) };
        let change = match kind {
            0 if target.get(field).is_some() => Change::Set(field, None),
            1 if target["list"].is_array() => {
                Change::Add(detail.index(list.len() + 1), json!({field: value}))
            }
            2 if !list.is_empty() => Change::Remove(entry()),
            3 if !list.is_empty() => Change::MoveToFront(entry()),
            4 if field == "free" && target.get(field) != Some(&Value::Null) => {
                Change::Set(field, Some(Value::Null))
            }
            _ => Change::Set(field, Some(value)),
        };
        let is_within = |outer: u64, inner: u64| {
            all(find(&mut model.clone(), outer).unwrap()).iter().any(|object| object["id"] == inner)
        };
        let is_set = matches!(change, Change::Set(..));
        let disturbs = |&(other, was_set): &(u64, bool)| {
            other == id || (!was_set && is_within(other, id)) || (!is_set && is_within(id, other))
        };
        if !used.iter().any(disturbs) {
            used.push((id, is_set));
            edit.push((id, change));
        }
    }
    edit
}

/// `None` if something that it changes has gone.
fn applied(model: &Value, edit: &Edit) -> Option<Value> {
    let mut model = model.clone();
    for (id, change) in edit {
        let Some(target) = find(&mut model, *id) else {
            match change {
                Change::Set(_, Some(_)) | Change::Add(..) => return None,
                _ => continue,
            }
        };
        match (change, target.get_mut("list").and_then(Value::as_array_mut)) {
            (Change::Set(field, Some(value)), _) => target[field] = value.clone(),
            (Change::Set(field, None), _) => drop(target.as_object_mut()?.remove(*field)),
            (Change::Add(at, entry), Some(list)) => list.insert(list.len().min(*at), entry.clone()),
            (Change::Remove(id), Some(list)) => list.retain(|entry| entry["id"] != *id),
            (Change::MoveToFront(id), Some(list)) => list.sort_by_key(|entry| entry["id"] != *id),
            (_, None) => unreachable!("no edit removes a list"),
        }
    }
    Some(model)
}

/// Returns whether the save succeeded.
fn check(
    mut model: Value,
    lacking: &[&'static str],
    ours: &Choices,
    theirs: &Choices,
) -> Result<bool, TestCaseError> {
    number(&mut model, &mut 0);
    let known: Vec<_> = FIELDS.into_iter().filter(|field| !lacking.contains(field)).collect();
    let (ours, theirs) = (edit(&model, ours, &known, 100), edit(&model, theirs, &FIELDS, 200));
    let (our_model, their_model) = (applied(&model, &ours).unwrap(), applied(&model, &theirs).unwrap());
    let view = |model| json!({"spec": without(model, &[lacking, &["id", "hidden"]].concat())});
    let whole = |model| json!({"spec": without(model, &["id"])});
    let (before, after, stored) = (view(&model), view(&our_model), whole(&their_model));
    // An edit that the plugin's type cannot show is none.
    let ours = if before == after { Edit::new() } else { ours };

    let Ok((wanted, _)) = merged([&before, &after, &whole(&model), &stored], &[], Nulls::Kept) else {
        return Ok(false);
    };

    let result = patched(&stored, &wanted);
    let story = format!("{model}\nours: {ours:?}\ntheirs: {theirs:?}\nresult: {result}");
    let Some(expected) = applied(&their_model, &ours) else {
        return Err(TestCaseError::fail(format!("our change went with an entry that they removed: {story}")));
    };
    prop_assert_eq!(unordered(&result["spec"]), unordered(&expected), "{}", story);
    if theirs.is_empty() {
        prop_assert_eq!(view(&result["spec"]), after, "{}", story);
    }
    // Outside lists the later writer has a plain field, as with any patch. In them the order must not matter.
    let other_way =
        applied(&applied(&model, &ours).unwrap(), &theirs).map(|model| unordered(&model)["list"].take());
    prop_assert_eq!(other_way, Some(unordered(&expected)["list"].take()), "their change vanished: {}", story);
    Ok(true)
}

#[test]
fn what_neither_writer_changed_stays_and_no_change_vanishes_without_an_error() {
    const CASES: u32 = 3000;
    let choices = |count| vec((0..7u8, any::<Index>(), any::<Index>()), count);
    let cases = (object(), subsequence(vec!["name", "tag", "free"], 0..=2), choices(1..4), choices(0..3));
    let saved = Cell::new(0);
    let outcome = TestRunner::new(Config { cases: CASES, ..crate::seeded() }).run(
        &cases,
        |(model, lacking, ours, theirs)| {
            saved.set(saved.get() + u32::from(check(model, &lacking, &ours, &theirs)?));
            Ok(())
        },
    );
    if let Err(TestError::Fail(why, _) | TestError::Abort(why)) = outcome {
        panic!("{why}");
    }
    assert!(saved.get() > CASES * 3 / 4, "refusing is safe, but only {} were saved", saved.get());
}
