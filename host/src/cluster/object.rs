//! An object as the cache holds it: compact JSON, and the little that routing needs.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
    sync::{Arc, OnceLock},
};

use serde::Deserialize;
use serde_json::Value;

use super::{Resource, dictionary::Dictionary, error::unreadable, members::Members};
use crate::{
    json::{
        document::{DEEPEST, Document},
        path::{self, Text},
        selector::Selector,
        write::object,
    },
    model::{CallError, FieldError, Key, Kind},
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct Object {
    pub key: Key,
    /// A hash of the uid, which the server makes at random.
    pub uid: u64,
    /// The resourceVersion. 0 if it is not a number, and so cannot be compared.
    pub version: u64,
    pub generation: i64,
    /// Empty until it is first needed, if the object is `packed`.
    json: OnceLock<Box<str>>,
    packed: Option<(Arc<[u8]>, Arc<Dictionary>)>,
    outline: Outline,
}

/// Where things are in an object's JSON.
#[derive(Clone)]
struct Outline {
    size: u32,
    metadata: Range<u32>,
    labels: Range<u32>,
}

/// An object as a large cache holds it, without the key and the dictionary, which the cache has.
pub struct Packed {
    pub uid: u64,
    pub version: u64,
    generation: i64,
    bytes: Arc<[u8]>,
    outline: Outline,
}

impl Packed {
    pub fn new(object: &Object, dictionary: &Dictionary) -> Self {
        let Object { uid, version, generation, .. } = *object;
        Self {
            uid,
            version,
            generation,
            bytes: dictionary.pack(object.json()).into(),
            outline: object.outline.clone(),
        }
    }

    /// Cheap, since its JSON is unpacked only if it is read.
    pub fn object(&self, key: &Key, dictionary: &Arc<Dictionary>) -> Object {
        let Self { uid, version, generation, .. } = *self;
        let (packed, outline) = (Some((self.bytes.clone(), dictionary.clone())), self.outline.clone());
        Object { key: key.clone(), uid, version, generation, json: OnceLock::new(), packed, outline }
    }
}

impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {}", self.key, self.version)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Metadata<'a> {
    pub uid: Text<'a>,
    pub resource_version: Text<'a>,
    pub creation_timestamp: Option<Text<'a>>,
    pub deletion_timestamp: Option<Text<'a>>,
    deletion_grace_period_seconds: Option<i64>,
    pub finalizers: Vec<Text<'a>>,
    pub owner_references: Vec<Owner<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Owner<'a> {
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub name: Text<'a>,
    pub controller: Option<bool>,
}

impl Metadata<'_> {
    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|present| present.0 == finalizer)
    }

    /// Whether a write that returned this has thereby removed the object.
    pub fn is_final(&self) -> bool {
        self.deletion_timestamp.is_some()
            && self.finalizers.is_empty()
            && self.deletion_grace_period_seconds == Some(0)
    }
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Object {
    /// Drops `managedFields`, and adds the `apiVersion` and `kind` that list items lack.
    pub fn parse(json: &str, kind: &Kind, metadata_only: bool) -> Result<Self, CallError> {
        let members = serde_json::from_str(json).map_err(|_| unreadable("not an object"))?;
        Ok(Self::of(members, kind, metadata_only))
    }

    pub fn of(members: Members<'_>, kind: &Kind, metadata_only: bool) -> Self {
        let mut out = String::with_capacity(4096);
        out.extend([
            r#"{"apiVersion":""#,
            &kind.api_version,
            r#"","kind":""#,
            &kind.kind,
            r#"","metadata":{"#,
        ]);

        let start = out.len() - 1;
        let (mut namespace, mut object_name, mut uid, mut version, mut generation, mut labels) =
            (None, None, None, None, 0, 0..0);
        for (name, value) in members.of_metadata {
            let text = || serde_json::from_str::<Text>(value).ok().map(|text| text.0);
            let mut value = Cow::Borrowed(value);
            match &*name {
                "managedFields" => continue,
                "namespace" => namespace = text(),
                "name" => object_name = text(),
                "uid" => uid = text(),
                "resourceVersion" => version = text(),
                "generation" => generation = value.parse().unwrap_or(0),
                // It holds a copy of the contents, a Secret's included.
                "annotations" if metadata_only => value = without(&value, LAST_APPLIED).into(),
                _ => {}
            }
            push_member(&mut out, &name, &value);
            if name == "labels" {
                labels = (out.len() - value.len()) as u32..out.len() as u32;
            }
        }
        out.push('}');
        let metadata = start as u32..out.len() as u32;

        for (name, value) in members.own.iter().filter(|_| !metadata_only) {
            if !matches!(&**name, "apiVersion" | "kind") {
                push_member(&mut out, name, value);
            }
        }
        out.push('}');
        Self {
            key: Key::new(&namespace.unwrap_or_default(), &object_name.unwrap_or_default()),
            uid: hash(&*uid.unwrap_or_default()),
            version: version.and_then(|version| version.parse().ok()).unwrap_or(0),
            generation,
            // A copy, since shrinking in place would leave a hole behind every object.
            json: Box::<str>::from(out.as_str()).into(),
            packed: None,
            outline: Outline { size: out.len() as u32, metadata, labels },
        }
    }

    pub fn json(&self) -> &str {
        self.json.get_or_init(|| {
            let (bytes, dictionary) = self.packed.as_ref().expect("an object has its JSON or is packed");
            dictionary.unpack(bytes, self.size())
        })
    }

    /// That of its JSON.
    pub fn size(&self) -> usize {
        self.outline.size as usize
    }

    /// The same object, whose JSON is neither kept by this one nor keeps it. For whoever holds many for long.
    pub fn detached(self: &Arc<Self>) -> Arc<Self> {
        if self.packed.is_none() {
            return self.clone();
        }
        let (key, packed, outline) = (self.key.clone(), self.packed.clone(), self.outline.clone());
        Arc::new(Self { key, json: OnceLock::new(), packed, outline, ..**self })
    }

    pub fn document(&self) -> Result<Document<'_>, CallError> {
        Document::parse(self.json()).map_err(unreadable)
    }

    /// One of its members as a tree, or null. For the host's own kinds, which are small.
    pub fn member(&self, name: &str) -> Result<Value, FieldError> {
        let parsed = path::member(self.json(), name).map(serde_json::from_str).transpose();
        let too_deep = |_| FieldError::new(name, format!("it is nested more than {DEEPEST} levels deep"));
        Ok(parsed.map_err(too_deep)?.unwrap_or(Value::Null))
    }

    /// The JSON of an object with only those of its members that are `wanted`.
    pub fn part_with(&self, wanted: impl Fn(&str) -> bool) -> String {
        object(path::members(self.json()).into_iter().flatten().filter(|(name, _)| wanted(name)))
    }

    pub fn has_uid(&self, uid: &str) -> bool {
        self.uid == hash(uid)
    }

    pub fn has_version(&self, version: &str) -> bool {
        match self.version {
            0 => self.metadata().resource_version.0 == version,
            number => version.parse() == Ok(number),
        }
    }

    /// A server writes these fields from one fixed type, so they always fit.
    pub fn metadata(&self) -> Metadata<'_> {
        serde_json::from_str(self.part(&self.outline.metadata)).unwrap_or_default()
    }

    pub fn has_annotation(&self, name: &str) -> bool {
        self.annotation(name).is_some()
    }

    /// As JSON.
    pub fn annotation(&self, name: &str) -> Option<&str> {
        let metadata = self.part(&self.outline.metadata);
        path::member(path::member(metadata, "annotations")?, name)
    }

    pub fn labels(&self) -> BTreeMap<Cow<'_, str>, Cow<'_, str>> {
        let labels: Option<BTreeMap<Text, Text>> = if self.outline.labels.is_empty() {
            None
        } else {
            serde_json::from_str(self.part(&self.outline.labels)).ok()
        };
        labels.into_iter().flatten().map(|(name, value)| (name.0, value.0)).collect()
    }

    pub fn matches(&self, selector: &Selector) -> bool {
        selector.is_empty() || {
            let labels = self.labels();
            selector.matches(|name| labels.get(name))
        }
    }

    fn part(&self, range: &Range<u32>) -> &str {
        &self.json()[range.start as usize..range.end as usize]
    }
}

