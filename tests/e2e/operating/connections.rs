//! The host's descriptors: what clients of its endpoints can hold, and how many its watches can have.

use std::io::{Read, Write};
use std::net::TcpStream;

use pintle_tests::{DEADLINE, Host, json};

use super::stage::{Stage, run_errand};

fn send(host: &Host, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(host.url("").trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

#[test]
fn more_half_sent_requests_than_descriptors_stop_neither_health_checks_nor_saves() {
    let stage = Stage::new();
    let host = stage.host().ulimit("-n 256").start();
    stage.wait_running("errands");

    let stalled: Vec<_> = (0..300).map(|_| send(&host, "GET /healthz HTTP/1.1\r\nhost: ")).collect();

    assert_eq!(host.get("/healthz").status, 200);
    // Room was made at once, and not by the timeout, which would have closed the newest too.
    let mut newest = stalled.last().unwrap();
    newest.write_all(b"a\r\nconnection: close\r\n\r\n").unwrap();
    assert_eq!(status_line(newest), "HTTP/1.1 200");
    run_errand(&stage.lab, "unharmed");
    assert!(!host.log.text().contains("Too many open files"));
}

fn status_line(mut stream: &TcpStream) -> String {
    let mut line = [0; 12];
    stream.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line).into()
}

#[test]
fn headers_have_room_for_a_large_token_and_no_more() {
    let stage = Stage::new();
    let host = stage.host().start();
    for (size, answer) in [(16 << 10, "HTTP/1.1 200"), (33 << 10, "HTTP/1.1 431")] {
        let request = format!("GET /healthz HTTP/1.1\r\nauthorization: {}\r\n\r\n", "a".repeat(size));
        assert_eq!(status_line(&send(&host, &request)), answer);
    }
}

#[test]
fn a_plugin_can_have_more_watches_than_the_soft_limit_on_descriptors() {
    let stage = Stage::new();
    let labs: Vec<_> = (0..70).map(|_| stage.cluster.fresh_namespace()).collect();
    let names: Vec<_> = labs.iter().map(|lab| lab.name()).collect();
    stage.edit("errands", json!({"permissions": {"namespaces": names}}));

    let host = stage.host().ulimit("-S -n 64").start();

    stage.wait_running("errands");
    labs.iter().for_each(|lab| run_errand(lab, "served"));
    assert!(!host.log.text().contains("Too many open files"));
}
