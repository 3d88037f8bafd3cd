//! The errors that replies stand for.

use std::time::Duration;

use serde_json::Value;

use crate::{
    model::{CallError, Code},
    util::text::{describe, shorten},
};

const LARGEST_STATUS: usize = 64 << 10;

/// The error that a `Status` object, or whatever a proxy sent instead, stands for.
pub fn refusal(status: u16, body: &[u8]) -> CallError {
    let details: Value = serde_json::from_slice(body).unwrap_or_default();
    let code = match status {
        404 => Code::NotFound,
        409 if details["reason"] == "AlreadyExists" => Code::AlreadyExists,
        409 => Code::Conflict,
        401 | 403 => Code::Forbidden,
        400 | 405 | 413 | 415 | 422 => Code::Invalid,
        408 | 429 | 500.. => Code::Unavailable,
        _ => Code::Other,
    };
    let message = details["message"]
        .as_str()
        .map_or_else(|| format!("the server answered {status}"), |text| shorten(text, 2000));
    let retry_after =
        details["details"]["retryAfterSeconds"].as_u64().map(|seconds| Duration::from_secs(seconds.min(300)));
    let body =
        (details["kind"] == "Status" && body.len() <= LARGEST_STATUS).then(|| details.to_string().into());
    CallError { status: Some(status), body, retry_after, ..code.because(message) }
}

/// A request that got no reply.
pub fn unanswered(error: &(dyn std::error::Error + 'static)) -> CallError {
    let mut causes = std::iter::successors(Some(error), |cause| cause.source());
    let was_never_sent =
        causes.any(|cause| cause.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect));
    CallError { was_never_sent, ..Code::Unavailable.because(describe(error)) }
}

pub fn broken(error: &dyn std::error::Error) -> CallError {
    Code::Unavailable.because(format!("reading the reply: {}", describe(error)))
}

pub fn silence(waited: Duration) -> CallError {
    Code::Unavailable.because(format!("the API server sent nothing for {waited:.0?}"))
}

pub fn unreadable(error: impl std::fmt::Display) -> CallError {
    Code::Unavailable.because(format!("the API server's reply is unreadable: {error}"))
}
