//! An API server's `Warning` headers, as for a field that it pruned or a version that is deprecated.

use std::sync::Arc;

use http::{HeaderMap, header::WARNING};
use parking_lot::Mutex;

use crate::util::text::shorten;

const MOST: usize = 256;
const LONGEST: usize = 1024;

/// Is given the text of each warning.
pub type WarningHandler = Arc<dyn Fn(&str) + Send + Sync>;

/// The first distinct warnings, in order.
#[derive(Default)]
pub struct Warnings(Mutex<Vec<String>>);

impl Warnings {
    /// Logs each that is new. Without a plugin they are about the host's own requests, the shared watches among them.
    pub fn logger(self: &Arc<Self>, plugin: Option<&str>) -> WarningHandler {
        let (seen, plugin) = (self.clone(), plugin.map(String::from));
        Arc::new(move |warning| {
            let Some(count) = seen.add(warning) else { return };
            tracing::warn!(plugin, warning, "API server warning");
            if count == MOST {
                tracing::warn!(plugin, "the API server has sent {MOST} distinct warnings; dropping the rest");
            }
        })
    }

    /// Only keeps them, for [`Warnings::take`].
    pub fn collector(self: &Arc<Self>) -> WarningHandler {
        let seen = self.clone();
        Arc::new(move |warning| _ = seen.add(warning))
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }

    /// If it was added, how many there are now.
    fn add(&self, warning: &str) -> Option<usize> {
        let mut seen = self.0.lock();
        (seen.len() < MOST && !seen.iter().any(|known| known == warning)).then(|| {
            seen.push(warning.into());
            seen.len()
        })
    }
}

pub fn report(headers: &HeaderMap, handler: &WarningHandler) {
    for value in headers.get_all(WARNING) {
        for text in texts(&String::from_utf8_lossy(value.as_bytes())) {
            handler(&shorten(&text, LONGEST));
        }
    }
}

/// Reads `CODE AGENT "TEXT" ["DATE"], ...`. A proxy may join headers, and add its own under other codes than 299.
fn texts(header: &str) -> Vec<String> {
    let (mut texts, mut rest) = (Vec::new(), header.chars());
    loop {
        let lead: String = rest.by_ref().take_while(|c| *c != '"').collect();
        let mut text = String::new();
        loop {
            match rest.next() {
                None => return texts,
                Some('"') => break,
                Some('\\') => text.extend(rest.next()),
                Some(c) => text.push(c),
            }
        }
        texts.extend(lead.trim_start_matches([',', ' ']).starts_with("299 ").then_some(text));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_and_dated_headers_are_read_and_other_codes_are_not() {
        let header = r#"299 - "unknown field \"a\\b\", é", 110 cache "stale" "Sat, 1 Jan", 299 - "two" "date", 299 - "cut"#;
        assert_eq!(texts(header), [r#"unknown field "a\b", é"#, "two"]);
        assert_eq!(texts("not a warning"), [""; 0]);
    }

    #[test]
    fn only_so_many_distinct_ones_are_kept() {
        let warnings = Arc::new(Warnings::default());
        let collect = warnings.collector();
        (0..4 * MOST).for_each(|number| collect(&(number / 2).to_string()));
        assert_eq!(warnings.take(), (0..MOST).map(|number| number.to_string()).collect::<Vec<_>>());
    }
}
