//! `save`, in the steps that the host takes.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    calls::Call,
    merging::{edit_between, merged, patch_between},
    objects::key_of,
    world::{Answer, invalid, refusal},
};
use crate::{
    host::types::{Error, ErrorCode},
    shared::edit::{Phase, Step},
};

/// How far a save has got.
struct Progress {
    /// The object as it was read, or as this save alone has left it.
    original: Value,
    owned_conditions: BTreeSet<String>,
    contested: BTreeSet<String>,
}

impl Call<'_> {
    pub fn save(mut self, before: &Value, mut after: Value) -> Answer<Value> {
        if ["uid", "resourceVersion"].iter().any(|field| !before["metadata"][field].is_string()) {
            return Err(invalid("only an object that was read can be saved"));
        }
        if key_of(before) != key_of(&after) || before["metadata"]["uid"] != after["metadata"]["uid"] {
            return Err(invalid("a save cannot change an object's name, namespace or uid"));
        }
        let (edit, kind) = (edit_between(self.has_status_subresource(), before, &after), self.kind);
        self.check("get", "")?;
        edit.subresources().try_for_each(|subresource| {
            self.check("patch", subresource).map_err(|mut refusal| {
                if subresource == "status" {
                    refusal.message +=
                        ". If its CRD has no such subresource, give that to `Cluster::add_crds`";
                }
                refusal
            })
        })?;
        if edit.changes_owners {
            self.check("delete", "")?;
        }
        let mut progress = Progress {
            original: self.objects().as_it_was(kind, before).unwrap_or_else(|| before.clone()),
            owned_conditions: serde_json::from_value(self.options["ownedConditions"].clone())
                .unwrap_or_default(),
            contested: BTreeSet::new(),
        };
        let mut failure: Option<Error> = None;
        for step in &edit.steps {
            if step.phase == Phase::RemoveFinalizers && (failure.is_some() || !progress.contested.is_empty())
            {
                continue;
            }
            match self.take(step, &mut progress) {
                Err(error) if error.code == ErrorCode::NotFound => return Err(error),
                taken => failure = failure.or(taken.err()),
            }
        }
        failure.map_or(Ok(()), Err)?;
        if !progress.contested.is_empty() {
            let (key, types) = (key_of(before), Vec::from_iter(progress.contested).join(", "));
            let why = format!("another writer has changed these conditions of {} {key}: {types}", kind.kind);
            return Err(refusal(ErrorCode::Conflict, why));
        }
        after["metadata"]["resourceVersion"] = progress.original["metadata"]["resourceVersion"].take();
        Ok(after)
    }

    fn take(&mut self, step: &Step, progress: &mut Progress) -> Answer<()> {
        let (original, key) = (&progress.original, key_of(&progress.original));
        let stored = self.stored(&key)?;
        let agree = |field| stored["metadata"][field] == original["metadata"][field];
        if !agree("uid") {
            return Err(refusal(
                ErrorCode::NotFound,
                format!("{} {key} was deleted and created anew", self.kind.kind),
            ));
        }
        let is_current = agree("resourceVersion");
        if self.options["lock"] == true && !is_current {
            return Err(refusal(
                ErrorCode::Conflict,
                format!("{} {key} has changed since it was read", self.kind.kind),
            ));
        }
        let [before, after] = [&step.before, &step.after].map(|view| view.parse().expect("a step is JSON"));
        let (object, contested) = merged([&before, &after, original, &stored], &progress.owned_conditions)?;
        if let Some(patch) = patch_between(&stored, &object) {
            let written = self.store("patch", step.subresource, patch, object)?;
            if is_current {
                progress.original = written;
            }
        }
        progress.contested.extend(contested);
        Ok(())
    }
}
