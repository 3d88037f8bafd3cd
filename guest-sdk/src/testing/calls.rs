//! The cluster calls, against a test's objects.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Write,
    merging::merged,
    objects::{Objects, key_of},
    subresources,
    world::{Answer, World, cannot_imitate, invalid, is_review, refusal},
};
use crate::{
    Key,
    host::types::{ErrorCode, Kind, Page, PatchType},
    resource::group_of,
    shared::values::{same, without_nulls},
};

pub struct Call<'a> {
    pub world: &'a mut World,
    pub remote: bool,
    pub kind: &'a Kind,
    pub options: Value,
}

impl Call<'_> {
    pub fn get(mut self, key: &Key) -> Answer<Value> {
        let subresource = self.option("subresource").to_owned();
        self.check("get", &subresource)?;
        subresources::view(&subresource, self.stored(key)?)
    }

    pub fn list(self, namespace: &str) -> Answer<Page> {
        self.check("list", "")?;
        let items = self.matching(namespace)?.iter().map(|object| object.to_string().into()).collect();
        Ok(Page { items, next: None })
    }

    pub fn create(mut self, namespace: &str, mut object: Value) -> Answer<Value> {
        if !self.option("subresource").is_empty() {
            return self.create_subresource(namespace, object);
        }
        self.check("create", "")?;
        if is_review(self.kind) {
            return self.ask_test(&self.write("create", "", key_of(&object), object));
        }
        if !namespace.is_empty() {
            object["metadata"]["namespace"] = namespace.into();
        }
        if self.stored(&key_of(&object)).is_ok() {
            return Err(refusal(
                ErrorCode::AlreadyExists,
                format!("{} {} already exists", self.kind.kind, key_of(&object)),
            ));
        }
        self.store("create", "", object.clone(), object)
    }

    pub fn patch(mut self, key: &Key, r#type: PatchType, patch: Value) -> Answer<Value> {
        let subresource = self.option("subresource").to_owned();
        self.check("patch", &subresource)?;
        if self.options["strategic"] == true {
            self.check_strategic(&patch)?;
        }
        let may_create = r#type == PatchType::Apply
            && subresource.is_empty()
            && patch["metadata"]["uid"].is_null()
            && self.options["uid"].is_null();
        if may_create {
            self.check("create", "")?;
        }
        let namespace = Some(&key.namespace).filter(|namespace| !namespace.is_empty());
        let stored = self.stored(key).or_else(|missing| {
            if may_create {
                Ok(json!({"metadata": {"namespace": namespace, "name": key.name}}))
            } else {
                Err(missing)
            }
        })?;
        self.check_preconditions(&stored, &patch["metadata"])?;
        let (mut object, mut applied) = (stored.clone(), None);
        match r#type {
            PatchType::Merge => json_patch::merge(&mut object, &without_nulls_in_lists(&patch)),
            PatchType::Json => json_patch::patch(
                &mut object,
                &serde_json::from_value::<json_patch::Patch>(patch.clone()).map_err(invalid)?,
            )
            .map_err(invalid)?,
            PatchType::Apply => {
                let id = format!(
                    "{} {} {key} {subresource} {}",
                    self.remote,
                    self.kind.kind,
                    self.option("fieldManager")
                );
                let patch = subresources::managed(&subresource, self.has_status_subresource(), &patch);
                let earlier = self.world.applied.get(&id).cloned().unwrap_or_else(|| json!({}));
                applied = (earlier != patch).then_some((id, patch.clone()));
                // First drop what it no longer sets, then assert what it does.
                let (owned, nothing) = (&owned_in(&[&earlier, &patch]), &json!({}));
                let (pruned, _) = merged([&earlier, &patch, &stored, &stored], owned)?;
                (object, _) = merged([nothing, &patch, &pruned, &pruned], owned)?;
            }
        }
        self.check_owners(&stored, &object)?;
        let count = self.world.done.writes.len();
        let object = self.store("patch", &subresource, patch, object)?;
        if let Some((id, patch)) = applied {
            // Who manages which fields is part of the object too.
            if self.world.done.writes.len() == count {
                self.note("patch", &subresource, key_of(&object), patch.clone());
            }
            self.world.applied.insert(id, patch);
        }
        Ok(object)
    }

    pub fn update(mut self, key: &Key, body: Value) -> Answer<Value> {
        let subresource = self.option("subresource").to_owned();
        self.check("update", &subresource)?;
        let stored = self.stored(key)?;
        self.check_preconditions(&stored, &body["metadata"])?;
        if self.is_custom() && subresource != "scale" && body["metadata"]["resourceVersion"].is_null() {
            return Err(invalid("metadata.resourceVersion must be specified for an update"));
        }
        let object = subresources::replaced(&subresource, &stored, &body)?;
        self.check_owners(&stored, &object)?;
        subresources::view(&subresource, self.store("update", &subresource, body, object)?)
    }

    pub fn delete(mut self, key: &Key) -> Answer<()> {
        self.check("delete", "")?;
        let stored = self.stored(key)?;
        self.check_preconditions(&stored, &Value::Null)?;
        self.remove(&stored)?;
        self.note("delete", "", key_of(&stored), Value::Null);
        Ok(())
    }

    pub fn delete_collection(mut self, namespace: &str) -> Answer<()> {
        self.check("deletecollection", "")?;
        let objects = self.matching(namespace)?;
        if namespace.is_empty() && objects.iter().any(|object| !key_of(object).namespace.is_empty()) {
            return Err(invalid("delete_collection needs a namespace"));
        }
        objects.iter().try_for_each(|object| self.remove(object))?;
        self.note("deletecollection", "", Key::new(namespace, "*"), Value::Null);
        Ok(())
    }

    pub fn check(&self, verb: &str, subresource: &str) -> Answer<()> {
        self.world.check(self.remote, verb, self.kind, subresource)
    }

    pub fn has_status_subresource(&self) -> bool {
        self.world.local.crds.has_status_subresource(self.kind)
    }

    fn is_custom(&self) -> bool {
        let group = group_of(&self.kind.api_version);
        group.contains('.') && !group.ends_with(".k8s.io")
    }

    /// With no lists or directives it is a merge patch.
    fn check_strategic(&self, patch: &Value) -> Answer<()> {
        match patch {
            _ if self.is_custom() => Err(invalid("a custom resource takes no strategic merge patch")),
            Value::Object(members) if !members.keys().any(|name| name.starts_with('$')) => {
                members.values().try_for_each(|member| self.check_strategic(member))
            }
            Value::Object(_) | Value::Array(_) => {
                cannot_imitate("a strategic merge patch with a list or a directive")
            }
            _ => Ok(()),
        }
    }

    fn check_owners(&self, stored: &Value, changed: &Value) -> Answer<()> {
        let unchanged = stored["metadata"]["uid"].is_null()
            || same(&stored["metadata"]["ownerReferences"], &changed["metadata"]["ownerReferences"]);
        if unchanged { Ok(()) } else { self.check("delete", "") }
    }

    pub fn check_preconditions(&self, stored: &Value, in_body: &Value) -> Answer<()> {
        let differs = |field: &&str| {
            let given = self.options[field].as_str().or(in_body[field].as_str());
            given.is_some_and(|given| stored["metadata"][field] != given)
        };
        match ["uid", "resourceVersion"].into_iter().find(differs) {
            Some(field) => Err(refusal(
                ErrorCode::Conflict,
                format!("{} {} has another {field}", self.kind.kind, key_of(stored)),
            )),
            None => Ok(()),
        }
    }

    pub fn option(&self, name: &str) -> &str {
        self.options[name].as_str().unwrap_or_default()
    }

    pub fn objects(&mut self) -> &mut Objects {
        if self.remote { &mut self.world.remote } else { &mut self.world.local }
    }

    pub fn stored(&mut self, key: &Key) -> Answer<Value> {
        let kind = self.kind;
        self.objects()
            .find(kind, key)
            .ok_or_else(|| refusal(ErrorCode::NotFound, format!("{} {key} not found", kind.kind)))
    }

    pub fn store(
        &mut self,
        verb: &'static str,
        subresource: &str,
        body: Value,
        object: Value,
    ) -> Answer<Value> {
        let old = self.stored(&key_of(&object)).unwrap_or_default();
        // Only a Node is created with its status.
        let has_status = self.has_status_subresource() && !(old.is_null() && self.kind.kind == "Node");
        let object = subresources::confined(subresource, has_status, &old, object)?;
        let (object, kind, now) = (self.admit(subresource, object)?, self.kind, self.world.now);
        let stored = self.objects().put(kind, object, now);
        if stored != old {
            self.note(verb, subresource, key_of(&stored), body);
        }
        Ok(stored)
    }

    /// The plugin's own writes go through its webhooks too.
    fn admit(&mut self, subresource: &str, object: Value) -> Answer<Value> {
        if self.remote { Ok(object) } else { self.world.admit_write(self.kind, subresource, object) }
    }

    fn remove(&mut self, stored: &Value) -> Answer<()> {
        let (kind, now) = (self.kind, self.world.now);
        if !self.remote {
            self.world.admit_deletion(kind, stored)?;
        }
        self.objects().delete(kind, &key_of(stored), now);
        Ok(())
    }

    pub fn write(&self, verb: &'static str, subresource: &str, key: Key, body: Value) -> Write {
        let (kind, remote) = (self.kind.kind.clone(), self.remote);
        Write { verb, kind, key, subresource: subresource.into(), body, remote }
    }

    fn note(&mut self, verb: &'static str, subresource: &str, key: Key, body: Value) {
        let write = self.write(verb, subresource, key, body);
        self.world.done.writes.push(write);
    }
}

/// An apply sets the conditions that it names, whoever set them before.
fn owned_in(applied: &[&Value]) -> BTreeSet<String> {
    applied
        .iter()
        .filter_map(|applied| applied["status"]["conditions"].as_array())
        .flatten()
        .filter_map(|condition| condition["type"].as_str().map(Into::into))
        .collect()
}

/// The API server drops these from a merge patch, though RFC 7386 does not.
fn without_nulls_in_lists(patch: &Value) -> Value {
    match patch {
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name.clone(), without_nulls_in_lists(member))).collect()
        }
        other => without_nulls(other),
    }
}
