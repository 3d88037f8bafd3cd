//! One plugin, installed and removed for each tenant with `scaffold` and kubectl.

use pintle_tests::installation::PLUGIN;
use pintle_tests::{Api, DEADLINE, Finish, Output, Value, fixture, json, parse_yaml};

use super::rig::*;

fn scaffold(rig: &Rig, settings: &Value, lab: &Api, flags: &[&str]) -> Output {
    let mut command = rig.command(&["scaffold", "-n", lab.name(), "--settings", &settings.to_string()]);
    command.arg(fixture("rogue")).args(flags).finish()
}

#[track_caller]
fn kubectl(rig: &Rig, verb: &str, yaml: &str) {
    rig.cluster.kubectl().args([verb, "-f", "-"]).finish_with(yaml, DEADLINE).success();
}

#[test]
fn removing_the_first_tenant_leaves_the_second_with_its_objects_and_roles() {
    let (rig, group) = (Rig::new(), format!("{}.test", unique("shipped")));
    let (api_version, labs) = (format!("{group}/v1"), [&rig.lab, &rig.cluster.fresh_namespace()]);
    let shipped = crd(&group, "Parcel", "Namespaced", free_form());
    let settings = json!({"manifest": {"crds": [shipped.to_string()]}});
    let tenant = |lab: &Api| {
        let account = rig.lab.key("shared");
        let output = scaffold(&rig, &settings, lab, &["--name", lab.name(), "--service-account", &account]);
        let warned = output.stderr.contains("--crds only");
        let yaml = output.success();
        kubectl(&rig, "apply", &yaml);
        (yaml, warned)
    };

    let (first, first_was_warned) = tenant(labs[0]);
    rig.cluster.apply_crds(vec![shipped.clone()]);
    let (second, second_was_warned) = tenant(labs[1]);
    let parcel =
        labs[1].create(json!({"apiVersion": api_version, "kind": "Parcel", "metadata": {"name": "p"}}));
    kubectl(&rig, "delete", &first);

    assert_eq!(labs[1].get((&api_version, "Parcel"), "p"), parcel);
    kubectl(&rig, "get", &second);
    assert_eq!((first_was_warned, second_was_warned), (true, false));
    assert!(parse_yaml(&second).iter().all(|document| document["kind"] != shipped["kind"]));
}

#[test]
fn a_second_tenant_cannot_take_the_first_ones_name_by_default() {
    let (rig, name) = (Rig::new(), unique("shared"));
    let (settings, other) = (json!({"manifest": {"name": name}}), rig.cluster.fresh_namespace());
    kubectl(&rig, "apply", &scaffold(&rig, &settings, &rig.lab, &[]).success());

    scaffold(&rig, &settings, &other, &[]).failure(&[&name, rig.lab.name(), "--name"]);

    scaffold(&rig, &settings, &rig.lab, &[]).success();
    scaffold(&rig, &settings, &rig.lab, &["-n", other.name()]).success();
    scaffold(&rig, &settings, &other, &["--name", &name]).success();
    rig.cluster.delete(PLUGIN, &name);
}
