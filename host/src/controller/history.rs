//! The last pass of each of one controller's keys: a few counts for a healthy key, and more for one in trouble.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    Pass,
    cause::{Cause, Waker},
    shadow::Drift,
};
use crate::{
    cluster::{Resource, hash},
    model::{
        Key,
        explanation::{Comparison, LastPass},
        revision::RevisionStatus,
    },
    util::text::shorten,
};

/// Of one plugin's keys in trouble, this many keep their calls and their whole error.
pub const MOST_DETAILED: usize = 1000;
const LONGEST_ERROR: usize = 2048;
const BRIEF_ERROR: usize = 200;
const MOST_LINES: usize = 16;
const LONGEST_LINE: usize = 200;
/// Of the object that woke a key. With it, and with the table at its emptiest, a record takes under 200 bytes.
const LONGEST_NAME: usize = 44;

pub struct History {
    records: Mutex<Records>,
    details: Arc<Semaphore>,
}

#[derive(Default)]
struct Records {
    /// By the key's hash, since a key would keep its text alive.
    last: HashMap<u64, Record>,
    /// The table's capacity when it was last resized. Its own figure leaves out the slots of removed keys.
    room: usize,
    troubles: BTreeMap<Key, Trouble>,
}

struct Record {
    revision: Arc<RevisionStatus>,
    /// In seconds.
    ended: u32,
    micros: u32,
    reads: u16,
    writes: u16,
    waker: Waker,
    resource: Option<Arc<Resource>>,
    /// `None` if it has the key's own namespace and name.
    object: Option<Box<str>>,
}

/// A key whose last pass failed, or on which a shadow has not agreed.
#[derive(Default)]
pub struct Trouble {
    pub failures: u32,
    error: Option<Box<str>>,
    pub drift: Option<Drift>,
    details: Option<Box<Details>>,
}

struct Details {
    calls: Vec<String>,
    wrote: Vec<String>,
    _room: OwnedSemaphorePermit,
}

/// What is to be kept of a pass in trouble, with no Secret's value in it.
pub struct Report {
    pub error: Option<String>,
    pub drift: Option<Drift>,
    pub calls: Vec<String>,
    pub wrote: Vec<String>,
}

impl Trouble {
    pub fn comparison(&self) -> Comparison {
        match &self.drift {
            None => Comparison::Incomplete,
            Some(drift) if drift.is_settled => Comparison::Disagrees,
            Some(_) => Comparison::Unsettled,
        }
    }
}

impl History {
    /// A plugin's controllers share the room for `details`.
    pub fn new(details: &Arc<Semaphore>) -> Self {
        Self { records: Mutex::default(), details: details.clone() }
    }

    /// True for the first failure of a series, and for the first in each minute.
    pub fn add(&self, pass: &Pass, reads: usize, report: Option<Report>) -> bool {
        let count = |number: usize| number.try_into().unwrap_or(u16::MAX);
        let cause = pass.wake.cause();
        let record = Record {
            revision: pass.reconciler.revision.record.clone(),
            ended: Timestamp::now().as_second().try_into().unwrap_or(u32::MAX),
            micros: pass.took.as_micros().try_into().unwrap_or(u32::MAX),
            reads: count(reads),
            writes: count(pass.writes.len()),
            waker: pass.wake.waker(),
            resource: cause.map(|cause| cause.resource.clone()),
            object: cause.and_then(|Cause { object, .. }| name_beside(object, pass.key)),
        };
        self.insert(pass.key, record, report)
    }

    fn insert(&self, key: &Key, record: Record, report: Option<Report>) -> bool {
        let (records, minute) = (&mut *self.records.lock(), record.ended / 60);
        let is_later = records.last.insert(hash(key), record).is_none_or(|old| old.ended / 60 != minute);
        records.room = records.room.max(records.last.capacity());
        let earlier = records.troubles.remove(key).map_or(0, |trouble| trouble.failures);
        let Some(Report { error, drift, calls, wrote }) = report else { return false };
        let cut = |lines: &[String]| {
            lines.iter().take(MOST_LINES).map(|line| shorten(line, LONGEST_LINE)).collect()
        };
        let room = self.details.clone().try_acquire_owned().ok();
        let details = room.map(|_room| Box::new(Details { calls: cut(&calls), wrote: cut(&wrote), _room }));
        let longest = if details.is_some() { LONGEST_ERROR } else { BRIEF_ERROR };
        let failures = if error.is_some() { earlier.saturating_add(1) } else { 0 };
        let error = error.map(|error| shorten(&error, longest).into());
        records.troubles.insert(key.clone(), Trouble { failures, error, drift, details });
        failures == 1 || (failures > 1 && is_later)
    }

    pub fn drift(&self, key: &Key) -> Option<Drift> {
        self.records.lock().troubles.get(key)?.drift
    }

    pub fn forget(&self, key: &Key) {
        let records = &mut *self.records.lock();
        records.last.remove(&hash(key));
        records.troubles.remove(key);
        records.shrink();
    }

    /// Forgets the healthy keys that are not among these hashes.
    pub fn keep_only(&self, keeps: impl Fn(u64) -> bool) {
        let records = &mut *self.records.lock();
        let troubled: HashSet<_> = records.troubles.keys().map(hash).collect();
        records.last.retain(|key, _| keeps(*key) || troubled.contains(key));
        records.shrink();
    }

    pub fn clear(&self) {
        *self.records.lock() = Records::default();
    }

