//! Backs a Cluster API Machine with a BareMetalHost, and frees the host when the machine is deleted.

mod associate;
mod failure;
mod provision;
mod release;
mod selector;
#[cfg(test)]
mod tests;
mod types;

use cluster_api::{
    CLUSTER_LABEL, RESYNC, cluster_name, cluster_of,
    metal3::Host,
    v1alpha2::{Cluster, Machine, owner_machine},
};
use pintle_sdk::prelude::*;

use failure::{Failure, Outcome, Reason};
use types::{BareMetalCluster, BareMetalMachine, Node};

const FINALIZER: &str = "baremetalmachine.infrastructure.cluster.x-k8s.io";

struct Machines;

impl Controller for Machines {
    type Object = BareMetalMachine;

    fn describe(plugin: Manifest) -> Manifest {
        let named_at = |path| Trigger::field(path).require_kind().require_api_version();
        plugin
            .edits()
            .resync(RESYNC)
            .watches::<Machine>(named_at("spec.infrastructureRef.name"))
            .watches::<Host>(named_at("spec.consumerRef.name").namespace_from_reference())
            .reads::<Cluster>()
            .reads::<BareMetalCluster>()
            .may::<Host>(&[Verb::Patch])
            .may::<Secret>(&[Verb::Get, Verb::Create, Verb::Patch, Verb::Delete])
            .may_remotely::<Node>(&[Verb::List, Verb::Patch])
    }

    fn reconcile(bmm: &mut BareMetalMachine, cx: &Context) -> Result<Action> {
        let outcome = if bmm.is_terminating() { release::release(bmm, cx) } else { converge(bmm, cx) };
        failure::record(outcome, &mut bmm.status)
    }
}

fn converge(bmm: &mut BareMetalMachine, cx: &Context) -> Outcome<Action> {
    bmm.spec.check().map_err(|error| Failure::BadSpec(error.to_string()))?;
    let Some(machine) = owner_machine(bmm, cx)? else { return Ok(Action::Done) };
    let Some(cluster) = cluster_of::<Cluster>(&machine, cx)? else {
        let why = match cluster_name(&machine) {
            Some(name) => format!("Cluster {name:?} does not exist"),
            None => format!("Machine {:?} has no label {CLUSTER_LABEL}", machine.name()),
        };
        return Err(Failure::Reported(Reason::InvalidConfiguration, Error::new(why)));
    };
    let Some(infrastructure) = cluster.ready_infrastructure::<BareMetalCluster>(cx)? else {
        return Ok(Action::Done);
    };
    let refusal = |error| Failure::BadSpec(format!("BareMetalCluster {:?}: {error}", infrastructure.name()));
    infrastructure.spec.check().map_err(refusal)?;

    bmm.add_finalizer(FINALIZER);
    cx.save(bmm)?;
    if bmm.spec.provider_id.is_none() || !bmm.status.ready {
        if !machine.status.bootstrap_ready {
            return Ok(Action::Done);
        }
        let workload = infrastructure.spec.no_cloud_provider.then_some(cluster.name());
        let Some(provider_id) = provision::provider_id(bmm, &machine, workload, cx)? else {
            return Ok(cluster_api::WAIT);
        };
        (bmm.spec.provider_id, bmm.status.ready) = (Some(provider_id), true);
    }
    provision::refresh(bmm, cx)?;
    Ok(Action::Done)
}

export!(Machines);
