//! Writes as dry runs. The server validates and defaults each one; the results are kept for the rest of the
//! pass, so that the plugin reads its own writes as it would for real.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::imitation::{after_apply, apply_operations, as_stored, parse, set_metadata, settable};
use crate::{
    capability::{Cluster, mask::Mask},
    cluster::{Action, Freshness, Object, Objects, Page, Query, Resource, Write},
    json::{
        patch::{self, Patch, apply_merge},
        path,
        write::quoted,
    },
    model::{CallError, Code, Key, Kind, PatchType, rules::Verb},
};

const ATTEMPTS: usize = 3;
const KNOWN_SUBRESOURCES: [&str; 8] =
    ["approval", "binding", "ephemeralcontainers", "eviction", "finalize", "resize", "scale", "token"];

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
    pub caches: &'a Cluster,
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
        if edit.existed && !edit.is_replaced() {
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

    /// Only the server knows how such a subresource maps to the object, so it is shown as one of its own.
    async fn write_subresource(&self, write: &Write) -> Result<Option<Arc<Object>>, CallError> {
        let subresource = write.action.subresource();
        // An aggregated API may ignore `dryRun` on a subresource of its own.
        let is_safe = write.action.verb() == Verb::Patch || KNOWN_SUBRESOURCES.contains(&subresource);
        let reply = match is_safe {
            true => self.try_out(write).await?,
            false => {
                Some(Arc::new(Object::parse(&write.body, &part_kind(&write.resource, subresource), false)?))
            }
        };
        if let Some(token) =
            reply.as_ref().and_then(|reply| path::text_member(path::member(reply.json(), "status")?, "token"))
        {
            self.overlay.mask.lock().learn_text(&token);
        }
        let (kind, edit) = match write.action {
            Action::Post { .. } if subresource == "eviction" => {
                (write.resource.kind.clone(), Edit { original: None, current: None, existed: true })
            }
            Action::Post { .. } => {
                let kind = part_kind(&write.resource, subresource);
                let current = Some(Arc::new(Object::parse(&write.body, &kind, false)?));
                (kind, Edit { original: None, current, existed: false })
            }
            _ => (
                part_kind(&write.resource, subresource),
                Edit { original: None, current: reply.clone(), existed: true },
            ),
        };
        self.record(write, kind, &write.key, edit);
        Ok(reply)
    }

    /// Deletes what the server would, and what the pass has made match.
    async fn delete_collection(&self, write: &Write, query: &Query) -> Result<(), CallError> {
        let (resource, listed) = (&write.resource, self.try_out(write).await?);
        let items = listed.iter().flat_map(|list| path::entries(list.json(), "items"));
        let items = items
            .map(|item| Object::parse(item, &resource.kind, false).map(Arc::new))
            .collect::<Result<_, _>>()?;
        for object in self.with_edits(resource, query, Page { items, next: None }).await?.items {
            let current = deleted(&object)?
                .map(|json| Object::parse(&json, &resource.kind, false).map(Arc::new))
                .transpose()?;
            let edit = self.edit(resource, &object.key).unwrap_or(Edit {
                original: Some(object.clone()),
                current: None,
                existed: true,
            });
            self.record(write, resource.kind.clone(), &object.key, Edit { current, ..edit });
        }
        Ok(())
    }

    /// The objects that the pass has edited come last, as they are now.
    async fn with_edits(
        &self,
        resource: &Resource,
        query: &Query,
        mut page: Page,
    ) -> Result<Page, CallError> {
        // Only the server can evaluate a field selector, so its choice stands.
        if !query.fields.is_empty() {
            let current = |object: Arc<Object>| {
                self.edit(resource, &object.key).map_or(Some(object), |edit| edit.current)
            };
            page.items =
                page.items.into_iter().filter_map(current).filter(|object| query.matches(object)).collect();
            return Ok(page);
        }
        page.items.retain(|object| self.edit(resource, &object.key).is_none());
        if page.next.is_some() {
            return Ok(page);
        }
        let own: Vec<_> = {
            let edits = self.overlay.edits.lock();
            let own = edits
                .iter()
                .filter(|((cluster, kind, _), _)| *cluster == self.cluster && *kind == resource.kind);
            own.filter_map(|(_, edit)| edit.current.clone()).filter(|object| query.matches(object)).collect()
        };
        for object in own {
            let is_held = match &query.computed {
                Some((name, value)) => {
                    let (view, indexes) = self.caches.computed(resource, name)?;
                    object.matches(&view.declared.label_selector)
                        && indexes.would_hold(name, value, &object).await?
                }
                None => true,
            };
            page.items.extend(is_held.then_some(object));
        }
        page.items.sort_by(|one, other| one.key.cmp(&other.key));
        Ok(page)
    }

    fn record(&self, write: &Write, kind: Kind, key: &Key, edit: Edit) {
        if !write.dry_run {
            self.overlay.edits.lock().insert((self.cluster.clone(), kind, key.clone()), edit);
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
        let page = self.with_edits(resource, query, self.real.list(resource, query).await?).await?;
        self.saw(resource, &page.items);
        Ok(page)
    }

    async fn subresource(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        name: &str,
    ) -> Result<Arc<Object>, CallError> {
        let kind = if name == "status" { resource.kind.clone() } else { part_kind(resource, name) };
        let edit = self.overlay.edits.lock().get(&(self.cluster.clone(), kind, key.clone())).cloned();
        match edit {
            Some(edit) => edit.current.ok_or_else(|| resource.not_found(key.name())),
            None => self.real.subresource(resource, key, name).await,
        }
    }

    async fn write(&self, write: Write) -> Result<Option<Arc<Object>>, CallError> {
        let kind = &write.resource.kind;
        if let Action::DeleteCollection { labels, fields } = &write.action {
            let query = Query {
                namespace: write.key.namespace().into(),
                labels: labels.clone(),
                fields: fields.clone(),
                ..Query::default()
            };
            return self.delete_collection(&write, &query).await.map(|()| None);
        }
        if write.action.has_own_kind() || matches!(write.action, Action::Post { .. }) {
            return self.write_subresource(&write).await;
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
        self.record(
            &write,
            kind.clone(),
            reply.as_ref().map_or(&write.key, |reply| &reply.key),
            Edit { current, ..edit },
        );
        Ok(reply)
    }

    fn peek(&self, resource: &Resource, key: &Key) -> Option<Arc<Object>> {
        self.edit(resource, key).map_or_else(|| self.real.peek(resource, key), |edit| edit.current)
    }
}

/// `None` unless a finalizer keeps it.
fn deleted(object: &Object) -> Result<Option<String>, CallError> {
    if object.metadata().finalizers.is_empty() {
        return Ok(None);
    }
    let now = quoted(&format!("{:.0}", jiff::Timestamp::now()));
    set_metadata(object.json(), &[("deletionTimestamp", &now), ("deletionGracePeriodSeconds", "0")]).map(Some)
}

fn part_kind(resource: &Resource, subresource: &str) -> Kind {
    Kind::new(&resource.kind.api_version, &format!("{}/{subresource}", resource.kind.kind))
}
