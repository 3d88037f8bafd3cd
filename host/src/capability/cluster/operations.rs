//! The calls. Each is validated and checked against the grant before any cache is read or any request about its
//! objects is made.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Session,
    access::Access,
    bodies::{checked_subresource, key},
    remote,
};
use crate::{
    capability::arguments::{invalid, options},
    cluster::{Cursor, Freshness, Object, Page, Query, Resource, events::Subject},
    json::{path::Path, selector::Selector},
    model::{CallError, Code, Key, Kind, names, rules::Verb},
    sandbox::{ClusterCall, Operation, Reply},
};

impl<'a> Session<'a> {
    /// An object that the plugin may `get`, for an Event. Without a uid it is read, and `None` if it is absent.
    pub async fn subject(
        self,
        kind: &Kind,
        namespace: &str,
        name: &str,
        uid: Option<String>,
    ) -> Result<(Key, Option<Subject>), CallError> {
        let access = Access::local(self);
        let resource = access
            .resolve(kind)
            .await?
            .ok_or_else(|| invalid(format!("the cluster does not serve {kind}")))?;
        let key = key(&resource, namespace, name)?;
        access.check(Verb::Get, &resource, "", &key)?;
        let subject = match uid {
            Some(uid) => Some(Subject { kind: kind.clone(), key: key.clone(), uid }),
            None => {
                let read =
                    access.objects.get(&resource, &key, Freshness { live: false, metadata_only: true }).await;
                CallError::optional(read)?.map(|object| Subject::of(kind, &object))
            }
        };
        Ok((key, subject))
    }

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
    subresource: String,
    live: bool,
    metadata_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ListOptions {
    live: bool,
    metadata_only: bool,
    label_selector: Selector,
    field_selector: String,
    index: Option<IndexOption>,
    limit: usize,
    r#continue: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IndexOption {
    path: Option<Path>,
    name: Option<String>,
    value: String,
}

/// The `continue` token. It comes back from the plugin, so it only picks among granted namespaces.
#[derive(Default, Serialize, Deserialize)]
struct Bookmark {
    /// The first that is not done. Not a position, since namespaces come and go between pages.
    namespace: String,
    cursor: Cursor,
}

impl Access<'_> {
    pub async fn perform(&self, call: ClusterCall) -> Result<Reply, CallError> {
        if !call.is_read() {
            self.session.context.require_pass()?;
        }
        let ClusterCall { kind, operation, options: given, remote } = call;
        if operation == Operation::Discover {
            return Box::pin(self.discover(&kind, options(&given)?)).await;
        }
        let Some(resource) = self.resolve(&kind).await? else {
            let optional = |view: &super::View| view.declared.optional && view.declared.kind() == kind;
            let reads_as_empty = remote.is_none() && self.session.cluster.views.iter().any(optional);
            let unserved = format!("the cluster does not serve {kind}");
            return match operation {
                Operation::Get { .. } | Operation::Delete { .. } if reads_as_empty => {
                    Err(Code::NotFound.because(unserved))
                }
                Operation::DeleteCollection { .. } if reads_as_empty => Ok(Reply::Nothing),
                Operation::List { .. } if reads_as_empty => Ok(Reply::Page { items: Vec::new(), next: None }),
                _ => Err(invalid(unserved)),
            };
        };
        let resource = &resource;
        match operation {
            Operation::Get { namespace, name } => {
                let GetOptions { subresource, live, metadata_only } = options(&given)?;
                let key = key(resource, &namespace, &name)?;
                self.check(Verb::Get, resource, checked_subresource(&subresource)?, &key)?;
                if !subresource.is_empty() {
                    let part = self.objects.subresource(resource, &key, &subresource).await?;
                    return Ok(Reply::Json(self.hand_out(&part, false)));
                }
                let object = self.objects.get(resource, &key, Freshness { live, metadata_only }).await?;
                Ok(Reply::Json(self.hand_out(&object, !metadata_only)))
            }
            // Boxed, so that a get does not pay for moving their large futures about.
            Operation::List { namespace } => {
                Box::pin(self.list(resource, &namespace, options(&given)?)).await
            }
            Operation::Create { namespace, object } if kind.is_review() => {
                Box::pin(self.review(resource, &namespace, object, options(&given)?)).await
            }
            Operation::Create { namespace, object } => {
                Box::pin(self.create(resource, &namespace, object, options(&given)?)).await
            }
            Operation::Patch { namespace, name, r#type, patch } => {
                let key = key(resource, &namespace, &name)?;
                Box::pin(self.patch(resource, key, r#type, patch, options(&given)?)).await
            }
            Operation::Delete { namespace, name } => {
                Box::pin(self.delete(resource, key(resource, &namespace, &name)?, options(&given)?)).await
            }
            Operation::Update { namespace, name, object } => {
                Box::pin(self.update(resource, key(resource, &namespace, &name)?, object, options(&given)?))
                    .await
            }
            Operation::DeleteCollection { namespace } => {
                Box::pin(self.delete_collection(resource, &namespace, options(&given)?)).await
            }
            Operation::Discover => unreachable!("it needs no resource"),
            Operation::Save { before, after } => {
                Box::pin(self.save(resource, before, after, options(&given)?)).await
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
        let spans = namespace.is_empty();
        let scopes = if spans { self.all_scopes(resource)? } else { vec![namespace.into()] };
        let bookmark = options.r#continue.as_deref().map(serde_json::from_str).transpose();
        let Bookmark { namespace: next, cursor } =
            bookmark.map_err(|_| invalid("that is not a continue token"))?.unwrap_or_default();
        let mut scope = scopes.partition_point(|done| *done < next);
        let cursor = if scopes.get(scope) == Some(&next) { cursor } else { Cursor::default() };
        let live = options.live || !options.field_selector.is_empty();
        let (index, computed) = match options.index {
            None => (None, None),
            Some(IndexOption { path: Some(path), name: None, value }) => (Some((path, value)), None),
            Some(IndexOption { path: None, name: Some(name), value }) if !live && !self.is_remote => {
                (None, Some((name, value)))
            }
            Some(IndexOption { path: None, name: Some(_), .. }) => {
                return Err(invalid("a computed index is in the cache, so a live list cannot use it"));
            }
            Some(_) => return Err(invalid("an index has either a `path` or a `name`")),
        };
        let mut query = Query {
            namespace: String::new(),
            labels: options.label_selector,
            fields: options.field_selector,
            index,
            computed,
            freshness: Freshness { live, metadata_only: options.metadata_only },
            limit: options.limit,
            cursor,
        };
        let mut items = Vec::new();
        while let Some(namespace) = scopes.get(scope).filter(|_| items.is_empty()) {
            query.namespace.clone_from(namespace);
            let page = self.objects.list(resource, &query).await;
            let has_left = !self.is_remote && !self.session.context.terms.reach.has(namespace) && spans;
            let page = if has_left { Page::default() } else { page? };
            items.extend(page.items.iter().map(|object| self.hand_out(object, !options.metadata_only)));
            scope += usize::from(page.next.is_none());
            query.cursor = page.next.unwrap_or_default();
        }
        let next = scopes
            .get(scope)
            .map(|next| json!(Bookmark { namespace: next.clone(), cursor: query.cursor }).to_string());
        Ok(Reply::Page { items, next })
    }

    /// For the plugin, which may go on to save it.
    pub(super) fn hand_out(&self, object: &Arc<Object>, is_whole: bool) -> String {
        if is_whole {
            self.session.usage.seen.lock().add(object);
        }
        object.json().into()
    }
}
