//! Writes as dry runs. The server validates and defaults each one; the results are kept for the rest of the
//! pass, so that the plugin reads its own writes as it would for real.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{
    imitation::{after_apply, apply_operations, as_stored, parse, set_metadata, settable},
    mask::Mask,
};
use crate::{
    cluster::{Action, Freshness, Object, Objects, Page, Query, Resource, Write},
    json::{
        patch::{self, Patch, apply_merge},
        write::quoted,
    },
    model::{CallError, Code, Key, Kind, PatchType},
};

const ATTEMPTS: usize = 3;

/// What a pass would have done to one object.
#[derive(Clone)]
pub struct Edit {
    /// `None` if it did not exist, or could not be read.
    pub original: Option<Arc<Object>>,
    pub current: Option<Arc<Object>>,
    pub existed: bool,
}

impl Edit {
    /// Whether the object was deleted and created anew.
    pub fn is_replaced(&self) -> bool {
        self.original.as_ref().zip(self.current.as_ref()).is_some_and(|(old, new)| old.uid != new.uid)
    }
}

/// A pass's edits, by cluster (empty for the local one), kind and key.
#[derive(Default)]
pub struct Overlay {
    pub edits: Mutex<BTreeMap<(String, Kind, Key), Edit>>,
    /// For the Secrets that the pass has seen.
    pub mask: Mutex<Mask>,
}

pub struct DryRun<'a> {
    pub real: Box<dyn Objects + 'a>,
    pub overlay: &'a Overlay,
    pub cluster: String,
}

impl DryRun<'_> {
    fn edit(&self, resource: &Resource, key: &Key) -> Option<Edit> {
        self.overlay.edits.lock().get(&(self.cluster.clone(), resource.kind.clone(), key.clone())).cloned()
    }

    fn saw<'o>(&self, resource: &Resource, objects: impl IntoIterator<Item = &'o Arc<Object>>) {
        if resource.kind.is_secret() {
            objects.into_iter().for_each(|secret| self.overlay.mask.lock().learn(secret));
        }
    }

    async fn try_out(&self, write: &Write) -> Result<Option<Arc<Object>>, CallError> {
        self.real.write(Write { dry_run: true, ..write.clone() }).await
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
            Action::Delete if current.metadata().finalizers.is_empty() => Ok(None),
            Action::Delete => {
                let now = quoted(&format!("{:.0}", jiff::Timestamp::now()));
                set_metadata(
                    current.json(),
                    &[("deletionTimestamp", &now), ("deletionGracePeriodSeconds", "0")],
                )
                .map(Some)
            }
            Action::Patch { r#type, subresource, .. } => {
                let patched = self.patched(write, *r#type, subresource, edit, current).await?;
                Ok(Some(as_stored(
                    &write.resource,
                    subresource,
                    current.document()?.root(),
                    parse(&patched)?.root(),
                )))
            }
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
            (PatchType::Apply, Some(original)) => {
                let applied =
                    self.try_out(write).await?.ok_or_else(|| write.resource.not_found(write.key.name()))?;
                let [current, original, applied] = [current, original, &applied].map(Object::document);
                return after_apply(
                    current?.root(),
                    write.document()?.root(),
                    original?.root(),
                    applied?.root(),
                );
            }
            _ => apply_merge(current.document()?.root(), write.document()?.root()),
        };
        let Some(original) = original else {
            // The status of an object that is not stored cannot be checked.
            let is_new = !edit.existed || edit.is_replaced();
            return if is_new && subresource.is_empty() {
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

#[async_trait]
impl Objects for DryRun<'_> {
    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        freshness: Freshness,
    ) -> Result<Arc<Object>, CallError> {
        let object = match self.edit(resource, key) {
            Some(edit) => edit.current.ok_or_else(|| resource.not_found(key.name()))?,
            None => self.real.get(resource, key, freshness).await?,
        };
        self.saw(resource, [&object]);
        Ok(object)
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Page, CallError> {
        let mut page = self.real.list(resource, query).await?;
        page.items.retain(|object| self.edit(resource, &object.key).is_none());
        if page.next.is_none() {
            let edits = self.overlay.edits.lock();
            let own = edits
                .iter()
                .filter(|((cluster, kind, _), _)| *cluster == self.cluster && *kind == resource.kind);
            page.items.extend(
                own.filter_map(|(_, edit)| edit.current.clone()).filter(|object| query.matches(object)),
            );
            page.items.sort_by(|one, other| one.key.cmp(&other.key));
        }
        self.saw(resource, &page.items);
        Ok(page)
    }

    async fn write(&self, write: Write) -> Result<Option<Arc<Object>>, CallError> {
        let kind = &write.resource.kind;
        let record = |kind: Kind, key: &Key, edit| {
            if !write.dry_run {
                self.overlay.edits.lock().insert((self.cluster.clone(), kind, key.clone()), edit);
            }
        };
        if let Action::Patch { subresource, .. } = &write.action
            && !["", "status"].contains(&&**subresource)
        {
            // Only the server knows how such a subresource maps to the object, so it is shown as one of its own.
            let current = self.try_out(&write).await?;
            let edit = Edit { original: None, current: current.clone(), existed: true };
            record(Kind::new(&kind.api_version, &format!("{}/{subresource}", kind.kind)), &write.key, edit);
            return Ok(current);
        }
        let (edit, result) = match self.edit(&write.resource, &write.key) {
            Some(edit) => self.further(&write, &edit).await.map(|result| (edit, result))?,
            None => self
                .first(&write)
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
        record(kind.clone(), reply.as_ref().map_or(&write.key, |reply| &reply.key), Edit { current, ..edit });
        Ok(reply)
    }

    fn peek(&self, resource: &Resource, key: &Key) -> Option<Arc<Object>> {
        self.edit(resource, key).map_or_else(|| self.real.peek(resource, key), |edit| edit.current)
    }
}
