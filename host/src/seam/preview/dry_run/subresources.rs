//! Subresources that have kinds of their own. Only the server knows how one maps to its object, so each is shown as
//! an object of its own.

use std::sync::Arc;

use super::DryRun;
use crate::{
    cluster::{Action, Object, Resource, Write},
    json::path,
    model::{CallError, Code, Key, Kind, rules::Verb},
    seam::preview::overlay::Edit,
};

/// An aggregated API may ignore `dryRun` on a subresource of its own.
const KNOWN: [&str; 8] =
    ["approval", "binding", "ephemeralcontainers", "eviction", "finalize", "resize", "scale", "token"];

impl DryRun<'_> {
    pub(super) async fn read_subresource(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        name: &str,
    ) -> Result<Arc<Object>, CallError> {
        let is_stored = self.is_stored(resource, key)?;
        let kind = if name == "status" { resource.kind.clone() } else { part_kind(resource, name) };
        match self.edit_of(kind, key).and_then(|edit| edit.current) {
            Some(written) => Ok(written),
            None if is_stored => self.real.subresource(resource, key, name).await,
            None => Err(Code::Other.because(format!(
                "a preview cannot read {resource}/{name} of {key}, which this pass would have created"
            ))),
        }
    }

    pub(super) async fn write_subresource(&self, write: &Write) -> Result<Option<Arc<Object>>, CallError> {
        let Write { resource, key, action, .. } = write;
        let (name, kind) = (action.subresource(), part_kind(resource, action.subresource()));
        let as_sent = || Object::parse(&write.body, &kind, false).map(|object| Some(Arc::new(object)));
        let is_tried =
            self.is_stored(resource, key)? && (action.verb() == Verb::Patch || KNOWN.contains(&name));
        let reply = if is_tried { self.try_out(write).await? } else { as_sent()? };
        if let Some(token) =
            reply.as_ref().and_then(|reply| path::text_member(path::member(reply.json(), "status")?, "token"))
        {
            self.overlay.mask.lock().learn_text(&token);
        }
        let unread = Edit { original: None, current: None, existed: true };
        match action {
            Action::Post { .. } if name == "eviction" => {
                let edit = Edit { current: None, ..self.edit(resource, key).unwrap_or(unread) };
                self.record(write, resource.kind.clone(), key, edit);
            }
            Action::Post { .. } => {
                self.record(write, kind.clone(), key, Edit { current: as_sent()?, existed: false, ..unread });
            }
            _ => {
                let original = match self.edit_of(kind.clone(), key) {
                    Some(earlier) => earlier.original,
                    None if is_tried => self.real.subresource(resource, key, name).await.ok(),
                    None => None,
                };
                self.record(write, kind, key, Edit { original, current: reply.clone(), ..unread });
            }
        }
        Ok(reply)
    }

    /// Whether the server has the object that the pass knows by this key. Fails if the pass has deleted it.
    fn is_stored(&self, resource: &Resource, key: &Key) -> Result<bool, CallError> {
        match self.edit(resource, key) {
            Some(Edit { current: None, .. }) => Err(resource.not_found(key.name())),
            edit => Ok(edit.is_none_or(|edit| !edit.is_new())),
        }
    }
}

fn part_kind(resource: &Resource, subresource: &str) -> Kind {
    Kind::new(&resource.kind.api_version, &format!("{}/{subresource}", resource.kind.kind))
}
