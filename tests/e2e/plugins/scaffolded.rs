//! An install from `pintle scaffold`'s flags alone.

use pintle_tests::registry::Registry;
use pintle_tests::{DEADLINE, Finish, Value, eventually, fixture, json, parse_yaml, pintle};

use super::rig::*;
use crate::capabilities::listener::Listener;
use crate::signing::authentication::{PASSWORD, auths, require_basic};

#[test]
fn its_output_runs_unedited_with_a_pull_secret_origins_labels_and_a_namespace_selector() {
    let (rig, registry, outside) = (Rig::new(), Registry::start(), Listener::ok(None));
    registry.push(fixture("rogue"), "1");
    let mut settings = rig.spec(&[])["settings"].take();
    settings["manifest"]["permissions"]["http"] = true.into();
    settings["manifest"]["permissions"]["remoteClusters"] = json!({"rules": []});
    let mut scaffold =
        registry.pintle(&["scaffold", &format!("oci://{}", registry.tag("1")), "--name", &rig.name("p")]);
    scaffold.args([
        "--settings",
        &settings.to_string(),
        "--pull-secret",
        &rig.lab.key("pull"),
        "--label",
        &rig.selector(),
    ]);
    scaffold.args([
        "--origin",
        &outside.origin,
        "--remote-origin=https://*.example.com:6443",
        "--aggregate=blue",
    ]);
    let yaml =
        scaffold.arg(format!("--namespace-selector=tenant={}, !closed", rig.name("p"))).finish().success();

    let documents = parse_yaml(&yaml);
    assert!(!yaml.contains("FILL IN"), "{yaml}");
    assert_eq!(documents[0]["metadata"]["labels"]["pintle.dev/aggregate-to-host"], "blue");
    let (name, value) =
        rig.selector().split_once('=').map(|(name, value)| (name.to_owned(), json!(value))).unwrap();
    assert!(documents.iter().all(|document| document["metadata"]["labels"][&name] == value), "{yaml}");
    require_basic(&registry, PASSWORD);
    rig.lab.create(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pull"},
        "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": auths(&registry, PASSWORD).to_string()},
    }));
    rig.cluster.kubectl().args(["apply", "-f", "-"]).finish_with(&yaml, DEADLINE).success();
    let host = rig
        .host()
        .kubeconfig(rig.host_account(&yaml))
        .arg("--insecure-registry")
        .arg(&registry.address)
        .start();
    rig.lab.patch(
        ("v1", "Namespace"),
        rig.lab.name(),
        json!({"metadata": {"labels": {"tenant": rig.name("p")}}}),
    );

    assert_eq!(rig.replies(&host, &[json!({"do": "http", "url": outside.origin})]), [json!({"ok": 200})]);
    rig.lab.create(errand("broken", json!({"steps": [{"do": "tumble"}]})));
    let event: Value = eventually("an Event", || rig.lab.list(("v1", "Event")).pop());
    assert_eq!(event["reason"], "ReconcileFailed");
}

#[test]
fn a_flag_that_could_have_no_effect_is_refused() {
    for (flag, phrase) in [
        ("--origin=https://a.example", "does not ask for what --origin grants"),
        ("--pull-secret=a/b", "oci://"),
        ("--namespace-selector= ", "at least one label"),
        ("--namespace-selector=size>1", "< or >"),
        ("--label=a=b c", "not a valid label"),
    ] {
        pintle().arg("scaffold").arg(fixture("rogue")).arg(flag).finish().failure(&[phrase]);
    }
}
