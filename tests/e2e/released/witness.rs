//! Running the witness, the plugin that was built on a release's WIT alone.

use std::path::PathBuf;

use pintle_tests::{
    Api, Cluster, Finish, Host, HostBuilder, Kind, Output, Value, json, parse_yaml, pintle, temp_dir,
};

use super::release::Release;

pub const PROBE: Kind = ("released.test.pintle.dev/v1", "Probe");

impl Release {
    pub fn witness(&self) -> PathBuf {
        self.path("witness/witness.wasm")
    }

    /// The shared cluster, with the CRD that the witness ships.
    pub fn cluster(&self) -> &'static Cluster {
        let manifest = self.json("witness/controller.json");
        Cluster::shared().apply_crds(parse_yaml(manifest["crds"][0].as_str().unwrap()));
        Cluster::shared()
    }

    /// A host that runs it in `lab` as the plugin `witness`, with all that it asks for and `origins` for HTTP.
    pub fn host(&self, lab: &Api, settings: Value, origins: &[&str]) -> HostBuilder {
        let (cluster, mut manifest) = (Cluster::shared(), self.json("witness/controller.json"));
        let permissions = &mut manifest["permissions"];
        permissions["namespaces"] = json!([lab.name()]);
        permissions["http"] = json!({"origins": origins, "allowUnverifiedTLS": true});
        permissions["remoteClusters"]["origins"] = json!([cluster.kubeconfig().server]);
        let plugin = json!({
            "apiVersion": "pintle.dev/v1alpha1",
            "kind": "Plugin",
            "metadata": {"name": "witness"},
            "spec": {"source": {"file": "witness.wasm"}, "settings": settings, "permissions": permissions},
        });
        let file = temp_dir().keep().join("plugin.yaml");
        std::fs::write(&file, plugin.to_string()).unwrap();
        Host::on(cluster).file(file).arg("--allow-unsigned").arg("--plugin-dir").arg(self.path("witness"))
    }

    pub fn inspect(&self, settings: &str) -> Output {
        pintle().args(["inspect", "-o", "json", "--settings", settings]).arg(self.witness()).finish()
    }

    /// What the host makes of its two manifests.
    pub fn inspected(&self) -> Value {
        json!({"controller": self.inspect("{}").json(), "observer": self.inspect("{observer: true}").json()})
    }
}

pub fn probe(name: &str, spec: Value) -> Value {
    json!({"apiVersion": PROBE.0, "kind": PROBE.1, "metadata": {"name": name}, "spec": spec})
}

/// Waits for a pass over the Probe, and returns its status.
#[track_caller]
pub fn wait_status(lab: &Api, name: &str) -> Value {
    lab.wait_for(PROBE, name, |probe| probe["status"]["answers"].is_string())["status"].take()
}
