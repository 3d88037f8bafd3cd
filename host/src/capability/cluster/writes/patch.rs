//! `patch`, of every type.

use std::sync::Arc;

use serde::Deserialize;

use crate::{
    capability::{
        arguments::invalid,
        cluster::{
            access::Access,
            bodies::{body, check_identity, check_operations, checked_subresource, complete, metadata_text},
        },
    },
    cluster::{Action, Resource, Write},
    json::{document::Nulls, write::canonical},
    model::{CallError, Key, PatchType, rules::Verb},
    sandbox::Reply,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PatchOptions {
    subresource: String,
    field_manager: String,
    field_validation: String,
    dry_run: bool,
    strategic: bool,
    force: bool,
    keep_nulls: bool,
    uid: Option<String>,
    resource_version: Option<String>,
}

impl Access<'_> {
    pub async fn patch(
        &self,
        resource: &Arc<Resource>,
        key: Key,
        r#type: PatchType,
        patch: String,
        options: PatchOptions,
    ) -> Result<Reply, CallError> {
        let PatchOptions {
            subresource,
            field_manager,
            field_validation,
            dry_run,
            strategic,
            force,
            keep_nulls,
            uid,
            resource_version,
        } = options;
        checked_subresource(&subresource)?;
        let r#type = match (r#type, strategic) {
            (PatchType::Merge, true) => PatchType::Strategic,
            (_, true) => return Err(invalid("only a merge patch can be strategic")),
            (r#type, false) => r#type,
        };
        // Other subresources have kinds of their own.
        let same_kind = ["", "status"].contains(&&*subresource);
        let (mut patch, uid, version) = {
            let document = body(&patch)?;
            let patch = document.root();
            let as_it_is = |()| canonical(patch, Nulls::Kept);
            let checked = match r#type {
                PatchType::Json => check_operations(patch).map(as_it_is),
                PatchType::Apply if same_kind => complete(patch, resource, &key),
                _ => check_identity(patch, same_kind.then_some(resource), &key).map(as_it_is),
            };
            let [uid, version] =
                [(uid, "uid"), (resource_version, "resourceVersion")].map(|(given, field)| {
                    given.or_else(|| metadata_text(patch, field)).filter(|text| !text.is_empty())
                });
            (checked?, uid, version)
        };
        if r#type != PatchType::Apply && (force || keep_nulls) {
            return Err(invalid(if force {
                "only an apply can be forced"
            } else {
                "only an apply takes keepNulls"
            }));
        }
        self.check(Verb::Patch, resource, &subresource, &key)?;
        if r#type == PatchType::Apply && subresource.is_empty() && uid.is_none() {
            self.check(Verb::Create, resource, "", &key)?;
        }
        if keep_nulls && same_kind {
            patch = self.with_allowed_nulls(resource, &patch).await?;
        }
        let action = Action::Patch { r#type, subresource, force };
        let write = Write::new(resource, &key, action, patch, &self.manager(field_manager));
        self.send(Write { dry_run, field_validation, ..write }, uid, version).await
    }
}
