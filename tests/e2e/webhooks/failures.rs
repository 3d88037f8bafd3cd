use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::{fs, thread};

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_tests::installation::PLUGIN;
use pintle_tests::{
    Cluster, DEADLINE, Finish, Value, eventually, fixture, free_port, json, pintle, temp_dir,
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::porch::{CRD, Porch, VALIDATING, assert_fails, review, submit, submit_with, webhook};
use crate::plugins::rig::holds;

#[test]
fn a_call_that_fails_costs_only_its_own_request_and_can_be_replayed() {
    let (porch, recordings) = (Porch::on(Cluster::shared()), temp_dir());
    let host = porch.listening().arg("--record").arg(recordings.path()).start();
    let selecting = |name| match name {
        "patient" => json!({"matchExpressions": [{"key": "for", "operator": "DoesNotExist"}]}),
        name => json!({"matchLabels": {"for": name}}),
    };
    porch.install(porch.spec(&[
        webhook("patient", json!({"timeoutSeconds": 30, "objectSelector": selecting("patient")})),
        webhook("strict", json!({"timeoutSeconds": 5, "objectSelector": selecting("strict")})),
        webhook(
            "lenient",
            json!({"timeoutSeconds": 5, "objectSelector": selecting("lenient"), "failurePolicy": "Ignore"}),
        ),
    ]));
    let to = |name, deed| submit_with(&porch.lab, json!({"do": deed, "for": name}));
    for (deed, why) in
        [("trap", "the plugin trapped"), ("fail", "one is out of order"), ("babble", "has no `allowed`")]
    {
        assert_fails(&submit(&porch.lab, deed), why);
        assert_eq!((to("lenient", deed).status, submit(&porch.lab, "pass").status), (201, 201));
    }

    let log = host.log.since_now();
    thread::scope(|scope| {
        // More than one webhook may have at once.
        let spinning: Vec<_> = (0..10).map(|_| scope.spawn(|| to("strict", "spin"))).collect();
        let ignored = scope.spawn(|| to("lenient", "spin"));
        eventually("they spin", || log.count(|line| holds(&line["text"], "saw ")) >= 9);
        assert_fails(&submit(&porch.lab, "deny"), "patient of one says no");
        spinning
            .into_iter()
            .for_each(|spinner| assert_fails(&spinner.join().unwrap(), "failed calling webhook"));
        assert_eq!(ignored.join().unwrap().status, 201);
    });
    log.wait_text("ran past the request's deadline");
    assert_eq!(submit(&porch.lab, "pass").status, 201);
    porch.wait_running("gate");

    let recording = eventually("the failed call is recorded", || {
        let mut files = fs::read_dir(recordings.path()).unwrap().map(|entry| entry.unwrap().path());
        files.find(|path| {
            path.extension().is_some_and(|extension| extension == "json")
                && fs::read_to_string(path).is_ok_and(|text| text.contains("out of order"))
        })
    });
    let replay = || {
        let mut command = pintle();
        command.arg("replay").arg(&recording).arg(fixture("gate"));
        command
    };
    assert!(replay().finish().success().contains("The same as recorded: failed: one is out of order"));
    let mut mended = porch.get("gate")["spec"]["settings"].take();
    mended["always"] = "pass".into();
    let diverged = replay().arg("--settings").arg(mended.to_string()).finish();
    assert!(diverged.status.code() == Some(1) && diverged.stdout.contains("replayed: done"), "{diverged}");
}

#[test]
fn a_malformed_or_oversized_review_is_refused_with_the_cause() {
    let porch = Porch::on(Cluster::shared());
    let _host = porch.listening().start();
    porch.install(porch.spec(&[webhook("check", json!({}))]));
    let (client, good) = (porch.client(VALIDATING), review(porch.lab.name()).to_string());
    for (body, why) in [
        (Vec::new(), "EOF"),
        (b"\xff\xfe".into(), "utf-8"),
        (good[..good.len() - 1].into(), "EOF"),
        (good.replace(r#""uid""#, r#""id""#).into(), "missing field `uid`"),
        (good.replace("CREATE", "MAKE").into(), "unknown variant `MAKE`"),
        (good.replace("k8s.io/v1", "k8s.io/v1beta1").into(), "apiVersion"),
        ("[".repeat(1 << 20).into(), "malformed"),
    ] {
        let refusal = client.post(body);
        assert!(refusal.status == 400 && refusal.body.contains(why), "{why}: {refusal:?}");
    }

    // The refusal comes before any of the body has.
    let config = &porch.entries(VALIDATING)[0]["clientConfig"];
    assert!(reply_to_head(config, 9 << 20).starts_with("HTTP/1.1 413"));
    assert!(reply_to_head(config, u64::MAX / 2).ends_with("the review is larger than the limit of 8Mi"));
    assert_eq!(client.post(good).json()["response"]["allowed"], false);
}

fn reply_to_head(config: &Value, length: u64) -> String {
    let url = url::Url::parse(config["url"].as_str().unwrap()).unwrap();
    let (mut roots, bundle) = (
        rustls::RootCertStore::empty(),
        BASE64_STANDARD.decode(config["caBundle"].as_str().unwrap()).unwrap(),
    );
    roots.add(CertificateDer::from_pem_slice(&bundle).unwrap()).unwrap();
    let tls =
        rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let tls = tls
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let connection = rustls::ClientConnection::new(Arc::new(tls), "127.0.0.1".try_into().unwrap()).unwrap();
    let socket = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    let (mut stream, mut reply) = (rustls::StreamOwned::new(connection, socket), String::new());
    write!(stream, "POST {} HTTP/1.1\r\nhost: x\r\ncontent-length: {length}\r\n\r\n", url.path()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn a_failing_webhook_on_everything_locks_no_one_out() {
    // Its own cluster, since nearly every write to it will fail.
    let cluster = Cluster::start();
    let porch = Porch::on(&cluster);
    let replica = porch
        .host()
        .arg("--leader-elect")
        .arg("--lease-duration=12s")
        .arg(format!("--webhook-listen=127.0.0.1:{}", free_port()));
    let host = replica.start();
    let everything = json!({"apiGroups": ["*"], "resources": ["*/*"], "operations": ["*"]});
    let mut all = json!({"name": "all", "rules": [everything]});
    all["rules"][0]["apiVersions"] = json!(["*"]);
    // The server fails a request on which these run out of its budget.
    let (mut costly, list) = (all.clone(), format!("{:?}", Vec::from_iter(0..100)));
    let expression = format!(
        "request.resource.?group.orValue('') != 'pintle.dev' || {list}.all(a, {list}.all(b, {list}.all(c, a + b + c >= 0)))"
    );
    costly["name"] = "costly".into();
    costly["matchConditions"] =
        ["a", "b", "c"].map(|name| json!({"name": name, "expression": expression})).into();
    let settings = json!({"always": "trap", "manifest": {"webhooks": [all, costly]}});
    porch.apply("gate", json!({"source": {"file": "gate.wasm"}, "settings": settings, "permissions": {"admission": [everything]}}));
    porch.wait_running("gate");
    porch.wait_refusal("the plugin trapped");
    let role = json!({"metadata": {"generateName": "any-"}});
    assert_fails(
        &cluster.request("POST", "/apis/rbac.authorization.k8s.io/v1/clusterroles", role),
        "the plugin trapped",
    );

    // With no host at all, only the registration itself can spare them.
    assert!(host.stop().success());
    porch.wait_refusal("failed calling webhook");
    let label = json!({"metadata": {"labels": {"touched": "yes"}}});
    cluster.patch(CRD, "plugins.pintle.dev", label.clone());
    cluster.patch(PLUGIN, &porch.name("gate"), label);
    porch.edit("gate", json!({"settings": {"mark": "two"}}));

    let host = replica.start();
    host.log.wait_message("leading");
    porch.wait_running("gate");
    porch.wait_refusal("the plugin trapped");
    porch.delete("gate");
    eventually("writes work again", || submit(&porch.lab, "pass").status == 201);
}