fn push_member(out: &mut String, name: &str, value: &str) {
    if !out.ends_with('{') {
        out.push(',');
    }
    match name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        true => out.extend(["\"", name, "\":", value]),
        false => out.extend([&Value::from(name).to_string(), ":", value]),
    }
}

fn without(json: &str, unwanted: &str) -> String {
    object(path::members(json).into_iter().flatten().filter(|(name, _)| name != unwanted))
}

/// One step in a cached object's life. At least one side is present.
#[derive(Debug, Clone)]
pub struct Change {
    pub resource: Arc<Resource>,
    pub old: Option<Arc<Object>>,
    pub new: Option<Arc<Object>>,
}

/// Tells which write a change came from, whether the reply or the watch brought it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeId {
    Stored { uid: u64, version: u64 },
    Removed { uid: u64 },
}

impl Change {
    pub fn sides(&self) -> impl DoubleEndedIterator<Item = &Arc<Object>> {
        self.old.iter().chain(&self.new)
    }

    /// The new object, or on a delete the last known one.
    pub fn latest(&self) -> &Arc<Object> {
        self.sides().next_back().expect("a change has a side")
    }

    pub fn id(&self) -> ChangeId {
        match &self.new {
            Some(new) => ChangeId::Stored { uid: new.uid, version: new.version },
            None => ChangeId::Removed { uid: self.latest().uid },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_loses_managed_fields_and_gains_its_kind() {
        let metadata = json!({"name": "a", "namespace": "n", "resourceVersion": "7", "labels": {"l": "v"}});
        let mut served = json!({"metadata": metadata, "odd \"name\"": u64::MAX});
        served["metadata"]["managedFields"] = json!([{}]);
        let object = Object::parse(&served.to_string(), &Kind::new("v1", "Pod"), false).unwrap();
        assert_eq!(
            object.json().parse::<Value>().unwrap(),
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "odd \"name\"": u64::MAX})
        );
        assert_eq!((object.key.to_string(), object.version), ("n/a".into(), 7));
        assert!(object.matches(&"l=v".parse().unwrap()) && !object.matches(&"l=w".parse().unwrap()));
    }

    #[test]
    fn metadata_only_keeps_no_copy_of_the_contents() {
        let served = json!({"metadata": {"name": "a", "annotations": {LAST_APPLIED: "hunter2", "kept": ""}}, "data": "hunter2"});
        let object = Object::parse(&served.to_string(), &Kind::new("v1", "Secret"), true).unwrap();
        assert!(!object.json().contains("hunter2") && object.has_annotation("kept"));
    }
}
