//! Sizes and durations, as people write them in Kubernetes YAML.

use std::{fmt, str::FromStr, time::Duration};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UnitError {
    #[error("{0:?} is not a size: write it like 64Mi or 64M")]
    Size(String),
    #[error("{0:?} is not a duration: write it like 30s or 1m30s")]
    Span(String),
}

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
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let (number, unit) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        match (number.parse::<f64>(), SIZE_UNITS.iter().find(|(name, _)| *name == unit)) {
            (Ok(number), Some((_, scale))) => Ok(Self((number * *scale as f64) as u64)),
            _ => Err(UnitError::Size(text.into())),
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
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let mut total = 0.0;
        let mut rest = text;
        let invalid = || UnitError::Span(text.into());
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
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_printed_reads_back(count in 0..u64::from(u32::MAX)) {
            prop_assert_eq!(Size(count).to_string().parse(), Ok(Size(count)));
            let span = Span(Duration::from_millis(count));
            prop_assert_eq!(span.to_string().parse(), Ok(span));
        }
    }
}
