//! What a queue remembers of a change. Never the objects, or a queue that is not being worked would keep every version.

use std::{fmt, sync::Arc};

use super::queue::Wake;
use crate::{
    cluster::{Change, ChangeId, Resource},
    json::difference::first_fields,
    model::Key,
    util::text::shorten,
};

#[derive(Clone)]
pub struct Cause {
    pub id: ChangeId,
    resource: Arc<Resource>,
    object: Key,
    is_creation: bool,
    /// Some of the fields that changed, if they were asked for.
    pub fields: Option<Arc<str>>,
}

impl Cause {
    pub fn of(change: &Change) -> Self {
        let (resource, object) = (change.resource.clone(), change.latest().key.clone());
        Self { id: change.id(), resource, object, is_creation: change.old.is_none(), fields: None }
    }

    pub fn with_fields(change: &Change) -> Self {
        let fields = change.old.as_ref().zip(change.new.as_ref()).map(|(old, new)| {
            let fields =
                first_fields(old.json(), new.json(), 5).unwrap_or_else(|error| vec![error.to_string()]);
            shorten(&fields.join(", "), 1000).into()
        });
        Self { fields, ..Self::of(change) }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.id {
            ChangeId::Removed { .. } => "deleted",
            _ if self.is_creation => "created",
            _ => "changed",
        };
        write!(f, "{} {} {what}", self.resource.kind.kind, self.object)
    }
}

impl fmt::Display for Wake<Cause> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Revisit => f.write_str("revisit"),
            Self::Timer => f.write_str("timer"),
            Self::Retry => f.write_str("retry"),
            Self::Change(cause) => cause.fmt(f),
        }
    }
}
