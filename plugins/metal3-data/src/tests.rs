use cluster_api::{
    CLUSTER_LABEL, WAIT,
    metal3::{HOST_ANNOTATION, Host},
    v1beta1::{self, Machine},
};
use pintle_sdk::{prelude::*, testing::Cluster};
use serde_json::Value;

use crate::{
    Data, FINALIZER,
    template::Template,
    types::{DataClaim, Metal3Address, Metal3Claim, Metal3ClaimStatus, Metal3Data, Metal3Machine},
};

const PATCH: &str = "patch Metal3Data lab/data-3";
const PATCH_STATUS: &str = "patch Metal3Data lab/data-3 status";

fn named(name: &str) -> Value {
    json!({"namespace": "lab", "name": name, "labels": {CLUSTER_LABEL: "edge"}})
}

/// A machine's three objects share one name.
fn owned_by<T: Resource>() -> Value {
    let (kind, mut metadata) = (T::KIND, named("edge-0"));
    metadata["ownerReferences"] =
        json!([{"apiVersion": kind.api_version(), "kind": kind.name(), "name": "edge-0", "uid": "1"}]);
    metadata
}

fn lab() -> Cluster<Data> {
    let mut cluster = Cluster::<Data>::new();
    cluster.add_json::<v1beta1::Cluster>(json!({"metadata": named("edge")}));
    cluster.add_json::<Host>(json!({"metadata": named("rack2-a")}));
    cluster.add_json::<Machine>(json!({"metadata": named("edge-0")}));
    let mut metadata = owned_by::<Machine>();
    metadata["annotations"] = json!({HOST_ANNOTATION: "lab/rack2-a"});
    cluster.add_json::<Metal3Machine>(json!({"metadata": metadata, "spec": {"dataTemplate": {"name": "t"}}}));
    cluster.add_json::<DataClaim>(json!({"metadata": owned_by::<Metal3Machine>()}));
    let template = json!({
        "clusterName": "edge",
        "metaData": {"indexes": [{"key": "hostname", "prefix": "worker-"}]},
        "networkData": {"networks": {"ipv4": [{"id": "a", "link": "eno1", "ipAddressFromIPPool": "nodes"}]}},
    });
    cluster.add_json::<Template>(json!({"metadata": named("t"), "spec": template}));
    cluster.add_json::<Metal3Data>(json!({
        "metadata": named("data-3"),
        "spec": {"index": 3, "template": {"name": "t"}, "claim": {"name": "edge-0"}},
    }));
    cluster
}

fn with_pending_claim() -> Cluster<Data> {
    let mut cluster = lab();
    let pass = cluster.reconcile("lab", "data-3");
    assert_eq!(pass.result, Ok(WAIT));
    assert_eq!(pass.writes, [PATCH, "create IPClaim lab/data-3-nodes", PATCH]);
    cluster
}

/// The address manager's part.
fn answer_claim(cluster: &mut Cluster<Data>, status: Value) {
    let claim = cluster.get::<Metal3Claim>("lab", "data-3-nodes").unwrap();
    let status: Metal3ClaimStatus = serde_json::from_value(status).unwrap();
    cluster.add(&Metal3Claim { status, ..claim });
}

fn data(cluster: &Cluster<Data>) -> Metal3Data {
    cluster.get("lab", "data-3").unwrap()
}

/// Without quotes, which have a test of their own.
fn rendered(cluster: &Cluster<Data>, secret: &ObjectReference, key: &str) -> String {
    let secret = cluster.get::<Secret>(&secret.namespace, &secret.name).unwrap();
    assert!(secret.is_owned_by(&data(cluster)));
    String::from_utf8_lossy(&secret.data[key].0).replace('"', "")
}

#[test]
fn both_secrets_are_rendered_once_the_address_is_allocated() {
    let mut cluster = with_pending_claim();
    assert!(cluster.reconcile("lab", "data-3").writes.is_empty());
    cluster.add_json::<Metal3Address>(
        json!({"metadata": named("nodes-10"), "spec": {"address": "192.0.2.10", "prefix": 24}}),
    );
    answer_claim(&mut cluster, json!({"address": {"name": "nodes-10"}}));

    let pass = cluster.reconcile("lab", "data-3");
    assert_eq!(pass.result, Ok(Action::Done));
    assert_eq!(
        pass.writes,
        ["create Secret lab/edge-0-metadata", "create Secret lab/edge-0-networkdata", PATCH_STATUS]
    );
    let settled = data(&cluster);
    assert!(settled.status.ready && settled.has_finalizer(FINALIZER));
    let meta = rendered(&cluster, &settled.spec.meta_data, "metaData");
    assert_eq!(meta, "hostname: worker-3\nproviderid: lab/rack2-a/edge-0\n");
    let network = rendered(&cluster, &settled.spec.network_data, "networkData");
    for line in ["ip_address: 192.0.2.10\n", "netmask: 255.255.255.0\n"] {
        assert!(network.contains(line), "{network}");
    }
    assert!(cluster.reconcile("lab", "data-3").writes.is_empty());
}

#[test]
fn a_deleted_metal3data_gives_its_claim_back_before_it_goes() {
    let mut cluster = with_pending_claim();
    let pass = cluster.delete::<Metal3Data>("lab", "data-3").reconcile("lab", "data-3");
    assert_eq!(pass.result, Ok(Action::Done));
    assert_eq!(pass.writes, ["patch IPClaim lab/data-3-nodes", "delete IPClaim lab/data-3-nodes", PATCH]);
    assert!(cluster.get::<Metal3Claim>("lab", "data-3-nodes").is_none());
    assert!(cluster.get::<Metal3Data>("lab", "data-3").is_none());
}

#[test]
fn a_failed_allocation_is_shown_in_the_status_and_nothing_is_rendered() {
    let mut cluster = with_pending_claim();
    answer_claim(&mut cluster, json!({"errorMessage": "exhausted"}));
    let pass = cluster.reconcile("lab", "data-3");
    let why = r#"pool "nodes": no address was allocated: exhausted"#;
    assert_eq!(pass.result, Err(Error::new(why)));
    assert_eq!(pass.writes, [PATCH_STATUS]);
    assert_eq!(json!(data(&cluster).status), json!({"ready": false, "errorMessage": why}));
}

#[test]
fn nothing_is_written_while_the_cluster_is_paused() {
    let mut cluster = lab();
    cluster.add_json::<v1beta1::Cluster>(json!({"metadata": named("edge"), "spec": {"paused": true}}));
    let pass = cluster.reconcile("lab", "data-3");
    assert_eq!(pass.result, Ok(WAIT));
    assert!(pass.writes.is_empty());
}
