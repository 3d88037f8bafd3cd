use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

/// Why a call to a cluster, or by a plugin, failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub code: Code,
    pub message: String,
    /// The HTTP status, if a server answered.
    pub status: Option<u16>,
    /// The JSON of the server's `Status` object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Box<str>>,
    #[serde(skip)]
    pub retry_after: Option<Duration>,
    /// No connection could be made, so the server certainly did nothing.
    #[serde(skip)]
    pub was_never_sent: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Code {
    NotFound,
    AlreadyExists,
    Conflict,
    Forbidden,
    Invalid,
    Unavailable,
    Other,
}

impl Code {
    pub fn because(self, message: impl fmt::Display) -> CallError {
        CallError {
            code: self,
            message: message.to_string(),
            status: None,
            body: None,
            retry_after: None,
            was_never_sent: false,
        }
    }
}

impl CallError {
    /// Turns "not found" into `None`.
    pub fn optional<T>(result: Result<T, Self>) -> Result<Option<T>, Self> {
        match result {
            Err(error) if error.code == Code::NotFound => Ok(None),
            other => other.map(Some),
        }
    }
}
