//! Reads a review within its limit, and within a budget for all that are under way.

use std::time::Instant;

use axum::{body::HttpBody, extract::Request, http::StatusCode};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::call::Failure;
use crate::{model::webhook::ReviewType, util::units::Size};

/// Twice the server's limit on an object, and some more.
const LARGEST_ADMISSION: Size = Size::mebibytes(8);
/// A whole list may come at once.
const LARGEST_CONVERSION: Size = Size::mebibytes(128);

/// In bytes that have arrived, so that a client cannot reserve any by announcing them.
static BUDGET: Semaphore = Semaphore::const_new(256 << 20);

/// Of each review. The connections bound these, and no plugin's large reviews can crowd out another's usual ones.
const FREE: usize = 256 << 10;

pub struct Body {
    bytes: Vec<u8>,
    _budget: SemaphorePermit<'static>,
}

impl Body {
    pub fn text(&self) -> Result<&str, Failure> {
        str::from_utf8(&self.bytes).map_err(Failure::malformed)
    }
}

pub async fn read(request: Request, r#type: ReviewType, deadline: Instant) -> Result<Body, Failure> {
    let limit = if r#type == ReviewType::Convert { LARGEST_CONVERSION } else { LARGEST_ADMISSION };
    let too_large = || {
        Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the review is larger than the limit of {limit}"))
    };
    let take = |bytes: usize| {
        BUDGET.try_acquire_many(bytes as u32).map_err(|_| {
            Failure::new(StatusCode::SERVICE_UNAVAILABLE, "too many large reviews are under way")
        })
    };
    let mut body = request.into_body();
    if body.size_hint().lower() > limit.0 {
        return Err(too_large());
    }
    let (mut bytes, mut budget) = (Vec::new(), take(0)?);
    let late = |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the review did not arrive in time");
    while let Some(frame) = tokio::time::timeout_at(deadline.into(), body.frame()).await.map_err(late)? {
        let chunk = frame.map_err(Failure::malformed)?.into_data().unwrap_or_default();
        if bytes.len() + chunk.len() > limit.bytes() {
            return Err(too_large());
        }
        budget.merge(take((bytes.len() + chunk.len()).saturating_sub(FREE) - budget.num_permits())?);
        bytes.extend_from_slice(&chunk);
    }
    Ok(Body { bytes, _budget: budget })
}
