//! Signs and installs the witness, brings three Plugins into different states, and keeps what that leaves behind.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use pintle_tests::cosign::{SigningKey, oci_tool, offline};
use pintle_tests::installation::{PLUGIN, condition};
use pintle_tests::registry::{Answer, Registry, digest_of};
use pintle_tests::{Cluster, Finish, Value, json, pintle, temp_dir};

use super::save;
use crate::released::release::Release;
use crate::released::resources::{REGISTRY, SECRET, prepare};
use crate::released::witness::{PROBE, probe, wait_status};

pub fn freeze(release: &Release) {
    let (cluster, cache, mut registry) = (release.cluster(), temp_dir(), Registry::start());
    registry.repository = format!("{}/witness", release.name);
    let builder = prepare(release, &format!("http://{}", registry.address));
    let digest = publish(release, &registry);
    let proxied = format!("http://{REGISTRY}");
    registry.answer(move |call| Answer::Divert(call.path.trim_start_matches(&proxied).into()));
    let repository = format!("{REGISTRY}/{}", registry.repository);

    let host = builder.cache_dir(cache.path()).start();
    let plugins = [
        canary(release, &format!("{repository}:1.0.0")),
        rollback(release),
        suspension(release, &format!("{repository}@{digest}")),
    ];
    host.kill();

    let lab = cluster.namespace(&release.scoped("canary"));
    save_objects(release, "plugins", plugins.map(|plugin| cluster.get(PLUGIN, &plugin.name)));
    save_objects(release, "guarded", [lab.get(SECRET, "guarded")]);
    save_objects(release, "probes", lab.list(PROBE));
    // Compiled code suits only one machine.
    fs::remove_dir_all(cache.path().join("v1/compiled")).unwrap();
    Command::new("cp").arg("-R").arg(cache.path()).arg(release.path("stored/cache")).finish().success();
}

/// Leaves out what the API server would not take back.
fn save_objects(release: &Release, file: &str, objects: impl IntoIterator<Item = Value>) {
    let bare = objects.into_iter().map(|mut object| {
        let assigned = ["managedFields", "uid", "resourceVersion", "creationTimestamp"];
        object["metadata"].as_object_mut().unwrap().retain(|name, _| !assigned.contains(&name.as_str()));
        object
    });
    save(release, &format!("stored/{file}.json"), &bare.collect());
}

/// Pushes the witness, signs it in every way, and has the cluster trust those keys. Returns its digest.
fn publish(release: &Release, registry: &Registry) -> String {
    let (author, auditor) = (SigningKey::new("author"), SigningKey::new("auditor"));
    let pinned = registry.push(release.witness(), "1.0.0");
    author.sign(&pinned);
    auditor.sign_the_old_way(&pinned);
    fs::write(release.path("witness/witness.wasm.sigstore.json"), author.sign_file(release.witness()))
        .unwrap();

    for tag in offline(&mut registry.oras(&["repo", "tags", &registry.name()])).success().lines() {
        let mut copy = oci_tool("oras");
        copy.args([
            "cp",
            "--from-plain-http",
            "--to-oci-layout",
            &registry.tag(tag),
            &format!("artifact:{tag}"),
        ]);
        offline(copy.current_dir(release.path("stored"))).success();
    }
    let layer = registry.manifest(&pinned)["layers"][0]["digest"].as_str().unwrap().replace(':', "/");
    let layer = release.path("stored/artifact/blobs").join(layer);
    fs::remove_file(&layer).unwrap();
    symlink("../../../../witness/witness.wasm", layer).unwrap();

    let for_registry = json!({
        "match": [format!("{REGISTRY}/{}/*", release.name)],
        "keys": [author.entry(), auditor.entry()],
        "threshold": 2,
        "keyless": [{"issuer": "https://issuer.example", "subjectPattern": "https://git.example/acme/*"}],
        "trustedRoot": r#"{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}"#,
    });
    let for_file = json!({"match": ["file:witness.wasm"], "keys": [author.entry()]});
    let policies = [("registry", for_registry), ("file", for_file)].map(|(name, spec)| {
        let metadata = json!({"name": release.scoped(name)});
        Cluster::shared().create(
            json!({"apiVersion": PLUGIN.0, "kind": "TrustPolicy", "metadata": metadata, "spec": spec}),
        )
    });
    save_objects(release, "trustpolicies", policies);
    digest_of(&pinned).into()
}

struct Plugin {
    name: String,
}

