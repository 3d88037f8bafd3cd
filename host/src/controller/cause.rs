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
    pub resource: Arc<Resource>,
    pub object: Key,
    /// `None` for a creation.
    pub old_version: Option<u64>,
    /// Some of the fields that changed, if they were asked for.
    pub fields: Option<Arc<str>>,
}

impl Cause {
    pub fn of(change: &Change) -> Self {
        let (resource, object) = (change.resource.clone(), change.latest().key.clone());
        Self {
            id: change.id(),
            resource,
            object,
            old_version: change.old.as_ref().map(|old| old.version),
            fields: None,
        }
    }

    pub fn with_fields(change: &Change) -> Self {
        let fields = change.old.as_ref().zip(change.new.as_ref()).map(|(old, new)| {
            let fields =
                first_fields(old.json(), new.json(), 5).unwrap_or_else(|error| vec![error.to_string()]);
            shorten(&fields.join(", "), 1000).into()
        });
        Self { fields, ..Self::of(change) }
    }

    fn waker(&self) -> Waker {
        match self.id {
            ChangeId::Removed { .. } => Waker::Deleted,
            _ if self.old_version.is_none() => Waker::Created,
            _ => Waker::Changed,
        }
    }
}

/// What sort of thing woke a key, in one byte.
#[derive(Clone, Copy)]
pub enum Waker {
    Created,
    Changed,
    Deleted,
    Revisit,
    Timer,
    Retry,
}

impl Waker {
    pub fn as_str(self) -> &'static str {
        ["created", "changed", "deleted", "revisit", "timer", "retry"][self as usize]
    }
}

impl Wake<Cause> {
    pub fn cause(&self) -> Option<&Cause> {
        if let Self::Change(cause) = self { Some(cause) } else { None }
    }

    pub fn waker(&self) -> Waker {
        match self {
            Self::Revisit => Waker::Revisit,
            Self::Timer => Waker::Timer,
            Self::Retry => Waker::Retry,
            Self::Change(cause) => cause.waker(),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.resource.kind.kind, self.object, self.waker().as_str())
    }
}

impl fmt::Display for Wake<Cause> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Change(cause) => cause.fmt(f),
            other => f.write_str(other.waker().as_str()),
        }
    }
}
