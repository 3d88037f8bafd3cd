//! A bad release: seen in advance with `pintle diff`, and rolled back by a canary.

use pintle_tests::installation::{Installation, PLUGIN};
use pintle_tests::sidero::{self, SERVER, SERVER_BINDING, wait_ready};
use pintle_tests::{Cluster, Finish, Host, Value, eventually, fixture, json, pintle};

use crate::narrator::{chapter, command, kubectl, observed, output, say};
use crate::stage::Stage;

const NAME: &str = "server-binding";
const FILE: &str = "server-binding-v2.wasm";

/// Leaves the stage with a host that runs Plugin resources.
pub fn play(Stage { cluster, host, .. }: &mut Stage) {
    diff(cluster);
    chapter("A bad canary is rolled back");
    say("The host is restarted to run Plugin resources, with version 2 as one. Forty more Servers arrive.");
    host.stop();
    let installation = Installation::on(cluster);
    *host = install(&installation);
    let servers = add_servers(cluster);
    bad_canary(cluster, host, &servers);
}

fn diff(cluster: &Cluster) {
    chapter("A new version shows what it would do");
    say("A release tidies up bindings, and has a test the wrong way round. We try it on the live cluster.");
    let (before, settings) = (cluster.list(SERVER_BINDING), "{fault: deletesBindings}");
    command(&format!("pintle diff {FILE} --settings '{settings}'"));
    let mut diff = pintle();
    diff.arg("diff").arg(fixture("server-binding-v2")).args(["--settings", settings]);
    let result = diff.arg("--kubeconfig").arg(cluster.kubeconfig().file()).finish();
    output(&result.stdout);
    let deletes = format!("{} to delete", before.len());
    assert!(result.status.code() == Some(1) && result.stdout.contains(&deletes), "{result}");
    assert_eq!(cluster.list(SERVER_BINDING), before, "the diff changed a binding");
    observed("it would delete every binding, and they are all still there");
}

fn install(installation: &Installation) -> Host {
    let mut rules = sidero::server_binding_rules();
    rules[0]["verbs"] = json!(["get", "list", "watch", "create", "patch"]);
    let source = json!({"file": installation.add_file(fixture("server-binding-v2"))});
    let rollout = json!({"steps": [{"percent": 25, "hold": "1m"}, {"percent": 50, "hold": "1m"}]});
    let mut plugin = installation
        .plugin(NAME, json!({"source": source, "permissions": {"rules": rules}, "rollout": rollout}));
    plugin["metadata"]["name"] = NAME.into();
    installation.cluster.apply(plugin);
    installation.host().start()
}

/// Every third has no `rack` label.
fn add_servers(cluster: &Cluster) -> Vec<String> {
    let names: Vec<_> = (0..40).map(|number| format!("node-{number}")).collect();
    for (number, name) in names.iter().enumerate() {
        let mut server = sidero::server(name);
        server["spec"]["accepted"] = true.into();
        server["metadata"]["labels"] = if number % 3 == 0 { json!({}) } else { json!({"rack": "r2"}) };
        cluster.create(server);
        cluster.create(sidero::metal_machine(name, name));
    }
    names.iter().for_each(|name| drop(wait_ready(cluster, name, true)));
    names
}

fn bad_canary(cluster: &Cluster, host: &Host, servers: &[String]) {
    say(
        "The next release panics on a Server with no rack label. The Plugin's first step gives it 25% of them.",
    );
    let log = host.log.since_now();
    kubectl(
        cluster,
        &format!(
            r#"patch plugin {NAME} --type=merge -p {{"spec":{{"settings":{{"fault":"assumesRack"}}}}}}"#
        ),
    );
    let plugin =
        cluster.wait_for(PLUGIN, NAME, |plugin| plugin["status"]["candidate"]["rolledBack"].is_object());
    command(&format!("pintle status {NAME}"));
    output(
        &pintle().args(["status", NAME, "--kubeconfig"]).arg(cluster.kubeconfig().file()).finish().success(),
    );

    let [old, new] = ["active", "candidate"].map(|which| &plugin["status"][which]["revision"]);
    let passes = || log.lines().into_iter().filter(|line| line["woken_by"].is_string());
    let mut tried: Vec<Value> =
        passes().filter(|pass| pass["revision"] == *new).map(|pass| pass["key"].clone()).collect();
    tried.sort_by_key(Value::to_string);
    tried.dedup();
    let all = cluster.list(SERVER_BINDING).len();
    assert!(tried.len() < all / 2, "the candidate had {tried:?}");
    eventually("the old revision has revisited the candidate's bindings", || {
        tried.iter().all(|key| {
            passes().rfind(|pass| pass["key"] == *key).is_some_and(|pass| pass["revision"] == *old)
        })
    });
    observed(&format!("it was rolled back unaided, having seen {} of the {all} bindings", tried.len()));

    let failed = log.wait("a failed pass on a new Server", |line| {
        line["message"] == "pass failed" && servers.iter().any(|name| line["key"] == **name)
    });
    let name = failed["key"].as_str().expect("a pass has a key");
    cluster.patch(SERVER, name, json!({"spec": {"accepted": false}}));
    wait_ready(cluster, name, false);
    observed(&format!(
        "the old revision has them back: {name}, where the new one panicked, follows its Server again"
    ));
}
