//! The calls that write. Each holds only text while it waits, so what it costs the host follows its bytes.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::{
    access::Access,
    bodies::{
        body, check_identity, check_list_edits, check_operations, checked_subresource, collection, complete,
        key,
    },
    preconditions,
};
use crate::{
    capability::arguments::invalid,
    cluster::{Action, Edit, Resource, Save, SaveOptions, Write, hash},
    json::{
        compare::same,
        document::{Json, Nulls},
        schema::{Schema, Shape, without_refused_nulls},
        selector::Selector,
        write::{canonical, quoted, with_metadata},
    },
    model::{CallError, Key, PatchType, rules::Verb},
    sandbox::Reply,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CreateOptions {
    subresource: String,
    name: String,
    field_manager: String,
    field_validation: String,
    dry_run: bool,
    keep_nulls: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct UpdateOptions {
    subresource: String,
    field_manager: String,
    field_validation: String,
    dry_run: bool,
}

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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct DeleteOptions {
    uid: Option<String>,
    resource_version: Option<String>,
    propagation_policy: Option<String>,
    grace_period_seconds: Option<i64>,
    dry_run: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CollectionOptions {
    label_selector: Selector,
    field_selector: String,
    propagation_policy: Option<String>,
    grace_period_seconds: Option<i64>,
    dry_run: bool,
}

impl Access<'_> {
    pub(super) async fn create(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        object: String,
        options: CreateOptions,
    ) -> Result<Reply, CallError> {
        if !options.subresource.is_empty() || !options.name.is_empty() {
            return self.post(resource, namespace, object, options).await;
        }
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
        self.send(
            Write { dry_run: options.dry_run, field_validation: options.field_validation, ..write },
            None,
            None,
        )
        .await
    }

    async fn post(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        object: String,
        options: CreateOptions,
    ) -> Result<Reply, CallError> {
        let CreateOptions { subresource, name, field_manager, field_validation, dry_run, .. } = options;
        if checked_subresource(&subresource)?.is_empty() {
            return Err(invalid("a create takes a `name` only with a `subresource`"));
        }
        let key = key(resource, namespace, &name)?;
        let object = of_any_kind(body(&object)?.root(), &key)?;
        self.check(Verb::Create, resource, &subresource, &key)?;
        let write =
            Write::new(resource, &key, Action::Post { subresource }, object, &self.manager(field_manager));
        self.send(Write { dry_run, field_validation, ..write }, None, None).await
    }

    /// Goes straight to the server, in a preview too, since it changes nothing.
    pub(super) async fn review(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        object: String,
        options: CreateOptions,
    ) -> Result<Reply, CallError> {
        if !options.subresource.is_empty() {
            return Err(invalid("a review has no subresources"));
        }
        let key = collection(resource, namespace)?;
        let object = complete(body(&object)?.root(), resource, &key)?;
        self.check(Verb::Create, resource, "", &key)?;
        self.session.context.terms.stats.api_requests(Verb::Create).inc();
        Ok(Reply::Json(
            self.client.review(&Write::new(resource, &key, Action::Create, object, "")).await?.json().into(),
        ))
    }

    pub(super) async fn update(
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

    pub(super) async fn patch(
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

    pub(super) async fn delete(
        &self,
        resource: &Arc<Resource>,
        key: Key,
        options: DeleteOptions,
    ) -> Result<Reply, CallError> {
        self.check(Verb::Delete, resource, "", &key)?;
        let preconditions = json!({"uid": options.uid, "resourceVersion": options.resource_version});
        let mut body = delete_options(options.propagation_policy, options.grace_period_seconds);
        body["preconditions"] = preconditions;
        let write = Write::new(resource, &key, Action::Delete, body, "");
        self.objects.write(Write { dry_run: options.dry_run, ..write }).await.map(|_| Reply::Nothing)
    }

    pub(super) async fn delete_collection(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        options: CollectionOptions,
    ) -> Result<Reply, CallError> {
        let key = collection(resource, namespace)?;
        self.check(Verb::DeleteCollection, resource, "", &key)?;
        let action =
            Action::DeleteCollection { labels: options.label_selector, fields: options.field_selector };
        let write = Write::new(
            resource,
            &key,
            action,
            delete_options(options.propagation_policy, options.grace_period_seconds),
            "",
        );
        self.objects.write(Write { dry_run: options.dry_run, ..write }).await.map(|_| Reply::Nothing)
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

    async fn send(
        &self,
        write: Write,
        uid: Option<String>,
        version: Option<String>,
    ) -> Result<Reply, CallError> {
        // Either would have the uid and version of the stored object, but not its contents.
        let is_as_stored = !write.dry_run && !write.action.has_own_kind();
        let reply = preconditions::send(self, write, uid, version).await?;
        Ok(Reply::Json(reply.map_or_else(|| "{}".into(), |object| self.hand_out(&object, is_as_stored))))
    }
}

/// The body for a subresource, which has a kind of its own and the object's name.
fn of_any_kind(object: Json, key: &Key) -> Result<String, CallError> {
    check_identity(object, None, key)?;
    Ok(with_metadata(object, &[("name", &quoted(key.name()))]))
}

fn delete_options(
    propagation_policy: Option<String>,
    grace_period_seconds: Option<i64>,
) -> serde_json::Value {
    json!({"propagationPolicy": propagation_policy, "gracePeriodSeconds": grace_period_seconds})
}

/// An empty one counts as absent.
fn metadata_text(object: Json, field: &str) -> Option<String> {
    object.get("metadata").get(field).as_str().filter(|text| !text.is_empty()).map(Into::into)
}
