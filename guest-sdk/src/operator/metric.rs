use serde_json::{Value, json};

use crate::{Error, ErrorCode, Manifest, Result, host::metrics, watch::push};

/// One of the plugin's own metrics. The host serves it as `pintle_TYPE_NAME`, with the label `plugin`.
///
/// Keep it in a constant, declare it with [`Manifest::metric`], and record it with
/// [`Context::metric`](crate::Context::metric).
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Metric {
    pub(crate) name: &'static str,
    r#type: &'static str,
    help: &'static str,
    labels: &'static [&'static str],
    buckets: &'static [f64],
}

impl Metric {
    /// The host puts `_total` after its name.
    pub const fn counter(name: &'static str, help: &'static str) -> Self {
        Self { name, r#type: "counter", help, labels: &[], buckets: &[] }
    }

    pub const fn gauge(name: &'static str, help: &'static str) -> Self {
        Self { r#type: "gauge", ..Self::counter(name, help) }
    }

    /// `buckets` are upper bounds, in rising order.
    pub const fn histogram(name: &'static str, help: &'static str, buckets: &'static [f64]) -> Self {
        Self { r#type: "histogram", buckets, ..Self::counter(name, help) }
    }

    /// The names of its labels. The host bounds the number of series, so keep their values few.
    pub const fn labels(self, names: &'static [&'static str]) -> Self {
        Self { labels: names, ..self }
    }
}

impl Manifest {
    /// Several controllers may declare the same metric.
    pub fn metric(mut self, metric: &Metric) -> Self {
        let Metric { name, r#type, help, labels, buckets } = metric;
        let declared =
            json!({"name": name, "type": r#type, "help": help, "labels": labels, "buckets": buckets});
        if !self.json["metrics"].as_array().is_some_and(|earlier| earlier.contains(&declared)) {
            push(&mut self.json["metrics"], declared);
        }
        self
    }
}

/// One series of a [`Metric`], from [`Context::metric`](crate::Context::metric).
#[must_use]
pub struct Series {
    name: &'static str,
    labels: Vec<String>,
}

impl Series {
    pub(crate) fn new(metric: &Metric) -> Self {
        Self { name: metric.name, labels: Vec::new() }
    }

    /// A value for each of the metric's labels, in order.
    pub fn labels(self, values: &[&str]) -> Self {
        Self { labels: values.iter().map(|value| (*value).into()).collect(), ..self }
    }

    /// For a counter or a gauge.
    pub fn add(&self, amount: impl Into<f64>) -> Result<()> {
        self.record("add", amount.into().into())
    }

    /// For a gauge.
    pub fn set(&self, value: impl Into<f64>) -> Result<()> {
        self.record("set", value.into().into())
    }

    /// For a histogram.
    pub fn observe(&self, value: impl Into<f64>) -> Result<()> {
        self.record("observe", value.into().into())
    }

    /// Ends the series, as when the object that it describes has gone.
    pub fn remove(&self) -> Result<()> {
        self.record("remove", true.into())
    }

    fn record(&self, operation: &str, value: Value) -> Result<()> {
        // JSON has no other way to write such a number.
        if value.is_null() {
            let why = format!("the metric {:?} takes only finite numbers", self.name);
            return Err(Error::with_code(ErrorCode::Invalid, why));
        }
        let samples = json!([{"name": self.name, "labels": self.labels, operation: value}]);
        metrics::record(samples.to_string().as_bytes()).map_err(Error::from_host)
    }
}
