//! One page of a live list. Each is sized by the last, since nothing says beforehand how large the objects are.

use std::sync::Arc;

use crate::{
    cluster::{
        Api, Cursor, Object, Page, Query, Request, Resource,
        api::{
            TIMEOUT,
            listing::{Listed, shortened},
            resend_while_throttled,
        },
        members::Members,
    },
    model::CallError,
};

const FIRST_PAGE: usize = 32;
const PAGE_BYTES: usize = 2 << 20;

pub async fn read(api: &Api, resource: &Resource, query: &Query) -> Result<Page, CallError> {
    let Cursor { token, after, length } = &query.cursor;
    let mut length = length.unwrap_or(FIRST_PAGE).clamp(1, query.limit());
    loop {
        // An index may look beyond metadata, so the server cannot be asked to drop the rest.
        let request = Request::get(resource.path(&query.namespace, "", ""))
            .param("labelSelector", &query.labels.to_string())
            .param("fieldSelector", &query.fields)
            .param("limit", &length.to_string())
            .param("continue", token)
            .metadata_only(query.freshness.metadata_only && query.index.is_none(), true);
        let fetch = || async {
            let mut objects = Vec::new();
            let take = |item: Members| {
                let object = Object::of(item, &resource.kind, false);
                let is_new = after.as_ref().is_none_or(|after| object.key > *after);
                objects.extend((is_new && query.matches(&object)).then_some(object));
            };
            let listed = api.list_once(request.clone(), Page::LARGEST, take).await?;
            Ok((listed, objects))
        };
        match resend_while_throttled(TIMEOUT, fetch).await? {
            (Listed::TooLarge { items }, _) => length = shortened(length, items)?,
            (Listed::Page { metadata, bytes }, objects) => {
                let project = |object: Object| match query.freshness.metadata_only {
                    true => Object::parse(object.json(), &resource.kind, true).map(Arc::new),
                    false => Ok(Arc::new(object)),
                };
                // A page that is read again may be shorter, and end before what has been returned.
                let is_behind = objects.is_empty();
                let length = Some(length * PAGE_BYTES / bytes.max(1));
                let token = Some(metadata.r#continue).filter(|token| !token.is_empty());
                return Ok(Page {
                    items: objects.into_iter().map(project).collect::<Result<_, _>>()?,
                    next: token.map(|token| Cursor {
                        token,
                        after: after.clone().filter(|_| is_behind),
                        length,
                    }),
                });
            }
        }
    }
}
