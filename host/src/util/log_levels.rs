//! Log levels for single plugins. They are global, as the logger is.

use std::collections::BTreeMap;

use parking_lot::RwLock;
use tracing::Level;

static LEVELS: RwLock<BTreeMap<String, Level>> = RwLock::new(BTreeMap::new());

pub fn set(plugin: &str, level: Option<Level>) {
    match level {
        _ if of(plugin) == level => None,
        Some(level) => LEVELS.write().insert(plugin.into(), level),
        None => LEVELS.write().remove(plugin),
    };
}

pub fn of(plugin: &str) -> Option<Level> {
    LEVELS.read().get(plugin).copied()
}

pub fn are_set() -> bool {
    !LEVELS.read().is_empty()
}
