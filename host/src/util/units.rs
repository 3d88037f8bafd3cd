//! Sizes and durations, as people write them in Kubernetes YAML.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

/// Bytes: `67108864`, `64Mi`, `64M` or `1.5Gi`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

const SIZE_UNITS: [(&str, u64); 7] = [
    ("Gi", 1 << 30),
    ("Mi", 1 << 20),
    ("Ki", 1 << 10),
    ("G", 1_000_000_000),
    ("M", 1_000_000),
    ("k", 1000),
    ("", 1),
];

impl Size {
    pub const fn mebibytes(count: u64) -> Self {
        Self(count << 20)
    }

    pub fn bytes(self) -> usize {
        self.0.try_into().unwrap_or(usize::MAX)
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        match (number.parse::<f64>(), SIZE_UNITS.iter().find(|(name, _)| *name == unit)) {
            (Ok(number), Some((_, scale))) => Ok(Self((number * *scale as f64) as u64)),
            _ => Err(format!("{text:?} is not a size: write it like 64Mi or 64M")),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exact = SIZE_UNITS.iter().find(|(_, scale)| self.0 >= *scale && self.0.is_multiple_of(*scale));
        let (unit, scale) = exact.unwrap_or(&("", 1));
        write!(f, "{}{unit}", self.0 / scale)
    }
}

/// A length of time: `30s`, `1m30s`, `1.5h` or `500ms`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    /// Far longer than any sensible wait, and safe to add to an `Instant`.
    pub const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

    pub const fn seconds(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut total = 0.0;
        let mut rest = text;
        let invalid = || format!("{text:?} is not a duration: write it like 30s or 1m30s");
        loop {
            let (number, tail) = rest.split_at(rest.find(char::is_alphabetic).ok_or_else(invalid)?);
            let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
            let (_, scale) = [("h", 3600.0), ("m", 60.0), ("s", 1.0), ("ms", 0.001)]
                .into_iter()
                .find(|(name, _)| *name == unit)
                .ok_or_else(invalid)?;
            total += number.parse::<f64>().ok().filter(|number| *number >= 0.0).ok_or_else(invalid)? * scale;
            rest = tail;
            if rest.is_empty() {
                return Ok(Self(Duration::from_millis((total * 1000.0).round() as u64).min(Self::LONGEST)));
            }
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0.as_millis();
        if rest == 0 {
            return f.write_str("0s");
        }
        for (unit, scale) in [("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)] {
            if rest >= scale {
                write!(f, "{}{unit}", rest / scale)?;
                rest %= scale;
            }
        }
        Ok(())
    }
}

/// Serde and a schema for a type that is written as text.
macro_rules! written_as_text {
    ($type:ty, $schema:tt) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match Value::deserialize(deserializer)? {
                    Value::String(text) => text.parse(),
                    other => other.to_string().parse(),
                }
                .map_err(D::Error::custom)
            }
        }

        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

written_as_text!(Size, {"x-kubernetes-int-or-string": true, "pattern": r"^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|k|M|G)?$"});
written_as_text!(Span, {"type": "string", "pattern": r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"});
written_as_text!(super::origin::Origin, {"type": "string", "pattern": "^https?://[^/?#@ ]+/?$"});
written_as_text!(super::path::Path, {"type": "string"});
written_as_text!(super::selector::Selector, {"type": "string"});

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn sizes_and_spans_read_as_kubernetes_writes_them() {
        assert_eq!("64Mi".parse(), Ok(Size(64 << 20)));
        assert_eq!("64M".parse(), Ok(Size(64_000_000)));
        assert_eq!("1.5Gi".parse(), Ok(Size(3 << 29)));
        assert_eq!("1m30s".parse(), Ok(Span::seconds(90)));
        assert_eq!("1.5h".parse(), Ok(Span::seconds(5400)));
        for bad in ["", "64m", "64MB", "-1", "Mi"] {
            assert!(bad.parse::<Size>().is_err(), "{bad}");
        }
        for bad in ["", "30", "-1s", "1d", "s", "1m30"] {
            assert!(bad.parse::<Span>().is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn what_is_printed_reads_back(count in 0..u64::from(u32::MAX)) {
            prop_assert_eq!(Size(count).to_string().parse(), Ok(Size(count)));
            let span = Span(Duration::from_millis(count));
            prop_assert_eq!(span.to_string().parse(), Ok(span));
        }
    }
}
