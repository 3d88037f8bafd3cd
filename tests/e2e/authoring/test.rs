//! `pintle test`. The ecosystem's test covers a project that it builds, the recordings and the garbage collector.

use std::fs;

use pintle_tests::{Value, example, fixture, json, repository};

use super::{desk::Desk, trial::Trial};
use crate::capabilities::listener::Listener;

#[test]
fn the_command_meets_a_running_plugin_and_its_exit_code_is_passed_on() {
    let desk = Desk::new();
    // As an editor on Windows would save it.
    let crd = fs::read_to_string(repository().join("examples/python/crds/sites.yaml")).unwrap();
    fs::create_dir(desk.dir.join("crds")).unwrap();
    fs::write(desk.dir.join("crds/sites.yml"), format!("\u{feff}{}", crd.replace('\n', "\r\n"))).unwrap();
    let script = r#"
        echo "$KUBECONFIG" > kubeconfig-path
        kubectl get sites.example.com --output name
        kubectl create --filename "$1" --output jsonpath='{.spec.replicas}'
        exit 7"#;
    fs::write(desk.dir.join("suite"), script).unwrap();
    let pool =
        r#"{"apiVersion": "pools.example.com/v1", "kind": "Pool", "metadata": {"name": "a"}, "spec": {}}"#;
    fs::write(desk.dir.join("pool.json"), pool).unwrap();

    let output =
        desk.run(&format!("pintle test --plugin '{}' -- sh -e suite pool.json", example("pools").display()));

    assert_eq!(
        (output.status.code(), &*output.stdout),
        (Some(7), "1"),
        "its webhook has set the replicas: {}",
        output.stderr
    );
    assert!(!output.stderr.contains("WARN"), "the cluster's end is no trouble: {}", output.stderr);
    let kubeconfig = fs::read_to_string(desk.dir.join("kubeconfig-path")).unwrap();
    assert!(!fs::exists(kubeconfig.trim()).unwrap(), "the cluster is gone");
}

#[test]
fn the_plugin_may_call_the_origins_that_are_named_and_no_other() {
    let (desk, [named, other]) = (Desk::new(), [Listener::ok(None), Listener::ok(None)]);
    fs::create_dir(desk.dir.join("crds")).unwrap();
    fs::copy(repository().join("tests/fixtures/caller/crd.yaml"), desk.dir.join("crds/chores.yaml")).unwrap();
    let plugin = format!("--plugin '{}' --settings '{{http: true}}'", fixture("caller").display());
    let trial = Trial::start(&desk, &format!("{plugin} --origin {}", named.origin));

    let (kind, steps) =
        (("test.pintle.dev/v1", "Chore"), [&named, &other].map(|at| json!({"http": {"url": at.origin}})));
    trial
        .api
        .create(json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": "a"}, "steps": steps}));

    let chore = trial.api.wait_for(kind, "a", |chore| chore["status"]["results"].is_string());
    let results: Value = serde_json::from_str(chore["status"]["results"].as_str().unwrap()).unwrap();
    assert!(results[0]["ok"].is_object() && results[1]["code"] == "Forbidden", "{results}");
    assert_eq!((named.calls().len(), other.connections()), (1, 0));
}

#[test]
fn trouble_of_its_own_has_a_code_of_its_own() {
    let desk = Desk::new();
    let twin = format!("--plugin '{}'", fixture("twin").display());
    for (arguments, cause) in [
        (format!("{twin} -- no-such-program"), "cannot run no-such-program"),
        (format!("{twin} --settings '[' -- true"), "--settings"),
        ("--plugin absent.wasm -- true".into(), "absent.wasm"),
        ("absent -- true".into(), "absent is not a directory"),
        ("-- true".into(), "is not in a Cargo project"),
    ] {
        let output = desk.run(&format!("pintle test {arguments}"));
        assert_eq!(output.status.code(), Some(125), "{arguments}: {}", output.stderr);
        output.failure(&[cause]);
    }
}
