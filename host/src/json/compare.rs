//! Compares values, and a plugin's view of a value with the stored one.

use super::{
    document::{Json, Nulls, Type, side_by_side},
    schema::Shape,
    write::{ObjectText, list},
};

pub fn same(one: Json, other: Json, nulls: Nulls) -> bool {
    match (one.r#type(), other.r#type()) {
        _ if one.text() == other.text() => true,
        (Type::Object, Type::Object) => {
            side_by_side([one, other]).all(|(_, [one, other])| same(one, other, nulls))
        }
        (Type::List, Type::List) => all_items(one, other, |one, other| same(one, other, nulls)),
        (Type::String, Type::String) => one.as_str() == other.as_str(),
        (Type::Number, Type::Number) => {
            // Go writes 1.0 as 1. Two integers are exact, whatever their size.
            let is_float = |number: Json| number.text().contains(['.', 'e', 'E']);
            (is_float(one) || is_float(other)) && one.text().parse::<f64>() == other.text().parse()
        }
        _ => nulls.is_absent(one) && nulls.is_absent(other),
    }
}

fn all_items(one: Json, other: Json, agree: impl Fn(Json, Json) -> bool) -> bool {
    one.items().count() == other.items().count()
        && one.items().zip(other.items()).all(|(one, other)| agree(one, other))
}

/// Whether it is what a type would fill in for an absent member.
pub fn is_zero(value: Json) -> bool {
    matches!(value.text(), "" | "null" | r#""""# | "0" | "0.0" | "false")
        || (value.is_list() && value.size() == 1)
}

/// Whether a type that drops unknown fields, and gives absent ones their zero, could make `view` of `stored`.
pub fn is_view_of(view: Json, stored: Json) -> bool {
    match (view.r#type(), stored.r#type()) {
        _ if view.is_unset() || view.text() == stored.text() => true,
        (Type::Object, Type::Object | Type::Null | Type::Absent) => {
            side_by_side([view, stored]).all(|(_, [view, stored])| is_view_of(view, stored))
        }
        (Type::List, Type::List) => all_items(view, stored, is_view_of),
        _ if stored.is_unset() => is_zero(view),
        _ => same(view, stored, Nulls::Absent),
    }
}

/// What would be lost if `view` were written in place of `stored`, or the empty text. The server restores defaults.
pub fn unseen(view: Json, stored: Json, shape: Shape, nulls: Nulls) -> String {
    match (view.r#type(), stored.r#type()) {
        (Type::Object, Type::Object) => {
            let mut lost = ObjectText::default();
            for (name, [view, stored]) in side_by_side([view, stored]) {
                let shape = shape.member(&name);
                match nulls.is_absent(view) {
                    true if shape.default_value() == Some(stored.text()) => {}
                    true => lost.add(&name, stored.text()),
                    false => lost.add(&name, &unseen(view, stored, shape, nulls)),
                }
            }
            if lost.is_empty() { String::new() } else { lost.finish() }
        }
        (Type::List, Type::List) => {
            let mut views = view.items();
            let lost = stored.items().map(|stored| match views.next() {
                Some(view) => unseen(view, stored, shape.item(), nulls),
                None => stored.text().into(),
            });
            let lost: Vec<_> = lost.enumerate().filter(|(_, lost)| !lost.is_empty()).collect();
            match lost.is_empty() {
                true => String::new(),
                false => list(lost.iter().map(|(position, lost)| format!("[{position},{lost}]"))),
            }
        }
        _ if view.is_unset() && !stored.is_unset() => stored.text().into(),
        _ => String::new(),
    }
}
