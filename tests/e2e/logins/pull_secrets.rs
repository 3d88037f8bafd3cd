//! Pull Secrets. The host's unit tests have the kubelet's rules for keys.

use pintle_tests::json;

use super::as_saved;
use crate::signing::authentication::{PASSWORD, login, require_basic};
use crate::signing::echo;
use crate::signing::site::Site;

#[test]
fn each_form_that_the_kubelet_takes_works_and_a_login_for_another_path_is_never_sent() {
    let mut site = Site::new();
    site.registry.repository = "team/app".into();
    let (registry, host) = (&site.registry, &site.registry.address);
    let (right, wrong) = (json!({"auth": login(PASSWORD)}), json!({"auth": login("wrong")}));
    let unpadded = json!({"auth": login(PASSWORD).trim_end_matches('='), "identitytoken": ""});
    let stranger = json!({"auth": login("not for this repository")});
    let forms = [
        (".dockercfg", json!({format!("{host}/"): right}).to_string()),
        (
            ".dockerconfigjson",
            json!({"auths": {format!("{host}/team"): unpadded, format!("https://{host}/zone"): stranger}})
                .to_string(),
        ),
        (
            ".dockerconfigjson",
            json!({"auths": {format!("{host}/team/app"): wrong, host.replace("127.", "*."): right}})
                .to_string(),
        ),
        (
            ".dockerconfigjson",
            as_saved(&format!("{:#}", json!({"auths": {host: {"username": "ci", "password": PASSWORD}}}))),
        ),
    ];
    (0..=forms.len()).for_each(|tag| drop(registry.push(echo(), &tag.to_string())));
    require_basic(registry, PASSWORD);
    let _host = site.host().arg("--allow-unsigned").start();
    let install = |tag: usize, entry: &str, config: &str| {
        let name = format!("pull-{tag}");
        site.lab.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {entry: config}}));
        let secret = json!({"namespace": site.lab.name(), "name": name});
        site.pintle
            .apply("echo", site.spec(json!({"oci": registry.tag(&tag.to_string()), "pullSecret": secret})));
    };

    for (tag, (entry, config)) in forms.iter().enumerate() {
        install(tag, entry, config);
        site.wait_running();
    }
    assert!(
        registry
            .take_calls()
            .iter()
            .all(|call| !call.authorization.contains(stranger["auth"].as_str().unwrap()))
    );
    install(forms.len(), ".dockerconfigjson", &json!({"auths": {host: {"auth": "?"}}}).to_string());
    site.pintle.wait_message(
        "echo",
        "FetchFailed",
        &format!("pull-4 is unusable: .dockerconfigjson: the entry {host:?}: auth"),
    );
}
