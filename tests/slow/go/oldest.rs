//! `tests/go/oldest`: the oldest controller-runtime, and what set-up may and may not do.

use std::fs;
use std::path::Path;

use pintle_tests::installation::{Installation, condition};
use pintle_tests::{Api, Cluster, Host, Value, eventually_within, fixture, json, repository, temp_dir};

use super::{COMPILATION, CONFIG_MAP, build, copy_of};

const PLUGIN: &str = "oldest";
const UNSUPPORTED: [&str; 4] = ["--arg", "--unsupported", "--webhooks", "unhandled-webhook.yaml"];
const WEBHOOK: &str = "pings.oldest.example.com";

/// What the build calls each thing in `unsupported.go`, and a part of the line that registers it.
const REGISTERED: [(&str, &str); 11] = [
    ("main.sweep", "RunnableFunc(sweep)"),
    ("main.janitor", "&janitor{}"),
    ("greeter/source.Channel", "source.Channel("),
    ("greeter/main.tick", "source.Func("),
    ("oldest_wait_seconds", "NewSummary("),
    ("oldest_up", "NewGaugeFunc("),
    ("ConfigMap/AddEventHandler", ".AddEventHandler("),
    ("pods/watch", "pods.Watch("),
    ("main.census", "(census{})"),
    ("/convert", ".Register(\"/convert\""),
    ("configmaps", ".Create("),
];

/// The `file:line` of the operator's source that has `code`.
#[track_caller]
fn place(file: &str, code: &str) -> String {
    let source = fs::read_to_string(repository().join("tests/go/oldest").join(file)).unwrap();
    format!("{file}:{}", source.lines().position(|line| line.contains(code)).expect("a line has it") + 1)
}

#[track_caller]
fn assert_fails(flags: &[&str], phrases: &[&str]) -> String {
    let copy = copy_of("oldest");
    let stderr = build(copy.path(), flags).failure(phrases);
    assert!(!copy.path().join("target").exists(), "a failed build has left a folder");
    stderr
}

#[test]
fn what_cannot_work_is_named_with_its_place() {
    let stderr = assert_fails(&UNSUPPORTED, &["cannot work in a plugin", "--leave-out"]);

    let in_source = REGISTERED.map(|(name, code)| format!("{name} ({})", place("unsupported.go", code)));
    let mut expected = [&in_source[..], &[format!("{WEBHOOK} (unhandled-webhook.yaml)")]].concat();
    let refusals = stderr.lines().skip_while(|line| !line.contains("--leave-out")).skip(1);
    let mut named: Vec<_> = refusals.filter_map(|line| Some(line.trim().split_once(": ")?.0)).collect();
    expected.sort();
    named.sort();
    assert_eq!(named, expected, "{stderr}");
}

#[test]
fn a_misspelt_name_cannot_be_left_out() {
    assert_fails(&["--leave-out", "greter"], &["--leave-out greter: set-up registers nothing of that name"]);
}

#[test]
fn a_main_that_exits_fails_the_build_with_its_output() {
    let phrases = ["set-up failed", "cannot start: open /etc/absent: no such file or directory"];
    assert_fails(&["--arg", "--greeting-file=/etc/absent"], &phrases);
}

#[test]
fn a_main_that_panics_fails_the_build_with_its_stack() {
    let phrases = ["set-up failed", "panic: told to panic", &place("main.go", "told to panic")];
    assert_fails(&["--arg", "--panic"], &phrases);
}

