mod filter;

use std::io::{self, IsTerminal, Write, stderr};

use anyhow::{Context, Result};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::{
    EnvFilter,
    field::RecordFields,
    filter::{FilterExt, dynamic_filter_fn, filter_fn},
    fmt::{
        self, FormatFields,
        format::{DefaultFields, Writer},
    },
    prelude::*,
};

use self::filter::PluginFilter;
pub use self::filter::end;
use crate::{
    cluster::WRITE_LOG,
    util::text::{printable, printable_lines},
};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// `PINTLE_LOG` overrides `level`. Libraries stay silent unless it names them, since what they log may quote
/// requests, and the host reports their failures itself.
pub fn start(
    format: Format,
    level: &str,
    logs_writes: bool,
    traces: Option<&SdkTracerProvider>,
) -> Result<()> {
    let wanted =
        std::env::var("PINTLE_LOG").ok().filter(|wanted| !wanted.is_empty()).unwrap_or_else(|| level.into());
    let directives =
        if wanted.contains('=') { format!("pintle={level},{wanted}") } else { format!("pintle={wanted}") };
    let filter =
        EnvFilter::try_new(format!("{directives},{WRITE_LOG}={}", if logs_writes { "info" } else { "off" }))
            .with_context(|| format!("PINTLE_LOG={wanted:?} is not a level such as debug"))?;
    let layer = fmt::layer().with_target(false);
    let layer = match format {
        Format::Text => {
            let coloured = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            layer.with_ansi(coloured).fmt_fields(PrintableFields).with_writer(stderr).boxed()
        }
        Format::Json => {
            let layer = layer.json().flatten_event(true).with_current_span(false).with_span_list(false);
            layer.with_writer(|| PrintableJson).boxed()
        }
    };
    let traces = traces.map(|provider| {
        let own_spans = filter_fn(|site| site.is_span() && site.target().starts_with("pintle"));
        // Calls from `map` or a preview belong to no pass, and each would be a trace of its own.
        let in_passes =
            dynamic_filter_fn(|site, spans| site.name() == "pass" || spans.lookup_current().is_some());
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("pintle"));
        let layer =
            layer.with_location(false).with_threads(false).with_target(false).with_tracked_inactivity(false);
        layer.with_filter(own_spans.and(in_passes))
    });
    tracing_subscriber::registry().with(layer.with_filter(PluginFilter(filter))).with(traces).try_init()?;
    if !wanted.contains('=') {
        // Or libraries would prepare their debug lines, since a Plugin may ask for that level at any time.
        log::set_max_level(log::LevelFilter::Off);
    }
    Ok(())
}

/// The message and fields of a text line. The library escapes only some of them, and no line feed.
struct PrintableFields;

impl<'w> FormatFields<'w> for PrintableFields {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> std::fmt::Result {
        let mut text = String::new();
        DefaultFields::new().format_fields(Writer::new(&mut text), fields)?;
        writer.write_str(&printable(&text))
    }
}

/// Stderr, for whole lines of JSON, which leaves the control codes beyond ASCII's as they are.
struct PrintableJson;

impl Write for PrintableJson {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        stderr().write_all(printable_lines(&String::from_utf8_lossy(line)).as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        stderr().flush()
    }
}
