//! The values of one view's computed indexes, and the objects that are waiting for theirs. The caller supplies the time.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    ops::Bound,
    sync::Arc,
};

use tokio::time::Instant;

use crate::{cluster::Object, model::Key, sandbox::Fault, util::backoff::Backoff};

const LONGEST_BATCH: usize = 256;
const BATCH_BYTES: usize = 1 << 20;
const RETRY: Backoff = Backoff::millis(50, 60_000);

/// One object's, for each index.
pub type Values = Vec<Vec<String>>;
/// Counts changes, so that a reader is not held to later ones.
pub type Ticket = u64;

#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Quick,
    /// For objects on which the code has failed.
    Patient,
}

#[derive(Default)]
pub struct Table {
    entries: BTreeSet<(usize, Box<str>, Key)>,
    /// Each as it was when its values were computed.
    indexed: HashMap<Key, (Arc<Object>, Values)>,
    waiting: BTreeMap<Key, Waiting>,
    /// For the quick lane, the oldest first.
    queue: VecDeque<Key>,
    /// Every one of these is waiting too.
    failed: BTreeMap<Key, Failure>,
    latest: Ticket,
}

struct Waiting {
    /// `None` if it was deleted while it had its turn to come.
    object: Option<Arc<Object>>,
    first: Ticket,
    last: Ticket,
}

struct Failure {
    fault: Fault,
    ticket: Ticket,
    count: u32,
    due: Instant,
}

impl Table {
    pub fn latest(&self) -> Ticket {
        self.latest
    }

    /// `None` for a deletion, which needs no code and so takes effect at once.
    pub fn note(&mut self, key: &Key, object: Option<Arc<Object>>) {
        self.latest += 1;
        if object.is_none() {
            self.forget(key);
        }
        match self.waiting.get_mut(key) {
            Some(waiting) => (waiting.object, waiting.last) = (object, self.latest),
            None if object.is_none() => {}
            None => {
                self.waiting.insert(key.clone(), Waiting { object, first: self.latest, last: self.latest });
                self.queue.push_back(key.clone());
            }
        }
    }

    /// As if every object of the namespace were deleted.
    pub fn clear(&mut self, namespace: &str) {
        let keys = self.indexed.keys().chain(self.waiting.keys()).filter(|key| key.namespace() == namespace);
        keys.cloned().collect::<Vec<_>>().iter().for_each(|key| self.note(key, None));
    }

    /// The lane's next objects, each with the ticket to settle it with. They are settled before more are taken.
    pub fn take(&mut self, lane: Lane, now: Instant) -> Vec<(Arc<Object>, Ticket)> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < if lane == Lane::Quick { LONGEST_BATCH } else { 1 } && bytes < BATCH_BYTES {
            let next = match lane {
                Lane::Quick => self.queue.pop_front(),
                Lane::Patient => {
                    let has_changed = |key, failure: &Failure| self.waiting[key].last > failure.ticket;
                    let due = self
                        .failed
                        .iter()
                        .filter(|(key, failure)| failure.due <= now || has_changed(*key, failure));
                    due.min_by_key(|(_, failure)| failure.due).map(|(key, _)| key.clone())
                }
            };
            let Some(key) = next else { break };
            match &self.waiting[&key] {
                Waiting { object: Some(object), last, .. } => {
                    bytes += object.size();
                    batch.push((object.clone(), *last));
                }
                _ => self.stop_waiting(&key),
            }
        }
        batch
    }

    pub fn next_retry(&self) -> Option<Instant> {
        self.failed.values().map(|failure| failure.due).min()
    }

    pub fn settle(
        &mut self,
        object: Arc<Object>,
        ticket: Ticket,
        values: Result<Values, Fault>,
        now: Instant,
    ) {
        let key = &object.key.clone();
        let Some(waiting) = self.waiting.get_mut(key).filter(|waiting| waiting.object.is_some()) else {
            return self.stop_waiting(key);
        };
        let values = match values {
            Ok(values) => values,
            Err(fault) => {
                let count = self.failed.get(key).map_or(0, |failure| failure.count) + 1;
                self.failed
                    .insert(key.clone(), Failure { fault, ticket, count, due: now + RETRY.after(count) });
                return;
            }
        };
        // One that is deleted and made anew meanwhile must not come back as it was.
        let is_same_object = waiting.object.as_ref().is_some_and(|latest| latest.uid == object.uid);
        if waiting.last > ticket {
            waiting.first = ticket + 1;
            self.failed.remove(key);
            self.queue.push_back(key.clone());
        } else {
            self.stop_waiting(key);
        }
        self.forget(key);
        if is_same_object {
            self.entries.extend(entries(key, &values));
            self.indexed.insert(key.clone(), (object.detached(), values));
        }
    }

    /// Whether a change up to `ticket` is still waiting, in this lane or a quicker one. An empty namespace means any.
    pub fn is_behind(&self, ticket: Ticket, namespace: &str, lane: Lane) -> bool {
        within(&self.waiting, namespace).any(|(key, waiting)| {
            waiting.first <= ticket
                && waiting.object.is_some()
                && (lane == Lane::Patient || !self.failed.contains_key(key))
        })
    }

    /// An object on which, as it is now, the code has failed.
    pub fn failure<'a>(&'a self, namespace: &'a str) -> Option<(&'a Key, &'a Fault)> {
        let current =
            within(&self.failed, namespace).find(|(key, failure)| self.waiting[key].last == failure.ticket);
        current.map(|(key, failure)| (key, &failure.fault))
    }

    /// In key order.
    pub fn scan<'a>(
        &'a self,
        index: usize,
        value: &'a str,
        namespace: &'a str,
        after: Option<&Key>,
    ) -> impl Iterator<Item = &'a Arc<Object>> {
        let first = first_in(namespace);
        let start = after
            .filter(|after| **after >= first)
            .map_or(Bound::Included(first.clone()), |after| Bound::Excluded(after.clone()));
        self.entries
            .range((start.map(|key| (index, value.into(), key)), Bound::Unbounded))
            .take_while(move |(own, text, key)| *own == index && **text == *value && is_in(key, namespace))
            .map(|(.., key)| &self.indexed[key].0)
    }

    fn stop_waiting(&mut self, key: &Key) {
        self.waiting.remove(key);
        self.failed.remove(key);
    }

    fn forget(&mut self, key: &Key) {
        if let Some((_, values)) = self.indexed.remove(key) {
            entries(key, &values).for_each(|entry| _ = self.entries.remove(&entry));
        }
    }
}

