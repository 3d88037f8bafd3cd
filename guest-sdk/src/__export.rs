//! What [`export!`](crate::export!) expands to. Not for direct use.

use std::marker::PhantomData;

use serde_json::json;

use crate::{
    __bindings::exports::pintle::controller::{mapper, normalizer, reconciler},
    __operator_bindings::exports::pintle::controller::{controllers, webhooks},
    Action, Change, Key, Kind, Manifest, Result, bridges,
    host::types,
    manifest::Purpose,
    operator::{
        Operator,
        handlers::{Handlers, Reconciler},
    },
};

/// Makes a [`Controller`](crate::Controller) or an [`Operator`] the plugin that this crate builds. The crate's name
/// and version become the plugin's.
#[macro_export]
macro_rules! export {
    ($plugin:ty) => {
        const _: () = {
            struct Package;

            impl $crate::__export::Package for Package {
                type Plugin = $plugin;
                const NAME: &str = env!("CARGO_PKG_NAME");
                const VERSION: &str = env!("CARGO_PKG_VERSION");
            }

            type Component = $crate::__export::Component<Package>;

            #[cfg(target_arch = "wasm32")]
    $crate::__bindings::__export_component!(Component with_types_in $crate::__bindings);
            #[cfg(target_arch = "wasm32")]
    $crate::__operator_bindings::__export_operator!(Component with_types_in $crate::__operator_bindings);
            // A native linker refuses the exports' names.
            #[cfg(not(target_arch = "wasm32"))]
            let _ = Component::describe;
        };
    };
}

pub trait Package {
    type Plugin: Operator;
    const NAME: &str;
    const VERSION: &str;
}

pub struct Component<P>(PhantomData<P>);

impl<P: Package> Component<P> {
    pub fn describe(settings: Vec<u8>) -> Result<Vec<u8>, String> {
        Self::set_up(Purpose::Describe { settings }).finish()
    }

    /// One copy serves every export.
    #[inline(never)]
    fn set_up(purpose: Purpose) -> Manifest {
        P::Plugin::set_up(Manifest::new(P::NAME, P::VERSION, purpose))
    }

    fn handlers() -> Result<Handlers, String> {
        bridges::install();
        Self::set_up(Purpose::FindFunction).into_handlers()
    }

    fn controller(name: &str) -> Result<Reconciler, String> {
        bridges::install();
        match P::Plugin::ONLY_CONTROLLER {
            Some(only) => Ok(only),
            None => Self::set_up(Purpose::FindController).into_handlers()?.controller(name),
        }
    }

    fn keys(controller: Reconciler, change: &Change) -> Result<Vec<types::Key>, String> {
        let keys = change.context().and_then(|cx| (controller.map)(change, &cx));
        Ok(keys.map_err(|error| error.to_string())?.into_iter().map(Key::into_host).collect())
    }
}

impl<P: Package> reconciler::Guest for Component<P> {
    fn describe(settings: Vec<u8>) -> Result<Vec<u8>, String> {
        bridges::install();
        Self::describe(settings)
    }

    fn reconcile(kind: types::Kind, key: types::Key) -> Vec<u8> {
        <Self as controllers::Guest>::reconcile(String::new(), kind, key)
    }
}

impl<P: Package> mapper::Guest for Component<P> {
    fn map(kind: types::Kind, old: Option<Vec<u8>>, new: Option<Vec<u8>>) -> Result<Vec<types::Key>, String> {
        Self::keys(Self::controller("")?, &Change { kind, old, new })
    }
}

impl<P: Package> normalizer::Guest for Component<P> {
    fn normalize(key: String) -> Option<String> {
        (Self::controller("").ok()?.normalize)(&key)
    }
}

impl<P: Package> controllers::Guest for Component<P> {
    fn reconcile(controller: String, kind: types::Kind, key: types::Key) -> Vec<u8> {
        let (kind, key) = (Kind::from_host(kind), Key::new(key.namespace, key.name));
        let outcome = match Self::controller(&controller).map(|controller| (controller.pass)(kind, key)) {
            Ok(Ok(Action::Done)) => return b"{}".into(),
            Ok(Ok(Action::RequeueAfter(delay))) => json!({"requeueAfterMs": crate::time::millis(delay)}),
            Ok(Err(error)) => json!({"error": error.to_string(), "terminal": error.is_terminal()}),
            Err(missing) => json!({"error": missing}),
        };
        outcome.to_string().into()
    }

    fn map(
        controller: String,
        kind: types::Kind,
        changes: Vec<controllers::Change>,
    ) -> Vec<Result<Vec<types::Key>, String>> {
        let controller = Self::controller(&controller);
        of_kind(kind, changes).map(|change| Self::keys(controller.clone()?, &change)).collect()
    }

    fn filter(
        controller: String,
        kind: types::Kind,
        changes: Vec<controllers::Change>,
    ) -> Vec<Result<bool, String>> {
        let handlers = Self::handlers();
        of_kind(kind, changes).map(|change| handlers.as_ref()?.filter(&controller, &change)).collect()
    }

    fn index(
        kind: types::Kind,
        names: Vec<String>,
        objects: Vec<Vec<u8>>,
    ) -> Vec<Result<Vec<Vec<String>>, String>> {
        let handlers = Self::handlers();
        objects.iter().map(|object| handlers.as_ref()?.index_all(&kind, &names, object)).collect()
    }
}

impl<P: Package> webhooks::Guest for Component<P> {
    fn validate(name: String, review: Vec<u8>) -> Result<Vec<u8>, String> {
        Self::handlers()?.admit(&name, false, &review)
    }

    fn mutate(name: String, review: Vec<u8>) -> Result<Vec<u8>, String> {
        Self::handlers()?.admit(&name, true, &review)
    }

    fn convert(_crd: String, review: Vec<u8>) -> Result<Vec<u8>, String> {
        Self::handlers()?.convert(&review)
    }
}

fn of_kind(kind: types::Kind, changes: Vec<controllers::Change>) -> impl Iterator<Item = Change> {
    changes.into_iter().map(move |change| Change { kind: kind.clone(), old: change.old, new: change.new })
}
