use crate::{
    model::{CONTRACT, CallError, Code},
    util::text::shorten,
};

/// A call's `options`. An unknown one is refused by name, since the plugin may depend on its effect.
pub fn options<T: serde::de::DeserializeOwned + Default>(json: &str) -> Result<T, CallError> {
    if json.is_empty() {
        return Ok(T::default());
    }
    let invalid = |error| format!("invalid options for this host, which implements {}: {error}", CONTRACT);
    serde_json::from_str(json).map_err(|error| Code::Invalid.because(shorten(&invalid(error), 1000)))
}

pub fn invalid(message: impl std::fmt::Display) -> CallError {
    Code::Invalid.because(message)
}
