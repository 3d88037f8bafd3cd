//! Declares admission webhooks.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::admission::{self, Admission};
use crate::{Kind, Manifest, Resource, Result, time, watch::push};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// An admission webhook's name and options. Where one is expected, a `&str` is a name with no options: the webhook
/// then sees creates and updates of its function's kind, and a request is refused if the webhook fails.
#[derive(Debug, Clone)]
#[must_use]
pub struct Webhook {
    json: Value,
    operations: Vec<Operation>,
    /// Kinds, each with a subresource or none.
    targets: Vec<(Kind, String)>,
}

impl Webhook {
    /// Use lower-case letters, digits, `-` and `.`. A defaulting and a validating webhook may share a name.
    pub fn named(name: &str) -> Self {
        let operations = vec![Operation::Create, Operation::Update];
        Self { json: json!({"name": name}), operations, targets: Vec::new() }
    }

    /// For a delete, the function gets the object that is being deleted.
    pub fn operations(self, operations: &[Operation]) -> Self {
        Self { operations: operations.into(), ..self }
    }

    /// Sees requests for this kind and subresource, instead of for the function's kind. An empty subresource is the
    /// object itself. It may be given several times.
    pub fn on(mut self, kind: &Kind, subresource: &str) -> Self {
        self.targets.push((kind.clone(), subresource.into()));
        self
    }

    /// Sees only objects whose labels match, before or after the request. `selector` is a Kubernetes
    /// `LabelSelector`, such as `json!({"matchLabels": {"app": "web"}})`.
    pub fn object_selector(self, selector: Value) -> Self {
        self.with("objectSelector", selector)
    }

    /// Like [`Webhook::object_selector`], for the labels of the object's namespace.
    pub fn namespace_selector(self, selector: Value) -> Self {
        self.with("namespaceSelector", selector)
    }

    /// A request goes ahead if the webhook fails or cannot be reached. A refusal still holds.
    pub fn ignore_failures(self) -> Self {
        self.with("failurePolicy", "Ignore".into())
    }

    /// How long the API server waits: from 1 to 30 seconds, and by default 10.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with("timeoutSeconds", time::seconds(timeout).into())
    }

    fn with(mut self, member: &str, value: Value) -> Self {
        self.json[member] = value;
        self
    }
}

impl From<&str> for Webhook {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}

impl Manifest {
    /// Adds a validating webhook. A request for another version of `T` is converted first.
    ///
    /// | `validate` | The request |
    /// |---|---|
    /// | returns `Ok(())` | goes ahead |
    /// | returns an error of its own | is refused with that message |
    /// | is not called, since the object does not fit `T` | is refused with a message that names the field |
    /// | returns the error of a failed call, or panics | is refused, unless the webhook [ignores failures](Webhook::ignore_failures) |
    pub fn validates<T: Resource>(
        self,
        webhook: impl Into<Webhook>,
        validate: impl Fn(&T, &Admission) -> Result<()> + 'static,
    ) -> Self {
        let kind = self.kind_of::<T>();
        self.add_webhook(webhook.into(), kind, false, move |review| admission::validate(review, &validate))
    }

    /// Adds a mutating webhook, which runs before schemas and validating webhooks are checked. Its patch holds only
    /// what `default` changes, so fields that `T` lacks stay. Errors mean what they do to [`Manifest::validates`].
    ///
    /// Make a field an `Option` to tell whether it was set: one that serde fills in does not count as changed.
    pub fn defaults<T: Resource>(
        self,
        webhook: impl Into<Webhook>,
        default: impl Fn(&mut T, &Admission) -> Result<()> + 'static,
    ) -> Self {
        let kind = self.kind_of::<T>();
        self.add_webhook(webhook.into(), kind, true, move |review| admission::mutate(review, &default))
    }

    fn add_webhook(
        mut self,
        webhook: Webhook,
        kind: Kind,
        mutating: bool,
        answer: impl Fn(&[u8]) -> Result<Vec<u8>> + 'static,
    ) -> Self {
        let Webhook { mut json, operations, mut targets } = webhook;
        let name = json["name"].as_str().unwrap_or_default().to_owned();
        if targets.is_empty() && kind.name().is_empty() {
            return self.refuse(format!(
                "the webhook {name:?} is for Untyped objects: name a kind with Webhook::on"
            ));
        }
        if targets.is_empty() {
            targets.push((kind, String::new()));
        }
        for (kind, subresource) in targets {
            let rule = json!({
                "apiGroups": [kind.group()],
                "apiVersions": [kind.version()],
                "resources": [kind.resource(&subresource)],
                "operations": operations,
            });
            push(&mut json["rules"], rule);
            self.know(kind);
        }
        json["mutating"] = mutating.into();
        push(&mut self.json["webhooks"], json);
        self.handlers.webhooks.push((name, mutating, Box::new(answer)));
        self
    }
}
