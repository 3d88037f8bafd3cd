//! The calls. Each is validated and checked against the grant before any cache is read or any request about its
//! objects is made.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Session,
    access::Access,
    bodies::{body, check_identity, check_list_edits, check_operations, complete, key},
    preconditions, remote, sides,
};
use crate::{
    capability::arguments::{invalid, options},
    cluster::{Action, Cursor, Freshness, Object, Query, Resource, SaveOptions, Write, save},
    json::{diff::same, path::Path, selector::Selector},
    model::{CallError, Code, Key, PatchType, names, rules::Verb},
    sandbox::{ClusterCall, Operation, Reply},
};

impl<'a> Session<'a> {
    /// The cluster that a call is for.
    pub async fn open(self, call: &ClusterCall) -> Result<Access<'a>, CallError> {
        match &call.remote {
            None => Ok(Access::local(self)),
            Some(kubeconfig) => Ok(Access::remote(self, &Box::pin(remote::open(self, kubeconfig)).await?)),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct GetOptions {
    live: bool,
    metadata_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ListOptions {
    live: bool,
    metadata_only: bool,
    label_selector: Selector,
    index: Option<IndexOption>,
    limit: usize,
    r#continue: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IndexOption {
    path: Path,
    value: String,
}

/// The `continue` token. It comes back from the plugin, so it only picks among granted namespaces.
#[derive(Default, Serialize, Deserialize)]
struct Bookmark {
    scope: usize,
    cursor: Cursor,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct CreateOptions {
    field_manager: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct PatchOptions {
    subresource: String,
    field_manager: String,
    force: bool,
    uid: Option<String>,
    resource_version: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct DeleteOptions {
    uid: Option<String>,
    resource_version: Option<String>,
    propagation_policy: Option<String>,
}

impl Access<'_> {
    pub async fn perform(&self, call: ClusterCall) -> Result<Reply, CallError> {
        let ClusterCall { kind, operation, options: given, remote } = call;
        if !matches!(operation, Operation::Get { .. } | Operation::List { .. }) {
            self.session.context.require_pass()?;
        }
        let Some(resource) = self.resolve(&kind).await? else {
            let optional = |view: &super::View| view.declared.optional && view.declared.kind() == kind;
            let reads_as_empty = remote.is_none() && self.session.cluster.views.iter().any(optional);
            let unserved = format!("the cluster does not serve {kind}");
            return match operation {
                Operation::Get { .. } | Operation::Delete { .. } if reads_as_empty => {
                    Err(Code::NotFound.because(unserved))
                }
                Operation::List { .. } if reads_as_empty => Ok(Reply::Page { items: Vec::new(), next: None }),
                _ => Err(invalid(unserved)),
            };
        };
        let resource = &resource;
        match operation {
            Operation::Get { namespace, name } => {
                let GetOptions { live, metadata_only } = options(&given)?;
                let key = key(resource, &namespace, &name)?;
                self.check(Verb::Get, resource, "", &key)?;
                Ok(Reply::Json(
                    self.objects.get(resource, &key, Freshness { live, metadata_only }).await?.json().into(),
                ))
            }
            // Boxed, so that a get does not pay for moving their large futures about.
            Operation::List { namespace } => {
                Box::pin(self.list(resource, &namespace, options(&given)?)).await
            }
            Operation::Create { namespace, object } => {
                Box::pin(self.create(resource, &namespace, body(&object)?, options(&given)?)).await
            }
            Operation::Patch { namespace, name, r#type, patch } => {
                let key = key(resource, &namespace, &name)?;
                Box::pin(self.patch(resource, key, r#type, body(&patch)?, options(&given)?)).await
            }
            Operation::Delete { namespace, name } => {
                Box::pin(self.delete(resource, key(resource, &namespace, &name)?, options(&given)?)).await
            }
            Operation::Save { before, after } => {
                let (before, after, untouched) = sides::parse(&before, &after)?;
                let saved = Box::pin(self.save(resource, before, after, options(&given)?)).await?;
                Ok(Reply::Json(untouched.joined_to(&saved)))
            }
        }
    }

    async fn list(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        options: ListOptions,
    ) -> Result<Reply, CallError> {
        let namespace = if resource.namespaced { namespace } else { "" };
        if !namespace.is_empty() {
            names::check_namespace(namespace).map_err(invalid)?;
        }
        self.check(Verb::List, resource, "", &Key::new(namespace, ""))?;
        let scopes = if namespace.is_empty() { self.all_scopes(resource)? } else { vec![namespace.into()] };
        let bookmark = options.r#continue.as_deref().map(serde_json::from_str).transpose();
        let Bookmark { mut scope, cursor } =
            bookmark.map_err(|_| invalid("that is not a continue token"))?.unwrap_or_default();
        let mut query = Query {
            namespace: String::new(),
            labels: options.label_selector,
            index: options.index.map(|index| (index.path, index.value)),
            freshness: Freshness { live: options.live, metadata_only: options.metadata_only },
            limit: options.limit,
            cursor,
        };
        let mut items = Vec::new();
        while let Some(namespace) = scopes.get(scope).filter(|_| items.is_empty()) {
            query.namespace.clone_from(namespace);
            let page = self.objects.list(resource, &query).await?;
            items.extend(page.items.iter().map(|object| object.json().to_owned()));
            scope += usize::from(page.next.is_none());
            query.cursor = page.next.unwrap_or_default();
        }
        let next =
            (scope < scopes.len()).then(|| json!(Bookmark { scope, cursor: query.cursor }).to_string());
        Ok(Reply::Page { items, next })
    }

    async fn create(
        &self,
        resource: &Arc<Resource>,
        namespace: &str,
        mut object: Value,
        options: CreateOptions,
    ) -> Result<Reply, CallError> {
        let text = |field: &str| object["metadata"][field].as_str().filter(|text| !text.is_empty());
        let key = match (text("name"), text("generateName")) {
            (None, Some(prefix)) => {
                key(resource, namespace, prefix).map(|key| Key::new(key.namespace(), ""))?
            }
            (name, _) => key(resource, namespace, name.unwrap_or_default())?,
        };
        complete(&mut object, resource, &key)?;
        self.check(Verb::Create, resource, "", &key)?;
        let write = Write::new(resource, &key, Action::Create, object, &self.manager(options.field_manager));
        self.objects.write(write).await.map(stored)
    }

    async fn patch(
        &self,
        resource: &Arc<Resource>,
        key: Key,
        r#type: PatchType,
        mut patch: Value,
        options: PatchOptions,
    ) -> Result<Reply, CallError> {
        let PatchOptions { subresource, field_manager, force, uid, resource_version } = options;
        if !subresource.is_empty() {
            names::check_subresource(&subresource).map_err(invalid)?;
        }
        // Other subresources have kinds of their own.
        let same_kind = ["", "status"].contains(&&*subresource);
        match r#type {
            PatchType::Json => check_operations(&patch)?,
            PatchType::Apply if same_kind => complete(&mut patch, resource, &key)?,
            _ => check_identity(&patch, same_kind.then_some(resource), &key)?,
        }
        if force && r#type != PatchType::Apply {
            return Err(invalid("only an apply can be forced"));
        }
        self.check(Verb::Patch, resource, &subresource, &key)?;
        let uid =
            uid.or_else(|| patch["metadata"]["uid"].as_str().map(Into::into)).filter(|uid| !uid.is_empty());
        if r#type == PatchType::Apply && subresource.is_empty() && uid.is_none() {
            self.check(Verb::Create, resource, "", &key)?;
        }
        let write = Write::new(
            resource,
            &key,
            Action::Patch { r#type, subresource, force },
            patch,
            &self.manager(field_manager),
        );
        preconditions::patch(self, write, uid, resource_version).await.map(stored)
    }

    async fn delete(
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

    async fn save(
        &self,
        resource: &Arc<Resource>,
        before: Value,
        after: Value,
        mut options: SaveOptions,
    ) -> Result<Value, CallError> {
        let field = |name: &str| before["metadata"][name].as_str().unwrap_or_default();
        if field("uid").is_empty() || field("resourceVersion").is_empty() {
            return Err(invalid(
                "only an object that was read can be saved: its type must keep metadata.uid and resourceVersion",
            ));
        }
        let key = key(resource, field("namespace"), field("name"))?;
        check_identity(&before, Some(resource), &key)?;
        check_identity(&after, Some(resource), &key)?;
        if ["uid", "name", "namespace"]
            .iter()
            .any(|field| before["metadata"][field] != after["metadata"][field])
        {
            return Err(invalid("a save cannot change an object's name, namespace or uid"));
        }
        check_list_edits(&before, &after)?;
        self.check(Verb::Get, resource, "", &key)?;
        let members =
            before.as_object().into_iter().chain(after.as_object()).flat_map(|members| members.keys());
        for member in members.filter(|member| !same(&before[member], &after[member])) {
            self.check(
                Verb::Patch,
                resource,
                if member == "status" && resource.has_status { "status" } else { "" },
                &key,
            )?;
        }
        if preconditions::owners_differ(&before, &after) {
            preconditions::check_may_change_owners(self, resource, &key)?;
        }
        options.field_manager = self.manager(options.field_manager);
        save(&*self.objects, resource, &key, &before, after, &options).await
    }

    fn manager(&self, named: String) -> String {
        if named.is_empty() { self.session.context.terms.field_manager() } else { named }
    }
}

fn stored(object: Option<Arc<Object>>) -> Reply {
    Reply::Json(object.map_or_else(|| "{}".into(), |object| object.json().into()))
}
