//! Names the fields in which two objects differ, for people to read.

use std::{borrow::Cow, ops::ControlFlow};

use super::{
    compare::same,
    document::{Document, Json, Nulls, side_by_side},
};

/// One field that differs between two objects.
pub struct Difference<'p, 'd> {
    pub path: &'p [Segment<'d>],
    pub from: Json<'d>,
    pub to: Json<'d>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Segment<'d> {
    Member(Cow<'d, str>),
    Item(usize),
}

/// Visits the innermost fields that differ, leaving out the server's own counters. They are not collected, since
/// their paths can take far more room than the objects.
pub fn differences(
    from: &str,
    to: &str,
    mut visit: impl FnMut(Difference) -> ControlFlow<()>,
) -> Result<(), serde_json::Error> {
    let (from, to) = (Document::parse(from)?, Document::parse(to)?);
    let _stopped = walk(&mut Vec::new(), from.root(), to.root(), &mut visit);
    Ok(())
}

/// The first few of them.
pub fn first_fields(from: &str, to: &str, most: usize) -> Result<Vec<String>, serde_json::Error> {
    let mut fields = Vec::new();
    differences(from, to, |difference| {
        fields.push(difference.field());
        if fields.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(fields)
}

fn walk<'d>(
    path: &mut Vec<Segment<'d>>,
    from: Json<'d>,
    to: Json<'d>,
    visit: &mut dyn FnMut(Difference) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let is_counter = matches!(
        &path[..],
        [Segment::Member(outer), Segment::Member(inner)]
            if outer == "metadata" && (inner == "resourceVersion" || inner == "generation")
    );
    if is_counter || from.text() == to.text() {
        return ControlFlow::Continue(());
    }
    let opens = |value: Json| value.is_object() || value.is_unset();
    let is_object = opens(from) && opens(to) && from.size().max(to.size()) > 1;
    let is_list = from.is_list() && to.is_list() && from.items().count() == to.items().count();
    if !is_object && !is_list {
        let differs = !same(from, to, Nulls::Absent);
        return if differs { visit(Difference { path, from, to }) } else { ControlFlow::Continue(()) };
    }
    let members = side_by_side([from, to]).map(|(name, sides)| (Segment::Member(name), sides));
    let items =
        from.items().zip(to.items()).enumerate().map(|(index, sides)| (Segment::Item(index), sides.into()));
    for (segment, [from, to]) in members.chain(items) {
        path.push(segment);
        walk(path, from, to, visit)?;
        path.pop();
    }
    ControlFlow::Continue(())
}

impl Difference<'_, '_> {
    pub fn field(&self) -> String {
        field(self.path)
    }

    /// The name of the member at this step of the path, if it is one.
    pub fn name(&self, step: usize) -> Option<&str> {
        if let Segment::Member(name) = self.path.get(step)? { Some(name) } else { None }
    }
}

pub fn field(path: &[Segment]) -> String {
    path.iter().fold(String::new(), |path, segment| match segment {
        Segment::Member(name) => super::path::join(&path, name),
        Segment::Item(index) => format!("{path}[{index}]"),
    })
}
