//! Kubeconfigs, beside kubectl.

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::{Finish, Value, json, pintle};

use super::Verdict::{self, Accepted, Forgiven, Refused};
use super::proxies::Relay;
use super::server::{Server, credential, exec};
use super::{Faults, as_saved};
use crate::capabilities::listener::{Answer, Listener};
use crate::operator::with;

#[test]
fn what_kubectl_accepts_works_and_what_it_refuses_is_named() {
    let (server, mut faults) = (Server::start(), Faults::default());
    files(&server, &mut faults);
    clusters(&server, &mut faults);
    proxies(&server, &mut faults);
    users(&server, &mut faults);
    plugins(&server, &mut faults);
    faults.assert_none();
}

fn files(server: &Server, faults: &mut Faults) {
    let (good, own) = (server.config(json!({}), server.admin()), server.cluster.kubeconfig());
    let yaml = format!(
        "current-context: x\ncontexts:\n- name: x\n  context: {{cluster: c, user: u, namespace: ''}}\n- name: unused\n  context:\n\
         clusters:\n- name: c\n  cluster:\n    server: {}\n    certificate-authority: ca.crt # relative\n\
         users:\n- name: u\n  user:\n    token: {}\n",
        own.server, own.token
    );
    let changed = |changes| with(good.clone(), changes).to_string();
    let forms: [(_, Verdict, String); 10] = [
        ("YAML", Accepted, yaml.clone()),
        ("a BOM, CRLF, comments and spaces", Accepted, as_saved(&yaml)),
        ("a key twice", Accepted, format!("current-context: other\n{yaml}")),
        ("a second document", Accepted, format!("{yaml}---\ncurrent-context: other\n")),
        ("broken YAML", Refused(&["config", "not valid YAML", "line"]), format!("{yaml}  x: [s3cret\n")),
        (
            "a number as a token",
            Refused(&["config", "users[0].user.token", "a string"]),
            yaml.replace(&own.token, "123"),
        ),
        ("another kind", Refused(&["config", "kind"]), changed(json!({"kind": "Pod"}))),
        (
            "a name twice",
            Refused(&["config", "users", "two entries"]),
            changed(json!({"users": [good["users"][0], good["users"][0]]})),
        ),
        (
            "no such context",
            Refused(&["config", "\"other\"", "--context"]),
            changed(json!({"current-context": "other"})),
        ),
        ("no such cluster", Refused(&["config", "cluster", "\"c\""]), changed(json!({"clusters": []}))),
    ];
    forms.into_iter().for_each(|(form, verdict, text)| server.compare(faults, form, verdict, text, &[]));

    let list = |names: &[&str]| {
        names.iter().map(|name| server.path(name).display().to_string()).collect::<Vec<_>>().join(":")
    };
    server.write("users", json!({"current-context": "", "users": good["users"]}).to_string());
    server.write("broken", "[");
    let wrong_user = server.config(json!({}), json!({"token": "s3cret"}));
    for (form, verdict, text, list) in [
        (
            "a missing file and an empty item",
            Accepted,
            &good,
            format!("{}::{}", list(&["missing"]), list(&["config"])),
        ),
        ("the first file's user", Accepted, &wrong_user, list(&["users", "config"])),
        ("a broken file in the list", Refused(&["broken"]), &good, list(&["config", "broken"])),
        ("only missing files", Refused(&["no kubeconfig found", "missing"]), &good, list(&["missing"])),
    ] {
        server.compare(faults, form, verdict, text, &[("KUBECONFIG", &list)]);
    }
}

