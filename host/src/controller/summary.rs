use std::time::Duration;

use super::{Reconciler, cause::Cause, queue::Wake};
use crate::{model::Key, sandbox::Outcome};

/// A pass that has ended.
pub struct Pass<'a> {
    pub reconciler: Reconciler<'a>,
    pub key: &'a Key,
    pub(super) wake: &'a Wake<Cause>,
    pub outcome: &'a Outcome,
    /// After a crash, the innermost function first.
    pub backtrace: &'a [String],
    pub writes: &'a [String],
    pub took: Duration,
}

impl Pass<'_> {
    pub fn woken_by(&self) -> String {
        self.wake.to_string()
    }
}
