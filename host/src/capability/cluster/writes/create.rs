//! `create`: of an object, on a subresource, or of a review.

use std::sync::Arc;

use serde::Deserialize;

use crate::{
    capability::{
        arguments::invalid,
        cluster::{
            access::Access,
            bodies::{body, checked_subresource, collection, complete, key, metadata_text, of_any_kind},
        },
    },
    cluster::{Action, Resource, Write},
    model::{CallError, Key, rules::Verb},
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

impl Access<'_> {
    pub async fn create(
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
    pub async fn review(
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
}
