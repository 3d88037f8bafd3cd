//! The `events` interface.

use super::{CallContext, Terms};
use crate::{
    cluster::{Api, Object, events::Recorder},
    model::{CallError, grant::Attempt, rules::Verb},
};

pub struct Events(Recorder);

impl Events {
    pub fn new(api: &Api, terms: &Terms) -> Self {
        Self(Recorder::new(api, &terms.field_manager()))
    }

    pub fn check(&self, context: &CallContext) -> Result<(), CallError> {
        let grant = &context.terms.grant;
        [Verb::Create, Verb::Patch].into_iter().try_for_each(|verb| {
            let attempt =
                Attempt { verb, group: "", resource: "events", namespace: context.key.namespace(), name: "" };
            grant.local.check(&grant.plugin, attempt).map_err(|why| context.terms.deny(why))
        })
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
