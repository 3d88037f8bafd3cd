//! `/metrics`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use http::StatusCode;
use pintle_tests::{Host, Proxy, Reply, Request, eventually, json, repository};
use regex::Regex;

use super::receiver::Receiver;
use super::stage::{CONFIG_MAP, Stage, errand, run_errand, wait_done};

pub struct Scrape {
    text: String,
    samples: Vec<(String, BTreeMap<String, String>, f64)>,
}

impl Scrape {
    pub fn of(host: &Host) -> Scrape {
        let reply = host.get("/metrics");
        assert!(reply.headers["content-type"].as_bytes().starts_with(b"application/openmetrics-text"));
        assert!(reply.body.ends_with("# EOF\n"), "{}", reply.body);
        let sample = |line: &str| {
            let (series, value) = line.rsplit_once(' ')?;
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            let labels =
                labels.trim_end_matches("\"}").split("\",").filter_map(|label| label.split_once("=\""));
            Some((
                name.into(),
                labels.map(|(name, value)| (name.into(), value.into())).collect(),
                value.parse().ok()?,
            ))
        };
        let lines = reply.body.lines().filter(|line| !line.starts_with('#'));
        let samples =
            lines.map(|line| sample(line).unwrap_or_else(|| panic!("not a sample: {line}"))).collect();
        Scrape { samples, text: reply.body }
    }

    /// Of the one series that has these labels, among others.
    #[track_caller]
    pub fn value(&self, metric: &str, wanted: &[(&str, &str)]) -> f64 {
        let found = self.samples.iter().filter(|(name, labels, _)| {
            name == metric
                && wanted.iter().all(|(label, value)| labels.get(*label).is_some_and(|has| has == value))
        });
        let [(.., value)] = found.collect::<Vec<_>>()[..] else {
            panic!("expected one {metric} with {wanted:?} in:\n{}", self.text)
        };
        *value
    }

    /// The labels of each series of this metric.
    pub fn series(&self, metric: &str) -> Vec<&BTreeMap<String, String>> {
        self.samples.iter().filter(|(name, ..)| name == metric).map(|(_, labels, _)| labels).collect()
    }

    fn names(&self) -> BTreeSet<&str> {
        self.samples.iter().map(|(name, ..)| name.as_str()).collect()
    }
}

