use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, ErrorCode, Result, present::Present};

/// Parses `bytes`; a failure names `what` and the field that does not fit.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8], what: impl FnOnce() -> String) -> Result<T> {
    // Checking the whole text at once is faster than checking each string in it.
    if let Ok(Ok(parsed)) = str::from_utf8(bytes).map(serde_json::from_str) {
        return Ok(parsed);
    }
    // Tracking the path is slow, so only a second attempt does it.
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    match serde_path_to_error::deserialize(&mut reader) {
        Ok(parsed) => reader.end().map(|()| parsed).map_err(|error| misfit(what(), "", &error)),
        Err(error) => Err(misfit(what(), &error.path().to_string(), error.inner())),
    }
}

fn misfit(what: String, field: &str, error: &serde_json::Error) -> Error {
    let cause = error.to_string();
    let why = match cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _position)| cause) {
        "recursion limit exceeded" => {
            format!("{what} is nested more than 127 levels deep, which is the limit")
        }
        cause => format!("{what} does not fit the plugin's type at {field}: {cause}"),
    };
    Error::with_code(ErrorCode::Other, why)
}

/// Serialises `value`, which is expected to take about `size` bytes.
pub(crate) fn write(value: &impl Serialize, size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size + 256);
    serde_json::to_writer(&mut bytes, value)?;
    Ok(bytes)
}

/// Serialises an object with its `None`s left out, so that a null in the result is a JSON null.
pub(crate) fn write_object(object: &impl Serialize, size: usize) -> Result<Vec<u8>> {
    write(&Present(object), size)
}

/// Like [`write_object`], as a value.
pub(crate) fn to_object(object: &impl Serialize) -> Result<serde_json::Value> {
    Ok(serde_json::to_value(Present(object))?)
}

/// Also true for a string with that word in it.
pub(crate) fn may_have_null(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| text.contains("null"))
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    #[test]
    fn too_deep_a_value_names_the_limit() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        let parse = |depth| super::parse::<serde_json::Value>(nested(depth).as_bytes(), || "Widget a".into());
        assert!(parse(127).is_ok());
        assert_eq!(
            parse(128).unwrap_err().to_string(),
            "Widget a is nested more than 127 levels deep, which is the limit"
        );
    }

    #[test]
    fn a_misfit_names_its_field() {
        type Nested = BTreeMap<String, BTreeMap<String, u8>>;
        let error = super::parse::<Nested>(br#"{"spec":{"size":"big"}}"#, || "Widget a".into()).unwrap_err();
        assert_eq!(
            error.to_string(),
            r#"Widget a does not fit the plugin's type at spec.size: invalid type: string "big", expected u8"#
        );
    }
}
