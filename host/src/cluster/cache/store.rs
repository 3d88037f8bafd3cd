//! The objects of one watch. It hears of them from the watch and, sooner, from replies to the host's own
//! requests, in any order; an object never goes back to an older version.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Bound,
    sync::Arc,
    time::{Duration, Instant},
};

use super::doubts::Part;
use crate::{cluster::Object, json::path::Path, model::Key};

/// By then a healthy watch has long delivered whatever was being hidden.
const HIDE_FOR: Duration = Duration::from_secs(300);

/// The old and the new object.
pub type Transition = (Option<Arc<Object>>, Option<Arc<Object>>);

#[derive(Default)]
pub struct Store {
    objects: BTreeMap<Key, Arc<Object>>,
    indexes: Vec<Index>,
    /// Uids removed ahead of the watch, each with the last version to ignore.
    hidden: HashMap<u64, (u64, Instant)>,
    /// Everything up to this version has come through the watch.
    version: u64,
    /// That of the latest change to an object. Unlike a bookmark's, another replica's watch is sure to reach it.
    newest: u64,
    /// The uids of deleted objects whose last version only the watch can tell.
    unconfirmed: HashSet<u64>,
    bytes: usize,
}

struct Index {
    path: Path,
    users: usize,
    entries: BTreeSet<(Box<str>, Key)>,
}

