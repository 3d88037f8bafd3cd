//! What the API server would make of a write, for those that a dry run cannot show.

use std::collections::BTreeSet;

use json_patch::PatchOperation;
use serde_json::Value;

use crate::{
    capability::cluster::bodies::body,
    cluster::Resource,
    json::{
        document::{DEEPEST, Document, Json, Nulls},
        merge::{Rules, merge},
        patch::apply_merge,
        schema::Shape,
        write::{object, with, with_metadata},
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

/// `current` after an apply, which would turn `original` into `applied`.
pub fn after_apply(current: Json, body: Json, original: Json, applied: Json) -> Result<String, CallError> {
    let asserted = apply_merge(current, parse(&named_by(body, applied))?.root());
    let rules = Rules { nulls: Nulls::Absent, owned_conditions: &BTreeSet::new(), shape: Shape::unknown() };
    let merged = merge(original, applied, Some(original), parse(&asserted)?.root(), rules);
    // Where the pass has changed the same list before, what the apply names is all that is certain.
    Ok(merged.object.unwrap_or(asserted))
}

/// The parts of `whole` that `body` has too.
fn named_by(body: Json, whole: Json) -> String {
    match body.is_object() && whole.is_object() {
        true => object(body.members().iter().map(|(name, body)| (name, named_by(*body, whole.get(name))))),
        false if whole.is_absent() => "null".into(),
        false => whole.text().into(),
    }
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
