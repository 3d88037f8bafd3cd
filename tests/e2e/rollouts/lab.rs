//! A namespace of Parcels, and a Plugin that runs the `rollout` fixture on them.

use std::collections::BTreeSet;
use std::ops::{Deref, Range};
use std::process::Command;
use std::time::Duration;

use pintle_tests::installation::{Installation, percentile};
use pintle_tests::{
    Api, Cluster, Finish, Host, HostBuilder, Kind, Log, Output, Value, eventually_within, fixture, json,
    pintle, repository,
};

pub const PARCEL: Kind = ("rollouts.test.pintle.dev/v1", "Parcel");
pub const CONFIG_MAP: Kind = ("v1", "ConfigMap");
pub const SECRET: Kind = ("v1", "Secret");

/// The Plugin's short name.
pub const PARCELS: &str = "parcels";

/// Dereferences to the namespace.
pub struct Lab<'a> {
    namespace: Api,
    pub pintle: Installation<'a>,
}

impl<'a> Lab<'a> {
    pub fn new() -> Self {
        Lab::in_namespace(Cluster::shared(), Cluster::shared().fresh_namespace())
    }

    pub fn in_namespace(cluster: &'a Cluster, namespace: Api) -> Self {
        cluster.install_crds(repository().join("tests/fixtures/rollout/crd.yaml"));
        Lab { namespace, pintle: Installation::on(cluster) }
    }

    pub fn add(&self, name: &str, spec: Value) {
        self.create(
            json!({"apiVersion": PARCEL.0, "kind": PARCEL.1, "metadata": {"name": name}, "spec": spec}),
        );
    }

    /// Creates Parcels that a step takes over when its percent passes these numbers, and returns their names.
    pub fn add_in(&self, percents: Range<u32>, prefix: &str, count: usize, spec: Value) -> Vec<String> {
        let names = (0..).map(|number| format!("{prefix}{number}"));
        let names: Vec<_> =
            names.filter(|name| percents.contains(&percentile(&self.key(name)))).take(count).collect();
        names.iter().for_each(|name| self.add(name, spec.clone()));
        names
    }

    pub fn host(&self) -> HostBuilder {
        self.pintle.host().namespace(self.name())
    }

    /// Installs the version that stamps `one`, and returns its revision once a host runs it.
    pub fn start(&self) -> (Host, String) {
        self.install(json!({"stamp": "one"}));
        let host = self.host().start();
        (host, active(&self.pintle.wait_running(PARCELS)))
    }

    pub fn install(&self, settings: Value) {
        let rules = json!([{
            "apiGroups": ["", "rollouts.test.pintle.dev"],
            "resources": ["configmaps", "secrets", "events", "parcels", "parcels/status"],
            "verbs": ["get", "list", "watch", "create", "patch", "delete"],
        }]);
        let permissions = json!({"rules": rules, "http": {}, "remoteClusters": {"rules": rules}});
        let source = json!({"file": self.pintle.add_file(fixture("rollout"))});
        self.pintle
            .apply(PARCELS, json!({"source": source, "settings": settings, "permissions": permissions}));
    }

    /// Merges into the Plugin's spec.
    pub fn edit(&self, changes: Value) {
        self.pintle.edit(PARCELS, changes);
    }

    /// Starts a canary that stays at 50% until [`Lab::end_hold`], and returns its revision.
    #[track_caller]
    pub fn start_canary(&self, settings: Value) -> String {
        self.edit(json!({"settings": settings, "rollout": {"steps": [{"percent": 50, "hold": "1h"}]}}));
        candidate(&self.wait_step(1))
    }

    pub fn end_hold(&self) {
        self.edit(json!({"rollout": {"steps": [{"percent": 50, "hold": "0s"}]}}));
    }

    #[track_caller]
    pub fn wait_step(&self, step: u32) -> Value {
        self.pintle.wait_message(PARCELS, "RollingOut", &format!("is at step {step} of"))
    }

    /// Waits until the statuses of these Parcels have this stamp, and their latest weight.
    #[track_caller]
    pub fn wait_stamp(&self, stamp: &str, names: &[String]) {
        let what = format!("{} Parcels are stamped {stamp}", names.len());
        let mut waiting: BTreeSet<_> = names.iter().cloned().collect();
        eventually_within(Duration::from_secs(60 + names.len() as u64 / 4), &what, || {
            while let Some(name) = waiting.first() {
                let parcel = self.get(PARCEL, name);
                if parcel["status"] != json!({"stamp": stamp, "weight": parcel["spec"]["weight"]}) {
                    return false;
                }
                waiting.pop_first();
            }
            true
        });
    }

    /// `pintle diff` of the fixture, in this namespace.
    pub fn diff(&self, settings: Value, flags: &[&str]) -> Output {
        let mut command = command(self.pintle.cluster, "diff");
        command.arg(fixture("rollout")).args(["-n", self.name(), "--settings", &settings.to_string()]);
        command.args(flags).finish()
    }

    /// A subcommand that takes the Plugin's name.
    pub fn about_plugin(&self, subcommand: &str, flags: &[&str]) -> Output {
        command(self.pintle.cluster, subcommand).arg(self.pintle.name(PARCELS)).args(flags).finish()
    }

    /// Every object that the fixture can write to, with its resourceVersion.
    pub fn contents(&self) -> Vec<Value> {
        [PARCEL, CONFIG_MAP, SECRET, ("v1", "Event")].into_iter().flat_map(|kind| self.list(kind)).collect()
    }
}

impl Deref for Lab<'_> {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.namespace
    }
}

pub fn command(cluster: &Cluster, subcommand: &str) -> Command {
    let mut command = pintle();
    command.arg(subcommand).arg("--kubeconfig").arg(cluster.kubeconfig().file());
    command
}

/// Asserts the exit code and returns stdout.
#[track_caller]
pub fn exits(code: i32, output: Output) -> String {
    assert_eq!(output.status.code(), Some(code), "{output}");
    output.stdout
}

#[track_caller]
pub fn active(plugin: &Value) -> String {
    plugin["status"]["active"]["revision"].as_str().expect("an active revision").into()
}

#[track_caller]
pub fn candidate(plugin: &Value) -> String {
    plugin["status"]["candidate"]["revision"].as_str().expect("a candidate").into()
}

/// The key and revision of each pass, good or failed, in order.
pub fn passes(log: &Log) -> Vec<(String, String)> {
    let is_pass = |line: &Value| line["message"] == "pass done" || line["message"] == "pass failed";
    let text = |field: &Value| field.as_str().unwrap().to_owned();
    log.lines()
        .into_iter()
        .filter(is_pass)
        .map(|line| (text(&line["key"]), text(&line["revision"])))
        .collect()
}

/// The keys that this revision has had a pass on.
pub fn keys_of(log: &Log, revision: &str) -> BTreeSet<String> {
    passes(log).into_iter().filter(|(_, by)| by == revision).map(|(key, _)| key).collect()
}
