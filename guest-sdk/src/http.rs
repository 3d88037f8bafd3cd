//! Outbound HTTP, sent with [`Context::send`](crate::Context::send).

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{Error, Result, host::http, json, time};

/// The host never resends a request, and returns a redirect instead of following it.
#[derive(Clone)]
#[must_use]
pub struct Request {
    inner: http::Request,
    options: Map<String, Value>,
}

impl Request {
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        let inner =
            http::Request { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() };
        Self { inner, options: Map::new() }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.inner.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.inner.body = body.into();
        self
    }

    /// Sets the body and its `Content-Type`.
    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        Ok(self.header("content-type", "application/json").body(serde_json::to_vec(body)?))
    }

    /// Gives up sooner than the pass's deadline would.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with("timeoutMs", time::millis(timeout).into())
    }

    /// Trusts these roots alone, instead of the host's.
    pub fn ca_pem(self, pem: &str) -> Self {
        self.with("caPem", pem.into())
    }

    /// Presents a client certificate. `pem` holds the certificate and its private key.
    pub fn identity_pem(self, pem: &str) -> Self {
        self.with("identityPem", pem.into())
    }

    /// Refused unless the operator has set `allowUnverifiedTLS`.
    pub fn skip_tls_verify(self) -> Self {
        self.with("skipTlsVerify", true.into())
    }

    fn with(mut self, option: &str, value: Value) -> Self {
        self.options.insert(option.into(), value);
        self
    }

    pub(crate) fn send(&self) -> Result<Response> {
        let response =
            http::send(&self.inner, &serde_json::to_vec(&self.options)?).map_err(Error::from_host)?;
        Ok(Response { status: response.status, headers: response.headers, body: response.body })
    }
}

#[derive(Clone)]
#[non_exhaustive]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    /// For tests.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    /// The first header of that name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(present, _)| present.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        json::parse(&self.body, || "the reply".into())
    }
}
