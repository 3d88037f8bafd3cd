use pintle_sdk::{StrictSpec, prelude::*};

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1alpha3";

/// The answer to a lookup. What is not known is empty.
#[derive(Serialize)]
pub struct Record<'a> {
    pub server_uuid: &'a str,
    pub namespace: &'a str,
    pub metal_machine: &'a str,
    pub cluster: &'a str,
    pub machine: &'a str,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerBinding {
    pub metadata: ObjectMeta,
    pub spec: StrictSpec<BindingSpec>,
}
resource!(ServerBinding, INFRASTRUCTURE, "serverbindings");

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingSpec {
    pub metal_machine_ref: ObjectReference,
    pub siderolink: SideroLink,
    // These three have no bearing on a record.
    server_class_ref: ObjectReference,
    addresses: Vec<String>,
    hostname: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SideroLink {
    pub address: String,
    /// WireGuard's business.
    public_key: String,
}

#[derive(Serialize, Deserialize)]
pub struct MetalMachine {
    pub metadata: ObjectMeta,
}
resource!(MetalMachine, INFRASTRUCTURE, "metalmachines");

/// Only ever named as an owner, where the version does not count.
#[derive(Serialize, Deserialize)]
pub struct Machine {
    pub metadata: ObjectMeta,
}
resource!(Machine, "cluster.x-k8s.io/v1beta1", "machines");
