//! Random histories of edits, faults and restarts, with what must hold after every round.

use std::{collections::BTreeSet, sync::atomic::Ordering::Relaxed, time::Duration};

use proptest::prelude::*;
use serde_json::json;
use tokio::time::Instant;

use super::{
    lifecycle::Decision,
    simulation::{Faults, Revision, Simulation},
};
use crate::model::status::Reason;

const TAGS: [&str; 4] = ["v1", "v2", "bad1", "bad2"];
const STEPS: [u32; 2] = [20, 50];
const HOLD: Duration = Duration::from_secs(5);

#[derive(Debug, Clone)]
enum Event {
    Source(&'static str),
    /// The revisions that the grant covers.
    Rules(Vec<&'static str>),
    Namespaces(Vec<&'static str>),
    Suspend(bool),
    Unreadable(bool),
    Untrusted(Vec<&'static str>),
    Unauthorised(Vec<&'static str>),
    RegistryDown(bool),
    ServerDown(bool),
    CrdMissing(bool),
    Leads(bool),
    Restart,
}

fn event() -> impl Strategy<Value = Event> {
    let seldom = || prop::bool::weighted(0.3);
    prop_oneof![
        4 => prop::sample::select(&TAGS[..]).prop_map(Event::Source),
        1 => prop::sample::subsequence(&TAGS[..], 3..=4).prop_map(Event::Rules),
        2 => prop::sample::subsequence(&["a", "b"][..], 1..=2).prop_map(Event::Namespaces),
        1 => seldom().prop_map(Event::Suspend),
        1 => seldom().prop_map(Event::Unreadable),
        1 => prop::sample::subsequence(&TAGS[..], 0..=1).prop_map(Event::Untrusted),
        2 => prop::sample::subsequence(&["a", "b"][..], 0..=1).prop_map(Event::Unauthorised),
        1 => seldom().prop_map(Event::RegistryDown),
        1 => seldom().prop_map(Event::ServerDown),
        1 => seldom().prop_map(Event::CrdMissing),
        1 => seldom().prop_map(|stands_by| Event::Leads(!stands_by)),
        2 => Just(Event::Restart),
    ]
}

/// Watches from outside: it knows the spec, the faults and each round's routing.
struct Oracle {
    simulation: Simulation,
    granted: Vec<&'static str>,
    /// Every revision that has had all the keys, the latest last.
    promoted: Vec<String>,
    rolled_back: BTreeSet<String>,
    /// A canary, each share that it has had, and since when.
    trial: Option<(String, Vec<(u32, Instant)>)>,
}

impl Oracle {
    fn apply(&mut self, event: Event) {
        let (simulation, set) =
            (&mut self.simulation, |names: Vec<&str>| names.into_iter().map(String::from).collect());
        let faults = simulation.world.faults.clone();
        match event {
            Event::Source(tag) => simulation.patch(json!({"spec": {"source": {"oci": tag}}})),
            Event::Rules(tags) => {
                let rules = json!([{"apiGroups": [""], "resources": tags, "verbs": ["get"]}]);
                simulation.patch(json!({"spec": {"permissions": {"rules": rules}}}));
                self.granted = tags;
            }
            Event::Namespaces(names) => {
                simulation.patch(json!({"spec": {"permissions": {"namespaces": names}}}))
            }
            Event::Suspend(on) => simulation.patch(json!({"spec": {"suspend": on}})),
            Event::Unreadable(on) => simulation.patch(json!({"spec": {"unknown": on.then_some(1)}})),
            Event::Untrusted(tags) => faults.lock().untrusted = set(tags),
            Event::Unauthorised(names) => faults.lock().unauthorised = set(names),
            Event::RegistryDown(on) => faults.lock().registry_is_down = on,
            Event::CrdMissing(on) => faults.lock().crd_is_missing = on,
            Event::ServerDown(on) => faults.lock().server_is_down = on,
            // What could not be written to status is lost, which only a server that is down can cause.
            Event::Leads(_) | Event::Restart if faults.lock().server_is_down => {}
            Event::Leads(on) => simulation.world.leads.store(on, Relaxed),
            Event::Restart => simulation.restart(),
        }
    }

    fn is_ruled_out(&self, id: &str) -> bool {
        !self.granted.contains(&id) || self.simulation.world.faults.lock().untrusted.contains(id)
    }

    async fn round(&mut self) -> Decision<Revision> {
        let decision = self.simulation.round().await;
        let Decision { active, canary, is_paused, verdict } = &decision;
        for revision in active.iter().chain(canary.iter().map(|(revision, _)| revision)) {
            assert!(
                !self.is_ruled_out(&revision.id) && !revision.is_revoked.load(Relaxed),
                "{} may not run",
                revision.id
            );
        }
        if verdict.reason == Reason::Running {
            assert!(active.is_some() && canary.is_none() && !is_paused, "Ready, with nothing running");
        }
        if verdict.reason == Reason::RolledBack {
            assert!(active.is_some(), "RolledBack hides that nothing runs");
        }
        if let Some(candidate) =
            self.simulation.status().candidate.as_ref().filter(|candidate| candidate.rolled_back.is_some())
        {
            self.rolled_back.insert(candidate.record.revision.clone());
        }
        if let Some((revision, percent)) = canary {
            self.check_share(&revision.id, *percent);
        }
        if let Some(id) = self.simulation.lifecycle.incumbent.record().map(|record| record.revision)
            && self.promoted.last() != Some(&id)
        {
            self.check_promotion(&id);
            self.rolled_back.remove(&id);
            self.promoted.push(id);
        }
        assert!(active.iter().all(|active| self.promoted.last() == Some(&active.id)));
        decision
    }

    fn check_share(&mut self, id: &str, percent: u32) {
        self.trial
            .take_if(|(tried, shares)| tried != id || shares.last().is_some_and(|(last, _)| *last > percent));
        let (_, shares) = self.trial.get_or_insert_with(|| (id.into(), Vec::new()));
        if shares.last().is_none_or(|(last, _)| *last != percent) {
            assert_eq!(percent, STEPS[shares.len()], "{id} skipped a step");
            assert!(shares.last().is_none_or(|(_, since)| since.elapsed() >= HOLD), "{id} left a step early");
            shares.push((percent, Instant::now()));
        }
    }

    fn check_promotion(&mut self, id: &str) {
        let has_passed = self.trial.take().is_some_and(|(tried, shares)| {
            tried == id && shares.get(STEPS.len() - 1).is_some_and(|(_, since)| since.elapsed() >= HOLD)
        });
        let (last, previous) = (self.promoted.last(), self.promoted.iter().nth_back(1));
        let may_skip = last.is_none_or(|last| self.is_ruled_out(last)) && !self.rolled_back.contains(id);
        assert!(
            has_passed || may_skip || previous.is_some_and(|previous| previous == id),
            "{id} took every key from {last:?}"
        );
    }
}

async fn live(history: Vec<(Event, u32)>) {
    let mut simulation = Simulation::new();
    let steps = STEPS.map(|percent| json!({"percent": percent, "hold": format!("{}s", HOLD.as_secs())}));
    simulation.patch(json!({"spec": {"rollout": {"steps": steps}}}));
    let mut oracle = Oracle {
        simulation,
        granted: TAGS.into(),
        promoted: Vec::new(),
        rolled_back: BTreeSet::new(),
        trial: None,
    };
    for (event, rounds) in [(Event::Source("v1"), 8)].into_iter().chain(history) {
        oracle.apply(event);
        for _ in 0..rounds {
            oracle.round().await;
        }
    }

    // Whatever came before, a good revision ends up running once the faults are over.
    *oracle.simulation.world.faults.lock() = Faults::default();
    for event in [
        Event::Rules(TAGS.into()),
        Event::Suspend(false),
        Event::Unreadable(false),
        Event::Leads(true),
        Event::Source("v2"),
    ] {
        oracle.apply(event);
    }
    for _ in 0..1000 {
        let decision = oracle.round().await;
        if decision.verdict.reason == Reason::Running {
            return assert_eq!(decision.active.unwrap().id, "v2");
        }
    }
    panic!("it never ran again: {:?}", oracle.simulation.status());
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 150, ..crate::seeded() })]

    #[test]
    fn no_revision_takes_more_than_its_step_and_ready_means_running(
        history in prop::collection::vec((event(), prop_oneof![0..8u32, 0..60u32]), 1..25),
    ) {
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(live(history));
    }
}
