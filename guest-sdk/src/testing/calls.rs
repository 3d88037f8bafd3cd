//! The cluster calls, against a test's objects.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Write,
    merging::{merged, patch_between},
    objects::{Objects, key_of},
    world::{Answer, World, refusal},
};
use crate::{
    Key,
    host::types::{ErrorCode, Kind, Page, PatchType},
    shared::{
        document::Nulls,
        path::Path,
        selector::Selector,
        values::{same, without_nulls},
    },
};

pub struct Call<'a> {
    pub world: &'a mut World,
    pub remote: bool,
    pub kind: &'a Kind,
    pub options: Value,
}

fn invalid(why: impl ToString) -> crate::host::types::Error {
    refusal(ErrorCode::Invalid, why.to_string())
}

impl Call<'_> {
    pub fn get(mut self, key: &Key) -> Answer<Value> {
        self.check("get", "")?;
        self.stored(key)
    }

    pub fn list(mut self, namespace: &str) -> Answer<Page> {
        self.check("list", "")?;
        let labels: Selector = self.option("labelSelector").parse().map_err(invalid)?;
        let index = match self.options["index"]["path"].as_str() {
            Some(path) if !self.world.has_index(self.kind, path) => {
                return Err(invalid(format!("the manifest has no index on {path}")));
            }
            path => path.map(str::parse::<Path>).transpose().map_err(invalid)?,
        };
        let (kind, value) = (self.kind, self.options["index"]["value"].clone());
        let fits = |object: &&Value| {
            let is_indexed = |path: &Path| path.texts(&object.to_string()).iter().any(|text| value == **text);
            labels.matches(|name| object["metadata"]["labels"][name].as_str())
                && index.as_ref().is_none_or(is_indexed)
        };
        Ok(Page {
            items: self
                .objects()
                .all(kind, namespace)
                .filter(fits)
                .map(|object| object.to_string().into())
                .collect(),
            next: None,
        })
    }

    pub fn create(mut self, namespace: &str, mut object: Value) -> Answer<Value> {
        self.check("create", "")?;
        if !namespace.is_empty() {
            object["metadata"]["namespace"] = namespace.into();
        }
        if self.stored(&key_of(&object)).is_ok() {
            return Err(refusal(
                ErrorCode::AlreadyExists,
                format!("{} {} already exists", self.kind.kind, key_of(&object)),
            ));
        }
        Ok(self.store("create", "", object.clone(), object))
    }

    pub fn patch(mut self, key: &Key, r#type: PatchType, patch: Value) -> Answer<Value> {
        let subresource = self.option("subresource").to_owned();
        self.check("patch", &subresource)?;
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
        let mut object = stored.clone();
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
                let earlier = self.world.applied.insert(id, patch.clone()).unwrap_or_else(|| json!({}));
                // First drop what it no longer sets, then assert what it does.
                let (owned, nothing) = (&owned_in(&[&earlier, &patch]), &json!({}));
                let pruned = merged([&earlier, &patch, &stored, &stored], owned, Nulls::Kept)?;
                object = merged([nothing, &patch, &pruned, &pruned], owned, Nulls::Kept)?;
            }
        }
        self.check_owners(&stored, &object)?;
        Ok(self.store("patch", &subresource, patch, object))
    }

    pub fn delete(mut self, key: &Key) -> Answer<()> {
        self.check("delete", "")?;
        let (stored, kind, now) = (self.stored(key)?, self.kind, self.world.now);
        self.check_preconditions(&stored, &Value::Null)?;
        self.objects().delete(kind, key, now);
        self.note("delete", "", key_of(&stored), Value::Null);
        Ok(())
    }

    pub fn save(mut self, before: &Value, mut after: Value) -> Answer<Value> {
        self.check("get", "")?;
        let stored = self.stored(&key_of(before))?;
        let is_current = stored["metadata"]["resourceVersion"] == before["metadata"]["resourceVersion"];
        if self.options["lock"] == true && !is_current {
            return Err(refusal(
                ErrorCode::Conflict,
                format!("{} {} has changed since it was read", self.kind.kind, key_of(before)),
            ));
        }
        let owned = serde_json::from_value(self.options["ownedConditions"].clone()).unwrap_or_default();
        let original = self.objects().as_it_was(before).unwrap_or(before);
        let object = merged([before, &after, original, &stored], &owned, Nulls::Kept)?;
        self.check_owners(&stored, &object)?;
        let mut with_old_status = object.clone();
        // A kind whose status the manifest does not ask for is taken to have no such subresource.
        if self.check("patch", "status").is_ok() {
            let members = with_old_status.as_object_mut().expect("a merge gives an object");
            members.remove("status");
            members.extend(stored.get("status").map(|status| ("status".into(), status.clone())));
        }
        let steps = [
            ("", patch_between(&stored, &with_old_status)),
            ("status", patch_between(&with_old_status, &object)),
        ];
        let steps: Vec<_> =
            steps.into_iter().filter_map(|(subresource, patch)| Some((subresource, patch?))).collect();
        steps.iter().try_for_each(|(subresource, _)| self.check("patch", subresource))?;
        for (subresource, patch) in steps {
            self.note("patch", subresource, key_of(&stored), patch);
        }
        let (kind, now) = (self.kind, self.world.now);
        let saved = self.objects().put(kind, object, now);
        if is_current {
            after["metadata"]["resourceVersion"] = saved["metadata"]["resourceVersion"].clone();
        }
        Ok(after)
    }

    fn check(&self, verb: &str, subresource: &str) -> Answer<()> {
        self.world.check(self.remote, verb, self.kind, subresource)
    }

    fn check_owners(&self, stored: &Value, changed: &Value) -> Answer<()> {
        let unchanged = stored["metadata"]["uid"].is_null()
            || same(&stored["metadata"]["ownerReferences"], &changed["metadata"]["ownerReferences"]);
        if unchanged { Ok(()) } else { self.check("delete", "") }
    }

    fn check_preconditions(&self, stored: &Value, in_body: &Value) -> Answer<()> {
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

    fn option(&self, name: &str) -> &str {
        self.options[name].as_str().unwrap_or_default()
    }

    fn objects(&mut self) -> &mut Objects {
        if self.remote { &mut self.world.remote } else { &mut self.world.local }
    }

    fn stored(&mut self, key: &Key) -> Answer<Value> {
        let kind = self.kind;
        self.objects()
            .find(kind, key)
            .cloned()
            .ok_or_else(|| refusal(ErrorCode::NotFound, format!("{} {key} not found", kind.kind)))
    }

    fn store(&mut self, verb: &'static str, subresource: &str, body: Value, object: Value) -> Value {
        let (kind, now) = (self.kind, self.world.now);
        let stored = self.objects().put(kind, object, now);
        self.note(verb, subresource, key_of(&stored), body);
        stored
    }

    fn note(&mut self, verb: &'static str, subresource: &str, key: Key, body: Value) {
        let (kind, remote) = (self.kind.kind.clone(), self.remote);
        self.world.done.writes.push(Write { verb, kind, key, subresource: subresource.into(), body, remote });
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
