//! Keeps a key out of two revisions at once. One queue does that by itself, but two controllers may share a kind.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Reconciler;
use crate::{cluster::hash, model::Key};

/// A hash of the group and kind, and a key.
type Place = (u64, Key);

#[derive(Default)]
pub struct Occupancy {
    /// The revision's address, and how many of its passes are there.
    places: Mutex<HashMap<Place, (usize, u32)>>,
    vacated: Notify,
}

pub struct Stay<'a>(&'a Occupancy, Place);

impl Occupancy {
    pub async fn enter(&self, own: Reconciler<'_>, key: &Key) -> Stay<'_> {
        let (kind, revision) = (&own.selected.kind, std::ptr::from_ref(own.revision).addr());
        let place = (hash((kind.group(), &kind.kind)), key.clone());
        loop {
            let vacated = self.vacated.notified();
            {
                let mut places = self.places.lock();
                let (occupant, passes) = places.entry(place.clone()).or_insert((revision, 0));
                if *occupant == revision {
                    *passes += 1;
                    return Stay(self, place);
                }
            }
            vacated.await;
        }
    }
}

impl Drop for Stay<'_> {
    fn drop(&mut self) {
        let Self(occupancy, place) = self;
        let mut places = occupancy.places.lock();
        if let Some((_, passes)) = places.get_mut(place) {
            *passes -= 1;
            if *passes == 0 {
                places.remove(place);
                occupancy.vacated.notify_waiters();
            }
        }
    }
}
