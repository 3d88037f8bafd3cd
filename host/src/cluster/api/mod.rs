//! Raw requests to one API server.

pub mod access;
pub mod catalog;
mod connections;
pub mod discovery;
pub mod events;
pub mod fence;
pub mod listing;
pub mod schemas;
mod transport;
pub mod warnings;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use serde::de::DeserializeOwned;

use tokio::{runtime::Handle, time::Instant};

use self::{
    fence::Fence,
    listing::{Listed, Listing},
    transport::{Session, Transport},
    warnings::{WarningHandler, Warnings},
};
use super::{
    error::{broken, refusal, silence, unanswered, unreadable},
    kubeconfig::Endpoint,
    members::Members,
};
use crate::{
    model::{CallError, Code, source::Reference},
    util::{backoff::Backoff, tls::USER_AGENT},
};

/// A little more than the server's own limit, so that a write is over when the wait is.
pub const TIMEOUT: Duration = Duration::from_secs(65);
const LARGEST_REPLY: usize = 256 << 20;
const THROTTLED: Backoff = Backoff::millis(250, 8000);

#[derive(Clone)]
pub struct Api {
    transport: Arc<Transport>,
    /// Background work runs here, never on the threads that run plugins.
    pub runtime: Handle,
    pub fence: Fence,
    /// The kubeconfig context's namespace, or the pod's.
    pub namespace: String,
    pub largest_reply: usize,
    pub on_warning: WarningHandler,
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
    is_resent: bool,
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
            is_resent: true,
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

    pub fn json(self, body: impl ToString) -> Self {
        Self { body: body.to_string().into(), ..self }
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

    /// For a request to which 429 is an answer, as it is to an eviction that a budget forbids.
    pub fn only_once(self) -> Self {
        Self { is_resent: false, ..self }
    }
}

impl Api {
    /// Call this on the runtime that is to run its background work.
    pub fn new(endpoint: Endpoint) -> anyhow::Result<Self> {
        let namespace = endpoint.namespace.clone();
        let (runtime, fence) = (Handle::current(), Fence::default());
        Ok(Self {
            transport: Transport::new(endpoint)?,
            runtime,
            fence,
            namespace,
            largest_reply: LARGEST_REPLY,
            on_warning: Arc::new(Warnings::default()).logger(None),
            impersonate: None,
        })
    }

    /// Waits for the first credentials, which may take a person some time.
    pub async fn log_in(&self) -> Result<(), CallError> {
        self.transport.session().await.map(drop)
    }

    pub fn impersonating(&self, account: &Reference) -> Result<Self, CallError> {
        let user = format!("system:serviceaccount:{}:{}", account.namespace, account.name);
        let user = HeaderValue::try_from(user).map_err(|error| Code::Invalid.because(error))?;
        Ok(Self { impersonate: Some(user), ..self.clone() })
    }

    /// Resends only after a 401 or a 429, which say that the server did nothing. Dropping the future abandons it.
    pub async fn send(&self, request: Request) -> Result<Bytes, CallError> {
        Ok(self.send_if(request, || Ok(())).await?.1)
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: Request) -> Result<T, CallError> {
        serde_json::from_slice(&self.send(request).await?).map_err(unreadable)
    }

    /// Like `send`, but asks `may_send` before every attempt, and returns the status too.
    pub async fn send_if(
        &self,
        request: Request,
        may_send: impl Fn() -> Result<(), CallError>,
    ) -> Result<(StatusCode, Bytes), CallError> {
        let send = || self.send_once(request.clone(), &may_send);
        resend_while_throttled(if request.is_resent { request.timeout } else { Duration::ZERO }, send).await
    }

    /// A server that is starting denies kinds and permissions that it has.
    pub async fn check_ready(&self) -> Result<(), CallError> {
        match self.send(Request::get("/readyz").timeout(Duration::from_secs(10))).await {
            Err(error) if error.code == Code::Unavailable => {
                Err(Code::Unavailable.because(format!("the API server is not ready: {error}")))
            }
            // A refusal says nothing either way.
            _ => Ok(()),
        }
    }

    async fn send_once(
        &self,
        request: Request,
        may_send: impl Fn() -> Result<(), CallError>,
    ) -> Result<(StatusCode, Bytes), CallError> {
        let timeout = request.timeout;
        let whole = async {
            let (status, body) = self.open_if(request, may_send).await?;
            Ok((status, collect(body, self.largest_reply).await?))
        };
        tokio::time::timeout(timeout, whole).await.map_err(|_| silence(timeout))?
    }

