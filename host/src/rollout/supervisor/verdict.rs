//! One reason and message for a Plugin, from how its update and its last good revision each stand.

use crate::{
    model::status::{PluginStatus, Reason, Verdict},
    rollout::{
        environment::Running,
        progress::{Outcome, Progress},
    },
};

/// `active` is the last good revision, if it runs.
pub fn conclude(
    update: Outcome,
    last_good: Outcome,
    active: Option<&impl Running>,
    status: &PluginStatus,
) -> Verdict {
    let trouble = unless_ready(last_good).or_else(|| active.and_then(trouble));
    match (unless_ready(update), trouble, active) {
        (None, Some(trouble), _) => trouble,
        (None, None, Some(active)) => running(active),
        // A standby, for a plugin that the leader has not started.
        (None, None, None) => match status.ready() {
            Some(ready) if ready.status != "True" => Reason::named(&ready.reason).because(&ready.message),
            _ => Reason::Loading.because("waiting for the leader"),
        },
        // `RolledBack` would say that the old revision has every object.
        (Some(update), Some(trouble), None) if update.reason == Reason::RolledBack => {
            trouble.reason.because(format!("no revision is running: {trouble}. Before that, {update}"))
        }
        (Some(update), Some(trouble), _)
            if trouble.reason != Reason::Loading && !update.message.contains(&trouble.message) =>
        {
            let state = if active.is_some() { "runs, but" } else { "cannot run either" };
            update.reason.because(format!("{update}. The last good revision {state}: {trouble}"))
        }
        (Some(update), ..) => update,
    }
}

fn running(active: &impl Running) -> Verdict {
    let (grant, id) = (active.grant(), active.id());
    let place = match grant.namespace_labels.as_ref().and_then(|_| active.served()).map(|served| served.len())
    {
        None => String::new(),
        Some(1) => " in 1 namespace".into(),
        Some(count) => format!(" in {count} namespaces"),
    };
    match grant.shadow {
        Some(_) => {
            Reason::Shadowing.because(format!("revision {id} is shadowing{place}, and stores nothing"))
        }
        None => Reason::Running.because(format!("revision {id} is running{place}")),
    }
}

fn unless_ready(outcome: Outcome) -> Option<Verdict> {
    match outcome {
        Ok(Progress::Ready(())) => None,
        Ok(Progress::Pending(verdict)) | Err(verdict) => Some(verdict),
    }
}

fn trouble(active: &impl Running) -> Option<Verdict> {
    let withheld = Some(active.withheld()).filter(|withheld| !withheld.is_empty());
    let partial = withheld.map(|withheld| {
        Reason::PermissionsMissing.because(format!("revision {} is {withheld}", active.id()))
    });
    active.health().err().or(partial)
}
