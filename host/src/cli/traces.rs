//! OpenTelemetry traces over OTLP, set up by the standard `OTEL_*` variables.

mod variables;

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{BatchConfig, BatchConfigBuilder, BatchSpanProcessor, Sampler, SdkTracerProvider},
};
use reqwest::blocking::{Client, ClientBuilder};
use url::Url;

use self::variables::Variables;
use crate::util::{
    text::describe,
    tls::{Identity, Roots, Tls},
};

const DEFAULT_TIMEOUT_MS: u64 = 10_000;
const LONGEST_MS: u64 = i32::MAX as u64;
/// The queue is allocated whole.
const MOST_SPANS: usize = 1 << 20;

/// A provider if an endpoint or the `otlp` exporter is named, and warnings for the log. No variable stops the host,
/// since a platform may set them for every pod. Must be called outside an async runtime.
pub fn provider() -> (Option<SdkTracerProvider>, Vec<String>) {
    let mut variables = Variables::default();
    // Without the endpoint or the certificates that were meant, spans and headers could reach someone else.
    let provider =
        is_wanted(&mut variables).then(|| build(&mut variables)).transpose().unwrap_or_else(|error| {
            variables.warnings.push(format!("no traces are sent: {error:#}"));
            None
        });
    (provider, variables.warnings)
}

fn is_wanted(variables: &mut Variables) -> bool {
    if variables.choice("OTEL_SDK_DISABLED", &["true", "false"]) == Some("true") {
        return false;
    }
    match variables.choice("OTEL_TRACES_EXPORTER", &["otlp", "none"]) {
        Some(exporter) => exporter == "otlp",
        None => variables.setting("ENDPOINT").is_some(),
    }
}

fn build(variables: &mut Variables) -> Result<SdkTracerProvider> {
    // The library reads these itself, and keeps quiet about what it ignores.
    variables.exporter("PROTOCOL", |variables, name| variables.choice(name, &["http/protobuf"]));
    variables.exporter("COMPRESSION", |variables, name| variables.choice(name, &["none"]));
    variables.exporter("HEADERS", Variables::pairs);
    for limit in ["ATTRIBUTE", "EVENT", "LINK"] {
        variables.number(&format!("OTEL_SPAN_{limit}_COUNT_LIMIT"), 0..=u32::MAX);
    }
    let timeout = Duration::from_millis(
        match variables.exporter("TIMEOUT", |variables, name| variables.number(name, 0..=LONGEST_MS)) {
            Some(0) => LONGEST_MS,
            millis => millis.unwrap_or(DEFAULT_TIMEOUT_MS),
        },
    );
    let collector = Collector { client: client(variables, timeout)?, is_failing: AtomicBool::new(false) };
    let exporter =
        SpanExporter::builder().with_http().with_timeout(timeout).with_http_client(collector).build()?;
    let processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches(variables)).build();
    let named = variables.pairs("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="))
        || variables.text("OTEL_SERVICE_NAME").is_some();
    let resource = if named { Resource::builder() } else { Resource::builder().with_service_name("pintle") };
    let provider =
        SdkTracerProvider::builder().with_resource(resource.build()).with_sampler(sampler(variables));
    Ok(provider.with_span_processor(processor).build())
}

/// The defaults are the specification's.
fn batches(variables: &mut Variables) -> BatchConfig {
    let delay = variables.number("OTEL_BSP_SCHEDULE_DELAY", 1..=LONGEST_MS).unwrap_or(5000);
    BatchConfigBuilder::default()
        .with_scheduled_delay(Duration::from_millis(delay))
        .with_max_queue_size(variables.number("OTEL_BSP_MAX_QUEUE_SIZE", 1..=MOST_SPANS).unwrap_or(2048))
        .with_max_export_batch_size(
            variables.number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 1..=MOST_SPANS).unwrap_or(512),
        )
        .build()
}

/// The library knows the names only in lower case.
fn sampler(variables: &mut Variables) -> Sampler {
    const NAMES: [&str; 6] = [
        "always_on",
        "always_off",
        "traceidratio",
        "parentbased_always_on",
        "parentbased_always_off",
        "parentbased_traceidratio",
    ];
    let name = variables.choice("OTEL_TRACES_SAMPLER", &NAMES).unwrap_or("parentbased_always_on");
    let root_name = name.strip_prefix("parentbased_");
    let root = match root_name.unwrap_or(name) {
        "always_on" => Sampler::AlwaysOn,
        "always_off" => Sampler::AlwaysOff,
        _ => {
            Sampler::TraceIdRatioBased(variables.number("OTEL_TRACES_SAMPLER_ARG", 0.0..=1.0).unwrap_or(1.0))
        }
    };
    if root_name.is_some() { Sampler::ParentBased(root.into()) } else { root }
}

/// The exporter's own client ignores the certificate variables.
fn client(variables: &mut Variables, timeout: Duration) -> Result<Client> {
    let roots = match variables.setting("CERTIFICATE") {
        _ if !is_https(variables)? => Roots::none(),
        Some((name, path)) => Roots::read(&name, path.as_ref())?,
        None => Roots::default(),
    };
    let files =
        ["CLIENT_CERTIFICATE", "CLIENT_KEY"].into_iter().filter_map(|suffix| variables.setting(suffix));
    let read = |(name, path)| std::fs::read(&path).with_context(|| format!("cannot read {name}={path}"));
    let pem = files.map(read).collect::<Result<Vec<_>>>()?.join(&b'\n');
    let identity = (!pem.is_empty()).then(|| Identity::from_pem(&pem, &pem)).transpose().context(
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY must name a PEM certificate and its key",
    )?;
    let builder = ClientBuilder::from(Tls { roots, identity, ..Tls::default() }.client()).timeout(timeout);
    builder.build().context("cannot make a client for the trace collector")
}

fn is_https(variables: &mut Variables) -> Result<bool> {
    let Some((name, endpoint)) = variables.setting("ENDPOINT") else { return Ok(false) };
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
