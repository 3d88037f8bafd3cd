//! A store's objects by a value that they have.

use std::{collections::BTreeSet, ops::Bound};

use super::shelf::Shelf;
use crate::{cluster::Object, json::path::Path, model::Key};

const BATCH: usize = if cfg!(test) { 1 } else { 256 };

/// What an index goes by.
#[derive(PartialEq)]
pub enum Field {
    Path(Path),
    Label(String),
}

pub struct Index {
    pub field: Field,
    pub users: usize,
    entries: BTreeSet<(Box<str>, Key)>,
    /// Where the objects start that it may yet lack. `None` once it is complete.
    pub unread: Option<Bound<Key>>,
}

impl Index {
    pub fn new(field: Field) -> Self {
        Self { field, users: 1, entries: BTreeSet::new(), unread: Some(Bound::Unbounded) }
    }

    /// Takes in a few more objects, so that the store's lock is soon free again.
    pub fn fill(&mut self, shelf: &Shelf) {
        let Some(start) = self.unread.take() else { return };
        for object in shelf.from(start).take(BATCH) {
            self.replace(None, Some(&object));
            self.unread = Some(Bound::Excluded(object.key.clone()));
        }
    }

    pub fn replace(&mut self, old: Option<&Object>, new: Option<&Object>) {
        let [old, new] = [old, new].map(|object| object.map(|own| self.entries_of(own)).unwrap_or_default());
        if old != new {
            old.iter().for_each(|entry| _ = self.entries.remove(entry));
            self.entries.extend(new);
        }
    }

    /// In order, from `start`.
    pub fn keys<'a>(&'a self, value: &'a str, start: Bound<Key>) -> impl Iterator<Item = &'a Key> + Clone {
        let from_start = self.entries.range((start.map(|key| (value.into(), key)), Bound::Unbounded));
        from_start.take_while(move |entry| *entry.0 == *value).map(|(_, key)| key)
    }

    fn entries_of(&self, object: &Object) -> Vec<(Box<str>, Key)> {
        let values = match &self.field {
            Field::Path(path) => path.texts(object.json()),
            Field::Label(name) => Vec::from_iter(object.labels().remove(name.as_str())),
        };
        values.into_iter().map(|value| (value.into(), object.key.clone())).collect()
    }
}
