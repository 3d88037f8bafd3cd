//! A plugin that runs away fails its own pass, with the cause, and nothing else.

use pintle_tests::{Kind, Value, eventually, json};

use crate::plugins::rig::*;

const LEASE: Kind = ("coordination.k8s.io/v1", "Lease");
const MI: u64 = 1 << 20;

#[test]
fn each_misdeed_fails_its_pass_with_the_cause() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.install("p", rig.spec(&[]));
    let step = |step: Value| json!({"steps": [step]});
    let at_rest = host.resident_memory();

    for (spec, cause) in [
        (step(json!({"do": "hoard"})), "more memory than its limit of 64Mi"),
        (step(json!({"do": "recurse"})), "stack overflow (call stack exhausted)"),
        (step(json!({"do": "large frame"})), "stack overflow (out of bounds memory access)"),
        (step(json!({"do": "stray"})), ": out of bounds memory access"),
        (step(json!({"do": "give up"})), "the rogue was told to give up"),
        (step(json!({"do": "create", "size": 9 * MI})), "more than 8Mi to the host at once"),
        (step(json!({"do": "log", "text": "x".repeat(1024), "size": 4096, "times": 100})), "more than 256Mi"),
        (json!({"steps": [], "padding": 9 * MI}), "more than 8Mi to the host at once"),
        (json!({"steps": [], "result": "done"}), "result is invalid"),
    ] {
        let ended = rig.pass(&host, spec);
        assert!(holds(&ended["error"], cause), "expected {cause:?}: {ended}");
        assert!(!cause.contains("stack") || holds(&ended["backtrace"], "rogue::steps::"), "{ended}");
    }

    assert_served(&rig.lab, "one");
    rig.wait_running("p");
    eventually("the memory is given back", || host.resident_memory() < at_rest + 48 * MI);
}

#[test]
fn endless_loops_in_every_slot_hold_up_neither_a_neighbour_nor_the_host() {
    let rig = Rig::new();
    let lease = rig.name("lease");
    let host = rig.host().arg("--leader-elect").arg("--lease-name").arg(&lease).start();
    let (neighbour, mut spec) = (rig.neighbour(), rig.spec(&[]));
    spec["limits"] = json!({"timeout": "1h"});
    rig.install("p", spec);
    for number in 0..20 {
        rig.lab.create(errand(&format!("e{number}"), json!({"steps": [{"do": "log"}, {"do": "spin"}]})));
    }
    eventually("all its slots spin", || host.log.count(|line| line["text"] == "noise") == 16);

    assert_served(&neighbour, "one");
    assert_eq!(host.get("/healthz").status, 200);
    rig.edit("neighbour", json!({"settings": {"mark": "two"}}));
    rig.wait_running("neighbour");
    let leases = rig.cluster.namespace("default");
    let renewed = leases.get(LEASE, &lease)["spec"]["renewTime"].take();
    leases.wait_for(LEASE, &lease, |lease| lease["spec"]["renewTime"] != renewed);
    assert_eq!(host.log.count_message("pass failed"), 0, "they were spinning all the while");

    // Taking the grant away is how an operator ends them early.
    rig.edit("p", json!({"permissions": {"rules": []}}));
    rig.delete("p");
}

#[test]
fn an_endless_loop_ends_at_the_time_limit_in_every_export() {
    let rig = Rig::new();
    let host = rig.host().start();
    let (spin, cause) = (json!([{"do": "spin"}]), "time limit of 1s");
    let mut spec = rig.spec_watching(&[rule("", "configmaps", READ)], &[watch(CONFIG_MAP, "map")]);
    (spec["limits"], spec["settings"]["map"]) = (json!({"timeout": "1s"}), spin.clone());
    rig.install("p", spec);

    rig.lab.create(object(CONFIG_MAP, "c"));
    rig.edit("p", json!({"settings": {"describe": spin}}));

    assert!(holds(&rig.pass(&host, json!({"steps": spin}))["error"], cause));
    assert!(holds(&host.log.wait_message("map failed")["error"], cause));
    rig.wait_message("p", "InvalidPlugin", cause);
}

#[test]
fn a_log_flood_is_cut_short_and_cannot_pose_as_the_host() {
    let rig = Rig::new();
    let host = rig.host().start();
    rig.install("p", rig.spec(&[]));
    let forged = "\n{\"message\":\"plugin stopped\"}\n";

    let ended =
        rig.pass(&host, json!({"steps": [{"do": "log", "text": forged, "size": 200, "times": 5000}]}));

    assert_eq!(ended["message"], "pass done");
    let lines: Vec<_> = host.log.lines().into_iter().filter(|line| line["message"] == "plugin log").collect();
    assert_eq!(lines.len(), 100);
    assert!(lines.iter().all(|line| line["text"].as_str().unwrap().len() == 4096));
    assert_eq!(host.log.count(|line| holds(&line["message"], "dropping the rest")), 1);
    assert_eq!(host.log.count_message("plugin stopped"), 0);
}
