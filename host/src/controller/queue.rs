//! The work queue, as a pure state machine. The caller supplies the time.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::{Duration, Instant},
};

use crate::{model::Key, util::backoff::Backoff};

const RETRY: Backoff = Backoff::millis(5, 300_000);
const DAMPING: Backoff = Backoff::millis(200, 300_000);
/// A plugin may step through this many states, each woken by its own last write, before it is slowed.
pub const FREE_LOOPS: u32 = 8;
/// A key that has failed more often than this no longer goes ahead of revisits.
const URGENT_RETRIES: u32 = 3;
/// While both are waiting, a revisit gets a turn after this many edits.
pub const EDITS_PER_REVISIT: u32 = 7;
const MOST_CAUSES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Revisit,
    /// A change while no passes ran. A standby gathers days of them, and the leader has seen to all but the last few.
    /// So they take the revisits' turns, the latest first.
    Gathered,
    Edit,
}

/// Why a key is due. `C` is a change to a watched object.
#[derive(Debug, Clone, PartialEq)]
pub enum Wake<C> {
    Change(C),
    Revisit,
    Timer,
    Retry,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum End {
    Done,
    RequeueAfter(Duration),
    Failed,
    Terminal,
    /// It had no pass.
    Paused,
}

#[derive(Debug)]
pub struct Job<C> {
    pub key: Key,
    /// The first thing that woke it.
    pub wake: Wake<C>,
    pub waited: Duration,
}

/// What a key that the queue has is waiting for.
pub enum Position<C> {
    Running,
    Ready(Wake<C>),
    Timed(Instant, Wake<C>),
    /// A change, since it has failed and no retry is due.
    Held,
}

pub struct Queue<C> {
    /// Only keys that are due, running, timed or failing.
    entries: HashMap<Key, Entry<C>>,
    /// By priority, in order of arrival.
    ready: [BTreeMap<u64, Key>; 3],
    timers: BTreeSet<(Instant, Key)>,
    arrivals: u64,
    edits_in_a_row: u32,
    running: usize,
}

struct Entry<C> {
    state: State<C>,
    priority: Priority,
    failures: u32,
    /// Passes in a row that woke themselves.
    loops: u32,
}

enum State<C> {
    Idle,
    Timed {
        due: Instant,
        wake: Wake<C>,
    },
    Ready {
        arrival: u64,
        since: Instant,
        wake: Wake<C>,
    },
    /// With what has come in since it started.
    Running {
        wakes: Vec<(Priority, Wake<C>)>,
    },
}

impl<C> Default for Queue<C> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            ready: Default::default(),
            timers: BTreeSet::new(),
            arrivals: 0,
            edits_in_a_row: 0,
            running: 0,
        }
    }
}

impl<C: Clone> Queue<C> {
    pub fn depth(&self) -> usize {
        self.ready.iter().map(BTreeMap::len).sum()
    }

    pub fn running(&self) -> usize {
        self.running
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.entries.keys()
    }

    pub fn position(&self, key: &Key) -> Option<Position<C>> {
        Some(match &self.entries.get(key)?.state {
            State::Idle => Position::Held,
            State::Timed { due, wake } => Position::Timed(*due, wake.clone()),
            State::Ready { wake, .. } => Position::Ready(wake.clone()),
            State::Running { .. } => Position::Running,
        })
    }

    pub fn running_keys(&self) -> impl Iterator<Item = &Key> {
        self.entries
            .iter()
            .filter(|(_, entry)| matches!(entry.state, State::Running { .. }))
            .map(|(key, _)| key)
    }

    /// Whether the key's pass is the last that may wake itself freely.
    pub fn may_be_damped_next(&self, key: &Key) -> bool {
        self.entries
            .get(key)
            .is_some_and(|entry| entry.loops == FREE_LOOPS && matches!(entry.state, State::Running { .. }))
    }

