//! Refusals that pass, and so must not end the host or condemn a plugin.

use pintle_tests::{Proxy, Reply};

use super::rig::*;

#[test]
fn a_host_waits_out_a_server_that_will_not_yet_list_the_plugins() {
    let rig = Rig::new();
    let proxy = Proxy::start(rig.cluster);
    let _throttled = proxy.on(|request| request.is("list", "plugins")).once().answer(Reply::error(429));
    let _starting =
        proxy.on(|request| request.path == "/apis/pintle.dev/v1alpha1").once().answer(Reply::error(503));
    rig.apply("p", rig.spec(&[]));

    let host = rig.host().proxy(&proxy).start();

    host.log.wait_message("plugin started");
    assert_served(&rig.lab, "one");
}

#[test]
fn a_standby_outlasts_a_refusal_and_takes_over_later() {
    let rig = Rig::new();
    let (proxy, replica) =
        (Proxy::start(rig.cluster), rig.host().arg("--leader-elect").arg("--lease-duration=12s"));
    let leader = replica.start();
    rig.install("p", rig.spec(&[]));
    let standby = replica.proxy(&proxy).start();
    let is_read = |request: &pintle_tests::Request| request.is("get", "leases");
    proxy.wait_request("it has read the Lease", |request| is_read(request) && request.status() == Some(200));

    proxy.on(is_read).once().answer(Reply::error(403)).wait_hit();
    standby.log.wait_message("cannot contend for the Lease");

    assert!(leader.stop().success());
    standby.log.wait_message("leading");
    assert_served(&rig.lab, "one");
}

#[test]
#[cfg(target_os = "linux")]
fn a_compiler_that_could_not_be_started_is_tried_again_soon() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let (rig, cache) = (Rig::new(), pintle_tests::temp_dir());
    let host = rig.host().cache_dir(cache.path().join("cache")).start();
    pintle_tests::eventually("the host is ready", || host.get("/readyz").status == 200);
    // Enough to read the file and write status, but not for the compiler's three pipes.
    let is_free =
        |number: &u64| std::fs::symlink_metadata(format!("/proc/{}/fd/{number}", host.id())).is_err();
    let tight = Rlimit { current: (0..).filter(is_free).nth(4), ..getrlimit(Resource::Nofile) };
    let pid = Pid::from_raw(host.id() as i32);
    let usual = prlimit(pid, Resource::Nofile, tight).unwrap();

    rig.apply("p", rig.spec(&[]));
    assert_eq!(host.log.wait_text("the compiler process")["reason"], "Degraded");

    prlimit(pid, Resource::Nofile, usual).unwrap();
    rig.wait_running("p");
}