fn entries(key: &Key, values: &Values) -> impl Iterator<Item = (usize, Box<str>, Key)> {
    values.iter().enumerate().flat_map(move |(index, values)| {
        values.iter().map(move |value| (index, value.as_str().into(), key.clone()))
    })
}

fn within<'a, T>(map: &'a BTreeMap<Key, T>, namespace: &'a str) -> impl Iterator<Item = (&'a Key, &'a T)> {
    map.range(first_in(namespace)..).take_while(move |(key, _)| is_in(key, namespace))
}

fn first_in(namespace: &str) -> Key {
    if namespace.is_empty() { Key::least() } else { Key::new(namespace, "") }
}

fn is_in(key: &Key, namespace: &str) -> bool {
    namespace.is_empty() || key.namespace() == namespace
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::model::Kind;

    /// The code fails on this one.
    const POISON: u8 = 3;

    fn object(key: &Key, value: u8) -> Arc<Object> {
        let json = json!({"metadata": {"namespace": key.namespace(), "name": key.name()}, "value": value});
        Arc::new(Object::parse(&json.to_string(), &Kind::new("v1", "Pod"), false).unwrap())
    }

    /// Settles what the lane has taken, and takes more.
    fn turn(table: &mut Table, taken: &mut Vec<(Arc<Object>, Ticket)>, lane: Lane, now: Instant) {
        for (object, ticket) in taken.drain(..) {
            let value = object.member("value").unwrap();
            let values =
                if value == POISON { Err(Fault("poison".into())) } else { Ok(vec![vec![value.to_string()]]) };
            table.settle(object, ticket, values, now);
        }
        *taken = table.take(lane, now);
    }

    proptest! {
            #![proptest_config(crate::seeded())]
            #[test]
            fn a_read_that_goes_ahead_is_exact(steps in prop::collection::vec((0..4usize, 0..8u8), 0..80)) {
                let keys = [("a", "x"), ("a", "y"), ("a-b", "x"), ("b", "x")].map(|(namespace, name)| Key::new(namespace, name));
                let (mut table, mut stored, mut taken) = (Table::default(), BTreeMap::new(), [Vec::new(), Vec::new()]);
                let (mut now, rest) = (Instant::now(), [(0, 5), (0, 7)].repeat(12));
                for (which, step) in steps.into_iter().chain(rest) {
                    let key = &keys[which];
                    now += Duration::from_secs(100);
                    match step {
                        0..=POISON => {
                            stored.insert(key.clone(), step);
                            table.note(key, Some(object(key, step)));
                        }
                        4 => {
                            stored.remove(key);
                            table.note(key, None);
                        }
                        5 | 6 => turn(&mut table, &mut taken[0], Lane::Quick, now),
                        _ => turn(&mut table, &mut taken[1], Lane::Patient, now),
                    }
                    for namespace in ["", "a", "b"] {
                        let with = |wanted: u8| stored.iter().filter(move |(key, value)| is_in(key, namespace) && **value == wanted);
                        if table.failure(namespace).is_some() {
                            prop_assert!(with(POISON).next().is_some());
                        } else if !table.is_behind(table.latest(), namespace, Lane::Patient) {
                            for value in 0..=POISON {
                                let text = value.to_string();
                                let found = table.scan(0, &text, namespace, None).map(|object| &object.key);
                                prop_assert!(found.eq(with(value).map(|(key, _)| key)));
                            }
                        }
                    }
                }
                prop_assert!(table.waiting.keys().eq(stored.iter().filter(|(_, value)| **value == POISON).map(|(key, _)| key)));
            }
    }
}
