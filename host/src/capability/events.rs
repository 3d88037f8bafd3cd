//! The `events` interface.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ObjectReference;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    CallContext, Terms,
    arguments::{invalid, options},
};
use crate::{
    cluster::{
        Api, Fence,
        events::{Recorder, Subject},
    },
    model::{
        CallError,
        grant::{Attempt, Denial},
        rules::Verb,
    },
    util::text::{printable, shorten},
};

const LARGEST_OPTIONS: usize = 16 << 10;

pub struct Events {
    of_plugin: Recorder,
    /// With a rate of its own, so that neither crowds the other out.
    of_host: Recorder,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EventOptions {
    pub uid: Option<String>,
    annotations: Option<BTreeMap<String, String>>,
    action: Option<String>,
    related: Option<ObjectReference>,
    component: Option<String>,
}

impl EventOptions {
    pub fn parse(json: &str) -> Result<Self, CallError> {
        if json.len() > LARGEST_OPTIONS {
            Err(invalid("an Event's options may take at most 16Ki"))
        } else {
            options(json)
        }
    }

    /// As a merge patch for the Event.
    fn extra(self) -> Value {
        let [action, component] =
            [self.action, self.component].map(|text| text.map(|text| shorten(&printable(&text), 128)));
        let mut extra =
            json!({"metadata": {"annotations": self.annotations}, "action": action, "related": self.related});
        if let Some(component) = component {
            (extra["source"], extra["reportingComponent"]) =
                (json!({"component": component}), component.into());
        }
        extra
    }
}

impl Events {
    pub fn new(api: &Api, terms: &Terms) -> Self {
        let [of_plugin, of_host] = [(); 2].map(|()| Recorder::new(api, &terms.field_manager()));
        Self { of_plugin, of_host }
    }

    pub fn check(&self, context: &CallContext, namespace: &str) -> Result<(), CallError> {
        is_granted(&context.terms, namespace).map_err(|why| context.terms.deny(why))
    }

    /// A warning of the host's about a reconciled object, if the Plugin grants Events there.
    pub fn warn(&self, terms: &Terms, fence: &Fence, subject: &Subject, reason: &str, message: &str) {
        if terms.grant.has_host_events && terms.reach.has(subject.key.namespace()) {
            self.of_host.record_with(subject, true, reason, message, &json!({}), fence);
        }
    }

    /// Comes after [`Events::check`].
    pub fn emit(
        &self,
        fence: &Fence,
        subject: &Subject,
        warning: bool,
        reason: &str,
        message: &str,
        options: EventOptions,
    ) {
        self.of_plugin.record_with(subject, warning, reason, message, &options.extra(), fence);
    }
}

fn is_granted(terms: &Terms, namespace: &str) -> Result<(), Denial> {
    [Verb::Create, Verb::Patch].into_iter().try_for_each(|verb| {
        terms.check(Attempt { verb, group: "", resource: "events", namespace, name: "" })
    })
}
