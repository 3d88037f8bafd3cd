//! The host's merges, which work on text, for the parsed objects that a test holds.

use std::collections::BTreeSet;

use serde_json::Value;

use super::world::{Answer, refusal};
use crate::{
    host::types::ErrorCode,
    shared::{
        document::{Document, Json, Nulls},
        edit::Edit,
        entries::Failure,
        merge::{Rules, merge},
        patch,
        schema::Shape,
    },
};

/// Makes the changes from `before` to `after` on `stored`. `original` is what `before` is a view of. Also returns the
/// condition types that another writer has changed, which stay as they are.
pub fn merged(
    [before, after, original, stored]: [&Value; 4],
    owned_conditions: &BTreeSet<String>,
) -> Answer<(Value, BTreeSet<String>)> {
    let rules = Rules { nulls: Nulls::Kept, owned_conditions, shape: Shape::unknown() };
    let merged = as_text([before, after, original, stored], |[before, after, original, stored]| {
        merge(before, after, Some(original), stored, rules)
    });
    merged.object.map(|object| (parsed(&object), merged.contested)).map_err(|why| {
        let code = if why.failure == Failure::Conflict { ErrorCode::Conflict } else { ErrorCode::Invalid };
        refusal(code, why.to_string())
    })
}

pub fn edit_between(has_status: bool, before: &Value, after: &Value) -> Edit {
    as_text([before, after], |[before, after]| Edit::between(has_status, before, after, Nulls::Kept))
}

/// The patch that the host would send, if the objects differ.
pub fn patch_between(from: &Value, to: &Value) -> Option<Value> {
    as_text([from, to], |[from, to]| patch::between(from, to)).map(|patch| parsed(&patch.body))
}

fn as_text<const N: usize, T>(values: [&Value; N], work: impl FnOnce([Json; N]) -> T) -> T {
    let texts = values.map(Value::to_string);
    let documents = texts.each_ref().map(|text| Document::parse(text).expect("a value's text is JSON"));
    work(documents.each_ref().map(Document::root))
}

fn parsed(text: &str) -> Value {
    text.parse().expect("a merge gives JSON")
}
