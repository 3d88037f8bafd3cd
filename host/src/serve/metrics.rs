//! `GET /metrics`. Series are made at each scrape from what runs, so none outlives its plugin or watch.

use std::{collections::BTreeMap, fmt, sync::Arc};

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, text},
    metrics::{TypedMetric, counter::ConstCounter, gauge::ConstGauge},
    registry::Registry,
};

use super::plugin_metrics;
use crate::{
    cluster::{Health, Shards, Watch},
    controller::Handle,
    model::{CONTRACT, rules::Verb, stats::ReviewResult},
    rollout::Fleet,
};

type Labels = Vec<(&'static str, String)>;

pub async fn answer(State(fleet): State<Arc<Fleet>>) -> Result<impl IntoResponse, StatusCode> {
    let (mut registry, mut body) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Scrape(fleet)));
    text::encode(&mut body, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body))
}

struct Scrape(Arc<Fleet>);

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scrape")
    }
}

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let (out, host) = (&mut out, &self.0.host);
        let build = vec![("version", env!("CARGO_PKG_VERSION").into()), ("contract", CONTRACT.into())];
        family(out, "pintle_build_info", "Always 1", [(build, gauge(1))])?;
        family(
            out,
            "pintle_leader",
            "1 on the replica that leads",
            [(vec![], gauge(host.is_leading().into()))],
        )?;
        host.shards.iter().try_for_each(|own| shards(out, own))?;
        let all: Vec<_> = self.0.plugins().unwrap_or_default().into_iter().collect();
        plugins(out, &all)?;
        plugin_metrics::encode(out, &all)?;
        watches(out, &host.client.watches.all())
    }
}

fn shards(out: &mut DescriptorEncoder, shards: &Shards) -> fmt::Result {
    let count = shards.count().unwrap_or(0) as usize;
    family(out, "pintle_shards", "How many shards the leader has made", [(vec![], gauge(count))])?;
    let held = shards.holding().borrow().clone().tenures.into_keys();
    let owned = held.map(|shard| (vec![("shard", shard.to_string())], gauge(1)));
    family(out, "pintle_shard_owned", "1 for each shard that this replica has", owned)?;
    let moves = shards.moves().into_iter().map(|((shard, event), count)| {
        (vec![("shard", shard.to_string()), ("event", event.as_str().into())], ConstCounter::new(count))
    });
    family(out, "pintle_shard_moves", "Shards that this replica has taken, released and lost", moves)
}

