//! The version in which the maintenance window has fields.

use pintle_sdk::prelude::*;

use crate::v1::PoolStatus;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pool {
    pub metadata: ObjectMeta,
    pub spec: PoolSpec,
    pub status: Option<PoolStatus>,
}
resource!(Pool, "pools.example.com/v2", "pools");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolSpec {
    pub replicas: Option<u32>,
    pub maintenance: Option<Maintenance>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Maintenance {
    /// The schema allows no spaces in it.
    pub day: String,
    pub time: Option<String>,
}
