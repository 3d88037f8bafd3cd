use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use proptest::prelude::*;

use super::queue::{EDITS_PER_REVISIT, End, FREE_LOOPS, Priority, Queue, Wake};
use crate::model::Key;

/// A change is `true` if the pass made it.
type TestQueue = Queue<bool>;

fn key(number: u32) -> Key {
    Key::new("", &number.to_string())
}

/// Runs key 0 again and again as soon as it is due, and returns the wait after each pass.
fn waits(end: End, writes: bool, passes: usize) -> Vec<Duration> {
    let (mut queue, mut now) = (TestQueue::default(), Instant::now());
    queue.wake(&key(0), Priority::Edit, Wake::Change(false), now);
    let pass = |_| {
        let job = queue.pop(now)?;
        if writes {
            queue.wake(&job.key, Priority::Edit, Wake::Change(true), now);
        }
        queue.finish(&job.key, end, |own| *own, now);
        let wait = queue.next_timer().map_or(Duration::ZERO, |due| due - now);
        now += wait;
        Some(wait)
    };
    (0..passes).map_while(pass).collect()
}

#[test]
fn failures_back_off_with_jitter_even_if_they_write() {
    for writes in [false, true] {
        let waits = waits(End::Failed, writes, 40);
        assert!(waits[0] <= Duration::from_millis(5) && waits[..15].is_sorted());
        assert!(waits[30..].iter().all(|wait| (225..=300).contains(&wait.as_secs())));
        assert!(BTreeSet::from_iter(&waits[30..]).len() > 1);
    }
}

#[test]
fn a_terminal_error_is_not_retried() {
    assert_eq!(waits(End::Terminal, false, 10).len(), 1);
}

#[test]
fn a_pass_that_keeps_waking_itself_is_slowed() {
    let waits = waits(End::Done, true, 20);
    let (free, damped) = waits.split_at(FREE_LOOPS as usize);
    assert!(free.iter().all(Duration::is_zero));
    assert!(damped[0] >= Duration::from_millis(150) && damped[11] > Duration::from_secs(200));
}

#[test]
fn an_event_cancels_the_timer_and_keeps_the_failure_count() {
    let (mut queue, now) = (TestQueue::default(), Instant::now());
    for _ in 0..12 {
        queue.wake(&key(0), Priority::Edit, Wake::Change(false), now);
        assert_eq!(queue.next_timer(), None);
        let job = queue.pop(now).unwrap();
        queue.finish(&job.key, End::Failed, |own| *own, now);
    }
    assert!(queue.next_timer().unwrap() - now > Duration::from_secs(7));
}

#[test]
fn edits_go_first_without_starving_revisits() {
    let (mut queue, now) = (TestQueue::default(), Instant::now());
    (0..100).for_each(|number| queue.wake(&key(number), Priority::Revisit, Wake::Revisit, now));
    (50..100).for_each(|number| queue.wake(&key(number), Priority::Edit, Wake::Change(false), now));
    let order: Vec<_> = (0..=EDITS_PER_REVISIT + 1).map(|_| queue.pop(now).unwrap().key).collect();
    assert_eq!(order, [50, 51, 52, 53, 54, 55, 56, 0, 57].map(key));
}

#[test]
fn gathered_changes_go_between_edits_and_revisits_and_the_latest_first() {
    let (mut queue, now) = (TestQueue::default(), Instant::now());
    (0..5).for_each(|number| queue.wake(&key(number), Priority::Revisit, Wake::Revisit, now));
    [1, 2, 3, 4, 2]
        .into_iter()
        .for_each(|number| queue.wake(&key(number), Priority::Gathered, Wake::Change(false), now));
    queue.wake(&key(1), Priority::Edit, Wake::Change(false), now);
    let order: Vec<_> = (0..3).map(|_| queue.pop(now).unwrap().key).collect();
    assert_eq!(order, [1, 2, 4].map(key));

    // Its next step does not wait for the others.
    queue.wake(&key(4), Priority::Edit, Wake::Change(true), now);
    queue.finish(&key(4), End::Done, |own| *own, now);
    let order: Vec<_> = (0..3).map(|_| queue.pop(now).unwrap().key).collect();
    assert_eq!(order, [4, 3, 0].map(key));
}

#[test]
fn what_a_revisit_wrote_does_not_jump_the_queue() {
    let (mut queue, now) = (TestQueue::default(), Instant::now());
    (0..2).for_each(|number| queue.wake(&key(number), Priority::Revisit, Wake::Revisit, now));
    let job = queue.pop(now).unwrap();
    queue.wake(&job.key, Priority::Edit, Wake::Change(true), now);
    queue.finish(&job.key, End::Done, |own| *own, now);
    assert_eq!(queue.pop(now).unwrap().key, key(1));
}

#[derive(Debug, Clone)]
enum Step {
    Wake(u32, Priority, bool),
    Pop,
    Finish(u32, End),
    Wait(Duration),
}

fn step() -> impl Strategy<Value = Step> {
    let time = || (0..50u64).prop_map(Duration::from_millis);
    let end = prop_oneof![
        Just(End::Done),
        Just(End::Failed),
        Just(End::Terminal),
        time().prop_map(End::RequeueAfter)
    ];
    let priority = prop_oneof![Just(Priority::Edit), Just(Priority::Gathered), Just(Priority::Revisit)];
    prop_oneof![
        (0..4u32, priority, any::<bool>())
            .prop_map(|(number, priority, own)| Step::Wake(number, priority, own)),
        Just(Step::Pop),
        (0..4u32, end).prop_map(|(number, end)| Step::Finish(number, end)),
        time().prop_map(Step::Wait),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_key_runs_once_for_all_it_is_owed_and_never_twice_at_once(steps in prop::collection::vec(step(), 0..200)) {
        let (mut queue, mut now) = (TestQueue::default(), Instant::now());
        let (mut owed, mut running) = (BTreeSet::new(), BTreeSet::new());
        let wind_down = (0..4).map(|number| Step::Finish(number, End::Done));
        let run_the_rest = [Step::Wait(Duration::from_secs(301)), Step::Pop, Step::Pop, Step::Pop, Step::Pop];
        for step in steps.into_iter().chain(wind_down).chain(run_the_rest) {
            match step {
                Step::Wake(number, priority, own) => {
                    queue.wake(&key(number), priority, Wake::Change(own), now);
                    owed.insert(key(number));
                }
                Step::Pop => if let Some(job) = queue.pop(now) {
                    prop_assert!(owed.remove(&job.key) && running.insert(job.key));
                },
                Step::Finish(number, end) => if running.remove(&key(number)) {
                    queue.finish(&key(number), end, |own| *own, now);
                    owed.extend(matches!(end, End::Failed | End::RequeueAfter(_)).then(|| key(number)));
                },
                Step::Wait(time) => now += time,
            }
            prop_assert!(queue.running() == running.len() && queue.depth() <= owed.len());
        }
        prop_assert!(owed.is_empty() && queue.pop(now).is_none() && queue.next_timer().is_none());
    }
}
