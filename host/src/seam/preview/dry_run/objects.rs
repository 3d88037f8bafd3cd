//! Writes to one object, or to its status.

use std::sync::Arc;

use super::DryRun;
use crate::{
    cluster::{Action, Freshness, Object, Write},
    json::{
        patch::{self, Patch, apply_merge},
        schema::{Schema, Shape},
        write::quoted,
    },
    model::{CallError, Code, PatchType},
    seam::preview::{
        imitation::{after_apply, apply_operations, as_stored, deleted, parse, set_metadata, settable},
        overlay::Edit,
    },
};

const ATTEMPTS: usize = 3;

impl DryRun<'_> {
    pub(super) async fn write_object(&self, write: &Write) -> Result<Option<Arc<Object>>, CallError> {
        let kind = &write.resource.kind;
        let (edit, result) = match self.edit(&write.resource, &write.key) {
            Some(edit) => self.further(write, &edit).await.map(|result| (edit, result))?,
            None => self
                .first(write)
                .await
                .map(|edit| (edit.clone(), edit.current.map(|current| current.json().into())))?,
        };
        let stored = |json: String| {
            let object = Object::parse(&json, kind, false)?;
            // A dry run stores nothing, so a new object has no version; a later save needs one.
            match object.has_version("") {
                true => Object::parse(&set_metadata(&json, &[("resourceVersion", r#""1""#)])?, kind, false),
                false => Ok(object),
            }
        };
        let reply = result.map(stored).transpose()?.map(Arc::new);
        self.saw(&write.resource, edit.original.iter().chain(&reply));
        let current = reply.clone().filter(|current| !current.metadata().is_final());
        self.record(
            write,
            kind.clone(),
            reply.as_ref().map_or(&write.key, |reply| &reply.key),
            Edit { current, ..edit },
        );
        Ok(reply)
    }

    async fn first(&self, write: &Write) -> Result<Edit, CallError> {
        let mut edit = self.try_first(write).await?;
        // A change that someone else made between the dry run and the read would pass for the plugin's.
        for _ in 1..ATTEMPTS {
            match (&edit.original, &edit.current) {
                (Some(read), Some(tried)) if read.version != tried.version => {
                    edit = self.try_first(write).await?
                }
                _ => break,
            }
        }
        Ok(edit)
    }

    async fn try_first(&self, write: &Write) -> Result<Edit, CallError> {
        let current = self.try_out(write).await?;
        if write.action == Action::Create {
            return Ok(Edit { original: None, current, existed: false });
        }
        let at_hand = self.real.peek(&write.resource, &write.key);
        let read = match at_hand
            .filter(|cached| current.as_ref().is_none_or(|current| current.version == cached.version))
        {
            Some(cached) => Ok(cached),
            None => self.real.get(&write.resource, &write.key, Freshness::LIVE).await,
        };
        match read {
            Ok(original) => Ok(Edit { original: Some(original), current, existed: true }),
            Err(error) if [Code::NotFound, Code::Forbidden].contains(&error.code) => {
                Ok(Edit { original: None, current, existed: error.code == Code::Forbidden })
            }
            Err(error) => Err(error),
        }
    }

    /// The server knows nothing of the earlier writes, so this one is worked out here and then checked there.
    async fn further(&self, write: &Write, edit: &Edit) -> Result<Option<String>, CallError> {
        let Some(current) = &edit.current else {
            let is_apply = matches!(&write.action, Action::Patch { r#type: PatchType::Apply, subresource, .. } if subresource.is_empty());
            if write.action != Action::Create && !is_apply {
                return Err(write.resource.not_found(write.key.name()));
            }
            let uid = quoted(&format!("preview-{:016x}", fastrand::u64(..)));
            return set_metadata(&self.try_create(write, &write.body).await?, &[("uid", &uid)]).map(Some);
        };
        match &write.action {
            Action::Create => {
                Err(Code::AlreadyExists.because(format!("{} {} already exists", write.resource, write.key)))
            }
            Action::Delete | Action::DeleteCollection { .. } | Action::Post { .. } => deleted(current),
            Action::Patch { subresource, .. } | Action::Update { subresource } => {
                let patched = match write.action {
                    Action::Patch { r#type, .. } => {
                        self.patched(write, r#type, subresource, edit, current).await?
                    }
                    _ => self.updated(write, edit).await?,
                };
                Ok(Some(as_stored(
                    &write.resource,
                    subresource,
                    current.document()?.root(),
                    parse(&patched)?.root(),
                )))
            }
        }
    }

    async fn updated(&self, write: &Write, edit: &Edit) -> Result<String, CallError> {
        if !edit.is_new() {
            return Ok(self
                .try_out(write)
                .await?
                .map_or_else(|| write.body.clone(), |tried| tried.json().into()));
        }
        if write.action.subresource().is_empty() {
            self.try_create(write, &write.body).await
        } else {
            Ok(write.body.clone())
        }
    }

    async fn patched(
        &self,
        write: &Write,
        r#type: PatchType,
        subresource: &str,
        edit: &Edit,
        current: &Object,
    ) -> Result<String, CallError> {
        let original = edit.original.as_ref().filter(|_| !edit.is_replaced());
        let target = match (r#type, original) {
            (PatchType::Json, _) => apply_operations(current.json(), &write.body)?,
            (PatchType::Apply | PatchType::Strategic, Some(original)) => {
                let applied =
                    self.try_out(write).await?.ok_or_else(|| write.resource.not_found(write.key.name()))?;
                let schema = self.client.schemas.get(&write.resource.kind).await;
                let [current, original, applied] = [current, original, &applied].map(Object::document);
                return after_apply(
                    current?.root(),
                    write.document()?.root(),
                    original?.root(),
                    applied?.root(),
                    schema.as_deref().map_or(Shape::unknown(), Schema::root),
                );
            }
            _ => apply_merge(current.document()?.root(), write.document()?.root()),
        };
        let Some(original) = original else {
            // The status of an object that is not stored cannot be checked.
            return if edit.is_new() && subresource.is_empty() {
                self.try_create(write, &target).await
            } else {
                Ok(target)
            };
        };
        let whole =
            patch::between(parse(&settable(original.json())?)?.root(), parse(&settable(&target)?)?.root());
        let Some(Patch { is_json_patch, body }) = whole else { return Ok(target) };
        let checked = self
            .try_out(&Write { action: Action::patch(is_json_patch, subresource), body, ..write.clone() })
            .await?;
        // A later version holds other writers' changes as well.
        Ok(checked
            .filter(|checked| checked.version == original.version)
            .map_or(target, |checked| checked.json().into()))
    }

    /// The server validates before it finds that a name is taken, here by an object that this pass has deleted.
    async fn try_create(&self, write: &Write, object: &str) -> Result<String, CallError> {
        let body = settable(object)?;
        match self.try_out(&Write { action: Action::Create, body: body.clone(), ..write.clone() }).await {
            Ok(created) => Ok(created.map_or(body, |created| created.json().into())),
            Err(error) if error.code == Code::AlreadyExists => Ok(body),
            Err(error) => Err(error),
        }
    }
}