fn clusters(server: &Server, faults: &mut Faults) {
    let own = server.cluster.kubeconfig();
    let inline = |data: String| json!({"certificate-authority": "", "certificate-authority-data": data});
    let (encoded, by_name) = (BASE64_STANDARD.encode(&own.ca), own.server.replace("127.0.0.1", "localhost"));
    let bad_block = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    server.write("saved.crt", as_saved(&format!("{bad_block}{}", own.ca)));
    server.write("empty.crt", "nothing");
    for (form, verdict, cluster) in [
        (
            "a trailing slash",
            Accepted,
            json!({"server": format!("{}/", own.server), "tls-server-name": "", "proxy-url": ""}),
        ),
        ("no scheme", Refused(&["https://"]), json!({"server": own.server.replace("https://", "")})),
        (
            "another scheme",
            Refused(&["config", "cluster \"c\": server"]),
            json!({"server": "ftp://127.0.0.1"}),
        ),
        ("base64 over lines", Accepted, inline(format!("{}\r\n{}\n", &encoded[..64], &encoded[64..]))),
        ("base64 with a space", Forgiven, inline(format!("{encoded} "))),
        ("not base64", Refused(&["config", "certificate-authority-data", "base64"]), inline("?".into())),
        ("a saved CA after a bad block", Accepted, json!({"certificate-authority": "saved.crt"})),
        (
            "a CA that is none",
            Refused(&["config", "certificate-authority", "PEM"]),
            json!({"certificate-authority": "empty.crt"}),
        ),
        (
            "a CA that is missing",
            Refused(&["certificate-authority", "cannot read", "gone"]),
            json!({"certificate-authority": "gone"}),
        ),
        (
            "a CA twice",
            Refused(&["certificate-authority", "either"]),
            json!({"certificate-authority-data": encoded}),
        ),
        (
            "a CA and no verification",
            Refused(&["insecure-skip-tls-verify"]),
            json!({"insecure-skip-tls-verify": true}),
        ),
        ("no verification", Accepted, json!({"certificate-authority": "", "insecure-skip-tls-verify": true})),
        ("another CA", Refused(&["certificate-authority"]), json!({"certificate-authority": "clients.crt"})),
        ("a self-signed server", Accepted, json!({"server": by_name, "certificate-authority": "self.crt"})),
        (
            "a server name",
            Accepted,
            json!({"tls-server-name": "localhost", "certificate-authority": "self.crt"}),
        ),
        ("a wrong server name", Refused(&["tls-server-name"]), json!({"tls-server-name": "other.example"})),
    ] {
        server.compare(faults, form, verdict, server.config(cluster, server.admin()), &[]);
    }
}

fn proxies(server: &Server, faults: &mut Faults) {
    let relay = Relay::to(&server.cluster.kubeconfig().server);
    let url = |scheme: &str| format!("{scheme}://me:p%40ss@{}", relay.address);
    let direct = server.config(json!({}), server.admin());
    server.compare(
        faults,
        "a proxy variable and loopback",
        Accepted,
        direct,
        &[("HTTPS_PROXY", &url("http")), ("NO_PROXY", "a,"), ("HTTP_PROXY", &url("socks4"))],
    );
    assert_eq!(relay.take(), [""; 0]);
    for scheme in ["http", "socks5"] {
        let config = server.config(json!({"proxy-url": url(scheme)}), server.admin());
        server.compare(faults, scheme, Accepted, config, &[("NO_PROXY", "*")]);
        let used = relay.take();
        if used.len() < 2 || used.iter().any(|own| *own != format!("{scheme} me:p@ss")) {
            faults.0.push(format!("{scheme}: the proxy saw {used:?}"));
        }
    }
    let config = server.config(json!({"proxy-url": "ftp://me:s3cret@127.0.0.1"}), server.admin());
    server.compare(faults, "another kind of proxy", Refused(&["config", "proxy-url"]), config, &[]);
}

fn users(server: &Server, faults: &mut Faults) {
    let token = server.cluster.kubeconfig().token;
    server.write("token", format!("{token} \r\n"));
    server.write("marked", format!("\u{feff}{token}"));
    let ([certificate, key], [old, old_key]) = (server.clients.lasting(), server.clients.first_version());
    server.write("both.pem", as_saved(&format!("{key}{certificate}")));
    let inline = |certificate: &str, key: &str| json!({"client-certificate-data": BASE64_STANDARD.encode(certificate), "client-key-data": BASE64_STANDARD.encode(key)});
    let acting = |changes| with(server.admin(), changes);
    for (form, verdict, user) in [
        (
            "empty members",
            Accepted,
            acting(json!({"as": "", "client-certificate-data": "", "client-key": "", "tokenFile": ""})),
        ),
        ("a token file with a line end", Accepted, json!({"tokenFile": "token"})),
        ("a token file with a BOM", Forgiven, json!({"tokenFile": "marked"})),
        ("a token file before a token", Accepted, json!({"tokenFile": "token", "token": "s3cret"})),
        ("a token for a missing file", Accepted, acting(json!({"tokenFile": "gone"}))),
        ("a missing token file", Refused(&["config", "tokenFile", "gone"]), json!({"tokenFile": "gone"})),
        ("a token with a line end", Forgiven, json!({"token": format!("{token}\n")})),
        (
            "a token of two lines",
            Refused(&["config", "user \"u\": token", "line break"]),
            json!({"token": "s3cret\nmore"}),
        ),
        ("a wrong token", Refused(&["does not accept"]), json!({"token": "s3cret"})),
        (
            "a token and a password",
            Refused(&["token", "either"]),
            acting(json!({"username": "a", "password": "s3cret"})),
        ),
        ("a certificate", Accepted, inline(&certificate, &key)),
        ("a version 1 certificate", Accepted, inline(&old, &old_key)),
        (
            "one saved file for both",
            Accepted,
            json!({"client-certificate": "both.pem", "client-key": "both.pem"}),
        ),
        ("another's key", Refused(&["config", "client-key", "not that of"]), inline(&old, &key)),
        ("no key", Refused(&["config", "client-key"]), inline(&certificate, "")),
        ("only a key", Accepted, acting(inline("", &key))),
        (
            "impersonation",
            Accepted,
            acting(json!({"as": "a", "as-groups": ["system:masters"], "as-user-extra": {"a/b": ["c"]}})),
        ),
        ("impersonating nobody", Refused(&["\"nobody\" cannot list"]), acting(json!({"as": "nobody"}))),
        ("groups alone", Refused(&["config", "as-groups"]), acting(json!({"as-groups": ["a"]}))),
        (
            "gcp",
            Refused(&["auth-provider", "gke-gcloud-auth-plugin"]),
            json!({"auth-provider": {"name": "gcp"}}),
        ),
    ] {
        server.compare(faults, form, verdict, server.config(json!({}), user), &[]);
    }
}

