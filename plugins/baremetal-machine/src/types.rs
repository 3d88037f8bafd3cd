use cluster_api::metal3::{Host, Image};
use pintle_sdk::{StrictSpec, Time, prelude::*};

use crate::selector::HostSelector;

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1alpha2";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BareMetalMachine {
    pub metadata: ObjectMeta,
    pub spec: StrictSpec<MachineSpec>,
    pub status: MachineStatus,
}
resource!(BareMetalMachine, INFRASTRUCTURE, "baremetalmachines");

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub image: Image,
    pub user_data: Option<ObjectReference>,
    pub host_selector: HostSelector,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineStatus {
    pub ready: bool,
    pub addresses: Vec<Address>,
    pub last_updated: Option<Time>,
    pub error_reason: Option<String>,
    pub error_message: Option<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub r#type: String,
    pub address: String,
}

impl BareMetalMachine {
    pub fn as_consumer(&self) -> ObjectReference {
        ObjectReference {
            api_version: INFRASTRUCTURE.into(),
            kind: Self::KIND.name().into(),
            namespace: self.namespace().into(),
            name: self.name().into(),
            ..Default::default()
        }
    }

    /// Whether the host's `consumerRef` names this machine. Its uid is not compared.
    pub fn consumes(&self, host: &Host) -> bool {
        host.spec.consumer_ref.as_ref().is_some_and(|consumer| {
            (&*consumer.api_version, &*consumer.kind) == (INFRASTRUCTURE, Self::KIND.name())
                && Key::new(&consumer.namespace, &consumer.name) == self.key()
        })
    }

    pub fn user_data_secret(&self) -> String {
        format!("{}-user-data", self.name())
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BareMetalCluster {
    pub metadata: ObjectMeta,
    pub spec: StrictSpec<ClusterSpec>,
}
resource!(BareMetalCluster, INFRASTRUCTURE, "baremetalclusters");

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub no_cloud_provider: bool,
    /// The BareMetalCluster controller's.
    api_endpoint: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: ObjectMeta,
    pub spec: NodeSpec,
}
resource!(Node, "v1", "nodes");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    #[serde(rename = "providerID")]
    pub provider_id: String,
}
