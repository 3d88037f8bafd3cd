//! Connects one revision's watches to its plugin's queues.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::watch};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Revision, arrivals, backlog::Code, departures::Departures, filter, lane::Lane, mapper::Mapper,
    reconciler::is_paused, trigger, work::Work,
};
use crate::{
    capability::View,
    cluster::{Change, Subscription, Watch},
    model::{manifest::Trigger, plugin::RECONCILE, selection::Selected},
};

/// Dropping it disconnects the revision.
pub struct Wiring {
    pub revision: Arc<Revision>,
    /// One for each controller.
    pub mappers: Vec<Arc<Mapper>>,
    departures: Vec<Arc<Departures>>,
    _lasting: Vec<Connection>,
    /// Under a namespace selector: by namespace, with the number of its joining.
    joined: Mutex<BTreeMap<String, (u64, Vec<Connection>)>>,
    _tasks: Vec<AbortOnDropHandle<()>>,
}

/// One watch of one of a controller's views.
struct Connection {
    mapper: Arc<Mapper>,
    view: usize,
    watch: Arc<Watch>,
    _listener: Subscription,
}

impl Wiring {
    pub fn new(
        revision: &Arc<Revision>,
        mut lane_of: impl FnMut(&Selected) -> Lane,
        running: &watch::Receiver<bool>,
        runtime: &Handle,
    ) -> Self {
        let (mut mappers, mut departures, mut tasks) = (Vec::new(), Vec::new(), Vec::new());
        for own in revision.reconcilers() {
            let mapper =
                Arc::new(Mapper::new(revision, own.position, lane_of(own.selected), running.clone()));
            let (noticed, warn_of_departures) = Departures::new(own, &mapper.work);
            tasks.extend(
                [
                    runtime.spawn(mapper.clone().run()),
                    runtime.spawn(warn_of_departures),
                    runtime.spawn(resync(mapper.clone())),
                ]
                .map(AbortOnDropHandle::new),
            );
            mappers.push(mapper);
            departures.push(noticed);
        }
        let (revision, joined) = (revision.clone(), Mutex::default());
        let wiring = Self { revision, mappers, departures, _lasting: Vec::new(), joined, _tasks: tasks };
        let has_selector = wiring.revision.terms.reach.watch().is_some();
        let lasting = wiring
            .connect(|view| if has_selector && view.is_namespaced() { Vec::new() } else { view.watches() });
        // Handing the revision its keys visits those of the namespaces that it starts with.
        wiring.follow(false);
        Self { _lasting: lasting, ..wiring }
    }

    /// Connects the namespaces that have joined since the last call, and disconnects those that have left.
    pub fn follow_namespaces(&self) {
        self.follow(true);
    }

    fn follow(&self, visits: bool) {
        let (changes, mut connected) = (self.revision.terms.reach.changes(), self.joined.lock());
        let Some(joined) = changes.borrow().joined.clone() else { return };
        for (namespace, (_, left)) in
            connected.extract_if(.., |name, (number, _)| joined.get(name) != Some(number))
        {
            left.iter().for_each(|own| arrivals::leave(&own.mapper, own.view, &own.watch));
            self.mappers.iter().for_each(|mapper| arrivals::drain(mapper, &namespace));
        }
        for (namespace, number) in joined {
            connected.entry(namespace).or_insert_with_key(|namespace| {
                let new = self.connect(|view| {
                    Vec::from_iter(view.watch_for(namespace).filter(|_| view.is_namespaced()))
                });
                new.iter()
                    .filter(|_| visits)
                    .for_each(|own| arrivals::join(&own.mapper, own.view, &own.watch));
                (number, new)
            });
        }
    }

    fn connect(&self, watches: impl Fn(&View) -> Vec<Arc<Watch>>) -> Vec<Connection> {
        let mut connections = Vec::new();
        for (mapper, departures) in self.mappers.iter().zip(&self.departures) {
            let views = mapper.reconciler().views.iter().enumerate();
            for (view, own) in
                views.filter(|(view, own)| *view == 0 || own.declared.trigger != Trigger::None {})
            {
                for watch in watches(own) {
                    let (listening, departures) = (mapper.clone(), departures.clone());
                    let _listener = watch.listen(move |change| {
                        if view == 0 {
                            departures.notice(change);
                            notice_own(&listening, change);
                        }
                        wake(&listening, view, change);
                    });
                    connections.push(Connection { mapper: mapper.clone(), view, watch, _listener });
                }
            }
        }
        connections
    }

    /// That of the controller with this queue, if the revision has it.
    pub fn mapper_for(&self, work: &Arc<Work>) -> Option<&Arc<Mapper>> {
        self.mappers.iter().find(|mapper| Arc::ptr_eq(&mapper.work, work))
    }
}

/// What a change to a reconciled object does whatever the filters make of it.
fn notice_own(mapper: &Mapper, change: &Change) {
    let (revision, key) = (&mapper.revision, &change.latest().key);
    let is_touched = (change.old.as_ref().zip(change.new.as_ref()))
        .is_some_and(|(old, new)| old.annotation(RECONCILE) != new.annotation(RECONCILE));
    let [was_paused, is_paused] = [&change.old, &change.new]
        .map(|side| revision.terms.allows_pause && side.as_deref().is_some_and(is_paused));
    // Whether a pause has kept a pass from it is not known after a restart.
    if is_touched || (was_paused && !is_paused) {
        mapper.work.wake(key, change);
    }
    if change.new.is_none() {
        revision.capabilities.lookup.forget(key);
        mapper.history.forget(key);
    }
}

fn wake(mapper: &Mapper, view: usize, change: &Change) {
    let own = mapper.reconciler();
    let declared = &own.views[view].declared;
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

async fn resync(mapper: Arc<Mapper>) {
    loop {
        tokio::time::sleep(mapper.reconciler().selected.resync.0.mul_f64(0.9 + fastrand::f64() / 5.0)).await;
        mapper.offer(mapper.reconciler().own_keys());
        if mapper.reconciler().selected.has_strict_filter {
            mapper.revisit_absent();
        }
    }
}
