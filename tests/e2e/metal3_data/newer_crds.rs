//! On the CRDs of newer Metal3 releases.

use super::*;

fn newer() -> &'static Cluster {
    Cluster::with_newer_crds("metal3-data")
}

fn set_sections(lab: &Lab, sections: Value) {
    lab.patch(TEMPLATE, "t", json!({"spec": sections}));
}

/// The message of the first pass that fails or waits, which must have claimed and made nothing.
#[track_caller]
fn refusal(lab: &Lab, host: &Host) -> String {
    let ends = |line: &Value| line["message"] == "pass failed" || line["message"] == "pass done";
    let pass = host.log.wait("a pass", |line| line["key"] == lab.key("t-3") && ends(line));
    assert_eq!(pass["terminal"], true, "{pass}");
    assert_eq!((lab.list(IP_CLAIM), lab.list(SECRET)), (vec![], vec![]));
    assert_eq!(lab.data()["spec"].get("networkData"), None);
    lab.data()["status"]["errorMessage"].as_str().unwrap().into()
}

#[test]
fn a_gateway_comes_from_the_pool_of_its_reference() {
    let mut sections = generic_network();
    let pool = json!({"apiGroup": "ipam.metal3.io", "kind": "IPPool", "name": "p"});
    sections["networkData"]["networks"]["ipv4"][0]["routes"] =
        json!([{"network": "0.0.0.0", "gateway": {"fromPoolRef": pool}}]);
    let lab = Lab::on(newer(), sections);
    let host = PORT.host_on(newer(), &lab).start();
    common::wait_requeue(&host.log, &lab.key("t-3"));
    assert_eq!(common::names(&lab.list(IP_CLAIM)), ["t-3-p"]);
    lab.allocate_generic();
    lab.allocate("t-3-p");

    lab.wait_ready();
    let network = &lab.rendered("networkData")["networks"][0];
    assert_eq!([&network["ip_address"], &network["routes"][0]["gateway"]], ["10.1.0.7", "172.20.4.1"]);
}

#[test]
fn template_fields_that_are_not_implemented_are_named_before_any_claim_and_do_not_hold_a_deletion() {
    let mut sections = pooled_network();
    sections["networkData"]["networks"]["ipv4"][0]["routes"][0]["gateway"] =
        json!({"fromPoolAnnotation": {"object": "machine", "annotation": "pool"}});
    let mac = json!({"fromHostInterface": "eno1"});
    sections["networkData"]["links"] =
        json!({"ethernets": [{"id": "eno1", "type": "phy", "macAddress": mac, "name": "uplink"}]});
    sections["metaData"] = json!({
        "fromHostInterfaces": [{"key": "mac", "interface": "eno1", "fromBootMAC": true}],
        "objectNames": [{"key": "name", "object": "machine", "prefix": "node-"}],
    });
    let lab = Lab::on(newer(), sections.clone());
    let host = PORT.host_on(newer(), &lab).start();
    let message = refusal(&lab, &host);
    for words in [
        "template \"t\"",
        "spec.metaData.fromHostInterfaces[0].fromBootMAC",
        "spec.metaData.objectNames[0].prefix",
        "spec.networkData.links.ethernets[0].name",
        "spec.networkData.networks.ipv4[0].routes[0].gateway.fromPoolAnnotation",
    ] {
        assert!(message.contains(words), "{message}");
    }

    set_sections(&lab, json!({"metaData": null, "networkData": null}));
    set_sections(&lab, pooled_network());
    lab.allocate("t-3-p");
    lab.wait_for(SECRET, "mm-networkdata", |_| true);
    lab.wait_ready();

    set_sections(&lab, sections);
    lab.wait_for(METAL3_DATA, "t-3", |data| data["status"]["errorMessage"].is_string());
    lab.delete(METAL3_DATA, "t-3");
    lab.wait_gone(METAL3_DATA, "t-3");
    assert_eq!(lab.list(IP_CLAIM), Vec::<Value>::new());
}

#[test]
fn a_field_of_the_metal3data_is_named_too() {
    let lab = Lab::on(newer(), pooled_network());
    let switch = |on| lab.patch(METAL3_DATA, "t-3", json!({"spec": {"nextSwitch": on}}));
    switch(true);
    let host = PORT.host_on(newer(), &lab).start();
    assert!(refusal(&lab, &host).contains("spec.nextSwitch"));
    assert_eq!(lab.data()["metadata"].get("finalizers"), None);

    switch(false);
    lab.allocate("t-3-p");
    lab.wait_ready();
    switch(true);
    lab.delete(METAL3_DATA, "t-3");
    lab.wait_gone(METAL3_DATA, "t-3");
}
