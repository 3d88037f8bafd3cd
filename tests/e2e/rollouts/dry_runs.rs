//! What a previewed pass sees of its own writes, and what it may not do or show.

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::{Cluster, Proxy, Value, json};

use super::lab::{CONFIG_MAP, Lab, exits};

/// The Parcel `p`, and the ConfigMaps `old` and `held`, which has a finalizer.
fn lab() -> Lab<'static> {
    let lab = Lab::new();
    lab.add("p", json!({}));
    for metadata in [json!({"name": "old"}), json!({"name": "held", "finalizers": ["test.pintle.dev/hold"]})]
    {
        lab.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "1", "b": "1"}}));
    }
    lab
}

fn add_secret(lab: &Lab, name: &str, data: Value) {
    lab.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}));
}

/// The lines about the one pass, without their indentation. Asserts the exit code, and that nothing was stored.
#[track_caller]
fn foreseen(lab: &Lab, code: i32, script: Value, flags: &[&str]) -> Vec<String> {
    let before = lab.contents();
    let text = exits(code, lab.diff(json!({"script": script}), flags)).replace(lab.name(), "lab");
    assert_eq!(lab.contents(), before);
    text.lines().filter(|line| line.starts_with(' ')).map(|line| line.trim().into()).collect()
}

#[test]
fn several_writes_to_one_object_are_read_back_and_shown_as_one() {
    let script = json!([
        {"merge": ["ConfigMap/old", {"data": {"a": "2", "b": "2"}}]},
        {"json": ["ConfigMap/old", [{"op": "test", "path": "/data/a", "value": "2"}, {"op": "add", "path": "/data/c", "value": "3"}]]},
        {"apply": ["ConfigMap/old", {"data": {"b": "1", "d": "4"}}]},
        {"expect": ["ConfigMap/old", "/data", {"a": "2", "b": "1", "c": "3", "d": "4"}]},
        {"merge": ["Parcel/p", {"spec": {"weight": 5}}]},
        {"merge": ["Parcel/p", {"spec": {"weight": 6, "unknown": true}, "status": {"stamp": "ignored"}}]},
        {"expect": ["Parcel/p", "/status", null]},
        {"status": ["Parcel/p", {"weight": 6}]},
    ]);
    let expected = [
        "~ change Parcel lab/p",
        "~ spec.weight: 1 -> 6",
        "+ status.weight: 6",
        "~ change ConfigMap lab/old",
        r#"~ data.a: "1" -> "2""#,
        r#"+ data.c: "3""#,
        r#"+ data.d: "4""#,
        r#"! warning: unknown field "spec.unknown""#,
    ];
    assert_eq!(foreseen(&lab(), 1, script, &[]), expected);
}

#[test]
fn a_new_object_is_defaulted_listed_and_patched() {
    let script = json!([
        {"create": ["Parcel/new", {"spec": {}}]},
        {"merge": ["Parcel/new", {"spec": {"child": true, "unknown": true}}]},
        {"status": ["Parcel/new", {"stamp": "fresh"}]},
        {"apply": ["ConfigMap/new", {}]},
        {"delete": "ConfigMap/old"},
        {"expect": ["ConfigMap/old", "", null]},
        {"expectList": ["held", "new"]},
    ]);
    let expected = [
        "+ create Parcel lab/new",
        "+ spec.child: true",
        "+ spec.weight: 1",
        r#"+ status.stamp: "fresh""#,
        "+ create ConfigMap lab/new",
        "- delete ConfigMap lab/old",
        r#"! warning: unknown field "spec.unknown""#,
    ];
    assert_eq!(foreseen(&lab(), 1, script, &[]), expected);
}

#[test]
fn writes_that_cancel_out_are_no_change() {
    let script = json!([
        {"create": ["ConfigMap/new", {}]},
        {"delete": "ConfigMap/new"},
        {"merge": ["ConfigMap/old", {"data": {"a": "2"}}]},
        {"merge": ["ConfigMap/old", {"data": {"a": "1"}}]},
    ]);
    assert_eq!(foreseen(&lab(), 0, script, &[]), [""; 0]);
}

#[test]
fn a_later_write_does_not_hide_a_delete() {
    let script = json!([
        {"delete": "ConfigMap/old"},
        {"create": ["ConfigMap/old", {"data": {"a": "1"}}]},
        {"merge": ["ConfigMap/old", {"data": {"b": "1"}}]},
        {"delete": "ConfigMap/held"},
        {"expect": ["ConfigMap/held", "/data/a", "1"]},
        {"merge": ["ConfigMap/held", {"metadata": {"finalizers": []}}]},
        {"expect": ["ConfigMap/held", "", null]},
    ]);
    let expected = [
        "- delete ConfigMap lab/held",
        "- delete ConfigMap lab/old",
        "+ create ConfigMap lab/old",
        r#"+ data.a: "1""#,
        r#"+ data.b: "1""#,
    ];
    assert_eq!(foreseen(&lab(), 1, script, &[]), expected);
}

