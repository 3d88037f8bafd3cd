//! Packs a large watch's objects in the background.

use std::time::{Duration, Instant};

use super::watch::Shared;
use crate::cluster::dictionary::Dictionary;

/// Of one object, in training. A dictionary can spare a large one little.
const LONGEST_SAMPLE: usize = 16 << 10;
/// Objects that cool within this time of each other are packed together.
const SLACK: Duration = Duration::from_secs(1);

pub async fn run(watch: &Shared) {
    // A dictionary keeps pieces of its objects for as long as the watch lasts.
    if watch.spec.resource.kind.is_secret() {
        return;
    }
    loop {
        watch.packing.notified().await;
        let samples = watch.store.read().shelf.samples();
        let is_first = samples.is_some();
        if let Some(objects) = samples {
            let train = move || {
                let texts = objects
                    .iter()
                    .map(|object| &object.json().as_bytes()[..object.size().min(LONGEST_SAMPLE)]);
                Dictionary::train(&texts.collect::<Vec<_>>())
            };
            let Ok(dictionary) = tokio::task::spawn_blocking(train).await else { return };
            watch.store.write().shelf.adopt(dictionary);
        }
        loop {
            let Some(due) = watch.store.write().shelf.pack(Instant::now()) else { break };
            match due > Instant::now() {
                true => tokio::time::sleep_until((due + SLACK).into()).await,
                false => tokio::task::yield_now().await,
            }
        }
        if is_first {
            tracing::debug!(resource = %watch.spec.resource, "cache packed");
        }
    }
}
