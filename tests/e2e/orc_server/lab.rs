//! A namespace and a cloud for one test.

use std::ops::Deref;
use std::sync::LazyLock;

use pintle_tests::{Api, Cluster, Host, HostBuilder, Kubeconfig, Log, Value, json, plugin};

use super::objects::{self, SERVER, condition};
use super::openstack::Cloud;
use crate::capabilities::grant::{asked_by, plugin_file};

pub static RULES: LazyLock<Value> =
    LazyLock::new(|| asked_by(&plugin("orc-server"), &json!({}))["rules"].take());
static ACCOUNT: LazyLock<Kubeconfig> = LazyLock::new(|| Cluster::shared().account_with_rules(RULES.clone()));

/// Dereferences to the namespace.
pub struct Lab {
    namespace: Api,
    account: Kubeconfig,
    pub cloud: Cloud,
}

impl Lab {
    pub fn empty(cloud: Cloud) -> Lab {
        Lab { namespace: Cluster::shared().crds("orc").fresh_namespace(), account: ACCOUNT.clone(), cloud }
    }

    /// Furnished, on the cluster that has the newer CRDs.
    pub fn newer() -> Lab {
        let cluster = Cluster::with_newer_crds("orc");
        let (namespace, account) = (cluster.fresh_namespace(), cluster.account_with_rules(RULES.clone()));
        let lab = Lab { namespace, account, cloud: Cloud::start(None) };
        objects::furnish(&lab, &lab.cloud);
        lab
    }

    /// With credentials, an Image and a Flavor, and a running host.
    pub fn start() -> (Lab, Host) {
        let lab = Lab::furnished();
        let host = lab.host().start();
        (lab, host)
    }

    pub fn furnished() -> Lab {
        let lab = Lab::empty(Cloud::start(None));
        objects::furnish(&lab, &lab.cloud);
        lab
    }

    pub fn host(&self) -> HostBuilder {
        self.host_granting(json!({"origins": self.cloud.origins()}))
    }

    pub fn host_granting(&self, http: Value) -> HostBuilder {
        let file =
            plugin_file(&plugin("orc-server"), json!({"permissions": {"rules": *RULES, "http": http}}));
        let host = Host::on(Cluster::shared()).kubeconfig(self.account.clone());
        host.namespace(self.name()).file(file).arg("--allow-unsigned")
    }

    /// Creates the Server, waits until it is available, and returns its VM's id.
    #[track_caller]
    pub fn provide(&self, server: Value) -> String {
        let name = self.create(server)["metadata"]["name"].take();
        objects::wait_available(self, name.as_str().unwrap())["status"]["id"].as_str().unwrap().into()
    }

    /// Brings a pass, as a timer would.
    pub fn touch(&self, name: &str) {
        self.patch(
            SERVER,
            name,
            json!({"metadata": {"annotations": {"touched": fastrand::u64(..).to_string()}}}),
        );
    }

    /// Waits until Progressing has this reason, and a message with `phrase` in it.
    #[track_caller]
    pub fn wait_reason(&self, name: &str, reason: &str, phrase: &str) -> Value {
        self.wait_for(SERVER, name, |server| {
            let progressing = condition(server, "Progressing");
            progressing["reason"] == reason && progressing["message"].as_str().unwrap().contains(phrase)
        })
    }

    /// The first pass that found nothing to write, and so did not wake the Server again.
    #[track_caller]
    pub fn wait_settled(&self, log: &Log, name: &str) -> Value {
        log.wait("a pass with no writes", |line| line["key"] == self.key(name) && line["writes"] == 0)
    }

    #[track_caller]
    pub fn wait_timer(&self, log: &Log, name: &str, millis: u64) {
        log.wait("a pass that sets a timer", |line| {
            line["key"] == self.key(name) && line["requeue_after_ms"] == millis
        });
    }
}

impl Deref for Lab {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.namespace
    }
}

/// The statuses of Available and Progressing.
pub fn statuses(server: &Value) -> [&str; 2] {
    ["Available", "Progressing"]
        .map(|r#type| condition(server, r#type)["status"].as_str().unwrap_or("absent"))
}
