//! Marks each Worker as ready, where a real operator would start something.

use pintle_sdk::prelude::*;

use crate::v1::Worker;

pub struct WorkerController;

impl Controller for WorkerController {
    type Object = Worker;

    fn reconcile(worker: &mut Worker, _: &Context) -> Result<Action> {
        worker.status.ready = !worker.is_terminating();
        Ok(Action::Done)
    }
}
