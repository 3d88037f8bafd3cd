use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    lifecycle::Decision,
    simulation::{Revision, Simulation},
    state::State,
};
use crate::model::status::Reason;

/// The active revision's name, and the canary's with its share.
fn routes(decision: &Decision<Revision>) -> String {
    let canary = decision.canary.as_ref().map(|(canary, percent)| format!(" + {} at {percent}%", canary.id));
    format!(
        "{}{}",
        decision.active.as_ref().map_or("nothing", |active| &active.id),
        canary.unwrap_or_default()
    )
}

fn update(tag: &str) -> Value {
    let steps = json!([{"percent": 20, "hold": "1m"}, {"percent": 50, "hold": "1m"}]);
    json!({"spec": {"source": {"oci": tag}, "rollout": {"steps": steps}}})
}

async fn running() -> Simulation {
    let mut simulation = Simulation::new();
    simulation.until(Reason::Running).await;
    simulation
}

/// Each distinct routing, until a round gives this reason.
async fn routes_until(simulation: &mut Simulation, reason: Reason) -> Vec<String> {
    let mut seen = Vec::new();
    for _ in 0..2400 {
        let decision = simulation.round().await;
        seen.push(routes(&decision));
        seen.dedup();
        if decision.verdict.reason == reason {
            return seen;
        }
    }
    panic!("never {reason:?}: {seen:?}")
}

#[tokio::test(start_paused = true)]
async fn a_first_revision_loads_starts_and_runs_without_steps() {
    let mut simulation = Simulation::new();
    simulation.patch(update("v1"));
    assert_eq!(routes_until(&mut simulation, Reason::Running).await, ["nothing", "v1"]);
    assert!(matches!(simulation.lifecycle.state, State::Current));
}

#[tokio::test(start_paused = true)]
async fn an_update_holds_each_step_and_going_back_is_at_once() {
    let (mut simulation, started) = (running().await, Instant::now());
    simulation.patch(update("v2"));
    let seen = routes_until(&mut simulation, Reason::Running).await;
    assert_eq!(seen, ["v1", "v1 + v2 at 20%", "v1 + v2 at 50%", "v2"]);
    assert!(started.elapsed().as_secs() >= 120);

    simulation.patch(update("v1"));
    assert_eq!(routes_until(&mut simulation, Reason::Running).await, ["v2", "v1"]);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_outlasts_a_restart() {
    let mut simulation = running().await;
    simulation.patch(update("bad"));
    assert_eq!(routes_until(&mut simulation, Reason::RolledBack).await, ["v1", "v1 + bad at 20%", "v1"]);
    assert!(matches!(simulation.lifecycle.state, State::RolledBack));

    simulation.restart();
    for _ in 0..100 {
        assert!(simulation.round().await.canary.is_none());
    }
    assert_eq!(routes(&simulation.until(Reason::RolledBack).await), "v1");
}

#[tokio::test(start_paused = true)]
async fn a_preview_waits_for_the_approval_of_its_own_revision() {
    let mut simulation = running().await;
    simulation.patch(json!({"metadata": {"annotations": {"pintle.dev/approved": "v1"}}}));
    simulation.patch(json!({"spec": {"source": {"oci": "v2"}, "rollout": {"preview": true}}}));
    assert_eq!(routes_until(&mut simulation, Reason::AwaitingApproval).await, ["v1"]);
    assert!(matches!(simulation.lifecycle.state, State::Previewing(..)));

    simulation.patch(json!({"metadata": {"annotations": {"pintle.dev/approved": "v2"}}}));
    assert_eq!(routes(&simulation.round().await), "v2");
}

#[tokio::test(start_paused = true)]
async fn a_failed_fetch_leaves_the_old_revision_running_and_is_retried() {
    let mut simulation = running().await;
    simulation.world.faults.lock().registry_is_down = true;
    simulation.patch(json!({"spec": {"source": {"oci": "v2"}}}));
    assert_eq!(routes_until(&mut simulation, Reason::FetchFailed).await, ["v1"]);

    simulation.world.faults.lock().registry_is_down = false;
    assert_eq!(routes_until(&mut simulation, Reason::Running).await, ["v1", "v2"]);
}

#[tokio::test(start_paused = true)]
async fn lost_trust_a_narrowed_grant_and_an_unreadable_spec_each_stop_it_in_one_round() {
    let faults: [(fn(&mut Simulation), _); 3] = [
        (|simulation| simulation.world.faults.lock().untrusted.extend(["v1".into()]), Reason::Untrusted),
        (
            |simulation| simulation.patch(json!({"spec": {"permissions": {"rules": []}}})),
            Reason::PermissionsMissing,
        ),
        (|simulation| simulation.patch(json!({"spec": {"unknown": 1}})), Reason::InvalidPlugin),
    ];
    for (fault, reason) in faults {
        let mut simulation = running().await;
        let active = simulation.round().await.active.unwrap();
        fault(&mut simulation);
        let decision = simulation.round().await;
        assert_eq!((routes(&decision).as_str(), decision.verdict.reason), ("nothing", reason));
        assert!(active.is_revoked.load(Relaxed) && simulation.status().active.is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn a_suspended_canary_gets_its_keys_back_before_any_pass_runs() {
    let mut simulation = running().await;
    simulation.patch(update("v2"));
    while simulation.round().await.canary.is_none() {}
    simulation.patch(json!({"spec": {"suspend": true}}));
    assert!(simulation.until(Reason::Suspended).await.is_paused);
    assert!(matches!(simulation.lifecycle.state, State::Halted));

    simulation.patch(json!({"spec": {"suspend": false}}));
    let mut decision = simulation.round().await;
    while decision.is_paused {
        decision = simulation.round().await;
    }
    assert_eq!(routes(&decision), "v1 + v2 at 20%");
}

#[tokio::test(start_paused = true)]
async fn a_standby_takes_over_with_no_need_of_the_registry() {
    let mut simulation = running().await;
    simulation.world.leads.store(false, Relaxed);
    simulation.restart();
    assert_eq!(routes(&simulation.until(Reason::Running).await), "v1");
    assert!(simulation.lifecycle.state.is_following());

    simulation.world.faults.lock().registry_is_down = true;
    simulation.world.leads.store(true, Relaxed);
    assert_eq!(simulation.round().await.verdict.reason, Reason::Running);
    assert!(matches!(simulation.lifecycle.state, State::Current));
}

#[tokio::test(start_paused = true)]
async fn a_candidates_tag_stays_resolved_through_every_edit_but_one_of_the_reference() {
    let mut simulation = running().await;
    simulation.patch(update("v2"));
    while simulation.round().await.canary.is_none() {}
    simulation.world.faults.lock().moved_tags.insert("v2".into(), "v3".into());

    simulation.patch(json!({"spec": {"source": {"pullSecret": {"namespace": "a", "name": "b"}}}}));
    simulation.patch(json!({"spec": {"settings": {"edition": 2}}}));
    assert_eq!(routes(&simulation.until(Reason::Running).await), "v2");
}
