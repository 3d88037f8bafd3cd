//! Changes to a running operator, under `kubectl apply` without a pause.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{fs, thread};

use pintle_tests::installation::{Installation, PLUGIN, condition};
use pintle_tests::{Api, Cluster, DEADLINE, Finish, Host, WebhookClient, eventually, example, json};

use super::example::{POOL, POOL_V2, apply, pool, scaffold, wait_running};
use super::porch::VALIDATING;
use super::service::Service;

/// Ends the load also when the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn a_swap_a_canary_a_rotation_and_a_graceful_stop_fail_no_request() {
    let (cluster, service) = (Cluster::start(), Service::start());
    let (installation, lab) = (Installation::on(&cluster), cluster.fresh_namespace());
    installation.add_file(example("pools"));

    let replica = Host::on(&cluster).arg("--allow-unsigned").arg("--plugin-dir").arg(installation.dir());
    let leader = service.add(replica.clone());
    apply(&cluster, &scaffold(&["--webhook-url", &service.url])).success();
    wait_running(&cluster);
    let standby = service.add(replica);

    let (stopped, applied, requests) = (AtomicBool::new(false), AtomicUsize::new(0), AtomicUsize::new(0));
    thread::scope(|scope| {
        let _stop = Stop(&stopped);
        let kubectl = scope.spawn(|| {
            let mut command = cluster.kubectl();
            command.args(["apply", "-f", "-"]);
            while !stopped.load(SeqCst) {
                let time = format!("03:{:02}", applied.load(SeqCst) % 60);
                let spec = json!({"maintenance": {"day": "tue", "time": time}});
                command.finish_with(&pool(POOL_V2, lab.name(), "web", spec), DEADLINE).success();
                applied.fetch_add(1, SeqCst);
            }
        });
        // Starting kubectl takes longer than a gap might last.
        let client = scope.spawn(|| {
            while !stopped.load(SeqCst) {
                probe(&lab);
                requests.fetch_add(1, SeqCst);
            }
        });
        let go_on = |after: &str| {
            let wanted = (applied.load(SeqCst) + 2, requests.load(SeqCst) + 5);
            eventually(after, || {
                assert!(!kubectl.is_finished() && !client.is_finished(), "a request failed: {after}");
                applied.load(SeqCst) >= wanted.0 && requests.load(SeqCst) >= wanted.1
            });
        };
        go_on("the start");

        let first = wait_running(&cluster)["status"]["active"]["revision"].take();
        installation.write_file(
            "next.wasm",
            [fs::read(example("pools")).unwrap(), b"\x00\x05\x04next".to_vec()].concat(),
        );
        cluster.patch(
            PLUGIN,
            "pools",
            json!({"spec": {"source": {"file": "next.wasm"}, "reuseInstances": true}}),
        );
        assert_ne!(wait_running(&cluster)["status"]["webhooks"]["revision"], first);
        go_on("a swap");

        let steps = |hold| json!({"steps": [{"percent": 50, "hold": hold}]});
        cluster.patch(
            PLUGIN,
            "pools",
            json!({"spec": {"settings": {"canary": true}, "rollout": steps("1h")}}),
        );
        cluster.wait_for(PLUGIN, "pools", |plugin| {
            plugin["status"]["candidate"]["step"] == 1 && condition(plugin, "Ready")["reason"] == "RollingOut"
        });
        go_on("a canary's step");
        cluster.patch(PLUGIN, "pools", json!({"spec": {"rollout": steps("0s")}}));
        wait_running(&cluster);
        go_on("a canary");

        cluster.namespace("default").patch(("v1", "Secret"), "pintle-webhook", json!({"data": null}));
        for replica in [&leader, &standby] {
            replica.log.wait_message("webhook certificate rotated");
        }
        // The server's connections may be from before. Two new ones reach both replicas.
        let config = cluster.get(VALIDATING, "pintle-pools")["webhooks"][0]["clientConfig"].take();
        (0..2).for_each(|_| assert_eq!(WebhookClient::new(&config).health().status, 200));
        go_on("a rotation");

        assert!(leader.stop().success());
        standby.log.wait_message("leading");
        go_on("a graceful stop");
    });
    assert!([leader, standby].iter().all(|replica| replica.log.count_message("webhook failed") == 0));
}

/// Needs a conversion, the defaults and a refusal.
fn probe(lab: &Api) {
    let path = |kind: (&str, &str)| format!("/apis/{}/namespaces/{}/pools?dryRun=All", kind.0, lab.name());
    let create = |kind, spec| {
        lab.request(
            "POST",
            &path(kind),
            pool(kind, lab.name(), "probe", spec).parse::<pintle_tests::Value>().unwrap(),
        )
    };
    assert_eq!(create(POOL_V2, json!({})).json()["spec"]["maintenance"]["day"], "sun");
    super::porch::assert_fails(&create(POOL, json!({"maintenance": "never"})), "is not a day and a time");
    thread::sleep(std::time::Duration::from_millis(20));
}
