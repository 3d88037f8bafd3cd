use std::time::Duration;

use super::{Revision, queue::Wake};
use crate::{cluster::Change, model::Key, sandbox::Outcome};

/// A pass that has ended.
pub struct Pass<'a> {
    pub revision: &'a Revision,
    pub key: &'a Key,
    pub(super) wake: &'a Wake<Change>,
    pub outcome: &'a Outcome,
    pub writes: &'a [String],
    pub took: Duration,
}

impl Pass<'_> {
    pub fn woken_by(&self) -> String {
        self.wake.to_string()
    }
}

impl std::fmt::Display for Wake<Change> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Revisit => f.write_str("revisit"),
            Self::Timer => f.write_str("timer"),
            Self::Retry => f.write_str("retry"),
            Self::Change(change) => {
                let what = match (&change.old, &change.new) {
                    (None, _) => "created",
                    (_, None) => "deleted",
                    _ => "changed",
                };
                write!(f, "{} {} {what}", change.resource.kind.kind, change.latest().key)
            }
        }
    }
}
