//! Makes an edit on the stored object.
//!
//! Every request is a patch that carries the resourceVersion it was worked out on. That keeps other writers' list
//! entries safe, and keeps a write off a re-created object, for which `/status` has no other check. Only text is held
//! while a request is under way.

use std::{collections::BTreeSet, sync::Arc};

use serde::Deserialize;
use serde_json::json;

use super::Client;
use crate::{
    cluster::{
        Action, Freshness, Object, Objects, Resource, Write, api::schemas::Schemas, error::unreadable,
    },
    json::{
        document::{Document, Nulls},
        edit::{Edit, Phase, Step},
        entries::Failure,
        merge::{Rules, merge},
        patch::{self, Patch},
        schema::{Schema, Shape},
    },
    model::{CallError, Code, Key},
    util::backoff::Backoff,
};

const ATTEMPTS: u32 = 8;
const AFTER_CONFLICT: Backoff = Backoff::millis(2, 200);

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SaveOptions {
    pub lock: bool,
    pub owned_conditions: BTreeSet<String>,
    pub field_manager: String,
    pub keep_nulls: bool,
}

pub struct Save<'a> {
    pub objects: &'a dyn Objects,
    pub schemas: &'a Schemas,
    pub resource: &'a Arc<Resource>,
    pub key: &'a Key,
    pub options: &'a SaveOptions,
    pub edit: &'a Edit,
    /// The object as it was read, if that is still known. It tells other writers' changes from fields that the views lack.
    pub original: Option<Arc<Object>>,
}

/// How far a save has got.
pub struct Saved {
    /// The last that only this save's own writes led to.
    pub version: String,
    /// The latest that is known.
    pub stored: Option<Arc<Object>>,
    contested: BTreeSet<String>,
}

impl Saved {
    /// Whether no one else has written since the read.
    pub fn is_current(&self) -> bool {
        self.stored.as_ref().is_none_or(|stored| stored.has_version(&self.version))
    }
}

/// One step, worked out on one version of the object.
struct Plan {
    patch: Result<Option<Patch>, CallError>,
    contested: BTreeSet<String>,
    depends_on_schema: bool,
}

