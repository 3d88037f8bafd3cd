//! What the API server would make of a write, for those that a dry run cannot show.

use std::collections::{BTreeMap, BTreeSet};

use json_patch::PatchOperation;
use serde_json::Value;

use crate::{
    capability::cluster::bodies::body,
    cluster::{Object, Resource},
    json::{
        document::{DEEPEST, Document, Json, Nulls, side_by_side},
        merge::{Rules, merge},
        schema::Shape,
        write::{canonical, list, object, quoted, with, with_metadata},
    },
    model::{CallError, Code},
};

const MOST_COPIES: usize = 64;
const DEEPEST_POINTER: usize = 100;
/// A JSON Patch is applied to a tree, which can take 300 bytes for each name and value.
const LARGEST_TREE: usize = 100_000;

/// Metadata that only the server sets. In a dry run it would be stale, or refused.
const SERVERS_OWN: [&str; 6] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

fn invalid(why: impl std::fmt::Display) -> CallError {
    Code::Invalid.because(why)
}

pub fn parse(json: &str) -> Result<Document<'_>, CallError> {
    Document::parse(json).map_err(invalid)
}

/// `json` with these members of its metadata set, or removed where the value is empty.
pub fn set_metadata(json: &str, changes: &[(&str, &str)]) -> Result<String, CallError> {
    Ok(with_metadata(parse(json)?.root(), changes))
}

pub fn settable(json: &str) -> Result<String, CallError> {
    set_metadata(json, &SERVERS_OWN.map(|field| (field, "")))
}

/// What the server keeps of a patch to `current`.
pub fn as_stored(resource: &Resource, subresource: &str, current: Json, patched: Json) -> String {
    if subresource == "status" {
        return with(current, &[("status", patched.get("status").text())]);
    }
    let [old, new] = [current, patched].map(|object| object.get("metadata"));
    let generation = |metadata: Json| metadata.get("generation").text().parse::<i64>().ok();
    let source = |field| if field == "generation" && generation(new) > generation(old) { new } else { old };
    let metadata = with(new, &SERVERS_OWN.map(|field| (field, source(field).get(field).text())));
    let status = if resource.has_status { current } else { patched }.get("status");
    with(patched, &[("metadata", &metadata), ("status", status.text())])
}

/// `None` unless a finalizer keeps it.
pub fn deleted(object: &Object) -> Result<Option<String>, CallError> {
    if object.metadata().finalizers.is_empty() {
        return Ok(None);
    }
    let now = quoted(&format!("{:.0}", jiff::Timestamp::now()));
    set_metadata(object.json(), &[("deletionTimestamp", &now), ("deletionGracePeriodSeconds", "0")]).map(Some)
}

/// `current` after an apply or a strategic merge patch, which would turn `original` into `applied`.
pub fn after_apply(
    current: Json,
    body: Json,
    original: Json,
    applied: Json,
    shape: Shape,
) -> Result<String, CallError> {
    let asserted = asserted(current, body, applied, shape);
    let rules = Rules { nulls: Nulls::Absent, owned_conditions: &BTreeSet::new(), shape };
    let merged = merge(original, applied, Some(original), parse(&asserted)?.root(), rules);
    // Where the pass has changed the same list before, what the apply names is all that is certain.
    Ok(merged.object.unwrap_or(asserted))
}

/// `current`, with the parts that `body` names as they are in `applied`.
fn asserted<'d>(current: Json<'d>, body: Json<'d>, applied: Json<'d>, shape: Shape) -> String {
    if body.is_object() && applied.is_object() {
        return object(side_by_side([current, body, applied]).map(|(name, [current, body, applied])| {
            let value = match body.is_absent() {
                true => current.text().into(),
                false => asserted(current, body, applied, shape.member(&name)),
            };
            (name, value)
        }));
    }
    asserted_entries(current, body, applied, shape).unwrap_or_else(|| applied.text().into())
}

/// The same for lists whose entries all have keys.
fn asserted_entries<'d>(
    current: Json<'d>,
    body: Json<'d>,
    applied: Json<'d>,
    shape: Shape,
) -> Option<String> {
    shape.keys().next().filter(|_| [current, body, applied].into_iter().all(Json::is_list))?;
    let keyed = |list: Json<'d>| -> Option<Vec<_>> {
        list.items().map(|entry| Some((key_of(entry, shape)?, entry))).collect()
    };
    let (current, applied) = (keyed(current)?, keyed(applied)?);
    let mut named: BTreeMap<_, _> = keyed(body)?.into_iter().collect();
    let results: BTreeMap<_, _> = applied.iter().cloned().collect();
    let mut entries = Vec::new();
    for (key, entry) in current {
        entries.extend(match named.remove(&key) {
            Some(body) => results.get(&key).map(|result| asserted(entry, body, *result, shape.item())),
            None => Some(entry.text().into()),
        });
    }
    let added = applied.iter().filter(|(key, _)| named.contains_key(key)).map(|(_, entry)| entry.text());
    Some(list(entries.iter().map(String::as_str).chain(added)))
}

/// `None` if the entry lacks one of its list's keys, or is a directive for the whole list.
fn key_of(entry: Json, list: Shape) -> Option<Vec<String>> {
    if entry.get("$patch").as_str().is_some_and(|directive| directive != "delete") {
        return None;
    }
    let part = |name| match entry.get(name) {
        value if value.is_unset() => list.item().member(name).default_value().map(Into::into),
        value => Some(canonical(value, Nulls::Absent)),
    };
    list.keys().map(part).collect()
}

/// Each `copy` or `move` can double an object's size or deepen it, so they are few, and the object is measured after each.
pub fn apply_operations(json: &str, patch: &str) -> Result<String, CallError> {
    check_fits_a_tree(json)?;
    check_fits_a_tree(patch)?;
    let mut object: Value = json.parse().map_err(invalid)?;
    let operations: json_patch::Patch = serde_json::from_str(patch).map_err(invalid)?;
    let mut copies = 0;
    for operation in operations.iter() {
        if operation.path().count() > DEEPEST_POINTER {
            return Err(invalid(format!("a JSON Patch may reach at most {DEEPEST_POINTER} levels deep")));
        }
        json_patch::patch(&mut object, std::slice::from_ref(operation)).map_err(invalid)?;
        if matches!(operation, PatchOperation::Copy(_) | PatchOperation::Move(_)) {
            copies += 1;
            if copies > MOST_COPIES {
                return Err(invalid(format!(
                    "a previewed JSON Patch may copy or move at most {MOST_COPIES} times"
                )));
            }
            check_fits_a_tree(&object.to_string())?;
        }
    }
    Ok(object.to_string())
}

fn check_fits_a_tree(json: &str) -> Result<(), CallError> {
    let document = body(json)?;
    match document.has_opaque_values() || document.root().size() > LARGEST_TREE {
        true => Err(invalid(format!(
            "a previewed JSON Patch is limited to {LARGEST_TREE} names and values, {DEEPEST} levels deep"
        ))),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_that_keeps_doubling_an_object_is_stopped_at_the_size_limit() {
        let copy = |number| json!({"op": "copy", "from": "/spec", "path": format!("/spec/a{number}")});
        let object = json!({"spec": {"text": "x".repeat(100_000)}}).to_string();
        let copied: Value =
            apply_operations(&object, &json!([copy(0)]).to_string()).unwrap().parse().unwrap();
        assert_eq!(copied["spec"]["a0"]["text"], copied["spec"]["text"]);
        let error = apply_operations(&object, &Value::from_iter((1..40).map(copy)).to_string()).unwrap_err();
        assert!(error.message.contains("over the limit"), "{error}");
    }
}
