use std::path::Path;

use anyhow::anyhow;
use serde::Serialize;
use serde_json::Value;

use super::{file, units::Size};

#[derive(Debug, thiserror::Error)]
pub enum YamlError {
    #[error("not valid YAML: {0}")]
    Syntax(Box<serde_saphyr::Error>),
    #[error("not text in UTF-8 or UTF-16")]
    Encoding,
}

/// The non-empty documents of a YAML or JSON text. An error gives the line, but never quotes it. As for kubectl, `0644` is octal.
pub fn documents(text: &str) -> Result<Vec<Value>, YamlError> {
    read(text, false)
}

/// The same of a file, which an error names.
pub fn documents_in(path: &Path, limit: Size) -> anyhow::Result<Vec<Value>> {
    let documents = decode(file::read(path, limit)?).and_then(|text| documents(&text));
    documents.map_err(|why| anyhow!("{}: {why}", path.display()))
}

/// Whether it has a plain number that starts with a zero, which may have been meant as octal, decimal or text.
pub fn has_leading_zero(text: &str) -> Result<bool, YamlError> {
    Ok(read(text, true)? != read(text, false)?)
}

fn read(text: &str, leading_zero_is_text: bool) -> Result<Vec<Value>, YamlError> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        // Or the parser keeps them, and refuses more than 32 in a row.
        emit_comments: false,
        strict_booleans: true,
        legacy_octal_numbers: true,
        leading_zero_numbers_as_strings: leading_zero_is_text,
    };
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| YamlError::Syntax(error.into()))?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// As client-go reads a kubeconfig: only the first document, with `yes` as true, and the last of a repeated key.
pub fn first_document(bytes: Vec<u8>) -> Result<Value, YamlError> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
    };
    let text = decode(bytes)?;
    let mut text = text.strip_prefix('\u{feff}').unwrap_or(&text).as_bytes();
    let first = serde_saphyr::read_with_options(&mut text, options).next();
    first.unwrap_or(Ok(Value::Null)).map_err(|error| YamlError::Syntax(error.into()))
}

/// Decodes a file as editors save it: UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: Vec<u8>) -> Result<String, YamlError> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    text.ok_or(YamlError::Encoding)
}

pub fn to_string(document: &impl Serialize) -> anyhow::Result<String> {
    Ok(serde_saphyr::to_string(document)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_block_that_is_commented_out_changes_nothing() {
        let text = format!("replacements:\n{}- a\n", "# - source: {}\n".repeat(200));
        let clean = serde_json::json!({"replacements": ["a"]});
        assert_eq!(super::first_document(text.clone().into()).unwrap(), clean);
        assert_eq!(super::documents(&text).unwrap(), [clean]);
    }
}