#[test]
fn a_plugins_passes_failures_and_calls_are_counted() {
    let (stage, outside) = (Stage::new(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    let host = stage.host().start();
    stage.wait_running("errands");
    let plugin = stage.name("errands");
    let value = |metric: &str| Scrape::of(&host).value(metric, &[("plugin", &plugin)]);
    let counts = || {
        ["pass_errors", "pass_traps", "denials", "http_requests"]
            .map(|name| value(&format!("pintle_{name}_total")))
    };
    assert_eq!((value("pintle_passes_total"), counts()), (0.0, [0.0; 4]));

    for task in ["call", "trespass"] {
        stage.lab.create(errand(task, json!({"do": task, "url": outside.url})));
        wait_done(&stage.lab, task);
    }
    stage.lab.create(errand("fail", json!({"do": "fail"})));
    host.log.wait_failed_pass(&stage.lab.key("fail"));
    assert_eq!(counts(), [1.0, 0.0, 1.0, 1.0]);
    let requests =
        |verb| Scrape::of(&host).value("pintle_api_requests_total", &[("plugin", &plugin), ("verb", verb)]);
    assert_eq!(["get", "list", "create", "patch", "delete"].map(requests), [0.0, 0.0, 0.0, 2.0, 0.0]);
    assert!((65_536.0..=f64::from(64 << 20)).contains(&value("pintle_pass_peak_memory_bytes")));

    stage.lab.create(errand("panic", json!({"do": "panic"})));
    host.log.wait_failed_pass(&stage.lab.key("panic"));
    stage.lab.delete(CONFIG_MAP, "panic");
    host.log.wait_pass(&stage.lab.key("panic"));
    let failed = host.log.count_message("pass failed") as f64;
    assert_eq!(counts(), [failed, failed - 1.0, 1.0, 1.0]);
    eventually("every logged pass is counted", || {
        let logged = failed + host.log.count_message("pass done") as f64;
        ["passes_total", "pass_duration_seconds_count", "queue_wait_seconds_count"]
            .iter()
            .all(|name| value(&format!("pintle_{name}")) == logged)
    });

    // The counts go on over a swap, and go with the Plugin.
    stage.edit("errands", json!({"settings": {"edition": 2}, "permissions": {"http": {"origins": []}}}));
    stage.wait_running("errands");
    assert_eq!(value("pintle_http_requests_total"), 1.0);
    stage.delete("errands");
    eventually("its series are gone", || {
        let text = Scrape::of(&host).text;
        !text.contains(&plugin) && !text.contains("configmaps")
    });
}

#[test]
fn keys_behind_a_slow_pass_show_as_queue_depth_and_wait() {
    let (stage, outside) = (Stage::new(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    stage.edit("errands", json!({"limits": {"concurrency": 1}}));
    let host = stage.host().start();
    let value = |metric| Scrape::of(&host).value(metric, &[]);
    outside.hold();
    stage.lab.create(errand("slow", json!({"do": "call", "url": outside.url})));
    let began = outside.wait_posts(1)[0].arrived;

    for name in ["a", "b", "c"] {
        stage.lab.create(errand(name, json!({})));
    }
    eventually("three keys wait", || value("pintle_queue_depth") == 3.0);
    let queued = Instant::now();
    Scrape::of(&host);
    let (waited, held) = (queued.elapsed(), began.elapsed());
    outside.answer(StatusCode::OK, "");

    host.log.wait_pass(&stage.lab.key("c"));
    eventually("the queue empties", || value("pintle_queue_depth") == 0.0);
    assert!(value("pintle_queue_wait_seconds_sum") >= 3.0 * waited.as_secs_f64());
    assert!(value("pintle_pass_duration_seconds_sum") >= held.as_secs_f64());
}

#[test]
fn a_watch_shows_its_objects_bytes_and_health() {
    let stage = Stage::new();
    let proxy = Proxy::start(stage.cluster);
    let host = stage.host().proxy(&proxy).start();
    let watch =
        [("resource", "configmaps"), ("version", "v1"), ("scope", stage.lab.name()), ("projection", "full")];
    let value = |metric| Scrape::of(&host).value(metric, &watch);
    stage.lab.create(errand("heavy", json!({"ballast": "x".repeat(50_000)})));
    run_errand(&stage.lab, "light");

    assert_eq!((value("pintle_watch_objects"), value("pintle_watch_healthy")), (2.0, 1.0));
    assert!((50_000.0..52_000.0).contains(&value("pintle_watch_bytes")));
    let plugins = [("resource", "plugins.pintle.dev"), ("selector", &stage.selector())];
    assert_eq!(Scrape::of(&host).value("pintle_watch_objects", &plugins), 1.0);

    let is_its_watch = |request: &Request| request.is("watch", "configmaps");
    let outage = proxy.on(is_its_watch).answer(Reply::error(500));
    eventually("the watch is down", || {
        proxy.cut_watches(is_its_watch);
        value("pintle_watch_healthy") == 0.0
    });
    assert_eq!(host.get("/readyz").status, 200);
    outage.release();
    eventually("the watch is back", || value("pintle_watch_healthy") == 1.0);
}

#[test]
fn series_do_not_grow_with_objects_and_are_the_ones_that_the_manual_names() {
    let stage = Stage::new();
    let host = stage.host().start();
    stage.wait_running("errands");
    let before = Scrape::of(&host);
    for name in ["a", "b", "c"] {
        run_errand(&stage.lab, name);
    }
    let after = Scrape::of(&host);
    assert_eq!(after.samples.len(), before.samples.len());
    assert_eq!(after.value("pintle_build_info", &[("version", env!("CARGO_PKG_VERSION"))]), 1.0);

    let manual = std::fs::read_to_string(repository().join("docs/operating.md")).unwrap();
    let named: BTreeSet<String> = Regex::new(r"\bpintle_[a-z_]+")
        .unwrap()
        .find_iter(&manual)
        .map(|name| name.as_str().into())
        .collect();
    let histogram_part = Regex::new("_(bucket|sum|count)$").unwrap();
    let served =
        after.names().into_iter().map(|name| histogram_part.replace(name, "").into_owned()).collect();
    assert_eq!(named, served);
}
