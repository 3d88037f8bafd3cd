//! Calls a plugin's admission webhooks as an API server would.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    objects::key_of,
    world::{Answer, World, cannot_imitate, entries, refusal},
};
use crate::{
    Key,
    host::types::{ErrorCode, Kind},
    resource::group_of,
};

struct Request<'r> {
    kind: &'r Kind,
    subresource: &'r str,
    operation: &'static str,
    /// Each is null if there is none.
    old: Value,
    new: Value,
}

impl World {
    /// Returns the object to store.
    pub fn admit_write(&mut self, kind: &Kind, subresource: &str, mut new: Value) -> Answer<Value> {
        if !["", "status"].contains(&subresource) {
            self.check_no_webhook(kind, subresource);
        }
        (new["apiVersion"], new["kind"]) = (kind.api_version.as_str().into(), kind.kind.as_str().into());
        let old = self.local.find(kind, &key_of(&new)).unwrap_or_default();
        let operation = if old.is_null() { "CREATE" } else { "UPDATE" };
        self.admit(Request { kind, subresource, operation, old, new })
    }

    pub fn admit_deletion(&mut self, kind: &Kind, stored: &Value) -> Answer<()> {
        let request =
            Request { kind, subresource: "", operation: "DELETE", old: stored.clone(), new: Value::Null };
        self.admit(request).map(drop)
    }

    pub fn check_no_webhook(&self, kind: &Kind, subresource: &str) {
        let mut rules = entries(&self.manifest["webhooks"]).flat_map(|webhook| entries(&webhook["rules"]));
        if rules.any(|rule| self.covers(rule, kind, subresource)) {
            cannot_imitate(&format!("a webhook on {}", self.resource(kind, subresource)));
        }
    }

    fn admit(&mut self, mut request: Request) -> Answer<Value> {
        let mut webhooks: Vec<_> = entries(&self.manifest["webhooks"]).cloned().collect();
        webhooks.sort_by_key(|webhook| webhook["mutating"] != true);
        for webhook in &webhooks {
            let is_for_request = |rule: &&Value| {
                self.covers(rule, request.kind, request.subresource)
                    && entries(&rule["operations"]).any(|operation| operation == request.operation)
            };
            if let Some(rule) = entries(&webhook["rules"]).find(is_for_request)
                && self.selects(webhook, &request)
            {
                self.call(webhook, rule["apiVersions"][0].as_str().unwrap_or_default(), &mut request)?;
            }
        }
        Ok(request.new)
    }

    fn covers(&self, rule: &Value, kind: &Kind, subresource: &str) -> bool {
        let resource = rule["resources"][0].as_str().unwrap_or_default();
        if resource.contains('*') || rule["apiGroups"][0] == "*" || rule["apiVersions"][0] == "*" {
            cannot_imitate("a webhook whose rule has a wildcard");
        }
        rule["apiGroups"][0] == group_of(&kind.api_version) && resource == self.resource(kind, subresource)
    }

    fn selects(&self, webhook: &Value, Request { kind, old, new, .. }: &Request) -> bool {
        let objects = || [new, old].into_iter().filter(|object| !object.is_null());
        let object = objects().next().expect("a request has an object");
        let namespaces = Kind { api_version: "v1".into(), kind: "Namespace".into() };
        let namespace = match key_of(object).namespace {
            _ if kind.kind == namespaces.kind => Some((key_of(object).name, object.clone())),
            name if name.is_empty() => None,
            name => {
                Some((name.clone(), self.local.find(&namespaces, &Key::new("", name)).unwrap_or_default()))
            }
        };
        let in_namespace = namespace.is_none_or(|(name, mut namespace)| {
            namespace["metadata"]["labels"]["kubernetes.io/metadata.name"] = name.into();
            has_labels(&namespace, &webhook["namespaceSelector"])
        });
        in_namespace && objects().any(|object| has_labels(object, &webhook["objectSelector"]))
    }

    fn call(&mut self, webhook: &Value, version: &str, request: &mut Request) -> Answer<()> {
        let name = webhook["name"].as_str().unwrap_or_default();
        let api_version = format!("{}/{version}", group_of(&request.kind.api_version));
        let kind =
            Kind { api_version: api_version.trim_start_matches('/').into(), kind: request.kind.kind.clone() };
        let [old, mut new] = [&request.old, &request.new].map(|object| match object {
            Value::Null => Value::Null,
            _ => self.local.as_version(&kind, object),
        });
        let key = key_of(if new.is_null() { &old } else { &new });
        let review = json!({"request": {
            "uid": "test",
            "operation": request.operation,
            "kind": {"kind": kind.kind},
            "namespace": key.namespace,
            "name": key.name,
            "userInfo": {"username": "test", "groups": ["system:authenticated"]},
            "object": new,
            "oldObject": old,
        }});
        let mutating = webhook["mutating"] == true;
        let answer =
            self.lend_for_reading(|handlers| handlers.admit(name, mutating, review.to_string().as_bytes()));
        let response = match answer {
            Ok(review) => {
                serde_json::from_slice::<Value>(&review).expect("a review is JSON")["response"].take()
            }
            Err(_) if webhook["failurePolicy"] == "Ignore" => return Ok(()),
            Err(why) => {
                return Err(refusal(ErrorCode::Unavailable, format!("the webhook {name:?} failed: {why}")));
            }
        };
        self.done.warnings.extend(entries(&response["warnings"]).filter_map(Value::as_str).map(String::from));
        if let Some(message) = response["status"]["message"].as_str() {
            return Err(refusal(ErrorCode::Forbidden, message));
        }
        if let Some(patch) = response["patch"].as_str() {
            let patch = BASE64_STANDARD.decode(patch).expect("a patch is in base64");
            let patch: json_patch::Patch = serde_json::from_slice(&patch).expect("it is a JSON Patch");
            json_patch::patch(&mut new, &patch).expect("a patch fits its object");
            request.new = self.local.as_version(request.kind, &new);
        }
        Ok(())
    }
}

fn has_labels(object: &Value, selector: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    let holds = |expression: &Value| {
        let label = &labels[expression["key"].as_str().unwrap_or_default()];
        let is_listed = entries(&expression["values"]).any(|value| value == label);
        match expression["operator"].as_str().unwrap_or_default() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => !label.is_null(),
            "DoesNotExist" => label.is_null(),
            other => panic!("{other:?} is not an operator of a label selector"),
        }
    };
    selector["matchLabels"].as_object().into_iter().flatten().all(|(name, value)| labels[name] == *value)
        && entries(&selector["matchExpressions"]).all(holds)
}
