//! Connects one revision's watches to its plugin's queue.

use std::sync::Arc;

use tokio::{runtime::Handle, sync::watch};
use tokio_util::task::AbortOnDropHandle;

use super::{Revision, departures::Departures, filter, mapper::Mapper, trigger, work::Work};
use crate::{cluster::Subscription, model::manifest::Trigger};

/// Dropping it disconnects the revision.
pub struct Wiring {
    pub revision: Arc<Revision>,
    pub mapper: Arc<Mapper>,
    _listeners: Vec<Subscription>,
    _tasks: [AbortOnDropHandle<()>; 3],
}

impl Wiring {
    pub fn new(
        revision: &Arc<Revision>,
        work: &Arc<Work>,
        running: watch::Receiver<bool>,
        runtime: &Handle,
    ) -> Self {
        let mapper = Arc::new(Mapper::new(revision, work, running));
        let (departures, warn_of_departures) = Departures::new(revision, work);
        let mut listeners = Vec::new();
        for watch in &revision.cluster().primary().watches {
            let departures = departures.clone();
            listeners.push(watch.listen(move |change| departures.notice(change)));
        }
        for (position, view) in revision.cluster().views.iter().enumerate() {
            if position > 0 && view.declared.trigger == (Trigger::None {}) {
                continue;
            }
            for watch in &view.watches {
                let (capabilities, work, mapper) =
                    (revision.capabilities.clone(), work.clone(), mapper.clone());
                listeners.push(watch.listen(move |change| {
                    let declared = &capabilities.cluster.views[position].declared;
                    // An observer's entries go with their object, whatever the filters make of its deletion.
                    if position == 0 && change.new.is_none() {
                        capabilities.lookup.forget(&change.latest().key);
                    }
                    if !filter::passes(&declared.filters, change) {
                        return;
                    }
                    if declared.trigger == (Trigger::Map {}) {
                        return mapper.push(change.clone());
                    }
                    let mut keys: Vec<_> = change
                        .sides()
                        .flat_map(|object| trigger::keys(&capabilities.cluster, position, object))
                        .collect();
                    keys.sort_unstable();
                    keys.dedup();
                    keys.iter().for_each(|key| work.wake(key, change));
                }));
            }
        }
        let tasks = [
            runtime.spawn(mapper.clone().run()),
            runtime.spawn(warn_of_departures),
            runtime.spawn(resync(revision.clone(), work.clone())),
        ];
        Self {
            revision: revision.clone(),
            mapper,
            _listeners: listeners,
            _tasks: tasks.map(AbortOnDropHandle::new),
        }
    }
}

async fn resync(revision: Arc<Revision>, work: Arc<Work>) {
    loop {
        tokio::time::sleep(revision.terms.manifest.resync.0.mul_f64(0.9 + fastrand::f64() / 5.0)).await;
        revision.replay(0).for_each(|change| work.revisit(&change.latest().key));
    }
}
