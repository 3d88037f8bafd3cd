//! Takes the reply to a list apart while it arrives, so that a long one is never held whole.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    cluster::{error::unreadable, members::Members},
    json::path::Text,
    model::CallError,
};

/// Far more than the API server stores.
pub const LARGEST_OBJECT: usize = 32 << 20;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMetadata {
    pub resource_version: String,
    pub r#continue: String,
}

pub enum Listed {
    Page {
        metadata: ListMetadata,
        bytes: usize,
    },
    /// With the number of items that did fit.
    TooLarge {
        items: usize,
    },
}

/// The length to ask for after a page of `limit` was too large. It always shrinks, or else fails.
pub fn shortened(limit: usize, fitted: usize) -> Result<usize, CallError> {
    match limit {
        1 => Err(unreadable("a page is too large however short it is asked to be")),
        _ => Ok((limit.min(fitted) / 4).max(1)),
    }
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Place {
    #[default]
    Start,
    Members,
    Items,
    End,
}

#[derive(Default)]
pub struct Listing {
    place: Place,
    /// It comes after the items in a list of custom resources.
    metadata: Option<ListMetadata>,
    unread: Vec<u8>,
    /// How much the last reading left. Waiting for as much again keeps a large object from being read many times.
    left_over: usize,
}

impl Listing {
    /// Hands `take` the items that are complete by now.
    pub fn feed(&mut self, chunk: &[u8], take: impl FnMut(Members)) -> Result<(), CallError> {
        self.unread.extend_from_slice(chunk);
        if self.unread.len() >= 2 * self.left_over {
            self.read(take)?;
        }
        if self.left_over > LARGEST_OBJECT {
            Err(unreadable("an object in a list is too large"))
        } else {
            Ok(())
        }
    }

    /// Like [`Listing::feed`], for the end of the reply.
    pub fn finish(mut self, chunk: &[u8], take: impl FnMut(Members)) -> Result<ListMetadata, CallError> {
        self.unread.extend_from_slice(chunk);
        self.read(take)?;
        self.metadata.filter(|_| self.place == Place::End).ok_or_else(|| unreadable("it is not a whole list"))
    }

    fn read(&mut self, mut take: impl FnMut(Members)) -> Result<(), CallError> {
        let mut unread = std::mem::take(&mut self.unread);
        // A cut after a brace splits no character, number or escape, so the parser can tell it from an error.
        let usable = memchr::memrchr(b'}', &unread).map_or(0, |brace| brace + 1);
        let mut text = str::from_utf8(&unread[..usable]).map_err(unreadable)?;
        loop {
            match self.step(text.trim_start_matches([',', ' ', '\n', '\r', '\t']), &mut take) {
                Ok(rest) => text = rest,
                Err(error) if error.is_eof() => break,
                Err(error) => return Err(unreadable(error)),
            }
        }
        unread.drain(..usable - text.len());
        (self.left_over, self.unread) = (unread.len(), unread);
        Ok(())
    }

    /// Reads one bracket, member or item, and returns what follows it.
    fn step<'a>(&mut self, text: &'a str, take: &mut impl FnMut(Members)) -> serde_json::Result<&'a str> {
        let (place, rest) = match (self.place, text.as_bytes().first()) {
            (Place::Start, Some(b'{')) | (Place::Items, Some(b']')) => (Place::Members, &text[1..]),
            (Place::Members, Some(b'}')) => (Place::End, &text[1..]),
            (Place::Start | Place::End, Some(_)) => return Err(serde::de::Error::custom("it is not a list")),
            (Place::Items, _) => {
                let (item, rest) = first(text)?;
                take(item);
                (Place::Items, rest)
            }
            _ => {
                let (Text(name), rest) = first(text)?;
                let value = rest.trim_start_matches([':', ' ', '\n', '\r', '\t']);
                match (&*name, value.strip_prefix('[')) {
                    ("items", Some(items)) => (Place::Items, items),
                    // Only a null may stand for no items.
                    ("items", None) => (Place::Members, first::<()>(value)?.1),
                    ("metadata", _) => {
                        let (metadata, rest) = first(value)?;
                        self.metadata = Some(metadata);
                        (Place::Members, rest)
                    }
                    _ => (Place::Members, first::<&RawValue>(value)?.1),
                }
            }
        };
        self.place = place;
        Ok(rest)
    }
}

/// The value that `text` starts with, and what follows it.
fn first<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<(T, &'a str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(""))?;
    Ok((value, &text[values.byte_offset()..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::{cluster::Object, model::Kind};

    fn read(reply: &[u8], chunk_size: usize) -> Result<(Vec<Value>, ListMetadata), CallError> {
        let (mut listing, mut items) = (Listing::default(), Vec::new());
        let mut take = |item: Members| {
            items.push(
                Object::of(item, &Kind::new("v1", "A"), false).json().parse::<serde_json::Value>().unwrap(),
            )
        };
        reply.chunks(chunk_size).try_for_each(|chunk| listing.feed(chunk, &mut take))?;
        let metadata = listing.finish(&[], take)?;
        Ok((items, metadata))
    }

    #[test]
    fn what_is_no_list_is_refused_and_null_is_an_empty_one() {
        assert_eq!(read(br#"{"metadata":{},"items":null}"#, 5).unwrap().0.len(), 0);
        let others = [
            "",
            "<html>",
            r#"{"items":[]}"#,
            r#"{"metadata":{},"items":{}}"#,
            r#"{"metadata":{},"items":[1]}"#,
            r#"{"metadata":{}}{}"#,
        ];
        for other in others {
            assert!(read(other.as_bytes(), 5).is_err(), "{other}");
        }
    }

    #[test]
    fn an_endless_object_is_refused() {
        let mut listing = Listing::default();
        listing.feed(br#"{"items":[{"a":""#, |_| {}).unwrap();
        let refusal = (0..80).find_map(|_| listing.feed(&[b'x'; 1 << 20], |_| {}).err()).unwrap();
        assert!(refusal.message.contains("too large"), "{refusal}");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_chunks_give_the_same_items_and_a_cut_reply_is_refused(
            contents in prop::collection::vec((r#"[}\]",:\\é€\x01a]{0,12}"#, any::<i32>()), 0..6),
            (chunk_size, cut) in (1..200usize, any::<prop::sample::Index>()),
            (pretty, metadata_first) in any::<(bool, bool)>(),
        ) {
            let item = |(text, number): (String, i32)| {
                json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": text}, "items": [{"n": f64::from(number) / 4.0}, true]})
            };
            let items: Vec<_> = contents.into_iter().map(item).collect();
            let list = if pretty { format!("{:#}", json!(items)) } else { json!(items).to_string() };
            let mut members = [format!("\"items\" :\n{list}"), r#""n":-15"#.into(), r#""metadata":{"resourceVersion":"7","continue":"}"}"#.into()];
            if metadata_first {
                members.reverse();
            }
            let reply = format!("{{{}}}", members.join(","));
            let metadata = ListMetadata { resource_version: "7".into(), r#continue: "}".into() };
            prop_assert_eq!(read(format!("{reply}\n").as_bytes(), chunk_size).unwrap(), (items, metadata));
            prop_assert!(read(&reply.as_bytes()[..cut.index(reply.len())], chunk_size).is_err());
        }
    }
}
