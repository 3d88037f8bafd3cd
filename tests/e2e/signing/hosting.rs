//! A host with signed plugins: installing, outages, a damaged cache, and files in place of resources.

use std::fs;

use pintle_tests::registry::{Answer, digest_of};
use pintle_tests::{Finish, Host, Swappable, eventually, json};

use super::site::Site;
use super::{ACME, OTHER, bytes, echo, publish};

#[test]
fn a_plugin_is_refused_until_a_policy_trusts_it_and_then_shows_its_signer() {
    let site = Site::new();
    let pinned = publish(&site.registry);
    site.install(&site.registry.tag("1"));
    let account = site.pintle.host_account(
        "kind: ClusterRole\nrules: [{apiGroups: [''], resources: [configmaps], verbs: [get, list, watch, patch]}]",
    );
    let _host = site.host().kubeconfig(account).start();
    site.pintle.wait_message("echo", "Untrusted", "no TrustPolicy matches");

    site.trust(&[&ACME]);
    assert_eq!(site.wait_running(), (json!("acme"), json!(digest_of(&pinned))));
    site.assert_serving();
    let table =
        site.pintle.cluster.kubectl().args(["get", "plugin", &site.pintle.name("echo")]).finish().success();
    assert!(table.contains("SIGNER") && table.contains(" acme "), "{table}");
}

#[test]
fn an_outage_stops_neither_the_running_version_nor_a_restart() {
    let site = Site::new();
    let (registry, pintle) = (&site.registry, &site.pintle);
    let (first, second) = (publish(registry), registry.push_with_oras(echo(), "2"));
    ACME.sign_the_old_way(&second);
    site.trust(&[&ACME]);
    site.install(&registry.tag("1"));
    let host = site.host().start();
    site.wait_running();

    registry.answer(|_| Answer::Cut);
    registry.take_calls();
    host.kill();
    let host = site.host().start();
    site.assert_serving();
    assert_eq!(site.wait_running(), (json!("acme"), json!(digest_of(&first))));
    assert_eq!(registry.take_calls().len(), 0, "a warm restart asked the registry");

    site.install(&registry.tag("2"));
    let plugin = pintle.wait_message("echo", "FetchFailed", "cannot reach");
    assert_eq!(plugin["status"]["active"]["digest"], digest_of(&first));
    site.assert_serving();
    assert_eq!(host.log.count(|line| line["reason"] == "Untrusted"), 0);

    host.kill();
    let host = site.host().start();
    site.assert_serving();
    registry.behave();
    assert_eq!(site.wait_running(), (json!("acme"), json!(digest_of(&second))));
    assert_eq!(host.log.count(|line| line["reason"] == "Untrusted"), 0);
}

#[test]
fn damaged_cache_files_are_fetched_again() {
    let site = Site::new();
    site.trust(&[&ACME]);
    site.install(&publish(&site.registry));
    let builder = site.host().cache_dir(site.cache());
    let host = builder.start();
    site.wait_running();
    host.kill();

    for shelf in ["components", "compiled", "manifests", "signatures"] {
        let entry =
            fs::read_dir(site.cache().join("v1").join(shelf)).unwrap().next().unwrap().unwrap().path();
        let mut content = bytes(&entry);
        *content.last_mut().unwrap() ^= 1;
        fs::write(entry, content).unwrap();
    }
    let host = builder.start();
    site.assert_serving();
    host.log.wait_message("plugin started");
    assert!(host.log.count_message("discarding a damaged cache entry") >= 4);
}

#[test]
fn a_file_source_runs_once_its_signature_is_beside_it_and_a_tampered_update_does_not() {
    let site = Site::new();
    let (pintle, file) = (&site.pintle, site.file_name());
    pintle.write_file(&file, bytes(echo()));
    site.trust(&[&ACME]);
    pintle.apply("echo", site.spec(json!({"file": file})));
    let host = site.host().start();
    pintle.wait_message("echo", "Untrusted", "it is not signed");

    pintle.write_file(&format!("{file}.sigstore.json"), ACME.sign_file(echo()));
    assert_eq!(site.wait_running().0, "acme");

    pintle.write_file(&file, [bytes(echo()), vec![0]].concat());
    pintle.wait_message("echo", "Untrusted", "a signature is for another digest");
    fs::remove_file(pintle.dir().join(format!("{file}.sigstore.json"))).unwrap();
    host.kill();
    let _restarted = site.host().start();
    site.assert_serving();
}

#[test]
fn a_reference_on_the_command_line_needs_a_policy_file_or_the_flag() {
    let site = Site::new();
    let (registry, trusting) = (&site.registry, |key| site.policy(json!([key])).to_string());
    publish(registry);
    let run =
        Host::on(site.pintle.cluster).namespace(site.lab.name()).file(format!("oci://{}", registry.tag("1")));
    let run = run.arg("--insecure-registry").arg(&registry.address);

    run.command().finish().failure(&["no TrustPolicy matches", "--allow-unsigned"]);
    let unchecked = run.clone().arg("--allow-unsigned").start();
    site.assert_serving();
    drop(unchecked);

    let policy = Swappable::new("policy.yaml", trusting(ACME.entry()));
    let host = run.file(policy.path()).spawn();
    site.assert_serving();
    policy.write(trusting(OTHER.entry()));
    assert_eq!(host.log.wait_message("plugin not started")["reason"], "Untrusted");
}

#[test]
fn one_yaml_file_can_hold_a_plugin_and_its_policy() {
    let site = Site::new();
    let plugin = site.pintle.plugin("echo", site.spec(json!({"oci": publish(&site.registry)})));
    let file = Swappable::new("all.yaml", format!("{plugin}\n---\n{}", site.policy(json!([ACME.entry()]))));

    let _host = site.host().file(file.path()).start();
    site.assert_serving();
}

#[test]
fn a_moved_tag_is_not_followed_for_a_new_pull_secret_or_new_settings() {
    let site = Site::new();
    let (registry, pintle) = (&site.registry, &site.pintle);
    let first = registry.push(echo(), "1");
    site.install(&registry.tag("1"));
    let _host = site.host().arg("--allow-unsigned").start();
    site.wait_running();
    // An empty custom section gives the same code another digest.
    let moved = Swappable::new("echo.wasm", [bytes(echo()), vec![0, 2, 1, b'x']].concat());
    assert_ne!(registry.push_with_oras(moved.path(), "1"), first);
    site.lab.create(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pull"},
        "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": r#"{"auths": {}}"#},
    }));

    let secret = json!({"namespace": site.lab.name(), "name": "pull"});
    for edit in [json!({"source": {"pullSecret": secret}}), json!({"settings": {"edition": 2}})] {
        pintle.edit("echo", edit);
        assert_eq!(site.wait_running().1, digest_of(&first));
    }
    assert_eq!(pintle.get("echo")["status"]["active"]["source"]["pullSecret"], secret);
}

#[test]
fn a_replica_that_cannot_fetch_what_the_leader_runs_is_not_ready() {
    let site = Site::new();
    site.install(&site.registry.push(echo(), "1"));
    let replica = site.host().arg("--allow-unsigned").arg("--leader-elect").arg("--lease-duration=1h");
    let _leader = replica.start();
    site.wait_running();

    site.registry.answer(|_| Answer::Cut);
    let standby = replica.cache_dir(site.cache()).start();
    assert_eq!(standby.log.wait_message("plugin not started")["reason"], "FetchFailed");
    assert_eq!(standby.get("/readyz").status, 503);

    site.registry.behave();
    eventually("it is ready", || standby.get("/readyz").status == 200);
    assert_eq!(standby.log.count_message("plugin started"), 1);
}
