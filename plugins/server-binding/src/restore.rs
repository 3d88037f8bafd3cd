//! Brings back the binding of a Server that a MetalMachine still uses.

use pintle_sdk::prelude::*;

use crate::types::{BindingSpec, MetalMachine, Server, ServerBinding};

pub const SERVER_NAME: &str = "spec.serverRef.name";

pub fn restore(name: &str, cx: &Context) -> Result<Action> {
    let machines = cx.api::<MetalMachine>().all_namespaces().index(SERVER_NAME, name).list()?;
    if let Some(machine) = claimant(&machines)
        && let Some(server) = cx.get::<Server>(name)?
    {
        cx.api().create_if_absent(&binding(machine, &server))?;
    }
    Ok(Action::Done)
}

/// The oldest that is not being deleted, so that the choice never depends on list order.
fn claimant(machines: &[MetalMachine]) -> Option<&MetalMachine> {
    let live = machines.iter().filter(|machine| !machine.is_terminating());
    live.min_by_key(|machine| (&machine.metadata.creation_timestamp, machine.key()))
}

fn binding(machine: &MetalMachine, server: &Server) -> ServerBinding {
    let reference = |kind: &str, name: &str| ObjectReference {
        kind: kind.into(),
        name: name.into(),
        ..Default::default()
    };
    let class = server.metadata.owner_references.iter().rfind(|owner| owner.kind == "ServerClass");
    ServerBinding {
        metadata: ObjectMeta::named(server.name()).with_labels(&machine.metadata.labels),
        spec: BindingSpec {
            metal_machine_ref: ObjectReference {
                namespace: machine.namespace().into(),
                uid: machine.metadata.uid.clone(),
                ..reference("MetalMachine", machine.name())
            },
            server_class_ref: class
                .map(|class| reference("ServerClass", &class.name))
                .or_else(|| machine.spec.server_class_ref.clone()),
            ..Default::default()
        }
        .into(),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    fn machine(namespace: &str, name: &str, created: u64) -> MetalMachine {
        let mut metadata = ObjectMeta::named(name);
        metadata.namespace = namespace.into();
        metadata.creation_timestamp = Some((UNIX_EPOCH + Duration::from_secs(created)).into());
        MetalMachine { metadata, ..Default::default() }
    }

    #[test]
    fn the_oldest_live_machine_wins_and_ties_go_by_namespace_then_name() {
        let mut deleted = machine("a", "deleted", 1);
        deleted.metadata.deletion_timestamp = Some(UNIX_EPOCH.into());
        let machines =
            [deleted, machine("a", "a", 3), machine("c", "a", 2), machine("b", "z", 2), machine("b", "y", 2)];
        assert_eq!(claimant(&machines).unwrap().key(), Key::new("b", "y"));
    }
}
