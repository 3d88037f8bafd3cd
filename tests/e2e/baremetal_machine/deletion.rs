//! Deprovisioning and freeing a host.

use pintle_tests::{Proxy, Reply};

use super::*;

impl Lab {
    /// Deletes `bm` when it is ready, and returns when its host has been told to deprovision.
    fn delete_when_ready(&self, before_deletion: impl FnOnce(&Host)) -> Host {
        let host = self.start();
        self.provision();
        wait_prompt_finish(&host.log, &self.key("bm"));
        before_deletion(&host);
        let log = host.log.since_now();
        self.delete(BARE_METAL_MACHINE, "bm");
        wait_requeue(&log, &self.key("bm"));
        self.assert_held();
        host
    }

    /// Deletes `bm` while no host runs, with its finalizer and Secret in place.
    fn delete_unobserved(&self) {
        self.create(secret("bm-user-data", "userData", "hello"));
        self.patch(BARE_METAL_MACHINE, "bm", json!({"metadata": {"finalizers": [FINALIZER]}}));
        self.delete(BARE_METAL_MACHINE, "bm");
    }

    fn set_state(&self, state: &str) {
        self.patch_status(BARE_METAL_HOST, "h1", json!({"provisioning": {"state": state}}));
    }

    #[track_caller]
    fn assert_held(&self) {
        assert_eq!(assignment(&self.h1()), json!({"online": false, "consumerRef": self.consumer("bm")}));
        assert_eq!(self.bm()["metadata"]["finalizers"], json!([FINALIZER]));
        assert_eq!(names(&self.list(SECRET)), ["bm-user-data"]);
    }

    #[track_caller]
    fn assert_held_in_state(&self, host: &Host, state: &str) {
        let (log, cause) = (host.log.since_now(), format!("BareMetalHost {} changed", self.key("h1")));
        self.set_state(state);
        log.wait("a pass that waits", |line| line["woken_by"] == cause && line["requeue_after_ms"] == 30_000);
        self.assert_held();
    }

    #[track_caller]
    fn wait_released(&self) {
        self.wait_gone(BARE_METAL_MACHINE, "bm");
        assert_eq!(assignment(&self.h1()), json!({"online": false}));
        assert_eq!(self.list(SECRET), Vec::<Value>::new());
    }
}

#[test]
fn scenario_16_deletion_first_only_has_the_host_deprovisioned() {
    let lab = Lab::new();
    let host = lab.delete_when_ready(|_| {});

    assert_eq!(host.log.count(|line| line["requeue_after_ms"] == 0), 1);
    assert_eq!(host.log.count_message("pass failed"), 0);
}

#[test]
fn scenario_17_the_host_is_freed_once_it_is_ready_or_available() {
    for state in ["ready", "available"] {
        let lab = Lab::new();
        let host = lab.delete_when_ready(|_| {});
        lab.assert_held_in_state(&host, "deprovisioning");

        lab.set_state(state);
        lab.wait_released();
    }
}

#[test]
fn scenario_18_an_externally_provisioned_host_is_held_until_it_is_off() {
    let lab = Lab::new();
    let host = lab.delete_when_ready(|_| {
        // The new address shows when the state has reached the cache.
        let (state, nics) = (json!({"state": "externally provisioned"}), json!([{"ip": "10.7.0.5"}]));
        lab.patch_status(BARE_METAL_HOST, "h1", json!({"provisioning": state, "hardware": {"nics": nics}}));
        lab.wait_for(BARE_METAL_MACHINE, "bm", |bm| bm["status"]["addresses"][0]["address"] == "10.7.0.5");
    });
    assert_eq!(lab.h1()["status"]["poweredOn"], true);

    lab.patch_status(BARE_METAL_HOST, "h1", json!({"poweredOn": false}));
    lab.wait_released();
    assert_eq!(host.log.count_message("pass failed"), 0);
}

#[test]
fn scenario_19_a_foreign_or_missing_host_is_left_alone() {
    for annotated in ["h1", "missing"] {
        let lab = Lab::new();
        let spec = json!({"consumerRef": lab.consumer("other"), "online": true, "image": image()});
        let before = lab.patch(BARE_METAL_HOST, "h1", json!({"spec": spec}));
        lab.annotate(&lab.key(annotated));
        lab.create(secret("users-own", "userData", "hello"));
        lab.patch(BARE_METAL_MACHINE, "bm", json!({"spec": {"userData": {"name": "users-own"}}}));
        lab.delete_unobserved();
        let _host = lab.start();

        lab.wait_gone(BARE_METAL_MACHINE, "bm");
        assert_eq!(lab.h1(), before);
        assert_eq!(names(&lab.list(SECRET)), ["users-own"]);
    }
}

#[test]
fn scenario_20_deletion_needs_neither_the_machine_nor_the_cluster() {
    let lab = Lab::new();
    let host = lab.delete_when_ready(|host| {
        let log = host.log.since_now();
        lab.delete(MACHINE, "ma");
        log.wait_failed_pass(&lab.key("bm"));
        lab.delete(CLUSTER, "c1");
    });
    lab.assert_held_in_state(&host, "deprovisioning");

    lab.set_state("ready");
    lab.wait_released();
}

#[test]
fn a_host_that_is_ours_without_the_annotation_is_freed_too() {
    let lab = Lab::new();
    lab.patch(BARE_METAL_HOST, "h1", json!({"spec": {"consumerRef": lab.consumer("bm"), "online": true}}));
    lab.delete_unobserved();
    let _host = lab.start();

    lab.wait_released();
}

#[test]
fn a_failed_clean_up_is_a_delete_error_and_is_retried() {
    let (lab, proxy) = (Lab::new(), Proxy::start(Cluster::shared()));
    lab.delete_unobserved();
    let refusal = proxy.on(|request| request.is("delete", "secrets")).answer(Reply::error(500));
    let _host = lab.controller().proxy(&proxy).start();
    lab.wait_error("DeleteError", "");

    refusal.release();
    lab.wait_released();
}
