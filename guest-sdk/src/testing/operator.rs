//! A test's way to a plugin's webhooks, filters and metrics.

use serde_json::Value;

use super::{Cluster, kind_of, world::Answer};
use crate::{
    Change, Error, Key, Resource, Result, json,
    operator::{Metric, Operator, conversion},
};

/// What the plugin's webhooks made of a request.
#[derive(Debug)]
#[non_exhaustive]
pub struct Admitted {
    /// The object as stored, or as it was before a deletion. A refusal has the code `Forbidden` and the plugin's
    /// message; a webhook that failed gives `Unavailable`.
    pub result: Result<Value>,
    pub warnings: Vec<String>,
}

impl<C: Operator> Cluster<C> {
    /// Creates or replaces an object as the user `test` would: through the defaulting and then the validating
    /// webhooks. It is stored unless it is refused.
    #[track_caller]
    pub fn admit<T: Resource>(&mut self, object: Value) -> Admitted {
        let (kind, world) = (kind_of::<T>(&object), self.world());
        let stored =
            world.admit_write(&kind, "", object).map(|object| world.local.put(&kind, object, world.now));
        self.admitted(stored)
    }

    /// Like [`Cluster::delete`], if the webhooks allow it.
    #[track_caller]
    pub fn admit_deletion<T: Resource>(&mut self, namespace: &str, name: &str) -> Admitted {
        let world = self.world();
        let kind = world.or_primary(T::KIND).to_host();
        let stored =
            world.local.find(&kind, &Key::new(namespace, name)).expect("there is such an object to delete");
        let answer = world.admit_deletion(&kind, &stored);
        if answer.is_ok() {
            self.delete::<T>(namespace, name);
        }
        self.admitted(answer.map(|()| stored))
    }

    /// Converts an object, which must state its `apiVersion` and `kind`, to the version of `T`.
    pub fn convert<T: Resource>(&self, object: Value) -> Result<Value> {
        let world = self.world.as_ref().expect("a pass has panicked");
        conversion::convert(&world.handlers.conversions, object, T::KIND.api_version())
    }

    /// Whether a change passes a controller's computed filters. `controller` is empty for a plugin that is one.
    #[track_caller]
    pub fn filter<T: Resource>(
        &mut self,
        controller: &str,
        old: Option<&T>,
        new: Option<&T>,
    ) -> Result<bool> {
        let world = self.world();
        let has_filter = world.handlers.filters.iter().any(|(own, _)| own == controller);
        assert!(has_filter, "the plugin has no controller named {controller:?} with a computed filter");
        let [old, new] =
            [old, new].map(|object| object.map(|object| json::write_object(object, 0)).transpose());
        let change = Change { kind: world.kind_of_controller(controller).to_host(), old: old?, new: new? };
        world.lend_for_reading(|handlers| handlers.filter(controller, &change)).map_err(Error::new)
    }

    /// The value of the series with these label values, or a histogram's sum. `None` if there is no such series.
    pub fn metric(&self, metric: &Metric, labels: &[&str]) -> Option<f64> {
        let world = self.world.as_ref().expect("a pass has panicked");
        world
            .metrics
            .get(&(metric.name.into(), labels.iter().map(|value| (*value).into()).collect()))
            .copied()
    }

    fn admitted(&mut self, answer: Answer<Value>) -> Admitted {
        Admitted {
            result: answer.map_err(Error::from_host),
            warnings: std::mem::take(&mut self.world().done).warnings,
        }
    }
}
