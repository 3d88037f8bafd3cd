//! The plugin at its everyday work.

use pintle_tests::sidero::wait_ready;

use crate::narrator::{chapter, kubectl, observed, say};
use crate::stage::Stage;

pub fn play(Stage { cluster, .. }: &Stage) {
    chapter("Bindings are restored and turn ready");
    say("Two MetalMachines each name a Server, but the ServerBindings that should record this are missing.");
    kubectl(cluster, "apply -f plugins/server-binding/samples");
    let first = wait_ready(cluster, "rack1-a", true);
    wait_ready(cluster, "rack1-b", true);
    kubectl(cluster, "get serverbindings");
    observed("the plugin created both bindings and marked them ready");

    say("Someone deletes one by mistake.");
    kubectl(cluster, "delete serverbinding rack1-a --wait=false");
    let second = wait_ready(cluster, "rack1-a", true);
    assert_ne!(second["metadata"]["uid"], first["metadata"]["uid"], "the binding was never deleted");
    kubectl(cluster, "get serverbindings");
    observed("rack1-a is back, as a new object, and ready again");
}
