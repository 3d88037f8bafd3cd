//! Writes as dry runs. The server validates and defaults each one, and the result goes to the overlay.

mod collections;
mod objects;
mod subresources;

use std::sync::Arc;

use async_trait::async_trait;

use super::overlay::{Edit, Overlay};
use crate::{
    capability::Cluster,
    cluster::{Action, Client, Freshness, Object, Objects, Page, Query, Resource, Write},
    model::{CallError, Key, Kind},
};

pub struct DryRun<'a> {
    pub real: Box<dyn Objects + 'a>,
    /// That of the same cluster, for its schemas.
    pub client: Client,
    pub overlay: &'a Overlay,
    pub caches: &'a Cluster,
    pub cluster: String,
}

impl DryRun<'_> {
    fn edit(&self, resource: &Resource, key: &Key) -> Option<Edit> {
        self.edit_of(resource.kind.clone(), key)
    }

    fn edit_of(&self, kind: Kind, key: &Key) -> Option<Edit> {
        self.overlay.edits.lock().get(&(self.cluster.clone(), kind, key.clone())).cloned()
    }

    fn saw<'o>(&self, resource: &Resource, objects: impl IntoIterator<Item = &'o Arc<Object>>) {
        if resource.kind.is_secret() {
            objects.into_iter().for_each(|secret| self.overlay.mask.lock().learn(secret));
        }
    }

    async fn try_out(&self, write: &Write) -> Result<Option<Arc<Object>>, CallError> {
        self.real.write(Write { dry_run: true, ..write.clone() }).await
    }

    fn record(&self, write: &Write, kind: Kind, key: &Key, edit: Edit) {
        if !write.dry_run {
            self.overlay.edits.lock().insert((self.cluster.clone(), kind, key.clone()), edit);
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
        self.read_subresource(resource, key, name).await
    }

    async fn write(&self, write: Write) -> Result<Option<Arc<Object>>, CallError> {
        match &write.action {
            Action::DeleteCollection { labels, fields } => {
                self.delete_collection(&write, labels, fields).await.map(|()| None)
            }
            action if action.has_own_kind() || matches!(action, Action::Post { .. }) => {
                self.write_subresource(&write).await
            }
            _ => self.write_object(&write).await,
        }
    }

    fn peek(&self, resource: &Resource, key: &Key) -> Option<Arc<Object>> {
        self.edit(resource, key).map_or_else(|| self.real.peek(resource, key), |edit| edit.current)
    }
}
