//! The controllers of a manifest that a Plugin runs, with all that they watch in one list.

use std::{ops::Range, sync::Arc};

use super::{
    Key, Kind, Target,
    manifest::{Filter, Manifest, Watch},
};
use crate::{json::selector::Selector, util::units::Span};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Selection {
    pub controllers: Vec<Selected>,
    /// Those of each controller in turn, then the shared ones.
    pub watches: Vec<Watch>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Selected {
    /// Empty in a manifest that has only a `kind`.
    pub name: Arc<str>,
    pub kind: Kind,
    pub claimed_labels: Selector,
    pub reconciles_unselected: bool,
    pub ignores_own_writes: bool,
    pub has_computed_filter: bool,
    pub has_strict_filter: bool,
    pub resync: Span,
    concurrency: Option<u32>,
    /// Where its watches are. The first is on its own kind.
    pub watches: Range<usize>,
}

impl Selection {
    /// `None` selects all. A nameless controller cannot be left out.
    pub fn of(manifest: &Manifest, names: Option<&[String]>) -> Self {
        let mut selection = Self::default();
        for controller in manifest.all_controllers() {
            if !controller.name.is_empty() && names.is_some_and(|names| !names.contains(&controller.name)) {
                continue;
            }
            let first = selection.watches.len();
            selection.watches.extend(controller.all_watches());
            selection.controllers.push(Selected {
                name: controller.name.into(),
                kind: controller.kind.kind(),
                claimed_labels: controller.kind.claimed_labels(),
                reconciles_unselected: controller.kind.reconcile_unselected,
                ignores_own_writes: controller.kind.ignore_own_writes,
                has_computed_filter: controller.kind.has_computed_filter(),
                has_strict_filter: controller.kind.filters.contains(&Filter::Computed { strict: true }),
                resync: controller.resync.unwrap_or(manifest.resync),
                concurrency: controller.concurrency.map(Into::into),
                watches: first..selection.watches.len(),
            });
        }
        selection.watches.extend_from_slice(manifest.shared_watches());
        selection
    }

    /// How many of the plugin's `limit` passes one controller may run. One that hangs must leave some for the others.
    pub fn concurrency(&self, controller: &Selected, limit: u32) -> u32 {
        let share = if self.controllers.len() > 1 { limit.div_ceil(2) } else { limit };
        controller.concurrency.map_or(share, |own| own.min(share))
    }
}

impl Selected {
    pub fn target(&self, key: &Key) -> Target {
        Target { controller: self.name.clone(), key: key.clone() }
    }

    /// For a log line's field.
    pub fn label(&self) -> Option<&str> {
        Some(&*self.name).filter(|name| !name.is_empty())
    }
}
