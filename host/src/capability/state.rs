//! The `state` interface: a bounded cache with expiry, and locks that last for a pass.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::OwnedMutexGuard;

use super::arguments::invalid;
use crate::{
    model::CallError,
    util::units::{Size, Span},
};

const LONGEST_KEY: usize = 4096;
const MOST_LOCKS: usize = 64;
/// What an entry costs beside its key and value.
const OVERHEAD: usize = 128;

pub struct State {
    limit: Size,
    entries: Mutex<Entries>,
    locks: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

#[derive(Default)]
struct Entries {
    by_key: HashMap<Arc<str>, Entry>,
    /// The least recently used comes first.
    by_use: BTreeMap<u64, Arc<str>>,
    uses: u64,
    bytes: usize,
    /// That of the call that made them.
    generation: u64,
}

struct Entry {
    value: Vec<u8>,
    expires: Instant,
    used: u64,
}

impl Entries {
    fn take(&mut self, key: &str) -> Option<Entry> {
        let entry = self.by_key.remove(key)?;
        self.by_use.remove(&entry.used);
        self.bytes -= key.len() + entry.value.len() + OVERHEAD;
        Some(entry)
    }

    fn put(&mut self, key: Arc<str>, entry: Entry) {
        self.uses += 1;
        self.bytes += key.len() + entry.value.len() + OVERHEAD;
        self.by_use.insert(self.uses, key.clone());
        self.by_key.insert(key, Entry { used: self.uses, ..entry });
    }
}

impl State {
    pub fn new(limit: Size) -> Self {
        Self { limit, entries: Mutex::default(), locks: Mutex::default() }
    }

    /// Entries go with the Secret or the namespace that they may come from. A pass that began before then has none.
    fn entries(&self, generation: u64) -> Option<MutexGuard<'_, Entries>> {
        let mut entries = self.entries.lock();
        if entries.generation < generation {
            *entries = Entries { generation, ..Entries::default() };
        }
        (entries.generation == generation).then_some(entries)
    }

    pub fn get(&self, generation: u64, key: &str) -> Option<Vec<u8>> {
        let mut entries = self.entries(generation)?;
        let entry = entries.take(key).filter(|entry| entry.expires > Instant::now())?;
        let value = entry.value.clone();
        entries.put(key.into(), entry);
        Some(value)
    }

    pub fn set(
        &self,
        generation: u64,
        key: String,
        value: Vec<u8>,
        lifetime: Duration,
    ) -> Result<(), CallError> {
        if key.len() + value.len() + OVERHEAD > self.limit.bytes() {
            return Err(invalid(format!(
                "the entry is larger than the plugin's whole state of {} (spec.limits.state)",
                self.limit
            )));
        }
        let Some(mut entries) = self.entries(generation) else { return Ok(()) };
        entries.take(&key);
        entries
            .put(key.into(), Entry { value, expires: Instant::now() + lifetime.min(Span::LONGEST), used: 0 });
        while entries.bytes > self.limit.bytes()
            && let Some(oldest) = entries.by_use.values().next().cloned()
        {
            entries.take(&oldest);
        }
        Ok(())
    }

    pub async fn lock(&self, held: &Locks, key: String) -> Result<(), CallError> {
        let lock = {
            let held = held.0.lock();
            if held.contains_key(&key) {
                return Ok(());
            }
            if key.len() > LONGEST_KEY || held.len() >= MOST_LOCKS {
                return Err(invalid(format!(
                    "a pass may lock at most {MOST_LOCKS} keys, of at most {LONGEST_KEY} bytes"
                )));
            }
            let mut locks = self.locks.lock();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(&key).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(key.clone(), Arc::downgrade(&lock));
            lock
        };
        let guard = lock.lock_owned().await;
        held.0.lock().insert(key, guard);
        Ok(())
    }

    pub fn remove(&self, key: &str) {
        self.entries.lock().take(key);
    }
}

/// The locks that one pass holds.
#[derive(Default)]
pub struct Locks(Mutex<HashMap<String, OwnedMutexGuard<()>>>);

impl Locks {
    pub fn release(&self, key: &str) {
        self.0.lock().remove(key);
    }

    pub fn release_all(&self) {
        self.0.lock().clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_expire_and_the_least_recently_used_makes_room() {
        let (state, hour) = (State::new(Size(2 * (OVERHEAD as u64 + 2))), Duration::from_secs(3600));
        state.set(0, "a".into(), vec![1], hour).unwrap();
        state.set(0, "b".into(), vec![2], hour).unwrap();
        state.get(0, "a");
        state.set(0, "c".into(), vec![3], Duration::ZERO).unwrap();
        assert_eq!(["a", "b", "c"].map(|key| state.get(0, key)), [Some(vec![1]), None, None]);
        assert!(state.set(0, "d".into(), vec![0; 1000], hour).is_err());
        assert_eq!(state.get(0, "a"), Some(vec![1]));
    }
}
