//! The calls that write. Each holds only text while it waits, so what it costs the host follows its bytes.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::{
    access::Access,
    bodies::{body, check_identity, check_list_edits, check_operations, complete, key},
    preconditions,
};
use crate::{
    capability::arguments::invalid,
    cluster::{Action, Edit, Object, Resource, Save, SaveOptions, Write, hash},
    json::{
        compare::same,
        document::{Json, Nulls},
        schema::{Schema, Shape, without_refused_nulls},
        write::{canonical, quoted, with_metadata},
    },
    model::{CallError, Key, PatchType, names, rules::Verb},
    sandbox::Reply,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CreateOptions {
    field_manager: String,
    keep_nulls: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PatchOptions {
    subresource: String,
    field_manager: String,
    force: bool,
    keep_nulls: bool,
    uid: Option<String>,
    resource_version: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct DeleteOptions {
    uid: Option<String>,
    resource_version: Option<String>,
    propagation_policy: Option<String>,
}

impl Access<'_> {
    pub(super) async fn create(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        object: String,
        options: CreateOptions,
    ) -> Result<Reply, CallError> {
        let (key, mut object) = {
            let document = body(&object)?;
            let text = |field| metadata_text(document.root(), field);
            let key = match (text("name"), text("generateName")) {
                (None, Some(prefix)) => Key::new(key(resource, namespace, &prefix)?.namespace(), ""),
                (name, _) => key(resource, namespace, &name.unwrap_or_default())?,
            };
            complete(document.root(), resource, &key).map(|object| (key, object))?
        };
        self.check(Verb::Create, resource, "", &key)?;
        if options.keep_nulls {
            object = self.with_allowed_nulls(resource, &object).await?;
        }
        let write = Write::new(resource, &key, Action::Create, object, &self.manager(options.field_manager));
        self.objects.write(write).await.map(|object| self.stored(object))
    }

    pub(super) async fn patch(
        &self,
        resource: &Arc<Resource>,
        key: Key,
        r#type: PatchType,
        patch: String,
        options: PatchOptions,
    ) -> Result<Reply, CallError> {
        let PatchOptions { subresource, field_manager, force, keep_nulls, uid, resource_version } = options;
        if !subresource.is_empty() {
            names::check_subresource(&subresource).map_err(invalid)?;
        }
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
        preconditions::patch(self, write, uid, version).await.map(|object| self.stored(object))
    }

    pub(super) async fn delete(
        &self,
        resource: &Arc<Resource>,
        key: Key,
        options: DeleteOptions,
    ) -> Result<Reply, CallError> {
        self.check(Verb::Delete, resource, "", &key)?;
        let preconditions = json!({"uid": options.uid, "resourceVersion": options.resource_version});
        let body = json!({"preconditions": preconditions, "propagationPolicy": options.propagation_policy});
        self.objects.write(Write::new(resource, &key, Action::Delete, body, "")).await.map(|_| Reply::Nothing)
    }

    /// Replies with the `before` for a later save: `after`, at the new version if no one else has written meanwhile.
    pub(super) async fn save(
        &self,
        resource: &Arc<Resource>,
        before: String,
        after: String,
        mut options: SaveOptions,
    ) -> Result<Reply, CallError> {
        let seen = &self.session.usage.seen;
        let (key, edit, original) = {
            let documents = (body(&before)?, body(&after)?);
            let (before, after) = (documents.0.root(), documents.1.root());
            let (Some(uid), Some(version)) =
                (metadata_text(before, "uid"), metadata_text(before, "resourceVersion"))
            else {
                return Err(invalid(
                    "only an object that was read can be saved: its type must keep metadata.uid and resourceVersion",
                ));
            };
            let [namespace, name] =
                ["namespace", "name"].map(|field| metadata_text(before, field).unwrap_or_default());
            let key = key(resource, &namespace, &name)?;
            check_identity(before, Some(resource), &key)?;
            check_identity(after, Some(resource), &key)?;
            let [old, new] = [before, after].map(|view| view.get("metadata"));
            if ["uid", "name", "namespace"]
                .iter()
                .any(|field| !same(old.get(field), new.get(field), Nulls::Absent))
            {
                return Err(invalid("a save cannot change an object's name, namespace or uid"));
            }
            check_list_edits(before, after)?;
            let nulls = if options.keep_nulls { Nulls::Kept } else { Nulls::Absent };
            (key, Edit::between(resource, before, after, nulls), seen.lock().take(hash(&*uid), &version))
        };
        self.check(Verb::Get, resource, "", &key)?;
        edit.subresources()
            .try_for_each(|subresource| self.check(Verb::Patch, resource, subresource, &key))?;
        if edit.changes_owners {
            preconditions::check_may_change_owners(self, resource, &key)?;
        }
        options.field_manager = self.manager(options.field_manager);
        let (objects, schemas) = (&*self.objects, &self.client.schemas);
        let saved = Save { objects, schemas, resource, key: &key, options: &options, edit: &edit, original }
            .run()
            .await?;
        saved.stored.iter().filter(|_| saved.is_current()).for_each(|stored| seen.lock().add(stored));
        Ok(Reply::Json(with_metadata(body(&after)?.root(), &[("resourceVersion", &quoted(&saved.version))])))
    }

    async fn with_allowed_nulls(&self, resource: &Resource, object: &str) -> Result<String, CallError> {
        let schema = self.client.schemas.get(&resource.kind).await;
        Ok(without_refused_nulls(
            body(object)?.root(),
            schema.as_deref().map_or(Shape::unknown(), Schema::root),
        ))
    }

    fn manager(&self, named: String) -> String {
        if named.is_empty() { self.session.context.terms.field_manager() } else { named }
    }

    fn stored(&self, object: Option<Arc<Object>>) -> Reply {
        Reply::Json(object.map_or_else(|| "{}".into(), |object| self.hand_out(&object, true)))
    }
}

/// An empty one counts as absent.
fn metadata_text(object: Json, field: &str) -> Option<String> {
    object.get("metadata").get(field).as_str().filter(|text| !text.is_empty()).map(Into::into)
}
