//! Reads `OTEL_*` variables as OpenTelemetry's specification asks: an empty value is no value, the case of a choice
//! does not matter, and a value that cannot be used is warned about and ignored.

use std::{env::VarError, fmt::Display, ops::RangeInclusive, str::FromStr};

#[derive(Default)]
pub struct Variables {
    /// The log starts after the traces, so these wait for it.
    pub warnings: Vec<String>,
}

impl Variables {
    pub fn text(&mut self, name: &str) -> Option<String> {
        match std::env::var(name) {
            Err(VarError::NotUnicode(_)) => {
                self.warnings.push(format!("{name} is ignored: it is not UTF-8"));
                None
            }
            value => value.ok().filter(|value| !value.is_empty()),
        }
    }

    /// `expected` completes "use ...".
    fn parsed<T>(&mut self, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let value = self.text(name)?;
        let parsed = parse(&value.trim().to_lowercase());
        self.warnings.extend(parsed.is_none().then(|| format!("{name}={value} is ignored: use {expected}")));
        parsed
    }

    pub fn choice(&mut self, name: &str, choices: &[&'static str]) -> Option<&'static str> {
        self.parsed(name, &choices.join(" or "), |value| {
            choices.iter().copied().find(|choice| *choice == value)
        })
    }

    pub fn number<T: FromStr + PartialOrd + Display>(
        &mut self,
        name: &str,
        range: RangeInclusive<T>,
    ) -> Option<T> {
        let expected = format!("a number from {} to {}", range.start(), range.end());
        self.parsed(name, &expected, |value| value.parse().ok().filter(|number| range.contains(number)))
    }

    /// The exporter reads these lists itself. They may hold keys, so the warning does not quote them.
    pub fn pairs(&mut self, name: &str) -> Option<String> {
        let list = self.text(name)?;
        if list.split_terminator(',').any(|pair| !pair.contains('=')) {
            self.warnings.push(format!("part of {name} is ignored: write it as name=value,name=value"));
        }
        Some(list)
    }

    /// An exporter's setting: that for traces, or else that for every signal.
    pub fn exporter<T>(&mut self, suffix: &str, read: impl Fn(&mut Self, &str) -> Option<T>) -> Option<T> {
        ["TRACES_", ""].iter().find_map(|signal| read(self, &format!("OTEL_EXPORTER_OTLP_{signal}{suffix}")))
    }

    /// An exporter's setting, after the name of the variable that decides it.
    pub fn setting(&mut self, suffix: &str) -> Option<(String, String)> {
        self.exporter(suffix, |variables, name| Some((name.into(), variables.text(name)?)))
    }
}
