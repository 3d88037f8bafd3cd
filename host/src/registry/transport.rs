//! HTTP to a registry: TLS, time-outs, retries and bounded replies.
//!
//! The oci-client crate is not used, because it reads manifests of any size and reports a refused or
//! throttled search for signatures as an empty one.

use std::{
    sync::{LazyLock, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER},
};
use indicatif::ProgressBar;
use reqwest::{Body, Client, Response, redirect};
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use super::{Failure, Mirror, printable, recent::Recent};
use crate::util::{
    backoff::Backoff,
    proxy::{InvalidProxy, Proxies},
    text::describe,
    tls::{Roots, Tls},
    units::Size,
};

const CONNECT: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(30);
const WHOLE_REQUEST: Duration = Duration::from_secs(600);
const ATTEMPTS: u32 = 3;
const MOST_REDIRECTS: usize = 10;
const RETRY: Backoff = Backoff::millis(250, 2000);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10);
const LARGEST_ASIDE: Size = Size(256 << 10);
const UPLOAD_CHUNK: usize = 64 << 10;

/// How registries are reached.
#[derive(Default)]
pub struct Registries {
    roots: Roots,
    /// Those that speak plain HTTP, as `HOST:PORT`.
    insecure: Vec<String>,
    pub(super) mirrors: Vec<Mirror>,
    pub(super) recent: Recent,
    secure_client: OnceLock<Result<Client, Failure>>,
    insecure_client: OnceLock<Result<Client, Failure>>,
}

impl Registries {
    pub fn new(roots: Roots, insecure: Vec<String>, mirrors: Vec<Mirror>) -> Self {
        Self { roots, insecure, mirrors, ..Self::default() }
    }

    pub(super) fn is_secure(&self, registry: &str) -> bool {
        !self.insecure.iter().any(|host| host.eq_ignore_ascii_case(registry))
    }

    /// Everything that is asked of a registry can safely be asked twice.
    pub(super) async fn send(
        &self,
        registry: &str,
        request: &Request,
        authorization: Option<&HeaderValue>,
    ) -> Result<Reply, Failure> {
        let client = self.client(self.is_secure(registry))?;
        let mut failures = 0;
        loop {
            let result = exchange(&client, request, authorization)
                .await
                .map_err(|why| Self::unreachable(registry, &request.url, &why.to_string()));
            failures += 1;
            let asked_to_wait = match &result {
                Ok(reply) if matches!(reply.status.as_u16(), 408 | 429 | 499 | 500 | 502..=504 | 522) => {
                    reply.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok())
                }
                Ok(_) => return result,
                Err(_) => None,
            };
            let wait = RETRY.after(failures).max(Duration::from_secs(asked_to_wait.unwrap_or_default()));
            if failures == ATTEMPTS || wait > LONGEST_RETRY_AFTER {
                return result;
            }
            tokio::time::sleep(wait).await;
        }
    }

    fn unreachable(registry: &str, url: &Url, why: &str) -> Failure {
        let remedy = if why.contains("certificate") {
            ". If it has a private certificate authority, pass --ca-bundle".into()
        } else if why.contains("corrupt message") {
            format!(". If it speaks plain HTTP, pass --insecure-registry {registry}")
        } else {
            String::new()
        };
        Failure::Unavailable(format!("cannot reach {}: {why}{remedy}", url.origin().ascii_serialization()))
    }

    fn client(&self, secure: bool) -> Result<Client, Failure> {
        let build = || {
            let builder = Tls::trusting(&self.roots)
                .client()
                .proxy(PROXIES.clone().into_rule())
                .redirect(redirect::Policy::none());
            let client = builder.https_only(secure).connect_timeout(CONNECT).timeout(WHOLE_REQUEST).build();
            client.map_err(|error| Failure::Unavailable(ExchangeError::from(error).to_string()))
        };
        if secure { &self.secure_client } else { &self.insecure_client }.get_or_init(build).clone()
    }
}

static PROXIES: LazyLock<Proxies> = LazyLock::new(|| Proxies::from_environment().or_all());

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub accept: &'static str,
    /// A content type and the content.
    pub body: Option<(&'static str, Bytes)>,
    /// A successful reply is cut off once it is longer than this.
    pub limit: Size,
    pub progress: ProgressBar,
    /// Its body holds credentials, and so follows no redirect to another origin.
    pub is_confidential: bool,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            accept: "*/*",
            body: None,
            limit: LARGEST_ASIDE,
            progress: ProgressBar::hidden(),
            is_confidential: false,
        }
    }
}

