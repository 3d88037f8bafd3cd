//! The PromQL of the alerts and the dashboard, checked against what a host serves.

use pintle_tests::{Value, read_yaml};
use regex::Regex;

use super::helm::chart;
use super::metrics::Scrape;
use super::stage::{ENDLESS_LEASE, Stage};

/// Prometheus adds these to every series.
const TARGET_LABELS: [&str; 3] = ["instance", "job", "namespace"];
const KEYWORDS: [&str; 4] = ["and", "bool", "or", "unless"];

fn scrape() -> Scrape {
    let stage = Stage::new();
    let host = stage.replica(ENDLESS_LEASE).arg("--shards=1").start();
    stage.wait_running("errands");
    host.log.wait_message("took a shard");
    Scrape::of(&host)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

/// The first group of each match.
fn captures<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

/// What `query` names and `scrape` lacks. `shown` are the labels that a legend or a summary takes from the result.
fn faults(scrape: &Scrape, query: &str, shown: &[&str]) -> Vec<String> {
    // What follows `and on` only picks series, and so needs only the labels that it is joined by.
    if let Some((picked, picker)) = query.split_once(" and on ") {
        return [faults(scrape, picked, shown), faults(scrape, &format!("on {picker}"), &[])].concat();
    }
    let clause = r"\b(?:by|without|on|ignoring|group_left|group_right)\s*\(([^)]*)\)";
    let mut labels = shown.to_vec();
    labels.extend(captures(clause, query).into_iter().flat_map(|list| captures(r"(\w+)", list)));

    let mut faults = Vec::new();
    for kept in captures(r"\bby\s*\(([^)]*)\)", query) {
        let dropped = shown.iter().filter(|label| !captures(r"(\w+)", kept).contains(*label));
        faults.extend(dropped.map(|label| format!("by ({kept}) drops {label}")));
    }

    // Without clauses and ranges, a word is a keyword, a function or a metric.
    let bare = Regex::new(&format!(r"{clause}|\[[^\]]*\]")).unwrap().replace_all(query, "");
    let word = Regex::new(r"\b([a-zA-Z_][\w:]*)\s*(?:(\()|\{([^}]*)\})?").unwrap();
    let matcher = Regex::new(r#"(\w+)\s*(=~|!~|!=|=)\s*"([^"]*)""#).unwrap();
    let metrics: Vec<_> = word
        .captures_iter(&bare)
        .filter(|word| word.get(2).is_none() && !KEYWORDS.contains(&&word[1]))
        .collect();
    assert!(!metrics.is_empty(), "no metric in {query:?}");
    for found in &metrics {
        let (metric, selector) = (&found[1], found.get(3).map_or("", |selector| selector.as_str()));
        let series = scrape.series(metric);
        if series.is_empty() {
            faults.push(format!("{metric} is not served"));
            continue;
        }
        let mut wanted: Vec<(&str, Option<&str>)> = labels.iter().map(|&label| (label, None)).collect();
        for found in matcher.captures_iter(selector) {
            let (_, [label, operator, value]) = found.extract();
            wanted.push((label, Some(value).filter(|value| operator == "=" && !value.contains('$'))));
        }
        for (label, value) in wanted.into_iter().filter(|(label, _)| !TARGET_LABELS.contains(label)) {
            let mut values = series.iter().filter_map(|labels| labels.get(label));
            if !values.any(|has| value.is_none_or(|value| has.as_str() == value)) {
                faults.push(format!("{metric} has no {label}={}", value.unwrap_or("*")));
            }
        }
    }
    faults
}

#[track_caller]
fn assert_served(scrape: &Scrape, query: &str, shown: &[&str]) {
    let faults = faults(scrape, query, shown);
    assert!(faults.is_empty(), "{query}: {faults:?}");
}

#[test]
fn a_query_on_a_missing_metric_or_label_is_noticed() {
    let scrape = scrape();
    for (query, shown, fault) in [
        ("pintle_leader / rate(passes_total[5m])", "job", "passes_total is not served"),
        (r#"pintle_leader{plugin=~"$plugin"}"#, "job", "pintle_leader has no plugin=*"),
        (r#"pintle_api_requests_total{verb="put"}"#, "job", "pintle_api_requests_total has no verb=put"),
        ("sum by (job, verb) (pintle_passes_total)", "job", "pintle_passes_total has no verb=*"),
        ("pintle_passes_total", "reason", "pintle_passes_total has no reason=*"),
        ("sum by (job) (pintle_passes_total)", "plugin", "by (job) drops plugin"),
    ] {
        assert_eq!(faults(&scrape, query, &[shown]), [fault]);
    }
}

#[test]
fn every_alert_uses_metrics_and_labels_that_a_host_serves() {
    let (scrape, file) = (scrape(), read_yaml(chart().join("files/alerts.yaml")));
    let rules = file[0]["groups"][0]["rules"].as_array().unwrap();

    for rule in rules {
        let shown = captures(r"\$labels\.(\w+)", text(&rule["annotations"]["summary"]));
        assert_served(&scrape, text(&rule["expr"]), &shown);
    }

    let query = |alert: &str| text(&rules.iter().find(|rule| rule["alert"] == alert).expect(alert)["expr"]);
    assert!(query("PintleObjectsFailing").contains("pintle_failing_objects"));
    assert!(query("PintlePluginNotReady").contains("|AwaitingPromotion"));
}

#[test]
fn every_query_of_the_dashboard_uses_metrics_and_labels_that_a_host_serves() {
    let (scrape, file) = (scrape(), std::fs::read_to_string(chart().join("files/dashboard.json")).unwrap());
    let dashboard: Value = serde_json::from_str(&file).unwrap();

    let variables = dashboard["templating"]["list"].as_array().unwrap();
    let label_values = Regex::new(r"^label_values\((.+), (\w+)\)$").unwrap();
    for variable in variables.iter().filter(|variable| variable["type"] != "datasource") {
        let query = text(&variable["query"]);
        let (_, [series, label]) = label_values.captures(query).expect(query).extract();
        assert_served(&scrape, series, &[label]);
    }
    for name in captures(r"\$\{?([a-zA-Z]\w*)", &file) {
        assert!(variables.iter().any(|variable| variable["name"] == name), "${name} is not defined");
    }

    let mut checked = 0;
    for panel in dashboard["panels"].as_array().unwrap() {
        assert_eq!(panel["datasource"]["uid"], "${datasource}", "{}", panel["title"]);
        for target in panel["targets"].as_array().unwrap() {
            let legend = target["legendFormat"].as_str().unwrap_or_default();
            assert_served(&scrape, text(&target["expr"]), &captures(r"\{\{\s*(\w+)", legend));
            checked += 1;
        }
    }
    assert_eq!(checked, file.matches(r#""expr""#).count(), "a query is outside the top-level panels");
}
