//! What a TrustPolicy's status says.

use pintle_tests::installation::condition;
use pintle_tests::{Value, json};

use super::site::{POLICY, Site};
use super::{ACME, publish};

#[test]
fn it_names_each_part_that_can_have_no_effect_and_the_rest_stays_in_force() {
    let site = Site::new();
    let (cluster, name) = (site.pintle.cluster, site.pintle.name("team"));
    let host = site.host().start();
    let ready = |changes: Value| {
        cluster.patch(POLICY, &name, json!({"spec": changes}));
        let seen = cluster.wait_for(POLICY, &name, |own| {
            own["status"]["observedGeneration"] == own["metadata"]["generation"]
        });
        let ready = condition(&seen, "Ready");
        (ready["status"] == "True", ready["message"].as_str().unwrap().to_owned())
    };
    site.trust(&[&ACME]);
    site.install(&publish(&site.registry));
    site.wait_running();
    assert!(ready(json!({})).0);

    let with_tag = site.registry.tag("1");
    let (is_ready, message) = ready(
        json!({"keys": [ACME.entry(), {"name": "typo", "pem": "?"}], "match": [site.registry.name(), with_tag]}),
    );
    assert!(!is_ready && message.contains(r#"the key "typo" is unusable"#), "{message}");
    assert!(
        message.contains(&format!("{with_tag:?} can match nothing")) && !message.contains("threshold"),
        "{message}"
    );
    site.assert_serving();
    assert_eq!(host.log.count_message("plugin started"), 1);

    let twice = [ACME.entry(), json!({"name": "again", "pem": ACME.entry()["pem"]})];
    let (is_ready, message) = ready(json!({"keys": twice, "match": [site.registry.name()], "threshold": 2}));
    assert!(!is_ready && message.starts_with("its threshold of 2 cannot be reached"), "{message}");
    assert!(ready(json!({"threshold": null})).0);
}
