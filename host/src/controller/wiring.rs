//! Connects one revision's watches to its plugin's queues.

use std::sync::Arc;

use tokio::{runtime::Handle, sync::watch};
use tokio_util::task::AbortOnDropHandle;

use super::{Revision, backlog::Code, departures::Departures, filter, mapper::Mapper, trigger, work::Work};
use crate::{
    cluster::{Change, Subscription},
    model::{manifest::Trigger, selection::Selected},
};

/// Dropping it disconnects the revision.
pub struct Wiring {
    pub revision: Arc<Revision>,
    /// One for each controller.
    pub mappers: Vec<Arc<Mapper>>,
    _listeners: Vec<Subscription>,
    _tasks: Vec<AbortOnDropHandle<()>>,
}

impl Wiring {
    pub fn new(
        revision: &Arc<Revision>,
        mut queue_of: impl FnMut(&Selected) -> Arc<Work>,
        running: &watch::Receiver<bool>,
        runtime: &Handle,
    ) -> Self {
        let (mut mappers, mut listeners, mut tasks) = (Vec::new(), Vec::new(), Vec::new());
        for own in revision.reconcilers() {
            let mapper =
                Arc::new(Mapper::new(revision, own.position, &queue_of(own.selected), running.clone()));
            let (departures, warn_of_departures) = Departures::new(own, &mapper.work);
            for watch in &own.primary().watches {
                let departures = departures.clone();
                listeners.push(watch.listen(move |change| departures.notice(change)));
            }
            let waking = own
                .views
                .iter()
                .enumerate()
                .filter(|(position, view)| *position == 0 || view.declared.trigger != Trigger::None {});
            for (position, view) in waking {
                listeners.extend(view.watches.iter().map(|watch| watch.listen(listener(&mapper, position))));
            }
            tasks.extend(
                [
                    runtime.spawn(mapper.clone().run()),
                    runtime.spawn(warn_of_departures),
                    runtime.spawn(resync(mapper.clone())),
                ]
                .map(AbortOnDropHandle::new),
            );
            mappers.push(mapper);
        }
        Self { revision: revision.clone(), mappers, _listeners: listeners, _tasks: tasks }
    }

    /// That of the controller with this queue, if the revision has it.
    pub fn mapper_for(&self, work: &Arc<Work>) -> Option<&Arc<Mapper>> {
        self.mappers.iter().find(|mapper| Arc::ptr_eq(&mapper.work, work))
    }
}

fn listener(mapper: &Arc<Mapper>, view: usize) -> impl Fn(&Change) + use<> {
    let mapper = mapper.clone();
    move |change| {
        let own = mapper.reconciler();
        let declared = &own.views[view].declared;
        // An observer's entries go with their object, whatever the filters make of its deletion.
        if view == 0 && change.new.is_none() {
            own.revision.capabilities.lookup.forget(&change.latest().key);
        }
        if !filter::passes(&declared.filters, change) {
            return;
        }
        if declared.trigger == (Trigger::Map {}) {
            return mapper.push(change.clone(), Code::Map);
        }
        if view == 0 && own.selected.has_computed_filter {
            return match (&change.old, &change.new) {
                // A delete and a create that the watch saw as one.
                (Some(old), Some(new)) if old.uid != new.uid => {
                    mapper.push(Change { new: None, ..change.clone() }, Code::Filter);
                    mapper.push(Change { old: None, ..change.clone() }, Code::Filter);
                }
                _ => mapper.push(change.clone(), Code::Filter),
            };
        }
        let mut keys: Vec<_> = change.sides().flat_map(|object| trigger::keys(*own, view, object)).collect();
        keys.sort_unstable();
        keys.dedup();
        keys.iter().for_each(|key| mapper.work.wake(key, change));
    }
}

async fn resync(mapper: Arc<Mapper>) {
    loop {
        tokio::time::sleep(mapper.reconciler().selected.resync.0.mul_f64(0.9 + fastrand::f64() / 5.0)).await;
        mapper.offer(mapper.reconciler().own_keys());
    }
}
