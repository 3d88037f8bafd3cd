//! The namespaces that one revision has now. Under a namespace selector they change while it runs.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::sync::watch;

use crate::{
    cluster::{Client, Freshness, Query, Subscription, Watch, WatchSpec},
    json::selector::Selector,
    model::{
        CallError, Code, Key, Kind,
        grant::Namespaces,
        withheld::{Hindrance, Withheld},
    },
};

pub struct Reach {
    /// The most that it can have.
    limit: Namespaces,
    /// On the namespaces that have the selector's labels.
    selected: Option<(Arc<Watch>, Subscription)>,
    state: watch::Sender<Membership>,
    client: Client,
}

#[derive(Default)]
pub struct Membership {
    withheld: Withheld,
    /// Under a selector: those whose caches are ready, each with a number that is new each time it joins.
    pub joined: Option<BTreeMap<String, u64>>,
    joins: u64,
    departures: u64,
}

impl Reach {
    /// Under `labels`, it waits for the first list of namespaces.
    pub async fn open(
        client: &Client,
        limit: Namespaces,
        labels: Option<Selector>,
    ) -> Result<Self, CallError> {
        let state = watch::Sender::<Membership>::default();
        let Some(labels) = labels else {
            return Ok(Self { limit, selected: None, state, client: client.clone() });
        };
        let namespaces = client.require(&Kind::new("v1", "Namespace")).await?;
        let watch =
            client.watches.share(WatchSpec { labels, metadata_only: true, ..WatchSpec::all(namespaces) });
        watch.synced().await?;
        let own = state.clone();
        let listener = watch.listen(move |change| match (&change.old, &change.new) {
            (Some(old), None) => own.send_modify(|state| state.remove(old.key.name())),
            (None, _) => own.send_modify(|_| ()),
            _ => {}
        });
        Ok(Self { limit, selected: Some((watch, listener)), state, client: client.clone() })
    }

    pub fn watch(&self) -> Option<&Arc<Watch>> {
        self.selected.as_ref().map(|(watch, _)| watch)
    }

    pub fn changes(&self) -> watch::Receiver<Membership> {
        self.state.subscribe()
    }

    /// How often a namespace has joined or left.
    pub fn moves(&self) -> u64 {
        let state = self.state.borrow();
        state.joins + state.departures
    }

    pub fn departures(&self) -> u64 {
        self.state.borrow().departures
    }

    /// Whether it is granted. An empty one stands for a cluster-scoped object.
    pub fn has(&self, namespace: &str) -> bool {
        let is_selected = |watch: &Arc<Watch>| watch.store().contains(&Key::new("", namespace));
        namespace.is_empty() || (self.may_have(namespace) && self.watch().is_none_or(is_selected))
    }

    /// Whether it is granted, or would be with the right labels.
    pub fn may_have(&self, namespace: &str) -> bool {
        self.limit.as_ref().is_none_or(|limit| limit.contains(namespace))
    }

    pub fn granted(&self) -> Namespaces {
        let Some(watch) = self.watch() else { return self.limit.clone() };
        let store = watch.store();
        let names = store.scan("", None).map(|namespace| namespace.key.name().to_owned());
        Some(names.filter(|name| self.may_have(name)).collect())
    }

    /// Whether its objects are to be reconciled.
    pub fn serves(&self, namespace: &str) -> bool {
        namespace.is_empty() || (self.has(namespace) && self.state.borrow().serves(namespace))
    }

    pub fn served(&self) -> Namespaces {
        let (granted, state) = (self.granted(), self.state.borrow());
        granted.map(|all| all.into_iter().filter(|name| state.serves(name)).collect())
    }

    pub fn withheld(&self) -> Withheld {
        self.state.borrow().withheld.clone()
    }

    /// Fails if an answer about every granted namespace would be short.
    pub fn require_whole(&self) -> Result<(), CallError> {
        self.state.borrow().withheld.require_whole()
    }

    /// Sets what a revision starts with, once the caches of the `served` namespaces are ready.
    pub fn begin(&self, served: &Namespaces, withheld: Withheld) {
        if self.selected.is_none() {
            return self.state.send_modify(|state| state.withheld = withheld);
        }
        self.state.send_modify(|state| state.joined = Some(BTreeMap::new()));
        served.iter().flatten().for_each(|namespace| self.join(namespace));
        withheld.0.into_iter().for_each(|(namespace, why)| self.withhold(&namespace, why));
    }

    /// Comes after its caches are ready. It has no effect if the namespace has left meanwhile, and nor has `withhold`.
    pub fn join(&self, namespace: &str) {
        self.change(namespace, |state| {
            state.withheld.0.remove(namespace);
            state.joins += 1;
            state.joined.get_or_insert_default().insert(namespace.into(), state.joins);
        });
    }

    pub fn withhold(&self, namespace: &str, why: Hindrance) {
        self.change(namespace, |state| {
            state.remove(namespace);
            state.withheld.0.insert(namespace.into(), why);
        });
    }

    /// The label is checked under the lock that the listener takes, so that no departure is overwritten.
    fn change(&self, namespace: &str, change: impl FnOnce(&mut Membership)) {
        self.state.send_modify(|state| {
            if self.has(namespace) {
                change(state);
            }
        });
    }

    /// The API server may see a new label before the host does. Fails if that lasts too long.
    pub async fn await_label(&self, namespace: &str, longest: Duration) -> Result<(), CallError> {
        let late = |_| {
            Code::Unavailable
                .because(format!("the host has yet to see the labels of the namespace {namespace:?}"))
        };
        if self.will_have(namespace).await? {
            tokio::time::timeout(longest, self.changes().wait_for(|_| self.has(namespace)))
                .await
                .map(drop)
                .map_err(late)?;
        }
        Ok(())
    }

    /// Whether it is granted, or will be once the watch has caught up. It may ask the server.
    pub async fn will_have(&self, namespace: &str) -> Result<bool, CallError> {
        let Some(watch) = self.watch().filter(|_| self.may_have(namespace) && !self.has(namespace)) else {
            return Ok(self.has(namespace));
        };
        // A list, since the host may have no right to `get` them.
        let query = Query {
            labels: watch.spec().labels.clone(),
            fields: format!("metadata.name={namespace}"),
            freshness: Freshness { live: true, metadata_only: true },
            ..Query::default()
        };
        let found = self.client.list_all(&watch.spec().resource, query).await?;
        Ok(found.iter().any(|own| own.key.name() == namespace))
    }

    /// Ends when the namespace stops being served, which without a selector it never does.
    pub async fn departure(&self, namespace: &str) {
        if self.selected.is_none() || namespace.is_empty() {
            return std::future::pending().await;
        }
        drop(self.changes().wait_for(|state| !state.serves(namespace)).await);
    }
}

impl Membership {
    fn serves(&self, namespace: &str) -> bool {
        !self.withheld.contains(namespace)
            && self.joined.as_ref().is_none_or(|joined| joined.contains_key(namespace))
    }

    fn remove(&mut self, namespace: &str) {
        self.withheld.0.remove(namespace);
        let had_joined = self.joined.as_mut().is_none_or(|joined| joined.remove(namespace).is_some());
        self.departures += u64::from(had_joined);
    }
}
