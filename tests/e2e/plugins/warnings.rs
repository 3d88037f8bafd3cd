//! An API server's `Warning` headers.

use pintle_tests::{Finish, Host, Value, fixture, json};

use super::rig::*;

const UNKNOWN: &str = r#"unknown field "status.mark""#;

fn warnings(host: &Host) -> Vec<Value> {
    host.log.lines().into_iter().filter(|line| line["message"] == "API server warning").collect()
}

/// A spec for a new kind whose status lacks the `mark` that the plugin writes, and that kind's apiVersion.
fn pruned(rig: &Rig, is_deprecated: bool) -> (Value, String) {
    let group = format!("{}.test", unique("pruning"));
    let schema = json!({"type": "object", "properties": {"spec": free_form(), "status": {"type": "object"}}});
    let mut crd = crd(&group, "Site", "Namespaced", schema);
    crd["spec"]["versions"][0]["deprecated"] = is_deprecated.into();
    rig.cluster.apply_crds(vec![crd]);
    let mut spec = rig.spec(&[rule(&group, "sites", READ), rule(&group, "sites/status", "patch")]);
    let api_version = format!("{group}/v1");
    spec["settings"]["manifest"]["kind"] = json!({"apiVersion": api_version, "kind": "Site"});
    (spec, api_version)
}

#[test]
fn a_pruned_field_is_logged_once_for_each_plugin_whatever_the_object_or_revision() {
    let rig = Rig::new();
    let host = rig.host().start();
    for plugin in ["p", "q"] {
        let (spec, api_version) = pruned(&rig, false);
        rig.install(plugin, spec);
        for name in [unique("a"), unique("b")] {
            rig.lab.create(object((&api_version, "Site"), &name));
            host.log.wait_pass(&rig.lab.key(&name));
        }
    }
    rig.edit("p", json!({"settings": {"mark": "two"}}));
    let swapped = rig.wait_running("p")["status"]["active"]["revision"].take();
    host.log.wait("a pass of the new revision", |line| {
        line["message"] == "pass done" && line["revision"] == swapped
    });

    let mut logged = warnings(&host);
    logged.retain(|line| line["warning"] == UNKNOWN);
    assert_eq!(
        logged.iter().map(|line| line["plugin"].clone()).collect::<Vec<_>>(),
        [rig.name("p"), rig.name("q")]
    );
}

#[test]
fn a_watch_on_a_deprecated_version_is_logged_once() {
    let rig = Rig::new();
    let host = rig.host().start();
    let (spec, api_version) = pruned(&rig, true);

    rig.install("p", spec);

    let logged = warnings(&host);
    assert!(
        logged.len() == 1 && holds(&logged[0]["warning"], &format!("{api_version} Site is deprecated")),
        "{logged:?}"
    );
}

#[test]
fn diff_shows_a_warning_with_its_pass_even_if_nothing_would_change() {
    let rig = Rig::new();
    let (spec, api_version) = pruned(&rig, false);
    rig.lab.create(object((&api_version, "Site"), "a"));
    rig.lab.patch_status((&api_version, "Site"), "a", json!({}));
    let diff = |format| {
        let mut diff = rig.command(&["diff", "-n", rig.lab.name(), "-o", format]);
        diff.arg(fixture("rogue")).args(["--settings", &spec["settings"].to_string()]).finish()
    };

    let text = diff("text").success();
    assert!(text.starts_with(&format!("Site {}\n  ! warning: {UNKNOWN}\n", rig.lab.key("a"))), "{text}");
    assert_eq!(diff("json").json()["passes"][0]["warnings"], json!([UNKNOWN]));
}

#[test]
fn a_write_succeeds_under_as_many_warnings_as_the_server_sends() {
    let rig = Rig::new();
    let host = rig.host().start();
    let (mut spec, api_version) = pruned(&rig, false);
    spec["settings"]["manifest"]["kind"] = json!({"apiVersion": ERRAND.0, "kind": ERRAND.1});
    rig.install("p", spec);
    rig.lab.create(object((&api_version, "Site"), "a"));
    let status: Value = (0..400).map(|number| (format!("f{number}"), json!(1))).collect();
    let patch = json!({
        "do": "merge", "apiVersion": api_version, "kind": "Site", "name": "a",
        "body": {"status": status}, "options": {"subresource": "status"},
    });

    assert_ok(&rig.replies(&host, &[patch])[0]);

    assert!(warnings(&host).len() > 100);
}
