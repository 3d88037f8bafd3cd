//! A server's certificate that is itself the one that is trusted.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::cosign::{oci_tool, offline};
use pintle_tests::{Finish, Swappable, json, pintle};
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, date_time_ymd};

use super::as_saved;
use super::certificates::self_signed;
use super::server::Server;
use crate::capabilities::listener::{Answer, Authority, Listener};
use crate::operator::{reaching, set_secret, with};
use crate::plugins::rig::*;

#[test]
fn it_is_accepted_for_a_registry_and_for_http_with_its_name_dates_and_purpose_checked() {
    let rig = Rig::new();
    let host = rig.host().start();
    type Change = fn(&mut CertificateParams);
    let forms: [(&str, Change, &str); 6] = [
        ("127.0.0.1", |_| (), ""),
        ("127.0.0.2", |_| (), "not valid for name"),
        ("127.0.0.1", |own| own.not_after = date_time_ymd(2001, 1, 1), "Expired"),
        ("127.0.0.1", |own| own.not_before = date_time_ymd(3000, 1, 1), "NotValidYet"),
        (
            "127.0.0.1",
            |own| own.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth],
            "InvalidPurpose",
        ),
        // Trusted below is another of the same name.
        ("127.0.0.1", |_| (), "peer certificate"),
    ];
    for (name, change, fault) in forms {
        let (certificate, key) = self_signed(name, change);
        let listener =
            Listener::start(Some(&Authority::showing(&certificate, &key)), |_, _| Answer::new(404, &[], ""));
        let trusted = as_saved(
            &if fault == "peer certificate" { self_signed(name, change).0 } else { certificate }.pem(),
        );
        let (bundle, reference) =
            (Swappable::new("ca.pem", &trusted), format!("{}/aa:1", &listener.origin["https://".len()..]));

        let _ = offline(oci_tool("crane").args(["manifest", &reference]).env("SSL_CERT_FILE", bundle.path()));
        assert_eq!(listener.calls().is_empty(), !fault.is_empty(), "crane differs on {fault:?}");
        let expected = if fault.is_empty() { "was not found" } else { fault };
        pintle().args(["pull", &reference, "--ca-bundle"]).arg(bundle.path()).finish().failure(&[expected]);
        pintle().args(["pull", &reference]).env("SSL_CERT_FILE", bundle.path()).finish().failure(&[expected]);

        rig.install("p", with(rig.spec(&[]), reaching(&listener)));
        let reply = &rig
            .replies(&host, &[json!({"do": "http", "url": listener.origin, "options": {"caPem": trusted}})])
            [0];
        if fault.is_empty() {
            assert_eq!(reply["ok"], 404)
        } else {
            assert_refused(reply, "Unavailable", fault)
        }
    }
}

#[test]
fn a_remote_cluster_may_have_one_and_a_version_1_client_certificate_and_a_bad_token_is_no_panic() {
    let (rig, server) = (Rig::new(), Server::start());
    let (host, origin) =
        (rig.host().start(), server.cluster.kubeconfig().server.replace("127.0.0.1", "localhost"));
    let rules = [rule("", "configmaps", "list")];
    let remote = json!({
        "settings": {"manifest": {"permissions": {"remoteClusters": {"rules": rules}}}},
        "permissions": {"remoteClusters": {"origins": [origin], "rules": rules}},
    });
    rig.install("p", with(rig.spec(&[rule("", "secrets", "get")]), remote));
    let authority = BASE64_STANDARD.encode(fs::read(server.path("self.crt")).unwrap());
    let list_as = |user| {
        let cluster =
            json!({"server": origin, "certificate-authority": null, "certificate-authority-data": authority});
        set_secret(&rig, "remote", json!({"kubeconfig": server.config(cluster, user).to_string()}));
        rig.replies(&host, &[json!({"do": "list", "remote": "remote"})]).remove(0)
    };

    let [certificate, key] = server.clients.first_version().map(|pem| BASE64_STANDARD.encode(pem));
    assert_ok(&list_as(json!({"client-certificate-data": certificate, "client-key-data": key})));
    assert_refused(&list_as(json!({"token": "two\nlines"})), "Invalid", "line break");
}
