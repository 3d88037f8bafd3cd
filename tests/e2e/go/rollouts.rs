//! The host's own tools on a Go operator. They share a test, since a start is slow.

use std::ops::Range;
use std::path::Path;

use pintle_tests::installation::percentile;
use pintle_tests::{Api, Cluster, Finish, Value, fixture, json, pintle, temp_dir};

use super::chores::add_chore;
use super::site::{ORCHARD, Site};
use super::trees::{wait_reason, wait_sign};
use super::{TREE, object};
use crate::plugins::rig::CONFIG_MAP;
use crate::rollouts::lab::exits;

#[test]
fn it_is_replayed_diffed_rolled_out_and_given_a_secret() {
    let (cluster, recordings) = (Cluster::start(), temp_dir());
    let site =
        Site::plugin(&cluster, false, &["--record", recordings.path().to_str().unwrap(), "--record-all"]);
    let lab = cluster.namespace("lab");
    let [inside, outside] = [0..50, 50..100].map(|percents| plant_in(&lab, percents));

    replay(&site, &lab, recordings.path(), &inside);
    diff(&site);
    canary(&site, &lab, &inside, &outside);
    setting_from_a_secret(&site, &lab, &inside);
}

/// Plants a tree that a canary takes over when its percent passes these numbers.
fn plant_in(lab: &Api, percents: Range<u32>) -> String {
    let mut names = (0..).map(|number| format!("tree{number}"));
    let name = names.find(|name| percents.contains(&percentile(&lab.key(name)))).unwrap();
    lab.create(object(TREE, &name, json!({"variety": "apple", "branches": 3})));
    wait_reason(lab, &name, "Growing");
    name
}

fn season(season: &str) -> Value {
    json!({"env": {"ORCHARD_SEASON": season}})
}

fn replay(site: &Site, lab: &Api, recordings: &Path, tree: &str) {
    let replay = |code, name: &str, controller: &str, flags: &[&str]| {
        let is_own = |file: &Path| {
            let recording: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
            recording["controller"] == controller
        };
        let file = |line: &Value| recordings.join(line["file"].as_str().unwrap());
        let line = site.log().wait("the first pass's recording", |line| {
            line["message"] == "pass recorded" && line["key"] == lab.key(name) && is_own(&file(line))
        });
        exits(code, pintle().arg("replay").arg(file(&line)).arg(fixture("orchard")).args(flags).finish())
    };

    // It writes the time and random values.
    add_chore(lab, "rained-off", "error", 2);
    let text = replay(0, "rained-off", "chore", &[]);
    assert!(text.contains("The same as recorded: failed"), "{text}");

    let text = replay(0, tree, "tree", &[]);
    assert!(text.contains(&format!("cluster.create ConfigMap lab/{tree}-sign")), "{text}");
    let text = replay(1, tree, "tree", &["--settings", &season("autumn").to_string()]);
    assert!(text.contains(r#"data.season: "spring" -> "autumn""#), "{text}");
}

fn diff(site: &Site) {
    let diff = |code, flags: &[&str]| {
        let mut command = pintle();
        command.arg("diff").arg(fixture("orchard")).arg("--kubeconfig").arg(site.cluster.kubeconfig().file());
        exits(code, command.args(["--installed", &site.installation().name(ORCHARD)]).args(flags).finish())
    };
    site.log().wait_pass("lab/rained-off");
    diff(0, &[]);
    let text = diff(1, &["--settings", &season("autumn").to_string()]);
    assert_eq!(text.matches(r#"~ data.season: "spring" -> "autumn""#).count(), 2, "{text}");
    assert!(text.contains("0 to create, 2 to change, 0 to delete, 0 failed"), "{text}");
}

fn canary(site: &Site, lab: &Api, inside: &str, outside: &str) {
    let half = |hold| json!({"steps": [{"percent": 50, "hold": hold}]});
    site.installation().edit(ORCHARD, json!({"settings": season("autumn"), "rollout": half("1h")}));
    wait_sign(lab, inside, "season", "autumn");
    lab.delete(CONFIG_MAP, &format!("{outside}-sign"));
    wait_sign(lab, outside, "season", "spring");

    site.installation().edit(ORCHARD, json!({"rollout": half("0s")}));
    site.installation().wait_running(ORCHARD);
    wait_sign(lab, outside, "season", "autumn");
}

/// By a plain swap.
fn setting_from_a_secret(site: &Site, lab: &Api, tree: &str) {
    let data = json!({"name": "Ada Pomona"});
    lab.create(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keeper"}, "stringData": data}),
    );
    let from = json!({"secret": {"namespace": "lab", "name": "keeper"}, "key": "name", "path": "env.ORCHARD_KEEPER"});
    site.installation().edit(ORCHARD, json!({"settingsFrom": [from], "rollout": null}));
    assert_eq!(wait_sign(lab, tree, "keeper", "Ada Pomona")["data"]["season"], "autumn");
}
