//! New logic in a running host.

use pintle_tests::sidero::wait_ready;
use pintle_tests::{Request, fixture};

use crate::narrator::{chapter, command, kubectl, observed, say};
use crate::stage::Stage;

pub fn play(Stage { cluster, host, proxy, plugin_file }: &Stage) {
    chapter("The logic is swapped while the host runs");
    say("Version 2 is stricter: a binding is ready only while its Server is accepted, and rack1-b is not.");
    kubectl(cluster, "get servers");

    proxy.forget_requests();
    let log = host.log.since_now();
    command("mv server-binding-v2.wasm server-binding.wasm");
    plugin_file.replace_with(fixture("server-binding-v2"));
    log.wait_message("plugin started");
    wait_ready(cluster, "rack1-b", false);
    wait_ready(cluster, "rack1-a", true);
    kubectl(cluster, "get serverbindings");
    observed("version 2 revisited the bindings, and rack1-b is no longer ready");

    kubectl(cluster, r#"patch server rack1-b --type=merge -p {"spec":{"accepted":true}}"#);
    wait_ready(cluster, "rack1-b", true);
    kubectl(cluster, "get serverbindings");

    assert!(host.is_running(), "the host exited during the swap");
    assert_eq!(proxy.count(Request::is_list), 0, "the swap made the host list again");
    observed(&format!("the host is still process {}, and it kept its caches: 0 list requests", host.id()));
}
