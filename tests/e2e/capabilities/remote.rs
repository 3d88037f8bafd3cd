//! Other clusters. The shared cluster plays the remote one.

use pintle_tests::{Cluster, Kind, Value, json, temp_dir};

use super::listener::{Answer, Listener};
use super::{Desk, assert_refused};

const CONFIG_MAP: Kind = ("v1", "ConfigMap");

fn reaching(origins: &[&str]) -> Value {
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]);
    json!({
        "settings": {"remote": true, "secrets": true},
        "permissions": {"remoteClusters": {"origins": origins, "rules": rules}},
    })
}

/// Stores the administrator's kubeconfig with these fields changed, and returns a step that reads through it.
fn read_through(desk: &Desk, name: &str, cluster: Value, user: Value) -> Value {
    let mut kubeconfig = Cluster::shared().kubeconfig().to_json();
    for (section, changes) in [("cluster", cluster), ("user", user)] {
        let fields = kubeconfig[format!("{section}s")][0][section].as_object_mut().unwrap();
        fields.extend(changes.as_object().cloned().unwrap_or_default());
    }
    store(desk, name, &kubeconfig.to_string())
}

fn store(desk: &Desk, name: &str, kubeconfig: &str) -> Value {
    desk.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"kubeconfig": kubeconfig}}));
    json!({"remoteGet": {"secret": name, "name": "map"}})
}

fn server() -> String {
    Cluster::shared().kubeconfig().server
}

#[test]
fn a_granted_cluster_takes_the_calls_that_the_manifest_asks_for_and_no_others() {
    let desk = Desk::new();
    let _host = desk.host(reaching(&[&server()])).start();
    let read = read_through(&desk, "admin", Value::Null, Value::Null);
    let target = json!({"secret": "admin", "name": "map"});

    let [absent, created, present, deleted] =
        desk.run([read.clone(), json!({"remoteCreate": target}), read, json!({"remoteDelete": target})]);

    assert_eq!([absent, present], [json!({"ok": null}), json!({"ok": {}})]);
    assert_refused(&deleted, "Forbidden", "spec.permissions.remoteClusters.rules");
    assert_eq!(created["ok"], desk.get(CONFIG_MAP, "map")["metadata"]["uid"]);
}

#[test]
fn a_plugin_that_asks_for_remote_rules_it_is_not_granted_does_not_start() {
    let mut spec = reaching(&[&server()]);
    spec["permissions"]["remoteClusters"]["rules"][0]["verbs"] = json!(["get"]);
    let host = Desk::new().host(spec).spawn();

    let refusal = host.log.wait_message("plugin not started");
    assert_eq!(refusal["reason"], "PermissionsMissing");
    assert!(refusal["error"].as_str().unwrap().contains("remoteClusters.rules: create"), "{refusal}");
}

#[test]
fn a_plugin_must_ask_for_remote_clusters_and_be_allowed_to_get_the_secret() {
    let remote = Listener::ok(None);
    for (setting, cause) in [("secrets", "may not use Secret"), ("remote", "does not ask to")] {
        let (desk, mut spec) = (Desk::new(), reaching(&[&remote.origin]));
        spec["settings"][setting] = false.into();
        let _host = desk.host(spec).start();
        let read = read_through(&desk, "there", json!({"server": remote.origin}), Value::Null);

        let [there, missing] = desk.run([read, json!({"remoteGet": {"secret": "missing", "name": "map"}})]);
        assert_refused(&there, "Forbidden", cause);
        assert_eq!(there, missing, "a refusal does not tell whether the Secret exists");
    }
    assert_eq!(remote.connections(), 0);
}

#[test]
fn the_kubeconfigs_own_credentials_are_used_and_a_rotation_takes_effect_at_once() {
    let desk = Desk::new();
    let _host = desk.host(reaching(&[&server()])).start();

    let [good] = desk.run([read_through(&desk, "rotated", Value::Null, Value::Null)]);
    assert_eq!(good, json!({"ok": null}));
    let [revoked] = desk.run([read_through(&desk, "rotated", Value::Null, json!({"token": "revoked"}))]);
    assert_refused(&revoked, "Forbidden", "Unauthorized");
}

