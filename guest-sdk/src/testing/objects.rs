//! As much of an API server's storage as a reconciler can tell.

use std::{collections::BTreeMap, rc::Rc, time::SystemTime};

use serde_json::{Value, json};

use super::crds::Crds;
use crate::{
    Key, Time,
    host::types::Kind,
    operator::{conversion, handlers::Handlers},
    resource::group_of,
    shared::values::without_nulls,
};

#[derive(Clone, Default)]
pub struct Objects {
    pub crds: Crds,
    /// By group, kind and key.
    stored: BTreeMap<(String, String, Key), Value>,
    /// By version.
    history: BTreeMap<String, Value>,
    version: u64,
    /// For the plugin's conversions.
    handlers: Rc<Handlers>,
}

pub fn key_of(object: &Value) -> Key {
    let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default();
    Key::new(field("namespace"), field("name"))
}

fn id(kind: &Kind, key: Key) -> (String, String, Key) {
    (group_of(&kind.api_version).into(), kind.kind.clone(), key)
}

impl Objects {
    pub fn converted_by(handlers: Rc<Handlers>) -> Self {
        Self { handlers, ..Self::default() }
    }

    /// The object in the version of `kind`, if the plugin converts that kind, and otherwise as it is.
    pub fn as_version(&self, kind: &Kind, object: &Value) -> Value {
        let conversions = &self.handlers.conversions;
        let is_kind =
            |own: &crate::Kind| own.name() == kind.kind && own.group() == group_of(&kind.api_version);
        if !conversions.iter().any(|conversion| is_kind(&conversion.from)) {
            return object.clone();
        }
        conversion::convert(conversions, object.clone(), &kind.api_version)
            .unwrap_or_else(|why| panic!("{why}"))
    }

    /// The namespace is ignored if there is a cluster-scoped object of that name.
    pub fn find(&self, kind: &Kind, key: &Key) -> Option<Value> {
        self.stored
            .get(&id(kind, key.clone()))
            .or_else(|| self.stored.get(&id(kind, Key::new("", &key.name))))
            .map(|object| self.as_version(kind, object))
    }

    /// The stored object that `view` was made of.
    pub fn as_it_was(&self, kind: &Kind, view: &Value) -> Option<Value> {
        Some(self.as_version(kind, self.history.get(view["metadata"]["resourceVersion"].as_str()?)?))
    }

    pub fn all<'a>(&'a self, kind: &'a Kind, namespace: &'a str) -> impl Iterator<Item = Value> {
        let in_scope =
            move |key: &Key| namespace.is_empty() || key.namespace.is_empty() || key.namespace == namespace;
        let wanted = move |(group, name, key): &(String, String, Key)| {
            group == group_of(&kind.api_version) && *name == kind.kind && in_scope(key)
        };
        self.stored.iter().filter(move |(id, _)| wanted(id)).map(|(_, object)| self.as_version(kind, object))
    }

    /// Stores the object, fills in what a server would, and returns it. One that nothing holds any longer is removed.
    #[track_caller]
    pub fn put(&mut self, kind: &Kind, mut object: Value, now: SystemTime) -> Value {
        object["metadata"] = without_nulls(&object["metadata"]);
        object.as_object_mut().expect("it has metadata").retain(|_, member| !member.is_null());
        (object["apiVersion"], object["kind"]) =
            (kind.api_version.as_str().into(), kind.kind.as_str().into());
        if let Some(prefix) =
            object["metadata"]["generateName"].as_str().filter(|_| key_of(&object).name.is_empty())
        {
            object["metadata"]["name"] = format!("{prefix}{:05}", self.version + 1).into();
        }
        let id = id(kind, key_of(&object));
        assert!(!id.2.name.is_empty(), "a {} needs a name", kind.kind);
        let old = self.stored.remove(&id).map(|old| self.as_version(kind, &old)).unwrap_or_default();
        if old != object {
            self.version += 1;
            let is_spec = |name: &&String| {
                *name != "metadata" && (*name != "status" || !self.crds.has_status_subresource(kind))
            };
            let members = [&old, &object]
                .into_iter()
                .filter_map(Value::as_object)
                .flat_map(|members| members.keys().filter(is_spec));
            let edited = members.into_iter().any(|name| old[name] != object[name]);
            let generation =
                old["metadata"]["generation"].as_i64().map(|generation| generation + i64::from(edited));
            let metadata = &mut object["metadata"];
            metadata["generation"] = generation.or(metadata["generation"].as_i64()).unwrap_or(1).into();
            metadata["resourceVersion"] = self.version.to_string().into();
            for (field, fresh) in [
                ("uid", json!(format!("uid-{}", self.version))),
                ("creationTimestamp", json!(Time::from(now))),
            ] {
                let known =
                    [&metadata[field], &old["metadata"][field]].into_iter().find(|known| !known.is_null());
                metadata[field] = known.cloned().unwrap_or(fresh);
            }
            self.history.insert(self.version.to_string(), object.clone());
        }
        let is_held =
            object["metadata"]["finalizers"].as_array().is_some_and(|finalizers| !finalizers.is_empty());
        if is_held || object["metadata"]["deletionTimestamp"].is_null() {
            self.stored.insert(id, object.clone());
        }
        object
    }

    /// Returns whether there was such an object.
    pub fn delete(&mut self, kind: &Kind, key: &Key, now: SystemTime) -> bool {
        let Some(mut object) = self.find(kind, key) else { return false };
        if object["metadata"]["deletionTimestamp"].is_null() {
            object["metadata"]["deletionTimestamp"] = json!(Time::from(now));
        }
        self.put(kind, object, now);
        true
    }
}
