//! What the tests of both Metal3 ports use.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::{
    Api, Cluster, Finish, Host, HostBuilder, Kind, Kubeconfig, Log, Value, json, pintle, plugin, repository,
    temp_dir, tool,
};

pub(crate) const BARE_METAL_HOST: Kind = ("metal3.io/v1alpha1", "BareMetalHost");
pub(crate) const SECRET: Kind = ("v1", "Secret");
pub(crate) const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";
pub(crate) const HOST_ANNOTATION: &str = "metal3.io/BareMetalHost";

/// A plugin, with an account on the shared cluster that holds what it asks for and no more.
pub(crate) struct Port {
    name: &'static str,
    pub permissions: Value,
    account: Kubeconfig,
}

impl Port {
    pub fn new(name: &'static str) -> Port {
        let inspected = pintle().args(["inspect", "-o", "json"]).arg(plugin(name)).finish().success();
        let inspected: Value = serde_json::from_str(&inspected).expect("inspect prints JSON");
        let permissions = inspected["manifest"]["permissions"].clone();
        let account = Cluster::shared().account_with_rules(permissions["rules"].clone());
        Port { name, permissions, account }
    }

    /// A host that serves only `lab`.
    pub fn host(&self, lab: &Api, settings: Value, remote_origins: &[&str]) -> HostBuilder {
        let mut permissions = json!({"rules": self.permissions["rules"]});
        if let Some(remote) = self.permissions["remoteClusters"].as_object() {
            permissions["remoteClusters"] = json!({"rules": remote["rules"], "origins": remote_origins});
        }
        let source = json!({"file": format!("{}.wasm", self.name)});
        let spec = json!({"source": source, "settings": settings, "permissions": permissions});
        let file = temp_dir().keep().join("plugin.yaml");
        std::fs::write(&file, object(("pintle.dev/v1alpha1", "Plugin"), self.name, spec).to_string())
            .unwrap();
        let host = Host::on(Cluster::shared()).kubeconfig(self.account.clone()).namespace(lab.name());
        host.file(file).arg("--allow-unsigned").arg("--plugin-dir").arg(plugin(self.name).parent().unwrap())
    }

    /// A host that serves only `lab`, of another cluster than the shared one.
    pub fn host_on(&self, cluster: &Cluster, lab: &Api) -> HostBuilder {
        self.host(lab, json!({}), &[])
            .kubeconfig(cluster.account_with_rules(self.permissions["rules"].clone()))
    }

    /// Runs the plugin's `samples/apply.sh` and returns what it printed.
    pub fn apply_samples(&self, lab: &Api) -> String {
        let kubectl = std::path::absolute(tool("kubectl")).unwrap();
        Command::new(repository().join(format!("plugins/{}/samples/apply.sh", self.name)))
            .arg(lab.name())
            .env_clear()
            .env(
                "PATH",
                format!("{}:{}", kubectl.parent().unwrap().display(), std::env::var("PATH").unwrap()),
            )
            .env("HOME", temp_dir().keep())
            .env("KUBECONFIG", Cluster::shared().kubeconfig().file())
            .finish()
            .success()
    }
}

/// A second real API server, started once.
pub(crate) fn second_cluster() -> &'static Cluster {
    static SECOND: OnceLock<Cluster> = OnceLock::new();
    SECOND.get_or_init(Cluster::start)
}

/// Each resource's verbs, as in `{"secrets.": "get create"}`.
pub(crate) fn verbs_by_resource(rules: &Value) -> Value {
    let words = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).unwrap().join(" ");
    let rules = rules.as_array().unwrap().iter();
    let verbs = rules.map(|rule| {
        (format!("{}.{}", words(&rule["resources"]), words(&rule["apiGroups"])), words(&rule["verbs"]))
    });
    json!(verbs.collect::<BTreeMap<_, _>>())
}

pub(crate) fn object((api_version, kind): Kind, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// The `ownerReferences` of an object that the stored object `owner` controls.
pub(crate) fn owners(owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true}])
}

/// A free host in the state `ready`.
pub(crate) fn bare_metal_host(name: &str) -> Value {
    let mut host = object(BARE_METAL_HOST, name, json!({"online": false}));
    host["status"] = json!({
        "errorMessage": "", "hardwareProfile": "", "operationalStatus": "OK", "poweredOn": false,
        "provisioning": {"ID": "", "state": "ready"},
    });
    host
}

pub(crate) fn secret(name: &str, key: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {key: text}})
}

/// What is under the Secret's only key.
#[track_caller]
pub(crate) fn secret_text(secret: &Value, key: &str) -> String {
    assert_eq!(secret["data"].as_object().unwrap().keys().collect::<Vec<_>>(), [key]);
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap()).unwrap()
}

pub(crate) fn names(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect()
}

/// Changes an object in a way that means nothing, to cause a pass.
pub(crate) fn poke(lab: &Api, kind: Kind, name: &str) -> Value {
    lab.patch(kind, name, json!({"metadata": {"annotations": {"poke": fastrand::u64(..).to_string()}}}))
}

/// Waits for a pass that asks for another in 30 s.
#[track_caller]
pub(crate) fn wait_requeue(log: &Log, key: &str) -> Value {
    log.wait("a pass that waits 30 s", |line| line["key"] == key && line["requeue_after_ms"] == 30_000)
}

/// Waits for a pass that has written something and is done, and checks that a change woke it, not a timer.
#[track_caller]
pub(crate) fn wait_prompt_finish(log: &Log, key: &str) {
    let finishes = |line: &Value| line["message"] == "pass done" && line["requeue_after_ms"].is_null();
    let pass = log.wait("a last pass", |line| line["key"] == key && finishes(line) && line["writes"] != 0);
    assert_ne!(pass["woken_by"], "timer");
}
