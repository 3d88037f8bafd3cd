//! What the Site plugin does, in whichever language it is written.

use std::path::Path;

use pintle_tests::{Api, Cluster, Finish, Host, Kind, Log, Value, json, pintle, temp_dir};

use super::desk::BUILD_TIME;

const SITE: Kind = ("example.com/v1", "Site");
const CONFIG_MAP: Kind = ("v1", "ConfigMap");

/// Takes a Site through changes, failure and recovery, and returns the host's log.
pub fn assert_keeps_sites(component: &Path) -> Log {
    // A large component can take longer to compile than a host is given to start.
    pintle().arg("inspect").arg(component).finish_with("", BUILD_TIME).success();
    let cluster = Cluster::shared();
    cluster.install_crds("examples/python/crds");
    let lab = cluster.fresh_namespace();
    let recordings = temp_dir();
    let host = Host::on(cluster).namespace(lab.name()).file(component);
    let host = host.arg("--record-all").arg("--record").arg(recordings.path()).start();

    let site = lab.apply_yaml("host/template/project/samples").remove(0);
    let first = wait_ready(&lab, "True", 1);
    assert_eq!(first["reason"], "Published");
    let page = lab.get(CONFIG_MAP, "hello-page");
    assert_eq!(page["data"], json!({"title": "Hello, world"}));
    let owner = json!({"apiVersion": SITE.0, "kind": SITE.1, "name": "hello", "uid": site["metadata"]["uid"], "controller": true});
    assert_eq!(page["metadata"]["ownerReferences"], json!([owner]));

    // That pass read the clock, and its language's runtime may have drawn random numbers.
    let recorded = host.log.wait_message("pass recorded");
    let replayed = pintle().arg("replay").arg(recorded["file"].as_str().unwrap()).finish().success();
    assert!(replayed.contains("Site") && replayed.contains("The same as recorded: done"), "{replayed}");

    // A change of spec reaches the page. Another writer's condition stays, and so does the transition time.
    let (foreign, long_ago) = (json!({"type": "Audited", "status": "True"}), "2020-01-01T00:00:00Z");
    let mut backdated = first;
    backdated["lastTransitionTime"] = long_ago.into();
    lab.patch_status(SITE, "hello", json!({"conditions": [foreign, backdated]}));
    // Large enough that a runtime with a garbage collector would want to run it.
    let title = "\"Grüße\" <&> 🌍\n".repeat(30_000);
    lab.patch(SITE, "hello", json!({"spec": {"title": title}}));
    assert_eq!(wait_ready(&lab, "True", 2)["lastTransitionTime"], long_ago);
    assert!(lab.get(CONFIG_MAP, "hello-page")["data"]["title"] == title, "the title was garbled");
    assert_eq!(lab.get(SITE, "hello")["status"]["conditions"][0], foreign);
    assert_eq!(host.log.count_message("pass failed"), 0, "{}", host.log.tail(40));

    // The server's refusal fails the pass, and is saved in the condition all the same.
    lab.patch(CONFIG_MAP, "hello-page", json!({"immutable": true}));
    lab.patch(SITE, "hello", json!({"spec": {"title": "Refused"}}));
    let refused = wait_ready(&lab, "False", 3);
    assert_eq!(refused["reason"], "PublishFailed");
    assert_ne!(refused["lastTransitionTime"], long_ago);
    assert!(refused["message"].to_string().contains("immutable"), "{refused}");
    assert!(host.log.wait_failed_pass(&lab.key("hello"))["error"].to_string().contains("immutable"));

    lab.delete(CONFIG_MAP, "hello-page");
    wait_ready(&lab, "True", 3);
    // With no retry pending, only the watch on owned ConfigMaps can bring the page back.
    lab.delete(CONFIG_MAP, "hello-page");
    lab.wait_for(CONFIG_MAP, "hello-page", |page| page["data"]["title"] == "Refused");

    // A key with no Site is no failure.
    let mut stray = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "stray"}});
    stray["metadata"]["ownerReferences"] =
        json!([{"apiVersion": SITE.0, "kind": SITE.1, "name": "gone", "uid": "1"}]);
    lab.create(stray);
    assert_eq!(host.log.wait_pass(&lab.key("gone"))["writes"], 0);
    host.log.clone()
}

#[track_caller]
fn wait_ready(lab: &Api, status: &str, generation: u64) -> Value {
    let ready = |site: &Value| {
        let conditions = site["status"]["conditions"].as_array()?;
        conditions.iter().find(|condition| condition["type"] == "Ready").cloned()
    };
    let is_wanted = |ready: Value| ready["status"] == status && ready["observedGeneration"] == generation;
    ready(&lab.wait_for(SITE, "hello", |site| ready(site).is_some_and(is_wanted))).unwrap()
}
