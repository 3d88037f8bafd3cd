//! `pintle push` and `pull`, and what other tools make of their work.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use pintle_tests::cosign::{oci_tool, offline};
use pintle_tests::registry::{Answer, Registry, digest_of};
use pintle_tests::{Finish, Swappable, json, pintle, temp_dir};

use super::{ACME, OTHER, bytes, digest, echo, publish};

fn pull(registry: &Registry, reference: &str) -> Vec<u8> {
    let dir = temp_dir();
    registry.pintle(&["pull", reference, "out.wasm"]).current_dir(&dir).finish().success();
    bytes(dir.path().join("out.wasm"))
}

fn fail_to_pull(registry: &Registry, reference: &str, phrases: &[&str]) -> String {
    let dir = temp_dir();
    let message = registry.pintle(&["pull", reference]).current_dir(&dir).finish().failure(phrases);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0, "a failed pull left a file");
    message
}

#[test]
fn what_pintle_pushes_has_the_wasm_layout_and_oras_pulls_it() {
    let (registry, dir) = (Registry::start(), temp_dir());
    let pinned = registry.push(echo(), "1");

    let manifest = registry.manifest(&pinned);
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"].as_array().unwrap().len(), 1);
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    let config: pintle_tests::Value = serde_json::from_str(&registry.blob(&manifest["config"])).unwrap();
    assert_eq!((&config["architecture"], &config["os"]), (&json!("wasm"), &json!("wasip2")));
    assert_eq!(config["layerDigests"], json!([digest(&bytes(echo()))]));
    assert!(
        config["component"]["exports"].to_string().contains("pintle:controller/reconciler@1."),
        "{config}"
    );

    offline(registry.oras(&["pull", &registry.tag("1")]).current_dir(&dir)).success();
    assert!(bytes(dir.path().join("echo.wasm")) == bytes(echo()));
    assert_eq!(registry.push(echo(), "again"), pinned, "the same component got another digest");
}

