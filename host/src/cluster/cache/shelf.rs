//! Where a store keeps its objects. In a large one they are packed, except for those that have lately changed.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Bound,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    cluster::{Object, dictionary::Dictionary, object::Packed},
    model::Key,
};

/// Below this much JSON, the memory saved is not worth the CPU.
const WORTH_PACKING: usize = 16 << 20;
/// An object that has changed is likely to be read and changed again.
pub const HOT_FOR: Duration = Duration::from_secs(30);
/// For each turn under the store's lock.
const BATCH_BYTES: usize = 256 << 10;
const SAMPLES: usize = 500;

enum Held {
    Plain(Arc<Object>, Option<Turn>),
    Packed(Packed),
}

/// A plain object's place among those that are cooling.
#[derive(Clone, Copy)]
struct Turn {
    due: Instant,
    /// Since it got that place.
    has_changed: bool,
}

impl Turn {
    fn at(due: Instant) -> Option<Self> {
        Some(Self { due, has_changed: false })
    }
}

#[derive(Default)]
pub struct Shelf {
    objects: BTreeMap<Key, Held>,
    /// Of their JSON.
    pub bytes: usize,
    dictionary: Option<Arc<Dictionary>>,
    /// Once there is a dictionary: the plain ones, each with when to look at it. Some may have gone.
    pub(super) cooling: VecDeque<(Instant, Key)>,
}

impl Shelf {
    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.objects.contains_key(key)
    }

    pub fn version(&self, key: &Key) -> Option<u64> {
        self.objects.get(key).map(|held| match held {
            Held::Plain(object, _) => object.version,
            Held::Packed(packed) => packed.version,
        })
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.objects.get_key_value(key).map(|(key, held)| self.object(key, held))
    }

    /// In order, from `start`.
    pub fn from(&self, start: Bound<Key>) -> impl Iterator<Item = Arc<Object>> {
        self.objects.range((start, Bound::Unbounded)).map(|(key, held)| self.object(key, held))
    }

    /// Returns the old one. One that comes from a list `is_cold`.
    pub fn insert(&mut self, object: &Arc<Object>, is_cold: bool) -> Option<Arc<Object>> {
        let key = &object.key;
        let new = match &self.dictionary {
            None => Held::Plain(object.clone(), None),
            Some(dictionary) if is_cold => Held::Packed(Packed::new(object, dictionary)),
            Some(_) => match self.objects.get(key) {
                Some(Held::Plain(_, turn)) => {
                    Held::Plain(object.clone(), turn.map(|turn| Turn { has_changed: true, ..turn }))
                }
                _ => {
                    let due = Instant::now() + HOT_FOR;
                    self.cooling.push_back((due, key.clone()));
                    Held::Plain(object.clone(), Turn::at(due))
                }
            },
        };
        let old = self.objects.insert(key.clone(), new);
        self.bytes += object.size();
        old.map(|old| self.object(key, &old)).inspect(|old| self.bytes -= old.size())
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<Object>> {
        let old = self.objects.remove(key)?;
        Some(self.object(key, &old)).inspect(|old| self.bytes -= old.size())
    }

    /// Whether it wants a dictionary, or has one and objects to use it on.
    pub fn has_packing_to_do(&self) -> bool {
        if self.dictionary.is_some() { !self.cooling.is_empty() } else { self.bytes >= WORTH_PACKING }
    }

    /// To train a dictionary on. `None` if it has one.
    pub fn samples(&self) -> Option<Vec<Arc<Object>>> {
        let all = self.dictionary.is_none().then(|| self.from(Bound::Unbounded))?;
        Some(all.step_by(self.len().div_ceil(SAMPLES).max(1)).collect())
    }

    /// Call it once. What is there already counts as cold, since it mostly comes from a list.
    pub fn adopt(&mut self, dictionary: Dictionary) {
        let now = Instant::now();
        self.dictionary = Some(Arc::new(dictionary));
        self.cooling = self.objects.keys().map(|key| (now, key.clone())).collect();
    }

    /// Packs some of those that have cooled. Returns when there will be more.
    pub fn pack(&mut self, now: Instant) -> Option<Instant> {
        let (dictionary, mut bytes) = (self.dictionary.as_ref()?, 0);
        while bytes < BATCH_BYTES
            && let Some((due, key)) = self.cooling.pop_front_if(|(due, _)| *due <= now)
        {
            let Some(held) = self.objects.get_mut(&key) else { continue };
            let Held::Plain(object, turn) = held else { continue };
            // The place was that of an earlier object of this name.
            if turn.is_some_and(|turn| turn.due != due) {
                continue;
            }
            bytes += object.size();
            // Nothing is saved while someone else holds the plain one, as a computed index does.
            if turn.is_some_and(|turn| turn.has_changed) || Arc::strong_count(object) > 1 {
                *turn = Turn::at(now + HOT_FOR);
                self.cooling.push_back((now + HOT_FOR, key));
            } else {
                *held = Held::Packed(Packed::new(object, dictionary));
            }
        }
        if self.cooling.is_empty() {
            self.cooling.shrink_to_fit();
        }
        self.cooling.front().map(|(due, _)| *due)
    }

    fn object(&self, key: &Key, held: &Held) -> Arc<Object> {
        match held {
            Held::Plain(object, _) => object.clone(),
            Held::Packed(packed) => {
                Arc::new(packed.object(key, self.dictionary.as_ref().expect("it was packed with one")))
            }
        }
    }
}
