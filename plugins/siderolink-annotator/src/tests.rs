use pintle_sdk::{prelude::*, testing::Cluster};

use crate::{
    Annotator,
    types::{MetalMachine, ServerBinding},
};

fn lab(address: &str) -> Cluster<Annotator> {
    let owner =
        json!({"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Machine", "name": "edge-1", "uid": "1"});
    let mut cluster = Cluster::<Annotator>::new();
    cluster.add_json::<MetalMachine>(
        json!({"metadata": {"namespace": "lab", "name": "worker-1", "ownerReferences": [owner]}}),
    );
    cluster.add_json::<ServerBinding>(json!({
        "metadata": {"name": "rack2-a", "labels": {"cluster.x-k8s.io/cluster-name": "edge"}},
        "spec": {
            "metalMachineRef": {"kind": "MetalMachine", "namespace": "lab", "name": "worker-1"},
            "siderolink": {"address": address, "publicKey": "sample"},
        },
    }));
    cluster
}

#[test]
fn every_pass_publishes_the_record_under_the_canonical_address_and_writes_nothing() {
    let mut cluster = lab("FDAE:0:0:1::07/64");
    let record = json!({
        "server_uuid": "rack2-a", "namespace": "lab", "metal_machine": "worker-1",
        "cluster": "edge", "machine": "edge-1",
    });
    for _ in 0..2 {
        let pass = cluster.reconcile("", "rack2-a");
        assert_eq!(pass.result, Ok(Action::Done));
        assert_eq!(json!(pass.published), json!({"fdae:0:0:1::7": record}));
        assert!(pass.writes.is_empty());
    }
}

#[test]
fn a_record_outlasts_its_metal_machine_but_not_its_binding() {
    let mut cluster = lab("10.5.0.9/24");
    let pass = cluster.delete::<MetalMachine>("lab", "worker-1").reconcile("", "rack2-a");
    assert_eq!(pass.result, Ok(Action::Done));
    assert_eq!(pass.published["10.5.0.9"]["metal_machine"], "worker-1");
    assert_eq!(pass.published["10.5.0.9"]["machine"], "");

    let pass = cluster.delete::<ServerBinding>("", "rack2-a").reconcile("", "rack2-a");
    assert_eq!(pass.result, Ok(Action::Done));
    assert!(pass.published.is_empty());
}

#[test]
fn a_binding_with_no_address_in_cidr_form_has_no_record() {
    for address in ["", "10.5.0.9"] {
        let pass = lab(address).reconcile("", "rack2-a");
        assert_eq!(pass.result, Ok(Action::Done), "{address:?}");
        assert!(pass.published.is_empty(), "{address:?}");
    }
}

#[test]
fn a_field_that_is_not_implemented_is_refused_and_nothing_is_published() {
    let mut cluster = Cluster::<Annotator>::new();
    cluster.add_json::<ServerBinding>(json!({
        "metadata": {"name": "rack2-a"},
        "spec": {"siderolink": {"address": "10.5.0.9/24", "newer": true}},
    }));
    let pass = cluster.reconcile("", "rack2-a");
    let error = pass.result.unwrap_err();
    assert!(error.is_terminal() && error.to_string().contains("spec.siderolink.newer"), "{error}");
    assert!(pass.published.is_empty());
}
