//! `pintle run` with files: swapping, stopping, and bad input.

use pintle_tests::sidero::{self, SERVER, SERVER_BINDING, server, server_binding, wait_ready};
use pintle_tests::{
    Cluster, Finish, Host, Kubeconfig, Proxy, Request, Swappable, eventually, fixture, free_port, json,
    pintle, plugin, temp_dir,
};

/// A host behind a proxy that runs a copy of `server-binding` and has made the binding `s1` ready.
fn settled_host(cluster: &Cluster) -> (Swappable, Proxy, Host) {
    cluster.create(server("s1"));
    cluster.create(server_binding("s1", "m1"));
    let (file, proxy) = (Swappable::copy_of(plugin("server-binding")), Proxy::start(cluster));
    let host = Host::on(cluster).proxy(&proxy).file(file.path()).start();
    wait_ready(cluster, "s1", true);
    eventually("all three kinds are watched", || proxy.open_watches(|_| true).len() == 3);
    (file, proxy, host)
}

#[test]
fn a_changed_file_is_swapped_in_without_a_relist() {
    let cluster = sidero::lease();
    let (file, proxy, host) = settled_host(&cluster);
    let first = host.log.wait_message("plugin started");

    proxy.forget_requests();
    let log = host.log.since_now();
    file.replace_with(fixture("server-binding-v2"));

    let second = log.wait_message("plugin started");
    assert_eq!(second["plugin"], "server-binding");
    assert_ne!(second["revision"], first["revision"]);
    // The second version also wants the Server accepted, and revisits the binding unprompted.
    wait_ready(&cluster, "s1", false);
    cluster.patch(SERVER, "s1", json!({"spec": {"accepted": true}}));
    wait_ready(&cluster, "s1", true);

    let lists = proxy.requests(Request::is_list);
    assert!(lists.is_empty(), "{lists:#?}");
    assert_eq!(proxy.open_watches(|_| true).len(), 3);
}

#[test]
fn a_broken_file_leaves_the_old_version_running_and_says_why() {
    let cluster = sidero::lease();
    let (file, _proxy, host) = settled_host(&cluster);

    file.write("this is not WebAssembly");

    let refusal = host.log.wait_message("plugin not started");
    assert_eq!(refusal["plugin"], "server-binding");
    assert_eq!(refusal["reason"], "InvalidPlugin");
    assert!(refusal["error"].as_str().is_some_and(|error| error.contains("WebAssembly")), "{refusal}");

    cluster.create(server("s2"));
    cluster.create(server_binding("s2", "m2"));
    wait_ready(&cluster, "s2", true);
    assert_eq!(host.log.wait_pass("s2")["revision"], host.log.wait_message("plugin started")["revision"]);

    // A good file is still picked up afterwards.
    file.replace_with(fixture("server-binding-v2"));
    wait_ready(&cluster, "s1", false);
}

#[test]
fn sigterm_lets_a_pass_that_is_under_way_finish() {
    let cluster = sidero::lease();
    let (_file, proxy, host) = settled_host(&cluster);
    let write = proxy.on(|request| request.is("patch", "serverbindings/status")).once().hold_request();
    cluster.create(server("s2"));
    cluster.create(server_binding("s2", "m2"));
    write.wait_hit();

    let log = host.log.since_now();
    host.sigterm();
    log.wait_text("draining");
    assert!(host.is_running(), "the host must wait for the pass");
    write.release();

    assert_eq!(host.wait_exit().code(), Some(0));
    assert_eq!(
        log.count(|line| line["message"] == "pass done" && line["key"] == "s2" && line["writes"] == 1),
        1
    );
    assert_eq!(cluster.get(SERVER_BINDING, "s2")["status"]["ready"], true);
}

#[test]
fn no_kubeconfig_is_reported_with_the_remedy() {
    let mut command = pintle();
    command.arg("run").arg(plugin("server-binding")).args(["--listen", "127.0.0.1:0"]);

    command.finish().failure(&["--kubeconfig"]);
}

#[test]
fn an_unreachable_server_is_reported_by_address() {
    let cluster = Cluster::shared();
    let address = format!("127.0.0.1:{}", free_port());
    let nowhere = Kubeconfig { server: format!("https://{address}"), ..cluster.kubeconfig() };
    let host = Host::on(cluster).kubeconfig(nowhere).file(plugin("server-binding"));

    host.command().finish().failure(&[&address, "refused"]);
}

#[test]
fn a_missing_file_is_reported_by_name() {
    let dir = temp_dir();
    let host = Host::on(Cluster::shared()).file(dir.path().join("absent.wasm"));

    host.command().finish().failure(&["absent.wasm", "no such file"]);
}

#[test]
fn a_file_that_is_not_a_pintle_component_is_reported_as_what_it_is() {
    for (contents, cause) in [
        (b"plain text".to_vec(), "WebAssembly"),
        (wat::parse_str("(module)").unwrap(), "module"),
        (wat::parse_str("(component)").unwrap(), "pintle:controller"),
    ] {
        let file = Swappable::new("stranger.wasm", contents);
        let host = Host::on(Cluster::shared()).file(file.path());

        host.command().finish().failure(&["stranger", cause]);
    }
}
