//! Writes JSON text. Throughout, the empty text stands for an absent value.

use super::document::{Json, Nulls, Type};

pub fn quoted(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    push_quoted(&mut out, text);
    out
}

fn push_quoted(out: &mut String, text: &str) {
    match text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        true => out.push_str(&serde_json::Value::from(text).to_string()),
        false => out.extend(["\"", text, "\""]),
    }
}

/// Begins a member of the object that `out` ends with.
fn push_name(out: &mut String, name: &str) {
    if !out.ends_with('{') {
        out.push(',');
    }
    push_quoted(out, name);
    out.push(':');
}

/// An object that is written one member at a time.
pub struct ObjectText(String);

impl Default for ObjectText {
    fn default() -> Self {
        Self("{".into())
    }
}

impl ObjectText {
    pub fn add(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            push_name(&mut self.0, name);
            self.0.push_str(value);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 1
    }

    pub fn finish(self) -> String {
        self.0 + "}"
    }
}

pub fn object(members: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let mut object = ObjectText::default();
    members.into_iter().for_each(|(name, value)| object.add(name.as_ref(), value.as_ref()));
    object.finish()
}

pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut out = String::from("[");
    for item in items.into_iter().filter(|item| !item.as_ref().is_empty()) {
        out.extend([if out.len() > 1 { "," } else { "" }, item.as_ref()]);
    }
    out + "]"
}

/// Compact, with each name once and in order, and one way of escaping. Every reader takes this to mean the same.
pub fn canonical(value: Json, nulls: Nulls) -> String {
    let mut out = String::with_capacity(value.text().len());
    push_canonical(&mut out, value, nulls);
    out
}

fn push_canonical(out: &mut String, value: Json, nulls: Nulls) {
    match value.r#type() {
        Type::Object => {
            out.push('{');
            for (name, member) in value.members().into_iter().filter(|(_, member)| !nulls.is_absent(*member))
            {
                push_name(out, &name);
                push_canonical(out, member, nulls);
            }
            out.push('}');
        }
        Type::List => {
            out.push('[');
            for (position, item) in value.items().enumerate() {
                out.extend((position > 0).then_some(','));
                push_canonical(out, item, nulls);
            }
            out.push(']');
        }
        Type::String if value.text().contains('\\') => {
            value.as_str().iter().for_each(|text| push_quoted(out, text))
        }
        _ => out.push_str(value.text()),
    }
}

/// `object` with these members set or removed, and the others canonical.
pub fn with(object: Json, changes: &[(&str, &str)]) -> String {
    let mut out = ObjectText::default();
    changes.iter().for_each(|(name, value)| out.add(name, value));
    for (name, member) in object.members() {
        if changes.iter().all(|(changed, _)| *changed != name) {
            push_name(&mut out.0, &name);
            push_canonical(&mut out.0, member, Nulls::Kept);
        }
    }
    out.finish()
}

/// Like [`with`], for members of the object's metadata.
pub fn with_metadata(object: Json, changes: &[(&str, &str)]) -> String {
    with(object, &[("metadata", &with(object.get("metadata"), changes))])
}
