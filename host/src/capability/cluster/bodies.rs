//! Checks that what a plugin hands in is well formed, and is about the object that the grant was checked for.

use json_patch::PatchOperation;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    capability::arguments::invalid,
    cluster::Resource,
    json::diff::same,
    model::{CallError, Key, names},
};

/// The API server's own limit on a request.
const LARGEST_BODY: usize = 3 << 20;
/// A save compares list entries in pairs, on a thread that other plugins share.
const MOST_ENTRIES_EDITED: usize = 2000;
const MOST_COPIES: usize = 64;
const DEEPEST_POINTER: usize = 100;

pub fn key(resource: &Resource, namespace: &str, name: &str) -> Result<Key, CallError> {
    names::check_name(name).map_err(invalid)?;
    if resource.namespaced {
        names::check_namespace(namespace)
            .map_err(|error| invalid(format!("{resource} are namespaced, and {error}")))?;
    }
    Ok(resource.key(namespace, name))
}

pub fn body<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, CallError> {
    if json.len() > LARGEST_BODY {
        return Err(invalid(format!("a body of {} bytes is over the limit of {LARGEST_BODY}", json.len())));
    }
    serde_json::from_str(json).map_err(|error| invalid(format!("the body is not JSON: {error}")))
}

/// An object may leave out what identifies it, but not contradict the call.
pub fn check_identity(object: &Value, resource: Option<&Resource>, key: &Key) -> Result<(), CallError> {
    let metadata = &object["metadata"];
    if !object.is_object() || !(metadata.is_object() || object.get("metadata").is_none()) {
        return Err(invalid("the body and its metadata must be JSON objects"));
    }
    let kind = resource.map(|resource| &resource.kind);
    let expected = [
        ("apiVersion", &object["apiVersion"], kind.map(|kind| &*kind.api_version)),
        ("kind", &object["kind"], kind.map(|kind| &*kind.kind)),
        ("metadata.name", &metadata["name"], Some(key.name())),
        ("metadata.namespace", &metadata["namespace"], Some(key.namespace())),
    ];
    for (field, given, wanted) in expected {
        if let Some(wanted) = wanted.filter(|wanted| !given.is_null() && given != "" && given != wanted) {
            return Err(invalid(format!("the body's {field} differs from the call's, which is {wanted:?}")));
        }
    }
    Ok(())
}

/// Checks a whole object, and fills in what identifies it.
pub fn complete(object: &mut Value, resource: &Resource, key: &Key) -> Result<(), CallError> {
    check_identity(object, Some(resource), key)?;
    object["apiVersion"] = resource.kind.api_version.as_str().into();
    object["kind"] = resource.kind.kind.as_str().into();
    for (field, value) in [("name", key.name()), ("namespace", key.namespace())] {
        if !value.is_empty() {
            object["metadata"][field] = value.into();
        }
    }
    Ok(())
}

/// The pointers at which a JSON Patch adds, changes or removes something.
pub fn changed_pointers(patch: &Value) -> impl Iterator<Item = &str> {
    let changes = patch.as_array().into_iter().flatten().filter(|operation| operation["op"] != "test");
    changes
        .flat_map(|operation| {
            [operation["path"].as_str(), operation["from"].as_str().filter(|_| operation["op"] == "move")]
        })
        .flatten()
}

pub fn check_operations(patch: &Value) -> Result<(), CallError> {
    crate::model::from_value::<json_patch::Patch>(patch)
        .map_err(|_| invalid("a JSON Patch must be a list of RFC 6902 operations"))?;
    let identity = ["", "/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"];
    match changed_pointers(patch).find(|pointer| identity.contains(pointer)) {
        Some(pointer) => {
            Err(invalid(format!("a JSON Patch cannot change {pointer:?}, which identifies the object")))
        }
        None => Ok(()),
    }
}

/// Applies a JSON Patch here instead of on the server. Each `copy` or `move` can double an object's size or
/// deepen it, so they are few, and the object is measured after each.
pub fn apply_operations(object: &mut Value, patch: &Value) -> Result<(), CallError> {
    let operations: json_patch::Patch = serde_json::from_value(patch.clone()).map_err(invalid)?;
    let mut copies = 0;
    for operation in operations.iter() {
        if operation.path().count() > DEEPEST_POINTER {
            return Err(invalid(format!("a JSON Patch may reach at most {DEEPEST_POINTER} levels deep")));
        }
        json_patch::patch(object, std::slice::from_ref(operation)).map_err(invalid)?;
        if matches!(operation, PatchOperation::Copy(_) | PatchOperation::Move(_)) {
            copies += 1;
            if copies > MOST_COPIES {
                return Err(invalid(format!(
                    "a previewed JSON Patch may copy or move at most {MOST_COPIES} times"
                )));
            }
            // The parser has a limit on depth.
            body::<Value>(&object.to_string())?;
        }
    }
    Ok(())
}

pub fn check_list_edits(before: &Value, after: &Value) -> Result<(), CallError> {
    fn entries(value: &Value) -> usize {
        match value {
            Value::Array(items) => items.len() + items.iter().map(entries).sum::<usize>(),
            Value::Object(members) => members.values().map(entries).sum(),
            _ => 0,
        }
    }
    fn edited(from: &Value, to: &Value) -> usize {
        match to {
            Value::Object(members) => members.iter().map(|(name, member)| edited(&from[name], member)).sum(),
            _ if same(from, to) => 0,
            _ => entries(to),
        }
    }
    match edited(before, after).max(edited(after, before)) > MOST_ENTRIES_EDITED {
        true => Err(invalid(format!(
            "a save can edit lists of at most {MOST_ENTRIES_EDITED} entries in all: use a patch"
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
        let mut object = json!({"spec": {"text": "x".repeat(100_000)}});
        apply_operations(&mut object, &json!([copy(0)])).unwrap();
        assert_eq!(object["spec"]["a0"]["text"], object["spec"]["text"]);
        let error = apply_operations(&mut object, &(1..40).map(copy).collect()).unwrap_err();
        assert!(error.message.contains("over the limit"), "{error}");
    }
}