impl Plugin {
    fn start(release: &Release, name: &str, spec: Value) -> Plugin {
        let plugin = Plugin { name: release.scoped(name) };
        let metadata = json!({"name": plugin.name, "labels": {"release": release.name}});
        Cluster::shared()
            .create(json!({"apiVersion": PLUGIN.0, "kind": PLUGIN.1, "metadata": metadata, "spec": spec}));
        plugin.edit(json!({}), "Running");
        plugin
    }

    /// Merges `changes` into the spec, and waits until they have led to `reason`.
    fn edit(&self, changes: Value, reason: &str) {
        let edited = Cluster::shared().patch(PLUGIN, &self.name, json!({"spec": changes}));
        Cluster::shared().wait_for(PLUGIN, &self.name, |plugin| {
            plugin["status"]["observedGeneration"] == edited["metadata"]["generation"]
                && condition(plugin, "Ready")["reason"] == reason
        });
    }
}

/// Uses every field of the spec, and stays in its first step with an active and a previous revision.
fn canary(release: &Release, reference: &str) -> Plugin {
    let (cluster, asks) = (Cluster::shared(), release.json("witness/controller.json")["permissions"].take());
    let (lab, logins) = (cluster.namespace(&release.scoped("canary")), cluster.namespace("logins"));
    logins.create(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "registry"},
        "type": "kubernetes.io/dockerconfigjson",
        "stringData": {".dockerconfigjson": r#"{"auths":{}}"#},
    }));
    lab.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "guarded"}}));
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    for name in names {
        lab.create(probe(name, json!({"secrets": [{"name": "guarded"}]})));
    }

    let spec = json!({
        "source": {"oci": reference, "pullSecret": {"namespace": logins.name(), "name": "registry"}},
        "settings": {"edition": 1, "nested": {"zebra": [1.5, "é", true], "apple": (1u64 << 53) + 1}},
        "permissions": {
            "namespaces": [lab.name()],
            "rules": asks["rules"],
            "http": {"origins": ["https://api.example", "https://*.cloud.example:5000"], "allowUnverifiedTLS": true},
            "remoteClusters": {
                "origins": ["https://*.clusters.example:6443"],
                "rules": asks["remoteClusters"]["rules"],
                "allowUnverifiedTLS": true,
            },
            "serviceAccount": {"namespace": lab.name(), "name": "witness"},
        },
        "limits": {
            "memory": "32Mi",
            "timeout": "1m30s",
            "concurrency": 4,
            "writesPerSecond": 500,
            "state": 1 << 20,
            "lookup": "2M",
        },
        "shareKind": true,
    });
    let plugin = Plugin::start(release, "canary", spec);
    plugin.edit(json!({"settings": {"edition": 2}}), "Running");
    for name in names {
        lab.wait_for(PROBE, name, |probe| probe["status"]["edition"] == 2);
    }

    let rollout = json!({
        "preview": true,
        "previewHttp": ["GET *", "POST */tokens"],
        "steps": [{"percent": 50, "hold": "24h"}, {"percent": 100, "hold": "1m"}],
        "maxFailurePercent": 10,
    });
    plugin.edit(json!({"settings": {"edition": 3}, "rollout": rollout}), "AwaitingApproval");
    pintle()
        .args(["approve", &plugin.name, "--kubeconfig"])
        .arg(cluster.kubeconfig().file())
        .finish()
        .success();
    cluster.wait_for(PLUGIN, &plugin.name, |plugin| {
        plugin["status"]["candidate"]["figures"]["writes"].as_u64() > Some(0)
    });
    plugin
}

fn rollback(release: &Release) -> Plugin {
    let lab = Cluster::shared().namespace(&release.scoped("rollback"));
    lab.create(probe("a", json!({})));
    let mut permissions = release.json("witness/controller.json")["permissions"].take();
    (permissions["namespaces"], permissions["http"]) = (json!([lab.name()]), json!({}));

    let spec =
        json!({"source": {"file": "witness.wasm"}, "settings": {"edition": 1}, "permissions": permissions});
    let plugin = Plugin::start(release, "rollback", spec);
    wait_status(&lab, "a");
    let rollout = json!({"steps": [{"percent": 100, "hold": "1h"}]});
    plugin.edit(json!({"settings": {"result": {"error": "it fails"}}, "rollout": rollout}), "RolledBack");
    plugin
}

fn suspension(release: &Release, reference: &str) -> Plugin {
    let mut permissions = release.json("witness/observer.json")["permissions"].take();
    permissions["namespaces"] = json!([release.scoped("canary")]);
    let spec =
        json!({"source": {"oci": reference}, "settings": {"observer": true}, "permissions": permissions});
    let plugin = Plugin::start(release, "suspension", spec);
    plugin.edit(json!({"suspend": true}), "Suspended");
    plugin
}
