use pintle_sdk::{StrictSpec, prelude::*};

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1alpha3";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerBinding {
    pub metadata: ObjectMeta,
    pub spec: StrictSpec<BindingSpec>,
    pub status: BindingStatus,
}
resource!(ServerBinding, INFRASTRUCTURE, "serverbindings");

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingSpec {
    pub metal_machine_ref: ObjectReference,
    pub server_class_ref: Option<ObjectReference>,
    // Sidero's other components record these three.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub siderolink: Option<SideroLink>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub addresses: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hostname: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SideroLink {
    address: String,
    public_key: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BindingStatus {
    pub ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Conditions>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MetalMachine {
    pub metadata: ObjectMeta,
    pub spec: MachineSpec,
}
resource!(MetalMachine, INFRASTRUCTURE, "metalmachines");

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub server_class_ref: Option<ObjectReference>,
}

#[derive(Serialize, Deserialize)]
pub struct Server {
    pub metadata: ObjectMeta,
}
resource!(Server, "metal.sidero.dev/v1alpha1", "servers");
