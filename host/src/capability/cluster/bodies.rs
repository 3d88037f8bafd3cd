//! Checks that what a plugin hands in is well formed, and is about the object that the grant was checked for.
//!
//! Whatever is sent on is written anew, with each name once, so that the server reads what was checked.

use std::borrow::Cow;

use crate::{
    capability::arguments::invalid,
    cluster::Resource,
    json::{
        compare::same,
        document::{Document, Json, Nulls, side_by_side},
        write::{quoted, with, with_metadata},
    },
    model::{CallError, Key, names},
};

/// The API server's own limit on a request.
const LARGEST_BODY: usize = 3 << 20;
/// A save compares list entries in pairs, on a thread that other plugins share.
const MOST_ENTRIES_EDITED: usize = 2000;

pub fn key(resource: &Resource, namespace: &str, name: &str) -> Result<Key, CallError> {
    names::check_name(name).map_err(invalid)?;
    if resource.namespaced {
        names::check_namespace(namespace)
            .map_err(|error| invalid(format!("{resource} are namespaced, and {error}")))?;
    }
    Ok(resource.key(namespace, name))
}

/// A key with no name, for a request to a kind's whole collection.
pub fn collection(resource: &Resource, namespace: &str) -> Result<Key, CallError> {
    key(resource, namespace, "any").map(|key| Key::new(key.namespace(), ""))
}

/// An empty one is the object itself.
pub fn checked_subresource(name: &str) -> Result<&str, CallError> {
    if !name.is_empty() {
        names::check_subresource(name).map_err(invalid)?;
    }
    Ok(name)
}

pub fn body(json: &str) -> Result<Document<'_>, CallError> {
    if json.len() > LARGEST_BODY {
        return Err(invalid(format!("a body of {} bytes is over the limit of {LARGEST_BODY}", json.len())));
    }
    Document::parse(json).map_err(|error| invalid(format!("the body is not JSON: {error}")))
}

/// An object may leave out what identifies it, but not contradict the call. As on the server, the namespace of a
/// cluster-scoped object is ignored.
pub fn check_identity(object: Json, resource: Option<&Resource>, key: &Key) -> Result<(), CallError> {
    let metadata = object.get("metadata");
    if !object.is_object() || !(metadata.is_object() || metadata.is_absent()) {
        return Err(invalid("the body and its metadata must be JSON objects"));
    }
    let kind = resource.map(|resource| &resource.kind);
    let expected = [
        ("apiVersion", object.get("apiVersion"), kind.map(|kind| &*kind.api_version)),
        ("kind", object.get("kind"), kind.map(|kind| &*kind.kind)),
        ("metadata.name", metadata.get("name"), Some(key.name())),
        (
            "metadata.namespace",
            metadata.get("namespace"),
            Some(key.namespace()).filter(|own| !own.is_empty()),
        ),
    ];
    for (field, given, wanted) in expected {
        let agrees = |wanted| {
            given.is_unset() || given.as_str().is_some_and(|given| given.is_empty() || given == wanted)
        };
        if let Some(wanted) = wanted.filter(|wanted| !agrees(*wanted)) {
            return Err(invalid(format!("the body's {field} differs from the call's, which is {wanted:?}")));
        }
    }
    Ok(())
}

/// Checks a whole object, and fills in what identifies it.
pub fn complete(object: Json, resource: &Resource, key: &Key) -> Result<String, CallError> {
    check_identity(object, Some(resource), key)?;
    let [api_version, kind, name, namespace] =
        [&*resource.kind.api_version, &*resource.kind.kind, key.name(), key.namespace()]
            .map(|text| if text.is_empty() { String::new() } else { quoted(text) });
    let metadata = with(object.get("metadata"), &[("name", &name), ("namespace", &namespace)]);
    Ok(with(object, &[("apiVersion", &api_version), ("kind", &kind), ("metadata", &metadata)]))
}

/// The body for a subresource, which has a kind of its own and the object's name.
pub fn of_any_kind(object: Json, key: &Key) -> Result<String, CallError> {
    check_identity(object, None, key)?;
    Ok(with_metadata(object, &[("name", &quoted(key.name()))]))
}

/// An empty one counts as absent.
pub fn metadata_text(object: Json, field: &str) -> Option<String> {
    object.get("metadata").get(field).as_str().filter(|text| !text.is_empty()).map(Into::into)
}

/// The pointers at which a JSON Patch adds, changes or removes something.
pub fn changed_pointers(patch: Json<'_>) -> impl Iterator<Item = Cow<'_, str>> {
    patch.items().flat_map(|operation| {
        let fields = match operation.get("op").as_str().as_deref() {
            Some("test") => &[][..],
            Some("move") => &["path", "from"],
            _ => &["path"],
        };
        fields.iter().filter_map(move |field| operation.get(field).as_str())
    })
}

pub fn check_operations(patch: Json) -> Result<(), CallError> {
    let is_well_formed = |operation: Json| {
        let is_pointer = |field| {
            operation.get(field).as_str().is_some_and(|text| text.is_empty() || text.starts_with('/'))
        };
        is_pointer("path")
            && match operation.get("op").as_str().as_deref() {
                Some("add" | "replace" | "test") => !operation.get("value").is_absent(),
                Some("move" | "copy") => is_pointer("from"),
                op => op == Some("remove"),
            }
    };
    if !patch.is_list() || !patch.items().all(is_well_formed) {
        return Err(invalid("a JSON Patch must be a list of RFC 6902 operations"));
    }
    let identity = ["", "/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"];
    match changed_pointers(patch).find(|pointer| identity.contains(&&**pointer)) {
        Some(pointer) => {
            Err(invalid(format!("a JSON Patch cannot change {pointer:?}, which identifies the object")))
        }
        None => Ok(()),
    }
}

pub fn check_list_edits(before: Json, after: Json) -> Result<(), CallError> {
    fn entries(value: Json) -> usize {
        let inner = value.members().into_iter().map(|(_, member)| entries(member));
        inner.chain(value.items().map(|item| 1 + entries(item))).sum()
    }
    fn edited(from: Json, to: Json) -> usize {
        match to {
            _ if from.text() == to.text() => 0,
            _ if to.is_object() => side_by_side([from, to]).map(|(_, [from, to])| edited(from, to)).sum(),
            _ if same(from, to, Nulls::Kept) => 0,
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
