//! The calls into a plugin.

use std::{pin::pin, sync::Arc};

use super::{
    Fault, Outcome, Seam,
    bindings::{exports::pintle::controller::controllers, pintle::controller::types},
    guest::{Occupant, Seat},
};
use crate::{
    model::{Key, Kind, webhook::ReviewType},
    util::text::shorten,
};

#[derive(Debug, thiserror::Error)]
pub enum DescribeError {
    #[error("describing itself, {0}")]
    Fault(Fault),
    /// In the plugin's own words, usually about its settings.
    #[error("{0}")]
    Refused(String),
}

/// A change to an object, as `map` and `filter` are told of it.
pub struct Transition<'a> {
    pub old: Option<&'a str>,
    pub new: Option<&'a str>,
    pub is_revisit: bool,
}

/// One result for each item, unless the whole call failed.
pub type Batch<T> = Result<Vec<Result<T, Fault>>, Fault>;

/// Calls one function of an exported interface. A macro, since each has a future of its own type that borrows the store.
macro_rules! call {
    ($seat:expr, $seam:expr, $interface:expr, $function:ident($($argument:expr),*)) => {{
        let (guest, seam, interface) = ($seat.guest, $seam, $interface);
        let (slice, mut occupant) = guest.start(seam.clone());
        let Occupant { store, instance, .. } = &mut occupant;
        let call = async {
            let instance = match instance {
                Some(instance) => instance,
                None => instance.insert(guest.compiled.pre.instantiate_async(&mut *store).await?),
            };
            let result = interface.load(&mut *store, instance)?.$function(&mut *store, $($argument),*).await;
            result.map_err(|error| super::fault::mark_overflow(error, store))
        };
        let result = guest.timed(&slice, &*seam, pin!(call)).await;
        guest.finish(occupant, result.is_ok()).await;
        result
    }};
}

impl<'g> Seat<'g> {
    /// The manifest's JSON.
    pub async fn describe(self, seam: Arc<dyn Seam>, settings: &str) -> Result<Vec<u8>, DescribeError> {
        let described = call!(self, seam, &self.guest.compiled.reconciler, call_describe(&settings.into()));
        described.map_err(DescribeError::Fault)?.map_err(|why| DescribeError::Refused(shorten(&why, 1000)))
    }

    /// `controller` is empty for a manifest's only `kind`.
    pub async fn reconcile(self, seam: Arc<dyn Seam>, controller: &str, kind: &Kind, key: &Key) -> Outcome {
        let (kind, key) =
            (to_guest(kind), types::Key { namespace: key.namespace().into(), name: key.name().into() });
        let result = match controller {
            "" => call!(self, seam, &self.guest.compiled.reconciler, call_reconcile(&kind, &key)),
            // Boxed, so that a pass does not carry the futures of both.
            _ => {
                Box::pin(async {
                    call!(self, seam, self.controllers()?, call_reconcile(controller, &kind, &key))
                })
                .await
            }
        };
        result.map_or_else(|fault| Outcome::Crashed(fault.0), |json| Outcome::parse(&json))
    }

    /// The namespaces and names that each change wakes, unchecked. A nameless controller takes one change at a time.
    pub async fn map(
        self,
        seam: Arc<dyn Seam>,
        controller: &str,
        kind: &Kind,
        changes: &[Transition<'_>],
    ) -> Batch<Vec<(String, String)>> {
        let (kind, changes) = (to_guest(kind), changes_to_guest(changes));
        let results = match (controller, &changes[..]) {
            ("", [change]) => {
                let mapper = required(&self.guest.compiled.mapper, "mapper")?;
                vec![call!(self, seam, mapper, call_map(&kind, change.old.as_ref(), change.new.as_ref()))?]
            }
            _ => call!(self, seam, self.controllers()?, call_map(controller, &kind, &changes))?,
        };
        let plain = |keys: Vec<types::Key>| keys.into_iter().map(|key| (key.namespace, key.name)).collect();
        batch(results.into_iter().map(|keys| keys.map(plain)).collect(), changes.len())
    }

    pub async fn filter(
        self,
        seam: Arc<dyn Seam>,
        controller: &str,
        kind: &Kind,
        changes: &[Transition<'_>],
    ) -> Batch<bool> {
        let (kind, changes) = (to_guest(kind), changes_to_guest(changes));
        batch(
            call!(self, seam, self.controllers()?, call_filter(controller, &kind, &changes))?,
            changes.len(),
        )
    }

    /// For each object, its values in each of the indexes.
    pub async fn index(
        self,
        seam: Arc<dyn Seam>,
        kind: &Kind,
        names: &[String],
        objects: &[Vec<u8>],
    ) -> Batch<Vec<Vec<String>>> {
        batch(
            call!(self, seam, self.controllers()?, call_index(&to_guest(kind), names, objects))?,
            objects.len(),
        )
    }

    pub async fn normalize(self, seam: Arc<dyn Seam>, key: &str) -> Result<Option<String>, Fault> {
        let Some(normalizer) = &self.guest.compiled.normalizer else { return Ok(Some(key.into())) };
        call!(self, seam, normalizer, call_normalize(key))
    }

    /// The plugin's review, unchecked.
    pub async fn review(
        self,
        seam: Arc<dyn Seam>,
        r#type: ReviewType,
        name: &str,
        review: &str,
    ) -> Result<String, Fault> {
        let (webhooks, review) = (required(&self.guest.compiled.webhooks, "webhooks")?, &review.into());
        let reply = match r#type {
            ReviewType::Validate => call!(self, seam, webhooks, call_validate(name, review)),
            ReviewType::Mutate => call!(self, seam, webhooks, call_mutate(name, review)),
            ReviewType::Convert => call!(self, seam, webhooks, call_convert(name, review)),
        };
        String::from_utf8(reply?.map_err(own_words)?)
            .map_err(|_| Fault("the plugin's review is not UTF-8".into()))
    }

    fn controllers(&self) -> Result<&'g controllers::GuestIndices, Fault> {
        required(&self.guest.compiled.controllers, "controllers")
    }
}

fn required<'a, T>(interface: &'a Option<T>, name: &str) -> Result<&'a T, Fault> {
    interface.as_ref().ok_or_else(|| Fault(format!("the plugin does not export pintle:controller/{name}")))
}

fn batch<T>(results: Vec<Result<T, String>>, expected: usize) -> Batch<T> {
    match results.len() {
        count if count == expected => {
            Ok(results.into_iter().map(|result| result.map_err(own_words)).collect())
        }
        count => Err(Fault(format!("the plugin returned {count} results for {expected} items"))),
    }
}

fn own_words(error: String) -> Fault {
    Fault(shorten(&error, 2000))
}

fn to_guest(kind: &Kind) -> types::Kind {
    types::Kind { api_version: kind.api_version.clone(), kind: kind.kind.clone() }
}

fn changes_to_guest(changes: &[Transition]) -> Vec<controllers::Change> {
    let convert = |change: &Transition| controllers::Change {
        old: change.old.map(Into::into),
        new: change.new.map(Into::into),
        is_revisit: change.is_revisit,
    };
    changes.iter().map(convert).collect()
}
