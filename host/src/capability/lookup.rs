//! The `lookup` interface, and the table that `GET /lookup/PLUGIN/KEY` answers from.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{CallContext, arguments::invalid};
use crate::{
    cluster::Object,
    model::{CallError, Key, manifest::Role},
};

pub const LONGEST_KEY: usize = 1024;
const LARGEST_PER_OBJECT: usize = 1 << 20;
/// What an entry costs beside its key and value.
const OVERHEAD: usize = 192;

/// What one pass has published.
#[derive(Default)]
pub struct Entries {
    values: BTreeMap<String, Arc<str>>,
    bytes: usize,
}

#[derive(Default)]
pub struct Table(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    /// The claimants to each key, by rank. The last one answers.
    claims: HashMap<String, BTreeMap<Rank, Arc<str>>>,
    owners: HashMap<Key, Owned>,
    bytes: usize,
    turns: u64,
    /// Keys whose first pass is still to come. `None` until the plugin has started.
    awaited: Option<HashSet<Key>>,
}

/// When the key was taken; all that were there at the start tie, and the newest object wins.
type Rank = (u64, String, Key);

#[derive(Default)]
struct Owned {
    uid: u64,
    ranks: HashMap<String, Rank>,
    bytes: usize,
}

impl Table {
    pub fn publish(
        &self,
        context: &CallContext,
        published: &mut Entries,
        key: String,
        value: String,
    ) -> Result<(), CallError> {
        let terms = &context.terms;
        if terms.manifest.role != Role::Observer {
            return Err(
                terms.deny(format!("plugin {:?} may not publish: only an observer can", terms.grant.plugin))
            );
        }
        if !(1..=LONGEST_KEY).contains(&key.len())
            || serde_json::from_str::<serde::de::IgnoredAny>(&value).is_err()
        {
            return Err(invalid(format!(
                "a lookup entry needs a key of 1 to {LONGEST_KEY} bytes and a JSON value"
            )));
        }
        let cost = |value: &str| key.len() + value.len() + OVERHEAD;
        let bytes = published.bytes + cost(&value) - published.values.get(&key).map_or(0, |old| cost(old));
        let limit = terms.limits.lookup();
        if bytes > LARGEST_PER_OBJECT || bytes > self.room_for(&context.key, limit.bytes()) {
            return Err(invalid(format!(
                "lookup entries may take 1Mi for one object and {limit} in all (spec.limits.lookup)"
            )));
        }
        published.bytes = bytes;
        published.values.insert(key, value.into());
        Ok(())
    }

    /// The table is not ready until each of these has had a pass.
    pub fn start(&self, keys: impl Iterator<Item = Key>) {
        self.0.lock().awaited.get_or_insert_with(|| keys.collect());
    }

    /// Forgets everything, when the plugin may no longer see what it was made from.
    pub fn clear(&self) {
        *self.0.lock() = Inner::default();
    }

    pub fn forget(&self, owner: &Key) {
        self.finish_pass(owner, None, None);
    }

    pub fn is_ready(&self) -> bool {
        self.0.lock().awaited.as_ref().is_some_and(HashSet::is_empty)
    }

    pub fn get(&self, key: &str) -> Option<Arc<str>> {
        self.0.lock().claims.get(key)?.values().next_back().cloned()
    }

    /// Never less than it holds already. Passes that run at once can together overfill the table, as can a
    /// lowered limit, and that must not stop every object from keeping its entries current.
    fn room_for(&self, owner: &Key, limit: usize) -> usize {
        let inner = self.0.lock();
        inner.owners.get(owner).map_or(0, |owned| owned.bytes) + limit.saturating_sub(inner.bytes)
    }

    /// A failed pass, which has no `entries`, leaves the old ones unless their object has gone.
    pub fn finish_pass(&self, owner: &Key, object: Option<&Object>, entries: Option<Entries>) {
        let inner = &mut *self.0.lock();
        let at_start = inner.awaited.as_mut().is_some_and(|awaited| awaited.remove(owner));
        let same_object =
            inner.owners.get(owner).is_some_and(|old| Some(old.uid) == object.map(|object| object.uid));
        if entries.is_none() && same_object {
            return;
        }
        let old = inner.owners.remove(owner).unwrap_or_default();
        inner.bytes -= old.bytes;
        for (key, rank) in &old.ranks {
            if inner
                .claims
                .get_mut(key)
                .is_some_and(|claims| claims.remove(rank).is_some() && claims.is_empty())
            {
                inner.claims.remove(key);
            }
        }
        let (Some(object), Some(entries)) = (object, entries.filter(|entries| !entries.values.is_empty()))
        else {
            return;
        };
        inner.turns += 1;
        let created = object.metadata().creation_timestamp.unwrap_or_default().0.into_owned();
        let taken_now = (if at_start { 0 } else { inner.turns }, created, owner.clone());
        let mut owned = Owned { uid: object.uid, ranks: HashMap::new(), bytes: entries.bytes };
        for (key, value) in entries.values {
            let rank = old.ranks.get(&key).filter(|_| same_object).unwrap_or(&taken_now);
            inner.claims.entry(key.clone()).or_default().insert(rank.clone(), value);
            owned.ranks.insert(key, rank.clone());
        }
        inner.bytes += owned.bytes;
        inner.owners.insert(owner.clone(), owned);
    }
}
