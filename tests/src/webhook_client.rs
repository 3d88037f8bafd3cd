//! Calls a host's webhook listener directly, as an API server would.

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{Certificate, blocking::Client};
use serde_json::Value;

use crate::{DEADLINE, Response, api::text};

/// Keeps its connection.
pub struct WebhookClient {
    client: Client,
    pub url: String,
}

impl WebhookClient {
    /// `config` is the `clientConfig` of a registration, whose authorities alone it trusts.
    #[track_caller]
    pub fn new(config: &Value) -> Self {
        let bundle = BASE64_STANDARD.decode(text(config, "caBundle")).expect("a bundle is in base64");
        let client = Client::builder()
            .no_proxy()
            .timeout(DEADLINE)
            .tls_certs_only(Certificate::from_pem_bundle(&bundle).expect("a bundle is PEM"));
        Self { client: client.build().expect("build an HTTP client"), url: text(config, "url").into() }
    }

    #[track_caller]
    pub fn post(&self, body: impl Into<Vec<u8>>) -> Response {
        Response::to(self.client.post(&self.url).body(body.into()))
    }

    /// The listener's emptiest reply.
    #[track_caller]
    pub fn health(&self) -> Response {
        Response::to(
            self.client.get(url::Url::parse(&self.url).and_then(|url| url.join("/healthz")).expect("a URL")),
        )
    }
}
