//! Hides the values of Secrets wherever a plugin has copied them whole.

use std::{cmp::Reverse, collections::BTreeSet, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    cluster::Object,
    json::{
        document::{Document, Json, Type},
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
    pub fn everything() -> Self {
        Self { hides_everything: true, ..Self::default() }
    }

    pub fn learn(&mut self, secret: &Object) {
        self.learn_json(secret.json());
    }

    /// From a Secret, or from any kind of patch to one.
    pub fn learn_json(&mut self, secret: &str) {
        let Ok(secret) = Document::parse(secret) else { return self.hides_everything = true };
        let root = secret.root();
        let holders = [root.get("data"), root.get("stringData")].into_iter();
        for holder in holders.chain(root.items().map(|operation| operation.get("value"))) {
            let values = holder.members().into_iter().map(|(_, value)| value).chain([holder]);
            for text in values.filter_map(|value| value.as_str()) {
                let plain =
                    BASE64_STANDARD.decode(&*text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
                plain.iter().for_each(|plain| self.learn_text(plain));
                self.add(&text);
            }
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

    /// Learns only what `text` may hold.
    pub fn learn_for(&mut self, text: &str, other: &Self) {
        self.hides_everything |= other.hides_everything;
        let held =
            other.values.iter().filter(|(_, value)| text.contains(value) || cut_at(text, value).is_some());
        held.for_each(|(_, value)| self.add(value));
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

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && !self.hides_everything
    }

    pub fn text(&self, text: &str) -> String {
        if self.hides_everything {
            return MASK.into();
        }
        self.values.iter().fold(text.into(), |text, (_, secret)| {
            let mut text = if text.contains(secret) { text.replace(secret, MASK) } else { text };
            if let Some(start) = cut_at(&text, secret) {
                text.replace_range(start, MASK);
            }
            text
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

/// Where `text` has the start of `secret` and then the dots with which the host ends what is too long.
fn cut_at(text: &str, secret: &str) -> Option<Range<usize>> {
    let head = &secret[..secret.ceil_char_boundary(SHORTEST_SECRET)];
    text.match_indices(head).find_map(|(start, _)| {
        let shared =
            text[start..].bytes().zip(secret.bytes()).take_while(|(own, other)| own == other).count();
        let end = start
            + text.as_bytes()[start..text.len().min(start + shared + 3)]
                .windows(3)
                .rposition(|dots| dots == b"...")?;
        (end - start >= head.len()).then_some(start..end)
    })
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
