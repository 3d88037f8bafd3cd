//! Registries that want credentials.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::cosign::offline;
use pintle_tests::registry::{Answer, Call, Registry};
use pintle_tests::{Finish, Swappable, Value, json, temp_dir};

use super::site::Site;
use super::{ACME, echo, publish};

pub const PASSWORD: &str = "s3cret:with a colon";

pub fn login(password: &str) -> String {
    BASE64_STANDARD.encode(format!("ci:{password}"))
}

pub fn auths(registry: &Registry, password: &str) -> Value {
    json!({"auths": {&registry.address: {"auth": login(password)}}})
}

pub fn require_basic(registry: &Registry, password: &str) {
    let wanted = format!("Basic {}", login(password));
    registry.answer(move |call| match call.authorization == wanted {
        true => Answer::Pass,
        false => Answer::header(401, "www-authenticate", r#"Basic realm="test""#),
    });
}

/// A token expires after `lifetime` calls, and allows pushing only if it was asked for.
pub fn require_bearer(registry: &Registry, lifetime: usize) {
    let challenge = format!(r#"Bearer realm="http://{}/token",service="test, registry""#, registry.address);
    let (scope, calls) = (format!("repository:{}:", registry.repository), AtomicUsize::new(0));
    registry.answer(move |call: &Call| {
        let epoch = calls.load(Ordering::Relaxed) / lifetime;
        if let Some(query) = call.path.strip_prefix("/token") {
            let form = [query.trim_start_matches('?').as_bytes(), &call.body].concat();
            let has = |name: &str, test: &dyn Fn(&str) -> bool| {
                url::form_urlencoded::parse(&form).any(|field| field.0 == name && test(&field.1))
            };
            let is_known = call.authorization == format!("Basic {}", login(PASSWORD))
                || has("refresh_token", &|token| token == "refresh me");
            let right = if has("scope", &|asked| asked.contains("push")) { "push" } else { "pull" };
            let is_for_us = has("service", &|name| name == "test, registry")
                && has("scope", &|asked| asked.starts_with(&scope));
            let field = if call.body.is_empty() { "token" } else { "access_token" };
            return match is_known && is_for_us {
                true => Answer::body(200, json!({field: format!("{right}-{epoch}")})),
                false => Answer::status(401),
            };
        }
        let holds = |right| call.authorization == format!("Bearer {right}-{epoch}");
        if holds("push") || (holds("pull") && call.method.is_safe()) {
            calls.fetch_add(1, Ordering::Relaxed);
            return Answer::Pass;
        }
        Answer::header(401, "www-authenticate", &challenge)
    });
}

fn with_config(mut command: Command, config: Value) -> pintle_tests::Output {
    let config = Swappable::new("config.json", config.to_string());
    let dir = config.path().parent().unwrap();
    command.env("DOCKER_CONFIG", dir).current_dir(dir).finish()
}

/// Puts `docker-credential-test` in `dir`, and returns a PATH that has it. It leaves the file `asked` there.
pub fn install_helper(dir: &Path) -> String {
    let (helper, reply) = (dir.join("docker-credential-test"), json!({"Username": "ci", "Secret": PASSWORD}));
    // Written by another process: a file that this one had open for writing may be busy when it is run.
    let script = format!("#!/bin/sh\ncat > '{}/asked'\necho '{reply}'\n", dir.display());
    Command::new("tee").arg(&helper).finish_with(&script, pintle_tests::DEADLINE).success();
    fs::set_permissions(helper, fs::Permissions::from_mode(0o755)).unwrap();
    format!("{}:{}", dir.display(), std::env::var("PATH").unwrap())
}

#[test]
fn the_cli_logs_in_with_dockers_config_by_password_and_by_token() {
    for require in [
        |registry: &Registry| require_basic(registry, PASSWORD),
        |registry: &Registry| require_bearer(registry, 2),
    ] {
        let registry = Registry::start();
        require(&registry);
        let push = || registry.pintle(&["push", echo().to_str().unwrap(), &registry.tag("1")]);
        let pull = || registry.pintle(&["pull", &registry.tag("1")]);

        with_config(push(), auths(&registry, PASSWORD)).success();
        with_config(pull(), auths(&registry, PASSWORD)).success();
        with_config(pull(), json!({})).failure(&["401", &format!("docker login {}", registry.address)]);
        let message =
            with_config(pull(), auths(&registry, "mistyped")).failure(&["does not accept the credentials"]);
        assert!(!message.contains("mistyped") && !message.contains(&login("mistyped")), "{message}");
    }
}

#[test]
fn the_cli_uses_what_oras_login_stores_credential_helpers_and_identity_tokens() {
    let (registry, dir) = (Registry::start(), temp_dir());
    let pinned = publish(&registry);
    let verify = || {
        let mut command = registry.pintle(&["verify", &pinned, "--key"]);
        command.arg(ACME.public_file());
        command
    };

    require_basic(&registry, PASSWORD);
    let mut oras = registry.oras(&["login", &registry.address, "--username", "ci", "--password", PASSWORD]);
    // With an entry already there, oras does not look for the machine's own credential store.
    fs::write(dir.path().join("config.json"), auths(&registry, "old").to_string()).unwrap();
    offline(oras.env("DOCKER_CONFIG", dir.path())).success();
    require_bearer(&registry, usize::MAX);
    verify().env("DOCKER_CONFIG", dir.path()).finish().success();

    with_config(verify(), json!({"auths": {&registry.address: {"identitytoken": "refresh me"}}})).success();
    let mut helped = verify();
    helped.env("PATH", install_helper(dir.path()));
    with_config(helped, json!({"credHelpers": {&registry.address: "test"}})).success();
    assert_eq!(fs::read_to_string(dir.path().join("asked")).unwrap().trim(), registry.address);
}

#[test]
fn credentials_do_not_follow_a_redirect_to_another_server() {
    let (registry, mut storage) = (Registry::start(), Registry::start());
    storage.repository = registry.repository.clone();
    registry.push_with_oras(echo(), "1");
    storage.push_with_oras(echo(), "1");
    storage.take_calls();
    let elsewhere = format!("http://{}", storage.address);
    registry.answer(move |call| match call.path.contains("/blobs/") {
        _ if call.authorization.is_empty() => Answer::header(401, "www-authenticate", "Basic realm=test"),
        true => Answer::header(307, "location", &format!("{elsewhere}{}", call.path)),
        false => Answer::Pass,
    });

    with_config(registry.pintle(&["pull", &registry.tag("1")]), auths(&registry, PASSWORD)).success();
    assert_eq!(storage.take_calls().iter().map(|call| &*call.authorization).collect::<Vec<_>>(), [""]);
}

#[test]
fn a_host_reads_its_pull_secret_for_each_pull_and_recovers_when_it_is_renewed() {
    let (site, home) = (Site::new(), temp_dir());
    let (registry, pintle) = (&site.registry, &site.pintle);
    publish(registry);
    ACME.sign(&registry.push_with_oras(echo(), "2"));
    require_basic(registry, PASSWORD);
    site.trust(&[&ACME]);
    fs::write(home.path().join("config.json"), auths(registry, PASSWORD).to_string()).unwrap();
    let host = site.host().env("DOCKER_CONFIG", home.path()).env("PATH", install_helper(home.path())).start();
    let install = |tag| {
        let secret = json!({"namespace": site.lab.name(), "name": "pull"});
        pintle.apply("echo", site.spec(json!({"oci": registry.tag(tag), "pullSecret": secret})));
    };
    let store = |mut config: Value| {
        config["credHelpers"] = json!({&registry.address: "test"});
        site.lab.apply(json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pull"},
            "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": config.to_string()},
        }));
    };

    site.install(&registry.tag("1"));
    pintle.wait_message("echo", "FetchFailed", "Name a Secret in spec.source.pullSecret");
    install("1");
    pintle.wait_message("echo", "FetchFailed", "cannot read the pull Secret");
    store(auths(registry, PASSWORD));
    let first = site.wait_running();

    require_basic(registry, "renewed");
    install("2");
    pintle.wait_message("echo", "FetchFailed", "does not accept the credentials");
    site.assert_serving();
    store(auths(registry, "renewed"));
    assert_ne!(site.wait_running(), first);

    assert!(!home.path().join("asked").exists(), "a Secret made the host run a program");
    let told = format!("{}{:?}", host.log.text(), pintle.events("echo"));
    assert!(!told.contains("s3cret") && !told.contains(&login(PASSWORD)), "the password was told");
}
