//! The `metrics` interface, and the series that `GET /metrics` serves for one plugin.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::Deserialize;

use super::arguments::invalid;
use crate::{
    model::{
        CallError,
        metric::{Metric, MetricType},
    },
    util::text::shorten,
};

/// For one plugin. Each bucket of a histogram counts.
const MOST_SERIES: usize = 10_000;
const LONGEST_LABEL: usize = 128;

/// Series outlast a swap, as long as their metric keeps its shape.
#[derive(Default)]
pub struct Metrics(Mutex<Vec<Family>>);

#[derive(Clone)]
pub struct Family {
    pub metric: Metric,
    /// By the values of the labels.
    pub series: BTreeMap<Vec<String>, Series>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// For a histogram, the sum.
    pub value: f64,
    /// For each bucket alone, then for what is above the last.
    pub counts: Vec<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Sample {
    name: String,
    #[serde(default)]
    labels: Vec<String>,
    add: Option<f64>,
    set: Option<f64>,
    observe: Option<f64>,
    merge: Option<Observations>,
    initial: Option<f64>,
    #[serde(default)]
    remove: bool,
    /// Values by the names of labels.
    remove_matching: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Observations {
    counts: Vec<u64>,
    sum: f64,
}

impl Metrics {
    /// Takes every sample that it can, and reports the first that it cannot.
    pub fn record(&self, declared: &[Metric], samples: &str) -> Result<(), CallError> {
        let samples: Vec<Sample> = serde_json::from_str(samples)
            .map_err(|error| invalid(shorten(&format!("invalid samples: {error}"), 1000)))?;
        let mut first_failure = None;
        for sample in &samples {
            if let Err(why) = self.take(declared, sample) {
                first_failure.get_or_insert_with(|| {
                    invalid(format!("cannot record the metric {:?}: {why}", shorten(&sample.name, 128)))
                });
            }
        }
        first_failure.map_or(Ok(()), Err)
    }

    fn take(&self, declared: &[Metric], sample: &Sample) -> Result<(), String> {
        let metric = declared
            .iter()
            .find(|metric| metric.name == sample.name)
            .ok_or("the manifest does not declare it")?;
        if let Some(matching) = &sample.remove_matching {
            return self.remove_matching(metric, matching);
        }
        if sample.labels.len() != metric.labels.len()
            || sample.labels.iter().any(|value| value.len() > LONGEST_LABEL)
        {
            return Err(format!(
                "it takes a value of at most {LONGEST_LABEL} bytes for each of {:?}",
                metric.labels
            ));
        }
        let mut families = self.0.lock();
        let position =
            families.iter().position(|family| family.metric.has_shape_of(metric)).unwrap_or_else(|| {
                families.push(Family { metric: metric.clone(), series: BTreeMap::new() });
                families.len() - 1
            });
        let old = families[position].series.get(&sample.labels);
        let Some(new) = sample.applied_to(metric, old)? else {
            families[position].series.remove(&sample.labels);
            return Ok(());
        };
        let taken =
            || families.iter().map(|family| family.series.len() * weight(&family.metric)).sum::<usize>();
        if old.is_none() && taken() + weight(metric) > MOST_SERIES {
            return Err(format!("a plugin may have {MOST_SERIES} series: use labels with fewer values"));
        }
        families[position].series.insert(sample.labels.clone(), new);
        Ok(())
    }

    fn remove_matching(&self, metric: &Metric, matching: &BTreeMap<String, String>) -> Result<(), String> {
        if let Some(unknown) = matching.keys().find(|name| !metric.labels.contains(name)) {
            return Err(format!("it has no label {:?}", shorten(unknown, LONGEST_LABEL)));
        }
        let differs =
            |(name, value): (&String, &String)| matching.get(name).is_some_and(|wanted| wanted != value);
        for family in self.0.lock().iter_mut().filter(|family| family.metric.has_shape_of(metric)) {
            family.series.retain(|values, _| metric.labels.iter().zip(values).any(differs));
        }
        Ok(())
    }

    /// Ends the series of every other metric.
    pub fn keep_only<'a>(&self, declared: impl Iterator<Item = &'a Metric> + Clone) {
        self.0.lock().retain(|family| declared.clone().any(|metric| metric.has_shape_of(&family.metric)));
    }

    pub fn families(&self) -> Vec<Family> {
        self.0.lock().clone()
    }
}

fn weight(metric: &Metric) -> usize {
    if metric.r#type == MetricType::Histogram { metric.buckets.len() + 3 } else { 1 }
}

impl Sample {
    /// `None` ends the series.
    fn applied_to(&self, metric: &Metric, old: Option<&Series>) -> Result<Option<Series>, String> {
        use MetricType::{Counter, Gauge, Histogram};
        let slots = if metric.r#type == Histogram { metric.buckets.len() + 1 } else { 0 };
        let mut series = old.cloned().unwrap_or_else(|| Series { value: 0.0, counts: vec![0; slots] });
        match (metric.r#type, self.add, self.set, self.observe, &self.merge, self.remove) {
            (_, None, None, None, None, true) => return Ok(None),
            (_, None, None, None, None, false) if self.initial.is_some() => {
                let fits = |value: &f64| {
                    metric.r#type == Gauge || *value == 0.0 || (metric.r#type == Counter && *value > 0.0)
                };
                let value = self.initial.filter(fits).ok_or("it cannot start at that value")?;
                series.value = old.map_or(value, |old| old.value);
            }
            (Counter, Some(amount), None, None, None, false) if amount >= 0.0 => series.value += amount,
            (Gauge, Some(amount), None, None, None, false) => series.value += amount,
            (Gauge, None, Some(value), None, None, false) => series.value = value,
            (Histogram, None, None, Some(value), None, false) => {
                let count = &mut series.counts[metric.buckets.partition_point(|bound| *bound < value)];
                (*count, series.value) = (count.saturating_add(1), series.value + value);
            }
            (Histogram, None, None, None, Some(Observations { counts, sum }), false)
                if counts.len() == slots =>
            {
                series.counts.iter_mut().zip(counts).for_each(|(own, more)| *own = own.saturating_add(*more));
                series.value += sum;
            }
            (Counter, ..) => return Err("a counter takes `add`, with no negative amount".into()),
            (Gauge, ..) => return Err("a gauge takes `add` or `set`".into()),
            (Histogram, ..) => {
                return Err(format!("a histogram takes `observe`, or `merge` with {slots} counts"));
            }
        }
        let total = series.counts.iter().try_fold(0u64, |total, count| total.checked_add(*count));
        if series.value.is_finite() && total.is_some() {
            Ok(Some(series))
        } else {
            Err("its value would overflow".into())
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn histogram() -> [Metric; 1] {
        [serde_json::from_value(
            json!({"name": "h", "type": "histogram", "labels": ["l"], "buckets": [1, 5]}),
        )
        .unwrap()]
    }

    proptest! {
            #![proptest_config(crate::seeded())]
            #[test]
            fn merging_equals_observing_one_by_one(values in prop::collection::vec(-2..9i32, 1..30)) {
                let (singly, merged) = (Metrics::default(), Metrics::default());
                let samples: Vec<_> = values.iter().map(|value| json!({"name": "h", "labels": ["x"], "observe": value})).collect();
                singly.record(&histogram(), &json!(samples).to_string()).unwrap();
                let counts = [-9..=1, 2..=5, 6..=9].map(|bucket| values.iter().filter(|value| bucket.contains(*value)).count());
                let merge = json!({"counts": counts, "sum": values.iter().sum::<i32>()});
                merged.record(&histogram(), &json!([{"name": "h", "labels": ["x"], "merge": merge}]).to_string()).unwrap();
                prop_assert_eq!(&singly.families()[0].series, &merged.families()[0].series);
            }
    }

    #[test]
    fn an_initial_value_is_only_for_a_new_series_and_a_partial_match_removes_several() {
        let declared =
            [serde_json::from_value(json!({"name": "g", "type": "gauge", "labels": ["a", "b"]})).unwrap()];
        let metrics = Metrics::default();
        let after = |mut sample: serde_json::Value| {
            sample["name"] = "g".into();
            metrics.record(&declared, &json!([sample]).to_string()).map_err(|error| error.message)?;
            Ok::<Vec<_>, String>(metrics.families()[0].series.values().map(|series| series.value).collect())
        };
        assert_eq!(after(json!({"labels": ["1", "x"], "initial": 5})), Ok(vec![5.0]));
        after(json!({"labels": ["1", "x"], "add": 1})).unwrap();
        assert_eq!(after(json!({"labels": ["1", "x"], "initial": 5})), Ok(vec![6.0]));
        after(json!({"labels": ["1", "y"], "set": 7})).unwrap();
        after(json!({"labels": ["2", "x"], "set": 8})).unwrap();
        assert!(after(json!({"removeMatching": {"c": "x"}})).unwrap_err().contains("no label \"c\""));
        assert_eq!(after(json!({"removeMatching": {"b": "x"}})), Ok(vec![7.0]));
        assert_eq!(after(json!({"removeMatching": {}})), Ok(vec![]));
    }

    #[test]
    fn past_the_limit_old_series_go_on_and_a_removal_makes_room() {
        let (metrics, declared) = (Metrics::default(), histogram());
        let observe = |label: usize| {
            metrics.record(
                &declared,
                &json!([{"name": "h", "labels": [label.to_string()], "observe": 1}]).to_string(),
            )
        };
        let fitting = MOST_SERIES / 5;
        (0..fitting).try_for_each(observe).unwrap();
        assert!(observe(fitting).unwrap_err().message.contains("10000 series"));
        observe(0).unwrap();
        metrics.record(&declared, r#"[{"name": "h", "labels": ["0"], "remove": true}]"#).unwrap();
        observe(fitting).unwrap();
    }
}
