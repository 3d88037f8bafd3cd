//! Logins, endpoints, trust and Secrets.

use pintle_tests::{Cluster, Proxy, Value, json};

use super::lab::{Lab, statuses};
use super::objects::*;
use super::openstack::{CREDENTIAL_SECRET, Cloud, PASSWORD, PROJECT_ID};
use crate::capabilities::listener::Authority;

/// Imports a VM with these credentials, in a Server and a Secret called `name`.
fn import_with(lab: &Lab, name: &str, cloud: Value, ca: &str) {
    lab.create(secret(
        name,
        json!({"clouds.yaml": json!({"clouds": {"lab": cloud}}).to_string(), "cacert": ca}),
    ));
    let mut server = imported(name, json!({"id": lab.cloud.add_vm(name)}));
    server["spec"]["cloudCredentialsRef"]["secretName"] = name.into();
    lab.create(server);
}

fn robot(cloud: &Cloud) -> Value {
    let auth_url = format!("{}/v3/", cloud.auth_url());
    json!({"auth": {"auth_url": auth_url, "application_credential_id": "c1", "application_credential_secret": CREDENTIAL_SECRET}})
}

#[test]
fn scenario_17_each_kind_of_login_sends_its_body_and_reaches_its_endpoint() {
    let ca = Authority::new();
    let lab = Lab::empty(Cloud::start(Some(&ca)));
    let _host = lab.host().start();
    let logs_in = |name, cloud, login: Value, endpoint: &str| {
        import_with(&lab, name, cloud, &ca.pem);
        let id = wait_available(&lab, name)["status"]["id"].take();
        assert_eq!(lab.cloud.logins().pop().unwrap(), login);
        let path = format!("/{endpoint}/v2.1/{PROJECT_ID}/servers/{}", id.as_str().unwrap());
        assert!(lab.cloud.nova.calls().iter().any(|call| call.uri.path() == path), "no call to {path}");
    };

    let auth = json!({
        "auth_url": lab.cloud.auth_url(), "username": "demo", "password": PASSWORD, "project_name": "lab",
        "user_domain_name": "Default", "default_domain": "default",
    });
    let user = json!({"name": "demo", "domain": {"name": "Default"}, "password": PASSWORD});
    let login = json!({
        "identity": {"methods": ["password"], "password": {"user": user}},
        "scope": {"project": {"name": "lab", "domain": {"id": "default"}}},
    });
    logs_in("first", json!({"auth": auth}), login.clone(), "RegionOne/public");
    let elsewhere = json!({"auth": auth, "region_name": "RegionTwo", "interface": "internal"});
    logs_in("second", elsewhere, login, "RegionTwo/internal");

    let mut cloud = robot(&lab.cloud);
    cloud["endpoint_type"] = "adminURL".into();
    let credential = json!({"id": "c1", "secret": CREDENTIAL_SECRET});
    let identity = json!({"methods": ["application_credential"], "application_credential": credential});
    logs_in("robot", cloud, json!({"identity": identity}), "RegionOne/admin");
}

#[test]
fn scenario_17_a_wrong_ca_is_a_transient_error_even_when_a_token_is_cached() {
    let ca = Authority::new();
    let lab = Lab::empty(Cloud::start(Some(&ca)));
    let _host = lab.host().start();
    import_with(&lab, "right", robot(&lab.cloud), &ca.pem);
    wait_available(&lab, "right");

    import_with(&lab, "wrong", robot(&lab.cloud), &Authority::new().pem);
    import_with(&lab, "garbled", robot(&lab.cloud), "not PEM");
    for (name, cause) in [("wrong", "invalid peer certificate"), ("garbled", "no PEM certificate")] {
        let server = lab.wait_reason(name, "TransientError", cause);
        assert_eq!((statuses(&server), server["metadata"].get("finalizers")), (["False", "True"], None));
    }
    assert_eq!(lab.cloud.logins().len(), 1);
}

#[test]
fn the_only_entry_of_regions_is_the_region() {
    let (lab, _host) = Lab::start();
    let mut cloud = robot(&lab.cloud);
    cloud["regions"] = json!(["RegionTwo"]);
    import_with(&lab, "south", cloud, "");

    wait_available(&lab, "south");
    for call in lab.cloud.nova.calls() {
        assert!(call.uri.path().starts_with("/RegionTwo/public/"), "{}", call.uri);
    }
}

#[test]
fn credentials_that_ask_for_another_place_or_identity_are_refused_by_name() {
    let (lab, _host) = Lab::start();
    let refuses = |name, cloud, cause| {
        import_with(&lab, name, cloud, "");
        let server = lab.wait_for(SERVER, name, |server| server["status"]["conditions"].is_array());
        assert!(condition(&server, "Progressing")["message"].as_str().unwrap().contains(cause), "{server}");
    };
    for (name, key, value) in [
        ("regions", "regions", json!(["RegionTwo", "RegionOne"])),
        ("override", "compute_endpoint_override", json!(lab.cloud.nova.origin)),
        ("federated", "auth_type", json!("v3oidcpassword")),
    ] {
        let mut cloud = robot(&lab.cloud);
        cloud[key] = value;
        refuses(name, cloud, key);
    }
    let with_auth = |key: &str| {
        let mut cloud = robot(&lab.cloud);
        cloud["auth"][key] = "other".into();
        cloud
    };
    refuses("trustee", with_auth("trust_id"), "auth.trust_id");
    assert_eq!(lab.cloud.keystone.connections(), 0);

    refuses("project", with_auth("project_name"), "another project than project_name");
    assert_eq!(lab.cloud.nova.connections(), 0);
}

