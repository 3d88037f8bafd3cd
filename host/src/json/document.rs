//! JSON text with an index of its values.
//!
//! A `serde_json::Value` can take a hundred times the bytes of its text, rounds some numbers, and cannot be read past
//! a fixed depth. The index takes at most six times, and a value is copied by copying its text.

use std::borrow::Cow;

use serde::de::{Error as _, IgnoredAny};

/// As many levels as serde_json reads. An object or a list below them is one opaque value, which also bounds every
/// recursion over a document.
pub const DEEPEST: usize = 127;

pub struct Document<'t> {
    text: &'t str,
    /// Names and values, in the order of the text.
    tokens: Vec<Token>,
}

#[derive(Clone, Copy)]
struct Token {
    start: u32,
    end: u32,
    /// The tokens of the value, this one included. 0 if it is opaque.
    size: u32,
}

/// A value in a document, or none.
#[derive(Clone, Copy)]
pub struct Json<'d> {
    document: &'d Document<'d>,
    index: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Type {
    Absent,
    Null,
    Bool,
    Number,
    String,
    List,
    Object,
    /// An object or a list below [`DEEPEST`].
    Opaque,
}

/// What a member that is null means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Nulls {
    /// The same as no member, as where a language writes its unset fields that way.
    Absent,
    Kept,
}

impl Nulls {
    pub fn is_absent(self, value: Json) -> bool {
        if self == Self::Absent { value.is_unset() } else { value.is_absent() }
    }
}

impl<'t> Document<'t> {
    pub fn parse(text: &'t str) -> Result<Self, serde_json::Error> {
        // What follows relies on the text being JSON.
        serde_json::from_str::<IgnoredAny>(text)?;
        u32::try_from(text.len()).map_err(|_| serde_json::Error::custom("it is larger than 4Gi"))?;
        let (bytes, mut at, mut depth) = (text.as_bytes(), 0, 0);
        let (mut tokens, mut open) = (Vec::<Token>::with_capacity((text.len() / 8).min(1024)), Vec::new());
        while let Some(&byte) = bytes.get(at) {
            let (start, is_indexed) = (at, depth <= DEEPEST);
            at += 1;
            match byte {
                b',' | b':' | b' ' | b'\t' | b'\r' | b'\n' => continue,
                b'}' | b']' => {
                    depth -= 1;
                    if let Some(first) = open.pop_if(|_| depth <= DEEPEST) {
                        let size = if depth == DEEPEST { 0 } else { tokens.len() - first };
                        let token: &mut Token = &mut tokens[first];
                        (token.end, token.size) = (at as u32, size as u32);
                    }
                    continue;
                }
                b'{' | b'[' => {
                    open.extend(is_indexed.then_some(tokens.len()));
                    depth += 1;
                }
                b'"' => at = end_of_string(text, start)?,
                _ => at += bytes[at..].iter().take_while(|byte| !b",]} \t\r\n".contains(byte)).count(),
            }
            if is_indexed {
                tokens.push(Token { start: start as u32, end: at as u32, size: 1 });
            }
        }
        Ok(Self { text, tokens })
    }

    pub fn root(&self) -> Json<'_> {
        Json { document: self, index: 0 }
    }

    pub fn has_opaque_values(&self) -> bool {
        self.tokens.iter().any(|token| token.size == 0)
    }
}

/// Also refuses half a surrogate pair, which skipping a string lets through.
fn end_of_string(text: &str, start: usize) -> Result<usize, serde_json::Error> {
    let (bytes, mut at, mut has_surrogate) = (text.as_bytes(), start + 1, false);
    while bytes[at] != b'"' {
        if bytes[at] == b'\\' {
            has_surrogate |= matches!(bytes[at + 1..], [b'u', b'd' | b'D', ..]);
            at += 1;
        }
        at += 1;
    }
    if has_surrogate {
        serde_json::from_str::<String>(&text[start..=at])?;
    }
    Ok(at + 1)
}

static EMPTY: Document = Document { text: "", tokens: Vec::new() };

impl<'d> Json<'d> {
    pub fn absent() -> Self {
        EMPTY.root()
    }

