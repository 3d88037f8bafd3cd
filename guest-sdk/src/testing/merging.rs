//! The host's merges, which work on text, for the parsed objects that a test holds.

use std::collections::BTreeSet;

use serde_json::Value;

use super::world::{Answer, refusal};
use crate::{
    host::types::ErrorCode,
    shared::{
        document::{Document, Json, Nulls},
        entries::Failure,
        merge::{Rules, merge},
        patch,
        schema::Shape,
    },
};

/// Makes the changes from `before` to `after` on `stored`. `original` is what `before` is a view of.
pub fn merged(
    [before, after, original, stored]: [&Value; 4],
    owned_conditions: &BTreeSet<String>,
    nulls: Nulls,
) -> Answer<Value> {
    let rules = Rules { nulls, owned_conditions, shape: Shape::unknown() };
    let merged = as_text([before, after, original, stored], |[before, after, original, stored]| {
        merge(before, after, Some(original), stored, rules)
    });
    if !merged.contested.is_empty() {
        let types = Vec::from_iter(merged.contested).join(", ");
        return Err(refusal(
            ErrorCode::Conflict,
            format!("another writer has changed these conditions: {types}"),
        ));
    }
    merged.object.map(|object| parsed(&object)).map_err(|why| {
        let code = if why.failure == Failure::Conflict { ErrorCode::Conflict } else { ErrorCode::Invalid };
        refusal(code, why.to_string())
    })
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
