use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::{Context, Key, Kind, Manifest, Resource, Result, api::Identity, host::types, json};

/// The reconcile logic for one kind. Every call runs in a fresh instance, so statics do not last, unless the
/// plugin is [reusable](Manifest::reusable).
pub trait Controller {
    type Object: Resource;

    /// Condition types that only this plugin decides. A save overwrites another writer's change to one
    /// of these, where it would otherwise fail with a conflict.
    const OWNED_CONDITIONS: &[&str] = &[];

    /// What the plugin watches and may do. `plugin` already reads [`Self::Object`] and patches its status.
    fn describe(plugin: Manifest) -> Manifest {
        plugin
    }

    /// One pass. What changes in `object` is saved afterwards, also when this returns an error.
    ///
    /// | Result | Next pass |
    /// |---|---|
    /// | `Ok(Action::Done)` | when something watched changes |
    /// | `Ok(Action::RequeueAfter(d))` | the same, or after `d` |
    /// | `Err(_)`, a panic, or a failed save | the same, or after a backoff |
    /// | `Err(Error::terminal(_))` | when something watched changes |
    fn reconcile(object: &mut Self::Object, cx: &Context) -> Result<Action>;

    /// The pass for a key that has no object: it was deleted, or a trigger named one that never existed.
    /// A deletion while the host is down brings no call, so clean-up that must happen needs a finalizer.
    fn absent(key: &Key, cx: &Context) -> Result<Action> {
        let _ = (key, cx);
        Ok(Action::Done)
    }

    /// Which objects a change wakes, for watches with [`Trigger::map`](crate::Trigger::map). `cx` can
    /// only read, by default in the changed object's namespace.
    fn map(change: &Change, cx: &Context) -> Result<Vec<Key>> {
        let _ = (change, cx);
        Ok(Vec::new())
    }

    /// For observers: the canonical form of a lookup key, or `None` if it cannot be one.
    fn normalize(key: &str) -> Option<String> {
        Some(key.into())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    Done,
    RequeueAfter(Duration),
}

/// A watched object before and after an event.
pub struct Change {
    pub(crate) kind: types::Kind,
    pub(crate) old: Option<Vec<u8>>,
    pub(crate) new: Option<Vec<u8>>,
}

impl Change {
    /// The old and the new object, whichever exist. Empty if the change is not to a `T`.
    pub fn objects<T: Resource>(&self) -> Result<Vec<T>> {
        let any_kind = T::KIND.name().is_empty();
        if any_kind || (self.kind.kind == T::KIND.name() && self.kind.api_version == T::KIND.api_version()) {
            self.parse()
        } else {
            Ok(Vec::new())
        }
    }

    /// For the calls that a plugin makes about this change.
    // Inlined for the same reason as `Identity::label`.
    #[inline]
    pub(crate) fn context(&self) -> Result<Context> {
        let key = self.parse::<Identity>()?.pop().unwrap_or_default().metadata.key();
        Ok(Context::new(Kind::from_host(self.kind.clone()), key, &[]))
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let what = || format!("a watched {}", self.kind.kind);
        self.old.iter().chain(&self.new).map(|bytes| json::parse(bytes, what)).collect()
    }
}
