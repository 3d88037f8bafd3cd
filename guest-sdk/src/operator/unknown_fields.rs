//! Keeps, through a conversion, the fields that the source's type lacks.

use serde_json::{Map, Value};

use crate::{Result, strict::is_empty};

#[derive(Clone, Copy)]
enum Step<'v> {
    Member(&'v str),
    Entry(usize),
}

/// A place in the result, and the original's value for it.
type Field<'v> = (Vec<Step<'v>>, &'v Value);

/// Adds to `result` what `original` has and `view`, its round trip through the source's type, has lost. `fits` says
/// whether the result's type can read an object.
pub fn copy(
    original: &Value,
    view: &Value,
    result: Value,
    fits: &dyn Fn(&Value) -> Result<()>,
) -> Result<Value> {
    let mut fields = Vec::new();
    find(&mut Vec::new(), original, view, &result, &mut fields);
    if fields.is_empty() {
        return Ok(result);
    }
    let whole = fields.iter().fold(result.clone(), with);
    if fits(&whole).is_ok() {
        return Ok(whole);
    }
    // An empty field may be one that the source's type knows and does not write, and that has another form here.
    fields.iter().try_fold(result, |result, field| {
        let extended = with(result.clone(), field);
        match fits(&extended) {
            Ok(()) => Ok(extended),
            Err(_) if is_empty(field.1) => Ok(result),
            Err(misfit) => Err(misfit.context("keeping a field that the source's type lacks")),
        }
    })
}

fn with(mut object: Value, (path, value): &Field) -> Value {
    *path.iter().fold(&mut object, |parent, step| match *step {
        Step::Member(name) => &mut parent[name],
        Step::Entry(position) => &mut parent[position],
    }) = (*value).clone();
    object
}

fn find<'v>(
    path: &mut Vec<Step<'v>>,
    original: &'v Value,
    view: &Value,
    result: &Value,
    found: &mut Vec<Field<'v>>,
) {
    match (original, view, result) {
        (Value::Object(original), Value::Object(view), Value::Object(result)) => {
            for (name, original) in original {
                let is_top = path.is_empty();
                path.push(Step::Member(name));
                match (view.get(name), result.get(name)) {
                    _ if is_top && name == "metadata" => {}
                    (None, None) => found.push((path.clone(), original)),
                    (None, Some(result)) => find(path, original, &Map::new().into(), result, found),
                    (Some(view), Some(result)) => find(path, original, view, result, found),
                    // A type may leave out an empty parent. Any other was moved or removed on purpose.
                    (Some(view), None) if is_top || is_empty(view) => {
                        find(path, original, view, &Map::new().into(), found)
                    }
                    (Some(_), None) => {}
                }
                path.pop();
            }
        }
        (Value::Array(original), Value::Array(view), Value::Array(result))
            if original.len() == view.len() =>
        {
            for (position, entry) in result.iter().enumerate() {
                let moved_from = || view.iter().position(|seen| seen == entry);
                let in_place = (result.len() == view.len()).then_some(position);
                let source = if view.get(position) == Some(entry) {
                    Some(position)
                } else {
                    moved_from().or(in_place)
                };
                if let Some(source) = source {
                    path.push(Step::Entry(position));
                    find(path, &original[source], &view[source], entry, found);
                    path.pop();
                }
            }
        }
        _ => {}
    }
}
