//! Reading and writing objects, whatever stands behind it: a server, a cache or a dry run.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Object, Resource};
use crate::{
    json::{
        document::Document,
        path::Path,
        selector::Selector,
        write::{list, quoted, with_metadata},
    },
    model::{CallError, Code, Key, PatchType, rules::Verb},
};

/// A page ends once it has this much JSON, so that it fits a small plugin.
const PAGE_BYTES: usize = 1 << 20;

#[async_trait]
pub trait Objects: Send + Sync {
    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        freshness: Freshness,
    ) -> Result<Arc<Object>, CallError>;

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Page, CallError>;

    /// Always from the server.
    async fn subresource(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        name: &str,
    ) -> Result<Arc<Object>, CallError>;

    /// Returns the stored object, except from a delete that removed it. A subresource, and a dry run on a collection,
    /// return whatever the server does.
    async fn write(&self, write: Write) -> Result<Option<Arc<Object>>, CallError>;

    /// The whole object if it is at hand, as a first guess that costs no request.
    fn peek(&self, _resource: &Resource, _key: &Key) -> Option<Arc<Object>> {
        None
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Freshness {
    pub live: bool,
    pub metadata_only: bool,
}

impl Freshness {
    pub const LIVE: Self = Self { live: true, metadata_only: false };
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Query {
    /// Empty for all.
    pub namespace: String,
    pub labels: Selector,
    pub index: Option<(Path, String)>,
    /// The name of a computed index, and a value. Only a plugin's own cache can answer that.
    pub computed: Option<(String, String)>,
    /// A field selector. Only the server can answer that.
    pub fields: String,
    pub freshness: Freshness,
    /// 0 for the most.
    pub limit: usize,
    pub cursor: Cursor,
}

impl Query {
    pub fn limit(&self) -> usize {
        if self.limit == 0 { 500 } else { self.limit.min(500) }
    }

    pub fn matches(&self, object: &Object) -> bool {
        (self.namespace.is_empty() || self.namespace == object.key.namespace())
            && object.matches(&self.labels)
            && self
                .index
                .as_ref()
                .is_none_or(|(path, value)| path.texts(object.json()).iter().any(|text| text == value))
    }
}

/// Where a list goes on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// The server's token for the page to read.
    pub token: String,
    /// Objects up to this one have been returned.
    pub after: Option<Key>,
    /// How many objects to ask the server for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub length: Option<usize>,
}

#[derive(Default)]
pub struct Page {
    pub items: Vec<Arc<Object>>,
    pub next: Option<Cursor>,
}

impl Page {
    /// The most JSON in a page from a server.
    pub const LARGEST: usize = 32 << 20;

    /// Takes as many of `objects` as fit. If some are left, the next page starts after them, from the same `cursor`.
    pub fn fill(objects: impl Iterator<Item = Arc<Object>>, limit: usize, cursor: &Cursor) -> Self {
        let (mut items, mut bytes) = (Vec::<Arc<Object>>::new(), 0);
        for object in objects {
            if items.len() == limit || bytes >= PAGE_BYTES {
                let after = items.last().map(|last| last.key.clone());
                return Self { items, next: Some(Cursor { after, ..cursor.clone() }) };
            }
            bytes += object.size();
            items.push(object);
        }
        Self { items, next: None }
    }

    pub fn bytes(&self) -> usize {
        self.items.iter().map(|object| object.size()).sum()
    }
}

#[derive(Debug, Clone)]
pub struct Write {
    pub resource: Arc<Resource>,
    /// The name is empty for a create with `generateName`.
    pub key: Key,
    pub action: Action,
    /// JSON. A tree of it could take a hundred times the room.
    pub body: String,
    pub field_manager: String,
    pub dry_run: bool,
    /// The server refuses it unless the object is at this version.
    pub based_on: Option<u64>,
    /// Empty for the server's default.
    pub field_validation: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Create,
    Patch {
        r#type: PatchType,
        subresource: String,
        force: bool,
    },
    Update {
        subresource: String,
    },
    /// A create on a subresource.
    Post {
        subresource: String,
    },
    /// The body is the `DeleteOptions`.
    Delete,
    /// The same, for all that match in the key's namespace.
    DeleteCollection {
        labels: Selector,
        fields: String,
    },
}

impl Action {
    /// Empty for the object itself.
    pub fn subresource(&self) -> &str {
        match self {
            Self::Patch { subresource, .. } | Self::Update { subresource } | Self::Post { subresource } => {
                subresource
            }
            _ => "",
        }
    }

    /// Whether its body and its reply may be of another kind than the object.
    pub fn has_own_kind(&self) -> bool {
        !["", "status"].contains(&self.subresource())
    }

    pub fn verb(&self) -> Verb {
        match self {
            Self::Create | Self::Post { .. } => Verb::Create,
            Self::Patch { .. } => Verb::Patch,
            Self::Update { .. } => Verb::Update,
            Self::Delete => Verb::Delete,
            Self::DeleteCollection { .. } => Verb::DeleteCollection,
        }
    }
    pub fn merge(subresource: &str) -> Self {
        Self::patch(false, subresource)
    }

    pub fn patch(is_json_patch: bool, subresource: &str) -> Self {
        let r#type = if is_json_patch { PatchType::Json } else { PatchType::Merge };
        Self::Patch { r#type, subresource: subresource.into(), force: false }
    }
}

impl Write {
    pub fn new(
        resource: &Arc<Resource>,
        key: &Key,
        action: Action,
        body: impl ToString,
        field_manager: &str,
    ) -> Self {
        Self {
            resource: resource.clone(),
            key: key.clone(),
            action,
            body: body.to_string(),
            field_manager: field_manager.into(),
            dry_run: false,
            based_on: None,
            field_validation: String::new(),
        }
    }

    pub fn document(&self) -> Result<Document<'_>, CallError> {
        Document::parse(&self.body)
            .map_err(|error| Code::Invalid.because(format!("the body is not JSON: {error}")))
    }

    /// Makes the server answer a patch with a conflict unless the object is at `version`.
    pub fn at_version(self, version: &str) -> Result<Self, CallError> {
        Self { based_on: version.parse().ok(), ..self }.with_precondition("resourceVersion", version, "add")
    }

    /// Makes the server refuse a patch to another object of the same name, where it checks that.
    pub fn for_uid(self, uid: &str) -> Result<Self, CallError> {
        self.with_precondition("uid", uid, "test")
    }

    fn with_precondition(self, field: &str, value: &str, op: &str) -> Result<Self, CallError> {
        let document = self.document()?;
        let patch = document.root();
        let body = if patch.is_list() {
            let own = json!({"op": op, "path": format!("/metadata/{field}"), "value": value}).to_string();
            // A test comes before any change, and a change after the plugin's own.
            let [first, last] = if op == "test" { [&*own, ""] } else { ["", &*own] };
            list([first].into_iter().chain(patch.items().map(|operation| operation.text())).chain([last]))
        } else {
            with_metadata(patch, &[(field, &quoted(value))])
        };
        Ok(Self { body, ..self })
    }
}
