//! Hides the values of Secrets wherever a plugin has copied them whole.

use std::{cmp::Reverse, collections::BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    cluster::Object,
    json::{
        document::{Json, Type},
        write::{list, object, quoted},
    },
};

pub const MASK: &str = "(secret)";
/// Shorter values turn up in other text by chance.
const SHORTEST_SECRET: usize = 6;
/// Past either of these, all text is hidden instead.
const MOST_VALUES: usize = 4096;
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Mask {
    /// The longest first, so that one value inside another leaves nothing behind.
    values: BTreeSet<(Reverse<usize>, String)>,
    bytes: usize,
    hides_everything: bool,
}

impl Mask {
    pub fn learn(&mut self, secret: &Object) {
        let Ok(secret) = secret.document() else { return self.hides_everything = true };
        for encoded in secret.root().get("data").members().into_iter().filter_map(|(_, value)| value.as_str())
        {
            let plain =
                BASE64_STANDARD.decode(&*encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            plain.as_deref().map(str::trim).into_iter().chain([&*encoded]).for_each(|value| self.add(value));
        }
    }

    /// Also as it stands in JSON, in base64 and in a URL.
    pub fn learn_text(&mut self, value: &str) {
        let (trimmed, in_json) = (value.trim(), quoted(value.trim()));
        if trimmed.len() >= SHORTEST_SECRET {
            let in_url: String = url::form_urlencoded::byte_serialize(trimmed.as_bytes()).collect();
            [trimmed, &in_json[1..in_json.len() - 1], &BASE64_STANDARD.encode(value), &in_url]
                .into_iter()
                .for_each(|form| self.add(form));
        }
    }

    pub fn learn_from(&mut self, other: &Self) {
        self.hides_everything |= other.hides_everything;
        other.values.iter().for_each(|(_, value)| self.add(value));
    }

    fn add(&mut self, value: &str) {
        if !self.hides_everything
            && value.len() >= SHORTEST_SECRET
            && self.values.insert((Reverse(value.len()), value.into()))
        {
            self.bytes += value.len();
            self.hides_everything = self.values.len() > MOST_VALUES || self.bytes > MOST_BYTES;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && !self.hides_everything
    }

    pub fn text(&self, text: &str) -> String {
        if self.hides_everything {
            return MASK.into();
        }
        self.values.iter().fold(text.into(), |text, (_, secret)| {
            if text.contains(secret) { text.replace(secret, MASK) } else { text }
        })
    }

    /// Returns JSON.
    pub fn value(&self, value: Json) -> String {
        match value.r#type() {
            Type::String => quoted(&self.text(&value.as_str().unwrap_or_default())),
            Type::List => list(value.items().map(|item| self.value(item))),
            Type::Object => {
                object(value.members().iter().map(|(name, member)| (self.text(name), self.value(*member))))
            }
            Type::Opaque => quoted("(too deep to show)"),
            _ => value.text().into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_cost_nothing_and_too_many_values_hide_all_text() {
        let (mut mask, mut other) = (Mask::default(), Mask::default());
        (0..2 * MOST_VALUES).for_each(|_| mask.add("hunter2"));
        other.learn_from(&mask);
        assert_eq!(other.text("it is hunter2"), "it is (secret)");
        (0..MOST_VALUES).for_each(|number| mask.add(&format!("value {number}")));
        assert_eq!(mask.text("anything"), MASK);
    }
}
