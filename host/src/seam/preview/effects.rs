//! What a previewed pass would do, in a form that is safe to show.

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    mask::{MASK, Mask},
    overlay::{Edit, Overlay},
};
use crate::{
    json::difference::{Difference, Segment, differences},
    model::{Key, Kind},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    Create,
    Change,
    Delete,
}

impl Verb {
    pub fn as_str(self) -> &'static str {
        ["create", "change", "delete"][self as usize]
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Effect {
    pub action: Verb,
    /// The kubeconfig Secret of a remote cluster.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    pub fields: Vec<Field>,
}

#[derive(Debug, Serialize)]
pub struct Field {
    pub path: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub from: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub to: Value,
}

pub fn of(overlay: &Overlay, mask: &Mask) -> Vec<Effect> {
    let mut effects = Vec::new();
    for ((cluster, kind, key), edit) in overlay.edits.lock().iter() {
        let mut add = |edit: &Edit| effects.extend(effect(cluster, kind, key, edit, mask));
        if edit.is_replaced() {
            add(&Edit { current: None, ..edit.clone() });
            add(&Edit { original: None, existed: false, ..edit.clone() });
        } else {
            add(edit);
        }
    }
    effects
}

fn effect(cluster: &str, kind: &Kind, key: &Key, edit: &Edit, mask: &Mask) -> Option<Effect> {
    let is_terminating = |object: &Option<std::sync::Arc<crate::cluster::Object>>| {
        object.as_ref().is_some_and(|object| object.metadata().deletion_timestamp.is_some())
    };
    let action = match (edit.existed, &edit.current) {
        (false, None) => return None,
        (false, Some(_)) => Verb::Create,
        (true, None) => Verb::Delete,
        _ if is_terminating(&edit.current) && !is_terminating(&edit.original) => Verb::Delete,
        _ => Verb::Change,
    };
    let [from, to] = [&edit.original, &edit.current]
        .map(|object| object.as_ref().map_or_else(|| json!({}), |object| object.value()));
    let field = |difference: &Difference| {
        let is_secret = kind.is_secret()
            && !matches!(
                difference.path[..],
                [Segment::Member("type")]
                    | [
                        Segment::Member("metadata"),
                        Segment::Member("generateName" | "labels" | "ownerReferences" | "finalizers"),
                        ..
                    ]
            );
        let shown =
            |value: &Value| if is_secret && !value.is_null() { MASK.into() } else { mask.value(value) };
        Field { path: mask.text(&difference.field()), from: shown(difference.from), to: shown(difference.to) }
    };
    let fields: Vec<_> = differences(&from, &to)
        .iter()
        .filter(|difference| action != Verb::Delete && !is_identity(difference))
        .map(field)
        .collect();
    (action != Verb::Change || !fields.is_empty()).then(|| Effect {
        action,
        cluster: cluster.into(),
        kind: kind.clone(),
        namespace: key.namespace().into(),
        name: mask.text(key.name()),
        fields,
    })
}

fn is_identity(difference: &Difference) -> bool {
    let in_metadata = matches!(
        difference.path[..],
        [Segment::Member("metadata"), Segment::Member("name" | "namespace" | "uid" | "creationTimestamp")]
    );
    difference.from.is_null()
        && (in_metadata || matches!(difference.path[..], [Segment::Member("apiVersion" | "kind")]))
}
