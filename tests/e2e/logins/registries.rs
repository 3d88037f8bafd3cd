//! Registries' habits: where credentials may go, logins that expire, and quotas.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pintle_tests::registry::{Answer, Call, Registry};
use pintle_tests::{Finish, Swappable, eventually, json, pintle};

use super::Faults;
use super::Verdict::{Accepted, Refused};
use super::docker_configs::compare;
use crate::signing::authentication::{PASSWORD, auths, login};
use crate::signing::site::Site;
use crate::signing::{ACME, OTHER, echo, publish, signed_file};

fn challenge(text: &str) -> Answer {
    Answer::header(401, "www-authenticate", text)
}

fn has_password(call: &Call) -> bool {
    call.authorization == format!("Basic {}", login(PASSWORD))
}

/// crane refuses a redirect to another private address, but not to a name.
fn by_name(registry: &Registry) -> String {
    format!("http://{}", registry.address.replace("127.0.0.1", "localhost"))
}

#[test]
fn credentials_reach_only_the_registry_and_its_token_service_however_it_redirects() {
    let (registry, mut storage, mut faults) = (Registry::start(), Registry::start(), Faults::default());
    storage.repository = registry.repository.clone();
    [&registry, &storage].iter().for_each(|own| drop(own.push(echo(), "1")));
    let (elsewhere, config) = (by_name(&storage), auths(&registry, PASSWORD).to_string());
    let assert_told_nothing = || {
        let calls = storage.take_calls();
        assert!(
            !calls.is_empty()
                && calls.iter().all(|call| call.authorization.is_empty() && call.body.is_empty()),
            "{calls:#?}"
        );
    };
    let target = elsewhere.clone();
    registry.answer(move |call| match call.path.contains("/blobs/") {
        _ if !has_password(call) => challenge("Basic realm=test"),
        true => Answer::header(307, "location", &format!("{target}/first{}", call.path)),
        false => Answer::Pass,
    });

    storage.take_calls();
    storage.answer(|call| {
        call.path.strip_prefix("/first").map_or(Answer::Pass, |path| Answer::header(302, "location", path))
    });
    compare(&mut faults, "two redirects", Accepted, &registry, &config, &[]);
    assert_told_nothing();

    let realm = format!(r#"Bearer realm="{elsewhere}/token""#);
    storage.answer(move |call| {
        if call.path.starts_with("/token") {
            Answer::body(200, json!({"token": "t"}))
        } else {
            challenge(&realm)
        }
    });
    let dir = Swappable::new("config.json", &config);
    let pull = || {
        registry
            .pintle(&["pull", &registry.tag("1")])
            .env("DOCKER_CONFIG", dir.path().parent().unwrap())
            .finish()
    };
    pull().failure(&["401"]);
    assert_told_nothing();

    let realm = format!(r#"Bearer realm="http://{}/token""#, registry.address);
    registry.answer(move |call| match call.path.starts_with("/token") {
        true => Answer::header(307, "location", &format!("{elsewhere}/token")),
        false => challenge(&realm),
    });
    std::fs::write(
        dir.path(),
        json!({"auths": {&registry.address: {"identitytoken": "s3cret"}}}).to_string(),
    )
    .unwrap();
    pull().failure(&["redirects a login"]);
    assert!(storage.take_calls().is_empty());
    faults.assert_none();
}

#[test]
fn each_way_of_asking_for_a_login_that_crane_follows_works() {
    let (registry, mut faults) = (Registry::start(), Faults::default());
    registry.push(echo(), "1");
    let bearer = format!(r#"Bearer realm="http://{}/token?a=b",service="s""#, registry.address);
    let (password, with_token) =
        (json!({"auth": login(PASSWORD)}), json!({"auth": login(PASSWORD), "identitytoken": "t"}));
    for (form, verdict, asked, hidden_as, entry) in [
        ("a challenge only at the root, and 403", Accepted, bearer.clone(), 403, &password),
        ("a challenge only at the root, and 404", Accepted, bearer.clone(), 404, &password),
        ("an unquoted scope", Accepted, format!("{bearer},scope=repository:a/b:pull"), 401, &password),
        ("a token service without OAuth", Accepted, bearer.clone(), 401, &with_token),
        ("a registry token", Accepted, bearer.clone(), 401, &json!({"registrytoken": "good"})),
        (
            "a relative realm",
            Refused(&["where to get one"]),
            r#"Bearer realm="/token""#.into(),
            401,
            &password,
        ),
    ] {
        registry.answer(move |call| match call.path.strip_prefix("/token") {
            Some(_) if !call.body.is_empty() => Answer::status(404),
            Some(_) if has_password(call) => {
                Answer::body(200, json!({"token": "stale", "access_token": "good"}))
            }
            Some(_) => Answer::status(401),
            None if call.authorization == "Bearer good" => Answer::Pass,
            None if call.path == "/v2/" || hidden_as == 401 => challenge(&asked),
            None => Answer::status(hidden_as),
        });
        compare(
            &mut faults,
            form,
            verdict,
            &registry,
            &json!({"auths": {&registry.address: entry}}).to_string(),
            &[],
        );
    }
    faults.assert_none();
}

/// A token is good until `epoch` moves, which every `lifetime`-th call does too. An old one gets `status`.
fn expire_as(registry: &Registry, status: u16, lifetime: usize) -> Arc<AtomicUsize> {
    let (epoch, calls) = (Arc::new(AtomicUsize::new(0)), AtomicUsize::new(1));
    let (own, realm) = (epoch.clone(), format!(r#"Bearer realm="http://{}/token""#, registry.address));
    registry.answer(move |call| {
        let current = own.load(Ordering::Relaxed).to_string();
        match call.authorization.strip_prefix("Bearer ") {
            _ if call.path.starts_with("/token") => Answer::body(200, json!({"token": current})),
            Some(token) if token == current => {
                own.fetch_add(
                    usize::from(calls.fetch_add(1, Ordering::Relaxed) % lifetime == 0),
                    Ordering::Relaxed,
                );
                Answer::Pass
            }
            Some(_) => Answer::status(status),
            None => challenge(&realm),
        }
    });
    epoch
}

#[test]
fn a_key_is_rotated_after_the_login_has_expired_whatever_the_registry_answers_then() {
    for status in [400, 403, 404] {
        let site = Site::new();
        let pinned = publish(&site.registry);
        let epoch = expire_as(&site.registry, status, usize::MAX);
        let host = site.host().cache_dir(site.cache()).start();
        site.trust(&[&ACME]);
        site.install(&pinned);
        site.wait_running();

        OTHER.sign(&pinned);
        epoch.fetch_add(1, Ordering::Relaxed);
        site.trust(&[&OTHER]);
        site.pintle.wait_for("echo", |plugin| plugin["status"]["active"]["signer"] == "other");
        assert_eq!(host.log.count_message("plugin started"), 1, "{status}");
    }
}

#[test]
fn a_login_that_expires_in_the_middle_of_a_pull_is_renewed() {
    let registry = Registry::start();
    registry.push(echo(), "1");
    for status in [400, 401, 403] {
        expire_as(&registry, status, 1);
        registry
            .pintle(&["pull", &registry.tag("1")])
            .current_dir(pintle_tests::temp_dir().path())
            .finish()
            .success();
    }
}

#[test]
fn a_plugin_that_stays_untrusted_downloads_each_manifest_once() {
    let site = Site::new();
    let pinned = publish(&site.registry);
    site.registry.take_calls();
    site.trust(&[&OTHER]);
    let _host = site.host().start();
    site.install(&site.registry.tag("1"));

    let mut calls = Vec::new();
    eventually("it has been tried three times", || {
        calls.extend(site.registry.take_calls());
        calls.iter().filter(|call| call.path.ends_with("/manifests/1")).count() >= 3
    });
    let mut downloads: Vec<_> = calls
        .iter()
        .filter(|call| call.method == "GET" && call.path.contains("/manifests/"))
        .map(|call| &call.path)
        .collect();
    downloads.sort();
    // The plugin's, the list of its signatures, and the one signature's.
    assert!(downloads.len() == 3 && downloads.windows(2).all(|pair| pair[0] != pair[1]), "{downloads:#?}");

    OTHER.sign(&pinned);
    assert_eq!(site.wait_running().0, "other");
}

#[test]
fn a_bundle_in_cosigns_old_format_and_a_number_with_a_leading_zero_get_their_remedies() {
    let old = signed_file(r#"{"base64Signature": "MEUCIQ=="}"#);
    pintle()
        .arg("verify")
        .arg(old.path())
        .arg("--key")
        .arg(ACME.public_file())
        .finish()
        .failure(&["--new-bundle-format"]);
    for settings in ["{b: 0123}", "{b: [089]}"] {
        pintle()
            .arg("inspect")
            .arg(echo())
            .args(["--settings", settings])
            .finish()
            .failure(&["leading zero", "quotes"]);
    }
}

#[test]
fn a_public_repository_needs_neither_the_login_that_the_root_asks_for_nor_a_head() {
    let registry = Registry::start();
    registry.push(echo(), "1");
    registry.answer(|call| match call.path.as_str() {
        "/v2/" => challenge(r#"Basic realm="r""#),
        _ => Answer::Pass,
    });
    registry.pintle(&["pull", &registry.tag("2")]).finish().failure(&["was not found"]);

    registry.answer(|call| if call.method == "HEAD" { Answer::status(403) } else { Answer::Pass });
    registry
        .pintle(&["pull", &registry.tag("1")])
        .current_dir(pintle_tests::temp_dir().path())
        .finish()
        .success();
}
