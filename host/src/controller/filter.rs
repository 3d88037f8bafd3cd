//! Decides which events go on to a watch's trigger.

use crate::{
    cluster::{Change, Object},
    json::path,
    model::manifest::Filter,
};

pub fn passes(filters: &[Filter], change: &Change) -> bool {
    let (old, new) = (change.old.as_deref(), change.new.as_deref());
    match old.zip(new) {
        // A new uid is a delete and a create that the watch saw as one.
        Some((before, after)) if before.uid != after.uid => {
            all_pass(filters, old, None) || all_pass(filters, None, new)
        }
        _ => all_pass(filters, old, new),
    }
}

fn all_pass(filters: &[Filter], old: Option<&Object>, new: Option<&Object>) -> bool {
    let Some(latest) = new.or(old) else { return false };
    let update = old.zip(new);
    filters.iter().all(|filter| match filter {
        // It comes last, and off the watch's thread.
        Filter::Computed { .. } => true,
        Filter::Labels { selector } => latest.matches(selector),
        Filter::AnnotationAbsent { name } => !latest.has_annotation(name),
        Filter::GenerationChanged {} => update.is_none_or(|(old, new)| old.generation != new.generation),
        Filter::PathsChanged { paths } => update.is_none_or(|(old, new)| {
            paths.iter().any(|path| path.values(old.json()) != path.values(new.json()))
        }),
        Filter::ConditionBecameTrue { condition } => {
            new.is_none_or(|new| is_true(new, condition) && !old.is_some_and(|old| is_true(old, condition)))
        }
    })
}

fn is_true(object: &Object, condition: &str) -> bool {
    let status = path::member(object.json(), "status");
    let has = |entry, field, value: &str| path::text_member(entry, field).is_some_and(|text| text == value);
    let mut conditions = status.into_iter().flat_map(|status| path::entries(status, "conditions"));
    conditions.any(|entry| has(entry, "type", condition) && has(entry, "status", "True"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::{cluster::Resource, model::Kind};

    /// Whether the filter passes: a create of `on`, a create of `off`, off to on, on to off, on to on, a delete
    /// of `off`, and `on` re-created.
    fn table(filter: Value, on: Value, off: Value) -> [bool; 7] {
        let kind = Kind::new("v1", "A");
        let object = |json: &Value, uid: &str| {
            let mut json = json.clone();
            json["metadata"]["uid"] = uid.into();
            Some(Arc::new(Object::parse(&json.to_string(), &kind, false).unwrap()))
        };
        let (anew, on, off) = (object(&on, "2"), object(&on, "1"), object(&off, "1"));
        let resource = Arc::new(Resource {
            kind: kind.clone(),
            plural: "as".into(),
            namespaced: false,
            has_status: true,
        });
        let filters = [serde_json::from_value(filter).unwrap()];
        [(&None, &on), (&None, &off), (&off, &on), (&on, &off), (&on, &on), (&off, &None), (&on, &anew)].map(
            |(old, new)| {
                passes(&filters, &Change { resource: resource.clone(), old: old.clone(), new: new.clone() })
            },
        )
    }

    #[test]
    fn each_filter_has_its_documented_meaning() {
        let metadata = |metadata| json!({"metadata": metadata});
        let by_state = [true, false, true, false, true, false, true];
        assert_eq!(
            table(
                json!({"type": "labels", "selector": "a"}),
                metadata(json!({"labels": {"a": ""}})),
                json!({})
            ),
            by_state
        );
        assert_eq!(
            table(
                json!({"type": "annotationAbsent", "name": "a"}),
                json!({}),
                metadata(json!({"annotations": {"a": ""}}))
            ),
            by_state
        );

        let by_change = [true, true, true, true, false, true, true];
        assert_eq!(
            table(json!({"type": "generationChanged"}), metadata(json!({"generation": 2})), json!({})),
            by_change
        );
        assert_eq!(
            table(json!({"type": "pathsChanged", "paths": ["spec.a"]}), json!({"spec": {"a": 1}}), json!({})),
            by_change
        );

        let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        let became_true = json!({"type": "conditionBecameTrue", "condition": "Ready"});
        assert_eq!(table(became_true, ready, json!({})), [true, false, true, false, false, true, true]);
    }
}
