//! The port of Metal3's Metal3Data controller, under a host that holds only the RBAC it asks for.

mod addresses;
pub(crate) mod common;
mod deletion;
mod newer_crds;
mod preconditions;
mod rendering;

use std::ops::Deref;
use std::sync::LazyLock;

use common::{CLUSTER_LABEL, HOST_ANNOTATION, Port, SECRET, bare_metal_host, object, owners, secret_text};
use pintle_tests::{Api, Cluster, Host, HostBuilder, Kind, Value, json, parse_yaml};

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta1";
pub(crate) const METAL3_DATA: Kind = (INFRASTRUCTURE, "Metal3Data");
const TEMPLATE: Kind = (INFRASTRUCTURE, "Metal3DataTemplate");
const DATA_CLAIM: Kind = (INFRASTRUCTURE, "Metal3DataClaim");
const METAL3_MACHINE: Kind = (INFRASTRUCTURE, "Metal3Machine");
const CLUSTER: Kind = ("cluster.x-k8s.io/v1beta1", "Cluster");
const MACHINE: Kind = ("cluster.x-k8s.io/v1beta1", "Machine");
const IP_CLAIM: Kind = ("ipam.metal3.io/v1alpha1", "IPClaim");
const GENERIC_CLAIM: Kind = ("ipam.cluster.x-k8s.io/v1alpha1", "IPAddressClaim");
const FINALIZER: &str = "metal3data.infrastructure.cluster.x-k8s.io";

static PORT: LazyLock<Port> = LazyLock::new(|| Port::new("metal3-data"));

/// A fresh namespace with the Metal3Data `t-3` and all that it needs: Cluster `c1`, template `t`, claim `dc`,
/// Metal3Machine `mm`, Machine `ma` and host `h1`.
pub(crate) struct Lab(Api);

impl Lab {
    /// `sections` are the template's `metaData` and `networkData`.
    pub fn new(sections: Value) -> Lab {
        Lab::on(Cluster::shared(), sections)
    }

    pub fn on(cluster: &Cluster, mut sections: Value) -> Lab {
        let lab = cluster.crds("metal3-data").fresh_namespace();
        lab.create(object(CLUSTER, "c1", json!({})));
        sections["clusterName"] = "c1".into();
        lab.create(object(TEMPLATE, "t", sections));
        let mut host = bare_metal_host("h1");
        host["status"]["hardware"] = json!({"nics": [{"name": "eno1", "mac": "52:54:00:12:34:56"}]});
        lab.create_with_status(host);

        let spec = json!({"clusterName": "c1", "bootstrap": {}, "infrastructureRef": {"name": "mm"}});
        let machine = lab.create(object(MACHINE, "ma", spec));
        let spec = json!({"image": {"url": "", "checksum": ""}, "dataTemplate": {"name": "t"}});
        let mut metal3_machine = object(METAL3_MACHINE, "mm", spec);
        metal3_machine["metadata"]["ownerReferences"] = owners(&machine);
        metal3_machine["metadata"]["annotations"] = json!({HOST_ANNOTATION: lab.key("h1")});
        let mut claim = object(DATA_CLAIM, "dc", json!({"template": {"name": "t"}}));
        claim["metadata"]["ownerReferences"] = owners(&lab.create(metal3_machine));
        lab.create(claim);
        lab.create(metal3_data("t-3"));
        Lab(lab)
    }

    fn controller(&self, settings: Value) -> HostBuilder {
        PORT.host(self, settings, &[])
    }

    fn start(&self) -> Host {
        self.controller(json!({})).start()
    }

    fn data(&self) -> Value {
        self.get(METAL3_DATA, "t-3")
    }

    #[track_caller]
    pub fn wait_ready(&self) -> Value {
        self.wait_for(METAL3_DATA, "t-3", |data| data["status"] == json!({"ready": true}))
    }

