use super::*;

fn parse(cloud: &str) -> Result<Credentials, String> {
    Credentials::parse(format!("clouds:\n  lab: {cloud}\n").as_bytes(), "lab")
}

fn login(auth: &str) -> Result<Value, String> {
    Ok(parse(&format!("{{auth: {{auth_url: u, {auth}}}}}"))?.login["auth"].take())
}

#[test]
fn a_file_as_people_write_it_is_read() {
    let file = "\u{feff}# From the dashboard\n---\nshared: &shared\n  auth_url: https://keystone.example/v3 # new\n  \
        user_id: 007\n  password: wrong\nclouds:\n  retired:\n  lab:\n    auth:\n      <<: *shared\n      \
        password: 0012300\n      project_id: 1e3\n      project_name:\n    region_name: 01\n    \
        identity_api_version: 3\n    regions: [a, {name: b}]\n    cacert: /etc/ca.pem\n";
    let credentials = Credentials::parse(file.replace('\n', "\r\n").as_bytes(), "lab").unwrap();
    let identity =
        json!({"methods": ["password"], "password": {"user": {"id": "007", "password": "0012300"}}});
    assert_eq!(
        credentials.login,
        json!({"auth": {"identity": identity, "scope": {"project": {"id": "1e3"}}}})
    );
    assert_eq!(credentials.auth_url, "https://keystone.example/v3");
    assert_eq!((credentials.region.as_deref(), credentials.ca), (Some("01"), None));
}

#[test]
fn a_long_block_that_is_commented_out_changes_nothing() {
    let cloud = "{auth: {auth_url: u, user_id: a, password: b, project_id: p}}";
    assert_eq!(parse(&format!("\n{}    {cloud}", "# old: {}\n".repeat(200))).unwrap().auth_url, "u");
}

#[test]
fn a_password_stays_as_it_was_written() {
    for password in
        ["123456", "0x1F", "1.50", "1_000", "true", "no", "2024-01-01", "123456789012345678901234567890"]
    {
        let auth = login(&format!("user_id: a, project_id: p, password: {password}")).unwrap();
        assert_eq!(auth["identity"]["password"]["user"]["password"], password);
    }
}

#[test]
fn a_domain_falls_back_to_the_shared_one_and_then_to_the_default() {
    let domains = |fields| {
        let auth = login(&format!("username: a, password: b, project_name: p, default_domain: d, {fields}"))
            .unwrap();
        json!([auth["identity"]["password"]["user"]["domain"], auth["scope"]["project"]["domain"]])
    };
    assert_eq!(domains("user_domain_name: u, domain_id: s"), json!([{"name": "u"}, {"id": "s"}]));
    assert_eq!(domains("project_domain_id: p, domain_name: s"), json!([{"name": "s"}, {"id": "p"}]));
    assert_eq!(domains("user_domain_id: ''"), json!([{"id": "d"}, {"id": "d"}]));
}

#[test]
fn an_application_credential_has_no_scope() {
    let auth =
        login("application_credential_name: n, application_credential_secret: s, user_id: a, project_id: p");
    let credential = json!({"name": "n", "secret": "s", "user": {"id": "a"}});
    let identity = json!({"methods": ["application_credential"], "application_credential": credential});
    assert_eq!(auth.unwrap(), json!({"identity": identity}));
}

#[test]
fn endpoint_type_goes_before_interface_and_only_false_turns_verification_off() {
    for (fields, expected) in [
        ("verify: true", ("public", true)),
        ("interface: internal, verify: False", ("internal", false)),
        ("interface: internal, endpoint_type: adminURL, verify: /etc/ca.pem", ("admin", true)),
        ("interface: other", ("public", true)),
    ] {
        let auth = "auth: {auth_url: u, user_id: a, password: b, project_id: p}";
        let credentials = parse(&format!("{{{auth}, {fields}}}")).unwrap();
        assert_eq!((credentials.interface, credentials.verify), expected, "{fields}");
    }
}

fn with_password(beside: &str, within: &str) -> Result<Credentials, String> {
    parse(&format!(
        "{{auth: {{auth_url: u, user_id: a, password: hunter2, project_id: p, {within}}}, {beside}}}"
    ))
}

#[test]
fn the_region_is_region_name_or_the_only_one_listed() {
    for (fields, region) in [
        ("regions: []", None),
        ("regions: [south]", Some("south")),
        ("regions: [{name: south, values: {}}]", Some("south")),
        ("regions: [{name: north, values: {interface: admin}}, south], region_name: south", Some("south")),
    ] {
        assert_eq!(with_password(fields, "").unwrap().region.as_deref(), region, "{fields}");
    }
}

#[test]
fn a_key_that_changes_where_or_as_whom_to_connect_is_refused_by_name() {
    for (beside, within, cause) in [
        ("regions: [north, south]", "", "choose one with region_name"),
        ("regions: south", "", "regions must be a list"),
        ("regions: [1]", "", "quote it"),
        ("regions: [{name: south, values: {interface: admin}}]", "", "values in regions"),
        ("auth_type: v3oidcpassword", "", "auth_type must be"),
        ("profile: hunter2", "", "key profile "),
        ("region-name: south", "", "key region-name "),
        ("compute_endpoint_override: hunter2", "", "key compute_endpoint_override "),
        ("compute_region_name: south", "", "key compute_region_name "),
        ("project_name: other", "", "key project_name "),
        ("", "trust_id: hunter2", "key auth.trust_id "),
        ("", "system_scope: all", "key auth.system_scope "),
        ("", "token: hunter2", "key auth.token "),
    ] {
        let error = with_password(beside, within).err().unwrap();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{beside}{within}: {error}");
    }
}

#[test]
fn empty_keys_and_those_of_other_services_are_passed_over() {
    let beside = "profile: '', compute_api_version: 2.1, volume_endpoint_override: u, networks: [{name: n}]";
    assert!(with_password(beside, "token: '', trust_id: , allow_reauth: true").is_ok());
}

#[test]
fn auth_type_can_choose_the_application_credential_and_tenant_stands_for_project() {
    let both = "application_credential_id: c, application_credential_secret: s";
    let method = |beside| with_password(beside, both).unwrap().login["auth"]["identity"]["methods"][0].take();
    assert_eq!(method("auth_type: password"), "password");
    assert_eq!(method("auth_type: v3applicationcredential"), "application_credential");
    assert_eq!(login("user_id: a, password: b, tenant_id: 01").unwrap()["scope"]["project"]["id"], "01");
}

#[test]
fn an_error_names_its_cause_and_quotes_nothing() {
    for (cloud, cause) in [
        ("{auth: {password: \"hunter2}}", "malformed at line"),
        ("{auth: {password: [hunter2]}}", "malformed at line 2"),
        ("{auth: {password: *hunter2}}", "malformed at line 2"),
        ("hunter2", "malformed at line 2"),
        ("", "no cloud named \"lab\""),
        ("{auth: {password: hunter2}}", "needs auth_url"),
        ("{auth: {auth_url: u, token: hunter2}}", "other methods are not supported"),
        ("{auth: {auth_url: u, username: a, password: hunter2}}", "needs user_domain_name"),
        ("{auth: {auth_url: u, user_id: a, password: hunter2, system_scope: all}}", "other scopes"),
    ] {
        let error = parse(cloud).err().unwrap();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{cloud}: {error}");
    }
}