#[test]
fn verify_false_works_only_where_the_operator_allows_it() {
    let lab = Lab::empty(Cloud::start(Some(&Authority::new())));
    let mut cloud = robot(&lab.cloud);
    cloud["verify"] = false.into();
    import_with(&lab, "lax", cloud, "");
    let strict = lab.host().start();
    lab.wait_reason("lax", "TransientError", "allowUnverifiedTLS");
    assert_eq!(lab.cloud.keystone.connections(), 0);
    drop(strict);

    let _host =
        lab.host_granting(json!({"origins": lab.cloud.origins(), "allowUnverifiedTLS": true})).start();
    wait_available(&lab, "lax");
}

#[test]
fn scenario_18_twenty_servers_log_in_once_and_once_more_after_a_401() {
    let lab = Lab::furnished();
    let names: Vec<_> = (0..20).map(|number| format!("web-{number}")).collect();
    names.iter().for_each(|name| drop(lab.create(server(name))));
    let host = lab.host().start();
    for name in &names {
        wait_available(&lab, name);
        lab.wait_settled(&host.log, name);
    }
    assert_eq!((lab.cloud.logins().len(), lab.cloud.vms().len()), (1, 20));

    lab.cloud.revoke_tokens();
    let (log, calls) = (host.log.since_now(), lab.cloud.nova.calls().len());
    // Several passes must have the old token in hand before any hears that it is revoked.
    lab.cloud.nova.hold();
    lab.patch(SECRET, "openstack", json!({"metadata": {"labels": {"touched": "yes"}}}));
    lab.cloud.nova.wait_calls(calls + 8);
    lab.cloud.nova.release();
    names.iter().for_each(|name| drop(log.wait_pass(&lab.key(name))));
    assert_eq!(lab.cloud.logins().len(), 2);
    assert_eq!(host.log.count_message("pass failed"), 0);
}

#[test]
fn scenario_20_unrelated_secrets_cost_no_memory_and_no_ports_means_no_network() {
    const SECRETS: usize = 40;
    const SIZE: usize = 750_000;
    let lab = Lab::furnished();
    let proxy = Proxy::start(Cluster::shared());
    let host = lab.host().proxy(&proxy).start();
    lab.provide(server("web"));
    lab.wait_settled(&host.log, "web");
    assert_eq!(lab.cloud.creates()[0]["networks"], "none");
    assert_eq!(lab.cloud.creates()[0].get("user_data"), None);
    let before = host.resident_memory();

    let names: Vec<_> = (0..SECRETS).map(|number| format!("large-{number}")).collect();
    names.iter().for_each(|name| drop(lab.create(secret(name, json!({"value": "x".repeat(SIZE)})))));
    // Secrets arrive in order, so this pass comes after the host has seen them all.
    let log = host.log.since_now();
    lab.patch(SECRET, "openstack", json!({"metadata": {"labels": {"touched": "yes"}}}));
    log.wait_pass(&lab.key("web"));
    let growth = host.resident_memory().saturating_sub(before);
    names.iter().for_each(|name| lab.delete(SECRET, name));

    assert!(growth < (SECRETS * SIZE / 3) as u64, "the host grew by {growth} bytes");
    for request in proxy.requests(|request| request.resource() == "secrets") {
        let metadata_only = request.header("accept").unwrap().contains("as=PartialObjectMetadata");
        assert!(metadata_only || request.name() == Some("openstack"), "{request:?}");
    }
}

#[test]
fn bad_credentials_are_explained_without_quoting_them_and_a_repair_wakes_the_server() {
    let (lab, host) = Lab::start();
    let good = clouds_yaml(&lab.cloud);
    let write = |text: String| lab.patch(SECRET, "openstack", json!({"stringData": {"clouds.yaml": text}}));
    write(good.replace("password: ", "password: [x] "));
    lab.create(server("web"));
    let mut shown =
        lab.wait_reason("web", "TransientError", "clouds.yaml is malformed at line 10").to_string();
    for (text, cause) in [
        (good.replace("lab:", "other:"), "no cloud named \"lab\""),
        (good.replace("demo", "stranger"), "Keystone answered 401"),
        (good.clone() + "\r\n    region_name: Nowhere", "no public compute endpoint"),
    ] {
        write(text);
        let web = lab.wait_reason("web", "TransientError", cause);
        assert_eq!(web["metadata"].get("finalizers"), None);
        shown += &web.to_string();
    }
    assert!(!(shown + &host.log.text()).contains(PASSWORD));

    write(good);
    wait_available(&lab, "web");
    // With no backoff under way, only the watch can bring this pass.
    lab.delete(SECRET, "openstack");
    lab.wait_reason("web", "TransientError", "does not exist");
}
