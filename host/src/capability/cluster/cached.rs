//! Serves reads from the plugin's own watches where they hold the whole answer, and otherwise from the server.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Session, View, metered::Metered, reads::Read};
use crate::{
    capability::arguments::invalid,
    cluster::{Cursor, Freshness, Object, Objects, Page, Query, Resource, Write},
    model::{CallError, Code, Key, manifest::Trigger},
};

pub struct Cached<'a> {
    pub session: Session<'a>,
    pub server: Metered<'a>,
}

impl Cached<'_> {
    fn views<'s>(&'s self, resource: &'s Resource) -> impl Iterator<Item = &'s View> {
        self.session.cluster.views.iter().filter(move |view| view.is_of(&resource.kind))
    }

    fn usable<'s>(&'s self, resource: &'s Resource, freshness: Freshness) -> impl Iterator<Item = &'s View> {
        self.views(resource).filter(move |view| {
            !freshness.live && (freshness.metadata_only || !view.declared.is_metadata_only())
        })
    }

    /// Comes before the read, so that no change can slip between the two.
    fn register(&self, resource: &Resource, read: impl Fn(usize, &View) -> Read) {
        let Some(own) = self.session.controller() else { return };
        for (position, view) in own.views.iter().enumerate() {
            let same_kind = view.resource.as_ref().is_some_and(|own| own.kind.same_objects(&resource.kind));
            if same_kind && view.declared.trigger == (Trigger::Reads {}) {
                let read = own.reads.register(&self.session.context.key, read(position, view));
                self.session.usage.reads.lock().insert(read);
            }
        }
    }
}

#[async_trait]
impl Objects for Cached<'_> {
    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        freshness: Freshness,
    ) -> Result<Arc<Object>, CallError> {
        self.register(resource, |position, _| Read::object(position, key));
        for view in self.usable(resource, freshness) {
            let Some(watch) = view.watch_for(key.namespace()) else { continue };
            watch.caught_up_on(key.namespace(), key.name()).await?;
            let cached = watch.store().get(key);
            match cached {
                Some(object) => return project(object, view, resource, freshness),
                None if !view.is_narrowed() => return Err(resource.not_found(key.name())),
                None => {}
            }
        }
        self.server.get(resource, key, freshness).await
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Page, CallError> {
        let index = query.index.as_ref().map(|(path, value)| (path, value.as_str()));
        let has_index = |view: &View| index.is_none_or(|(path, _)| view.declared.indexes.contains(path));
        if let Some((path, _)) = index.filter(|_| !self.views(resource).any(has_index)) {
            return Err(invalid(format!("the manifest has no index on {path} of {}", resource.kind)));
        }
        self.register(resource, |position, view| Read::list(position, view, query));
        if let Some((name, value)) = &query.computed {
            let (view, indexes) = self.session.cluster.computed(resource, name)?;
            if view.declared.is_metadata_only() && !query.freshness.metadata_only {
                return Err(invalid(format!("the index {name:?} is on a watch that has only metadata")));
            }
            let unserved = || {
                Code::Unavailable.because(format!(
                    "the index {name:?} does not cover the namespace {:?} now",
                    query.namespace
                ))
            };
            view.watch_for(&query.namespace).ok_or_else(unserved)?.caught_up(&query.namespace).await?;
            let page = indexes.page(name, value, query).await?;
            // A namespace that was withheld meanwhile would read as empty.
            view.watch_for(&query.namespace).ok_or_else(unserved)?;
            return project_all(page, view, resource, query.freshness);
        }
        // An index belongs to its watch, and so covers just what that selects.
        let is_whole = |view: &View| {
            index.is_some()
                || (view.declared.field_selector.is_empty()
                    && query.labels.is_within(&view.declared.label_selector))
        };
        let view = self.usable(resource, query.freshness).find(|view| has_index(view) && is_whole(view));
        let Some((view, watch)) = view.and_then(|view| Some((view, view.watch_for(&query.namespace)?)))
        else {
            return self.server.list(resource, query).await;
        };
        watch.caught_up(&query.namespace).await?;
        if index.is_none() {
            watch.index_labels(&query.labels).await;
        }
        let page = Page::fill(watch.store().select(query), query.limit(), &Cursor::default());
        project_all(page, view, resource, query.freshness)
    }

    async fn subresource(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        name: &str,
    ) -> Result<Arc<Object>, CallError> {
        self.register(resource, |position, _| Read::object(position, key));
        self.server.subresource(resource, key, name).await
    }

    async fn write(&self, write: Write) -> Result<Option<Arc<Object>>, CallError> {
        self.server.write(write).await
    }

    fn peek(&self, resource: &Resource, key: &Key) -> Option<Arc<Object>> {
        self.usable(resource, Freshness::default()).find_map(|view| view.peek(key))
    }
}

fn project_all(
    page: Page,
    view: &View,
    resource: &Resource,
    freshness: Freshness,
) -> Result<Page, CallError> {
    let items = page.items.into_iter().map(|object| project(object, view, resource, freshness));
    Ok(Page { items: items.collect::<Result<_, _>>()?, next: page.next })
}

fn project(
    object: Arc<Object>,
    view: &View,
    resource: &Resource,
    freshness: Freshness,
) -> Result<Arc<Object>, CallError> {
    match freshness.metadata_only && !view.declared.is_metadata_only() {
        true => Object::parse(object.json(), &resource.kind, true).map(Arc::new),
        false => Ok(object),
    }
}
