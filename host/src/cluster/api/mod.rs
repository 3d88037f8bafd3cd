//! Raw requests to one API server.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, header};
use http_body_util::{BodyExt, Limited};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{runtime::Handle, time::Instant};

use super::{
    Fence,
    listing::{ListMetadata, Listing},
    members::Members,
    transport::{ReplyBody, Transport},
};
use crate::model::{CallError, Code, backoff::Backoff, plugin::Reference, shorten};

/// A little more than the server's own limit, so that a write is over when the wait is.
const TIMEOUT: Duration = Duration::from_secs(65);
const LARGEST_REPLY: usize = 256 << 20;
const THROTTLED: Backoff = Backoff::millis(250, 8000);

#[derive(Clone)]
pub struct Api {
    transport: Transport,
    /// Background work runs here, never on the threads that run plugins.
    pub runtime: Handle,
    pub fence: Fence,
    /// The kubeconfig context's namespace, or the pod's.
    pub namespace: String,
    pub largest_reply: usize,
    impersonate: Option<HeaderValue>,
}

#[derive(Clone)]
pub struct Request {
    method: Method,
    url: String,
    accept: &'static str,
    content_type: &'static str,
    body: Bytes,
    timeout: Duration,
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        let json = "application/json";
        Self {
            method,
            url: path.into(),
            accept: json,
            content_type: json,
            body: Bytes::new(),
            timeout: TIMEOUT,
        }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    /// An empty value is left out.
    pub fn param(mut self, name: &str, value: &str) -> Self {
        if !value.is_empty() {
            self.url.push(if self.url.contains('?') { '&' } else { '?' });
            self.url.extend(
                [name, "="].into_iter().chain(url::form_urlencoded::byte_serialize(value.as_bytes())),
            );
        }
        self
    }

    pub fn json(self, body: &Value) -> Self {
        Self { body: serde_json::to_vec(body).unwrap_or_default().into(), ..self }
    }

    pub fn content_type(self, content_type: &'static str) -> Self {
        Self { content_type, ..self }
    }

