//! A Rust plugin that is built for WASI, with the compiler that `hack/wasi-rustc` provides.

#[path = "../e2e/authoring/desk.rs"]
#[allow(dead_code, reason = "the end-to-end tests use the rest")]
mod desk;

use std::fs;

use pintle_tests::{Cluster, Finish, Host, json, pintle, repository, temp_dir};

use self::desk::{BUILD_TIME, Desk};

const SOURCE: &str = r#"
use pintle_sdk::prelude::*;

struct Stamper;

impl Controller for Stamper {
    type Object = ConfigMap;

    fn describe(plugin: Manifest) -> Manifest {
        plugin.edits()
    }

    fn reconcile(map: &mut ConfigMap, _: &Context) -> Result<Action> {
        let seconds = std::time::UNIX_EPOCH.elapsed()?.as_secs();
        println!("it is {seconds}");
        let stamps = [("seconds", seconds.to_string()), ("id", uuid::Uuid::new_v4().to_string())];
        for (name, value) in stamps {
            map.data.entry(name.into()).or_insert(value);
        }
        Ok(Action::Done)
    }
}

export!(Stamper);
"#;

#[test]
fn the_system_clock_printing_and_randomness_work_and_replay() {
    let rustc = repository().join(".tools/wasi/rustc");
    assert!(rustc.exists(), "{} is missing: `hack/wasi-rustc` makes it", rustc.display());
    let mut desk = Desk::new();
    fs::create_dir_all(desk.dir.join("stamper/src")).unwrap();
    desk.enter("stamper");
    let package =
        "[package]\nname = 'stamper'\nedition = '2024'\n[lib]\ncrate-type = ['cdylib']\n[dependencies]\n";
    fs::write(desk.dir.join("Cargo.toml"), package).unwrap();
    fs::write(desk.dir.join("src/lib.rs"), SOURCE).unwrap();
    desk.add_dependencies(&format!("pintle-sdk.path = {}", json!(repository().join("guest-sdk"))));
    desk.add_dependencies("uuid = { version = '1', features = ['v4'] }");

    for target in ["wasm32-wasip1", "wasm32-wasip2"] {
        let built = desk
            .shell(&format!("pintle build --target {target}"))
            .env("RUSTC", &rustc)
            .finish_with("", BUILD_TIME);
        assert!(!built.stderr.contains("warning: stamper"), "{}", built.stderr);
        let (cluster, component, recordings) = (Cluster::shared(), built.success(), temp_dir());
        let (lab, started) = (cluster.fresh_namespace(), jiff::Timestamp::now().as_second());
        let host = Host::on(cluster).namespace(lab.name()).file(component.trim());
        let host = host.arg("--record-all").arg("--record").arg(recordings.path()).start();

        lab.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}));

        let map = lab.wait_for(("v1", "ConfigMap"), "a", |map| map["data"]["id"].is_string());
        let seconds: i64 = map["data"]["seconds"].as_str().unwrap().parse().unwrap();
        assert!((started..=jiff::Timestamp::now().as_second()).contains(&seconds), "{map}");
        assert_eq!(host.log.wait_text(&format!("it is {seconds}"))["message"], "plugin log");
        let recorded = host.log.wait_message("pass recorded");
        let replayed = pintle().arg("replay").arg(recorded["file"].as_str().unwrap()).finish().success();
        assert!(replayed.contains("cluster.save") && replayed.contains("The same as recorded"), "{replayed}");
    }
}