    /// Waits until it is not ready, with an error message that holds each of `words`.
    #[track_caller]
    fn wait_error(&self, words: &[&str]) {
        let data = self.wait_for(METAL3_DATA, "t-3", |data| {
            let message = data["status"]["errorMessage"].as_str();
            message.is_some_and(|message| words.iter().all(|word| message.contains(word)))
        });
        assert_ne!(data["status"]["ready"], true);
    }

    /// Asserts that a pass waits with the finalizer in place, no status and no Secret.
    #[track_caller]
    fn assert_waits(&self, host: &Host) {
        common::wait_requeue(&host.log, &self.key("t-3"));
        let data = self.data();
        assert_eq!((&data["metadata"]["finalizers"], &data["status"]), (&json!([FINALIZER]), &Value::Null));
        assert_eq!(self.list(SECRET), Vec::<Value>::new());
    }

    /// The parsed `metaData` or `networkData`.
    #[track_caller]
    pub fn rendered(&self, key: &str) -> Value {
        parse_yaml(&secret_text(&self.get(SECRET, &format!("mm-{}", key.to_lowercase())), key)).remove(0)
    }

    /// Plays Metal3's address manager, once the IPClaim exists.
    pub fn allocate(&self, claim: &str) {
        self.wait_for(IP_CLAIM, claim, |_| true);
        let spec = json!({
            "pool": {"name": "p"}, "claim": {"name": claim},
            "address": "172.20.4.9", "prefix": 22, "gateway": "172.20.4.1", "dnsServers": ["172.20.0.53"],
        });
        self.create(object((IP_CLAIM.0, "IPAddress"), claim, spec));
        self.patch_status(IP_CLAIM, claim, json!({"address": {"name": claim}}));
    }

    /// Plays the provider of the pool `g`, once its IPAddressClaim exists.
    fn allocate_generic(&self) {
        self.wait_for(GENERIC_CLAIM, "t-3-g", |_| true);
        let spec = json!({"poolRef": generic_pool("g"), "claimRef": {"name": "t-3-g"}, "address": "10.1.0.7", "prefix": 16});
        self.create(object((GENERIC_CLAIM.0, "IPAddress"), "g-7", spec));
        self.patch_status(GENERIC_CLAIM, "t-3-g", json!({"addressRef": {"name": "g-7"}}));
    }
}

impl Deref for Lab {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.0
    }
}

fn metal3_data(name: &str) -> Value {
    let mut data =
        object(METAL3_DATA, name, json!({"index": 3, "template": {"name": "t"}, "claim": {"name": "dc"}}));
    data["metadata"]["labels"] = json!({CLUSTER_LABEL: "c1"});
    data
}

/// Template sections that use the Metal3 pool `p` three times. Its claim is `t-3-p`.
pub(crate) fn pooled_network() -> Value {
    let routes = json!([{"network": "0.0.0.0", "gateway": {"fromIPPool": "p"}}]);
    let network = json!({"id": "n1", "link": "eno1", "ipAddressFromIPPool": "p", "routes": routes});
    json!({"networkData": {"networks": {"ipv4": [network]}, "services": {"dnsFromIPPool": "p"}}})
}

fn generic_pool(name: &str) -> Value {
    json!({"apiGroup": "ipam.cluster.x-k8s.io", "kind": "InClusterIPPool", "name": name})
}

fn generic_network() -> Value {
    json!({"networkData": {"networks": {"ipv4": [{"id": "n1", "link": "eno1", "fromPoolRef": generic_pool("g")}]}}})
}

/// A claim with the controller's finalizer, as an earlier Metal3Data called `t-3` left it.
fn claim_of_another(kind: Kind, name: &str) -> Value {
    let spec =
        if kind == IP_CLAIM { json!({"pool": {"name": "p"}}) } else { json!({"poolRef": generic_pool("g")}) };
    let (mut claim, mut earlier) = (object(kind, name, spec), metal3_data("t-3"));
    earlier["metadata"]["uid"] = "earlier".into();
    claim["metadata"]["ownerReferences"] = owners(&earlier);
    claim["metadata"]["finalizers"] = json!([FINALIZER]);
    claim
}
