//! The port of Metal3's BareMetalMachine controller, under a host that holds only the RBAC it asks for.

mod association;
mod deletion;
mod newer_crds;
mod preconditions;
mod provisioning;

use std::ops::Deref;
use std::sync::LazyLock;

use pintle_tests::{Api, Cluster, Host, HostBuilder, Kind, Value, json};

use crate::metal3_data::common::*;

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1alpha2";
pub(crate) const BARE_METAL_MACHINE: Kind = (INFRASTRUCTURE, "BareMetalMachine");
const BARE_METAL_CLUSTER: Kind = (INFRASTRUCTURE, "BareMetalCluster");
const CLUSTER: Kind = ("cluster.x-k8s.io/v1alpha2", "Cluster");
const MACHINE: Kind = ("cluster.x-k8s.io/v1alpha2", "Machine");
const FINALIZER: &str = "baremetalmachine.infrastructure.cluster.x-k8s.io";

static PORT: LazyLock<Port> = LazyLock::new(|| Port::new("baremetal-machine"));

/// A fresh namespace with the BareMetalMachine `bm` and all that it needs: Machine `ma`, Cluster `c1`,
/// BareMetalCluster `bc` and the free host `h1`.
pub(crate) struct Lab(Api);

impl Lab {
    pub fn new() -> Lab {
        Lab::on(Cluster::shared())
    }

    pub fn on(cluster: &Cluster) -> Lab {
        let lab = Lab(cluster.crds("baremetal-machine").fresh_namespace());
        let reference = json!({"apiVersion": INFRASTRUCTURE, "kind": BARE_METAL_CLUSTER.1, "name": "bc"});
        let mut cluster = object(CLUSTER, "c1", json!({"infrastructureRef": reference}));
        cluster["status"] = json!({"infrastructureReady": true});
        lab.create_with_status(cluster);
        lab.add_bare_metal_cluster();
        lab.add_machine("ma", "bm");
        lab.create_with_status(bare_metal_host("h1"));
        lab
    }

    fn add_bare_metal_cluster(&self) {
        let mut cluster = object(BARE_METAL_CLUSTER, "bc", json!({"apiEndpoint": "https://c1.example:6443"}));
        cluster["metadata"]["ownerReferences"] = owners(&self.get(CLUSTER, "c1"));
        self.create(cluster);
    }

    fn add_machine(&self, name: &str, bmm_name: &str) {
        let reference = json!({"apiVersion": INFRASTRUCTURE, "kind": BARE_METAL_MACHINE.1, "name": bmm_name});
        let mut machine =
            object(MACHINE, name, json!({"bootstrap": {"data": "aGVsbG8="}, "infrastructureRef": reference}));
        machine["metadata"]["labels"] = json!({CLUSTER_LABEL: "c1"});
        machine["status"] = json!({"bootstrapReady": true});
        let mut bmm = object(BARE_METAL_MACHINE, bmm_name, json!({"image": image()}));
        bmm["metadata"]["ownerReferences"] = owners(&self.create_with_status(machine));
        self.create(bmm);
    }

    fn controller(&self) -> HostBuilder {
        PORT.host(self, json!({}), &[])
    }

    fn start(&self) -> Host {
        self.controller().start()
    }

    fn bm(&self) -> Value {
        self.get(BARE_METAL_MACHINE, "bm")
    }

    fn h1(&self) -> Value {
        self.get(BARE_METAL_HOST, "h1")
    }

    /// The `consumerRef` of a host that belongs to the BareMetalMachine `name`.
    fn consumer(&self, name: &str) -> Value {
        json!({"apiVersion": INFRASTRUCTURE, "kind": BARE_METAL_MACHINE.1, "namespace": self.name(), "name": name})
    }

    fn annotate(&self, value: &str) {
        self.patch(BARE_METAL_MACHINE, "bm", json!({"metadata": {"annotations": {HOST_ANNOTATION: value}}}));
    }

    #[track_caller]
    fn wait_associated(&self, host: &str) -> Value {
        self.wait_for(BARE_METAL_MACHINE, "bm", |bm| {
            bm["metadata"]["annotations"][HOST_ANNOTATION] == self.key(host)
        })
    }

    /// Plays the bare-metal operator, once `bm` has taken `h1`. Returns the provider ID that is due.
    #[track_caller]
    pub fn provision(&self) -> String {
        self.wait_associated("h1");
        let hardware = json!({"hostname": "n1", "nics": [{"ip": "10.7.0.4"}, {"ip": ""}]});
        let status =
            json!({"provisioning": {"state": "provisioned"}, "poweredOn": true, "hardware": hardware});
        let host = self.patch_status(BARE_METAL_HOST, "h1", status);
        format!("metal3://{}", host["metadata"]["uid"].as_str().unwrap())
    }

    #[track_caller]
    pub fn wait_ready(&self) -> Value {
        self.wait_for(BARE_METAL_MACHINE, "bm", |bm| bm["status"]["ready"] == true)
    }

    /// Waits for that reason, with a message that holds `words`.
    #[track_caller]
    fn wait_error(&self, reason: &str, words: &str) {
        self.wait_for(BARE_METAL_MACHINE, "bm", |bm| {
            let message = bm["status"]["errorMessage"].as_str().unwrap_or_default();
            bm["status"]["errorReason"] == reason && message.contains(words)
        });
    }
}

impl Deref for Lab {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.0
    }
}

fn image() -> Value {
    json!({"url": "https://images.example/node.img", "checksum": "abc"})
}

/// The fields of a host's spec that the controller may write.
fn assignment(host: &Value) -> Value {
    let mut spec = host["spec"].as_object().unwrap().clone();
    spec.retain(|field, _| ["consumerRef", "image", "userData", "online"].contains(&field.as_str()));
    spec.into()
}