impl Index {
    fn entries_of(&self, object: &Object) -> Vec<(Box<str>, Key)> {
        self.path.texts(object.json()).into_iter().map(|value| (value.into(), object.key.clone())).collect()
    }
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        self.objects.get(key)
    }

    /// The number of objects and the bytes of their JSON.
    pub fn size(&self) -> (usize, usize) {
        (self.objects.len(), self.bytes)
    }

    /// Objects in key order, optionally only those with a value in an index. An empty namespace means all.
    pub fn scan<'a>(
        &'a self,
        namespace: &'a str,
        index: Option<(&Path, &'a str)>,
        after: Option<&Key>,
    ) -> Box<dyn Iterator<Item = &'a Arc<Object>> + 'a> {
        let first = Key::new(namespace, "");
        let start = match after {
            Some(after) if namespace.is_empty() || *after >= first => Bound::Excluded(after.clone()),
            _ if namespace.is_empty() => Bound::Included(Key::least()),
            _ => Bound::Included(first),
        };
        let in_namespace =
            move |object: &&Arc<Object>| namespace.is_empty() || object.key.namespace() == namespace;
        let Some((path, value)) = index else {
            return Box::new(
                self.objects
                    .range((start, Bound::Unbounded))
                    .map(|(_, object)| object)
                    .take_while(in_namespace),
            );
        };
        let entries = self.indexes.iter().find(|index| index.path == *path).map(|index| &index.entries);
        let range = (start.map(|key| (value.into(), key)), Bound::Unbounded);
        let keys = entries
            .map(|entries| entries.range(range))
            .into_iter()
            .flatten()
            .take_while(move |entry| *entry.0 == *value);
        Box::new(keys.map(|(_, key)| &self.objects[key]).take_while(in_namespace))
    }

    pub fn add_index(&mut self, path: &Path) {
        if let Some(index) = self.indexes.iter_mut().find(|index| index.path == *path) {
            index.users += 1;
            return;
        }
        let mut index = Index { path: path.clone(), users: 1, entries: BTreeSet::new() };
        index.entries = self.objects.values().flat_map(|object| index.entries_of(object)).collect();
        self.indexes.push(index);
    }

    pub fn release_index(&mut self, path: &Path) {
        self.indexes.retain_mut(|index| {
            index.users -= usize::from(index.path == *path);
            index.users > 0
        });
    }

    /// Takes in an object from a watch event, a list or a reply, unless something newer is known.
    pub fn put(&mut self, object: Arc<Object>) -> Option<Transition> {
        let superseded = match self.objects.get(&object.key) {
            Some(held) if object.version == 0 => held.json() == object.json(),
            Some(held) => held.version >= object.version,
            // The watch has passed this version, so the object has gone since.
            None => object.version != 0 && object.version <= self.version,
        };
        let hidden = self.hidden.get(&object.uid).is_some_and(|(until, _)| object.version <= *until);
        (!superseded && !hidden)
            .then(|| (self.replace(&object.key, Some(object.clone())), Some(object.clone())))
    }

    /// The watch says that this object has gone.
    pub fn deleted(&mut self, last: Arc<Object>) -> Option<Transition> {
        self.newest = self.newest.max(last.version);
        self.unconfirmed.remove(&last.uid);
        let held = self.objects.get(&last.key)?;
        (held.version <= last.version || last.version == 0).then(|| {
            let old = self.replace(&last.key, None);
            // The event has the later state, but only of the same object.
            (old.map(|old| if old.uid == last.uid { last } else { old }), None)
        })
    }

    /// Removes an object ahead of the watch, and ignores its versions up to `until`.
    pub fn hide(&mut self, key: &Key, uid: u64, until: u64) -> Option<Transition> {
        let hidden = self.hidden.entry(uid).or_insert((until, Instant::now()));
        *hidden = (hidden.0.max(until), Instant::now());
        self.objects.get(key).filter(|held| held.uid == uid && held.version <= until)?;
        match until {
            u64::MAX => _ = self.unconfirmed.insert(uid),
            version => self.newest = self.newest.max(version),
        }
        Some((self.replace(key, None), None))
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
        let covered = match &*part.name {
            "" => self.scan(&part.namespace, None, None),
            name => Box::new(self.get(&Key::new(&part.namespace, name)).into_iter()),
        };
        let gone: Vec<_> =
            covered.filter(|held| held.version <= version && is_missing(&held.key)).cloned().collect();
        if !ahead_of_watch && version != u64::MAX && !(gone.is_empty() && self.unconfirmed.is_empty()) {
            self.newest = self.newest.max(version);
        }
        self.unconfirmed.retain(|_| ahead_of_watch);
        let remove = |held: Arc<Object>| match ahead_of_watch {
            true => self.hide(&held.key, held.uid, version),
            false => Some((self.replace(&held.key, None), None)),
        };
        gone.into_iter().filter_map(remove).collect()
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// `None` if its objects have no versions that can be compared.
    pub fn newest(&self) -> Option<u64> {
        (self.newest > 0 || self.objects.is_empty()).then_some(self.newest)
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

    fn replace(&mut self, key: &Key, new: Option<Arc<Object>>) -> Option<Arc<Object>> {
        let old = match &new {
            Some(new) => self.objects.insert(key.clone(), new.clone()),
            None => self.objects.remove(key),
        };
        self.newest = self.newest.max(new.as_ref().map_or(0, |new| new.version));
        let size = |object: &Option<Arc<Object>>| object.as_ref().map_or(0, |object| object.json().len());
        self.bytes = self.bytes + size(&new) - size(&old);
        for index in &mut self.indexes {
            for entry in old.iter().flat_map(|old| index.entries_of(old)).collect::<Vec<_>>() {
                index.entries.remove(&entry);
            }
            let added: Vec<_> = new.iter().flat_map(|new| index.entries_of(new)).collect();
            index.entries.extend(added);
        }
        old
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::model::Kind;

    /// One write to the server: the key, and the indexed values or `None` for a delete.
    fn writes() -> impl Strategy<Value = Vec<(String, String, Option<Vec<String>>)>> {
        let values = prop::option::weighted(0.7, prop::collection::vec("x|xy|y", 0..3));
        prop::collection::vec(("a|a-b", "[12]", values), 1..25)
    }

    /// The watch events that those writes cause: each object, and whether it was deleted.
    fn history(writes: Vec<(String, String, Option<Vec<String>>)>) -> Vec<(Arc<Object>, bool)> {
        let mut uids = BTreeMap::new();
        let events = writes.into_iter().zip(1u64..).filter_map(|((namespace, name, values), version)| {
            let key = Key::new(&namespace, &name);
            let uid = if values.is_some() { *uids.entry(key).or_insert(version) } else { uids.remove(&key)? };
            let metadata = json!({"namespace": namespace, "name": name, "uid": uid.to_string(), "resourceVersion": version.to_string()});
            let json = json!({"metadata": metadata, "refs": values}).to_string();
            Some((Arc::new(Object::parse(&json, &Kind::new("v1", "A"), false).unwrap()), values.is_none()))
        });
        events.collect()
    }

    fn keys<'a>(objects: impl Iterator<Item = &'a Arc<Object>>) -> Vec<(Key, u64)> {
        objects.map(|object| (object.key.clone(), object.version)).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn replies_and_events_in_any_order_never_go_back_and_indexes_equal_a_scan(
            writes in writes(),
            replies in prop::collection::vec(prop::collection::vec(any::<prop::sample::Index>(), 0..3), 25),
            index_from in 0..10usize,
        ) {
            let (history, path) = (history(writes), "refs".parse::<Path>().unwrap());
            let (mut store, mut server, mut floor) = (Store::default(), BTreeMap::new(), HashMap::new());
            for (step, ((event, deleted), replies)) in history.iter().zip(replies).enumerate() {
                if step == index_from {
                    store.add_index(&path);
                }
                for (reply, deleted) in replies.iter().map(|reply| reply.get(&history)) {
                    if *deleted { store.hide(&reply.key, reply.uid, u64::MAX) } else { store.put(reply.clone()) };
                    let known = floor.entry(reply.uid).or_insert(0);
                    *known = if *deleted { u64::MAX } else { reply.version.max(*known) };
                }
                if *deleted { store.deleted(event.clone()) } else { store.put(event.clone()) };
                if *deleted { server.remove(&event.key) } else { server.insert(event.key.clone(), event.clone()) };
                store.advance(event.version);

                prop_assert!(store.objects.values().all(|held| held.version >= *floor.get(&held.uid).unwrap_or(&0)));
                for (namespace, value) in [("", "x"), ("a", "x"), ("a-b", "xy"), ("a", "y")].into_iter().filter(|_| step >= index_from) {
                    let fits = |object: &&Arc<Object>| {
                        ["", object.key.namespace()].contains(&namespace) && object.member("refs").unwrap().as_array().unwrap().contains(&value.into())
                    };
                    prop_assert_eq!(keys(store.scan(namespace, Some((&path, value)), None)), keys(store.objects.values().filter(fits)));
                }
            }
            prop_assert_eq!(keys(store.scan("", None, None)), keys(server.values()));
            prop_assert_eq!(store.size().1, server.values().map(|object| object.json().len()).sum::<usize>());
        }
    }
}