    /// Asks the server to leave out all but metadata.
    pub fn metadata_only(self, wanted: bool, list: bool) -> Self {
        let accept = match (wanted, list) {
            (false, _) => self.accept,
            (true, false) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
            (true, true) => {
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
            }
        };
        Self { accept, ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

impl Api {
    /// Call this on the runtime that is to run its background work.
    pub fn new(mut config: kube::Config) -> Result<Self, kube::Error> {
        config.headers.push((
            header::USER_AGENT,
            HeaderValue::from_static(concat!("pintle/", env!("CARGO_PKG_VERSION"))),
        ));
        let namespace = config.default_namespace.clone();
        let (runtime, fence) = (Handle::current(), Fence::default());
        Ok(Self {
            transport: Transport::new(config)?,
            runtime,
            fence,
            namespace,
            largest_reply: LARGEST_REPLY,
            impersonate: None,
        })
    }

    pub fn impersonating(&self, account: &Reference) -> Result<Self, CallError> {
        let user = format!("system:serviceaccount:{}:{}", account.namespace, account.name);
        let user = HeaderValue::try_from(user).map_err(|error| Code::Invalid.because(error))?;
        Ok(Self { impersonate: Some(user), ..self.clone() })
    }

    /// Resends only after a 429, which says that the server did nothing. Dropping the future abandons it.
    pub async fn send(&self, request: Request) -> Result<Bytes, CallError> {
        self.send_if(request, || Ok(())).await
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: Request) -> Result<T, CallError> {
        serde_json::from_slice(&self.send(request).await?).map_err(unreadable)
    }

    /// Like `send`, but asks `may_send` before every attempt.
    pub(super) async fn send_if(
        &self,
        request: Request,
        may_send: impl Fn() -> Result<(), CallError>,
    ) -> Result<Bytes, CallError> {
        let deadline = Instant::now() + request.timeout;
        for attempt in 1.. {
            may_send()?;
            match self.send_once(request.clone()).await {
                Err(error) if error.status == Some(429) => {
                    let due =
                        Instant::now() + THROTTLED.after(attempt).max(error.retry_after.unwrap_or_default());
                    if due >= deadline {
                        return Err(error);
                    }
                    tokio::time::sleep_until(due).await;
                }
                result => return result,
            }
        }
        unreachable!("the deadline ends the loop")
    }

    async fn send_once(&self, request: Request) -> Result<Bytes, CallError> {
        let timeout = request.timeout;
        let whole = async { collect(self.open(request).await?, self.largest_reply).await };
        tokio::time::timeout(timeout, whole).await.map_err(|_| silence(timeout))?
    }

    /// Hands `take` each item of one page as it arrives. Also returns the reply's length.
    pub(super) async fn list_once(
        &self,
        request: Request,
        mut take: impl FnMut(Members),
    ) -> Result<(ListMetadata, usize), CallError> {
        let timeout = request.timeout;
        let whole = async {
            let mut body = Limited::new(self.open(request).await?, self.largest_reply);
            let (mut listing, mut length) = (Listing::default(), 0);
            while let Some(frame) = body.frame().await {
                let chunk = frame.map_err(|error| broken(&*error))?.into_data().unwrap_or_default();
                length += chunk.len();
                listing.feed(&chunk, &mut take)?;
            }
            Ok((listing.finish(&[], take)?, length))
        };
        tokio::time::timeout(timeout, whole).await.map_err(|_| silence(timeout))?
    }

    /// The body of a successful reply, unread. The caller limits the wait.
    pub(super) async fn open(&self, request: Request) -> Result<ReplyBody, CallError> {
        let mut builder = http::Request::builder()
            .method(request.method)
            .uri(request.url)
            .header(header::ACCEPT, request.accept);
        if !request.body.is_empty() {
            builder = builder.header(header::CONTENT_TYPE, request.content_type);
        }
        if let Some(user) = &self.impersonate {
            builder = builder.header("impersonate-user", user);
        }
        let request = builder.body(request.body.into()).map_err(|error| Code::Invalid.because(error))?;
        let response = self.transport.send(request).await;
        let response = response.map_err(|error| Code::Unavailable.because(describe(&*error)))?;
        let (head, body) = response.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let mut error = refusal(head.status.as_u16(), &collect(body, 4 << 20).await.unwrap_or_default());
        let seconds =
            head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        error.retry_after =
            seconds.map(|seconds| Duration::from_secs(seconds.min(300))).or(error.retry_after);
        Err(error)
    }
}

/// Copies each chunk as it comes, since a chunk keeps the connection's whole read buffer alive.
async fn collect(body: ReplyBody, largest: usize) -> Result<Bytes, CallError> {
    let (mut body, mut whole) = (Limited::new(body, largest), Vec::new());
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| broken(&*error))?;
        whole.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
    }
    Ok(whole.into())
}

/// The error that a `Status` object, or whatever a proxy sent instead, stands for.
pub(super) fn refusal(status: u16, body: &[u8]) -> CallError {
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
    CallError { code, message, status: Some(status), retry_after }
}

fn broken(error: &dyn std::error::Error) -> CallError {
    Code::Unavailable.because(format!("reading the reply: {}", describe(error)))
}

pub(super) fn silence(waited: Duration) -> CallError {
    Code::Unavailable.because(format!("the API server sent nothing for {waited:.0?}"))
}

pub(super) fn unreadable(error: impl std::fmt::Display) -> CallError {
    Code::Unavailable.because(format!("the API server's reply is unreadable: {error}"))
}

/// An error with its causes, leaving out those that it already quotes.
pub fn describe(error: &dyn std::error::Error) -> String {
    std::iter::successors(error.source(), |cause| cause.source()).fold(error.to_string(), |text, cause| {
        let cause = cause.to_string();
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}