fn plugins(out: &mut DescriptorEncoder, plugins: &[(String, Arc<Handle>)]) -> fmt::Result {
    let each = || plugins.iter().map(|(name, handle)| (vec![("plugin", name.clone())], handle));
    let stats = || each().map(|(labels, handle)| (labels, &handle.shared.stats));
    let with = |labels: &Labels, name, value: &str| [&labels[..], &[(name, value.into())]].concat();

    let ready = each().map(|(labels, handle)| {
        let reason = *handle.reason.read();
        (with(&labels, "reason", &format!("{reason:?}")), gauge(reason.is_ready().into()))
    });
    family(out, "pintle_plugin_ready", "The Ready condition, with its reason", ready)?;
    let failing =
        |handle: &Handle| handle.findings.read().failing.as_ref().map_or(0, |failing| failing.count);
    let failing = each().map(|(labels, handle)| (labels, gauge(failing(handle) as usize)));
    family(out, "pintle_failing_objects", "Objects whose last pass failed", failing)?;
    let disagreeing =
        |handle: &Handle| handle.findings.read().shadow.as_ref().map_or(0, |shadow| shadow.disagreeing);
    let disagreeing = each().map(|(labels, handle)| (labels, gauge(disagreeing(handle) as usize)));
    family(
        out,
        "pintle_shadow_disagreements",
        "Settled objects for which a shadow would still write",
        disagreeing,
    )?;
    let memory = |handle: &Handle| handle.active().map_or(0, |revision| revision.guest.largest_memory());
    let memory = each().map(|(labels, handle)| (labels, gauge(memory(handle))));
    family(
        out,
        "pintle_pass_peak_memory_bytes",
        "The most memory that one pass of the active revision has used",
        memory,
    )?;
    family(
        out,
        "pintle_passes",
        "Passes run",
        stats().map(|(labels, stats)| (labels, stats.passes.clone())),
    )?;
    family(
        out,
        "pintle_pass_errors",
        "Passes that failed, traps included",
        stats().map(|(labels, stats)| (labels, stats.errors.clone())),
    )?;
    family(
        out,
        "pintle_pass_traps",
        "Passes ended by a panic, a trap or a limit",
        stats().map(|(labels, stats)| (labels, stats.traps.clone())),
    )?;
    family(
        out,
        "pintle_pass_duration_seconds",
        "How long passes took",
        stats().map(|(labels, stats)| (labels, stats.pass_seconds.clone())),
    )?;
    family(
        out,
        "pintle_queue_depth",
        "Keys that are due and waiting",
        each().map(|(labels, handle)| (labels, gauge(handle.queue_depth()))),
    )?;
    family(
        out,
        "pintle_queue_wait_seconds",
        "How long due keys waited",
        stats().map(|(labels, stats)| (labels, stats.queue_wait_seconds.clone())),
    )?;
    family(
        out,
        "pintle_denials",
        "Calls refused by the grant",
        stats().map(|(labels, stats)| (labels, stats.denials.clone())),
    )?;
    family(
        out,
        "pintle_http_requests",
        "HTTP requests that the plugin sent",
        stats().map(|(labels, stats)| (labels, stats.http_requests.clone())),
    )?;
    let reviews = stats().flat_map(|(labels, stats)| {
        ReviewResult::ALL
            .map(|result| (with(&labels, "result", result.as_str()), stats.reviews(result).clone()))
    });
    family(out, "pintle_webhook_requests", "Reviews that the API server asked for", reviews)?;
    family(
        out,
        "pintle_webhook_duration_seconds",
        "How long reviews took",
        stats().map(|(labels, stats)| (labels, stats.review_seconds.clone())),
    )?;
    let requests = stats().flat_map(|(labels, stats)| {
        let verbs = Verb::ALL.into_iter().filter(|verb| *verb != Verb::Watch);
        verbs.map(move |verb| (with(&labels, "verb", verb.as_str()), stats.api_requests(verb).clone()))
    });
    family(
        out,
        "pintle_api_requests",
        "Requests to API servers; reads from the cache are not counted",
        requests,
    )
}

fn watches(out: &mut DescriptorEncoder, watches: &[Arc<Watch>]) -> fmt::Result {
    let each = |value: fn(&Watch) -> usize| {
        watches.iter().map(move |watch| {
            let spec = watch.spec();
            let selectors = [spec.labels.to_string(), spec.fields.clone()]
                .into_iter()
                .filter(|selector| !selector.is_empty());
            let labels = vec![
                ("resource", spec.resource.to_string()),
                ("version", spec.resource.kind.version().into()),
                // Not `namespace`, which Prometheus sets to the pod's own.
                ("scope", spec.namespace.clone()),
                ("projection", if spec.metadata_only { "metadata" } else { "full" }.into()),
                ("selector", selectors.collect::<Vec<_>>().join(";")),
            ];
            (labels, gauge(value(watch)))
        })
    };
    family(out, "pintle_watch_objects", "Objects in the cache", each(|watch| watch.store().size().0))?;
    family(out, "pintle_watch_bytes", "Bytes of JSON in the cache", each(|watch| watch.store().size().1))?;
    family(
        out,
        "pintle_watch_healthy",
        "1 while the watch is connected",
        each(|watch| (watch.health() == Health::Healthy).into()),
    )
}

fn gauge(value: usize) -> ConstGauge<i64> {
    ConstGauge::new(value as i64)
}

fn family<M: EncodeMetric + TypedMetric>(
    out: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (Labels, M)>,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, M::TYPE)?;
    // A watch and its replacement have the same labels for a moment, and a scrape may not repeat a series.
    let series: BTreeMap<_, _> = series.into_iter().collect();
    series.into_iter().try_for_each(|(labels, metric)| metric.encode(family.encode_family(&labels)?))
}
