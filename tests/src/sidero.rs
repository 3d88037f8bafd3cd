//! Sidero's kinds, which many tests use because `server-binding` is the smallest real plugin.

use serde_json::{Value, json};

use crate::{Cluster, Kind, Lease};

pub const SERVER_BINDING: Kind = ("infrastructure.cluster.x-k8s.io/v1alpha3", "ServerBinding");
pub const METAL_MACHINE: Kind = ("infrastructure.cluster.x-k8s.io/v1alpha3", "MetalMachine");
pub const SERVER: Kind = ("metal.sidero.dev/v1alpha1", "Server");

/// The namespace of the MetalMachines made here.
pub const LAB: &str = "lab";

/// The shared cluster with Sidero's CRDs, the namespace [`LAB`], and none of Sidero's objects.
pub fn lease() -> Lease<'static> {
    lease_on(Cluster::shared())
}

/// The same on another cluster.
pub fn lease_on(cluster: &Cluster) -> Lease<'_> {
    let cluster = cluster.crds("sidero");
    cluster.namespace(LAB);
    cluster.lease("sidero", &[METAL_MACHINE, SERVER_BINDING, SERVER])
}

/// All the RBAC that a host needs to run `server-binding`.
pub fn server_binding_rules() -> Value {
    let (infrastructure, metal) = (["infrastructure.cluster.x-k8s.io"], ["metal.sidero.dev"]);
    json!([
        {"apiGroups": infrastructure, "resources": ["serverbindings"], "verbs": ["get", "list", "watch", "create"]},
        {"apiGroups": infrastructure, "resources": ["serverbindings/status"], "verbs": ["patch"]},
        {"apiGroups": infrastructure, "resources": ["metalmachines"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": metal, "resources": ["servers"], "verbs": ["get", "list", "watch"]},
    ])
}

/// A Server that is not accepted.
pub fn server(name: &str) -> Value {
    object(SERVER, json!({"name": name}), json!({"accepted": false}))
}

/// A MetalMachine in [`LAB`] that names `server`.
pub fn metal_machine(name: &str, server: &str) -> Value {
    object(METAL_MACHINE, json!({"name": name, "namespace": LAB}), json!({"serverRef": {"name": server}}))
}

/// A binding of `server` to the MetalMachine `machine` in [`LAB`].
pub fn server_binding(server: &str, machine: &str) -> Value {
    let reference = json!({"kind": "MetalMachine", "namespace": LAB, "name": machine});
    object(SERVER_BINDING, json!({"name": server}), json!({"metalMachineRef": reference}))
}

/// Waits until the binding exists with that `status.ready`, where absent counts as false.
#[track_caller]
pub fn wait_ready(cluster: &Cluster, binding: &str, ready: bool) -> Value {
    cluster.wait_for(SERVER_BINDING, binding, |binding| (binding["status"]["ready"] == true) == ready)
}

fn object((api_version, kind): Kind, metadata: Value, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}
