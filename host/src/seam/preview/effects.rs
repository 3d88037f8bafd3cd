//! What a previewed pass would do, in a form that is safe to show.

use std::ops::ControlFlow;

use serde::Serialize;
use serde_json::value::RawValue;

use super::overlay::{Edit, Overlay};
use crate::{
    capability::mask::{MASK, Mask},
    json::{
        difference::{Difference, differences},
        document::Json,
        write::quoted,
    },
    model::{Key, Kind},
};

/// Of one object's fields. Their paths can take far more room than the object.
const MOST_BYTES: usize = 4 << 20;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Box<RawValue>>,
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
    let fields = if action == Verb::Delete { Vec::new() } else { fields(kind, edit, mask) };
    (action != Verb::Change || !fields.is_empty()).then(|| Effect {
        action,
        cluster: cluster.into(),
        kind: kind.clone(),
        namespace: key.namespace().into(),
        name: mask.text(key.name()),
        fields,
    })
}

fn fields(kind: &Kind, edit: &Edit, mask: &Mask) -> Vec<Field> {
    let [from, to] =
        [&edit.original, &edit.current].map(|object| object.as_ref().map_or("{}", |object| object.json()));
    let (mut fields, mut bytes) = (Vec::new(), 0);
    let compared = differences(from, to, |difference| {
        if !is_identity(&difference) {
            let is_secret = kind.is_secret() && !is_public_in_a_secret(&difference);
            let shown = |value: Json| if is_secret { quoted(MASK) } else { mask.value(value) };
            let [from, to] = [difference.from, difference.to].map(|value| {
                (!value.is_unset()).then(|| RawValue::from_string(shown(value)).expect("it is JSON"))
            });
            let path = mask.text(&difference.field());
            bytes +=
                size_of::<Field>() + path.len() + difference.from.text().len() + difference.to.text().len();
            fields.push(Field { path, from, to });
        }
        if bytes > MOST_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    if compared.is_err() || bytes > MOST_BYTES {
        let to = RawValue::from_string(quoted("not shown")).ok();
        fields.push(Field { path: "(the rest)".into(), from: None, to });
    }
    fields
}

fn is_public_in_a_secret(difference: &Difference) -> bool {
    matches!(
        (difference.name(0), difference.name(1), difference.path.len()),
        (Some("type"), _, 1)
            | (Some("metadata"), Some("generateName" | "labels" | "ownerReferences" | "finalizers"), _)
    )
}

fn is_identity(difference: &Difference) -> bool {
    difference.from.is_unset()
        && matches!(
            (difference.name(0), difference.name(1), difference.path.len()),
            (Some("apiVersion" | "kind"), _, 1)
                | (Some("metadata"), Some("name" | "namespace" | "uid" | "creationTimestamp"), 2)
        )
}
