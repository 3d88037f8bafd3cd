//! The stored version, which the controllers and the admission webhooks use.

use pintle_sdk::prelude::*;

pub const DEFAULT_REPLICAS: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pool {
    pub metadata: ObjectMeta,
    pub spec: PoolSpec,
    pub status: Option<PoolStatus>,
}
resource!(Pool, "pools.example.com/v1", "pools");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolSpec {
    pub replicas: Option<u32>,
    /// Such as `tue 03:00`.
    pub maintenance: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PoolStatus {
    pub replicas: Option<usize>,
    pub ready_replicas: Option<usize>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Worker {
    pub metadata: ObjectMeta,
    pub status: WorkerStatus,
}
resource!(Worker, "pools.example.com/v1", "workers");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerStatus {
    pub ready: bool,
}
