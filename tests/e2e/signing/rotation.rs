//! Policies that change under a running plugin.

use pintle_tests::registry::Answer;
use pintle_tests::{Host, eventually, json};

use super::site::{POLICY, Site};
use super::{ACME, OTHER, publish};
use crate::plugins::rest::ENDLESS_REST;

/// Also returns the reference by digest.
fn running() -> (Site, Host, String) {
    let site = Site::new();
    let pinned = publish(&site.registry);
    site.trust(&[&ACME]);
    site.install(&site.registry.tag("1"));
    let host = site.host().arg(ENDLESS_REST).start();
    site.wait_running();
    (site, host, pinned)
}

#[track_caller]
fn wait_stopped(site: &Site, phrase: &str) {
    let plugin = site.pintle.wait_message("echo", "Untrusted", phrase);
    assert_eq!(plugin["status"]["active"], json!(null));
}

#[test]
fn a_plugin_stops_when_its_key_or_its_policy_goes_and_resumes_when_it_is_signed_again() {
    let (site, host, pinned) = running();
    host.log.wait_message("plugin at rest");

    site.pintle.cluster.delete(POLICY, &site.pintle.name("team"));
    wait_stopped(&site, "no TrustPolicy matches");
    site.trust(&[&ACME]);
    site.wait_running();

    site.trust(&[&OTHER]);
    wait_stopped(&site, "no signature is by a signer");
    let ping = site.ping();
    site.registry.take_calls();
    eventually("the host looks for signatures again", || !site.registry.take_calls().is_empty());
    assert!(!site.is_answered(&ping), "a revoked plugin ran");

    OTHER.sign(&pinned);
    site.wait_answered(&ping);
    assert_eq!(site.wait_running().0, "other");
}

#[test]
fn a_key_is_rotated_with_no_gap_and_the_new_signature_survives_a_restart() {
    let (site, host, pinned) = running();
    let ready = |site: &Site| site.pintle.get("echo")["status"]["conditions"].clone();
    let before = ready(&site);

    OTHER.sign(&pinned);
    site.trust(&[&OTHER]);
    site.pintle.wait_for("echo", |plugin| plugin["status"]["active"]["signer"] == "other");
    site.assert_serving();
    assert_eq!(ready(&site), before, "Ready changed");
    assert_eq!(
        (host.log.count_message("plugin started"), host.log.count_message("plugin not started")),
        (1, 0)
    );

    site.registry.answer(|_| Answer::Cut);
    host.kill();
    let _restarted = site.host().start();
    site.assert_serving();
}

#[test]
fn a_revocation_holds_while_the_registry_hangs_and_after_a_restart() {
    let (site, host, _) = running();

    site.registry.answer(|_| Answer::Hang);
    site.trust(&[&OTHER]);
    wait_stopped(&site, "no signature is by a signer");

    site.registry.behave();
    host.kill();
    let restarted = site.host().start();
    assert_eq!(restarted.log.wait_message("plugin not started")["reason"], "Untrusted");
    assert_eq!(restarted.log.count_message("plugin started"), 0, "the cache kept a verdict");
}

#[test]
fn an_unusable_key_is_reported_and_leaves_the_others_in_force() {
    let (site, host, _) = running();
    let typo = json!({"name": "typo", "pem": "text"});
    let renamed = json!({"name": "renamed", "pem": ACME.entry()["pem"]});

    site.pintle.cluster.apply(site.policy(json!([typo, renamed])));
    site.pintle.wait_for("echo", |plugin| plugin["status"]["active"]["signer"] == "renamed");
    host.log.wait_text("the key \"typo\" is unusable");
    assert_eq!(host.log.count_message("plugin not started"), 0);

    site.pintle.cluster.apply(site.policy(json!([typo])));
    wait_stopped(&site, "the key \"typo\" is unusable");
}
