//! `update`.

use std::sync::Arc;

use serde::Deserialize;

use crate::{
    capability::cluster::{
        access::Access,
        bodies::{body, checked_subresource, complete, metadata_text, of_any_kind},
    },
    cluster::{Action, Resource, Write},
    model::{CallError, Key, rules::Verb},
    sandbox::Reply,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct UpdateOptions {
    subresource: String,
    field_manager: String,
    field_validation: String,
    dry_run: bool,
}

impl Access<'_> {
    pub async fn update(
        &self,
        resource: &Arc<Resource>,
        key: Key,
        object: String,
        options: UpdateOptions,
    ) -> Result<Reply, CallError> {
        let UpdateOptions { subresource, field_manager, field_validation, dry_run } = options;
        let action = Action::Update { subresource };
        let (object, uid, version) = {
            let document = body(&object)?;
            let object = document.root();
            let checked = if action.has_own_kind() {
                of_any_kind(object, &key)
            } else {
                complete(object, resource, &key)
            };
            (checked?, metadata_text(object, "uid"), metadata_text(object, "resourceVersion"))
        };
        self.check(Verb::Update, resource, checked_subresource(action.subresource())?, &key)?;
        let write = Write::new(resource, &key, action, object, &self.manager(field_manager));
        self.send(Write { dry_run, field_validation, ..write }, uid, version).await
    }
}
