//! Remembers what each key's last pass read, for the `reads` trigger.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;

use super::View;
use crate::{
    cluster::{Object, Query},
    json::{path::Path, selector::Selector},
    model::Key,
};

/// A key that reads more than this is woken by every object of the kind instead.
const MOST_PER_KEY: usize = 1000;
/// The same goes for every key, once a revision's reads take about this much memory.
const MOST_BYTES: usize = 256 << 20;
/// Keys that have no object, and are waiting on what they read. There may be as many as there are cached objects.
const LEAST_ABSENT: usize = 10_000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Read {
    /// The position of the watch in the controller's views.
    view: usize,
    anchor: Anchor,
    set: Option<Arc<Set>>,
}

/// Something that every object of a read has, so that an event need not be tried against all reads.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Anchor {
    Name(Key),
    /// A value in one of the indexes.
    Value(Box<str>),
    /// `name=value`
    Label(Box<str>),
    Namespace(Box<str>),
    Any,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Set {
    namespace: String,
    labels: Selector,
    index: Option<(Path, String)>,
}

impl Read {
    pub fn object(view: usize, key: &Key) -> Self {
        Self { view, anchor: Anchor::Name(key.clone()), set: None }
    }

    pub fn list(position: usize, view: &View, query: &Query) -> Self {
        let visible = |(path, value): &(Path, String)| {
            (path.is_in_metadata() || !view.declared.is_metadata_only()) && value.len() <= 1024
        };
        let index = query.index.clone().filter(visible);
        let anchor = match (&index, query.labels.required_labels().next()) {
            (Some((_, value)), _) => Anchor::Value(value.as_str().into()),
            (None, Some((name, value))) => Anchor::Label(format!("{name}={value}").into()),
            (None, None) if query.namespace.is_empty() => Anchor::Any,
            (None, None) => Anchor::Namespace(query.namespace.as_str().into()),
        };
        let set = Set { namespace: query.namespace.clone(), labels: query.labels.clone(), index };
        Self { view: position, anchor, set: Some(Arc::new(set)) }
    }

    /// About how many bytes it takes to remember.
    fn weight(&self) -> usize {
        let of_set = |set: &Set| {
            let labels = set.labels.to_string();
            400 * labels.split(',').count()
                + labels.len()
                + 2 * set.index.as_ref().map_or(0, |(_, value)| value.len())
        };
        400 + self.set.as_deref().map_or(0, of_set)
    }

    fn covers(&self, object: &Object) -> bool {
        self.set.as_ref().is_none_or(|set| {
            let Set { namespace, labels, index } = &**set;
            Query {
                namespace: namespace.clone(),
                labels: labels.clone(),
                index: index.clone(),
                ..Query::default()
            }
            .matches(object)
        })
    }
}

pub struct Reads {
    maps: Mutex<Maps>,
    most_bytes: usize,
}

#[derive(Default)]
struct Maps {
    readers: BTreeSet<(Read, Key)>,
    by_key: BTreeMap<Key, Vec<Read>>,
    bytes: usize,
    /// The oldest first. Some may have an object again.
    absent: VecDeque<Key>,
    is_listed_absent: HashSet<Key>,
}

impl Reads {
    /// For one of a revision's controllers.
    pub fn one_of(controllers: usize) -> Self {
        Self { maps: Mutex::default(), most_bytes: MOST_BYTES / controllers }
    }
    /// Returns the read as it was registered.
    pub fn register(&self, key: &Key, mut read: Read) -> Read {
        let Maps { readers, by_key, bytes, .. } = &mut *self.maps.lock();
        let own = by_key.entry(key.clone()).or_insert_with(|| Vec::with_capacity(1));
        if (own.len() >= MOST_PER_KEY || *bytes >= self.most_bytes)
            && !readers.contains(&(read.clone(), key.clone()))
        {
            read = Read { view: read.view, anchor: Anchor::Any, set: None };
        }
        if readers.insert((read.clone(), key.clone())) {
            *bytes += read.weight();
            own.push(read.clone());
        }
        read
    }

    /// Forgets what only earlier passes read.
    pub fn keep_only(&self, key: &Key, current: &HashSet<Read>) {
        let Maps { readers, by_key, bytes, .. } = &mut *self.maps.lock();
        let Some(own) = by_key.get_mut(key) else { return };
        for old in own.extract_if(.., |read| !current.contains(read)) {
            *bytes -= old.weight();
            readers.remove(&(old, key.clone()));
        }
        if own.is_empty() {
            by_key.remove(key);
        }
    }

