use std::fmt;

use serde_json::Value;

use crate::host::types;

const MOST_CAUSES: usize = 32;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a pass failed. `?` converts any standard error into one, with its causes in the message.
///
/// A pass that returns one is run again with backoff, unless it is [terminal](Error::terminal).
#[derive(Clone)]
pub struct Error {
    code: ErrorCode,
    message: String,
    terminal: bool,
    status: Option<u16>,
    /// `None` if the plugin's own code made the error. Otherwise the host's details, if any.
    details: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorCode {
    NotFound,
    AlreadyExists,
    /// The object is not the version that the write was meant for.
    Conflict,
    /// Refused by the plugin's grant or by the server.
    Forbidden,
    /// The call or its object is malformed, or past a limit.
    Invalid,
    /// No answer in time, or a server failure. A write may or may not have happened.
    Unavailable,
    Other,
}

impl Error {
    pub fn new(message: impl fmt::Display) -> Self {
        Self {
            code: ErrorCode::Other,
            message: message.to_string(),
            terminal: false,
            status: None,
            details: None,
        }
    }

    /// A failure that retrying cannot mend. The next pass comes only when something changes.
    pub fn terminal(message: impl fmt::Display) -> Self {
        Self { terminal: true, ..Self::new(message) }
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(self, doing: impl fmt::Display) -> Self {
        Self { message: format!("{doing}: {}", self.message), ..self }
    }

    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// The HTTP status, if it was a server that refused the call and not the host.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// The API server's `Status` object, with its `reason` and `details.causes`. The host withholds one that may
    /// quote a Secret.
    pub fn status_object(&self) -> Option<Value> {
        let mut details: Value = serde_json::from_slice(self.details.as_ref()?).ok()?;
        details.get_mut("body").map(Value::take).filter(Value::is_object)
    }

    pub fn is_terminal(&self) -> bool {
        self.terminal
    }

    pub(crate) fn with_code(code: ErrorCode, message: impl fmt::Display) -> Self {
        Self { code, details: Some(Vec::new()), ..Self::new(message) }
    }

    /// Whether a call failed, as opposed to the plugin having decided something.
    pub(crate) fn is_failed_call(&self) -> bool {
        self.details.is_some()
    }

    pub(crate) fn from_host(error: types::Error) -> Self {
        let code = match error.code {
            types::ErrorCode::NotFound => ErrorCode::NotFound,
            types::ErrorCode::AlreadyExists => ErrorCode::AlreadyExists,
            types::ErrorCode::Conflict => ErrorCode::Conflict,
            types::ErrorCode::Forbidden => ErrorCode::Forbidden,
            types::ErrorCode::Invalid => ErrorCode::Invalid,
            types::ErrorCode::Unavailable => ErrorCode::Unavailable,
            types::ErrorCode::Other => ErrorCode::Other,
        };
        let details: Value = serde_json::from_slice(&error.details).unwrap_or_default();
        let status = details["status"].as_u64().and_then(|status| status.try_into().ok());
        Self { code, message: error.message, terminal: false, status, details: Some(error.details) }
    }
}

/// Turns the one failure that a caller expects into `None`.
pub(crate) fn unless<T>(expected: ErrorCode, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code == expected => Ok(None),
        other => other.map(Some),
    }
}

/// For a call that may fail in one way without harm: `api.patch(name, &patch).unless(ErrorCode::NotFound)?`.
pub trait Unless<T> {
    /// `None` if the call failed with that code.
    fn unless(self, expected: ErrorCode) -> Result<Option<T>>;
}

impl<T> Unless<T> for Result<T> {
    fn unless(self, expected: ErrorCode) -> Result<Option<T>> {
        unless(expected, self)
    }
}

// These two leave out the details, since plugins compare errors with their own and put them in statuses.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (self.code, &self.message, self.terminal, self.status)
            == (other.code, &other.message, other.terminal, other.status)
    }
}

impl Eq for Error {}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("code", &self.code)
            .field("message", &self.message)
            .field("terminal", &self.terminal)
            .field("status", &self.status)
            .finish()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(with_causes(&error))
    }
}

/// Many errors quote their cause already.
fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source()).take(MOST_CAUSES);
    causes.map(ToString::to_string).fold(error.to_string(), |message, cause| {
        if message.contains(&cause) { message } else { format!("{message}: {cause}") }
    })
}

/// Lets `?` pass an error into a function that returns `anyhow::Result`. [`Error::from_anyhow`] is the way back.
#[cfg(feature = "anyhow")]
impl From<Error> for anyhow::Error {
    fn from(error: Error) -> Self {
        Self::msg(error)
    }
}

#[cfg(feature = "anyhow")]
impl Error {
    /// For `.map_err(Error::from_anyhow)?`. The message has every context and cause. If it began as an `Error`, it keeps
    /// that one's code, status and terminal flag.
    pub fn from_anyhow(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        Self { message, ..error.downcast().unwrap_or_else(|_| Self::new("")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct Layer(&'static str, Option<Box<Layer>>);

    impl fmt::Display for Layer {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }
    }

    impl std::error::Error for Layer {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            self.1.as_deref().map(|cause| cause as _)
        }
    }

    #[test]
    fn each_cause_is_told_once() {
        let layers = ["no such host", "connecting: no such host", "logging in"];
        let error = layers.into_iter().fold(None, |cause, text| Some(Layer(text, cause.map(Box::new))));
        assert_eq!(Error::from(error.unwrap()).to_string(), "logging in: connecting: no such host");
    }

    #[cfg(feature = "anyhow")]
    #[test]
    fn an_error_comes_back_from_anyhow_with_its_code_and_flag() {
        let through = |error: Error| Error::from_anyhow(anyhow::Error::from(error).context("b").context("a"));
        for error in
            [Error::terminal("c"), Error { status: Some(409), ..Error::with_code(ErrorCode::Conflict, "c") }]
        {
            assert_eq!(through(error.clone()), error.context("a: b"));
        }
        assert_eq!(Error::from_anyhow(anyhow::anyhow!("b").context("a")), Error::new("a: b"));
    }
}
