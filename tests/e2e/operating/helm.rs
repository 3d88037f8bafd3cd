//! What stands in for the parts of a cluster that the chart needs: helm, controllers, and a kubelet.

use std::path::{Path, PathBuf};
use std::process::Command;

use pintle_tests::{
    Cluster, Finish, Kubeconfig, Process, Value, json, parse_yaml, pintle, repository, temp_dir, tool,
};

use super::stage::CONFIG_MAP;

pub fn chart() -> PathBuf {
    repository().join("deploy/chart")
}

pub fn copy_of_chart() -> PathBuf {
    let copy = temp_dir().keep().join("chart");
    Command::new("cp").arg("-R").arg(chart()).arg(&copy).finish().success();
    copy
}

pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

/// With no settings but those given here, so that it knows no cluster unless told of one.
pub fn helm(values: &Value) -> Command {
    let home = temp_dir().keep();
    std::fs::write(home.join("values.json"), values.to_string()).unwrap();
    let mut command = Command::new(std::path::absolute(tool("helm")).unwrap());
    command.env_clear().env("HOME", &home).current_dir(&home);
    command
}

pub fn template_command(release: &str, values: &Value) -> Command {
    template_command_for(&chart(), release, values)
}

pub fn template_command_for(chart: &Path, release: &str, values: &Value) -> Command {
    let mut command = helm(values);
    command.args(["template", release, "--namespace=pintle-system", "--values=values.json"]).arg(chart);
    command
}

#[track_caller]
pub fn template(release: &str, values: &Value) -> Vec<Value> {
    parse_yaml(&template_command(release, values).finish().success())
}

/// `helm upgrade --install` as the release `pintle` in `pintle-system`.
#[track_caller]
pub fn install(cluster: &Cluster, chart: &Path, values: &Value) -> String {
    let mut command = helm(values);
    command.args(["upgrade", "--install", "pintle", "--namespace=pintle-system", "--values=values.json"]);
    command.arg(chart).arg("--kubeconfig").arg(cluster.kubeconfig().file()).finish().success()
}

/// Aggregates roles and makes a Deployment's pods, which no node will ever run.
pub fn controller_manager(cluster: &Cluster) -> Process {
    let mut command = Command::new(tool("kube-controller-manager"));
    command.env_clear().arg("--kubeconfig").arg(cluster.kubeconfig().file());
    command.args(["--leader-elect=false", "--secure-port=0"]);
    command.arg("--controllers=clusterrole-aggregation,deployment,replicaset,disruption");
    Process::spawn(command)
}

/// Runs the binary as a kubelet would run this pod: with its arguments, its variables and its account's token.
/// Each volume is a new folder, which is empty but for the listed items of a ConfigMap.
pub fn run_pod(cluster: &Cluster, pod: &Value) -> Process {
    let (container, namespace) = (&pod["spec"]["containers"][0], &pod["metadata"]["namespace"]);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut args: Vec<_> = container["args"].as_array().unwrap().iter().map(text).collect();
    for mount in container["volumeMounts"].as_array().unwrap() {
        let folder = temp_dir().keep();
        let mut volumes = pod["spec"]["volumes"].as_array().unwrap().iter();
        let source = &volumes.find(|volume| volume["name"] == mount["name"]).unwrap()["configMap"];
        for item in source["items"].as_array().into_iter().flatten() {
            let map = cluster.namespace(&text(namespace)).get(CONFIG_MAP, &text(&source["name"]));
            std::fs::write(folder.join(text(&item["path"])), text(&map["data"][text(&item["key"])])).unwrap();
        }
        let inside = format!("={}", text(&mount["mountPath"]));
        args.iter_mut().for_each(|arg| *arg = arg.replace(&inside, &format!("={}", folder.display())));
    }
    // Pods have an address each, but these share one.
    for (flag, port) in ["--listen", "--webhook-listen"].iter().zip(container["ports"].as_array().unwrap()) {
        let rendered = format!("{flag}=0.0.0.0:{}", port["containerPort"]);
        *args.iter_mut().find(|arg| **arg == rendered).expect(&rendered) = format!("{flag}=127.0.0.1:0");
    }
    assert!(!args.iter().any(|arg| arg.contains("0.0.0.0")), "{args:?}");

    let mut kubeconfig =
        account(cluster, &text(namespace), &text(&pod["spec"]["serviceAccountName"])).to_json();
    kubeconfig["contexts"][0]["context"]["namespace"] = namespace.clone();
    let file = temp_dir().keep().join("kubeconfig");
    std::fs::write(&file, kubeconfig.to_string()).unwrap();

    let mut command = pintle();
    command.args(args).env_remove("PINTLE_CACHE_DIR").env("KUBECONFIG", file);
    for variable in container["env"].as_array().unwrap() {
        let is_address = variable["valueFrom"]["fieldRef"]["fieldPath"] == "status.podIP";
        let value = if is_address { "127.0.0.1".to_owned() } else { text(&variable["value"]) };
        command.env(text(&variable["name"]), value);
    }
    Process::spawn(command)
}

pub fn account(cluster: &Cluster, namespace: &str, name: &str) -> Kubeconfig {
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
    let issued = cluster.request("POST", &path, json!({"spec": {}})).json();
    let (user, token) =
        (format!("system:serviceaccount:{namespace}:{name}"), issued["status"]["token"].as_str());
    Kubeconfig { user, token: token.unwrap().into(), ..cluster.kubeconfig() }
}
