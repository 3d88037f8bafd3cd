//! `examples/pools`, installed as its README says, on a host that has only the roles that `pintle scaffold` prints.

use pintle_tests::installation::{Installation, PLUGIN};
use pintle_tests::{
    Cluster, DEADLINE, Finish, Host, Kind, Output, Value, eventually, example, free_port, json, parse_yaml,
    pintle,
};

use super::porch::{CRD, MUTATING, VALIDATING};

pub const POOL: Kind = ("pools.example.com/v1", "Pool");
pub const POOL_V2: Kind = ("pools.example.com/v2", "Pool");
const WORKER: Kind = ("pools.example.com/v1", "Worker");
const AUTHORITY_ROLE: &str = "kind: Role\nmetadata: {namespace: default}\nrules: [{apiGroups: [''], resources: [secrets], verbs: [list, watch, create]}]";

pub fn scaffold(flags: &[&str]) -> String {
    pintle().arg("scaffold").arg(example("pools")).args(flags).finish().success()
}

pub fn apply(cluster: &Cluster, yaml: &str) -> Output {
    cluster.kubectl().args(["apply", "-f", "-"]).finish_with(yaml, DEADLINE)
}

pub fn pool(kind: Kind, namespace: &str, name: &str, spec: Value) -> String {
    json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"namespace": namespace, "name": name}, "spec": spec}).to_string()
}

#[track_caller]
pub fn wait_running(cluster: &Cluster) -> Value {
    cluster.wait_for(PLUGIN, "pools", |plugin| {
        plugin["status"]["observedGeneration"] == plugin["metadata"]["generation"]
            && plugin["status"]["conditions"][0]["reason"] == "Running"
    })
}

#[test]
fn the_example_defaults_validates_converts_and_scales_also_after_a_cold_start() {
    let mut cluster = Cluster::start();
    let listen = format!("127.0.0.1:{}", free_port());
    let printed = scaffold(&["--webhook-url", &format!("https://{listen}")]);
    let (installation, lab) = (Installation::on(&cluster), cluster.fresh_namespace());
    installation.add_file(example("pools"));
    let account = installation.host_account(&format!("{AUTHORITY_ROLE}\n---\n{printed}"));
    let builder = Host::on(&cluster)
        .kubeconfig(account)
        .arg("--allow-unsigned")
        .arg("--plugin-dir")
        .arg(installation.dir())
        .arg("--webhook-listen")
        .arg(listen);
    apply(&cluster, &printed).success();
    // With no converter yet, its window would be stored in the wrong form.
    let early = pool(POOL_V2, lab.name(), "early", json!({"maintenance": {"day": "tue", "time": "03:00"}}));
    let stored = eventually("the kind is served", || {
        Some(apply(&cluster, &early))
            .filter(|output| output.status.success() || output.stderr.contains("webhook"))
    });
    stored.failure(&["conversion webhook"]);
    let host = builder.start();
    let status = wait_running(&cluster)["status"]["webhooks"].take();
    assert_eq!(
        [&status["mutating"], &status["validating"], &status["conversion"]],
        [&json!(["pool"]), &json!(["pool"]), &json!(["pools.pools.example.com"])]
    );

    let bad = json!({"maintenance": "every tuesday"});
    let dry_run = || {
        cluster
            .kubectl()
            .args(["apply", "--dry-run=server", "-f", "-"])
            .finish_with(&pool(POOL, lab.name(), "bad", bad.clone()), DEADLINE)
    };
    eventually("the server has the webhook", || dry_run().stderr.contains("denied"));
    apply(&cluster, &pool(POOL, lab.name(), "bad", bad))
        .failure(&[r#""every tuesday" is not a day and a time"#]);
    apply(
        &cluster,
        &pool(POOL_V2, lab.name(), "bad", json!({"maintenance": {"day": "someday", "time": "03:00"}})),
    )
    .failure(&["someday 03:00"]);
    apply(&cluster, &pool(POOL, lab.name(), "web", json!({}))).success();
    assert_eq!(lab.get(POOL, "web")["spec"], json!({"replicas": 1, "maintenance": "sun 03:00"}));

    cluster
        .kubectl()
        .args(["scale", "pool/web", "--replicas=3", "--namespace", lab.name()])
        .finish()
        .success();
    lab.wait_for(POOL_V2, "web", |pool| pool["status"]["readyReplicas"] == 3);
    assert_eq!(lab.list(WORKER).len(), 3);
    assert!(host.get("/metrics").body.contains("pintle_counter_workers_created_total{plugin=\"pools\"} 3"));

    // Applying it all again must not undo what the host has registered.
    let registered = || {
        let admission =
            [MUTATING, VALIDATING].map(|kind| cluster.get(kind, "pintle-pools")["webhooks"].take());
        (admission, cluster.get(CRD, "pools.pools.example.com")["spec"]["conversion"].take())
    };
    let before = registered();
    apply(&cluster, &printed).success();
    assert_eq!(registered(), before);

    // The server must have nothing converted at hand either.
    host.kill();
    let _plugins = installation.into_dir();
    cluster.restart_api_server();
    let host = builder.start();
    eventually("the host is ready", || host.get("/readyz").status == 200);
    assert_eq!(
        lab.get(POOL_V2, "web")["spec"],
        json!({"replicas": 3, "maintenance": {"day": "sun", "time": "03:00"}})
    );
}

#[test]
fn inspect_and_scaffold_show_the_whole_operator() {
    let shown = pintle().arg("inspect").arg(example("pools")).finish().success();
    for line in [
        "Controller: worker",
        "Mutates:    pool: CREATE, UPDATE of pools.pools.example.com; a failure refuses the request",
        "Converts:   pools.pools.example.com: v1, v2",
        "Metrics:    pintle_counter_workers_created_total",
    ] {
        assert!(shown.lines().any(|own| own == line), "{line}: {shown}");
    }

    let documents = parse_yaml(&scaffold(&[]));
    let service = json!({"namespace": "pintle-system", "name": "pintle", "port": 443, "path": "/convert/pools/pools.pools.example.com"});
    assert_eq!(documents[0]["spec"]["conversion"]["webhook"]["clientConfig"], json!({"service": service}));
    let rules = documents.iter().filter_map(|document| document["rules"].as_array()).flatten();
    let wide: Vec<_> = rules
        .filter(|rule| rule["apiGroups"][0] != "pools.example.com" && rule["resources"] != json!(["events"]))
        .collect();
    let is_by_name = |rule: &&Value| {
        rule["resourceNames"].is_array()
            && (rule["verbs"] == json!(["get", "patch"]) || rule["verbs"] == json!(["get"]))
    };
    assert!(wide.len() == 4 && wide.iter().all(is_by_name), "{wide:#?}");

    let tenant = scaffold(&["--namespace=a"]);
    let plugin = parse_yaml(&tenant).pop().unwrap();
    assert!(
        tenant.contains("waits until another server does")
            && plugin["spec"]["permissions"]["conversion"].is_null()
    );
}
