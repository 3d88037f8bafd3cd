//! An object's JSON, taken apart in one reading and without building a tree.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::json::path::Text;

/// Names with their values' JSON text, in order.
#[derive(Default)]
pub struct Members<'a> {
    /// All but `metadata`.
    pub own: Vec<(Cow<'a, str>, &'a str)>,
    pub of_metadata: Vec<(Cow<'a, str>, &'a str)>,
}

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Reader)
    }
}

struct Reader;

impl<'de> Visitor<'de> for Reader {
    type Value = Members<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Members { own: Vec::with_capacity(8), of_metadata: Vec::new() };
        while let Some(Text(name)) = map.next_key()? {
            if name == "metadata" {
                members.of_metadata = map.next_value::<Option<Members>>()?.unwrap_or_default().own;
            } else {
                members.own.push((name, map.next_value::<&RawValue>()?.get()));
            }
        }
        Ok(members)
    }
}
