//! The keys to visit when a namespace joins or leaves a running revision. No other namespace's are, unless its objects name them.

use std::sync::Arc;

use super::{backlog::Code, mapper::Mapper, trigger};
use crate::{cluster::Watch, model::manifest::Trigger};

/// `watch` is the namespace's, for this one of the controller's views.
pub fn join(mapper: &Mapper, view: usize, watch: &Arc<Watch>) {
    let (own, namespace) = (mapper.reconciler(), &watch.spec().namespace);
    let creates = own.as_creates(view, watch.clone().objects());
    if view == 0 {
        mapper.offer(creates.map(|change| change.latest().key.clone()).collect());
    } else if own.views[view].declared.trigger == (Trigger::Map {}) {
        creates.for_each(|change| mapper.push(change, Code::Map));
    } else {
        let keys = creates.flat_map(|change| trigger::keys(*own, view, change.latest()));
        keys.filter(|key| key.namespace() != namespace || own.is_visited_when_named(key))
            .for_each(|key| mapper.work.revisit(&key));
    }
}

pub fn leave(mapper: &Mapper, view: usize, watch: &Arc<Watch>) {
    let (own, mut objects) = (mapper.reconciler(), watch.clone().objects());
    if view == 0 {
        for object in objects {
            own.revision.capabilities.lookup.forget(&object.key);
            mapper.history.forget(&object.key);
        }
    } else if own.views[view].declared.trigger != (Trigger::Map {}) {
        objects
            .flat_map(|object| trigger::keys(*own, view, &object))
            .for_each(|key| mapper.work.revisit(&key));
    } else if objects.next().is_some() && !own.primary().is_namespaced() {
        // The plugin may no longer see these objects, and so cannot be asked which keys they map to.
        mapper.offer(own.own_keys());
    }
}

/// Gives each key that is waiting on anything a turn, in which it is found to be nobody's and forgotten. It is not just
/// dropped, since a canary shares the queue and may still have the namespace.
pub fn drain(mapper: &Mapper, namespace: &str) {
    let reading = mapper.reconciler().reads.keys().into_iter().filter(|key| key.namespace() == namespace);
    reading.chain(mapper.work.keys_in(namespace)).for_each(|key| mapper.work.revisit(&key));
    mapper.revision.tally.lock().retain(|target| target.key.namespace() != namespace);
}
