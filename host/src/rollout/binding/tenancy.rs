//! Adds and removes a running revision's namespaces as their labels and roles come and go. Each does so on its own, and
//! the others' passes, caches and queues are not touched.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{audit, bind::cannot_watch, reviewer::pause};
use crate::{
    capability::{Capabilities, Reach, View, refusing},
    controller::Revision,
    model::{
        status::{Reason, Verdict},
        withheld::{Hindrance, Withheld},
    },
    rollout::{
        Host,
        environment::{Resolved, Review},
    },
};

struct Tenancy {
    host: Arc<Host>,
    capabilities: Arc<Capabilities>,
    /// The namespaces that the views have or are getting, each with whether it is still joining.
    attached: Mutex<BTreeMap<String, bool>>,
    stopped: CancellationToken,
}

/// Does nothing for a revision that has no namespace selector.
pub fn start(host: &Arc<Host>, revision: &Revision) {
    if revision.terms.reach.watch().is_none() {
        return;
    }
    let watches = revision.cluster().views.iter().filter(|view| view.is_namespaced()).flat_map(View::watches);
    let attached = Mutex::new(watches.map(|watch| (watch.spec().namespace.clone(), false)).collect());
    let (capabilities, stopped) = (revision.capabilities.clone(), revision.revoked.child_token());
    let tenancy = Arc::new(Tenancy { host: host.clone(), capabilities, attached, stopped: stopped.clone() });
    let work =
        async move { tokio::join!(tenancy.remove_departed(), tenancy.add_labelled(), tenancy.review()) };
    host.loader.sandbox.runtime.spawn(stopped.clone().run_until_cancelled_owned(work));
    drop(revision.tenancy.set(stopped.drop_guard()));
}

impl Tenancy {
    fn reach(&self) -> &Reach {
        &self.capabilities.terms.reach
    }

    /// Frees the caches of those that have left, are withheld, or could not be listed.
    fn detach_unserved(&self) {
        let reach = self.reach();
        self.attached.lock().retain(|namespace, is_joining| {
            let stays = *is_joining || reach.serves(namespace);
            if !stays {
                self.capabilities.cluster.views.iter().for_each(|view| view.detach(namespace));
            }
            stays
        });
    }

    async fn remove_departed(&self) {
        let mut changes = self.reach().changes();
        loop {
            self.detach_unserved();
            changes.changed().await.ok();
        }
    }

    /// Those that are labelled while a review is under way share the next.
    async fn add_labelled(self: &Arc<Self>) {
        let mut changes = self.reach().changes();
        loop {
            self.detach_unserved();
            let (mut new, withheld) = (self.reach().granted().unwrap_or_default(), self.reach().withheld());
            new.retain(|name| !withheld.contains(name) && !self.is_known(name));
            if new.is_empty() {
                changes.changed().await.ok();
            } else {
                self.admit(new, true).await;
            }
        }
    }

    /// Looks again at those in doubt, and now and then at a ServiceAccount's rights in all.
    async fn review(self: &Arc<Self>) {
        let (terms, mut reviewed) = (&self.capabilities.terms, Instant::now());
        loop {
            let in_doubt = || {
                let mut doubted = refusing(&self.capabilities.cluster.views);
                doubted.extend(self.reach().withheld().0.into_keys());
                doubted
            };
            sleep(pause(in_doubt().len())).await;
            self.admit(in_doubt(), true).await;
            if terms.grant.service_account.is_some() && reviewed.elapsed() >= self.host.review_interval {
                self.admit(self.reach().served().unwrap_or_default(), false).await;
                reviewed = Instant::now();
            }
        }
    }

    fn is_known(&self, namespace: &str) -> bool {
        self.reach().serves(namespace) || self.attached.lock().contains_key(namespace)
    }

    /// Withholds those of `namespaces` that lack rights, and has the rest join.
    async fn admit(self: &Arc<Self>, namespaces: BTreeSet<String>, includes_host: bool) {
        if namespaces.is_empty() {
            return;
        }
        let Capabilities { terms, cluster, .. } = &*self.capabilities;
        let resolved: Resolved = cluster.views.iter().map(|view| view.resource.clone()).collect();
        let review = Review { namespaces: Some(namespaces.clone()), includes_host };
        let mut found = audit::review(&self.host, &terms.grant, &resolved, review).await;
        self.detach_unserved();
        for namespace in namespaces {
            match found.as_mut().map(|Withheld(lacking)| lacking.remove(&namespace)) {
                Ok(Some(why)) => self.reach().withhold(&namespace, why),
                // A review that cannot be made stops none that runs.
                _ if self.is_known(&namespace) => {}
                Err(verdict) => {
                    self.reach().withhold(&namespace, Hindrance::Unauthorised(verdict.to_string()))
                }
                Ok(None) if includes_host => {
                    self.attached.lock().insert(namespace.clone(), true);
                    tokio::spawn(
                        self.stopped.clone().run_until_cancelled_owned(self.clone().join(namespace)),
                    );
                }
                Ok(None) => {}
            }
        }
    }

    async fn join(self: Arc<Self>, namespace: String) {
        let (reach, mut changes) = (self.reach(), self.reach().changes());
        let views = self.capabilities.cluster.views.iter().filter(|view| view.is_namespaced());
        let listed = tokio::select! {
            listed = try_join_all(views.map(|view| self.attach(view, &namespace))) => listed.map(drop),
            _ = changes.wait_for(|_| !reach.has(&namespace)) => {
                Err(Reason::Loading.because("it lost its labels while it was being listed"))
            }
        };
        let mut attached = self.attached.lock();
        attached.insert(namespace.clone(), false);
        match listed {
            Ok(()) => reach.join(&namespace),
            Err(verdict) => reach.withhold(&namespace, Hindrance::Unauthorised(verdict.to_string())),
        }
    }

    async fn attach(&self, view: &View, namespace: &str) -> Result<(), Verdict> {
        let Some(watch) = view.start_watch(&self.host.client, namespace.into()) else { return Ok(()) };
        watch.synced().await.map_err(|error| cannot_watch(&watch.spec().resource, &error))?;
        view.attach(watch);
        if let Some(indexes) = &view.computed {
            indexes.built(namespace).await;
        }
        Ok(())
    }
}
