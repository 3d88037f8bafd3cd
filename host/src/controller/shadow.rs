//! When a shadow disagrees. That it would write something is not enough, since the controller in charge may be about to.

use std::time::{Duration, Instant};

use crate::{
    cluster::hash,
    model::Key,
    seam::effects::{Effect, Verb},
};

/// How long an object and the shadow's writes for it must stay the same.
const SETTLE: Duration = Duration::from_secs(10);
/// An object that never stays the same counts after this long, and this many looks between its changes.
const RESTLESS: (Duration, u32) = (Duration::from_secs(60), 5);
const FIRST_LOOK: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A series of passes on one key that would each have written something.
#[derive(Debug, Clone, Copy)]
pub struct Drift {
    since: Instant,
    fingerprint: u64,
    unchanged_since: Instant,
    looks: u32,
    /// It stays so until a pass would write nothing.
    pub is_settled: bool,
}

impl Drift {
    pub fn after(earlier: Option<Self>, fingerprint: u64, was_woken_by_change: bool, now: Instant) -> Self {
        let first = Self { since: now, fingerprint, unchanged_since: now, looks: 0, is_settled: false };
        let Some(earlier) = earlier else { return first };
        let is_same = earlier.fingerprint == fingerprint && !was_woken_by_change;
        let unchanged_since = if is_same { earlier.unchanged_since } else { now };
        let looks = earlier.looks.saturating_add(is_same.into());
        let is_restless = now - earlier.since >= RESTLESS.0 && looks >= RESTLESS.1;
        let is_settled = earlier.is_settled || now - unchanged_since >= SETTLE || is_restless;
        Self { fingerprint, unchanged_since, looks, is_settled, ..earlier }
    }

    /// The other controller's write may pass no filter, so the shadow has to look again by itself.
    pub fn next_look(&self, now: Instant) -> Duration {
        let waited = now - self.unchanged_since;
        let longest = SETTLE.checked_sub(waited).unwrap_or(LONGEST_WAIT);
        (waited * 2).min(longest).max(FIRST_LOOK)
    }
}

/// With no values and no names of new objects, which may be new in each pass. `version` is the reconciled object's.
pub fn fingerprint(revision: &str, version: Option<u64>, effects: &[Effect]) -> u64 {
    let shapes = effects.iter().map(|effect| {
        let paths: Vec<_> = effect.fields.iter().map(|field| &field.path).collect();
        hash((
            effect.action.as_str(),
            &effect.kind,
            (effect.action != Verb::Create).then_some((&effect.name, paths)),
        ))
    });
    hash((revision, version, shapes.fold(0, u64::wrapping_add)))
}

/// With no values.
pub fn describe(Effect { action, kind, namespace, name, fields, .. }: &Effect) -> String {
    let paths: Vec<_> =
        fields.iter().filter(|_| *action == Verb::Change).take(8).map(|field| &*field.path).collect();
    let line = format!("would {} {} {}", action.as_str(), kind.kind, Key::new(namespace, name));
    if paths.is_empty() { line } else { format!("{line}: {}", paths.join(", ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When it first counts, if every pass would write and the object is edited this often.
    fn counted_after(edited_every: Duration) -> Option<Duration> {
        let start = Instant::now();
        let (mut now, mut edits, mut drift) = (start, 0, Drift::after(None, 0, true, start));
        while !drift.is_settled && now - start < Duration::from_secs(600) {
            let (look, edit) = (now + drift.next_look(now), start + edited_every * (edits + 1));
            edits += u32::from(edit <= look);
            now = look.min(edit);
            drift = Drift::after(Some(drift), edits.into(), edit <= look, now);
        }
        drift.is_settled.then(|| now - start)
    }

    #[test]
    fn a_quiet_object_counts_once_it_has_settled_and_a_busy_one_after_a_minute() {
        assert_eq!(counted_after(Duration::from_secs(3600)), Some(SETTLE));
        assert_eq!(counted_after(Duration::from_secs(2)), Some(RESTLESS.0));
        // The other controller has had no time after any of these edits.
        assert_eq!(counted_after(FIRST_LOOK / 2), None);
    }
}