    /// Hands `take` each item of one page as it arrives, and gives up on a page of more than `largest` bytes.
    pub async fn list_once(
        &self,
        request: Request,
        largest: usize,
        mut take: impl FnMut(Members),
    ) -> Result<Listed, CallError> {
        let timeout = request.timeout;
        let whole = async {
            let mut body = self.open(request).await?;
            let (mut listing, mut bytes, mut items) = (Listing::default(), 0, 0);
            while let Some(frame) = body.frame().await {
                let chunk = frame.map_err(|error| broken(&error))?.into_data().unwrap_or_default();
                bytes += chunk.len();
                if bytes > largest.min(self.largest_reply) {
                    return Ok(Listed::TooLarge { items });
                }
                listing.feed(&chunk, |item| {
                    items += 1;
                    take(item)
                })?;
            }
            Ok(Listed::Page { metadata: listing.finish(&[], take)?, bytes })
        };
        tokio::time::timeout(timeout, whole).await.map_err(|_| silence(timeout))?
    }

    /// The body of a successful reply, unread. The caller limits the wait.
    pub async fn open(&self, request: Request) -> Result<Incoming, CallError> {
        Ok(self.open_if(request, || Ok(())).await?.1)
    }

    /// `may_send` is asked after any login, which can take a while.
    async fn open_if(
        &self,
        request: Request,
        may_send: impl Fn() -> Result<(), CallError>,
    ) -> Result<(StatusCode, Incoming), CallError> {
        let session = self.transport.session().await?;
        may_send()?;
        match self.exchange(&session, &request).await {
            Err(refusal) if refusal.status == Some(401) => {
                let renewed = self.transport.after_refusal(session).await?.ok_or(refusal)?;
                may_send()?;
                Box::pin(self.exchange(&renewed, &request)).await
            }
            result => result,
        }
    }

    async fn exchange(
        &self,
        session: &Session,
        request: &Request,
    ) -> Result<(StatusCode, Incoming), CallError> {
        let mut builder = http::Request::builder()
            .method(request.method.clone())
            .uri([&*self.transport.base, &request.url].concat())
            .header(header::ACCEPT, HeaderValue::from_static(request.accept))
            .header(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        if !request.body.is_empty() {
            builder = builder.header(header::CONTENT_TYPE, HeaderValue::from_static(request.content_type));
        }
        if let Some(authorization) = &session.credential.authorization {
            builder = builder.header(header::AUTHORIZATION, authorization);
        }
        // A plugin's account has none of the groups that the kubeconfig gives the host.
        builder = match &self.impersonate {
            Some(user) => builder.header("impersonate-user", user),
            None => self
                .transport
                .impersonation
                .iter()
                .fold(builder, |builder, (name, value)| builder.header(name, value)),
        };
        let request =
            builder.body(Full::new(request.body.clone())).map_err(|error| Code::Invalid.because(error))?;
        let response = session.connections.send(request).await.map_err(|error| unanswered(&error))?;
        let (head, body) = response.into_parts();
        warnings::report(&head.headers, &self.on_warning);
        if head.status.is_success() {
            return Ok((head.status, body));
        }
        let mut error = refusal(head.status.as_u16(), &collect(body, 4 << 20).await.unwrap_or_default());
        let seconds =
            head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        error.retry_after =
            seconds.map(|seconds| Duration::from_secs(seconds.min(300))).or(error.retry_after);
        Err(error)
    }
}

/// Only a 429 says that the server did nothing.
pub async fn resend_while_throttled<T, F: Future<Output = Result<T, CallError>>>(
    patience: Duration,
    send: impl Fn() -> F,
) -> Result<T, CallError> {
    let deadline = Instant::now() + patience;
    for attempt in 1.. {
        match send().await {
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

/// Copies each chunk as it comes, since a chunk keeps the connection's whole read buffer alive.
async fn collect(body: Incoming, largest: usize) -> Result<Bytes, CallError> {
    let (mut body, mut whole) = (Limited::new(body, largest), Vec::new());
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| broken(&*error))?;
        whole.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
    }
    Ok(whole.into())
}