fn plugins(server: &Server, faults: &mut Faults) {
    let ([certificate, key], own) = (server.clients.first_version(), server.cluster.kubeconfig());
    let printing = |name: &str, text: String| format!("cat {}", server.write(name, text).display());
    let giving = |name, status: Value| exec(&printing(name, credential(status).to_string()));
    let good = giving("good", json!({"token": own.token, "clientCertificateData": "", "clientKeyData": ""}));
    let changed = |changes| with(good.clone(), json!({"exec": changes}));
    let script = good["exec"]["args"][1].as_str().unwrap();
    let informed =
        format!(r#"case "$KUBERNETES_EXEC_INFO$OWN" in *'"server":"{}"'*mine) {script};; esac"#, own.server);
    let in_yaml = format!(
        "apiVersion: client.authentication.k8s.io/v1\nkind: ExecCredential\nstatus:\n  token: {}\n",
        own.token
    );
    std::os::unix::fs::symlink("/bin/sh", server.path("own-sh")).unwrap();
    for (form, verdict, user) in [
        ("a plugin's token", Accepted, good.clone()),
        (
            "a plugin's certificate",
            Accepted,
            giving("pair", json!({"clientCertificateData": certificate, "clientKeyData": key})),
        ),
        ("a plugin that prints YAML", Accepted, exec(&printing("yaml", as_saved(&in_yaml)))),
        ("a relative plugin", Accepted, changed(json!({"command": "./own-sh"}))),
        (
            "an informed plugin",
            Accepted,
            changed(
                json!({"args": ["-c", informed], "provideClusterInfo": true, "env": [{"name": "OWN", "value": "mine"}]}),
            ),
        ),
        ("a plugin beside a token", Accepted, with(exec("exit 1"), server.admin())),
        (
            "a plugin that fails",
            Refused(&["config", "exec.command", "sh failed"]),
            exec("echo s3cret; exit 3"),
        ),
        ("a plugin that prints junk", Refused(&["exec.command", "ExecCredential"]), exec("echo s3cret")),
        ("a plugin that gives nothing", Refused(&["neither a token"]), giving("none", json!({}))),
        (
            "no such plugin",
            Refused(&["no-such-plugin is not installed. Ask Ops"]),
            changed(json!({"command": "no-such-plugin", "installHint": "Ask Ops"})),
        ),
        (
            "a plugin of another version",
            Refused(&["apiVersion"]),
            changed(json!({"apiVersion": "client.authentication.k8s.io/v1beta1"})),
        ),
        (
            "a plugin with no mode",
            Refused(&["exec.interactiveMode"]),
            changed(json!({"interactiveMode": ""})),
        ),
        (
            "a plugin that needs a terminal",
            Refused(&["not a terminal"]),
            changed(json!({"interactiveMode": "Always"})),
        ),
    ] {
        server.compare(faults, form, verdict, server.config(json!({}), user), &[]);
    }
}

#[test]
fn no_token_goes_through_a_proxy_unencrypted_and_one_may_last_for_ever() {
    let (server, plain) = (Server::start(), Listener::start(None, |_, _| Answer::new(401, &[], "")));
    let run = |cluster, user| {
        let config = server.write("config", server.config(cluster, user).to_string());
        pintle().args(["status", "--kubeconfig"]).arg(config).finish()
    };
    let proxy = format!("http://{}", Relay::to(plain.origin.trim_start_matches("http://")).address);
    run(json!({"server": plain.origin, "proxy-url": proxy}), server.admin()).failure(&["plain HTTP"]);
    assert!(plain.calls().iter().all(|call| !call.headers.contains_key("authorization")));

    let status =
        json!({"token": server.cluster.kubeconfig().token, "expirationTimestamp": "9999-12-31T23:59:59Z"});
    run(json!({}), exec(&format!("echo '{}'", credential(status)))).success();
}
