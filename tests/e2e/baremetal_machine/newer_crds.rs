//! On the BareMetalHost of newer releases, and with fields that no release has yet.

use super::*;

fn newer() -> &'static Cluster {
    Cluster::with_newer_crds("baremetal-machine")
}

#[test]
fn a_field_that_is_not_implemented_is_named_before_a_host_is_taken_and_does_not_hold_a_deletion() {
    let lab = Lab::on(newer());
    let switch = |kind, name, on| lab.patch(kind, name, json!({"spec": {"nextSwitch": on}}));
    switch(BARE_METAL_MACHINE, "bm", true);
    switch(BARE_METAL_CLUSTER, "bc", true);
    let free = lab.h1();
    let host = PORT.host_on(newer(), &lab).start();
    host.log.wait_pass(&lab.key("bm"));
    assert_eq!(lab.h1(), free);
    lab.wait_error("InvalidConfiguration", "spec.nextSwitch");

    switch(BARE_METAL_MACHINE, "bm", false);
    lab.wait_error(
        "InvalidConfiguration",
        "BareMetalCluster \"bc\": this plugin does not implement spec.nextSwitch",
    );
    assert_eq!((lab.h1(), lab.bm()["metadata"].get("finalizers")), (free, None));

    switch(BARE_METAL_CLUSTER, "bc", false);
    lab.wait_associated("h1");
    switch(BARE_METAL_MACHINE, "bm", true);
    lab.delete(BARE_METAL_MACHINE, "bm");
    lab.wait_gone(BARE_METAL_MACHINE, "bm");
    assert_eq!(assignment(&lab.h1()), json!({"online": false}));
}

#[test]
fn a_host_that_must_not_be_powered_off_is_freed_and_stays_online() {
    let lab = Lab::on(newer());
    lab.patch(BARE_METAL_HOST, "h1", json!({"spec": {"online": true, "disablePowerOff": true}}));
    let _host = PORT.host_on(newer(), &lab).start();
    lab.wait_associated("h1");
    assert_eq!(lab.h1()["spec"]["image"], image());

    lab.delete(BARE_METAL_MACHINE, "bm");
    lab.wait_gone(BARE_METAL_MACHINE, "bm");
    assert_eq!(assignment(&lab.h1()), json!({"online": true}));
}
