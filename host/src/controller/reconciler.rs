use std::{ops::Deref, sync::Arc};

use super::{Revision, filter, trigger};
use crate::{
    capability::{ControllerViews, Purpose},
    cluster::{Change, Freshness, Object, Objects},
    model::{CallError, Key, Target, manifest::Trigger, plugin::PAUSED},
    sandbox::{Batch, Fault, Outcome, Seam, Transition},
    seam::Live,
};

const MOST_MAPPED_KEYS: usize = 100_000;

/// One controller of one revision.
#[derive(Clone, Copy)]
pub struct Reconciler<'a> {
    pub revision: &'a Revision,
    /// In the selection.
    pub position: usize,
    own: ControllerViews<'a>,
}

impl<'a> Deref for Reconciler<'a> {
    type Target = ControllerViews<'a>;

    fn deref(&self) -> &Self::Target {
        &self.own
    }
}

impl Revision {
    /// By the controller's position in the selection.
    pub fn reconciler(&self, position: usize) -> Reconciler<'_> {
        Reconciler { revision: self, position, own: self.cluster().controller(position) }
    }

    pub fn reconcilers(&self) -> impl Iterator<Item = Reconciler<'_>> {
        (0..self.terms.selection.controllers.len()).map(|position| self.reconciler(position))
    }

    /// Every key that a start would offer to each controller. May repeat one.
    pub fn all_targets(&self) -> Vec<Target> {
        self.reconcilers()
            .flat_map(|own| own.all_keys().into_iter().map(move |key| own.selected.target(&key)))
            .collect()
    }
}

