//! What a previewed pass has written, kept for the rest of the pass so that it reads its own writes as it would for real.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use crate::{
    capability::mask::Mask,
    cluster::Object,
    model::{Key, Kind},
};

/// What a pass would have done to one object.
#[derive(Clone)]
pub struct Edit {
    /// `None` if it did not exist, or could not be read.
    pub original: Option<Arc<Object>>,
    pub current: Option<Arc<Object>>,
    pub existed: bool,
}

impl Edit {
    /// Whether the object was deleted and created anew.
    pub fn is_replaced(&self) -> bool {
        self.original.as_ref().zip(self.current.as_ref()).is_some_and(|(old, new)| old.uid != new.uid)
    }

    /// Whether the pass has made the object, so that the server knows nothing of it.
    pub fn is_new(&self) -> bool {
        !self.existed || self.is_replaced()
    }
}

/// A pass's edits, by cluster (empty for the local one), kind and key.
#[derive(Default)]
pub struct Overlay {
    pub edits: Mutex<BTreeMap<(String, Kind, Key), Edit>>,
    /// For the Secrets that the pass has seen.
    pub mask: Mutex<Mask>,
}
