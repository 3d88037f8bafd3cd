//! From a running Go operator to its own plugin and back, under steady edits.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use pintle_tests::installation::{Installation, PLUGIN};
use pintle_tests::{
    Api, Cluster, Finish, Process, Value, eventually, fixture, json, parse_yaml, pintle, temp_dir,
};

use super::site::{COMPILATION, Site, program};
use super::trees::wait_reason;
use super::{TREE, object};
use crate::webhooks::porch::VALIDATING;

const TENANTS: [&str; 2] = ["east", "west"];
const TREES: [(&str, &str); 3] = [("busy", "apple"), ("quiet", "apple"), ("odd", "pear")];

#[test]
fn a_shadow_finds_exactly_a_planted_bug_and_namespaces_then_move_over_and_back() {
    let dir = temp_dir();
    let (policy, audit) = (dir.path().join("policy.json"), dir.path().join("audit.log"));
    let rule =
        json!({"level": "Metadata", "verbs": ["create", "update", "patch", "delete"], "namespaces": TENANTS});
    fs::write(
        &policy,
        json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}).to_string(),
    )
    .unwrap();
    let cluster = Cluster::start_with(&[
        &format!("--audit-policy-file={}", policy.display()),
        &format!("--audit-log-path={}", audit.display()),
    ]);
    // This process converts throughout. Its validation reads its cache, and so has to be kept from the tenants.
    let _webhooks = Site::native_in(&cluster, "kube-public");
    let only_its_own = json!([{"op": "add", "path": "/webhooks/0/namespaceSelector", "value": {"matchLabels": {"old": ""}}}]);
    let validating = cluster.path(VALIDATING, "validating-webhook-configuration");
    cluster.request_as("PATCH", &validating, "application/json-patch+json", only_its_own).json();
    let native = |namespaces: &[&str]| {
        let mut command = program(&cluster, &namespaces.join(","));
        command.env("ENABLE_WEBHOOKS", "false");
        (!namespaces.is_empty()).then(|| Process::spawn(command))
    };
    let labs = TENANTS.map(|name| cluster.namespace(name));
    let (trial, tree) =
        (format!("{}?dryRun=All", labs[0].path(TREE, "")), object(TREE, "a", json!({"variety": "fig"})));
    eventually("the API server has heard of that", || {
        cluster.request("POST", &trial, tree.clone()).status == 201
    });
    let mut old = native(&TENANTS);
    for (lab, (name, variety)) in labs.iter().flat_map(|lab| TREES.map(|tree| (lab, tree))) {
        lab.create(object(TREE, name, json!({"variety": variety, "branches": 1})));
        wait_reason(lab, name, "Growing");
    }
    let pintle = Installation::on(&cluster);
    let _host = pintle.host().arg("--webhook-listen=127.0.0.1:0").start();

    let (is_over, rounds) = (AtomicBool::new(false), AtomicUsize::new(0));
    let await_edits = || {
        let before = rounds.load(Ordering::Relaxed);
        eventually("each namespace's edits are served", || rounds.load(Ordering::Relaxed) > before + 1);
    };
    let migrate = || {
        let bug = json!({"settings": {"env": {"ORCHARD_MISCOUNTS": "pear"}}});
        for name in ["good", "bad"] {
            install(&pintle, name, &["--shadow"]);
        }
        pintle.edit("bad", bug);
        let affected =
            json!(TENANTS.map(|namespace| json!({"kind": "Tree", "namespace": namespace, "name": "odd"})));
        pintle.wait_for("good", |plugin| plugin["status"]["shadow"]["agreeing"].as_u64() >= Some(4));
        pintle.wait_for("bad", |plugin| {
            assert_eq!(pintle.get("good")["status"]["shadow"]["disagreeing"], 0);
            plugin["status"]["shadow"]["objects"] == affected
        });
        await_edits();
        let (stored, dry) = writes(&audit);
        assert!(stored.is_empty() && dry > 0, "{stored:?}");
        ["bad", "good"].iter().for_each(|name| pintle.delete(name));

        install(&pintle, "live", &["--namespace-selector=orchard=pintle"]);
        let label = |lab: &Api, value: Value| {
            lab.patch(("v1", "Namespace"), lab.name(), json!({"metadata": {"labels": {"orchard": value}}}))
        };
        for moved in 0..labs.len() {
            drop(old.take());
            old = native(&TENANTS[moved + 1..]);
            label(&labs[moved], "pintle".into());
            await_edits();
            assert_eq!(writes(&audit).0, TENANTS[..=moved].iter().map(|name| name.to_string()).collect());
        }
        for back in 0..labs.len() {
            label(&labs[back], Value::Null);
            pintle.wait_message("live", "Running", &format!("in {} namespace", labs.len() - back - 1));
            drop(old.take());
            old = native(&TENANTS[..=back]);
            await_edits();
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for branches in (2..6).cycle().take_while(|_| !is_over.load(Ordering::Relaxed)) {
                for lab in &labs {
                    lab.patch(TREE, "busy", json!({"spec": {"branches": branches}}));
                    assert_eq!(
                        wait_reason(lab, "busy", "Growing")["status"]["leaves"],
                        branches * (branches + 1) / 2
                    );
                }
                rounds.fetch_add(1, Ordering::Relaxed);
            }
        });
        let migrated = scope.spawn(migrate).join();
        is_over.store(true, Ordering::Relaxed);
        migrated.unwrap();
    });
}

/// Applies the Plugin that `pintle scaffold` prints with these flags.
fn install(installation: &Installation, name: &str, flags: &[&str]) {
    let settings = json!({"env": {"ORCHARD_SEASON": "spring"}}).to_string();
    let mut scaffold = pintle();
    scaffold.arg("scaffold").arg(fixture("orchard")).args(["--settings", &settings]).args(flags);
    let documents = parse_yaml(&scaffold.finish_with("", COMPILATION).success());
    assert!(documents.iter().all(|document| document["kind"] != "CustomResourceDefinition"));
    installation.add_file(fixture("orchard"));
    installation.apply(
        name,
        documents.into_iter().find(|document| document["kind"] == PLUGIN.1).unwrap()["spec"].take(),
    );
    installation.wait_reason(name, if flags.contains(&"--shadow") { "Shadowing" } else { "Running" });
}

/// The namespaces in which the host has sent a real write, and the number of its dry runs.
fn writes(audit: &Path) -> (BTreeSet<String>, usize) {
    let text = fs::read_to_string(audit).unwrap();
    let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let events = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let own =
        events.filter(|event| event["userAgent"].as_str().is_some_and(|agent| agent.starts_with("pintle/")));
    let (dry, real): (Vec<_>, Vec<_>) =
        own.partition(|event| event["requestURI"].as_str().unwrap().contains("dryRun=All"));
    (real.iter().map(|event| event["objectRef"]["namespace"].as_str().unwrap().into()).collect(), dry.len())
}
