//! One controller per kind: of two plugins that could reconcile the same object, the first keeps it.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicU64, Ordering},
};

use parking_lot::Mutex;

use crate::{
    json::selector::Selector,
    model::{Kind, grant::Namespaces, labels::NAMESPACE_NAME, status::Reason},
    rollout::progress::{Outcome, Progress, loading},
};

/// The objects that a plugin would reconcile.
#[derive(Debug, Clone, PartialEq)]
pub struct Territory {
    pub kind: Kind,
    /// `None` for a cluster-scoped kind too.
    pub namespaces: Namespaces,
    /// By the selectors and not by who has the labels now, so that labelling a namespace cannot stop a plugin.
    pub namespace_labels: Selector,
    pub labels: Selector,
}

impl Territory {
    fn may_overlap(&self, other: &Self) -> bool {
        let apart = self
            .namespaces
            .as_ref()
            .zip(other.namespaces.as_ref())
            .is_some_and(|(ours, theirs)| ours.is_disjoint(theirs));
        self.kind.same_objects(&other.kind)
            && !apart
            && !self.rules_out_namespaces_of(other)
            && !other.rules_out_namespaces_of(self)
            && self.namespace_labels.may_overlap(&other.namespace_labels)
            && self.labels.may_overlap(&other.labels)
    }

    /// A selector can do that by the label that holds a namespace's name.
    fn rules_out_namespaces_of(&self, other: &Self) -> bool {
        let is_out = |name| {
            format!("{NAMESPACE_NAME}={name}")
                .parse()
                .is_ok_and(|own| !self.namespace_labels.may_overlap(&own))
        };
        !self.namespace_labels.is_empty()
            && other.namespaces.as_ref().is_some_and(|names| names.iter().all(is_out))
    }
}

/// Holds a territory until it is dropped.
pub struct Claim {
    plugin: String,
    territory: Territory,
    shares: bool,
    /// The lower one came first.
    rank: u64,
    /// Made for a plugin that ran before the host started, while it loads. It keeps out only newcomers.
    provisional: bool,
}

#[derive(Default)]
pub struct Claims {
    /// With the last rank given.
    held: Mutex<(Vec<Weak<Claim>>, u64)>,
    changes: AtomicU64,
}

impl Claims {
    pub fn reserve(&self, plugin: &str, kind: Kind, shares: bool) -> Arc<Claim> {
        let territory = Territory {
            kind,
            namespaces: None,
            namespace_labels: Selector::default(),
            labels: Selector::default(),
        };
        let claim = Arc::new(Claim { plugin: plugin.into(), territory, shares, rank: 0, provisional: true });
        self.held.lock().0.push(Arc::downgrade(&claim));
        claim
    }

    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    /// Ask again whenever there are more `changes`: a claim that was shared can come into conflict.
    pub fn claim(&self, plugin: &str, territory: Territory, shares: bool) -> Outcome<Arc<Claim>> {
        let (held, last_rank) = &mut *self.held.lock();
        held.retain(|claim| claim.strong_count() > 0);
        let (own, others): (Vec<_>, Vec<_>) =
            held.iter().filter_map(Weak::upgrade).partition(|claim| claim.plugin == plugin);
        let ran_before = !own.is_empty();
        let rank = own
            .iter()
            .filter(|own| own.territory == territory && !own.provisional)
            .map(|own| own.rank)
            .min()
            .unwrap_or(*last_rank + 1);
        let blocks = |other: &&Arc<Claim>| {
            other.rank < rank
                && !(other.provisional && ran_before)
                && !(shares && other.shares)
                && other.territory.may_overlap(&territory)
        };
        match others.iter().filter(blocks).min_by_key(|other| other.provisional) {
            Some(other) if other.provisional => loading(format!("waiting for plugin {:?}, of the same kind, to load", other.plugin)),
            Some(other) => Err(Reason::KindConflict.because(format!(
                "plugin {:?} already reconciles {}: give the two different namespaces, or selectors or label filters that exclude each other, or set spec.shareKind on both",
                other.plugin, territory.kind
            ))),
            None => {
                *last_rank = rank.max(*last_rank);
                let is_renewal = own.iter().any(|own| own.rank == rank && own.shares == shares);
                self.changes.fetch_add((!is_renewal).into(), Ordering::Relaxed);
                let claim = Arc::new(Claim { plugin: plugin.into(), territory, shares, rank, provisional: false });
                held.push(Arc::downgrade(&claim));
                Ok(Progress::Ready(claim))
            }
        }
    }
}
