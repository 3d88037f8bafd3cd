use std::{collections::HashMap, sync::Arc};

use super::computed::ComputedIndexes;
use crate::{
    cluster::{Client, Object, Resource, Subscription, Watch, WatchSpec},
    model::{Key, Kind, grant::Namespaces, manifest},
};

/// One of a manifest's watches, on the shared watches that cover exactly the namespaces served.
pub struct View {
    pub declared: manifest::Watch,
    /// `None` for an optional kind that the cluster lacks.
    pub resource: Option<Arc<Resource>>,
    _indexes: Vec<Subscription>,
    pub watches: Vec<Arc<Watch>>,
    /// Once its watches have synced, if it declares any.
    pub computed: Option<ComputedIndexes>,
}

impl View {
    pub fn open(
        client: &Client,
        declared: manifest::Watch,
        resource: Option<Arc<Resource>>,
        namespaces: &Namespaces,
    ) -> Self {
        let specs = resource.iter().flat_map(|resource| {
            scopes(resource, namespaces).into_iter().map(|namespace| WatchSpec {
                resource: resource.clone(),
                namespace,
                metadata_only: declared.is_metadata_only(),
                labels: declared.label_selector.clone(),
                fields: declared.field_selector.clone(),
            })
        });
        let watches: Vec<_> = specs.map(|spec| client.watches.share(spec)).collect();
        let _indexes =
            watches.iter().flat_map(|watch| declared.indexes.iter().map(|path| watch.index(path))).collect();
        Self { declared, resource, _indexes, watches, computed: None }
    }

    /// One that caches nothing, so that its reads go to the server.
    pub fn closed(declared: manifest::Watch) -> Self {
        Self { declared, resource: None, _indexes: Vec::new(), watches: Vec::new(), computed: None }
    }

    pub fn is_of(&self, kind: &Kind) -> bool {
        self.declared.kind == kind.kind && self.declared.api_version == kind.api_version
    }

    pub fn watch_for(&self, namespace: &str) -> Option<&Arc<Watch>> {
        self.watches.iter().find(|watch| watch.spec().covers(namespace))
    }

    /// Whether the server leaves some objects out.
    pub fn is_narrowed(&self) -> bool {
        !self.declared.label_selector.is_empty() || !self.declared.field_selector.is_empty()
    }

    pub fn peek(&self, key: &Key) -> Option<Arc<Object>> {
        self.watch_for(key.namespace())?.store().get(key).cloned()
    }

    pub fn snapshot(&self) -> Vec<Arc<Object>> {
        self.watches
            .iter()
            .flat_map(|watch| watch.store().scan("", None, None).cloned().collect::<Vec<_>>())
            .collect()
    }
}

/// The namespaces to ask the server for, one at a time. An empty one means all.
pub fn scopes(resource: &Resource, granted: &Namespaces) -> Vec<String> {
    match granted {
        Some(namespaces) if resource.namespaced => namespaces.iter().cloned().collect(),
        _ => vec![String::new()],
    }
}

/// The size of what is cached for these views, with a watch that two of them share counted once.
pub fn cached_bytes(views: &[View]) -> usize {
    let watches: HashMap<_, _> =
        views.iter().flat_map(|view| &view.watches).map(|watch| (Arc::as_ptr(watch), watch)).collect();
    watches.values().map(|watch| watch.store().size().1).sum()
}