impl<'a> Reconciler<'a> {
    /// Every cached object of one of its views that passes the declared filters, as a create.
    pub(super) fn replay(self, view: usize) -> impl Iterator<Item = Change> + use<'a> {
        self.as_creates(view, self.own.views[view].objects())
    }

    pub(super) fn as_creates<I: Iterator<Item = Arc<Object>>>(
        self,
        view: usize,
        objects: I,
    ) -> impl Iterator<Item = Change> + use<'a, I> {
        let view = &self.own.views[view];
        let changes = objects.filter_map(|object| {
            Some(Change { resource: view.resource.clone()?, old: None, new: Some(object) })
        });
        changes.filter(|change| filter::passes(&view.declared.filters, change))
    }

    /// The keys of the reconciled objects. A computed filter has yet to accept them.
    pub fn own_keys(self) -> Vec<Key> {
        self.replay(0).map(|change| change.latest().key.clone()).collect()
    }

    /// The other keys that a start visits: those that watched objects name. May repeat one.
    pub fn named_keys(self) -> Vec<Key> {
        let names_keys = |view: &usize| {
            matches!(self.views[*view].declared.trigger, Trigger::Owner { .. } | Trigger::Field { .. })
        };
        let named = (1..self.views.len()).filter(names_keys).flat_map(|view| {
            self.replay(view).flat_map(move |change| trigger::keys(self.own, view, change.latest()))
        });
        named.filter(|key| self.is_visited_when_named(key)).collect()
    }

    /// An object that exists is revisited only if the declared filters on its own kind allow. A computed filter may
    /// decline every create, and count on the objects that name it.
    pub(super) fn is_visited_when_named(self, key: &Key) -> bool {
        let Some((object, resource)) = self.primary().peek(key).zip(self.primary().resource.clone()) else {
            return true;
        };
        self.selected.has_computed_filter
            && filter::passes(
                &self.primary().declared.filters,
                &Change { resource, old: None, new: Some(object) },
            )
    }

    pub fn all_keys(self) -> Vec<Key> {
        let mut keys = self.own_keys();
        keys.extend(self.named_keys());
        keys
    }

    /// `None` if the object is not this controller's to reconcile.
    pub(super) async fn reconcile(self, seam: Arc<dyn Seam>, key: &Key) -> Option<Outcome> {
        let reconcile = async {
            match self.claims(key).await {
                Ok(true) => Some(
                    self.revision
                        .guest
                        .seat()
                        .await
                        .reconcile(seam, &self.selected.name, &self.selected.kind, key)
                        .await,
                ),
                Ok(false) => None,
                Err(error) => Some(Outcome::Failed(error.to_string())),
            }
        };
        let reach = &self.revision.terms.reach;
        let outcome = tokio::select! {
            biased;
            () = self.revision.revoked.cancelled() => Some(Outcome::Failed("the revision was stopped".into())),
            () = reach.departure(key.namespace()) => None,
            outcome = reconcile => outcome,
        };
        outcome.filter(|_| reach.serves(key.namespace()))
    }

    pub(super) fn is_paused(self, key: &Key) -> bool {
        self.revision.terms.allows_pause && self.primary().peek(key).is_some_and(|object| is_paused(&object))
    }

    /// Whether the key has an object that is this controller's.
    pub(super) fn owns(self, key: &Key) -> bool {
        let is_claimed = |object: Arc<Object>| object.matches(&self.selected.claimed_labels);
        self.revision.terms.reach.serves(key.namespace()) && self.primary().peek(key).is_some_and(is_claimed)
    }

    /// False for an object that the label filter or selector leaves to others, whatever woke it.
    async fn claims(self, key: &Key) -> Result<bool, CallError> {
        let (primary, claimed) = (self.primary(), &self.selected.claimed_labels);
        // It may have been queued under a wider grant.
        if !self.revision.terms.reach.serves(key.namespace()) {
            return Ok(false);
        }
        if claimed.is_empty() || self.selected.reconciles_unselected {
            return Ok(true);
        }
        let object = match (primary.peek(key), &primary.resource) {
            (None, Some(resource)) if primary.is_narrowed() => {
                CallError::optional(self.cluster.client.get(resource, key, Freshness::LIVE).await)?
            }
            (cached, _) => cached,
        };
        Ok(object.is_none_or(|object| object.matches(claimed)))
    }

    /// The keys that each of these changes wakes. They are to one kind, and each says whether it is a revisit.
    pub(super) async fn map(self, changes: &[(&Change, bool)]) -> Batch<Vec<Key>> {
        let seat = self.revision.side.seat().await;
        let live = self.live(changes);
        let named = seat
            .map(live.clone(), &self.selected.name, &changes[0].0.resource.kind, &transitions(changes))
            .await;
        let keys = |named: Vec<(String, String)>| {
            named
                .iter()
                .take(MOST_MAPPED_KEYS)
                .filter_map(|(namespace, name)| trigger::key(self.own, namespace, name))
                .collect()
        };
        Ok(masked(&live, named)?.into_iter().map(|named| named.map(keys)).collect())
    }

    /// What the computed filter makes of changes to the reconciled kind.
    pub(super) async fn filter(self, changes: &[(&Change, bool)]) -> Batch<bool> {
        let seat = self.revision.side.seat().await;
        let live = self.live(changes);
        masked(
            &live,
            seat.filter(live.clone(), &self.selected.name, &self.selected.kind, &transitions(changes)).await,
        )
    }

    fn live(self, changes: &[(&Change, bool)]) -> Arc<Live> {
        Arc::new(Live::new(
            &self.revision.capabilities,
            &changes[0].0.latest().key,
            Purpose::Trigger(self.position),
        ))
    }
}

pub(super) fn is_paused(object: &Object) -> bool {
    object.annotation(PAUSED) == Some(r#""true""#)
}

fn transitions<'c>(changes: &[(&'c Change, bool)]) -> Vec<Transition<'c>> {
    let transition = |(change, is_revisit): &(&'c Change, bool)| {
        let [old, new] = [&change.old, &change.new].map(|side| side.as_ref().map(|object| object.json()));
        Transition { old, new, is_revisit: *is_revisit }
    };
    changes.iter().map(transition).collect()
}

fn masked<T>(live: &Live, batch: Batch<T>) -> Batch<T> {
    let mask = |Fault(text)| Fault(live.state.settings.mask.text(&text));
    Ok(batch.map_err(mask)?.into_iter().map(|result| result.map_err(mask)).collect())
}
