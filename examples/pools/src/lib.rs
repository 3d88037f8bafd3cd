//! A whole operator in one plugin: a Pool keeps a number of Workers.

mod admission;
mod conversion;
mod pool;
#[cfg(test)]
mod tests;
mod v1;
mod v2;
mod worker;

use pintle_sdk::{operator::Operator, prelude::*};

struct Pools;

impl Operator for Pools {
    fn set_up(plugin: Manifest) -> Manifest {
        plugin
            .crds(include_str!("../crds/pools.yaml"))
            .crds(include_str!("../crds/workers.yaml"))
            .controller::<pool::PoolController>("pool")
            .controller::<worker::WorkerController>("worker")
            .defaults("pool", admission::default)
            .validates("pool", admission::validate)
            .converts(conversion::to_v2, conversion::to_v1)
            .reusable()
    }
}

export!(Pools);
