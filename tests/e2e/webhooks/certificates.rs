use std::fs;
use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_tests::{Cluster, Finish, eventually, json, temp_dir};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::porch::{Porch, VALIDATING, webhook};
use crate::plugins::rig::{SECRET, unique};

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn issue(directory: &Path, issuer: &CertifiedIssuer<KeyPair>, name: &str) {
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, issuer).unwrap();
    // As an editor might save them, and with more in the authority's file than belongs there.
    let authority = format!("\u{feff}{}{}", issuer.pem(), issuer.key().serialize_pem()).replace('\n', "\r\n");
    for (file, pem) in
        [("ca.crt", authority), ("tls.key", key.serialize_pem()), ("tls.crt", certificate.pem())]
    {
        fs::write(directory.join(file), pem).unwrap();
    }
}

#[test]
fn certificate_files_are_followed_and_a_new_authority_is_trusted_before_it_is_used() {
    let (porch, directory, first) = (Porch::on(Cluster::shared()), temp_dir(), authority("first"));
    let host = porch.listening().arg("--webhook-cert-dir").arg(directory.path());
    host.command().finish().failure(&["--webhook-cert-dir", "tls.crt"]);
    issue(directory.path(), &first, "wrong.example");
    let running = host.start();
    porch.apply("gate", porch.spec(&[webhook("check", json!({}))]));
    porch.wait_refusal("failed to verify certificate");
    issue(directory.path(), &first, "127.0.0.1");
    porch.wait_refusal("says no");

    let log = running.log.since_now();
    fs::write(directory.path().join("tls.key"), KeyPair::generate().unwrap().serialize_pem()).unwrap();
    log.wait_text("the key does not fit");
    let trusting_the_first = || porch.client(VALIDATING);
    let (before, after) = (trusting_the_first(), trusting_the_first());
    assert_eq!(before.health().status, 200);

    issue(directory.path(), &authority("second"), "127.0.0.1");
    let bundle = eventually("both are registered", || {
        let bundle = BASE64_STANDARD
            .decode(porch.entries(VALIDATING)[0]["clientConfig"]["caBundle"].as_str()?)
            .unwrap();
        Some(String::from_utf8(bundle).unwrap())
            .filter(|bundle| bundle.matches("BEGIN CERTIFICATE").count() == 2)
    });
    assert!(!bundle.contains("KEY"));
    assert_eq!(after.health().status, 200);
}

#[test]
fn a_secret_that_cannot_be_read_is_left_as_it_is() {
    let (porch, name) = (Porch::on(Cluster::shared()), unique("authority"));
    let (home, host) =
        (porch.cluster.namespace("default"), porch.listening().arg("--webhook-secret").arg(&name));
    let data = json!({"authorities.json": "mangled", "theirs": "kept"});
    let secret = home.create(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}),
    );
    host.command().finish().failure(&[&name, "authorities.json is unreadable"]);
    assert_eq!(home.get(SECRET, &name), secret);

    home.patch(SECRET, &name, json!({"data": {"authorities.json": null}}));
    let _host = host.start();
    let data = home.get(SECRET, &name)["data"].take();
    assert!(data["authorities.json"].is_string() && data["theirs"] == secret["data"]["theirs"]);
}

#[test]
fn an_authority_is_replaced_before_it_expires() {
    let porch = Porch::on(Cluster::shared());
    let host = porch.listening().arg("--webhook-ca-lifetime=9s").start();
    porch.install(porch.spec(&[webhook("check", json!({}))]));
    let first = porch.entries(VALIDATING)[0]["clientConfig"].clone();
    let log = host.log.since_now();
    eventually("the first has expired", || log.count_message("webhook certificate rotated") >= 3);
    assert_ne!(porch.entries(VALIDATING)[0]["clientConfig"], first);
    porch.wait_refusal("says no");
}
