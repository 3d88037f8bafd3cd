//! Docker configs and references, beside crane.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::cosign::{oci_tool, offline};
use pintle_tests::registry::{Answer, Registry};
use pintle_tests::{Finish, Value, json, temp_dir};

use super::Verdict::{self, Accepted, Forgiven, Refused};
use super::{Faults, as_saved};
use crate::signing::authentication::{PASSWORD, auths, install_helper, login, require_basic};
use crate::signing::echo;

/// `config` is Docker's. `variables` may name the folder that it is in as `$DIR`.
pub fn compare(
    faults: &mut Faults,
    form: &str,
    verdict: Verdict,
    registry: &Registry,
    config: &str,
    variables: &[(&str, &str)],
) {
    let dir = temp_dir();
    fs::write(dir.path().join("config.json"), config).unwrap();
    let path = install_helper(dir.path());
    let prepare = |mut command: Command| {
        let variables =
            variables.iter().map(|(name, value)| (name, value.replace("$DIR", dir.path().to_str().unwrap())));
        command
            .env("DOCKER_CONFIG", dir.path())
            .env("PATH", &path)
            .env_remove("XDG_RUNTIME_DIR")
            .envs(variables)
            .current_dir(&dir);
        command
    };
    let theirs =
        offline(prepare(oci_tool("crane")).args(["pull", "--format=oci", &registry.tag("1"), "pulled"]));
    faults.compare(form, verdict, &theirs, &prepare(registry.pintle(&["pull", &registry.tag("1")])).finish());
}

#[test]
fn each_form_of_config_that_crane_accepts_works() {
    let (mut registry, mut faults) = (Registry::start(), Faults::default());
    registry.repository = "team/app".into();
    registry.push(echo(), "1");
    require_basic(&registry, PASSWORD);
    let (host, right, wrong) =
        (&registry.address, json!({"auth": login(PASSWORD)}), json!({"auth": login("other")}));
    let keyed = |entries: &[(&str, &Value)]| {
        json!({"auths": entries.iter().map(|(key, entry)| (key.replace('H', host), (*entry).clone())).collect::<Value>()}).to_string()
    };
    let whole = format!("{host}/team/app");
    let entry = |entry: Value| keyed(&[("H", &entry)]);
    let (good, none) =
        (format!("{:#}", auths(&registry, PASSWORD)), Refused(&["wants credentials", "docker login"]));
    for (form, verdict, config) in [
        ("a trailing slash", Accepted, keyed(&[("H/", &right)])),
        ("a path", Accepted, keyed(&[("H/team", &right)])),
        ("a URL", Accepted, keyed(&[("https://H/v2/", &right), ("other.example", &wrong)])),
        ("the repository before the host", Accepted, keyed(&[("H/team/app", &right), ("H", &wrong)])),
        ("the host before a path", Accepted, keyed(&[("H/team", &wrong), ("H", &right)])),
        ("another port", none, keyed(&[("127.0.0.1", &right)])),
        (
            "a user and a password",
            Accepted,
            entry(json!({"Username": "ci", "password": PASSWORD, "auth": ""})),
        ),
        (
            "an auth that differs from them",
            Accepted,
            entry(json!({"username": "x", "password": "y", "auth": login(PASSWORD) + "\n"})),
        ),
        ("an empty identity token", Accepted, entry(json!({"auth": login(PASSWORD), "identitytoken": ""}))),
        (
            "an identity token that is of no use",
            Accepted,
            entry(json!({"auth": login(PASSWORD), "identitytoken": "t"})),
        ),
        (
            "an auth with no colon",
            Refused(&["config.json", host, "auth"]),
            entry(json!({"auth": BASE64_STANDARD.encode("s3cret")})),
        ),
        ("a null entry", Accepted, keyed(&[("H", &right), ("other.example", &Value::Null)])),
        ("CRLF, spaces and trailing text", Accepted, good.replace('\n', " \r\n") + "\nmore"),
        ("a BOM and a comment", Forgiven, as_saved(&good)),
        ("an empty file", none, String::new()),
        ("broken JSON", Refused(&["config.json", "line 2"]), "{\n s3cret".into()),
        (
            "a store before the file",
            Accepted,
            json!({"auths": {host: wrong}, "credsStore": "test"}).to_string(),
        ),
        (
            "a helper before a store",
            Accepted,
            json!({"credHelpers": {host: "test", &whole: "test"}, "credsStore": "absent"}).to_string(),
        ),
        (
            "no helper for this host",
            Accepted,
            json!({"auths": {host: right}, "credHelpers": {host: "", &whole: ""}, "credsStore": "absent"})
                .to_string(),
        ),
        (
            "a store that is not installed",
            Refused(&["docker-credential-absent"]),
            json!({"credsStore": "absent"}).to_string(),
        ),
    ] {
        compare(&mut faults, form, verdict, &registry, &config, &[]);
    }
    compare(
        &mut faults,
        "a variable",
        Accepted,
        &registry,
        &entry(wrong.clone()),
        &[("DOCKER_AUTH_CONFIG", &good)],
    );
    compare(
        &mut faults,
        "podman's file",
        Accepted,
        &registry,
        &good,
        &[("DOCKER_CONFIG", ""), ("REGISTRY_AUTH_FILE", "$DIR/config.json")],
    );
    faults.assert_none();

    // Here crane picks at random.
    let config = keyed(&[("https://H/other", &wrong), ("https://H/team", &right), ("https://H/a", &wrong)]);
    let dir = temp_dir();
    fs::write(dir.path().join("config.json"), config).unwrap();
    registry
        .pintle(&["pull", &registry.tag("1")])
        .env("DOCKER_CONFIG", dir.path())
        .current_dir(&dir)
        .finish()
        .success();
}

#[test]
fn each_form_of_reference_that_crane_accepts_works() {
    let (registry, dir, mut faults) = (Registry::start(), temp_dir(), Faults::default());
    let pinned = registry.push(echo(), "1");
    let (repository, digest) = (registry.repository.clone(), pinned.rsplit_once('@').unwrap().1);
    // Every name leads to the one artifact.
    registry.answer(move |call| {
        match ["/manifests/", "/blobs/"].iter().find_map(|part| Some((part, call.path.split_once(part)?.1))) {
            Some((part, id)) => {
                Answer::Divert(format!("/v2/{repository}{part}{}", if id.contains(':') { id } else { "1" }))
            }
            None => Answer::Pass,
        }
    });
    let refused = Refused(&["is not an OCI reference"]);
    for (path, verdict) in [
        ("app", Accepted),
        ("app-/a___b.c:.V-1", Accepted),
        (&format!("app:other@{digest}"), Accepted),
        ("App", refused),
        ("app:", refused),
        ("app:1 ", refused),
        (&format!("app@{}", digest.replace("256", "512")), refused),
    ] {
        let reference = format!("{}/{path}", registry.address);
        let theirs = offline(oci_tool("crane").args(["manifest", &reference]));
        faults.compare(
            path,
            verdict,
            &theirs,
            &registry.pintle(&["pull", &reference, "out.wasm"]).current_dir(&dir).finish(),
        );
    }
    faults.assert_none();
}
