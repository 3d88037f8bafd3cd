//! What a process and the machine use, as Linux and Prometheus tell it.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use pintle_tests::Process;

/// Seconds in user and kernel mode, with those of its finished children.
pub fn cpu(process: &Process) -> f64 {
    let stat = read(&format!("/proc/{}/stat", process.id()));
    let after_name = stat.rsplit_once(") ").expect("a stat line").1;
    numbers(after_name.split(' ').skip(11).take(4)).sum::<f64>()
        / rustix::param::clock_ticks_per_second() as f64
}

/// The most MiB that were ever resident.
pub fn peak_memory(process: &Process) -> f64 {
    mebibytes(process, "status", "VmHWM:")
}

/// Resident MiB, with each shared page divided among those who share it.
pub fn memory(process: &Process) -> f64 {
    mebibytes(process, "smaps_rollup", "\nPss:")
}

fn mebibytes(process: &Process, file: &str, field: &str) -> f64 {
    let report = read(&format!("/proc/{}/{file}", process.id()));
    let figure = report.split_once(field).expect("the process is running").1;
    numbers(figure.split_whitespace().take(1)).sum::<f64>() / 1024.0
}

/// Lets the servers finish with the last run, so that it does not count against the next.
pub fn wait_until_quiet(longest: Duration) {
    let ticks = || {
        let ticks: Vec<_> = numbers(read("/proc/stat").split_whitespace().skip(1).take(8)).collect();
        (ticks[3], ticks.iter().sum::<f64>())
    };
    let started = Instant::now();
    while started.elapsed() < longest {
        let (idle, all) = ticks();
        thread::sleep(Duration::from_millis(300));
        let (idle_now, all_now) = ticks();
        if idle_now - idle > 0.85 * (all_now - all) {
            return;
        }
    }
}

/// The sum of those series of a metric that are `wanted`.
pub fn metric(exposition: &str, name: &str, wanted: impl Fn(&str) -> bool) -> f64 {
    let series =
        exposition.lines().filter(|line| line.split(['{', ' ']).next() == Some(name) && wanted(line));
    numbers(series.filter_map(|line| line.rsplit(' ').next())).sum()
}

fn numbers<'a>(words: impl Iterator<Item = &'a str>) -> impl Iterator<Item = f64> {
    words.map(|word| word.parse().expect("a number"))
}

fn read(path: &str) -> String {
    fs::read_to_string(path)
        .unwrap_or_else(|error| panic!("cannot read {path} (the benchmark needs Linux): {error}"))
}
