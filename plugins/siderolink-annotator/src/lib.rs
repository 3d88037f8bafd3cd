//! Answers which Server, machine and cluster a SideroLink address belongs to.

mod address;
#[cfg(test)]
mod tests;
mod types;

use std::{net::IpAddr, time::Duration};

use pintle_sdk::prelude::*;

use types::{Machine, MetalMachine, Record, ServerBinding};

const RETRY: Duration = Duration::from_secs(15);

struct Annotator;

impl Controller for Annotator {
    type Object = ServerBinding;

    fn describe(plugin: Manifest) -> Manifest {
        plugin.observer().reads::<MetalMachine>().resync(Duration::from_secs(600))
    }

    fn reconcile(binding: &mut ServerBinding, cx: &Context) -> Result<Action> {
        binding.spec.check()?;
        let cidr = &binding.spec.siderolink.address;
        let Some(address) = address::of_cidr(cidr) else {
            if !cidr.is_empty() {
                log::with(json!({"address": cidr})).warn("the SideroLink address is not in CIDR form");
            }
            return Ok(Action::Done);
        };
        // A failed pass publishes nothing, and a record without its Machine is better than none.
        let (machine, next) = match machine_name(&binding.spec.metal_machine_ref, cx) {
            Ok(machine) => (machine, Action::Done),
            Err(error) => {
                log::warn(error.context("reading the MetalMachine"));
                (None, Action::RequeueAfter(RETRY))
            }
        };
        cx.publish(&address.to_string(), &record(binding, machine.as_deref()))?;
        Ok(next)
    }

    fn normalize(key: &str) -> Option<String> {
        key.parse::<IpAddr>().ok().map(|address| address.to_string())
    }
}

export!(Annotator);

fn machine_name(reference: &ObjectReference, cx: &Context) -> Result<Option<String>> {
    if reference.namespace.is_empty() || reference.name.is_empty() {
        return Ok(None);
    }
    let Some(metal) = cx.api::<MetalMachine>().namespace(&reference.namespace).get(&reference.name)? else {
        log::info("the MetalMachine does not exist");
        return Ok(None);
    };
    Ok(metal.owner::<Machine>().map(|owner| owner.name.clone()))
}

fn record<'a>(binding: &'a ServerBinding, machine: Option<&'a str>) -> Record<'a> {
    Record {
        server_uuid: binding.name(),
        namespace: &binding.spec.metal_machine_ref.namespace,
        metal_machine: &binding.spec.metal_machine_ref.name,
        cluster: binding.label("cluster.x-k8s.io/cluster-name").unwrap_or_default(),
        machine: machine.unwrap_or_default(),
    }
}