#[test]
fn a_write_that_the_server_would_refuse_fails_also_after_others() {
    let lab = lab();
    let negative = json!({"spec": {"weight": -1}});
    for (script, phrase) in [
        (json!([{"merge": ["Parcel/p", negative]}]), "spec.weight"),
        (
            json!([{"merge": ["Parcel/p", {"spec": {"weight": 2}}]}, {"merge": ["Parcel/p", negative]}]),
            "spec.weight",
        ),
        (json!([{"create": ["Parcel/new", {}]}, {"merge": ["Parcel/new", negative]}]), "spec.weight"),
        (json!([{"delete": "Parcel/p"}, {"create": ["Parcel/p", negative]}]), "spec.weight"),
        (json!([{"create": ["Parcel/new", {}]}, {"create": ["Parcel/new", {}]}]), "already exists"),
    ] {
        let last = foreseen(&lab, 2, script, &[]).pop().unwrap();
        assert!(last.starts_with("! error:") && last.contains(phrase), "{last}");
    }
}

#[test]
fn secret_values_are_masked_wherever_they_were_copied() {
    let lab = lab();
    add_secret(&lab, "login", json!({"password": "correct-horse"}));
    let script = json!([
        {"create": ["Secret/pin", {"stringData": {"pin": "123"}}]},
        {"merge": ["Secret/login", {"stringData": {"user": "administrator"}}]},
        {"leak": "login"},
    ]);
    let expected = [
        "+ create ConfigMap lab/leak",
        r#"+ data.url: "db://app:(secret)@db""#,
        "~ change Secret lab/login",
        r#"+ data.user: "(secret)""#,
        "+ create Secret lab/pin",
        r#"+ data.pin: "(secret)""#,
        r#"+ type: "Opaque""#,
        "! error: cannot log in with (secret)",
    ];
    assert_eq!(foreseen(&lab, 2, script.clone(), &[]), expected);

    let printed = lab.diff(json!({"script": script}), &["-o", "json"]);
    for value in ["correct-horse", "administrator"] {
        let shows = |text: &str| printed.stdout.contains(text) || printed.stderr.contains(text);
        assert!(shows("(secret)") && !shows(value) && !shows(&BASE64_STANDARD.encode(value)), "{printed}");
    }
}

#[test]
fn writes_to_a_remote_cluster_are_dry_runs_too() {
    let (lab, kubeconfig) = (lab(), Cluster::shared().kubeconfig());
    let remote = Cluster::shared().namespace(&format!("{}-remote", lab.name()));
    remote.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "old"}}));
    add_secret(&lab, "remote", json!({"kubeconfig": kubeconfig.to_json().to_string()}));
    let before = remote.list(CONFIG_MAP);
    let script = json!([
        {"create": ["remote/new", {"data": {"a": "1"}}]},
        {"expect": ["remote/new", "/data/a", "1"]},
        {"delete": "remote/old"},
    ]);
    let expected = [
        "+ create ConfigMap lab-remote/new, in the cluster of Secret lab/remote",
        r#"+ data.a: "1""#,
        "- delete ConfigMap lab-remote/old, in the cluster of Secret lab/remote",
    ];
    assert_eq!(foreseen(&lab, 1, script.clone(), &["--origin", &kubeconfig.server]), expected);
    assert!(foreseen(&lab, 2, script, &[])[0].contains("may not reach"));
    assert_eq!(remote.list(CONFIG_MAP), before);
}

#[test]
fn a_request_that_is_not_listed_is_not_sent_and_leaves_the_pass_incomplete() {
    // Any server that records its requests will do.
    let (lab, server) = (lab(), Proxy::start(Cluster::shared()));
    let (origin, roots) = (server.url(), lab.pintle.dir().join("roots.pem"));
    std::fs::write(&roots, Cluster::shared().kubeconfig().ca).unwrap();
    let script = json!([
        {"http": ["GET", format!("{origin}/version?token=hidden")]},
        {"http": ["POST", format!("{origin}/version")]},
        {"delete": "ConfigMap/old"},
    ]);
    let incomplete =
        format!("! incomplete: it would send POST {origin}/version, and what follows is unknown");

    let flags = ["--preview-http", "GET *", "--ca-bundle", roots.to_str().unwrap(), "--origin", &origin];
    assert_eq!(foreseen(&lab, 2, script.clone(), &flags[..4]), [&*incomplete], "the origin is not granted");
    assert_eq!(server.count(|_| true), 0);

    assert_eq!(foreseen(&lab, 2, script, &flags), [format!("> sent GET {origin}/version"), incomplete]);
    assert_eq!((server.count(|_| true), server.count(|request| request.is_write())), (1, 0));
}
