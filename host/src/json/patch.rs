//! Makes patches from two versions of an object, and applies merge patches.

use super::{
    compare::same,
    document::{Json, Nulls, side_by_side},
    write::{ObjectText, canonical, list, object, quoted},
};

#[derive(Debug, PartialEq)]
pub struct Patch {
    /// RFC 6902. Otherwise it is a merge patch, RFC 7386.
    pub is_json_patch: bool,
    pub body: String,
}

/// The patch that turns one object into another, if they differ. It is a merge patch unless it has to store a null,
/// which the API server drops from a merge patch even inside a list.
pub fn between(from: Json, to: Json) -> Option<Patch> {
    let mut stores_null = false;
    let patch = members_patch(from, to, Nulls::Kept, &mut stores_null)?;
    Some(Patch { is_json_patch: stores_null, body: if stores_null { operations(from, to) } else { patch } })
}

/// The merge patch between two objects in which null means absent, if they differ.
pub fn merge_patch(from: Json, to: Json) -> Option<String> {
    members_patch(from, to, Nulls::Absent, &mut false)
}

fn members_patch(from: Json, to: Json, nulls: Nulls, stores_null: &mut bool) -> Option<String> {
    let mut patch = ObjectText::default();
    for (name, [from, to]) in side_by_side([from, to]).filter(|(_, [from, to])| from.text() != to.text()) {
        if from.is_object() && to.is_object() {
            members_patch(from, to, nulls, stores_null).iter().for_each(|inner| patch.add(&name, inner));
        } else if !same(from, to, nulls) {
            *stores_null |= to.has_null();
            patch.add(&name, if to.is_absent() { "null" } else { to.text() });
        }
    }
    (!patch.is_empty()).then(|| patch.finish())
}

/// Sets whole members of the object and of its metadata. These apply to any version of it, so that a stale patch is
/// answered with a conflict and not as a missing path.
fn operations(from: Json, to: Json) -> String {
    let own = side_by_side([from, to]).filter(|(name, _)| name != "metadata").map(|member| ("", member));
    let of_metadata =
        side_by_side([from, to].map(|side| side.get("metadata"))).map(|member| ("/metadata", member));
    let changed = own.chain(of_metadata).filter(|(_, (_, [from, to]))| !same(*from, *to, Nulls::Kept));
    list(changed.flat_map(|(parent, (name, [_, to]))| {
        let path = quoted(&format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1")));
        let operation = |op, value| object([("op", op), ("path", path.as_str()), ("value", value)]);
        match to.is_absent() {
            true => [operation(r#""add""#, "0"), operation(r#""remove""#, "")],
            false => [operation(r#""add""#, to.text()), String::new()],
        }
    }))
}

/// Applies a merge patch as the API server does.
pub fn apply_merge(target: Json, patch: Json) -> String {
    if !patch.is_object() {
        return canonical(patch, Nulls::Absent);
    }
    object(side_by_side([target, patch]).map(|(name, [target, patch])| {
        let merged = match patch {
            _ if patch.is_absent() => target.text().into(),
            _ if patch.is_unset() => String::new(),
            _ => apply_merge(target, patch),
        };
        (name, merged)
    }))
}
