//! Traces over OTLP.

use std::sync::Arc;

use http::StatusCode;
use pintle_tests::{Host, HostBuilder, eventually, json, temp_dir};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, pki_types::PrivatePkcs8KeyDer};
use tempfile::TempDir;

use super::otlp::{self, Span};
use super::receiver::Receiver;
use super::stage::{Stage, errand, run_errand};

fn exporting_to(collector: &Receiver, stage: &Stage) -> HostBuilder {
    stage.host().env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).env("OTEL_BSP_SCHEDULE_DELAY", "100")
}

fn spans(collector: &Receiver) -> Vec<Span> {
    collector.posts().iter().flat_map(|post| otlp::spans(&post.body)).collect()
}

#[track_caller]
fn first_pass(collector: &Receiver, key: &str) -> Span {
    eventually(&format!("a span for {key}"), || {
        spans(collector).into_iter().find(|span| span.name == "pass" && span.attributes["key"] == key)
    })
}

#[test]
fn a_pass_is_a_span_that_says_what_woke_it_with_a_child_for_each_call() {
    let (stage, collector, outside) = (Stage::new(), Receiver::start(), Receiver::start());
    stage.allow_calls_to(&outside.url);
    let host = exporting_to(&collector, &stage).env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=lab");
    // Traces do not depend on the log's level.
    let _host = host.env("PINTLE_LOG", "info").start();
    let revision = stage.wait_running("errands")["status"]["active"]["revision"].take();

    stage.lab.create(errand("traced", json!({"do": "call", "url": format!("{}/private-path", outside.url)})));
    stage.lab.create(errand("failing", json!({"do": "fail"})));

    let key = stage.lab.key("traced");
    let pass = first_pass(&collector, &key);
    assert_eq!(pass.attributes["service.name"], "pintle");
    assert_eq!(pass.attributes["plugin"], stage.name("errands"));
    assert_eq!(pass.attributes["revision"], revision);
    assert_eq!(pass.attributes["woken_by"], format!("ConfigMap {key} created"));
    assert!(pass.parent.is_empty() && pass.status_message.is_empty(), "{pass:?}");
    let calls: Vec<_> = spans(&collector).into_iter().filter(|span| span.parent == pass.id).collect();
    let names: Vec<_> = calls.iter().map(|call| call.name.as_str()).collect();
    assert_eq!(names, ["cluster.get ConfigMap", "http.send", "cluster.save ConfigMap"]);
    assert!(calls.iter().all(|call| call.trace == pass.trace));

    let failed = first_pass(&collector, &stage.lab.key("failing"));
    assert!(failed.status_message.contains("told to fail") && failed.trace != pass.trace, "{failed:?}");
    for post in collector.posts() {
        assert_eq!((post.path.as_str(), post.headers["x-tenant"].as_bytes()), ("/v1/traces", &b"lab"[..]));
        assert!(!String::from_utf8_lossy(&post.body).contains("private-path"));
    }
}

#[test]
fn the_last_spans_are_sent_at_a_stop_unless_traces_are_turned_off() {
    let stage = Stage::new();
    let settings = [
        ("OTEL_SERVICE_NAME", "metal", true),
        ("OTEL_TRACES_SAMPLER", "always_off", false),
        ("OTEL_TRACES_SAMPLER", "ParentBased_Always_Off", false),
        ("OTEL_SDK_DISABLED", "true", false),
        ("OTEL_TRACES_EXPORTER", "NONE", false),
    ];
    for (number, (variable, value, is_traced)) in settings.into_iter().enumerate() {
        let collector = Receiver::start();
        let host = exporting_to(&collector, &stage)
            .env("OTEL_BSP_SCHEDULE_DELAY", "3600000")
            .env(variable, value)
            .start();
        run_errand(&stage.lab, &format!("errand-{number}"));

        assert!(host.stop().success());

        let spans = spans(&collector);
        assert_eq!(!spans.is_empty(), is_traced, "{variable}={value}");
        assert!(spans.iter().all(|span| span.attributes["service.name"] == "metal"));
    }
}

#[test]
fn a_collector_that_refuses_or_hangs_is_reported_and_holds_up_no_pass() {
    let (stage, collector) = (Stage::new(), Receiver::start());
    collector.answer(StatusCode::UNAUTHORIZED, "");
    let host = exporting_to(&collector, &stage).start();
    run_errand(&stage.lab, "refused");
    assert_eq!(
        host.log.wait_message("cannot export traces")["error"],
        "the collector answered 401 Unauthorized"
    );

    collector.hold();
    for name in ["held", "behind-it"] {
        run_errand(&stage.lab, name);
    }
    collector.answer(StatusCode::OK, "");

    host.log.wait_message("exporting traces again");
    assert_eq!(host.log.count_message("cannot export traces"), 1);
}

