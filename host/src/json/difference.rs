//! Names the fields in which two objects differ, for people to read.

use serde_json::Value;

use super::diff::{items, names, same};

/// One field that differs between two objects.
#[derive(Debug, PartialEq)]
pub struct Difference<'v> {
    pub path: Vec<Segment<'v>>,
    pub from: &'v Value,
    pub to: &'v Value,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Segment<'v> {
    Member(&'v str),
    Item(usize),
}

/// The innermost fields that differ, leaving out the server's own counters.
pub fn differences<'v>(from: &'v Value, to: &'v Value) -> Vec<Difference<'v>> {
    fn walk<'v>(path: Vec<Segment<'v>>, from: &'v Value, to: &'v Value, found: &mut Vec<Difference<'v>>) {
        let counter = matches!(
            path[..],
            [Segment::Member("metadata"), Segment::Member("resourceVersion" | "generation")]
        );
        if counter || same(from, to) {
            return;
        }
        let within = |segment| [&path[..], &[segment]].concat();
        let has_members = |value: &Value| value.as_object().is_some_and(|members| !members.is_empty());
        let opens = |value: &Value| value.is_object() || value.is_null();
        if opens(from) && opens(to) && (has_members(from) || has_members(to)) {
            names(from, to)
                .for_each(|name| walk(within(Segment::Member(name)), &from[name], &to[name], found));
        } else if from.is_array() && to.is_array() && items(from).len() == items(to).len() {
            (0..items(from).len())
                .for_each(|index| walk(within(Segment::Item(index)), &from[index], &to[index], found));
        } else {
            found.push(Difference { path, from, to });
        }
    }
    let mut found = Vec::new();
    walk(Vec::new(), from, to, &mut found);
    found
}

impl Difference<'_> {
    pub fn field(&self) -> String {
        self.path.iter().fold(String::new(), |path, segment| match segment {
            Segment::Member(name) => super::path::join(&path, name),
            Segment::Item(index) => format!("{path}[{index}]"),
        })
    }
}
