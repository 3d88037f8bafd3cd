//! Code that is not verified is never compiled or run, and an outage is never taken for a missing signature.

use std::sync::atomic::{AtomicBool, Ordering};

use pintle_tests::cosign::{SigningKey, offline};
use pintle_tests::registry::{Answer, Registry, digest_of};
use pintle_tests::{Finish, Swappable, json};

use super::site::Site;
use super::{ACME, OTHER, bytes, digest, echo, publish, verify};

#[test]
fn unverified_code_is_never_compiled_and_each_cause_has_its_message() {
    let site = Site::new();
    let (registry, pintle) = (&site.registry, &site.pintle);
    let push = |tag| registry.push_with_oras(echo(), tag);
    let tag_for = |pinned: &str, suffix| digest_of(pinned).replace(':', "-") + suffix;
    let signed = publish(registry);
    ACME.sign_the_old_way(&signed);
    push("unsigned");
    OTHER.sign(&push("wrong-key"));
    for (tag, suffix) in [("copied-bundle", ""), ("copied-sig", ".sig")] {
        let (from, to) = (registry.tag(&tag_for(&signed, suffix)), tag_for(&push(tag), suffix));
        offline(&mut registry.oras(&["tag", &from, &to])).success();
    }
    let finding = Swappable::new("finding.json", r#"{"safe": false}"#);
    let attest =
        ["--type", "https://scanner.example/v1", "--allow-http-registry", &push("attested"), "--predicate"];
    offline(ACME.cosign("attest").args(attest).arg(finding.path())).success();
    site.trust(&[&ACME]);
    registry.take_calls();
    let host = site.host().cache_dir(site.cache()).start();

    let copied = format!("a signature is for another digest, {}", digest_of(&signed));
    for (tag, phrase) in [
        ("unsigned", "it is not signed"),
        ("wrong-key", "no signature is by a signer that TrustPolicy"),
        ("copied-bundle", &copied),
        ("copied-sig", &copied),
        ("attested", "an attestation of type https://scanner.example/v1 does not count"),
    ] {
        site.install(&registry.tag(tag));
        pintle.wait_message("echo", "Untrusted", phrase);
    }
    let component = digest(&bytes(echo()));
    assert!(!registry.take_calls().iter().any(|call| call.path.ends_with(&component)), "it was downloaded");

    for (spoilt, reference, phrase) in [
        // The manifest comes first, since a good one is not downloaded again.
        (
            format!("manifests/{}", digest_of(&signed)),
            signed,
            "the manifest that the registry sent does not match",
        ),
        (component, registry.tag("1"), "the blob that the registry sent does not match its digest"),
    ] {
        registry.answer(move |call| if call.path.ends_with(&spoilt) { Answer::Tamper } else { Answer::Pass });
        site.install(&reference);
        pintle.wait_message("echo", "FetchFailed", phrase);
    }
    assert_eq!(host.log.count_message("plugin started"), 0);
    assert!(!site.cache().join("v1/compiled").exists(), "it was compiled");

    registry.behave();
    site.install(&registry.tag("1"));
    site.assert_serving();
    assert!(site.cache().join("v1/compiled").exists());
}

#[test]
fn a_tag_that_moves_after_verification_changes_nothing() {
    let site = Site::new();
    let (registry, moved) = (&site.registry, AtomicBool::new(false));
    let signed = publish(registry);
    registry.push_with_oras(Swappable::new("echo.wasm", "other code").path(), "unsigned");
    registry.answer(move |call| match call.path.strip_suffix("/manifests/1") {
        Some(repository) if moved.swap(true, Ordering::Relaxed) => {
            Answer::Divert(format!("{repository}/manifests/unsigned"))
        }
        _ => Answer::Pass,
    });
    site.trust(&[&ACME]);
    site.install(&registry.tag("1"));
    let first = site.host().start();
    assert_eq!(site.wait_running(), (json!("acme"), json!(digest_of(&signed))));

    site.pintle.edit("echo", json!({"settings": {"changed": true}}));
    assert_eq!(site.wait_running().1, digest_of(&signed));
    drop(first);
    let _restarted_with_an_empty_cache = site.host().cache_dir(site.cache()).start();
    site.assert_serving();
    assert_eq!(site.wait_running().1, digest_of(&signed));
    verify(registry, &registry.tag("1"), &ACME).failure(&["not signed"]);
}

#[test]
fn a_search_for_signatures_that_fails_is_not_reported_as_unsigned() {
    let registry = Registry::start();
    let pinned = publish(&registry);
    let (index, sig_tag) = (digest_of(&pinned).replace(':', "-"), |path: &str| path.ends_with(".sig"));

    for status in [403, 429, 503] {
        let index = index.clone();
        registry.answer(
            move |call| if call.path.ends_with(&index) { Answer::status(status) } else { Answer::Pass },
        );
        let message =
            verify(&registry, &pinned, &ACME).failure(&["cannot read the signatures", &status.to_string()]);
        assert!(!message.contains("not signed"), "{message}");
    }
    registry.answer(move |call| if sig_tag(&call.path) { Answer::status(403) } else { Answer::Pass });
    verify(&registry, &pinned, &ACME).success();
}

#[test]
fn diff_with_a_key_tries_only_what_that_key_signed() {
    let site = Site::new();
    let (reference, ping) = (format!("oci://{}", publish(&site.registry)), site.ping());
    let diff = |key: &SigningKey| {
        let mut diff = site.registry.pintle(&["diff", &reference, "--namespace", site.lab.name()]);
        diff.arg("--kubeconfig").arg(site.pintle.cluster.kubeconfig().file());
        diff.arg("--key").arg(key.public_file()).finish()
    };

    diff(&OTHER).failure(&["not trusted"]);
    let shown = diff(&ACME);
    assert!(shown.status.code() == Some(1) && shown.stdout.contains("data.pong"), "{shown}");
    assert!(!site.is_answered(&ping));
}
