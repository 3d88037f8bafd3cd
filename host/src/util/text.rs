//! Text for messages.

use std::borrow::Cow;

/// `text` on one line, with nothing in it that a terminal or a log reader would act on.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_control)
}

/// Like [`printable`], but line feeds stay. The escapes are JSON's, so JSON keeps its meaning.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    escape(text, |c| c != '\n' && is_control(c))
}

/// Also Unicode's line separators, and the marks that reorder what follows them.
fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, is_escaped: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&is_escaped) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if !is_escaped(c) => escaped.push(c),
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' => escaped.push_str("\\t"),
            _ => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
        }
    }
    escaped.into()
}

/// At most `limit` bytes of `text`, marked if it was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))])
}

/// An error with its causes, leaving out those that it already quotes.
pub fn describe(error: &dyn std::error::Error) -> String {
    std::iter::successors(error.source(), |cause| cause.source()).fold(error.to_string(), |text, cause| {
        let cause = cause.to_string();
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}

/// Sixteen hex digits that are the same in every release.
pub fn fingerprint(text: &str) -> String {
    hex::encode(&aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, text.as_bytes()).as_ref()[..8])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn control_codes_are_spelled_out_and_other_text_is_left_alone() {
        let text = "a\n\u{1b}[2J\r\u{9b}\u{202e} é\\n 日本";
        assert_eq!(printable(text), r"a\n\u001b[2J\r\u009b\u202e é\n 日本");
        assert_eq!(printable_lines("a\n\u{7}"), "a\n\\u0007");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_control_code_is_left_and_json_keeps_its_meaning(text in "[\\x00-\\xa0\\u{2020}-\\u{2070}]{0,40}") {
            let once = printable(&text);
            prop_assert!(!once.contains(is_control));
            prop_assert_eq!(&printable(&once), &once);
            let json = serde_json::to_string_pretty(&[&text]).unwrap();
            prop_assert_eq!(serde_json::from_str::<[String; 1]>(&printable_lines(&json)).unwrap(), [text.clone()]);
        }
    }
}
