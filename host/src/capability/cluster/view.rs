use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::RwLock;

use super::computed::ComputedIndexes;
use crate::{
    cluster::{Client, Health, Object, Resource, Subscription, Watch, WatchSpec},
    model::{Key, Kind, grant::Namespaces, manifest},
};

type Indexed = (Arc<Watch>, Vec<Subscription>);

/// One of a manifest's watches, on the shared watches that cover exactly the namespaces served.
pub struct View {
    pub declared: manifest::Watch,
    /// `None` for an optional kind that the cluster lacks.
    pub resource: Option<Arc<Resource>>,
    /// By namespace. The empty one covers all.
    watches: RwLock<BTreeMap<String, Indexed>>,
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
        let view = Self { resource, ..Self::closed(declared) };
        let places = view.resource.iter().flat_map(|resource| scopes(resource, namespaces));
        places
            .filter_map(|namespace| view.start_watch(client, namespace))
            .for_each(|watch| view.attach(watch));
        view
    }

    /// One that caches nothing, so that its reads go to the server.
    pub fn closed(declared: manifest::Watch) -> Self {
        Self { declared, resource: None, watches: RwLock::default(), computed: None }
    }

    pub fn is_namespaced(&self) -> bool {
        self.resource.as_ref().is_some_and(|resource| resource.namespaced)
    }

    /// The view does not use it until it is attached.
    pub fn start_watch(&self, client: &Client, namespace: String) -> Option<Arc<Watch>> {
        Some(client.watches.share(WatchSpec {
            resource: self.resource.clone()?,
            namespace,
            metadata_only: self.declared.is_metadata_only(),
            labels: self.declared.label_selector.clone(),
            fields: self.declared.field_selector.clone(),
        }))
    }

    pub fn attach(&self, watch: Arc<Watch>) {
        let indexes = self.declared.indexes.iter().map(|path| watch.index(path)).collect();
        self.computed.iter().for_each(|computed| computed.add(&watch));
        self.watches.write().insert(watch.spec().namespace.clone(), (watch, indexes));
    }

    pub fn detach(&self, namespace: &str) {
        let _freed_outside_the_lock = self.watches.write().remove(namespace);
        self.computed.iter().for_each(|computed| computed.remove(namespace));
    }

    pub fn watches(&self) -> Vec<Arc<Watch>> {
        self.watches.read().values().map(|(watch, _)| watch.clone()).collect()
    }

    pub fn is_of(&self, kind: &Kind) -> bool {
        self.declared.kind == kind.kind && self.declared.api_version == kind.api_version
    }

    pub fn watch_for(&self, namespace: &str) -> Option<Arc<Watch>> {
        let watches = self.watches.read();
        watches.get("").or_else(|| watches.get(namespace)).map(|(watch, _)| watch.clone())
    }

    /// Whether the server leaves some objects out.
    pub fn is_narrowed(&self) -> bool {
        !self.declared.label_selector.is_empty() || !self.declared.field_selector.is_empty()
    }

    pub fn peek(&self, key: &Key) -> Option<Arc<Object>> {
        self.watch_for(key.namespace())?.store().get(key)
    }

    /// See [`Watch::objects`].
    pub fn objects(&self) -> impl Iterator<Item = Arc<Object>> + Send + use<> {
        self.watches().into_iter().flat_map(Watch::objects)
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
        views.iter().flat_map(View::watches).map(|watch| (Arc::as_ptr(&watch), watch)).collect();
    watches.values().map(|watch| watch.store().size().1).sum()
}

/// The namespaces in which the server refuses one of these views' watches.
pub fn refusing(views: &[View]) -> BTreeSet<String> {
    let is_refused =
        |watch: &Arc<Watch>| matches!(watch.health(), Health::Failing(error) if error.status == Some(403));
    let refused = views.iter().flat_map(View::watches).filter(is_refused);
    refused.map(|watch| watch.spec().namespace.clone()).filter(|namespace| !namespace.is_empty()).collect()
}
