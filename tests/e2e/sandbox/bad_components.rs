//! An update that cannot run is refused with its cause, and the old version carries on.

use pintle_tests::{fixture, json};

use super::wasi::COMPONENT;
use crate::plugins::rig::*;

#[test]
fn each_bad_component_is_named_for_what_it_is() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let good = rig.install("p", rig.spec(&[]))["status"]["active"].take();
    let whole = std::fs::read(fixture("rogue")).unwrap();
    let edited = |from, to| wat::parse_str(COMPONENT.replacen(from, to, 1)).unwrap();
    let newer_import =
        r#"(component (import "pintle:controller/teleport@1.1.0" (instance (export "go" (func))))"#;

    for (bytes, cause) in [
        (Vec::new(), "it is empty"),
        (whole[..whole.len() / 2].to_vec(), "not a valid WebAssembly component"),
        (wat::parse_str("(module)").unwrap(), "a WebAssembly core module"),
        (edited("pintle:controller/reconciler@1.0.0", "other:world/run@1.0.0"), "other:world/run"),
        (
            edited("reconciler@1.0.0", "reconciler@2.0.0"),
            "@2.0.0 and does not fit this host, which implements pintle:controller@1.",
        ),
        (edited("(component", newer_import), "pintle:controller/teleport@1.1.0"),
        (vec![0; (256 << 20) + 1], "larger than the limit of 256Mi"),
    ] {
        rig.write_file("rogue.wasm", bytes);
        assert_eq!(rig.wait_message("p", "InvalidPlugin", cause)["status"]["active"], good);
    }
    assert_served(&rig.lab, "one");
}

#[test]
fn each_bad_manifest_is_named_for_what_it_is() {
    let rig = Rig::new();
    let _host = rig.host().start();
    let good = rig.install("p", rig.spec(&[]))["status"]["active"].take();

    for (settings, cause) in [
        (json!({"manifestText": "{"}), "its manifest is not JSON"),
        (json!({"manifestText": "{}"}), "missing field `name`"),
        (json!({"manifest": {"future": true}}), "unknown field `future`"),
        (json!({"manifest": {"watches": vec![watch(CONFIG_MAP, "none"); 65]}}), "at most 64"),
        (
            json!({"manifest": {"watches": [watch(("../v1", "Secret"), "none")]}}),
            "not valid as an apiVersion",
        ),
        (json!({"padding": 4 << 20}), "larger than the limit of 4Mi"),
        (json!({"describe": [{"do": "hoard"}]}), "describing itself, the plugin was stopped"),
    ] {
        let mut spec = rig.spec(&[]);
        spec["settings"] = settings;
        rig.apply("p", spec);
        assert_eq!(rig.wait_message("p", "InvalidPlugin", cause)["status"]["active"], good);
    }
    assert_served(&rig.lab, "one");
}
