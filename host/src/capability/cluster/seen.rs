//! The objects that a pass has been given, as they were. A save needs one to tell what another writer has changed.

use std::{collections::HashMap, sync::Arc};

use crate::cluster::Object;

/// Most are in a cache anyway. A save of one that did not fit has a conflict where it might have merged.
const MOST_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Seen {
    /// By uid and version.
    objects: HashMap<(u64, u64), Arc<Object>>,
    bytes: usize,
}

impl Seen {
    pub fn add(&mut self, object: &Arc<Object>) {
        let bytes = self.bytes + object.size();
        if bytes <= MOST_BYTES && self.objects.insert((object.uid, object.version), object.clone()).is_none()
        {
            self.bytes = bytes;
        }
    }

    /// It is forgotten, since after a save the plugin's view is no longer of it.
    pub fn take(&mut self, uid: u64, version: &str) -> Option<Arc<Object>> {
        let object = self.objects.remove(&(uid, version.parse().ok()?))?;
        self.bytes -= object.size();
        Some(object)
    }
}