#[test]
fn with_that_left_out_it_builds_and_takes_over_once_it_is_compiled() {
    let copy = copy_of("oldest");
    build_with_all_left_out(copy.path());

    let (cluster, cache) = (Cluster::shared(), temp_dir());
    let (installation, lab) = (Installation::on(cluster), cluster.fresh_namespace());
    let host = installation.host().cache_dir(cache.path()).start();
    let verbs = ["get", "list", "watch", "update", "patch"];
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}]);
    let install = |component: &Path| {
        let permissions = json!({"namespaces": [lab.name()], "rules": rules});
        installation.apply(
            PLUGIN,
            json!({"source": {"file": installation.add_file(component)}, "permissions": permissions}),
        );
    };
    install(&fixture("echo"));
    installation.wait_running(PLUGIN);

    install(&copy.path().join("target/plugins/oldest.wasm"));
    let first = wait_percent_above(&installation, 0);
    // Only the older revision answers with the bare name.
    ping(&lab, "early");
    wait_pong(&lab, "early", "early");
    wait_percent_above(&installation, first);
    eventually_within(COMPILATION, "the compilation ends", || {
        readiness(&installation)["reason"] != "Loading"
    });
    installation.wait_running(PLUGIN);

    // Set-up has read the greeting from a file, and the ending from a variable.
    wait_pong(&lab, "early", "Hello, early!");
    ping(&lab, "late");
    wait_pong(&lab, "late", "Hello, late!");
    if cfg!(target_os = "linux") {
        assert_maps_largest_file(&host, &cache.path().join("v1/compiled"));
    }
}

fn build_with_all_left_out(dir: &Path) {
    let names = [&REGISTERED.map(|(name, _)| name)[..], &[WEBHOOK]].concat();
    let options = fs::read_to_string(dir.join("pintle.yaml")).unwrap();
    fs::write(dir.join("pintle.yaml"), format!("{options}leaveOut: {}\n", json!(names))).unwrap();

    let output = build(dir, &UNSUPPORTED);

    let stderr = output.stderr.clone();
    output.success();
    assert!(stderr.contains("controller-runtime v0.19.4"), "{stderr}");
    assert!(stderr.contains("Controllers: 1. Admission webhooks: 0."), "{stderr}");
    let expected = [
        format!("controller greeter ({}): the host's backoff", place("main.go", "RateLimiter: limiter")),
        format!("set-up leaves a goroutine running ({})", place("main.go", "go func()")),
        "main's arguments, variables and files are in the component".into(),
    ];
    let warnings: Vec<_> = stderr.lines().filter_map(|line| line.strip_prefix("warning: ")).collect();
    assert_eq!(warnings.len(), expected.len(), "{stderr}");
    for start in expected {
        assert!(warnings.iter().any(|warning| warning.starts_with(&start)), "expected {start:?}: {stderr}");
    }
}

/// `Ready`, once it is about the current spec.
fn readiness(installation: &Installation) -> Value {
    let is_current =
        |plugin: &Value| plugin["status"]["observedGeneration"] == plugin["metadata"]["generation"];
    condition(&installation.wait_for(PLUGIN, is_current), "Ready").clone()
}

#[track_caller]
fn wait_percent_above(installation: &Installation, floor: u8) -> u8 {
    eventually_within(COMPILATION, &format!("the Plugin's status shows more than {floor}% compiled"), || {
        let ready = readiness(installation);
        assert_eq!(ready["reason"], "Loading", "{ready}");
        let (_, rest) = ready["message"].as_str()?.split_once("compiling the plugin: ")?;
        rest.split_once('%')?.0.parse().ok().filter(|percent| *percent > floor)
    })
}

fn ping(lab: &Api, name: &str) {
    lab.create(
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"ping": name}}),
    );
}

#[track_caller]
fn wait_pong(lab: &Api, name: &str, pong: &str) {
    lab.wait_for(CONFIG_MAP, name, |map| map["data"]["pong"] == pong);
}

/// The largest is the operator's code. Mapped, it is memory that the kernel can share and reclaim.
fn assert_maps_largest_file(host: &Host, folder: &Path) {
    let entries = fs::read_dir(folder.canonicalize().unwrap()).unwrap().map(Result::unwrap);
    let code = entries.max_by_key(|entry| entry.metadata().unwrap().len()).expect("code is cached").path();
    let maps = fs::read_to_string(format!("/proc/{}/maps", host.id())).unwrap();
    let own: Vec<_> = maps.lines().filter(|line| line.ends_with(code.to_str().unwrap())).collect();
    assert!(own.iter().any(|line| line.contains(" r-x")), "{} is mapped as {own:#?}", code.display());
}
