//! OpenTelemetry traces over OTLP, set up by the standard `OTEL_*` variables.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use reqwest::{
    Identity,
    blocking::{Client, ClientBuilder},
};
use url::Url;

use crate::util::{text::describe, tls::Roots};

const DEFAULT_TIMEOUT_MS: u64 = 10_000;

/// `None` unless an endpoint or the `otlp` exporter is named. Must be called outside an async runtime.
pub fn provider() -> Result<Option<SdkTracerProvider>> {
    if !is_wanted()? {
        return Ok(None);
    }
    if let Some((name, protocol)) = setting("PROTOCOL").filter(|(_, protocol)| protocol != "http/protobuf") {
        bail!("{name}={protocol} is not supported: use http/protobuf, which collectors serve on port 4318");
    }
    if let Some((name, compression)) = setting("COMPRESSION").filter(|(_, compression)| compression != "none")
    {
        bail!("{name}={compression} is not supported: use none");
    }
    let collector = Collector { client: client()?, is_failing: AtomicBool::new(false) };
    let exporter = SpanExporter::builder().with_http().with_http_client(collector).build();
    let named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
    let resource = if named { Resource::builder() } else { Resource::builder().with_service_name("pintle") };
    let provider = SdkTracerProvider::builder().with_resource(resource.build());
    Ok(Some(provider.with_batch_exporter(exporter.context("cannot export traces")?).build()))
}

fn is_wanted() -> Result<bool> {
    if variable("OTEL_SDK_DISABLED").is_some_and(|disabled| disabled.eq_ignore_ascii_case("true")) {
        return Ok(false);
    }
    match variable("OTEL_TRACES_EXPORTER").as_deref() {
        None => Ok(setting("ENDPOINT").is_some()),
        Some("none") => Ok(false),
        Some("otlp") => Ok(true),
        Some(other) => bail!("OTEL_TRACES_EXPORTER={other} is not supported: use otlp or none"),
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The variable that decides an exporter setting, and its value.
fn setting(suffix: &str) -> Option<(String, String)> {
    let names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{suffix}"));
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

fn file(suffix: &str) -> Result<Option<Vec<u8>>> {
    let read = |(name, path)| std::fs::read(&path).with_context(|| format!("cannot read {name}={path}"));
    setting(suffix).map(read).transpose()
}

/// The exporter's own client ignores the certificate variables.
fn client() -> Result<Client> {
    let timeout =
        setting("TIMEOUT").and_then(|(_, millis)| millis.parse().ok()).unwrap_or(DEFAULT_TIMEOUT_MS);
    let roots = match setting("CERTIFICATE") {
        _ if !is_https()? => Roots::none(),
        Some((name, path)) => Roots::read(&name, path.as_ref())?,
        None => Roots::default(),
    };
    let mut builder = ClientBuilder::from(roots.client()).timeout(Duration::from_millis(timeout));
    let identity: Vec<_> = [file("CLIENT_CERTIFICATE")?, file("CLIENT_KEY")?].into_iter().flatten().collect();
    if !identity.is_empty() {
        builder = builder.identity(Identity::from_pem(&identity.join(&b'\n')).context(
            "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY must name a PEM certificate and its key",
        )?);
    }
    builder.build().context("cannot make a client for the trace collector")
}

fn is_https() -> Result<bool> {
    let Some((name, endpoint)) = setting("ENDPOINT") else { return Ok(false) };
    let scheme = Url::parse(&endpoint).map(|url| url.scheme().to_owned()).unwrap_or_default();
    ensure!(scheme == "http" || scheme == "https", "{name} must be a URL such as http://collector:4318");
    Ok(scheme == "https")
}

/// Logs when exports begin to fail and why, which the exporter keeps to itself.
#[derive(Debug)]
struct Collector {
    client: Client,
    is_failing: AtomicBool,
}

#[async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let result = self.client.send_bytes(request).await;
        let failure = match &result {
            Ok(reply) if reply.status().is_success() => None,
            Ok(reply) => Some(format!("the collector answered {}", reply.status())),
            // The outermost error only quotes the URL, which may hold a key.
            Err(error) => Some(describe(error.source().unwrap_or(&**error))),
        };
        match (self.is_failing.swap(failure.is_some(), Ordering::Relaxed), failure) {
            (false, Some(error)) => tracing::warn!(error, "cannot export traces"),
            (true, None) => tracing::info!("exporting traces again"),
            _ => {}
        }
        result
    }
}
