//! Stores the difference between two views of an object.
//!
//! Every request is a merge patch that carries the resourceVersion it was worked out on. That keeps other
//! writers' list entries safe, and keeps a write off a re-created object, for which `/status` has no other check.

use std::{collections::BTreeSet, sync::Arc};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    cluster::{Action, Freshness, Object, Objects, Resource, Write},
    json::diff::{merge_patch, replay, replay_cost, same},
    model::{CallError, Code, Key},
    util::backoff::Backoff,
};

const ATTEMPTS: u32 = 8;
/// A replay holds a thread that other plugins share. This is a fraction of a second.
const COSTLIEST_REPLAY: usize = 20_000_000;
const AFTER_CONFLICT: Backoff = Backoff::millis(2, 200);

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SaveOptions {
    pub lock: bool,
    pub owned_conditions: Vec<String>,
    pub field_manager: String,
}

/// In this order, so that a finalizer is stored before what it protects, and outlasts the last status.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    AddFinalizers,
    Body,
    Status,
    RemoveFinalizers,
}

/// Returns the `before` for a later save: `after`, at the new version if no one else has written meanwhile.
pub async fn save(
    objects: &dyn Objects,
    resource: &Arc<Resource>,
    key: &Key,
    before: &Value,
    mut after: Value,
    options: &SaveOptions,
) -> Result<Value, CallError> {
    let members =
        [before, &after].into_iter().filter_map(Value::as_object).flat_map(Map::keys).cloned().collect();
    let mut save = Save {
        objects,
        resource,
        key,
        options,
        members,
        view: before.clone(),
        stored: None,
        contested: Vec::new(),
    };
    let mut failure: Option<CallError> = None;
    for phase in [Phase::AddFinalizers, Phase::Body, Phase::Status, Phase::RemoveFinalizers] {
        let Some(target) = phase.applied(&save.view, &after, resource) else { continue };
        // A status that tells of trouble is still worth storing after a failure, but the object must stay.
        let held_back = phase == Phase::RemoveFinalizers && (failure.is_some() || !save.contested.is_empty());
        if same(&save.view, &target) || held_back {
            continue;
        }
        match (save.phase(phase, target).await, &mut failure) {
            (Ok(()), _) => {}
            (Err(error), _)
                if error.code == Code::NotFound || (options.lock && error.code == Code::Conflict) =>
            {
                return Err(error);
            }
            (Err(error), Some(earlier)) => earlier.message = format!("{earlier}; {error}"),
            (Err(error), None) => failure = Some(error),
        }
    }
    if let Some(failure) = failure {
        return Err(failure);
    }
    if !save.contested.is_empty() {
        let types = save.contested.join(", ");
        return Err(Code::Conflict
            .because(format!("another writer has changed these conditions of {resource} {key}: {types}")));
    }
    after["metadata"]["resourceVersion"] = version(&save.view).clone();
    Ok(after)
}

impl Phase {
    /// `view` with this phase's share of the changes. `None` if it plainly has none.
    fn applied(self, view: &Value, after: &Value, resource: &Resource) -> Option<Value> {
        let finalizers =
            |object: &Value| object["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        let (held, wanted) = (finalizers(view), finalizers(after));
        let with_finalizers = |finalizers: Value| {
            let mut target = view.clone();
            target["metadata"]["finalizers"] = finalizers;
            target
        };
        match self {
            Self::AddFinalizers => wanted.iter().any(|finalizer| !held.contains(finalizer)).then(|| {
                let added = wanted.iter().filter(|finalizer| !held.contains(finalizer));
                with_finalizers(held.iter().chain(added).cloned().collect())
            }),
            Self::Body => {
                let mut target = after.clone();
                target["metadata"]["finalizers"] = view["metadata"]["finalizers"].clone();
                target["metadata"]["resourceVersion"] = version(view).clone();
                if resource.has_status {
                    target["status"] = view["status"].clone();
                }
                Some(target)
            }
            Self::Status => (view["status"] != after["status"]).then(|| {
                let mut target = view.clone();
                target["status"] = after["status"].clone();
                target
            }),
            Self::RemoveFinalizers => held.iter().any(|finalizer| !wanted.contains(finalizer)).then(|| {
                with_finalizers(held.iter().filter(|finalizer| wanted.contains(finalizer)).cloned().collect())
            }),
        }
    }
}

struct Save<'a> {
    objects: &'a dyn Objects,
    resource: &'a Arc<Resource>,
    key: &'a Key,
    options: &'a SaveOptions,
    /// Those that either view has. No others can change, so no others are read.
    members: BTreeSet<String>,
    /// `before` with the phases done so far.
    view: Value,
    /// The latest that is known of those members.
    stored: Option<Value>,
    contested: Vec<String>,
}