impl Save<'_> {
    pub async fn run(mut self) -> Result<Saved, CallError> {
        let mut saved =
            Saved { version: self.edit.version.clone(), stored: None, contested: BTreeSet::new() };
        let mut failure: Option<CallError> = None;
        for step in &self.edit.steps {
            // A status that tells of trouble is still worth storing after a failure, but the object must stay.
            if step.phase == Phase::RemoveFinalizers && (failure.is_some() || !saved.contested.is_empty()) {
                continue;
            }
            match (self.take(step, &mut saved).await, &mut failure) {
                (Ok(()), _) => {}
                (Err(error), _)
                    if error.code == Code::NotFound
                        || (self.options.lock && error.code == Code::Conflict) =>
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
        if !saved.contested.is_empty() {
            let (Self { resource, key, .. }, types) = (self, Vec::from_iter(saved.contested).join(", "));
            return Err(Code::Conflict.because(format!(
                "another writer has changed these conditions of {resource} {key}: {types}"
            )));
        }
        Ok(saved)
    }

    async fn take(&mut self, step: &Step, saved: &mut Saved) -> Result<(), CallError> {
        let kind = &self.resource.kind;
        for attempt in 1..=ATTEMPTS {
            let stored = self.stored(saved, attempt > 1).await?;
            let is_current = stored.has_version(&saved.version);
            if is_current {
                self.original = Some(stored.clone());
            }
            let schema = self.schemas.at_hand(kind);
            let mut plan = self.plan(step, &stored, schema.as_deref())?;
            if plan.depends_on_schema
                && schema.is_none()
                && let Some(schema) = Box::pin(self.schemas.get(kind)).await
            {
                plan = self.plan(step, &stored, Some(&schema))?;
            }
            let patch = plan.patch?;
            let mut written = self.send(step, &stored, patch.as_ref()).await;
            // The schema may require a member that the views agree on, such as a zero that was never stored.
            if written
                .as_ref()
                .is_err_and(|error| error.status == Some(422) && error.message.contains("Required"))
                && let Some(schema) = Box::pin(self.schemas.latest(kind)).await
                && let Ok(fuller) = self.plan(step, &stored, Some(&schema))?.patch
                && fuller != patch
            {
                written = self.send(step, &stored, fuller.as_ref()).await;
            }
            match written {
                Err(error) if error.code == Code::Conflict && !self.options.lock => {
                    tokio::time::sleep(AFTER_CONFLICT.after(attempt)).await
                }
                written => {
                    let written = written?;
                    if is_current {
                        saved.version = written.metadata().resource_version.0.into();
                    }
                    saved.contested.extend(plan.contested);
                    saved.stored = Some(written);
                    return Ok(());
                }
            }
        }
        let Self { resource, key, .. } = self;
        Err(Code::Conflict
            .because(format!("{resource} {key} changed {ATTEMPTS} times while it was being saved")))
    }

    fn plan(&self, step: &Step, stored: &Arc<Object>, schema: Option<&Schema>) -> Result<Plan, CallError> {
        let parse = |text| Document::parse(text).map_err(unreadable);
        let part = |object: &Object| object.part_with(|name| step.members.contains(name));
        let earlier = self.original.as_ref().filter(|original| !Arc::ptr_eq(original, stored));
        let (stored, earlier) = (part(stored), earlier.map(|earlier| part(earlier)));
        let (before, after, stored) = (parse(&step.before)?, parse(&step.after)?, parse(&stored)?);
        let earlier = earlier.as_deref().map(parse).transpose()?;
        let original = self.original.as_ref().map(|_| earlier.as_ref().unwrap_or(&stored).root());
        let rules = Rules {
            nulls: self.edit.nulls,
            owned_conditions: &self.options.owned_conditions,
            shape: schema.map_or(Shape::unknown(), Schema::root),
        };
        let merged = merge(before.root(), after.root(), original, stored.root(), rules);
        let patch = match &merged.object {
            Ok(object) => Ok(patch::between(stored.root(), parse(object)?.root())),
            Err(refusal) => {
                let code = if refusal.failure == Failure::Conflict { Code::Conflict } else { Code::Invalid };
                Err(code.because(format!("{} {}: {refusal}", self.resource, self.key)))
            }
        };
        Ok(Plan { patch, contested: merged.contested, depends_on_schema: merged.depends_on_schema })
    }

    async fn send(
        &self,
        step: &Step,
        stored: &Arc<Object>,
        patch: Option<&Patch>,
    ) -> Result<Arc<Object>, CallError> {
        let Some(Patch { is_json_patch, body }) = patch else { return Ok(stored.clone()) };
        let action = Action::patch(*is_json_patch, step.subresource);
        let write = Write::new(self.resource, self.key, action, body, &self.options.field_manager);
        let reply = self.objects.write(write.at_version(&stored.metadata().resource_version.0)?).await?;
        reply.ok_or_else(|| unreadable("it has no object"))
    }

    async fn stored(&self, saved: &Saved, must_be_live: bool) -> Result<Arc<Object>, CallError> {
        let Self { objects, resource, key, .. } = *self;
        let guess =
            if must_be_live { None } else { saved.stored.clone().or_else(|| objects.peek(resource, key)) };
        let is_recent =
            |guess: &Arc<Object>| saved.version.parse().ok().is_none_or(|read| guess.version >= read);
        let stored = match guess.filter(is_recent) {
            Some(guess) => guess,
            None => objects.get(resource, key, Freshness::LIVE).await?,
        };
        if !stored.has_uid(&self.edit.uid) {
            return Err(Code::NotFound.because(format!("{resource} {key} was deleted and created anew")));
        }
        if self.options.lock && !stored.has_version(&saved.version) {
            return Err(Code::Conflict.because(format!("{resource} {key} has changed since it was read")));
        }
        Ok(stored)
    }
}

impl Client {
    pub async fn add_finalizer(
        &self,
        resource: &Arc<Resource>,
        object: &Object,
        finalizer: &str,
        field_manager: &str,
    ) -> Result<(), CallError> {
        self.change_finalizers(resource, object, [&[], &[finalizer]], field_manager).await
    }

    /// Whoever added it. An object that has gone is fine.
    pub async fn remove_finalizer(
        &self,
        resource: &Arc<Resource>,
        object: &Object,
        finalizer: &str,
        field_manager: &str,
    ) -> Result<(), CallError> {
        let removed = self.change_finalizers(resource, object, [&[finalizer], &[]], field_manager).await;
        CallError::optional(removed).map(drop)
    }

    async fn change_finalizers(
        &self,
        resource: &Arc<Resource>,
        object: &Object,
        sides: [&[&str]; 2],
        field_manager: &str,
    ) -> Result<(), CallError> {
        let metadata = object.metadata();
        let (uid, version) = (metadata.uid.0, metadata.resource_version.0);
        let views = sides.map(|finalizers| {
            json!({"metadata": {"uid": uid, "resourceVersion": version, "finalizers": finalizers}})
                .to_string()
        });
        let [before, after] = views.each_ref().map(|view| Document::parse(view).map_err(unreadable));
        let edit = &Edit::between(resource.has_status, before?.root(), after?.root(), Nulls::Absent);
        let options = &SaveOptions { field_manager: field_manager.into(), ..Default::default() };
        let (key, schemas) = (&object.key, &self.schemas);
        Save { objects: self, schemas, resource, key, options, edit, original: None }.run().await.map(drop)
    }
}
