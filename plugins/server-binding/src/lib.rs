//! Keeps a ServerBinding's `status.ready` in step with its Server, and restores a missing binding.

mod restore;
#[cfg(test)]
mod tests;
mod types;

use pintle_sdk::prelude::*;

use restore::SERVER_NAME;
use types::{MetalMachine, Server, ServerBinding};

/// Present, and false, only while the spec has a field that is not implemented.
const SPEC_SUPPORTED: &str = "SpecSupported";

struct Bindings;

impl Controller for Bindings {
    type Object = ServerBinding;

    fn describe(plugin: Manifest) -> Manifest {
        plugin
            .reads::<Server>()
            .watch(Watch::of::<MetalMachine>(Trigger::field(SERVER_NAME)).index(SERVER_NAME))
            .may::<ServerBinding>(&[Verb::Create])
    }

    fn reconcile(binding: &mut ServerBinding, cx: &Context) -> Result<Action> {
        if let Err(error) = binding.spec.check() {
            let refusal =
                Condition::new(SPEC_SUPPORTED, false, "UnsupportedField").message(error.to_string());
            binding.status.conditions.get_or_insert_default().set(refusal, cx.now());
            binding.status.ready = false;
            return Err(error);
        }
        if let Some(conditions) = &mut binding.status.conditions {
            conditions.remove(SPEC_SUPPORTED);
        }
        binding.status.ready = cx.get::<Server>(binding.name())?.is_some();
        Ok(Action::Done)
    }

    fn absent(key: &Key, cx: &Context) -> Result<Action> {
        restore::restore(&key.name, cx)
    }
}

export!(Bindings);