    /// Comes after a pass on a key that has no object, so that deleted keys do not stay for ever.
    pub fn note_absent(
        &self,
        key: &Key,
        is_own_kind: impl Fn(usize) -> bool,
        cached_objects: impl FnOnce() -> usize,
        is_absent: impl Fn(&Key) -> bool,
    ) {
        let mut maps = self.maps.lock();
        let Some(own) = maps.by_key.get(key) else { return };
        // Its own creation wakes a key in any case.
        let is_of_itself =
            |read: &Read| matches!(&read.anchor, Anchor::Name(name) if name == key) && is_own_kind(read.view);
        if own.iter().all(is_of_itself) {
            drop(maps);
            return self.keep_only(key, &HashSet::new());
        }
        if maps.is_listed_absent.insert(key.clone()) {
            maps.absent.push_back(key.clone());
        }
        let count = maps.absent.len();
        drop(maps);
        let excess =
            if count > LEAST_ABSENT { count.saturating_sub(cached_objects().max(LEAST_ABSENT)) } else { 0 };
        for _ in 0..excess {
            let mut maps = self.maps.lock();
            let Some(oldest) = maps.absent.pop_front() else { return };
            maps.is_listed_absent.remove(&oldest);
            drop(maps);
            if is_absent(&oldest) {
                self.keep_only(&oldest, &HashSet::new());
            }
        }
    }

    /// The keys that read this object of that view. `indexes` are all that the plugin has on its kind.
    pub fn readers<'a>(
        &self,
        view: usize,
        object: &Object,
        indexes: impl Iterator<Item = &'a Path>,
    ) -> Vec<Key> {
        let mut anchors = vec![
            Anchor::Name(object.key.clone()),
            Anchor::Namespace(object.key.namespace().into()),
            Anchor::Any,
        ];
        anchors.extend(
            object.labels().iter().map(|(name, value)| Anchor::Label(format!("{name}={value}").into())),
        );
        anchors.extend(
            indexes.flat_map(|path| path.texts(object.json())).map(|value| Anchor::Value(value.into())),
        );
        let maps = self.maps.lock();
        let mut verdicts = HashMap::new();
        let mut keys = Vec::new();
        for anchor in anchors {
            let first = (Read { view, anchor, set: None }, Key::least());
            let anchored = maps
                .readers
                .range(&first..)
                .take_while(|(read, _)| read.view == view && read.anchor == first.0.anchor);
            keys.extend(
                anchored
                    .filter(|(read, _)| *verdicts.entry(read).or_insert_with(|| read.covers(object)))
                    .map(|(_, key)| key.clone()),
            );
        }
        keys
    }

    pub fn keys(&self) -> Vec<Key> {
        self.maps.lock().by_key.keys().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_keys_are_forgotten_at_once_if_they_read_only_themselves_and_else_past_a_bound() {
        let (reads, other) = (Reads::one_of(1), Key::new("a", "other"));
        let pass = |key: &Key, read| {
            reads.register(key, read);
            reads.note_absent(key, |view| view == 1, || 0, |_| true);
        };
        let keys: Vec<_> =
            (0..LEAST_ABSENT + 5).map(|number| Key::new("a", &format!("{number:05}"))).collect();
        pass(&keys[0], Read::object(1, &keys[0]));
        assert_eq!(reads.keys(), []);
        keys.iter().for_each(|key| pass(key, Read::object(2, &other)));
        assert_eq!(reads.keys(), keys[5..]);
    }

    #[test]
    fn reads_past_the_memory_budget_widen_to_the_whole_kind_and_give_their_room_back() {
        let labels: Vec<_> = (0..600).map(|number| format!("k{number}")).collect();
        let set = Arc::new(Set {
            namespace: String::new(),
            labels: labels.join(",").parse().unwrap(),
            index: None,
        });
        let heavy = Read { view: 1, anchor: Anchor::Any, set: Some(set) };
        let (reads, key) = (Reads::one_of(1), |number: usize| Key::new("a", &number.to_string()));
        let kept =
            (0..5000).take_while(|number| reads.register(&key(*number), heavy.clone()) == heavy).count();
        assert!((500..2000).contains(&kept), "{kept}");
        (0..2).for_each(|number| reads.keep_only(&key(number), &HashSet::new()));
        assert_eq!(reads.register(&key(9000), heavy.clone()), heavy);
    }
}