    pub fn retain(&mut self, keeps: impl Fn(&Key) -> bool) {
        self.entries.retain(|key, entry| matches!(entry.state, State::Running { .. }) || keeps(key));
        self.entries.shrink_to_fit();
        self.ready.iter_mut().for_each(|ready| ready.retain(|_, key| self.entries.contains_key(key)));
        self.timers.retain(|(_, key)| self.entries.contains_key(key));
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(due, _)| *due)
    }

    /// Makes the key due now, cancelling its timer. A running key runs once more afterwards.
    pub fn wake(&mut self, key: &Key, priority: Priority, wake: Wake<C>, now: Instant) {
        let entry = self.entries.entry(key.clone()).or_insert(Entry {
            state: State::Idle,
            priority,
            failures: 0,
            loops: 0,
        });
        match &mut entry.state {
            State::Running { wakes } if wakes.len() < MOST_CAUSES => return wakes.push((priority, wake)),
            // Too many to tell whose they are, so they count as someone else's.
            State::Running { wakes } => return wakes[0] = (priority.max(wakes[0].0), Wake::Revisit),
            _ if entry.loops <= FREE_LOOPS => entry.loops = 0,
            _ => {}
        }
        self.make_ready(key, priority, wake, now);
    }

    pub fn pop(&mut self, now: Instant) -> Option<Job<C>> {
        while let Some((due, key)) = self.timers.first().filter(|(due, _)| *due <= now).cloned() {
            let Entry { state: State::Timed { wake, .. }, priority, .. } = &self.entries[&key] else {
                unreachable!("a timer's key is timed")
            };
            self.make_ready(&key, *priority, wake.clone(), due);
        }
        let [revisits, gathered, edits] = &mut self.ready;
        let has_revisits = !revisits.is_empty() || !gathered.is_empty();
        let revisit_is_due = has_revisits && (edits.is_empty() || self.edits_in_a_row >= EDITS_PER_REVISIT);
        self.edits_in_a_row = if revisit_is_due || !has_revisits { 0 } else { self.edits_in_a_row + 1 };
        let (_, key) = if revisit_is_due {
            gathered.pop_last().or_else(|| revisits.pop_first())
        } else {
            edits.pop_first()
        }?;
        let entry = self.entries.get_mut(&key)?;
        if entry.priority == Priority::Gathered {
            entry.priority = Priority::Edit;
        }
        let state = std::mem::replace(&mut entry.state, State::Running { wakes: Vec::new() });
        let State::Ready { since, wake, .. } = state else { unreachable!("a listed key is ready") };
        self.running += 1;
        Some(Job { key, wake, waited: now.saturating_duration_since(since) })
    }

    /// Forgets these of the changes that have come in during the key's pass.
    pub fn ignore(&mut self, key: &Key, is_ignored: impl Fn(&C) -> bool) {
        if let Some(Entry { state: State::Running { wakes }, .. }) = self.entries.get_mut(key) {
            wakes.retain(|(_, wake)| !matches!(wake, Wake::Change(change) if is_ignored(change)));
        }
    }

    /// `is_own` tells whether the pass itself caused a change. Returns the change that keeps waking the key,
    /// at the moment when that starts to be damped.
    pub fn finish(&mut self, key: &Key, end: End, is_own: impl Fn(&C) -> bool, now: Instant) -> Option<C> {
        let entry = self.entries.get_mut(key)?;
        let State::Running { wakes } = std::mem::replace(&mut entry.state, State::Idle) else {
            unreachable!("only a running key finishes")
        };
        self.running -= 1;
        let (mut own, foreign): (Vec<_>, Vec<_>) =
            wakes.into_iter().partition(|(_, wake)| matches!(wake, Wake::Change(change) if is_own(change)));
        entry.failures = match end {
            End::Done | End::RequeueAfter(_) => 0,
            End::Failed => entry.failures.saturating_add(1),
            End::Terminal | End::Paused => entry.failures,
        };
        let echo = own.pop().map(|(_, wake)| wake);
        let disturbed = !foreign.is_empty() && entry.loops <= FREE_LOOPS;
        entry.loops = if echo.is_none() || disturbed { 0 } else { entry.loops.saturating_add(1) };
        let damping =
            entry.loops.checked_sub(FREE_LOOPS).filter(|over| *over > 0).map(|over| DAMPING.after(over));
        let looping = match &echo {
            Some(Wake::Change(change)) if entry.loops == FREE_LOOPS + 1 => Some(change.clone()),
            _ => None,
        };
        if entry.failures > URGENT_RETRIES || damping.is_some() {
            entry.priority = Priority::Revisit;
        }

        let priority = entry.priority;
        let timer = match (end, echo) {
            // What a failed pass wrote is no reason to skip its backoff.
            (End::Failed, _) => {
                Some((RETRY.after(entry.failures).max(damping.unwrap_or_default()), Wake::Retry))
            }
            (End::RequeueAfter(delay), Some(_)) if delay < damping.unwrap_or_default() => {
                Some((delay, Wake::Timer))
            }
            (_, Some(echo)) => Some((damping.unwrap_or_default(), echo)),
            (End::RequeueAfter(delay), None) => Some((delay, Wake::Timer)),
            (End::Done | End::Terminal | End::Paused, None) => None,
        };
        match (foreign.into_iter().rev().max_by_key(|(priority, _)| *priority), timer) {
            (Some((priority, wake)), _) => self.make_ready(key, priority, wake, now),
            (None, Some((Duration::ZERO, wake))) => self.make_ready(key, priority, wake, now),
            (None, Some((delay, wake))) => {
                entry.state = State::Timed { due: now + delay, wake };
                self.timers.insert((now + delay, key.clone()));
            }
            (None, None) if entry.failures == 0 => {
                self.entries.remove(key);
                if self.entries.len() * 8 < self.entries.capacity() && self.entries.capacity() > 1024 {
                    self.entries.shrink_to_fit();
                }
            }
            (None, None) => {}
        }
        looping
    }

    fn make_ready(&mut self, key: &Key, priority: Priority, wake: Wake<C>, now: Instant) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        match &entry.state {
            State::Ready { .. } if priority < entry.priority => return,
            State::Ready { .. } if priority == entry.priority && priority != Priority::Gathered => return,
            State::Ready { arrival, .. } => drop(self.ready[entry.priority as usize].remove(arrival)),
            State::Timed { due, .. } => drop(self.timers.remove(&(*due, key.clone()))),
            State::Idle | State::Running { .. } => {}
        }
        self.arrivals += 1;
        (entry.priority, entry.state) = (priority, State::Ready { arrival: self.arrivals, since: now, wake });
        self.ready[priority as usize].insert(self.arrivals, key.clone());
    }
}
