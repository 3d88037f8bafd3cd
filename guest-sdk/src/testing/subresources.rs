//! Subresources, and the creates that a server answers without storing.

use serde_json::{Value, json};

use super::{
    Write,
    calls::Call,
    objects::key_of,
    world::{Answer, cannot_imitate, invalid, refusal},
};
use crate::{Key, host::types::ErrorCode};

/// What a read of the subresource gives.
pub fn view(subresource: &str, object: Value) -> Answer<Value> {
    match subresource {
        "" | "status" => Ok(object),
        "scale" if object["spec"]["replicas"].is_null() => {
            cannot_imitate("the scale of an object with no spec.replicas")
        }
        "scale" => {
            let identity = ["name", "namespace", "uid", "resourceVersion"]
                .map(|field| (field, object["metadata"].get(field)));
            Ok(json!({
                "apiVersion": "autoscaling/v1",
                "kind": "Scale",
                "metadata": Value::from_iter(identity.into_iter().filter_map(|(field, value)| Some((field, value?.clone())))),
                "spec": {"replicas": object["spec"]["replicas"]},
                "status": {"replicas": object["status"]["replicas"].as_u64().unwrap_or(0)},
            }))
        }
        _ => cannot_imitate(&format!("the subresource {subresource}")),
    }
}

/// As much of a write as the server takes: where status is a subresource, either that or the rest.
pub fn confined(subresource: &str, has_status: bool, old: &Value, new: Value) -> Answer<Value> {
    let with_status_of = |mut object: Value, source: &Value| {
        let members = object.as_object_mut().ok_or_else(|| invalid("an object must be a JSON object"))?;
        members.remove("status");
        members.extend(source.get("status").map(|status| ("status".into(), status.clone())));
        Ok(object)
    };
    match (subresource, has_status) {
        ("", true) => with_status_of(new, old),
        ("status", true) => with_status_of(old.clone(), &new),
        ("status", false) => Err(refusal(ErrorCode::NotFound, "its CRD has no status subresource")),
        _ => Ok(new),
    }
}

/// The fields of an apply that its manager comes to own.
pub fn managed(subresource: &str, has_status: bool, applied: &Value) -> Value {
    let mut fields = applied.clone();
    if let Some(metadata) = fields.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|name, _| !["uid", "resourceVersion", "generation"].contains(&name.as_str()));
    }
    if let Some(members) = fields.as_object_mut().filter(|_| has_status && subresource.is_empty()) {
        members.remove("status");
    }
    fields
}

/// The object after an update of the subresource.
pub fn replaced(subresource: &str, stored: &Value, body: &Value) -> Answer<Value> {
    view(subresource, stored.clone())?;
    let mut object = stored.clone();
    match subresource {
        "status" => object["status"] = body["status"].clone(),
        "scale" => object["spec"]["replicas"] = body["spec"]["replicas"].as_u64().unwrap_or(0).into(),
        _ if key_of(body).name != key_of(stored).name => {
            return Err(invalid("an update cannot change the name"));
        }
        _ => {
            object = body.clone();
            for field in [
                "namespace",
                "uid",
                "resourceVersion",
                "generation",
                "creationTimestamp",
                "deletionTimestamp",
            ] {
                object["metadata"][field] = stored["metadata"][field].clone();
            }
        }
    }
    Ok(object)
}

impl Call<'_> {
    pub fn create_subresource(mut self, namespace: &str, body: Value) -> Answer<Value> {
        let (subresource, key) =
            (self.option("subresource").to_owned(), Key::new(namespace, self.option("name")));
        self.check("create", &subresource)?;
        let (stored, kind, now) = (self.stored(&key)?, self.kind, self.world.now);
        if !self.remote {
            self.world.check_no_webhook(kind, &subresource);
        }
        let write = self.write("create", &subresource, key_of(&stored), body);
        let reply = match (&*subresource, &self.world.creates) {
            ("eviction", None) => json!({"apiVersion": "v1", "kind": "Status", "status": "Success"}),
            _ => self.ask_test(&write)?,
        };
        if subresource == "eviction" {
            self.check_preconditions(&stored, &write.body["deleteOptions"]["preconditions"])?;
            self.objects().delete(kind, &key, now);
        }
        self.world.done.writes.push(write);
        Ok(reply)
    }

    pub fn ask_test(&mut self, write: &Write) -> Answer<Value> {
        let Some(answer) = &mut self.world.creates else {
            cannot_imitate(&format!("the reply to `{write}`: give one with `answer_create`"));
        };
        answer(write).map_err(|error| refusal(ErrorCode::Other, error.to_string()))
    }
}
