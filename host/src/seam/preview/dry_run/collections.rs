//! Lists, and deletions of a whole collection.

use std::sync::Arc;

use super::DryRun;
use crate::{
    cluster::{Object, Page, Query, Resource, Write},
    json::{path, selector::Selector},
    model::CallError,
    seam::preview::{imitation::deleted, overlay::Edit},
};

impl DryRun<'_> {
    /// Deletes what the server would, and what the pass has made match.
    pub(super) async fn delete_collection(
        &self,
        write: &Write,
        labels: &Selector,
        fields: &str,
    ) -> Result<(), CallError> {
        let namespace = write.key.namespace().into();
        let query = &Query { namespace, labels: labels.clone(), fields: fields.into(), ..Query::default() };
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
    pub(super) async fn with_edits(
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
}
