//! Credentials that expire or are revoked while a host runs.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use pintle_tests::{Api, Finish, Process, Value, eventually, fixture, json, pintle, tool};

use super::Faults;
use super::Verdict::{Accepted, Refused};
use super::server::{Server, credential, exec};
use crate::capabilities::listener::{Answer, Authority, Listener};
use crate::plugins::rig::{CONFIG_MAP, rule};

#[test]
fn an_exec_plugin_is_run_again_when_its_certificate_expires_and_when_its_token_is_revoked() {
    let server = Server::start();
    let (lab, runs) = (server.cluster.namespace("lab"), server.write("runs", ""));
    let count = || fs::read_to_string(&runs).unwrap().lines().count();
    let give = |status: Value| {
        fs::rename(server.write("next", credential(status).to_string()), server.path("output")).unwrap()
    };
    let pair =
        |[certificate, key]: [String; 2]| json!({"clientCertificateData": certificate, "clientKeyData": key});
    let script = format!("cat {}; echo >> {}", server.path("output").display(), runs.display());
    let config = server.write("config", server.config(json!({}), exec(&script)).to_string());

    let end = SystemTime::now() + Duration::from_secs(8);
    let mut first = pair(server.clients.valid_until(end + Duration::from_secs(1)));
    first["expirationTimestamp"] = format!("{:.0}", jiff::Timestamp::try_from(end).unwrap()).into();
    give(first);
    let mut command = pintle();
    command
        .arg("run")
        .arg(fixture("echo"))
        .args(["--namespace=lab", "--listen=127.0.0.1:0", "--kubeconfig"])
        .arg(config);
    let _host = Process::spawn(command);
    eventually("it has logged in", || count() == 1);
    let account = server.cluster.account_with_rules(json!([rule("*", "*", "*")]));
    give(json!({"token": account.token}));
    ping(&lab);
    eventually("the certificate has expired", || SystemTime::now() > end + Duration::from_secs(2));
    ping(&lab);
    assert_eq!(count(), 2);

    give(pair(server.clients.lasting()));
    let (namespace, name) =
        account.user.trim_start_matches("system:serviceaccount:").split_once(':').unwrap();
    server.cluster.namespace(namespace).delete(("v1", "ServiceAccount"), name);
    eventually("the token is refused", || Api::new(&account).request("GET", "/api", None).status == 401);
    ping(&lab);
    assert_eq!(count(), 3);
}

fn ping(lab: &Api) {
    let map = lab.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "ping-"}, "data": {"ping": "1"}}));
    lab.wait_for(CONFIG_MAP, map["metadata"]["name"].as_str().unwrap(), |map| map["data"]["pong"] == "1");
}

#[test]
fn an_expired_oidc_token_is_refreshed_and_the_new_refresh_token_is_saved_for_kubectl() {
    let (server, authority, mut faults) = (Server::start(), Authority::new(), Faults::default());
    // A ServiceAccount's token is a JWT too.
    let (valid, refreshes) =
        (server.cluster.account_with_rules(json!([rule("*", "*", "*")])).token, AtomicUsize::new(0));
    let provider = Listener::start(Some(&authority), move |origin, call| {
        let form = String::from_utf8_lossy(&call.body);
        match call.uri.path() {
            "/.well-known/openid-configuration" => {
                Answer::json(200, json!({"token_endpoint": format!("{origin}/token")}))
            }
            _ if form.contains("refresh_token=first") && form.contains("client_secret=s3cret") => {
                let next = format!("rotated-{}", refreshes.fetch_add(1, Ordering::Relaxed));
                Answer::json(200, json!({"access_token": "a", "id_token": valid, "refresh_token": next}))
            }
            _ if form.contains("refresh_token=gives-") => {
                let (_, next) = form.split('&').find_map(|pair| pair.split_once("=gives-")).unwrap();
                Answer::json(
                    200,
                    json!({"access_token": "a", "id_token": valid, "refresh_token": next.replace("odd", "a!b*$")}),
                )
            }
            _ => Answer::json(400, json!({"error": "invalid_grant"})),
        }
    });
    let config = |refresh_token: &str| {
        let own = json!({
            "idp-issuer-url": provider.origin, "idp-certificate-authority-data": BASE64_STANDARD.encode(&authority.pem),
            "client-id": "c", "client-secret": "s3cret", "refresh-token": refresh_token,
            "id-token": format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1000}"#)),
        });
        format!(
            "# mine\n{:#}",
            server.config(json!({}), json!({"auth-provider": {"name": "oidc", "config": own}}))
        )
    };

    server.compare(
        &mut faults,
        "a spent refresh token",
        Refused(&["config", "auth-provider", "invalid_grant"]),
        config("spent"),
        &[],
    );
    server.compare(&mut faults, "no refresh token", Refused(&["no refresh-token"]), config(""), &[]);
    server.compare(&mut faults, "a good refresh token", Accepted, config("first"), &[]);
    let (saved, calls) = (fs::read_to_string(server.path("config")).unwrap(), provider.calls().len());
    assert!(saved.starts_with("# mine") && saved.contains("rotated-1"), "{:?}", faults.0);
    server.compare(&mut faults, "the saved file", Accepted, saved, &[]);
    assert_eq!(provider.calls().len(), calls);

    for (old, new) in [("gives-", "gives-"), ("gives-odd", "a!b*$"), ("gives-8412345678", "8412345678")] {
        let path = server.write("plain", config(old).replace(&format!("\"{old}\""), old));
        pintle().args(["status", "--kubeconfig"]).arg(&path).finish().success();
        let mut view = Command::new(tool("kubectl"));
        view.args(["config", "view", "--raw", "-o", "json", "--kubeconfig"]).arg(&path);
        let saved = view.finish().json()["users"][0]["user"]["auth-provider"]["config"].take();
        assert_eq!(saved["refresh-token"], new);
    }
    faults.assert_none();
}
