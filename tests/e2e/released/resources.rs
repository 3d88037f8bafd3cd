//! The Plugins and TrustPolicies that a release's host left behind, with its disk cache.
//!
//! Their registry is down, so all that runs here has come from that cache.

use pintle_tests::installation::{Installation, PLUGIN, condition};
use pintle_tests::{Api, Host, HostBuilder, Kind, Value, json};

use super::release::Release;
use super::witness::{probe, wait_status};
use crate::capabilities::listener::{Answer, Listener};

pub const SECRET: Kind = ("v1", "Secret");

/// Stored references need a fixed address. Nothing can listen on this one, so a proxy stands in for it.
pub const REGISTRY: &str = "127.0.0.1:0";

fn stored(release: &Release, file: &str) -> Vec<Value> {
    serde_json::from_value(release.json(&format!("stored/{file}.json"))).unwrap()
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// Stores the object through today's CRD, and asserts that nothing of it was pruned.
fn restore(release: &Release, api: &Api, object: &Value) {
    let kind = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
    // Status refers to the generation, which only edits of the spec can raise.
    let last = object["metadata"]["generation"].as_u64().unwrap_or(1);
    let at_generation = |generation: u64| {
        let mut edition = object.clone();
        if generation < last {
            edition["spec"]["settings"] = json!({"generation": generation});
        }
        edition["metadata"].as_object_mut().unwrap().remove("generation");
        edition
    };
    for generation in 1..=last {
        api.apply(at_generation(generation));
    }
    if !object["status"].is_null() {
        api.patch_status(kind, name(object), object["status"].clone());
    }
    release.assert_kept(name(object), object, &api.get(kind, name(object)));
}

/// Makes the namespaces and the ServiceAccount that the Plugins name, and describes a host for them, which
/// reaches [`REGISTRY`] through `proxy`.
pub fn prepare(release: &Release, proxy: &str) -> HostBuilder {
    let cluster = release.cluster();
    Installation::on(cluster);
    cluster.namespace(&release.scoped("rollback"));
    let (lab, metadata) = (cluster.namespace(&release.scoped("canary")), json!({"name": "witness"}));
    let rbac = "rbac.authorization.k8s.io/v1";
    let rules = release.json("witness/controller.json")["permissions"]["rules"].take();
    lab.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    lab.apply(json!({"apiVersion": rbac, "kind": "Role", "metadata": metadata, "rules": rules}));
    lab.apply(json!({
        "apiVersion": rbac,
        "kind": "RoleBinding",
        "metadata": metadata,
        "roleRef": {"kind": "Role", "name": "witness"},
        "subjects": [{"kind": "ServiceAccount", "name": "witness"}],
    }));
    cluster.wait_for_rbac();
    let host =
        Host::on(cluster).arg("--selector").arg(format!("release={}", release.name)).env("HTTP_PROXY", proxy);
    host.arg("--insecure-registry").arg(REGISTRY).arg("--plugin-dir").arg(release.path("witness"))
}

/// What a host must arrive at again. Messages may be reworded, and a canary's figures go on counting.
fn essentials(plugin: &Value) -> Value {
    let mut status = plugin["status"].clone();
    status["conditions"] = condition(plugin, "Ready")["reason"].clone();
    if let Some(candidate) = status.get_mut("candidate").and_then(Value::as_object_mut) {
        candidate.retain(|field, _| !["figures", "activeFigures"].contains(&field.as_str()));
    }
    status
}

#[test]
fn todays_host_takes_over_a_canary_a_rollback_and_a_suspension_with_no_registry() {
    for release in Release::all() {
        let outage = Listener::start(None, |_, _| Answer::new(503, &[], ""));
        let (builder, cluster, cache) =
            (prepare(&release, &outage.origin), release.cluster(), release.cache());
        let (lab, mut plugins) = (cluster.namespace(&release.scoped("canary")), stored(&release, "plugins"));
        // Time without a host counts towards a step's hold, so that would be over by now.
        plugins[0]["status"]["candidate"]["stepStartedAt"] = jiff::Timestamp::now().to_string().into();
        for object in
            stored(&release, "trustpolicies").iter().chain(&plugins).chain(&stored(&release, "guarded"))
        {
            restore(&release, &lab, object);
        }
        // Otherwise a status that today's host had never written would pass.
        for plugin in &plugins {
            cluster.patch_status(PLUGIN, name(plugin), json!({"observedGeneration": 0}));
        }
        let probes = stored(&release, "probes");
        for released in &probes {
            lab.create(probe(name(released), released["spec"].clone()));
        }

        let _host = builder.cache_dir(cache.path()).start();

        for released in &probes {
            release.assert_kept(name(released), &released["status"], &wait_status(&lab, name(released)));
        }
        for released in &plugins {
            let (generation, reason) =
                (&released["metadata"]["generation"], &condition(released, "Ready")["reason"]);
            let today = cluster.wait_for(PLUGIN, name(released), |today| {
                today["status"]["observedGeneration"] == *generation
                    && condition(today, "Ready")["reason"] == *reason
            });
            release.assert_kept(name(released), &essentials(released), &essentials(&today));
        }

        let (canary, candidate) = (name(&plugins[0]), &plugins[0]["status"]["candidate"]);
        cluster.patch(PLUGIN, canary, json!({"spec": {"rollout": {"steps": null}}}));
        let promoted =
            cluster.wait_for(PLUGIN, canary, |plugin| condition(plugin, "Ready")["reason"] == "Running");
        assert_eq!(promoted["status"]["active"]["revision"], candidate["revision"]);
        release.assert_kept("previous", &plugins[0]["status"]["active"], &promoted["status"]["previous"]);

        // The finalizers are the release's, on the Plugins and on the guarded Secret.
        for plugin in &plugins {
            cluster.delete(PLUGIN, name(plugin));
            cluster.wait_gone(PLUGIN, name(plugin));
        }
        assert_eq!(lab.get(SECRET, "guarded")["metadata"]["finalizers"], Value::Null);
    }
}
