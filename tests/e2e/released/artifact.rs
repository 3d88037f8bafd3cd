//! The artifact that a release pushed, and that cosign then signed.

use std::fs;

use pintle_tests::cosign::{oci_tool, offline};
use pintle_tests::registry::{Registry, digest_of};
use pintle_tests::{Finish, Value, json, temp_dir};

use super::release::Release;

/// The revision that the release's host made of it.
fn released_revision(release: &Release) -> Value {
    release.json("stored/plugins.json")[0]["status"]["active"].take()
}

/// Copies every tag of the frozen OCI layout, those of the signatures included.
fn restore(release: &Release, registry: &Registry) {
    for manifest in release.json("stored/artifact/index.json")["manifests"].as_array().unwrap() {
        let Some(tag) = manifest["annotations"]["org.opencontainers.image.ref.name"].as_str() else {
            continue;
        };
        let mut copy = oci_tool("oras");
        copy.args([
            "cp",
            "--from-oci-layout",
            "--to-plain-http",
            &format!("artifact:{tag}"),
            &registry.tag(tag),
        ]);
        offline(copy.current_dir(release.path("stored"))).success();
    }
}

#[test]
fn it_pulls_and_verifies_with_both_kinds_of_signature() {
    for release in Release::all() {
        let (registry, dir, released) = (Registry::start(), temp_dir(), released_revision(&release));
        restore(&release, &registry);
        let (tag, policy, pulled) =
            (registry.tag("1.0.0"), dir.path().join("policy.yaml"), dir.path().join("out"));
        let mut trust = release.json("stored/trustpolicies.json")[0].take();
        trust["spec"]["match"] = json!([registry.name()]);
        fs::write(&policy, trust.to_string()).unwrap();

        let verified =
            registry.pintle(&["verify", &tag, "-o", "json", "--policy"]).arg(&policy).finish().json();
        registry.pintle(&["pull", &tag]).arg(&pulled).arg("--policy").arg(&policy).finish().success();

        release.assert_kept(
            "verify",
            &json!({"digest": released["digest"], "signer": released["signer"]}),
            &verified,
        );
        assert!(fs::read(pulled).unwrap() == fs::read(release.witness()).unwrap());
    }
}

#[test]
fn a_new_push_has_the_same_digest_and_so_keeps_its_signatures() {
    for release in Release::all() {
        let pinned = Registry::start().push(release.witness(), "again");

        assert_eq!(released_revision(&release)["digest"], digest_of(&pinned));
    }
}