#[test]
fn what_oras_pushes_is_pulled_by_tag_or_digest_whatever_its_config() {
    let (registry, file) = (Registry::start(), Swappable::copy_of(echo()));
    let dir = file.path().parent().unwrap();
    fs::write(dir.join("config.json"), r#"{"architecture": "wasm", "os": "wasip2"}"#).unwrap();
    let pinned = registry.push_with_oras(echo(), "empty-config");
    let wasm_config =
        ["--config", "config.json:application/vnd.wasm.config.v0+json", "echo.wasm:application/wasm"];
    for (tag, args) in [("wasm-config", &wasm_config[..]), ("no-media-type", &["echo.wasm"])] {
        offline(registry.oras(&["push", &registry.tag(tag)]).args(args).current_dir(dir)).success();
    }

    let tags = ["empty-config", "wasm-config", "no-media-type"].map(|tag| registry.tag(tag));
    for reference in tags.into_iter().chain([format!("oci://{pinned}")]) {
        assert!(pull(&registry, &reference) == bytes(echo()), "{reference}");
    }
}

#[test]
fn pull_with_a_key_writes_only_what_that_key_signed() {
    let (registry, dir) = (Registry::start(), temp_dir());
    let pinned = publish(&registry);
    let pull =
        |key| registry.pintle(&["pull", &registry.tag("1"), "--key"]).arg(key).current_dir(&dir).finish();
    let written = dir.path().join(format!("{}.wasm", registry.repository.trim_start_matches("acme/")));

    pull(OTHER.public_file()).failure(&["not trusted"]);
    assert!(!written.exists());
    assert_eq!(pull(ACME.public_file()).success().trim(), pinned);
    assert!(bytes(written) == bytes(echo()));
}

#[test]
fn inspect_takes_a_reference_and_names_the_signer_once_it_has_checked() {
    let registry = Registry::start();
    let pinned = publish(&registry);
    let inspect = || registry.pintle(&["inspect", &format!("oci://{}", registry.tag("1")), "-o", "json"]);

    let report = inspect().finish().json();
    assert_eq!((&report["manifest"]["name"], &report["signer"]), (&json!("echo"), &json!(null)));
    assert_eq!(report["digest"], digest_of(&pinned));
    assert_eq!(inspect().arg("--key").arg(ACME.public_file()).finish().json()["signer"], "acme.pub");
    inspect().arg("--key").arg(OTHER.public_file()).finish().failure(&["not trusted"]);
}

#[test]
fn container_images_and_other_artifacts_are_refused_as_what_they_are() {
    let (registry, empty_tar) = (Registry::start(), Swappable::new("layer.tar", [0; 1024]));
    let dir = empty_tar.path().parent().unwrap();
    let crane = |args: &[&str]| offline(oci_tool("crane").args(args).current_dir(dir)).success();
    crane(&["append", "--new_layer", "layer.tar", "--new_tag", &registry.tag("docker")]);
    crane(&["append", "--oci-empty-base", "--new_layer", "layer.tar", "--new_tag", &registry.tag("oci")]);
    crane(&["index", "append", "--manifest", &registry.tag("oci"), "--tag", &registry.tag("index")]);
    offline(registry.oras(&["push", &registry.tag("chart"), "layer.tar"]).current_dir(dir)).success();

    fail_to_pull(&registry, &registry.tag("docker"), &["is a container image", "pintle push"]);
    fail_to_pull(&registry, &registry.tag("oci"), &["is a container image"]);
    fail_to_pull(&registry, &registry.tag("index"), &["is an index"]);
    fail_to_pull(&registry, &registry.tag("chart"), &["0 layers of type application/wasm"]);
    fail_to_pull(&registry, &registry.tag("absent"), &["absent was not found"]);
}

#[test]
fn bad_input_to_push_is_refused_before_any_request() {
    let (registry, notes) = (Registry::start(), Swappable::new("notes.wasm", "plain text"));
    let push = |file: &std::path::Path, reference: &str| {
        registry.pintle(&["push"]).arg(file).arg(reference).finish()
    };

    push(notes.path(), &registry.tag("1")).failure(&["notes.wasm", "WebAssembly"]);
    push(&echo(), &format!("{}/Upper:1", registry.address)).failure(&["not an OCI reference", "lower case"]);
    push(&echo(), &format!("{}@{}", registry.name(), digest(b""))).failure(&["give a tag"]);
    assert_eq!(registry.take_calls().len(), 0);
}

#[test]
fn what_is_too_large_or_malformed_is_not_downloaded() {
    let registry = Registry::start();
    let manifest = |digest: &str, size: u64| json!({"layers": [{"mediaType": "application/wasm", "digest": digest, "size": size}]});
    for (reply, phrase) in [
        (manifest(&digest(b""), 1 << 30).to_string(), "larger than the limit of 256Mi"),
        (manifest("../../other/blobs/x", 1).to_string(), "not a SHA-256 digest"),
        (" ".repeat(5 << 20), "larger than the limit of 4Mi"),
        ("<html>Please log in</html>".into(), "not an OCI manifest"),
    ] {
        registry.answer(move |_| Answer::body(200, &reply));
        fail_to_pull(&registry, &registry.tag("1"), &[phrase]);
        assert_eq!(registry.take_calls().iter().filter(|call| call.method == "GET").count(), 1, "{phrase}");
    }
}

#[test]
fn passing_failures_are_retried_and_lasting_ones_are_reported() {
    let (registry, calls) = (Registry::start(), AtomicUsize::new(0));
    registry.answer(move |_| match calls.fetch_add(1, Ordering::Relaxed) {
        0 => Answer::Cut,
        3 | 10 => Answer::status(503),
        4 | 12 => Answer::header(429, "retry-after", "0"),
        _ => Answer::Pass,
    });
    assert!(pull(&registry, &registry.push(echo(), "1")) == bytes(echo()));

    registry.take_calls();
    registry.answer(|_| Answer::body(503, json!({"errors": [{"message": "down for \u{1b}[2Jrepairs"}]})));
    let message = fail_to_pull(&registry, &registry.tag("1"), &["503", "down for", "repairs"]);
    assert!(!message.contains('\u{1b}'), "the registry's text can drive the terminal");
    let gets: Vec<_> = registry.take_calls().iter().map(|call| call.method == "GET").collect();
    assert_eq!(gets, [false, false, false, true, true, true], "each of HEAD and GET has three attempts");
}

#[test]
fn tls_needs_a_known_authority_and_plain_http_needs_its_flag() {
    let mut registry = Registry::start();
    let (address, authority) = registry.add_tls();
    let (bundle, reference) = (Swappable::new("ca.pem", authority), format!("{address}/acme/echo:1"));
    let stranger = Swappable::new("ca.pem", Registry::start().add_tls().1);
    let push = |reference: &str, roots: &Swappable| {
        pintle().arg("push").arg(echo()).arg(reference).arg("--ca-bundle").arg(roots.path()).finish()
    };

    push(&reference, &stranger).failure(&["certificate", "--ca-bundle"]);
    push(&registry.tag("1"), &bundle).failure(&[&format!("--insecure-registry {}", registry.address)]);
    assert_eq!(registry.take_calls().len(), 0);
    push(&reference, &bundle).success();

    let plain = format!("http://{}", registry.address);
    registry.take_calls();
    registry.answer(move |call| Answer::header(307, "location", &format!("{plain}{}", call.path)));
    push(&reference, &bundle).failure(&["redirect"]);
    assert!(registry.take_calls().len() <= 3, "a redirect from TLS to plain HTTP was followed");
}

#[test]
fn scaffold_takes_a_reference_and_makes_it_the_source() {
    let registry = Registry::start();
    publish(&registry);
    let mut scaffold = registry.pintle(&["scaffold", &format!("oci://{}", registry.tag("1")), "--key"]);

    let documents = pintle_tests::parse_yaml(&scaffold.arg(ACME.public_file()).finish().success());
    let plugin = documents.iter().find(|document| document["kind"] == "Plugin").unwrap();
    assert_eq!(plugin["spec"]["source"], json!({"oci": registry.tag("1")}));
}