impl Save<'_> {
    async fn phase(&mut self, phase: Phase, mut target: Value) -> Result<(), CallError> {
        let subresource = if phase == Phase::Status && self.resource.has_status { "status" } else { "" };
        for attempt in 1..=ATTEMPTS {
            let stored = self.stored(attempt > 1).await?;
            if replay_cost(&self.view, &target, &stored) > COSTLIEST_REPLAY {
                return Err(Code::Invalid
                    .because("the lists that this save edits are too large to merge: use a patch"));
            }
            let replayed = replay(&self.view, &target, &stored, &self.options.owned_conditions);
            let written = match merge_patch(&stored, &replayed.object) {
                None => stored.clone(),
                Some(mut patch) => {
                    patch["metadata"]["resourceVersion"] = version(&stored).clone();
                    let write = Write::new(
                        self.resource,
                        self.key,
                        Action::merge(subresource),
                        patch,
                        &self.options.field_manager,
                    );
                    match self.objects.write(write).await {
                        Ok(reply) => reply.map_or(replayed.object, |reply| self.read(&reply)),
                        Err(error) if error.code == Code::Conflict && !self.options.lock => {
                            tokio::time::sleep(AFTER_CONFLICT.after(attempt)).await;
                            continue;
                        }
                        Err(error) => return Err(error),
                    }
                }
            };
            if version(&stored) == version(&self.view) {
                target["metadata"]["resourceVersion"] = version(&written).clone();
            }
            self.contested.extend(replayed.contested);
            (self.view, self.stored) = (target, Some(written));
            return Ok(());
        }
        Err(Code::Conflict.because(format!(
            "{} {} changed {ATTEMPTS} times while it was being saved",
            self.resource, self.key
        )))
    }

    fn read(&self, object: &Object) -> Value {
        object.value_of(|name| self.members.contains(name))
    }

    async fn stored(&mut self, must_be_live: bool) -> Result<Value, CallError> {
        let number =
            |object: &Value| version(object).as_str().and_then(|version| version.parse::<u64>().ok());
        let known = self.stored.take();
        let at_hand = || self.objects.peek(self.resource, self.key).map(|object| self.read(&object));
        let guess = if must_be_live { None } else { known.or_else(at_hand) };
        let stored = match guess.filter(|guess| number(guess) >= number(&self.view)) {
            Some(guess) => guess,
            None => self.read(&*self.objects.get(self.resource, self.key, Freshness::LIVE).await?),
        };
        if stored["metadata"]["uid"] != self.view["metadata"]["uid"] {
            return Err(Code::NotFound
                .because(format!("{} {} was deleted and created anew", self.resource, self.key)));
        }
        if self.options.lock && version(&stored) != version(&self.view) {
            return Err(Code::Conflict
                .because(format!("{} {} has changed since it was read", self.resource, self.key)));
        }
        Ok(stored)
    }
}

fn version(object: &Value) -> &Value {
    &object["metadata"]["resourceVersion"]
}

/// Removes one finalizer from an object, whoever added it. An object that has gone is fine.
pub async fn remove_finalizer(
    objects: &dyn Objects,
    resource: &Arc<Resource>,
    object: &Object,
    finalizer: &str,
    field_manager: &str,
) -> Result<(), CallError> {
    let metadata = object.metadata();
    let view = |finalizers: &[&str]| json!({"metadata": {"uid": metadata.uid.0, "resourceVersion": metadata.resource_version.0, "finalizers": finalizers}});
    let options = SaveOptions { field_manager: field_manager.into(), ..Default::default() };
    CallError::optional(save(objects, resource, &object.key, &view(&[finalizer]), view(&[]), &options).await)
        .map(drop)
}
