//! The metrics that plugins declare, as part of a scrape.

use std::{collections::BTreeMap, fmt, sync::Arc};

use prometheus_client::{
    encoding::{DescriptorEncoder, NoLabelSet},
    metrics,
};

use crate::{
    capability::metrics::Series,
    controller::Handle,
    model::metric::{Metric, MetricType},
    util::text::printable,
};

pub fn encode(out: &mut DescriptorEncoder, plugins: &[(String, Arc<Handle>)]) -> fmt::Result {
    let held: Vec<_> =
        plugins.iter().map(|(plugin, handle)| (plugin, handle.shared.metrics.families())).collect();
    // A scrape may repeat neither a family nor a series, though two plugins or revisions may have the same.
    let mut families = BTreeMap::<_, (&Metric, BTreeMap<_, _>)>::new();
    for (plugin, family) in
        held.iter().flat_map(|(plugin, families)| families.iter().map(move |family| (plugin, family)))
    {
        let (_, all) =
            families.entry(family.metric.family()).or_insert_with(|| (&family.metric, BTreeMap::new()));
        for (values, series) in &family.series {
            let mut labels: Vec<_> = family
                .metric
                .labels
                .iter()
                .zip(values)
                .map(|(name, value)| (name.as_str(), value.as_str()))
                .collect();
            labels.sort_unstable();
            labels.insert(0, ("plugin", plugin.as_str()));
            all.entry(labels).or_insert((&family.metric, series));
        }
    }
    for (name, (first, all)) in families {
        let r#type = match first.r#type {
            MetricType::Counter => metrics::MetricType::Counter,
            MetricType::Gauge => metrics::MetricType::Gauge,
            MetricType::Histogram => metrics::MetricType::Histogram,
        };
        // The library escapes labels, but not this.
        let help = printable(&first.help).replace('\\', r"\\").replace('"', "\\\"");
        let mut family = out.encode_descriptor(&name, &help, None, r#type)?;
        for (labels, (metric, Series { value, counts })) in all {
            let mut series = family.encode_family(&labels)?;
            match metric.r#type {
                MetricType::Counter => series.encode_counter::<NoLabelSet, _, f64>(value, None),
                MetricType::Gauge => series.encode_gauge(value),
                MetricType::Histogram => {
                    let buckets: Vec<_> = metric
                        .buckets
                        .iter()
                        .copied()
                        .chain([f64::INFINITY])
                        .zip(counts.iter().copied())
                        .collect();
                    series.encode_histogram::<NoLabelSet>(*value, counts.iter().sum(), &buckets, None)
                }
            }?;
        }
    }
    Ok(())
}
