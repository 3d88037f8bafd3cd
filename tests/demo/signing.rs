//! A plugin goes through a registry, and only its signed form runs.

use std::fs;

use pintle_tests::cosign::{LOCAL_ONLY, SigningKey};
use pintle_tests::installation::{Installation, condition};
use pintle_tests::registry::{Registry, digest_of};
use pintle_tests::{Api, Finish, Swappable, Value, fixture, json};

use crate::narrator::{chapter, command, kubectl, observed, output, say};
use crate::stage::Stage;

/// An empty custom section: the component is still valid, but is not what was signed.
const TAMPERING: &[u8] = b"\x00\x06\x05extra";

pub fn play(Stage { cluster, .. }: &Stage) {
    chapter("Only signed plugins are installed");
    let (registry, key) = (Registry::start(), SigningKey::new("acme"));
    let (pintle, lab) = (Installation::on(cluster), cluster.namespace("signed"));
    let show_plugin = || kubectl(cluster, &format!("get plugin {}", pintle.name("echo")));
    say("A team publishes `echo`, a plugin that answers ConfigMaps, to a registry on loopback.");
    command(&format!("pintle push echo.wasm {} --insecure-registry {}", registry.tag("1"), registry.address));
    let pinned = registry.push(fixture("echo"), "1");
    output(&pinned);

    say(
        "A second host serves Plugin resources. A TrustPolicy names the team's key, and a Plugin names the tag.",
    );
    let host = pintle.verifying_host().arg("--insecure-registry").arg(&registry.address).start();
    let trust = json!({"match": [format!("{}/acme/*", registry.address)], "keys": [key.entry()]});
    cluster.apply(
        json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "TrustPolicy", "metadata": {"name": "acme"}, "spec": trust}),
    );
    let rule =
        json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "watch", "patch"]});
    let permissions = json!({"namespaces": [lab.name()], "rules": [rule]});
    pintle.apply("echo", json!({"source": {"oci": registry.tag("1")}, "permissions": permissions}));
    let refused = pintle.wait_message("echo", "Untrusted", "it is not signed");
    show_plugin();
    observed(&format!("it is refused: {}", message(&refused)));

    command(&format!("cosign sign --key acme.key {} --allow-http-registry {pinned}", LOCAL_ONLY.join(" ")));
    key.sign(&pinned);
    command(&format!(
        "pintle verify {} --key acme.pub --insecure-registry {}",
        registry.tag("1"),
        registry.address
    ));
    output(
        &registry.pintle(&["verify", &registry.tag("1"), "--key"]).arg(key.public_file()).finish().success(),
    );
    assert_eq!(pintle.wait_running("echo")["status"]["active"]["signer"], "acme");
    wait_for_answer(&lab, "first");
    show_plugin();
    observed("once signed it runs, and its status names the signer");

    say(
        "Someone who can write to the registry alters the plugin, pushes it as 2 and copies the signature over.",
    );
    let original = fs::read(fixture("echo")).expect("read the plugin");
    let tampered =
        registry.push_with_oras(Swappable::new("echo.wasm", [&original, TAMPERING].concat()).path(), "2");
    let signatures = |pinned: &str| digest_of(pinned).replace(':', "-");
    let copy = ["tag", &registry.tag(&signatures(&pinned)), &signatures(&tampered)];
    pintle_tests::cosign::offline(&mut registry.oras(&copy)).success();
    pintle.edit("echo", json!({"source": {"oci": registry.tag("2")}}));
    let refused = pintle.wait_message("echo", "Untrusted", "a signature is for another digest");
    assert_eq!(refused["status"]["active"]["digest"], digest_of(&pinned));
    wait_for_answer(&lab, "second");
    show_plugin();
    observed(&format!("the update is refused and the signed version still answers: {}", message(&refused)));

    pintle.delete("echo");
    assert!(host.stop().success(), "the second host did not stop cleanly");
}

fn message(plugin: &Value) -> &str {
    condition(plugin, "Ready")["message"].as_str().unwrap_or_default()
}

fn wait_for_answer(lab: &Api, name: &str) {
    lab.create(
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"ping": name}}),
    );
    lab.wait_for(("v1", "ConfigMap"), name, |map| map["data"]["pong"] == name);
}
