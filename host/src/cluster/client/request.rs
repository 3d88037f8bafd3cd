//! The HTTP request that makes a write.

use http::Method;

use crate::{
    cluster::{Action, Request, Write},
    json::write::with,
    model::{CallError, PatchType},
};

pub fn of(write: &Write) -> Result<Request, CallError> {
    let Write { resource, key, action, .. } = write;
    let path = resource.path(key.namespace(), key.name(), action.subresource());
    let request = match action {
        Action::Create => Request::new(Method::POST, resource.path(key.namespace(), "", "")),
        Action::Post { .. } => Request::new(Method::POST, path).only_once(),
        Action::Update { .. } => Request::new(Method::PUT, path),
        Action::Patch { r#type, force, .. } => Request::new(Method::PATCH, path)
            .param("force", if *force { "true" } else { "" })
            .content_type(match r#type {
                PatchType::Merge => "application/merge-patch+json",
                PatchType::Json => "application/json-patch+json",
                PatchType::Apply => "application/apply-patch+yaml",
                PatchType::Strategic => "application/strategic-merge-patch+json",
            }),
        Action::Delete => return delete(write, path),
        Action::DeleteCollection { labels, fields } => {
            return Ok(delete(write, path)?
                .param("labelSelector", &labels.to_string())
                .param("fieldSelector", fields));
        }
    };
    Ok(request
        .param("fieldManager", &write.field_manager)
        .param("fieldValidation", &write.field_validation)
        .param("dryRun", if write.dry_run { "All" } else { "" })
        .json(&write.body))
}

/// With a body, the server reads a delete's options from there alone.
fn delete(write: &Write, path: String) -> Result<Request, CallError> {
    let options =
        with(write.document()?.root(), &[("dryRun", if write.dry_run { r#"["All"]"# } else { "" })]);
    Ok(Request::new(Method::DELETE, path).json(options))
}
