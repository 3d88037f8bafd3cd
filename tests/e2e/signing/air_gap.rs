//! A host that pulls from a mirror, with a login of its own.

use pintle_tests::cosign::offline;
use pintle_tests::registry::{Answer, Registry};
use pintle_tests::{Finish, json};

use super::authentication::{PASSWORD, auths, require_basic};
use super::site::Site;
use super::{ACME, publish};

#[test]
fn a_mirror_and_a_default_pull_secret_need_no_edit_to_a_plugin_or_a_policy() {
    let (site, mut mirror) = (Site::new(), Registry::start());
    let origin = &site.registry;
    mirror.repository = format!("copies/{}", origin.repository);
    publish(origin);
    let mut copy = pintle_tests::cosign::oci_tool("oras");
    offline(copy.args([
        "cp",
        "--recursive",
        "--from-plain-http",
        "--to-plain-http",
        &origin.tag("1"),
        &mirror.tag("1"),
    ]))
    .success();
    origin.answer(|_| Answer::Cut);
    origin.take_calls();
    require_basic(&mirror, PASSWORD);
    for (name, config) in [("own", auths(origin, "for the origin")), ("default", auths(&mirror, PASSWORD))] {
        site.lab.create(json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
            "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": config.to_string()},
        }));
    }
    site.trust(&[&ACME]);
    let secret = json!({"namespace": site.lab.name(), "name": "own"});
    site.pintle.apply("echo", site.spec(json!({"oci": origin.tag("1"), "pullSecret": secret})));
    let host = site.host().cache_dir(site.cache()).arg("--insecure-registry").arg(&mirror.address);
    let host = host.arg("--registry-mirror").arg(format!("{}={}/copies", origin.address, mirror.address));

    let without = host.start();
    site.pintle.wait_message("echo", "FetchFailed", &format!("from its mirror {}", mirror.name()));
    without.kill();
    let _host = host.clone().arg("--pull-secret").arg(site.lab.key("default")).start();

    assert_eq!(site.wait_running().0, "acme");
    assert_eq!(site.pintle.get("echo")["status"]["active"]["source"]["oci"], origin.tag("1"));
    assert!(origin.take_calls().is_empty());
    host.arg("--registry-mirror=https://mirror.example").command().finish().failure(&["is not a mirror"]);
}
