//! Indexes and filters that the plugin's own code computes.

use serde_json::json;

use crate::{
    Change, Context, Kind, Manifest, Resource, Result, Trigger, Watch, api::Identity, json, watch::push,
};

impl Manifest {
    /// Lets [`Api::computed_index`](crate::Api::computed_index) list the `T`s for which `values` gives a value.
    ///
    /// If this controller reconciles or watches `T`, the index covers what that watch caches. Otherwise `T` is
    /// cached for it. While `values` fails for an object, the index is unavailable in that namespace.
    pub fn computed_index<T: Resource>(
        mut self,
        name: &str,
        values: impl Fn(&T) -> Result<Vec<String>> + 'static,
    ) -> Self {
        let kind = self.kind_of::<T>();
        if kind.name().is_empty() {
            return self
                .refuse(format!("the index {name:?} is of Untyped objects: call Manifest::kind first"));
        }
        self.scope.computed_indexes.push((kind.clone(), name.into()));
        let kind_name = kind.name().to_owned();
        let values =
            move |object: &[u8]| values(&json::parse(object, || Identity::label(&kind_name, object))?);
        self.handlers.indexes.push((kind, name.into(), Box::new(values)));
        self
    }

    /// Drops the events of the reconciled kind for which `passes` gives `false`. It gets the old and the new object:
    /// a create or a revisit has no old one, and a delete no new one. Its context can only read, and if it fails, the
    /// event passes. A [`Filter`](crate::Filter) is cheaper, since it needs no call to the plugin.
    pub fn computed_filter<T: Resource>(
        mut self,
        passes: impl Fn(Option<&T>, Option<&T>, &Context) -> Result<bool> + 'static,
    ) -> Self {
        let is_reconciled = self.kind_of::<T>() == self.scope.kind;
        let Some(controller) = self.scope.controller.clone().filter(|_| is_reconciled) else {
            return self
                .refuse("a computed filter is for a controller's own kind: for another, use Trigger::map");
        };
        if !self.handlers.filters.iter().any(|(own, _)| *own == controller) {
            push(&mut self.json["kind"]["filters"], json!({"type": "computed"}));
        }
        let passes = move |change: &Change| {
            let objects = change.parse::<T>()?;
            let (old, new) = objects.split_at(change.old.iter().len());
            passes(old.first(), new.first(), &change.context()?)
        };
        self.handlers.filters.push((controller, Box::new(passes)));
        self
    }

    /// Puts the index on the scope's watch of that kind, so that it brings no second cache.
    pub(crate) fn declare_computed_index(mut self, kind: &Kind, name: String) -> Self {
        let mut watches =
            self.json.get_mut("watches").and_then(|list| list.as_array_mut()).into_iter().flatten();
        if let Some(watch) = watches.find(|watch| kind.is_named_by(watch)) {
            push(&mut watch["computedIndexes"], name.into());
            return self;
        }
        let mut watch = Watch::untyped(kind, Trigger::none());
        push(&mut watch.json["computedIndexes"], name.into());
        if *kind == self.scope.kind {
            watch = watch.with_contents();
            if let Some(selector) = self.json["kind"]["labelSelector"].as_str() {
                watch = watch.labels(selector);
            }
        }
        self.watch(watch)
    }
}