    /// Empty if it is absent.
    pub fn text(self) -> &'d str {
        self.token().map_or("", |token| &self.document.text[token.start as usize..token.end as usize])
    }

    pub fn r#type(self) -> Type {
        let Some(token) = self.token() else { return Type::Absent };
        match self.document.text.as_bytes()[token.start as usize] {
            _ if token.size == 0 => Type::Opaque,
            b'{' => Type::Object,
            b'[' => Type::List,
            b'"' => Type::String,
            b'n' => Type::Null,
            b't' | b'f' => Type::Bool,
            _ => Type::Number,
        }
    }

    pub fn is_absent(self) -> bool {
        self.token().is_none()
    }

    /// Absent or null.
    pub fn is_unset(self) -> bool {
        matches!(self.r#type(), Type::Absent | Type::Null)
    }

    pub fn is_object(self) -> bool {
        self.r#type() == Type::Object
    }

    pub fn is_list(self) -> bool {
        self.r#type() == Type::List
    }

    pub fn is_scalar(self) -> bool {
        !matches!(self.r#type(), Type::Object | Type::List | Type::Opaque)
    }

    /// Whether it is null, or has a null anywhere inside.
    pub fn has_null(self) -> bool {
        (self.index..self.index + self.size()).map(|index| Self { index, ..self }).any(|inner| {
            inner.r#type() == Type::Null || (inner.r#type() == Type::Opaque && inner.text().contains("null"))
        })
    }

    /// How many names and values it has, itself included.
    pub fn size(self) -> usize {
        self.token().map_or(0, |token| token.size.max(1) as usize)
    }

    pub fn as_str(self) -> Option<Cow<'d, str>> {
        let inner = self.text().strip_prefix('"')?.strip_suffix('"')?;
        Some(match inner.contains('\\') {
            false => inner.into(),
            true => serde_json::from_str::<String>(self.text()).expect("parsing checked each string").into(),
        })
    }

    /// Of a repeated name, the last.
    pub fn get(self, name: &str) -> Self {
        self.members_as_written()
            .filter(|(present, _)| present == name)
            .last()
            .map_or(Self::absent(), |found| found.1)
    }

    /// None unless it is a list.
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children(Type::List)
    }

    /// In order of name, and of a repeated name the last. None unless it is an object.
    pub fn members(self) -> Vec<(Cow<'d, str>, Self)> {
        let mut members: Vec<_> = self.members_as_written().collect();
        members.sort_unstable_by(|one, other| one.0.cmp(&other.0).then(other.1.index.cmp(&one.1.index)));
        members.dedup_by(|one, other| one.0 == other.0);
        members
    }

    fn members_as_written(self) -> impl Iterator<Item = (Cow<'d, str>, Self)> {
        let mut children = self.children(Type::Object);
        std::iter::from_fn(move || Some((children.next()?.as_str()?, children.next()?)))
    }

    fn children(self, wanted: Type) -> impl Iterator<Item = Self> {
        let end = if self.r#type() == wanted { self.index + self.size() } else { 0 };
        let at = move |index| (index < end).then_some(Self { index, ..self });
        std::iter::successors(at(self.index + 1), move |child| at(child.index + child.size()))
    }

    fn token(self) -> Option<&'d Token> {
        self.document.tokens.get(self.index)
    }
}

/// Each name that any of these objects has, in order, with its value in each.
pub fn side_by_side<'d, const N: usize>(
    objects: [Json<'d>; N],
) -> impl Iterator<Item = (Cow<'d, str>, [Json<'d>; N])> {
    let mut sides = objects.map(|object| object.members().into_iter().peekable());
    std::iter::from_fn(move || {
        let name = sides.iter_mut().filter_map(|side| side.peek()).map(|(name, _)| name).min()?.clone();
        let values = sides
            .each_mut()
            .map(|side| side.next_if(|(next, _)| *next == name).map_or(Json::absent(), |(_, value)| value));
        Some((name, values))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_text_and_a_repeated_name_means_its_last() {
        let document =
            Document::parse(r#" { "b" : [1.10, "]\"\\", {}] , "a": 1, "\u0061": null } "#).unwrap();
        let members = document.root().members();
        assert_eq!(members.iter().map(|(name, _)| &**name).collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!((members[0].1.text(), document.root().get("a").text()), ("null", "null"));
        assert_eq!(members[1].1.items().map(Json::text).collect::<Vec<_>>(), ["1.10", r#""]\"\\""#, "{}"]);
        assert!(document.root().get("c").get("d").is_absent());
    }

    #[test]
    fn what_is_not_json_is_refused() {
        for text in ["", "{", "[1] 2", r#"{"a":}"#, r#""\ud800""#, r#"{"\ud800":1}"#] {
            assert!(Document::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn exactly_what_serde_json_cannot_read_is_opaque() {
        for depth in [DEEPEST, DEEPEST + 1, 100_000] {
            let text = format!(r#"{{"a":{}{},"b":1}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
            let document = Document::parse(&text).unwrap();
            assert_eq!(document.has_opaque_values(), text.parse::<serde_json::Value>().is_err());
            assert_eq!(document.root().get("a").text().len(), 2 * (depth - 1));
            assert_eq!(document.root().get("b").text(), "1");
        }
    }
}