    /// The hashes of the keys that have had a pass.
    pub fn visited(&self) -> Vec<u64> {
        self.records.lock().last.keys().copied().collect()
    }

    /// Each with whether it fails.
    pub fn troubles(&self) -> Vec<(Key, bool, Comparison)> {
        let records = self.records.lock();
        records
            .troubles
            .iter()
            .map(|(key, trouble)| (key.clone(), trouble.failures > 0, trouble.comparison()))
            .collect()
    }

    pub fn last_pass(&self, key: &Key, is_shadow: bool) -> Option<LastPass> {
        let records = self.records.lock();
        let (record, trouble) = (records.last.get(&hash(key))?, records.troubles.get(key));
        let details = trouble.and_then(|trouble| trouble.details.as_ref());
        let object = record.object.as_deref().map_or_else(|| key.to_string(), Into::into);
        Some(LastPass {
            revision: record.revision.revision.clone(),
            ended_at: Timestamp::from_second(record.ended.into()).expect("every u32 is a time"),
            micros: record.micros,
            woken_by: match &record.resource {
                Some(resource) => format!("{} {object} {}", resource.kind.kind, record.waker.as_str()),
                None => record.waker.as_str().into(),
            },
            reads: record.reads,
            writes: record.writes,
            failures: trouble.map_or(0, |trouble| trouble.failures),
            error: trouble.and_then(|trouble| trouble.error.as_deref()).map(Into::into),
            comparison: is_shadow.then(|| trouble.map_or(Comparison::Agrees, Trouble::comparison)),
            calls: details.map(|details| details.calls.clone()).unwrap_or_default(),
            wrote: details.map(|details| details.wrote.clone()).unwrap_or_default(),
        })
    }
}

impl Records {
    /// A table that has just grown is half full, so this leaves some slack before it would shrink again.
    fn shrink(&mut self) {
        if self.last.len() * 20 < self.room * 9 {
            self.last.shrink_to_fit();
            self.room = self.last.capacity();
        }
    }
}

fn name_beside(object: &Key, own: &Key) -> Option<Box<str>> {
    let name =
        || if object.namespace() == own.namespace() { object.name().into() } else { object.to_string() };
    (object != own).then(|| shorten(&name(), LONGEST_NAME).into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn record(revision: &Arc<RevisionStatus>, ended: u32) -> Record {
        let object = name_beside(&Key::new("other", &"n".repeat(253)), &Key::new("lab", "own"));
        let (revision, waker) = (revision.clone(), Waker::Changed);
        Record { revision, ended, micros: 1, reads: 1, writes: 1, waker, resource: None, object }
    }

    fn revision() -> Arc<RevisionStatus> {
        let record = json!({"revision": "r", "digest": "d", "version": "1", "source": {}, "apiVersion": "v1", "kind": "A", "role": "controller"});
        Arc::new(serde_json::from_value(record).unwrap())
    }

    fn failure() -> Option<Report> {
        let lines = vec!["x".repeat(10_000); 100];
        Some(Report { error: Some("e".repeat(10_000)), drift: None, calls: lines.clone(), wrote: lines })
    }

    fn key(number: usize) -> Key {
        Key::new("lab", &format!("{number:0>253}"))
    }

    fn history() -> History {
        History::new(&Arc::new(Semaphore::new(MOST_DETAILED)))
    }

    #[test]
    fn a_healthy_key_takes_at_most_200_bytes_while_keys_come_and_go() {
        let (history, revision) = (history(), revision());
        let name = record(&revision, 0).object.unwrap().len().next_multiple_of(16);
        let check = || {
            let Records { last, room, .. } = &*history.records.lock();
            // The table has a power of two of slots, at most seven eighths of them in use, and a control byte for each.
            let slots = (room.max(&last.capacity()) * 8 / 7).next_power_of_two();
            let bytes = slots * (size_of::<(u64, Record)>() + 1) + last.len() * name;
            assert!(last.len() < 100 || bytes <= 200 * last.len(), "{bytes} bytes for {} keys", last.len());
        };
        for number in 0..20_000 {
            history.insert(&key(number), record(&revision, 0), None);
            check();
        }
        for number in 0..20_000 {
            history.forget(&key(number));
            check();
        }
    }

    #[test]
    fn only_some_failing_keys_keep_their_details_and_a_key_that_recovers_makes_room() {
        let (history, revision) = (history(), revision());
        let kept = |number| {
            let pass = history.last_pass(&key(number), false).unwrap();
            pass.calls.iter().chain(&pass.wrote).chain(&pass.error).map(String::len).sum::<usize>()
        };
        (0..=MOST_DETAILED)
            .for_each(|number| _ = history.insert(&key(number), record(&revision, 0), failure()));
        assert!((8_000..9_000).contains(&kept(0)) && (200..210).contains(&kept(MOST_DETAILED)));
        history.insert(&key(0), record(&revision, 0), None);
        history.insert(&key(MOST_DETAILED), record(&revision, 0), failure());
        assert!(kept(0) == 0 && kept(MOST_DETAILED) > 8_000);
    }

    #[test]
    fn a_series_of_failures_is_announced_at_its_start_and_once_a_minute() {
        let (history, revision) = (history(), revision());
        let fail = |second| history.insert(&key(0), record(&revision, second), failure());
        assert_eq!([0, 1, 59, 60, 61, 400].map(fail), [true, false, false, true, false, true]);
        history.insert(&key(0), record(&revision, 401), None);
        assert!(fail(402));
    }
}