pub struct Reply {
    /// After any redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn success(self) -> Result<Self, Failure> {
        if self.status.is_success() { Ok(self) } else { Err(Failure::Unavailable(self.complaint())) }
    }

    pub fn complaint(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let detail =
            body["errors"][0]["message"].as_str().map(|message| format!(" ({})", printable(message)));
        format!("the registry answered {}{}", self.status, detail.unwrap_or_default())
    }
}

/// Follows redirects. The library would send `authorization` on with any hop that stays on the host of the hop before.
async fn follow(
    client: &Client,
    request: &Request,
    authorization: Option<&HeaderValue>,
) -> Result<Response, ExchangeError> {
    let (mut url, mut method, mut body) =
        (request.url.clone(), request.method.clone(), request.body.as_ref());
    for _ in 0..=MOST_REDIRECTS {
        let is_home = url.origin() == request.url.origin();
        if request.is_confidential && body.is_some() && !is_home {
            return Err(ExchangeError::Redirect("a login to another server"));
        }
        PROXIES.choose(&url)?;
        request.progress.set_position(0);
        let mut builder = client.request(method.clone(), url.clone()).header(ACCEPT, request.accept);
        if let Some(authorization) = authorization.filter(|_| is_home) {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        let response = match body {
            Some((content_type, content)) => {
                let builder =
                    builder.header(CONTENT_TYPE, *content_type).header(CONTENT_LENGTH, content.len());
                builder.body(upload(content.clone(), request.progress.clone())).send().await?
            }
            None => timeout(SILENCE, builder.send()).await.map_err(|_| ExchangeError::Silent)??,
        };
        let (status, location) = (response.status().as_u16(), response.headers().get(LOCATION));
        let Some(location) = location.filter(|_| matches!(status, 301..=303 | 307 | 308)) else {
            return Ok(response);
        };
        url = url
            .join(&String::from_utf8_lossy(location.as_bytes()))
            .map_err(|_| ExchangeError::Redirect("to something that is not a URL"))?;
        if request.url.scheme() == "https" && url.scheme() != "https" {
            return Err(ExchangeError::Redirect("from TLS to plain HTTP"));
        }
        if status <= 303 && !method.is_safe() {
            // A GET in place of an upload would succeed, and store nothing.
            if method == Method::PUT {
                return Ok(response);
            }
            (method, body) = (Method::GET, None);
        }
    }
    Err(ExchangeError::Redirect("too often"))
}

async fn exchange(
    client: &Client,
    request: &Request,
    authorization: Option<&HeaderValue>,
) -> Result<Reply, ExchangeError> {
    let (silent, progress) = (|_| ExchangeError::Silent, &request.progress);
    let mut response = follow(client, request, authorization).await?;
    let limit = if response.status().is_success() { request.limit } else { LARGEST_ASIDE };
    let mut body = Vec::new();
    while body.len() as u64 <= limit.0
        && let Some(chunk) = timeout(SILENCE, response.chunk()).await.map_err(silent)??
    {
        body.extend_from_slice(&chunk);
        progress.inc(chunk.len() as u64);
    }
    Ok(Reply {
        url: response.url().clone(),
        status: response.status(),
        headers: response.headers().clone(),
        body: body.into(),
    })
}

fn upload(content: Bytes, progress: ProgressBar) -> Body {
    if progress.is_hidden() {
        return content.into();
    }
    let chunks = (0..content.len()).step_by(UPLOAD_CHUNK).map(move |start| {
        let end = content.len().min(start + UPLOAD_CHUNK);
        progress.set_position(end as u64);
        Ok::<_, std::convert::Infallible>(content.slice(start..end))
    });
    Body::wrap_stream(futures::stream::iter(chunks))
}

#[derive(Debug, thiserror::Error)]
enum ExchangeError {
    #[error("it was silent for {SILENCE:?}")]
    Silent,
    #[error("it redirects {0}")]
    Redirect(&'static str),
    #[error("{}", printable(&describe(.0)))]
    Http(reqwest::Error),
    #[error(transparent)]
    Proxy(#[from] InvalidProxy),
}

impl From<reqwest::Error> for ExchangeError {
    /// Without the URL, which after a redirect may hold a signature that grants access.
    fn from(error: reqwest::Error) -> Self {
        Self::Http(error.without_url())
    }
}
