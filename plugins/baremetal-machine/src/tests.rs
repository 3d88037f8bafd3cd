use std::time::Duration;

use cluster_api::{
    CLUSTER_LABEL, WAIT,
    metal3::{HOST_ANNOTATION, Host},
    v1alpha2,
};
use pintle_sdk::{prelude::*, testing::Cluster};
use serde_json::Value;

use crate::{
    FINALIZER, Machines,
    types::{BareMetalCluster, BareMetalMachine, Node},
};

const PATCH: &str = "patch BareMetalMachine lab/core-0";
const PATCH_STATUS: &str = "patch BareMetalMachine lab/core-0 status";
const PATCH_HOST: &str = "patch BareMetalHost lab/large";

fn lab(infrastructure: Value) -> Cluster<Machines> {
    let core = json!({"namespace": "lab", "name": "core"});
    let owner =
        json!({"apiVersion": "cluster.x-k8s.io/v1alpha2", "kind": "Machine", "name": "m", "uid": "1"});
    let mut cluster = Cluster::<Machines>::new();
    cluster.add_json::<BareMetalCluster>(json!({"metadata": core, "spec": infrastructure}));
    cluster.add_json::<v1alpha2::Cluster>(json!({
        "metadata": core,
        "spec": {"infrastructureRef": {"name": "core"}},
        "status": {"infrastructureReady": true},
    }));
    cluster.add_json::<v1alpha2::Machine>(json!({
        "metadata": {"namespace": "lab", "name": "m", "labels": {CLUSTER_LABEL: "core"}},
        "spec": {"bootstrap": {"data": "I2Nsb3VkLWNvbmZpZwo="}},
        "status": {"bootstrapReady": true},
    }));
    cluster.add_json::<BareMetalMachine>(json!({
        "metadata": {"namespace": "lab", "name": "core-0", "ownerReferences": [owner]},
        "spec": {
            "image": {"url": "node.img", "checksum": "node.img.md5sum"},
            "hostSelector": {"matchLabels": {"size": "large"}},
        },
    }));
    for size in ["small", "large"] {
        cluster.add_json::<Host>(json!({
            "metadata": {"namespace": "lab", "name": size, "uid": size, "labels": {"size": size}},
            "status": {"hardware": {"nics": [{"ip": "192.0.2.20"}]}},
        }));
    }
    cluster
}

fn machine(cluster: &Cluster<Machines>) -> BareMetalMachine {
    cluster.get("lab", "core-0").unwrap()
}

fn host(cluster: &Cluster<Machines>) -> Host {
    cluster.get("lab", "large").unwrap()
}

/// The bare-metal operator's part.
fn set_host_state(cluster: &mut Cluster<Machines>, state: &str) {
    let mut host = host(cluster);
    host.status.provisioning.state = state.into();
    cluster.add(&host);
}

#[track_caller]
fn assert_pass(cluster: &mut Cluster<Machines>, next: Action, writes: &[&str]) {
    let pass = cluster.reconcile("lab", "core-0");
    assert_eq!(pass.result, Ok(next));
    assert_eq!(pass.writes, writes);
}

fn with_provisioned_host(infrastructure: Value) -> Cluster<Machines> {
    let mut cluster = lab(infrastructure);
    assert_pass(&mut cluster, WAIT, &[PATCH, "create Secret lab/core-0-user-data", PATCH_HOST, PATCH]);
    assert_pass(&mut cluster, WAIT, &[]);
    set_host_state(&mut cluster, "provisioned");
    cluster
}

#[test]
fn a_machine_takes_a_matching_host_and_is_ready_once_that_is_provisioned() {
    let mut cluster = with_provisioned_host(json!({}));
    let taken = host(&cluster);
    assert!(taken.spec.online && machine(&cluster).consumes(&taken));
    assert_eq!(taken.spec.image.unwrap().url, "node.img");
    let secret = cluster.get::<Secret>("lab", &taken.spec.user_data.unwrap().name).unwrap();
    assert_eq!(secret.data["userData"].0, b"#cloud-config\n");

    assert_pass(&mut cluster, Action::Done, &[PATCH, PATCH_STATUS]);
    let bmm = machine(&cluster);
    assert!(bmm.status.ready && bmm.has_finalizer(FINALIZER));
    assert_eq!(bmm.annotation(HOST_ANNOTATION), Some("lab/large"));
    assert_eq!(bmm.spec.provider_id.as_deref(), Some("metal3://large"));
    assert_eq!(json!(bmm.status.addresses), json!([{"type": "InternalIP", "address": "192.0.2.20"}]));
    assert!(cluster.reconcile("lab", "core-0").writes.is_empty());
}

#[test]
fn with_no_cloud_provider_a_machine_waits_for_its_node_and_gives_it_the_id() {
    let mut cluster = with_provisioned_host(json!({"noCloudProvider": true}));
    assert_pass(&mut cluster, WAIT, &[]);

    let metadata = ObjectMeta::named("node-0").with_labels([("metal3.io/uuid", "large")]);
    let pass = cluster.add_remote(&Node { metadata, ..Default::default() }).reconcile("lab", "core-0");
    assert_eq!(pass.writes, ["remote patch Node node-0", PATCH, PATCH_STATUS]);
    assert_eq!(pass.writes[0].body, json!({"spec": {"providerID": "metal3://large"}}));
    assert!(machine(&cluster).status.ready);
}

#[test]
fn a_deleted_machine_stays_until_its_host_is_deprovisioned_and_freed() {
    let mut cluster = with_provisioned_host(json!({}));
    cluster.delete::<BareMetalMachine>("lab", "core-0");
    assert_pass(&mut cluster, Action::RequeueAfter(Duration::ZERO), &[PATCH_HOST]);
    let spec = host(&cluster).spec;
    assert!(!spec.online && spec.image.is_none() && spec.user_data.is_none() && spec.consumer_ref.is_some());
    assert_pass(&mut cluster, WAIT, &[]);

    set_host_state(&mut cluster, "ready");
    assert_pass(&mut cluster, Action::Done, &[PATCH_HOST, "delete Secret lab/core-0-user-data", PATCH]);
    assert_eq!(host(&cluster).spec.consumer_ref, None);
    assert!(cluster.get::<BareMetalMachine>("lab", "core-0").is_none());
}

#[test]
fn a_missing_cluster_is_shown_in_the_status_and_no_host_is_taken() {
    let mut cluster = lab(json!({}));
    let pass = cluster.delete::<v1alpha2::Cluster>("lab", "core").reconcile("lab", "core-0");
    let why = r#"Cluster "core" does not exist"#;
    assert_eq!(pass.result, Err(Error::new(why)));
    assert_eq!(pass.writes, [PATCH_STATUS]);
    let status = machine(&cluster).status;
    assert_eq!(status.error_reason.as_deref(), Some("InvalidConfiguration"));
    assert_eq!(status.error_message.as_deref(), Some(why));
}
