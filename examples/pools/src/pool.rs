//! Keeps `spec.replicas` Workers for each Pool.

use pintle_sdk::{operator::Metric, prelude::*};

use crate::v1::{DEFAULT_REPLICAS, Pool, PoolStatus, Worker};

pub const WORKERS_CREATED: Metric = Metric::counter("workers_created", "Workers created for Pools");

const BY_POOL: &str = "pool";

pub struct PoolController;

impl Controller for PoolController {
    type Object = Pool;

    fn describe(plugin: Manifest) -> Manifest {
        plugin.owns::<Worker>().computed_index(BY_POOL, pool_of).metric(&WORKERS_CREATED)
    }

    fn reconcile(pool: &mut Pool, cx: &Context) -> Result<Action> {
        if pool.is_terminating() {
            return Ok(Action::Done);
        }
        let wanted = pool.spec.replicas.unwrap_or(DEFAULT_REPLICAS) as usize;
        let mut workers = cx.api::<Worker>().computed_index(BY_POOL, &pool.metadata.uid).list()?;
        while workers.len() < wanted {
            let metadata = ObjectMeta::generated(format!("{}-", pool.name())).owned_by(pool);
            workers.push(cx.create(&Worker { metadata, ..Worker::default() })?);
            cx.metric(&WORKERS_CREATED).add(1)?;
        }
        workers.sort_by_key(|worker| !worker.status.ready);
        for surplus in workers.split_off(wanted) {
            cx.api::<Worker>().delete(surplus.name())?;
        }
        let ready = workers.iter().filter(|worker| worker.status.ready).count();
        pool.status = Some(PoolStatus { replicas: Some(workers.len()), ready_replicas: Some(ready) });
        Ok(Action::Done)
    }
}

/// The uid of the Pool that a Worker counts for. One that is being deleted counts for none.
fn pool_of(worker: &Worker) -> Result<Vec<String>> {
    let owner = worker.owner::<Pool>().filter(|_| !worker.is_terminating());
    Ok(Vec::from_iter(owner.map(|pool| pool.uid.clone())))
}