/// A collector that wants a client certificate, and a folder with ca.pem, client.pem and client.key.
fn mutual_tls_collector() -> (Receiver, TempDir) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Collector CA");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let [(server, server_key), (client, client_key)] = ["127.0.0.1", "pintle"].map(|name| {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap(), key)
    });
    let dir = temp_dir();
    for (name, pem) in [
        ("ca.pem", authority.pem()),
        ("client.pem", client.pem()),
        ("client.key", client_key.serialize_pem()),
    ] {
        std::fs::write(dir.path().join(name), pem).unwrap();
    }
    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(
            vec![server.der().clone()],
            PrivatePkcs8KeyDer::from(server_key.serialize_der()).into(),
        );
    (Receiver::start_with(Some(Arc::new(config.unwrap()).into())), dir)
}

#[test]
fn an_https_collector_is_trusted_by_its_named_ca_or_the_systems_roots_and_not_otherwise() {
    let (stage, (collector, dir), (_, other)) =
        (Stage::new(), mutual_tls_collector(), mutual_tls_collector());
    let client = exporting_to(&collector, &stage)
        .env("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", dir.path().join("client.pem"))
        .env("OTEL_EXPORTER_OTLP_CLIENT_KEY", dir.path().join("client.key"))
        .env("SSL_CERT_FILE", other.path().join("ca.pem"));

    let doubter = client.start();
    run_errand(&stage.lab, "doubted");
    let warning = doubter.log.wait_message("cannot export traces");
    assert!(warning["error"].as_str().is_some_and(|error| error.contains("certificate")), "{warning}");
    assert!(collector.posts().is_empty());
    drop(doubter);

    for (name, variable) in [("named", "OTEL_EXPORTER_OTLP_CERTIFICATE"), ("system", "SSL_CERT_FILE")] {
        let _host = client.clone().env(variable, dir.path().join("ca.pem")).start();
        run_errand(&stage.lab, name);
        first_pass(&collector, &stage.lab.key(name));
    }
}

fn warnings(host: &Host) -> String {
    let lines = host.log.lines().into_iter().filter(|line| line["level"] == "WARN");
    lines.map(|line| format!("{}\n", line["error"])).collect()
}

#[test]
fn a_value_that_is_not_understood_is_warned_about_by_name_and_ignored() {
    let (stage, collector) = (Stage::new(), Receiver::start());
    let unusable = [
        ("OTEL_SDK_DISABLED", "perhaps"),
        ("OTEL_TRACES_EXPORTER", "zipkin"),
        ("OTEL_TRACES_SAMPLER", "xray"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", "gzip"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "10s"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "a=b,private"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "99999999999999"),
        ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "0"),
    ];
    let host = exporting_to(&collector, &stage).env("OTEL_EXPORTER_OTLP_COMPRESSION", "None");
    let host = unusable.iter().fold(host, |host, (variable, value)| host.env(variable, value)).start();

    run_errand(&stage.lab, "traced");

    first_pass(&collector, &stage.lab.key("traced"));
    let warnings = warnings(&host);
    for (variable, _) in unusable {
        assert_eq!(warnings.matches(variable).count(), 1, "{variable} in {warnings}");
    }
    assert!(!warnings.contains("private") && !warnings.contains("OTLP_COMPRESSION"), "{warnings}");
}

#[test]
fn an_unusable_endpoint_or_key_turns_traces_off_and_stops_nothing_else() {
    let (stage, collector) = (Stage::new(), Receiver::start());
    let unusable = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.url.trim_start_matches("http://")),
        ("OTEL_EXPORTER_OTLP_CLIENT_KEY", "no-such-file"),
    ];
    for (number, (variable, value)) in unusable.into_iter().enumerate() {
        let host = exporting_to(&collector, &stage).env(variable, value).start();
        run_errand(&stage.lab, &format!("errand-{number}"));
        assert!(host.stop().success());

        let warnings = warnings(&host);
        assert!(warnings.contains("no traces are sent") && warnings.contains(variable), "{warnings}");
        assert!(collector.posts().is_empty());
    }
}
