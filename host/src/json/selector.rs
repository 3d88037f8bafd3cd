//! Kubernetes label selectors.

use std::{collections::BTreeSet, fmt, str::FromStr};

/// All requirements must hold; none selects everything. They are kept sorted, so equal selectors compare equal.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Selector(BTreeSet<(String, Test)>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Test {
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

impl Test {
    fn holds(&self, value: Option<&str>) -> bool {
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match self {
            Self::In(values) => value.is_some_and(|value| values.contains(value)),
            Self::NotIn(values) => !value.is_some_and(|value| values.contains(value)),
            Self::Exists => value.is_some(),
            Self::Absent => value.is_none(),
            Self::Above(bound) => number().is_some_and(|number| number > *bound),
            Self::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches<V: AsRef<str>>(&self, label: impl Fn(&str) -> Option<V>) -> bool {
        self.0.iter().all(|(key, test)| test.holds(label(key).as_ref().map(AsRef::as_ref)))
    }

    pub fn and(&self, other: &Self) -> Self {
        Self(self.0.union(&other.0).cloned().collect())
    }

    /// Whether this plainly selects nothing that `wider` does not.
    pub fn is_within(&self, wider: &Self) -> bool {
        self.0.is_superset(&wider.0)
    }

    /// Each requirement's key, operator and values, as a resource spells them. That has no operator for `<` and `>`.
    pub fn expressions(&self) -> impl Iterator<Item = (&str, Option<&str>, Vec<String>)> {
        self.0.iter().map(|(key, test)| {
            let (operator, values) = match test {
                Test::In(values) => (Some("In"), values.iter().cloned().collect()),
                Test::NotIn(values) => (Some("NotIn"), values.iter().cloned().collect()),
                Test::Exists => (Some("Exists"), Vec::new()),
                Test::Absent => (Some("DoesNotExist"), Vec::new()),
                Test::Above(_) | Test::Below(_) => (None, Vec::new()),
            };
            (key.as_str(), operator, values)
        })
    }

    /// The labels that every match has.
    pub fn required_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(key, test)| match test {
            Test::In(values) if values.len() == 1 => Some((key.as_str(), values.first()?.as_str())),
            _ => None,
        })
    }

    /// False only if no object can match both.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let both = self.and(other);
        both.0.iter().all(|(key, test)| {
            let allows = |value| both.0.iter().all(|(other, test)| other != key || test.holds(value));
            match test {
                Test::In(values) => values.iter().any(|value| allows(Some(value))),
                Test::Absent => allows(None),
                _ => true,
            }
        })
    }
}

#[derive(Debug, PartialEq)]
pub enum InvalidSelector {
    TooLong,
    Requirement { selector: String, part: String },
}

impl fmt::Display for InvalidSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLong => f.write_str("a label selector may have at most 4096 bytes"),
            Self::Requirement { selector, part } => {
                write!(f, "{selector:?} is not a label selector: cannot read {part:?}")
            }
        }
    }
}

impl std::error::Error for InvalidSelector {}

impl FromStr for Selector {
    type Err = InvalidSelector;

    fn from_str(text: &str) -> Result<Self, InvalidSelector> {
        if text.len() > 4096 {
            return Err(InvalidSelector::TooLong);
        }
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let separates = |c| {
            in_set = c == '(' || (in_set && c != ')');
            c == ',' && !in_set
        };
        let parse = |part: &str| {
            requirement(part.trim())
                .ok_or_else(|| InvalidSelector::Requirement { selector: text.into(), part: part.into() })
        };
        text.split(separates).map(parse).collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(text: &str) -> Option<(String, Test)> {
    if let Some(absent) = text.strip_prefix('!') {
        return Some((key(absent.trim())?, Test::Absent));
    }
    let (name, rest) =
        text.split_at(text.find(|c: char| c.is_whitespace() || "=!<>".contains(c)).unwrap_or(text.len()));
    let rest = rest.trim();
    let one = |text: &str| Some(BTreeSet::from([value(text)?]));
    let set = |text: &str| {
        text.trim().strip_prefix('(')?.strip_suffix(')')?.split(',').map(value).collect::<Option<_>>()
    };
    let operators = ["==", "=", "!=", ">", "<", "notin", "in"];
    let test = match operators.into_iter().find_map(|operator| Some((operator, rest.strip_prefix(operator)?)))
    {
        Some(("==" | "=", operand)) => Test::In(one(operand)?),
        Some(("!=", operand)) => Test::NotIn(one(operand)?),
        Some((">", operand)) => Test::Above(value(operand)?.parse().ok()?),
        Some(("<", operand)) => Test::Below(value(operand)?.parse().ok()?),
        Some(("in", operand)) => Test::In(set(operand)?),
        Some((_, operand)) => Test::NotIn(set(operand)?),
        None => rest.is_empty().then_some(Test::Exists)?,
    };
    Some((key(name)?, test))
}

fn key(text: &str) -> Option<String> {
    let (prefix, name) = text.split_once('/').unwrap_or(("a", text));
    (is_word(prefix, 253) && is_word(name, 63)).then(|| text.into())
}

fn value(text: &str) -> Option<String> {
    let text = text.trim();
    (text.is_empty() || is_word(text, 63)).then(|| text.into())
}

fn is_word(text: &str, longest: usize) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |values: &BTreeSet<String>| values.iter().cloned().collect::<Vec<_>>().join(",");
        let written = self.0.iter().map(|(key, test)| match test {
            Test::In(values) if values.len() == 1 => format!("{key}={}", list(values)),
            Test::NotIn(values) if values.len() == 1 => format!("{key}!={}", list(values)),
            Test::In(values) => format!("{key} in ({})", list(values)),
            Test::NotIn(values) => format!("{key} notin ({})", list(values)),
            Test::Exists => key.clone(),
            Test::Absent => format!("!{key}"),
            Test::Above(bound) => format!("{key}>{bound}"),
            Test::Below(bound) => format!("{key}<{bound}"),
        });
        f.write_str(&written.collect::<Vec<_>>().join(","))
    }
}
