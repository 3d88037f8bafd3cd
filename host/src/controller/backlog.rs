//! The changes that wait for a controller's `map` or `filter`.

use std::collections::{BTreeSet, VecDeque};

use crate::{cluster::Change, model::Key};

/// Past these, it is cheaper to revisit every object than to keep the changes, with both their objects.
pub const LONGEST: usize = 10_000;
pub const LARGEST: usize = 32 << 20;
/// On a standby, or while the plugin is suspended.
const LARGEST_PAUSED: usize = 256 << 10;
pub const LONGEST_BATCH: usize = 256;
const BATCH_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Code {
    Map,
    Filter,
}

pub struct Task {
    pub change: Change,
    pub code: Code,
    pub is_revisit: bool,
    pub failures: u32,
}

impl Task {
    pub fn new(change: Change, code: Code, is_revisit: bool) -> Self {
        Self { change, code, is_revisit, failures: 0 }
    }

    pub fn size(&self) -> usize {
        self.change.sides().map(|object| object.size()).sum()
    }
}

/// Which changes were dropped for want of room.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Overflow {
    /// As they would be by a restart.
    WhilePaused,
    WhileRunning,
}

#[derive(Default)]
pub struct Backlog {
    changes: VecDeque<Task>,
    bytes: usize,
    /// Some of the changes are with the plugin.
    pub is_busy: bool,
    pub overflow: Option<Overflow>,
    /// Every cached object is to be mapped, for the absent keys that it names.
    pub wants_revisit: bool,
    /// Keys to revisit if the computed filter accepts their objects.
    pub offered: BTreeSet<Key>,
}

impl Backlog {
    pub fn has_work(&self) -> bool {
        !self.changes.is_empty() || self.overflow.is_some() || self.wants_revisit || !self.offered.is_empty()
    }

    pub fn is_settled(&self) -> bool {
        self.changes.is_empty() && !self.is_busy
    }

    pub fn push(&mut self, task: Task, is_running: bool) {
        let (largest, overflow) = if is_running {
            (LARGEST, Overflow::WhileRunning)
        } else {
            (LARGEST_PAUSED, Overflow::WhilePaused)
        };
        self.bytes += task.size();
        self.changes.push_back(task);
        if self.changes.len() > LONGEST || self.bytes > largest {
            (self.changes, self.bytes, self.overflow) =
                (VecDeque::new(), 0, self.overflow.max(Some(overflow)));
        }
    }

    pub fn take_changes(&mut self, batches_maps: bool) -> Vec<Task> {
        let tasks = batch(&mut self.changes, batches_maps);
        self.bytes -= tasks.iter().map(Task::size).sum::<usize>();
        self.is_busy = !tasks.is_empty();
        tasks
    }

    pub fn take_offered(&mut self) -> Vec<Key> {
        std::iter::from_fn(|| self.offered.pop_first()).take(LONGEST_BATCH).collect()
    }
}

/// The first tasks, as far as one call can take them.
pub fn batch(tasks: &mut VecDeque<Task>, batches_maps: bool) -> Vec<Task> {
    let Some(first) = tasks.front() else { return Vec::new() };
    let longest = if first.code == Code::Filter || batches_maps { LONGEST_BATCH } else { 1 };
    let mut bytes = 0;
    let fits = |task: &&Task| {
        let has_room = bytes < BATCH_BYTES;
        bytes += task.size();
        has_room && task.code == first.code && task.change.resource == first.change.resource
    };
    let count = tasks.iter().take(longest).take_while(fits).count();
    tasks.drain(..count).collect()
}
