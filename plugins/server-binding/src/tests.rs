use pintle_sdk::{prelude::*, testing::Cluster};

use crate::{
    Bindings, SPEC_SUPPORTED,
    types::{MetalMachine, Server, ServerBinding},
};

/// A Server that a MetalMachine uses, with no binding yet.
fn lab() -> Cluster<Bindings> {
    let mut cluster = Cluster::<Bindings>::new();
    cluster.add_json::<Server>(json!({"metadata": {"name": "rack1-a"}}));
    cluster.add_json::<MetalMachine>(json!({
        "metadata": {
            "namespace": "lab", "name": "worker-0", "uid": "machine-uid",
            "labels": {"role": "worker"}, "finalizers": ["example.com/hold"],
        },
        "spec": {
            "serverRef": {"kind": "Server", "name": "rack1-a"},
            "serverClassRef": {"kind": "ServerClass", "name": "small"},
        },
    }));
    cluster
}

fn settled() -> Cluster<Bindings> {
    let mut cluster = lab();
    assert_eq!(cluster.reconcile("", "rack1-a").writes, ["create ServerBinding rack1-a"]);
    assert_eq!(cluster.reconcile("", "rack1-a").writes, ["patch ServerBinding rack1-a status"]);
    cluster
}

fn binding(cluster: &Cluster<Bindings>) -> ServerBinding {
    cluster.get("", "rack1-a").unwrap()
}

#[test]
fn a_used_server_gets_a_ready_binding_and_then_nothing_is_written() {
    let mut cluster = settled();
    let made = binding(&cluster);
    assert!(made.status.ready);
    assert_eq!(made.label("role"), Some("worker"));
    let machine =
        json!({"kind": "MetalMachine", "namespace": "lab", "name": "worker-0", "uid": "machine-uid"});
    assert_eq!(
        json!(made.spec),
        json!({"metalMachineRef": machine, "serverClassRef": {"kind": "ServerClass", "name": "small"}})
    );

    let pass = cluster.reconcile("", "rack1-a");
    assert_eq!(pass.result, Ok(Action::Done));
    assert!(pass.writes.is_empty());
}

#[test]
fn a_deleted_binding_comes_back_unless_its_machine_is_being_deleted() {
    let mut cluster = settled();
    let pass = cluster.delete::<ServerBinding>("", "rack1-a").reconcile("", "rack1-a");
    assert_eq!(pass.writes, ["create ServerBinding rack1-a"]);

    cluster.delete::<MetalMachine>("lab", "worker-0");
    let pass = cluster.delete::<ServerBinding>("", "rack1-a").reconcile("", "rack1-a");
    assert_eq!(pass.result, Ok(Action::Done));
    assert!(pass.writes.is_empty());
}

#[test]
fn without_its_server_a_binding_is_neither_ready_nor_restored() {
    let mut cluster = settled();
    let pass = cluster.delete::<Server>("", "rack1-a").reconcile("", "rack1-a");
    assert_eq!(pass.writes, ["patch ServerBinding rack1-a status"]);
    assert!(!binding(&cluster).status.ready);

    let pass = cluster.delete::<ServerBinding>("", "rack1-a").reconcile("", "rack1-a");
    assert_eq!(pass.result, Ok(Action::Done));
    assert!(pass.writes.is_empty());
}

#[test]
fn a_field_that_is_not_implemented_is_refused_until_it_is_removed() {
    let mut cluster = lab();
    cluster.add_json::<ServerBinding>(
        json!({"metadata": {"name": "rack1-a"}, "spec": {"newer": true}, "status": {"ready": true}}),
    );
    let error = cluster.reconcile("", "rack1-a").result.unwrap_err();
    assert!(error.is_terminal() && error.to_string().contains("spec.newer"), "{error}");
    let refused = binding(&cluster);
    assert!(!refused.status.ready);
    let condition = refused.status.conditions.as_ref().unwrap().get(SPEC_SUPPORTED).unwrap();
    assert_eq!((&*condition.reason, &condition.message), ("UnsupportedField", &error.to_string()));

    // The type lacks the field, so storing it again removes that.
    assert_eq!(cluster.add(&refused).reconcile("", "rack1-a").result, Ok(Action::Done));
    let mended = binding(&cluster).status;
    assert!(mended.ready);
    assert_eq!(mended.conditions.unwrap_or_default().get(SPEC_SUPPORTED), None);
}
