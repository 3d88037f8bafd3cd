//! What a pass returns, logs and counts.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use jiff::{SignedDuration, Timestamp};
use pintle_tests::{Api, Value, eventually, json, repository};
use regex::Regex;

use super::site::Site;
use super::{CHORE, Observed, object};
use crate::plugins::rig::holds;

/// A Chore whose passes end in `outcome`, until the one of this number succeeds.
pub fn add_chore(lab: &Api, name: &str, outcome: &str, passes: usize) {
    lab.create(object(CHORE, name, json!({"outcome": outcome, "passes": passes})));
}

#[track_caller]
fn wait_passes(lab: &Api, name: &str, count: usize) -> Vec<Value> {
    let chore = lab.wait_for(CHORE, name, |chore| chore["status"]["passes"][count - 1].is_object());
    chore["status"]["passes"].as_array().unwrap().clone()
}

pub fn each_result_requeues_as_it_should(site: &Site) -> Observed {
    let lab = site.cluster.namespace("results");
    add_chore(&lab, "terminal", "terminal", 3);
    wait_passes(&lab, "terminal", 1);
    let retried = [("requeue", "requeue"), ("later", "requeueAfter"), ("error", "error"), ("panic", "panic")];
    retried.iter().for_each(|(name, outcome)| add_chore(&lab, name, outcome, 3));
    let passes = BTreeMap::from(retried.map(|(name, _)| (name, wait_passes(&lab, name, 3))));

    // It failed before the others, which have been retried twice since.
    assert_eq!(wait_passes(&lab, "terminal", 1).len(), 1);
    let at = |pass: &Value| pass["at"].as_str().unwrap().parse::<Timestamp>().unwrap();
    for pair in passes["later"].windows(2) {
        assert!(at(&pair[1]).duration_since(at(&pair[0])) >= SignedDuration::from_millis(300), "{pair:?}");
    }
    let age = Timestamp::now().duration_since(at(&passes["later"][0]));
    assert!(age.is_positive() && age < SignedDuration::from_mins(5), "the operator's clock is off by {age}");
    let random = passes.values().flatten().flat_map(|pass| pass["random"].as_array().unwrap());
    let random: Vec<_> = random.map(Value::to_string).collect();
    assert_eq!(BTreeSet::from_iter(&random).len(), 4 * 3 * 6, "{random:#?}");

    if site.is_plugin() {
        assert_the_host_logs_each_outcome(site, &lab);
    }
    Observed::new()
}

fn assert_the_host_logs_each_outcome(site: &Site, lab: &Api) {
    let failure = |name| site.log().wait_failed_pass(&lab.key(name));
    let (plain, terminal, panic) = (failure("error"), failure("terminal"), failure("panic"));
    assert!(holds(&plain["error"], "it is raining") && plain["terminal"] == false, "{plain}");
    assert!(holds(&terminal["error"], "the ladder is broken") && terminal["terminal"] == true, "{terminal}");

    let source = repository().join("tests/go/operator/internal/controller/chore_controller.go");
    let line =
        fs::read_to_string(source).unwrap().lines().position(|line| line.contains("panic(")).unwrap() + 1;
    for phrase in ["a wasp's nest", "controller.endPass", &format!("chore_controller.go:{line}")] {
        assert!(holds(&panic["error"], phrase), "expected {phrase:?}: {panic}");
    }

    assert_eq!(site.log().wait_pass(&lab.key("later"))["requeue_after_ms"], 300);
    assert_eq!(
        site.log().count(|line| line["message"] == "pass failed" && line["key"] == lab.key("requeue")),
        0
    );
}

pub fn metrics_add_up_over_passes(site: &Site) -> Observed {
    let lab = site.cluster.namespace("metrics");
    let series = |chore: &str| {
        let lasting = [
            ("counter", "passes_total", 4.0),
            ("histogram", "pass_number_count", 4.0),
            ("histogram", "pass_number_sum", 10.0),
            ("histogram", "pass_number_bucket 1", 1.0),
            ("histogram", "pass_number_bucket 3", 3.0),
            ("histogram", "pass_number_bucket +Inf", 4.0),
        ];
        let gauges = [("gauge", "passes_left", 0.0), ("gauge", "wear rake", 4.0), ("gauge", "wear saw", 2.0)];
        let name = |r#type, name| match site.is_plugin() {
            true => format!("pintle_{type}_orchard_{name}"),
            false => format!("orchard_{name}"),
        };
        let all = lasting.into_iter().chain(gauges.into_iter().filter(|_| chore != "deleted"));
        all.map(|(r#type, own, value)| (name(r#type, own), value)).collect::<BTreeMap<_, _>>()
    };
    let wait_series = |chore, expected: BTreeMap<_, _>| {
        eventually(&format!("the series of {chore} are {expected:?}"), || {
            samples(&site.scrape(), chore) == expected
        });
    };

    // A pass that fails counts too.
    add_chore(&lab, "kept", "error", 4);
    add_chore(&lab, "deleted", "requeue", 4);
    wait_series("kept", series("kept"));
    wait_series("deleted", series("kept"));

    lab.delete(CHORE, "deleted");
    wait_series("deleted", series("deleted"));
    assert_eq!(samples(&site.scrape(), "kept"), series("kept"));
    Observed::new()
}

/// The samples about one chore, each under its name and its tool or bucket.
fn samples(text: &str, chore: &str) -> BTreeMap<String, f64> {
    let detail = Regex::new(r#"\b(?:tool|le)="([^"]*?)(?:\.0)?""#).unwrap();
    let sample = |line: &str| {
        let (name, value) = (line.split('{').next().unwrap(), line.rsplit(' ').next().unwrap());
        let name = detail.captures(line).map_or(name.into(), |label| format!("{name} {}", &label[1]));
        (name, value.parse().unwrap())
    };
    text.lines().filter(|line| line.contains(&format!(r#"chore="{chore}""#))).map(sample).collect()
}

/// Only a plugin's, since a process formats its own.
pub fn log_lines_keep_their_level_and_fields(site: &Site) -> Observed {
    if !site.is_plugin() {
        return Observed::new();
    }
    let lab = site.cluster.namespace("logs");
    add_chore(&lab, "logged", "requeue", 1);
    for (text, level, field, value) in [
        ("doing a chore", "INFO", "pass", json!(1)),
        ("fetching the tools", "DEBUG", "tools", json!(["rake", "saw"])),
        ("cannot prune", "ERROR", "error", json!("the saw is blunt")),
    ] {
        let line = site.log().wait(text, |line| line["key"] == lab.key("logged") && line["text"] == text);
        let fields: Value = serde_json::from_str(line["fields"].as_str().unwrap_or("{}")).unwrap();
        assert!(line["level"] == level && line["controller"] == "chore", "{line}");
        assert!(fields["outcome"] == "requeue" && fields[field] == value, "{line}");
    }
    Observed::new()
}
