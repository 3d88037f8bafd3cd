//! Says what one controller is doing about one object, or why nothing.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;

use super::{
    Reconciler, filter,
    mapper::Mapper,
    queue::{Position, Wake},
};
use crate::{
    cluster::{Change, Freshness, Objects},
    model::{
        CallError, Key,
        explanation::{Explanation, ObjectState},
        plugin::{PAUSED, RECONCILE},
        withheld::Hindrance,
    },
};

type Account = (ObjectState, String);

pub async fn of(mapper: &Mapper, key: &Key, is_suspended: bool) -> Explanation {
    let (own, revision) = (mapper.reconciler(), &mapper.revision);
    let (position, mut last_pass) =
        (mapper.work.position(key), mapper.history.last_pass(key, revision.shadow.is_some()));
    let mut next_pass_at = None;
    let excluded = match outside_namespaces(own, key.namespace()) {
        None => unselected(own, key).await,
        outside => outside,
    };
    let (state, message) = match (excluded, position) {
        (_, Some(Position::Running)) => (ObjectState::Running, "a pass is under way".into()),
        (Some(excluded), _) => excluded,
        _ if is_suspended => (ObjectState::Suspended, "the Plugin has spec.suspend".into()),
        _ if own.is_paused(key) => (ObjectState::Paused, format!("it has the annotation {PAUSED}")),
        (_, Some(Position::Ready(wake))) => {
            let behind = match mapper.work.is_paused() {
                true => "the plugin to start its passes".into(),
                false => format!(
                    "its turn; {} are running and {} queued",
                    mapper.work.running(),
                    mapper.work.depth()
                ),
            };
            (ObjectState::Queued, format!("woken by {wake}, and waiting for {behind}"))
        }
        (_, Some(Position::Timed(due, wake))) => {
            next_pass_at = Timestamp::now().checked_add(due.saturating_duration_since(Instant::now())).ok();
            let has_failed = last_pass.as_ref().is_some_and(|pass| pass.error.is_some());
            match wake {
                _ if has_failed => {
                    (ObjectState::Retrying, "its last pass failed, and is retried with backoff".into())
                }
                Wake::Change(_) => (
                    ObjectState::Scheduled,
                    "each pass wakes itself with its own write, so it is slowed down".into(),
                ),
                _ if mapper.history.drift(key).is_some() => {
                    (ObjectState::Scheduled, "the shadow will compare it again".into())
                }
                _ => (ObjectState::Scheduled, "the plugin asked for another pass".into()),
            }
        }
        (_, Some(Position::Held) | None) => {
            let account = at_rest(own, key, last_pass.as_ref().map(|pass| pass.error.is_some()));
            // The cache loses a deleted object a moment before the history does.
            last_pass.take_if(|_| account.0 == ObjectState::NotFound);
            account
        }
    };
    Explanation {
        controller: own.selected.name.to_string(),
        revision: revision.id.clone(),
        next_pass_at,
        last_pass: last_pass.filter(|_| revision.terms.reach.serves(key.namespace())),
        ..Explanation::new(&revision.terms.grant.plugin, state, message)
    }
}

fn outside_namespaces(own: Reconciler, namespace: &str) -> Option<Account> {
    let (reach, grant) = (&own.revision.terms.reach, &own.revision.terms.grant);
    if reach.serves(namespace) {
        return None;
    }
    Some(match (&grant.namespace_labels, reach.withheld().0.remove(namespace)) {
        _ if !reach.may_have(namespace) => (
            ObjectState::NamespaceNotGranted,
            format!(
                "the namespace {namespace:?} is not in spec.permissions.namespaces, or the host's --namespace flags"
            ),
        ),
        (Some(labels), _) if !reach.has(namespace) => (
            ObjectState::NamespaceNotGranted,
            format!("the namespace {namespace:?} lacks the labels {labels}"),
        ),
        (_, Some(Hindrance::Unauthorised(why))) => (ObjectState::NamespaceNotServed, why),
        (_, Some(Hindrance::Missing)) => {
            (ObjectState::NamespaceNotServed, format!("the namespace {namespace:?} does not exist"))
        }
        (_, None) => {
            (ObjectState::NamespaceNotServed, format!("the namespace {namespace:?} is still being listed"))
        }
    })
}

async fn unselected(own: Reconciler<'_>, key: &Key) -> Option<Account> {
    let (primary, claimed) = (own.primary(), &own.selected.claimed_labels);
    let (object, is_cached) = match (primary.peek(key), &primary.resource) {
        (None, Some(resource)) if primary.is_narrowed() => {
            let read = own.cluster.client.get(resource, key, Freshness { live: true, metadata_only: true });
            match CallError::optional(read.await) {
                Ok(object) => (object, false),
                Err(error) => {
                    return Some((
                        ObjectState::NotFound,
                        format!("the host's cache has no such object, and reading it failed: {error}"),
                    ));
                }
            }
        }
        (cached, _) => (cached, true),
    };
    let fields = &primary.declared.field_selector;
    let why = match object {
        Some(object) if !object.matches(claimed) => format!("its labels do not match {claimed}"),
        Some(_) if !is_cached && !fields.is_empty() => {
            format!("it does not match the field selector {fields}")
        }
        _ => return None,
    };
    Some((ObjectState::NotSelected, why))
}

/// `has_failed` is `None` if it has had no pass.
fn at_rest(own: Reconciler, key: &Key, has_failed: Option<bool>) -> Account {
    let Some((object, resource)) = own.primary().peek(key).zip(own.primary().resource.clone()) else {
        return (ObjectState::NotFound, "the host's cache has no such object".into());
    };
    let (create, filters) =
        (Change { resource, old: None, new: Some(object) }, &own.primary().declared.filters);
    let wake = format!("A change to the annotation {RECONCILE} wakes it");
    if let Some(closed) = filters.iter().find(|one| !filter::passes(std::slice::from_ref(one), &create)) {
        return (ObjectState::Filtered, format!("it does not pass the filter {}. {wake}", json!(closed)));
    }
    let filtered = if filters.is_empty() {
        String::new()
    } else {
        format!(" that passes the filters {}", json!(filters))
    };
    let next = format!("the next comes with a change{filtered}, or within about {}", own.selected.resync);
    match has_failed {
        Some(true) => {
            (ObjectState::Failed, format!("its last pass ended with a terminal error; {next}. {wake}"))
        }
        None if own.selected.has_computed_filter => (
            ObjectState::Filtered,
            format!(
                "the plugin's own filter has accepted none of its events: it declines them, fails on them (see the log), or has yet to be asked after a start. {wake}"
            ),
        ),
        Some(false) => (ObjectState::Idle, format!("its last pass succeeded; {next}")),
        None => (ObjectState::Idle, format!("it has had no pass yet; {next}")),
    }
}
