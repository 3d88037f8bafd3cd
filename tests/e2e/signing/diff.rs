//! `pintle diff` runs an artifact with the user's rights, so it asks the cluster whom to trust.

use std::process::Command;

use pintle_tests::{Finish, Kubeconfig, json};

use super::site::Site;
use super::{ACME, OTHER, echo};

const RAN: &str = "1 passes";

/// With one object to run on, and the tag 1 pushed but not signed. Also returns its reference by digest.
fn site() -> (Site, String) {
    let site = Site::new();
    let pinned = site.registry.push(echo(), "1");
    site.install(&site.registry.tag("1"));
    site.ping();
    (site, pinned)
}

fn diff_as(site: &Site, user: &Kubeconfig, flags: &[&str]) -> Command {
    let reference = format!("oci://{}", site.registry.tag("1"));
    let mut command = site.registry.pintle(&["diff", &reference, "-n", site.lab.name()]);
    command.arg("--kubeconfig").arg(user.file()).args(flags);
    command
}

fn diff(site: &Site, flags: &[&str]) -> Command {
    diff_as(site, &site.pintle.cluster.kubeconfig(), flags)
}

/// Returns stderr.
#[track_caller]
fn assert_runs(command: &mut Command) -> String {
    let output = command.finish();
    assert!(output.status.code() == Some(1) && output.stdout.contains(RAN), "{output}");
    output.stderr
}

#[track_caller]
fn assert_refused(command: &mut Command, cause: &str) {
    let output = command.finish();
    assert_eq!((output.status.code(), &*output.stdout), (Some(2), ""), "{output}");
    output.failure(&[cause, "--allow-unsigned"]);
}

#[test]
fn as_an_installed_plugin_an_artifact_needs_what_a_host_would_want() {
    let (site, pinned) = site();
    let installed = ["--installed", &site.pintle.name("echo")];
    assert_refused(&mut diff(&site, &installed), "no TrustPolicy matches");
    site.trust(&[&ACME]);
    assert_refused(&mut diff(&site, &installed), "it is not signed");
    assert_eq!(assert_runs(diff(&site, &installed).arg("--allow-unsigned")), "");

    OTHER.sign(&pinned);
    assert_refused(&mut diff(&site, &installed), "no signature is by a signer");
    assert_runs(diff(&site, &installed).arg("--key").arg(OTHER.public_file()));
    site.trust(&[&ACME, &OTHER]);
    assert_eq!(assert_runs(&mut diff(&site, &installed)), "");
}

#[test]
fn otherwise_a_policy_that_matches_applies_and_without_one_there_is_a_warning() {
    let (site, _) = site();
    assert!(assert_runs(&mut diff(&site, &[])).contains("is not verified"));
    site.trust(&[&ACME]);
    assert_refused(&mut diff(&site, &[]), "it is not signed");
}

#[test]
fn policies_that_the_user_may_not_read_are_not_taken_for_none() {
    let (site, _) = site();
    let rules =
        json!([{"apiGroups": ["", "pintle.dev"], "resources": ["configmaps", "plugins"], "verbs": ["*"]}]);
    let user =
        site.pintle.cluster.account_with_yaml(&json!({"kind": "ClusterRole", "rules": rules}).to_string());

    let installed = ["--installed", &site.pintle.name("echo")];
    assert_refused(&mut diff_as(&site, &user, &installed), "cannot list the cluster's TrustPolicies");
    assert!(assert_runs(&mut diff_as(&site, &user, &[])).contains("you may not list"));
}
