//! Keeps what a plugin records in its metrics.

use serde_json::Value;

use super::world::{Answer, World, entries, invalid};

impl World {
    pub fn record(&mut self, sample: &Value) -> Answer<()> {
        let name = sample["name"].as_str().unwrap_or_default();
        let metric = entries(&self.manifest["metrics"]).find(|metric| metric["name"] == name);
        let metric = metric.ok_or_else(|| invalid(format!("the manifest has no metric {name:?}")))?;
        let labels: Vec<_> = entries(&sample["labels"]).filter_map(Value::as_str).map(String::from).collect();
        if labels.len() != entries(&metric["labels"]).count() {
            return Err(invalid(format!(
                "the metric {name:?} needs a value for each of the labels {}",
                metric["labels"]
            )));
        }
        let series = (name.to_owned(), labels);
        let [add, set, observe] = ["add", "set", "observe"].map(|operation| sample[operation].as_f64());
        let so_far = self.metrics.get(&series).copied().unwrap_or_default();
        let value = match (metric["type"].as_str().unwrap_or_default(), add, set, observe) {
            (_, None, None, None) => {
                self.metrics.remove(&series);
                return Ok(());
            }
            ("counter", Some(amount @ 0.0..), ..)
            | ("gauge", Some(amount), ..)
            | ("histogram", .., Some(amount)) => so_far + amount,
            ("gauge", _, Some(value), _) => value,
            (r#type, ..) => return Err(invalid(format!("the {type} {name:?} cannot take {sample}"))),
        };
        self.metrics.insert(series, value);
        Ok(())
    }
}
