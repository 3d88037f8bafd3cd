//! A plugin's own metrics on `/metrics`.

use pintle_tests::eventually;

use super::*;

fn declared() -> [Value; 3] {
    [
        json!({"name": "runs", "type": "counter", "help": "Two\nlines, \\ and \"quotes\"", "labels": ["team"]}),
        json!({"name": "depth", "type": "gauge"}),
        json!({"name": "size", "type": "histogram", "buckets": [1, 5]}),
    ]
}

fn declaring(spec: Value, metrics: &[Value]) -> Value {
    with(spec, json!({"settings": {"manifest": {"metrics": metrics}}}))
}

fn record(samples: Value) -> Value {
    json!({"do": "metrics", "samples": samples})
}

/// The lines about plugins' own metrics, but for their help.
fn scrape(rig: &Rig, host: &Host) -> Vec<String> {
    let text = host.get("/metrics").body.replace(&rig.name(""), "");
    let is_own = |line: &&str| {
        let family = line.trim_start_matches("# TYPE ");
        ["pintle_counter_", "pintle_gauge_", "pintle_histogram_"]
            .iter()
            .any(|prefix| family.starts_with(prefix))
    };
    text.lines().filter(is_own).map(Into::into).collect()
}

#[test]
fn each_type_is_served_escaped_and_within_bounds() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.install("p", declaring(rig.spec(&[]), &declared()));
    let count = |team: &str, amount: i32| json!({"name": "runs", "labels": [team], "add": amount});

    let [good, undeclared, negative, long, unlabelled] = replies(
        &rig,
        &host,
        [
            record(json!([
                count("a\"b\\c\nd", 1), count("red", 1), count("gone", 1),
                {"name": "runs", "labels": ["gone"], "remove": true},
                {"name": "depth", "set": 5}, {"name": "depth", "add": -1.5},
                {"name": "size", "observe": 1}, {"name": "size", "merge": {"counts": [0, 2, 1], "sum": 20}},
            ])),
            record(json!([{"name": "other", "add": 1}, count("red", 2)])),
            record(json!([count("red", -1)])),
            record(json!([count(&"x".repeat(129), 1)])),
            record(json!([{"name": "runs", "add": 1}])),
        ],
    );

    assert_ok(&good);
    assert_refused(&undeclared, "Invalid", "the manifest does not declare it");
    assert_refused(&negative, "Invalid", "no negative amount");
    [long, unlabelled]
        .iter()
        .for_each(|reply| assert_refused(reply, "Invalid", "at most 128 bytes for each"));
    let expected = [
        "# TYPE pintle_counter_runs counter",
        r#"pintle_counter_runs_total{plugin="p",team="a\"b\\c\nd"} 1.0"#,
        r#"pintle_counter_runs_total{plugin="p",team="red"} 3.0"#,
        "# TYPE pintle_gauge_depth gauge",
        r#"pintle_gauge_depth{plugin="p"} 3.5"#,
        "# TYPE pintle_histogram_size histogram",
        r#"pintle_histogram_size_sum{plugin="p"} 21.0"#,
        r#"pintle_histogram_size_count{plugin="p"} 4"#,
        r#"pintle_histogram_size_bucket{le="1.0",plugin="p"} 1"#,
        r#"pintle_histogram_size_bucket{le="5.0",plugin="p"} 3"#,
        r#"pintle_histogram_size_bucket{le="+Inf",plugin="p"} 4"#,
    ];
    let served = scrape(&rig, &host);
    let text = host.get("/metrics").body;
    let help = text.lines().find(|line| line.starts_with("# HELP pintle_counter_runs "));
    assert!(help.unwrap().ends_with(r#"lines, \\ and \"quotes\""#), "{help:?}");

    let flood: Vec<_> = (0..10_000).map(|number| count(&number.to_string(), 1)).collect();
    let [flooded] = replies(&rig, &host, [record(flood.into())]);
    assert_refused(&flooded, "Invalid", "a plugin may have 10000 series");
    assert_eq!(scrape(&rig, &host).iter().filter(|line| !line.starts_with('#')).count(), 10_000);
    assert_eq!(served, expected);
}

#[test]
fn plugins_share_a_family_and_series_outlast_a_swap_that_keeps_them_but_none_come_from_a_preview() {
    let rig = Rig::new();
    let host = rig.host().start();
    let [counter, gauge, _] = declared();
    let steps =
        json!([record(json!([{"name": "runs", "labels": ["red"], "add": 1}, {"name": "depth", "set": 2}]))]);
    let spec = |name: &str, kind, metrics: &[Value]| {
        with(
            declaring(spec_of(&rig, &[controller(name, kind)], &[]), metrics),
            json!({"settings": {"before": {name: steps}}}),
        )
    };
    for (name, kind) in [("p", ERRAND), ("q", FAVOUR)] {
        rig.install(name, spec(name, kind, &[counter.clone(), gauge.clone()]));
        rig.lab.create(object(kind, "x"));
        wait_marked(&rig, kind, "x", name, "one");
    }
    let both = [
        "# TYPE pintle_counter_runs counter",
        r#"pintle_counter_runs_total{plugin="p",team="red"} 1.0"#,
        r#"pintle_counter_runs_total{plugin="q",team="red"} 1.0"#,
        "# TYPE pintle_gauge_depth gauge",
        r#"pintle_gauge_depth{plugin="p"} 2.0"#,
        r#"pintle_gauge_depth{plugin="q"} 2.0"#,
    ];
    assert_eq!(scrape(&rig, &host), both);

    rig.apply(
        "p",
        with(
            spec("p", ERRAND, &[counter]),
            json!({"settings": {"mark": "two"}, "rollout": {"preview": true}}),
        ),
    );
    assert_eq!(rig.wait_reason("p", "AwaitingApproval")["status"]["candidate"]["preview"]["changes"], 1);
    assert_eq!(scrape(&rig, &host), both);

    rig.edit("p", json!({"rollout": null}));
    wait_marked(&rig, ERRAND, "x", "p", "two");
    rig.delete("q");
    let left = [both[0], r#"pintle_counter_runs_total{plugin="p",team="red"} 2.0"#];
    eventually("only the counter of p is left", || scrape(&rig, &host) == left);
}
