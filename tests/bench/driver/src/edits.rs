//! A steady stream of edits, and how long each waits for its child to be written.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use pintle_tests::{eventually_within, json};

use crate::lab::{CHILDREN, GROUP, Lab, PATIENCE, items, name, text};

const INTERVAL: Duration = Duration::from_millis(10);
/// Shares no factor with the number of objects, so the edits spread over all of them.
const STRIDE: usize = 7919;

/// Counts on from run to run, so that every edit changes something.
static NEXT_EDIT: AtomicUsize = AtomicUsize::new(1);

/// The waits of a [`timeline`], shortest first.
pub fn waits(lab: &Lab, objects: usize, meanwhile: impl FnOnce()) -> Vec<f64> {
    let mut waits: Vec<_> = timeline(lab, objects, meanwhile).into_iter().map(|(_, wait)| wait).collect();
    waits.sort_by(f64::total_cmp);
    waits
}

/// Edits for as long as `meanwhile` runs. Returns when each edit was sent, and its wait in milliseconds.
pub fn timeline(lab: &Lab, objects: usize, meanwhile: impl FnOnce()) -> Vec<(Instant, f64)> {
    let seen = Arc::new(Mutex::new(HashMap::<String, Vec<(usize, Instant)>>::new()));
    let log = Arc::downgrade(&seen);
    lab.watch(CHILDREN, move |child| {
        let sighting = (text(&child["data"]["edit"]).parse().expect("a child has its edit"), Instant::now());
        let note = |log: Arc<Mutex<HashMap<_, Vec<_>>>>| {
            log.lock().entry(text(&child["metadata"]["name"]).into()).or_default().push(sighting)
        };
        log.upgrade().map(note).is_some()
    });

    let (sent, is_over) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let latest: Vec<_> = (0..objects).map(|_| Mutex::new(0)).collect();
    let send = || {
        let edit = NEXT_EDIT.fetch_add(1, Relaxed);
        let number = edit * STRIDE % objects;
        // Among few objects, two edits of one could otherwise be stored in the wrong order.
        let mut latest = latest[number].lock();
        *latest = edit.max(*latest);
        let (name, edit) = (name(number), *latest);
        let path = format!("{}/{name}", items(GROUP));
        sent.lock().push((name, edit, Instant::now()));
        lab.cluster.request("PATCH", &path, json!({"spec": {"edit": edit}})).json();
    };
    thread::scope(|scope| {
        // Each edit has its own thread, so a slow one does not hold back the next.
        scope.spawn(|| {
            let mut due = Instant::now();
            while !is_over.load(Relaxed) {
                scope.spawn(send);
                due += INTERVAL;
                thread::sleep(due.saturating_duration_since(Instant::now()));
            }
        });
        let _stop_also_on_panic = Raise(&is_over);
        meanwhile();
    });

    let sent = sent.into_inner();
    eventually_within(PATIENCE, "every edit has reached its child", || {
        let seen = seen.lock();
        let wait = |(name, edit, at): &(String, usize, Instant)| {
            let (_, written) = seen.get(name)?.iter().find(|(seen, _)| seen >= edit)?;
            Some((*at, written.duration_since(*at).as_secs_f64() * 1000.0))
        };
        sent.iter().map(wait).collect::<Option<Vec<_>>>()
    })
}

struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
