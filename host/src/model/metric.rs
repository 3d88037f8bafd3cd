//! A metric that a manifest declares.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FieldError;
use crate::util::text::shorten;

const MOST_METRICS: usize = 256;
const MOST_LABELS: usize = 16;
const MOST_BUCKETS: usize = 64;
const LONGEST_HELP: usize = 1024;

/// Served as `pintle_TYPE_NAME`, with the label `plugin`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    /// A counter's gets `_total` if it lacks that.
    pub name: String,
    pub r#type: MetricType,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub help: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// A histogram's upper bounds, in rising order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buckets: Vec<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum MetricType {
    Counter,
    Gauge,
    Histogram,
}

impl MetricType {
    pub fn as_str(self) -> &'static str {
        ["counter", "gauge", "histogram"][self as usize]
    }
}

impl Metric {
    /// A family has one type, so with the type in its name no plugin can spoil another's, or a whole scrape.
    pub fn family(&self) -> String {
        let counted = self.name.strip_suffix("_total").filter(|_| self.r#type == MetricType::Counter);
        format!("pintle_{}_{}", self.r#type.as_str(), counted.unwrap_or(&self.name))
    }

    /// Whether a series of one can go on as a series of the other.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        (&self.name, self.r#type, &self.labels, &self.buckets)
            == (&other.name, other.r#type, &other.labels, &other.buckets)
    }

    fn flaw(&self) -> Option<String> {
        let is_label =
            |name: &String| is_name(name) && !name.starts_with("__") && name != "plugin" && name != "le";
        let is_histogram = self.r#type == MetricType::Histogram;
        Some(if !is_name(&self.name) {
            "a name has at most 128 letters, digits and '_', and starts with no digit".into()
        } else if self.help.len() > LONGEST_HELP {
            format!("its help is longer than {LONGEST_HELP} bytes")
        } else if self.labels.len() > MOST_LABELS
            || self.labels.iter().filter(|name| is_label(name)).collect::<BTreeSet<_>>().len()
                < self.labels.len()
        {
            format!(
                "it may have {MOST_LABELS} distinct labels, named as metrics are, and not `plugin` or `le`"
            )
        } else if is_histogram == self.buckets.is_empty()
            || self.buckets.len() > MOST_BUCKETS
            || !self.buckets.is_sorted_by(|lower, upper| lower < upper)
        {
            format!("a histogram, and nothing else, has 1 to {MOST_BUCKETS} buckets in rising order")
        } else {
            return None;
        })
    }
}

pub fn validate(metrics: &[Metric]) -> Result<(), FieldError> {
    if metrics.len() > MOST_METRICS {
        return Err(FieldError::new("metrics", format!("at most {MOST_METRICS} are allowed")));
    }
    let (mut names, mut families) = (BTreeSet::new(), BTreeSet::new());
    for metric in metrics {
        let is_new = names.insert(&metric.name) && families.insert(metric.family());
        if let Some(flaw) = metric.flaw().or((!is_new).then(|| "it is declared twice".into())) {
            return Err(FieldError::new(format!("the metric {:?}", shorten(&metric.name, 80)), flaw));
        }
    }
    Ok(())
}

fn is_name(name: &str) -> bool {
    name.len() <= 128
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
