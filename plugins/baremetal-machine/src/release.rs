//! Has a deleted machine's host deprovisioned, and then frees it. Needs neither the Machine nor the Cluster.

use std::time::Duration;

use cluster_api::{
    WAIT,
    metal3::{HOST_ANNOTATION, Host, HostSpec, HostStatus, annotated_host},
};
use pintle_sdk::{ErrorCode, prelude::*};

use crate::{
    FINALIZER,
    failure::{Outcome, Reason::DeleteError, report},
    types::BareMetalMachine,
};

pub fn release(bmm: &mut BareMetalMachine, cx: &Context) -> Outcome<Action> {
    // A host is taken before the annotation is saved, so one may be ours without it.
    let hosts = match bmm.annotation(HOST_ANNOTATION) {
        Some(_) => Vec::from_iter(annotated_host(bmm, cx)?),
        None => cx.api().list()?,
    };
    if let Some(mut host) = hosts.into_iter().find(|host| bmm.consumes(host)) {
        // The bare-metal operator refuses to take such a host offline.
        let online = host.spec.online && host.spec.disable_power_off;
        if host.spec.image.is_some() || host.spec.user_data.is_some() || host.spec.online != online {
            edit(&mut host, |spec| (spec.image, spec.user_data, spec.online) = (None, None, online), cx)?;
            return Ok(Action::RequeueAfter(Duration::ZERO));
        }
        if !is_deprovisioned(&host.status) {
            return Ok(WAIT);
        }
        edit(&mut host, |spec| spec.consumer_ref = None, cx)?;
    }
    cx.api::<Secret>().delete(&bmm.user_data_secret()).map_err(report(DeleteError))?;
    bmm.remove_finalizer(FINALIZER);
    Ok(Action::Done)
}

fn edit(host: &mut Host, change: impl FnOnce(&mut HostSpec), cx: &Context) -> Outcome<()> {
    let edited = cx.api().locked().edit(host, |host| change(&mut host.spec));
    edited.unless(ErrorCode::NotFound).map(drop).map_err(report(DeleteError))
}

fn is_deprovisioned(host: &HostStatus) -> bool {
    match &*host.provisioning.state {
        "" | "registering" | "registration error" | "match profile" | "inspecting" => true,
        "ready" | "available" | "unmanaged" => true,
        "externally provisioned" => !host.powered_on,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_freed(state: &str, powered_on: bool) -> bool {
        let status = json!({"provisioning": {"state": state}, "poweredOn": powered_on});
        is_deprovisioned(&serde_json::from_value(status).unwrap())
    }

    #[test]
    fn a_host_is_freed_only_in_a_state_that_runs_nothing() {
        let idle = [
            "",
            "registering",
            "registration error",
            "match profile",
            "inspecting",
            "ready",
            "available",
            "unmanaged",
        ];
        for state in idle {
            assert!(is_freed(state, true), "{state}");
        }
        for state in
            ["provisioning", "provisioned", "deprovisioning", "provisioning error", "deleting", "new"]
        {
            assert!(!is_freed(state, false), "{state}");
        }
        assert!(is_freed("externally provisioned", false) && !is_freed("externally provisioned", true));
    }
}
