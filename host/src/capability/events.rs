//! The `events` interface.

use super::{CallContext, Terms};
use crate::{
    cluster::{Api, Object, events::Recorder},
    model::{
        CallError,
        grant::{Attempt, Denial},
        rules::Verb,
    },
};

pub struct Events(Recorder);

impl Events {
    pub fn new(api: &Api, terms: &Terms) -> Self {
        Self(Recorder::new(api, &terms.field_manager()))
    }

    pub fn check(&self, context: &CallContext) -> Result<(), CallError> {
        is_granted(&context.terms, context.key.namespace()).map_err(|why| context.terms.deny(why))
    }

    /// A warning of the host's about a reconciled object, if the plugin could have made it.
    pub fn warn(&self, terms: &Terms, object: &Object, reason: &str, message: &str) {
        if is_granted(terms, object.key.namespace()).is_ok() {
            self.0.record(&terms.manifest.primary(), object, true, reason, message);
        }
    }

    /// An Event about an absent object has nothing to be shown on, and is dropped.
    pub fn emit(
        &self,
        context: &CallContext,
        object: Option<&Object>,
        warning: bool,
        reason: &str,
        message: &str,
    ) -> Result<(), CallError> {
        self.check(context)?;
        if let Some(object) = object {
            self.0.record(&context.terms.manifest.primary(), object, warning, reason, message);
        }
        Ok(())
    }
}

fn is_granted(Terms { grant, .. }: &Terms, namespace: &str) -> Result<(), Denial> {
    [Verb::Create, Verb::Patch].into_iter().try_for_each(|verb| {
        grant.local.check(&grant.plugin, Attempt { verb, group: "", resource: "events", namespace, name: "" })
    })
}
