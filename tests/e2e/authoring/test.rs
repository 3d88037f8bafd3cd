//! `pintle test`. The ecosystem's test covers a project that it builds, the recordings and the garbage collector.

use std::fs;

use pintle_tests::{example, fixture, repository};

use super::desk::Desk;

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
