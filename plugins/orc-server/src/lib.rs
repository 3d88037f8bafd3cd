//! Creates, adopts, imports and deletes the Nova virtual machine (VM) that a Server stands for.

mod cloud_keys;
mod clouds;
mod create;
mod keystone;
mod lifecycle;
mod nova;
mod reply;
mod status;
#[cfg(test)]
mod tests;
mod types;

use pintle_sdk::prelude::*;

use lifecycle::Pass;
use types::{Flavor, Image, Port, Server};

const FINALIZER: &str = "openstack.k-orc.cloud/server";
const GUARD_MANAGER: &str = "openstack.k-orc.cloud/servercontroller";
const FINALIZER_MANAGER: &str = "openstack.k-orc.cloud/servercontroller/finalizer";
const STATUS_MANAGER: &str = "openstack.k-orc.cloud/servercontroller/status";

struct Servers;

impl Controller for Servers {
    type Object = Server;

    fn describe(plugin: Manifest) -> Manifest {
        let available = || Filter::condition_became_true("Available");
        let guarded = |path| Trigger::reference(path).guard(FINALIZER, GUARD_MANAGER);
        plugin
            .edits()
            .http()
            .watch(Watch::of::<Flavor>(Trigger::reference("spec.resource.flavorRef")).filter(available()))
            .watch(Watch::of::<Image>(guarded("spec.resource.imageRef")).filter(available()))
            .watch(Watch::of::<Port>(guarded("spec.resource.ports.portRef")).filter(available()))
            .watches::<Secret>(Trigger::reference("spec.resource.userData.secretRef"))
            .watches::<Secret>(Trigger::reference("spec.cloudCredentialsRef.secretName"))
    }

    /// `server` is left as it is: ORC's field managers own what is written, so each write names one.
    fn reconcile(server: &mut Server, cx: &Context) -> Result<Action> {
        if server.is_terminating() && !server.has_finalizer(FINALIZER) {
            return Ok(Action::Done);
        }
        let (outcome, sighting) = Pass::run(server, cx);
        status::write(server, &outcome, &sighting, cx)?;
        outcome.next()
    }
}

export!(Servers);
