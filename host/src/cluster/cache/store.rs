//! The objects of one watch. It hears of them from the watch and, sooner, from replies to the host's own
//! requests, in any order; an object never goes back to an older version.

use std::{
    collections::{HashMap, HashSet},
    ops::Bound,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    doubts::Part,
    index::{Field, Index},
    shelf::Shelf,
};
use crate::{
    cluster::{Cursor, Object, Query},
    json::{path::Path, selector::Selector},
    model::Key,
};

/// By then a healthy watch has long delivered whatever was being hidden.
const HIDE_FOR: Duration = Duration::from_secs(300);

/// Plugins choose the labels, and each index costs memory for every object.
const MOST_LABEL_INDEXES: usize = 8;
const WORTH_INDEXING: usize = 32;
/// A label value that this many objects have is no better to look up than any other.
const RARE: usize = 200;

/// The old and the new object.
pub type Transition = (Option<Arc<Object>>, Option<Arc<Object>>);

#[derive(Default)]
pub struct Store {
    pub(super) shelf: Shelf,
    indexes: Vec<Index>,
    /// Uids removed ahead of the watch, each with the last version to ignore.
    hidden: HashMap<u64, (u64, Instant)>,
    /// Everything up to this version has come through the watch.
    version: u64,
    /// That of the latest change to an object. Unlike a bookmark's, another replica's watch is sure to reach it.
    newest: u64,
    /// The uids of deleted objects whose last version only the watch can tell.
    unconfirmed: HashSet<u64>,
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.shelf.get(key)
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.shelf.contains(key)
    }

    /// The number of objects and the bytes of their JSON.
    pub fn size(&self) -> (usize, usize) {
        (self.shelf.len(), self.shelf.bytes)
    }

    /// In key order. An empty namespace means all.
    pub fn scan<'a>(
        &'a self,
        namespace: &'a str,
        after: Option<&Key>,
    ) -> impl Iterator<Item = Arc<Object>> + use<'a> {
        self.shelf.from(start(namespace, after)).take_while(move |object| is_in(namespace, &object.key))
    }

    /// The same for the keys of those with this value in an index.
    pub fn indexed<'a>(
        &'a self,
        namespace: &'a str,
        (path, value): (&Path, &'a str),
        after: Option<&Key>,
    ) -> impl Iterator<Item = &'a Key> + use<'a> {
        let index = self.indexes.iter().find(|index| matches!(&index.field, Field::Path(own) if own == path));
        let keys = index.map(|index| index.keys(value, start(namespace, after)));
        keys.into_iter().flatten().take_while(move |key| is_in(namespace, key))
    }

    /// Those that the query matches, after its cursor.
    pub fn select<'a>(&'a self, query: &'a Query) -> impl Iterator<Item = Arc<Object>> {
        let Query { namespace, labels, index, cursor: Cursor { after, .. }, .. } = query;
        let by_label = |(name, value)| {
            let index = self.label_index(name).filter(|index| index.unread.is_none())?;
            let keys = index.keys(value, start(namespace, after.as_ref()));
            Some(keys.take_while(|key| is_in(namespace, key)))
        };
        let rarest = || {
            labels.required_labels().filter_map(by_label).min_by_key(|keys| keys.clone().take(RARE).count())
        };
        let objects: Box<dyn Iterator<Item = Arc<Object>>> = match (index, rarest()) {
            (Some((path, value)), _) => Box::new(
                self.indexed(namespace, (path, value), after.as_ref()).filter_map(|key| self.get(key)),
            ),
            (None, Some(keys)) => Box::new(keys.filter_map(|key| self.get(key))),
            (None, None) => Box::new(self.scan(namespace, after.as_ref())),
        };
        objects.filter(|object| object.matches(labels))
    }

    /// A label that lists with this selector could be looked up by, if it had an index.
    pub fn unindexed_label<'a>(&self, labels: &'a Selector) -> Option<&'a str> {
        let made = self.indexes.iter().filter(|index| matches!(index.field, Field::Label(_))).count();
        let has_room = made < MOST_LABEL_INDEXES && self.shelf.len() >= WORTH_INDEXING;
        labels
            .required_labels()
            .map(|(name, _)| name)
            .find(|name| has_room && self.label_index(name).is_none())
    }

    /// It is of use once it is [filled](Self::fill_indexes). One on a label lasts as long as the watch.
    pub fn add_index(&mut self, field: Field) {
        match self.indexes.iter_mut().find(|index| index.field == field) {
            Some(index) => index.users += 1,
            None => self.indexes.push(Index::new(field)),
        }
    }

    pub fn has_unfilled_index(&self) -> bool {
        self.indexes.iter().any(|index| index.unread.is_some())
    }

    /// One step.
    pub fn fill_indexes(&mut self) {
        self.indexes.iter_mut().for_each(|index| index.fill(&self.shelf));
    }

    pub fn release_index(&mut self, field: &Field) {
        self.indexes.retain_mut(|index| {
            index.users -= usize::from(index.field == *field);
            index.users > 0
        });
    }

    fn label_index(&self, name: &str) -> Option<&Index> {
        self.indexes.iter().find(|index| matches!(&index.field, Field::Label(own) if own == name))
    }

    /// Takes in an object from a watch event or a reply, unless something newer is known.
    pub fn put(&mut self, object: Arc<Object>) -> Option<Transition> {
        self.take_in(object, false)
    }

    /// The same from a list.
    pub fn put_listed(&mut self, object: Arc<Object>) -> Option<Transition> {
        self.take_in(object, true)
    }

    fn take_in(&mut self, object: Arc<Object>, is_cold: bool) -> Option<Transition> {
        let superseded = match self.shelf.version(&object.key) {
            Some(_) if object.version == 0 => {
                self.get(&object.key).is_some_and(|held| held.json() == object.json())
            }
            Some(held) => held >= object.version,
            // The watch has passed this version, so the object has gone since.
            None => object.version != 0 && object.version <= self.version,
        };
        if superseded || self.hidden.get(&object.uid).is_some_and(|(until, _)| object.version <= *until) {
            return None;
        }
        self.newest = self.newest.max(object.version);
        let old = self.shelf.insert(&object, is_cold);
        self.indexes.iter_mut().for_each(|index| index.replace(old.as_deref(), Some(&object)));
        Some((old, Some(object)))
    }

    /// The watch says that this object has gone.
    pub fn deleted(&mut self, last: Arc<Object>) -> Option<Transition> {
        self.newest = self.newest.max(last.version);
        self.unconfirmed.remove(&last.uid);
        let held = self.get(&last.key)?;
        (held.version <= last.version || last.version == 0).then(|| {
            let old = self.remove(&last.key);
            // The event has the later state, but only of the same object.
            (old.map(|old| if old.uid == last.uid { last } else { old }), None)
        })
    }

    /// Removes an object ahead of the watch, and ignores its versions up to `until`.
    pub fn hide(&mut self, key: &Key, uid: u64, until: u64) -> Option<Transition> {
        let hidden = self.hidden.entry(uid).or_insert((until, Instant::now()));
        *hidden = (hidden.0.max(until), Instant::now());
        self.get(key).filter(|held| held.uid == uid && held.version <= until)?;
        match until {
            u64::MAX => _ = self.unconfirmed.insert(uid),
            version => self.newest = self.newest.max(version),
        }
        Some((self.remove(key), None))
    }

    /// Removes what a list of `part` at `version` would have held but did not.
    pub fn sweep(
        &mut self,
        version: u64,
        part: &Part,
        is_missing: impl Fn(&Key) -> bool,
        ahead_of_watch: bool,
    ) -> Vec<Transition> {
        let version = if version == 0 { u64::MAX } else { version };
        let covered: Box<dyn Iterator<Item = Arc<Object>>> = match &*part.name {
            "" => Box::new(self.scan(&part.namespace, None)),
            name => Box::new(self.get(&Key::new(&part.namespace, name)).into_iter()),
        };
        let gone: Vec<_> = covered.filter(|held| held.version <= version && is_missing(&held.key)).collect();
        if !ahead_of_watch && version != u64::MAX && !(gone.is_empty() && self.unconfirmed.is_empty()) {
            self.newest = self.newest.max(version);
        }
        self.unconfirmed.retain(|_| ahead_of_watch);
        let remove = |held: Arc<Object>| match ahead_of_watch {
            true => self.hide(&held.key, held.uid, version),
            false => Some((self.remove(&held.key), None)),
        };
        gone.into_iter().filter_map(remove).collect()
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// `None` if its objects have no versions that can be compared.
    pub fn newest(&self) -> Option<u64> {
        (self.newest > 0 || self.shelf.len() == 0).then_some(self.newest)
    }

    pub fn unconfirmed(&self) -> &HashSet<u64> {
        &self.unconfirmed
    }

    pub fn advance(&mut self, version: u64) {
        self.version = self.version.max(version);
    }

    /// Call while the watch is known to be delivering.
    pub fn forget_old_removals(&mut self) {
        self.hidden.retain(|_, (_, since)| since.elapsed() < HIDE_FOR);
        self.hidden.shrink_to_fit();
        self.unconfirmed.retain(|uid| self.hidden.contains_key(uid));
        self.unconfirmed.shrink_to_fit();
    }

    /// Forgets everything, for a kind that is gone or a history that was restored from a backup.
    pub fn clear(&mut self) -> Vec<Transition> {
        (self.version, self.newest, self.hidden) = (0, 0, HashMap::new());
        self.sweep(u64::MAX, &Part::default(), |_| true, false)
    }

    fn remove(&mut self, key: &Key) -> Option<Arc<Object>> {
        let old = self.shelf.remove(key);
        self.indexes.iter_mut().for_each(|index| index.replace(old.as_deref(), None));
        old
    }
}

fn start(namespace: &str, after: Option<&Key>) -> Bound<Key> {
    let first = if namespace.is_empty() { Key::least() } else { Key::new(namespace, "") };
    after
        .filter(|after| **after >= first)
        .map_or(Bound::Included(first), |after| Bound::Excluded(after.clone()))
}

fn is_in(namespace: &str, key: &Key) -> bool {
    namespace.is_empty() || key.namespace() == namespace
}
