//! One log line for each write that is sent: who made it, on what, and which fields. Never a value.

use std::sync::Arc;

use crate::{
    cluster::{Action, Object, Write},
    json::{difference::first_fields, document::Json, path},
    model::{CallError, Key, PatchType},
    util::text::shorten,
};

/// The log target, which is off unless it is asked for.
pub const WRITE_LOG: &str = "pintle::writes";
const MOST_FIELDS: usize = 32;
const PRECONDITIONS: [&str; 6] =
    ["apiVersion", "kind", "metadata.name", "metadata.namespace", "metadata.uid", "metadata.resourceVersion"];
const ENOUGH: usize = MOST_FIELDS + PRECONDITIONS.len() + 1;

pub struct Author {
    pub plugin: String,
    pub controller: Option<String>,
    /// That of the pass. A guard has none.
    pub key: Option<Key>,
    pub revision: Option<String>,
    /// Hides the settings that come from Secrets.
    pub mask: Box<dyn Fn(&str) -> String + Send + Sync>,
}

impl Author {
    pub fn guard(plugin: &str) -> Self {
        Self {
            plugin: plugin.into(),
            controller: None,
            key: None,
            revision: None,
            mask: Box::new(str::to_owned),
        }
    }
}

pub fn is_on() -> bool {
    tracing::enabled!(target: WRITE_LOG, tracing::Level::INFO)
}

/// `before` is the object as it was cached.
pub fn log(
    author: Option<&Author>,
    write: &Write,
    before: Option<&Object>,
    result: &Result<Option<Arc<Object>>, CallError>,
) {
    let stored = result.as_ref().ok().and_then(Option::as_deref).filter(|_| !write.action.has_own_kind());
    let mask = |text: &str| author.map_or_else(|| text.into(), |author| (author.mask)(text));
    let subresource = Some(write.action.subresource()).filter(|name| !name.is_empty());
    tracing::info!(
        target: WRITE_LOG,
        plugin = author.map(|author| &author.plugin),
        controller = author.and_then(|author| author.controller.as_ref()),
        key = author.and_then(|author| author.key.as_ref()).map(tracing::field::display),
        revision = author.and_then(|author| author.revision.as_ref()),
        verb = write.action.verb().as_str(),
        resource = %write.resource,
        subresource,
        object = mask(&stored.map_or(&write.key, |stored| &stored.key).to_string()),
        fields = shorten(&mask(&fields(write, before.zip(stored)).join(", ")), 4096),
        result = result.as_ref().map_or_else(|error| format!("{:?}", error.code), |_| "Done".into()),
        "write"
    );
}

/// Those in the body. An update or an apply sends them all, so there it is those that changed, if that is known.
fn fields(write: &Write, sides: Option<(&Object, &Object)>) -> Vec<String> {
    let mut fields = match (&write.action, sides) {
        (Action::Delete | Action::DeleteCollection { .. }, _) => Vec::new(),
        (Action::Update { .. } | Action::Patch { r#type: PatchType::Apply, .. }, Some((before, after))) => {
            first_fields(before.json(), after.json(), ENOUGH).unwrap_or_else(|error| vec![error.to_string()])
        }
        (Action::Patch { r#type: PatchType::Json, .. }, _) => {
            let patch = write.document();
            let operations = patch.iter().flat_map(|patch| patch.root().items());
            let changes =
                operations.filter(|operation| operation.get("op").as_str().is_some_and(|op| op != "test"));
            let paths = changes.filter_map(|operation| Some(operation.get("path").as_str()?.into_owned()));
            paths.filter(|path| path != "/metadata/resourceVersion").take(ENOUGH).collect()
        }
        _ => {
            let mut fields = Vec::new();
            write.document().iter().for_each(|body| add_leaves(body.root(), "", &mut fields));
            fields
        }
    };
    fields.retain(|field| !PRECONDITIONS.contains(&field.as_str()));
    if fields.len() > MOST_FIELDS {
        fields.splice(MOST_FIELDS.., ["and more".into()]);
    }
    fields
}

fn add_leaves(value: Json, at: &str, leaves: &mut Vec<String>) {
    let members = value.members();
    if members.is_empty() && !at.is_empty() {
        leaves.push(at.into());
    }
    for (name, member) in members {
        if leaves.len() < ENOUGH {
            add_leaves(member, &shorten(&path::join(at, &name), 4096), leaves);
        }
    }
}
