use pintle_sdk::{StrictSpec, prelude::*};

use crate::pools::{Address, Pool};

pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta1";
const METAL3_IPAM: &str = "ipam.metal3.io/v1alpha1";
const GENERIC_IPAM: &str = "ipam.cluster.x-k8s.io/v1alpha1";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metal3Data {
    pub metadata: ObjectMeta,
    pub spec: StrictSpec<DataSpec>,
    pub status: DataStatus,
}
resource!(Metal3Data, INFRASTRUCTURE, "metal3datas");

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DataSpec {
    pub index: i64,
    pub template: ObjectReference,
    pub claim: ObjectReference,
    pub meta_data: ObjectReference,
    pub network_data: ObjectReference,
    /// The Metal3DataTemplate controller's.
    template_reference: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DataStatus {
    pub ready: bool,
    pub error_message: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct DataClaim {
    pub metadata: ObjectMeta,
}
resource!(DataClaim as "Metal3DataClaim", INFRASTRUCTURE, "metal3dataclaims");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metal3Machine {
    pub metadata: ObjectMeta,
    pub spec: MachineSpec,
}
resource!(Metal3Machine, INFRASTRUCTURE, "metal3machines");

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub data_template: ObjectReference,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metal3Claim {
    pub metadata: ObjectMeta,
    pub spec: Metal3ClaimSpec,
    pub status: Metal3ClaimStatus,
}
resource!(Metal3Claim as "IPClaim", METAL3_IPAM, "ipclaims");

#[derive(Default, Serialize, Deserialize)]
pub struct Metal3ClaimSpec {
    pub pool: ObjectReference,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metal3ClaimStatus {
    pub address: ObjectReference,
    pub error_message: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metal3Address {
    pub metadata: ObjectMeta,
    pub spec: Address,
}
resource!(Metal3Address as "IPAddress", METAL3_IPAM, "ipaddresses");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GenericClaim {
    pub metadata: ObjectMeta,
    pub spec: GenericClaimSpec,
    pub status: GenericClaimStatus,
}
resource!(GenericClaim as "IPAddressClaim", GENERIC_IPAM, "ipaddressclaims");

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GenericClaimSpec {
    pub pool_ref: Pool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GenericClaimStatus {
    pub address_ref: ObjectReference,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GenericAddress {
    pub metadata: ObjectMeta,
    pub spec: Address,
}
resource!(GenericAddress as "IPAddress", GENERIC_IPAM, "ipaddresses");

impl Metal3Data {
    pub fn claim_name(&self, pool: &str) -> String {
        format!("{}-{pool}", self.name())
    }

    /// Whether `claim` has Metal3Data owners, and this is not one of them.
    pub fn leaves_to_another(&self, claim: &impl Object) -> bool {
        claim.owner::<Self>().is_some() && !claim.is_owned_by(self)
    }
}
