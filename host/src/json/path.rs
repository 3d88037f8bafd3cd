//! Field paths, followed through JSON text without building a tree.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// `spec.ports.portRef` or `metadata.labels["example.com/name"]`. A list on the way stands for each of its
/// items, and may be marked with `[]`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(Vec<String>);

impl Path {
    pub fn names(&self) -> &[String] {
        &self.0
    }

    pub fn is_in_metadata(&self) -> bool {
        self.0[0] == "metadata"
    }

    /// The JSON text of everything at this path. Nulls count as absent.
    pub fn values<'a>(&self, json: &'a str) -> Vec<&'a str> {
        follow(json, &self.0)
    }

    /// The distinct strings, numbers and booleans at this path, as text. Empty strings count as absent.
    pub fn texts<'a>(&self, json: &'a str) -> Vec<Cow<'a, str>> {
        let mut texts: Vec<_> = self.values(json).into_iter().filter_map(scalar).collect();
        texts.sort_unstable();
        texts.dedup();
        texts
    }

    /// Each text at this path, with the object that it is a member of.
    pub fn texts_with_parents<'a>(&self, json: &'a str) -> Vec<(Cow<'a, str>, &'a str)> {
        let (parents, last) = self.0.split_at(self.0.len() - 1);
        let within =
            |parent| follow(parent, last).into_iter().filter_map(scalar).map(move |text| (text, parent));
        follow(json, parents).into_iter().flat_map(within).collect()
    }
}

fn follow<'a>(json: &'a str, names: &[String]) -> Vec<&'a str> {
    names.iter().fold(vec![json], |found, name| {
        let mut next = Vec::new();
        for value in found.into_iter().filter_map(|object| member(object, name)) {
            if value.starts_with('[') {
                let items: Vec<&RawValue> = serde_json::from_str(value).unwrap_or_default();
                next.extend(items.into_iter().map(RawValue::get));
            } else {
                next.push(value);
            }
        }
        next.retain(|value| *value != "null");
        next
    })
}

fn scalar(json: &str) -> Option<Cow<'_, str>> {
    match json.as_bytes().first()? {
        b'"' => serde_json::from_str::<Text>(json).ok().map(|text| text.0).filter(|text| !text.is_empty()),
        b'{' | b'[' | b'n' => None,
        _ => Some(json.into()),
    }
}

/// The JSON text of one member of an object.
pub fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    members(object)?.into_iter().find(|(present, _)| present == name).map(|(_, value)| value)
}

/// The JSON text of each entry in one list of an object.
pub fn entries<'a>(object: &'a str, name: &str) -> Vec<&'a str> {
    follow(object, &[name.into()])
}

/// One member of an object, if it is a scalar other than an empty string.
pub fn text_member<'a>(object: &'a str, name: &str) -> Option<Cow<'a, str>> {
    scalar(member(object, name)?)
}

/// The names and JSON text of an object's members, in order. `None` if it is not an object.
pub fn members(object: &str) -> Option<Vec<(Cow<'_, str>, &str)>> {
    struct Members;

    impl<'de> Visitor<'de> for Members {
        type Value = Vec<(Cow<'de, str>, &'de str)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut members = Vec::with_capacity(8);
            while let Some((name, value)) = map.next_entry::<Text, &RawValue>()? {
                members.push((name.0, value.get()));
            }
            Ok(members)
        }
    }
    serde_json::Deserializer::from_str(object).deserialize_map(Members).ok()
}

/// A JSON string, borrowed unless it has escapes.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// The text that is no path.
#[derive(Debug, PartialEq)]
pub struct InvalidPath(String);

impl fmt::Display for InvalidPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r#"{:?} is not a path: write it like spec.ref.name or metadata.labels["a.b/c"]"#, self.0)
    }
}

impl std::error::Error for InvalidPath {}

impl FromStr for Path {
    type Err = InvalidPath;

    fn from_str(text: &str) -> Result<Self, InvalidPath> {
        let invalid = || InvalidPath(text.into());
        let mut names = Vec::new();
        let dotted = if text.starts_with(['.', '[']) { text.into() } else { format!(".{text}") };
        let mut rest = dotted.as_str();
        while !rest.is_empty() {
            if let Some(tail) = rest.strip_prefix("[]").or_else(|| rest.strip_prefix("[*]")) {
                rest = tail;
                continue;
            }
            let (name, tail) = match rest.strip_prefix("[\"") {
                Some(quoted) => quoted.split_once("\"]").ok_or_else(invalid)?,
                None => {
                    let plain = rest.strip_prefix('.').ok_or_else(invalid)?;
                    plain.split_at(plain.find(|c| !is_plain(c)).unwrap_or(plain.len()))
                }
            };
            if name.is_empty() {
                return Err(invalid());
            }
            names.push(name.into());
            rest = tail;
        }
        if names.is_empty() || names.len() > 32 { Err(invalid()) } else { Ok(Self(names)) }
    }
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '-' | '_' | '$')
}

/// Extends the text of a path by one member.
pub fn join(path: &str, name: &str) -> String {
    match (path, name.chars().all(is_plain)) {
        ("", true) => name.into(),
        (_, true) => format!("{path}.{name}"),
        (_, false) => format!("{path}[\"{name}\"]"),
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().fold(String::new(), |path, name| join(&path, name)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn texts(path: &str, json: &str) -> Vec<String> {
        path.parse::<Path>().unwrap().texts(json).into_iter().map(Into::into).collect()
    }

    #[test]
    fn a_path_goes_through_lists_and_skips_what_is_absent() {
        let json = r#"{"spec":{"ports":[{"ref":"b"},{"ref":"\u0061"},{},{"ref":""},{"ref":null},{"ref":"b"}],"n":[1,true]}}"#;
        assert_eq!(texts("spec.ports.ref", json), ["a", "b"]);
        assert_eq!(texts(".spec.ports[].ref", json), ["a", "b"]);
        assert_eq!(texts("spec.n", json), ["1", "true"]);
        assert_eq!(texts("spec.n.deeper", json), [""; 0]);
    }

    #[test]
    fn malformed_paths_are_refused() {
        for bad in ["", ".", "a..b", "a.", "a[0]", "a[\"b", "[]", "a b", "a/b"] {
            assert!(bad.parse::<Path>().is_err(), "{bad:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_printed_path_finds_what_was_put_there(
            steps in prop::collection::vec(("[a-c./é-]{1,4}", any::<bool>()), 1..5),
            value in ".{1,8}",
        ) {
            let json = steps.iter().rev().fold(json!(value), |inner, (name, in_list)| {
                json!({name: if *in_list { json!([{}, inner]) } else { inner }, "other": "x"})
            });
            let path = Path(steps.into_iter().map(|(name, _)| name).collect());
            prop_assert_eq!(texts(&path.to_string(), &json.to_string()), [value]);
        }
    }
}