#[test]
fn s5_a_server_or_a_proxy_outside_the_grant_is_refused_with_no_connection() {
    let (desk, granted, outside) = (Desk::new(), Listener::ok(None), Listener::ok(None));
    let _host = desk.host(reaching(&[&granted.origin])).start();
    let read = |name, cluster| read_through(&desk, name, cluster, Value::Null);

    let [server, proxy, renamed, nested] = desk.run([
        read("server", json!({"server": outside.origin})),
        read("proxy", json!({"server": granted.origin, "proxy-url": outside.origin})),
        read("renamed", json!({"server": granted.origin, "tls-server-name": "other.example"})),
        read(
            "nested",
            json!({"server": format!("{}/%61pi/v1/namespaces/a/services/b/proxy", granted.origin)}),
        ),
    ]);

    assert_refused(&server, "Forbidden", "add it to spec.permissions.remoteClusters.origins");
    assert_refused(&proxy, "Invalid", "`proxy-url`");
    assert_refused(&renamed, "Invalid", "`tls-server-name`");
    assert_refused(&nested, "Invalid", "a path inside an API");
    assert_eq!((granted.connections(), outside.connections()), (0, 0));
}

#[test]
fn s5_a_remote_server_may_have_a_path_but_its_redirect_is_not_followed() {
    let (desk, outside) = (Desk::new(), Listener::ok(None));
    let target = outside.origin.clone();
    let granted = Listener::start(None, move |_, _| Answer::new(302, &[("location", &target)], ""));
    let _host = desk.host(reaching(&[&granted.origin])).start();

    let server = format!("{}/clusters/a", granted.origin);
    let [redirected] = desk.run([read_through(&desk, "a", json!({"server": server}), json!({"token": "t"}))]);

    assert_refused(&redirected, "Other", "302");
    assert_eq!(granted.calls()[0].uri.path(), "/clusters/a/api/v1");
    assert_eq!(outside.connections(), 0);
}

#[test]
fn s5_a_kubeconfig_that_runs_a_program_or_reads_a_file_is_refused_with_no_connection() {
    let (desk, granted, dir) = (Desk::new(), Listener::ok(None), temp_dir());
    let _host = desk.host(reaching(&[&granted.origin])).start();
    let (marker, file) = (dir.path().join("ran"), dir.path().join("file"));
    std::fs::write(&file, "contents").unwrap();
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [marker]});
    let provider = json!({"name": "gcp", "config": {"cmd-path": "touch", "cmd-args": marker}});

    for (field, value) in [
        ("exec", exec),
        ("auth-provider", provider),
        ("tokenFile", json!(file)),
        ("client-certificate", json!(file)),
        ("client-key", json!(file)),
        ("as", json!("admin")),
    ] {
        let [result] =
            desk.run([read_through(&desk, "a", json!({"server": granted.origin}), json!({field: value}))]);
        assert_refused(&result, "Invalid", &format!("`{field}`"));
    }
    let cluster = json!({"server": granted.origin, "certificate-authority": file});
    assert_refused(
        &desk.run([read_through(&desk, "a", cluster, Value::Null)])[0],
        "Invalid",
        "`certificate-authority`",
    );
    assert_eq!(granted.connections(), 0);
    assert!(!marker.exists());
}

#[test]
fn a_kubeconfig_may_skip_certificate_checks_only_if_the_grant_allows_it() {
    let mut spec = reaching(&[&server()]);
    let run = |spec| {
        let desk = Desk::new();
        let _host = desk.host(spec).start();
        let cluster = json!({"insecure-skip-tls-verify": true, "certificate-authority-data": null});
        let [result] = desk.run([read_through(&desk, "lax", cluster, Value::Null)]);
        result
    };
    assert_refused(&run(spec.clone()), "Forbidden", "remoteClusters.allowUnverifiedTLS");
    spec["permissions"]["remoteClusters"]["allowUnverifiedTLS"] = true.into();
    assert_eq!(run(spec), json!({"ok": null}));
}

#[test]
fn an_unusable_kubeconfig_is_explained_and_never_quoted() {
    let desk = Desk::new();
    let host = desk.host(reaching(&[&server()])).start();

    let results = desk.run([
        json!({"remoteGet": {"secret": "missing", "name": "map"}}),
        store(&desk, "garbled", "token: \"hunter2"),
        store(&desk, "other", "hunter2"),
        read_through(&desk, "ca", json!({"certificate-authority-data": "hunter2"}), Value::Null),
        read_through(
            &desk,
            "key",
            Value::Null,
            json!({"client-certificate-data": "hunter2", "client-key-data": "hunter2"}),
        ),
        read_through(&desk, "number", Value::Null, json!({"token": 12345})),
    ]);

    let causes = [
        "no such Secret",
        "not YAML",
        "no current context",
        "certificate-authority-data: it is not base64",
        "malformed",
        "put it in quotes",
    ];
    results.iter().zip(causes).for_each(|(result, cause)| assert_refused(result, "Invalid", cause));
    assert!(!format!("{results:?}{}", host.log.text()).contains("hunter2"));
}
