//! Upstream's own Metal3Data controller, imported by `tests/go/metal3`, on the CRDs that upstream's modules carry.

use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::installation::Installation;
use pintle_tests::{Api, Cluster, Finish, Host, Kind, Value, json, parse_yaml, pintle, read_yaml};

use super::{COMPILATION, build, copy_of, plugin_spec};

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
const DATA: Kind = (INFRASTRUCTURE, "Metal3Data");
const DATA_CLAIM: Kind = (INFRASTRUCTURE, "Metal3DataClaim");
const METAL3_MACHINE: Kind = (INFRASTRUCTURE, "Metal3Machine");
const MACHINE: Kind = ("cluster.x-k8s.io/v1beta2", "Machine");
const IP_CLAIM: Kind = ("ipam.metal3.io/v1alpha1", "IPClaim");
const SECRET: Kind = ("v1", "Secret");

const PLUGIN: &str = "metal3";
/// Of the Metal3Data, and of the IPClaim that the controller makes for it.
const NAME: &str = "workers-3";
const CLAIM: &str = "workers-3-lan";

#[test]
fn it_waits_for_an_address_renders_secrets_and_cleans_up() {
    let project = copy_of("metal3");
    let output = build(project.path(), &[]);
    let warnings = output.stderr.clone();
    let component = project.path().join(output.success().trim());
    for kind in ["IPAddressClaim", "IPClaim"] {
        assert!(warnings.contains(&format!("set-up reads {kind} (")), "{warnings}");
    }
    let scaffolded = pintle().arg("scaffold").arg(&component).finish_with("", COMPILATION).success();

    // Private, since other tests install other releases of these CRDs.
    let cluster = Cluster::start();
    cluster.apply_crds(upstream_crds(project.path()));
    let installation = Installation::on(&cluster);
    installation.add_file(&component);
    let host = installation.host().kubeconfig(installation.host_account(&scaffolded)).start();
    installation.apply(PLUGIN, plugin_spec(&scaffolded));
    installation.wait_running(PLUGIN);
    let lab = cluster.namespace("lab");

    waits_for_an_address(&lab, &host);
    is_woken_by_its_claim(&lab, &host);
    has_rendered_the_secrets(&lab);
    releases_its_address_on_deletion(&lab);
}

/// Without Cluster API's IPAddressClaim, which the controller watches only if the cluster has it.
fn upstream_crds(project: &Path) -> Vec<Value> {
    let go = |arguments: &[&str]| {
        Command::new("go").args(arguments).current_dir(project).finish_with("", COMPILATION).json()
    };
    // A repository's root module has the CRDs, and is released together with the module that has the types.
    let config = |root: &str, types: &str| {
        let required = go(&["list", "-m", "-json", &format!("{root}{types}")]);
        let release = format!("{root}@{}", required["Version"].as_str().unwrap());
        PathBuf::from(go(&["mod", "download", "-json", &release])["Dir"].as_str().unwrap()).join("config")
    };
    let cluster_api = config("sigs.k8s.io/cluster-api", "").join("crd/bases");
    let paths = [
        config("github.com/metal3-io/cluster-api-provider-metal3", "").join("crd/bases"),
        config("github.com/metal3-io/ip-address-manager", "/api").join("crd/bases"),
        config("github.com/metal3-io/baremetal-operator", "/apis")
            .join("base/crds/bases/metal3.io_baremetalhosts.yaml"),
        cluster_api.join("cluster.x-k8s.io_clusters.yaml"),
        cluster_api.join("cluster.x-k8s.io_machines.yaml"),
    ];
    paths.into_iter().flat_map(read_yaml).collect()
}

fn waits_for_an_address(lab: &Api, host: &Host) {
    lab.apply_yaml("tests/slow/go/metal3.yaml");
    set_owner(lab, METAL3_MACHINE, "metal", &lab.get(MACHINE, "worker"));
    set_owner(lab, DATA_CLAIM, "metal", &lab.get(METAL3_MACHINE, "metal"));
    let reference = |name| json!({"namespace": lab.name(), "name": name});
    let data = lab.create(json!({
        "apiVersion": DATA.0,
        "kind": DATA.1,
        "metadata": {"name": NAME, "labels": {"cluster.x-k8s.io/cluster-name": "edge"}},
        "spec": {"index": 3, "template": reference("workers"), "claim": reference("metal")},
    }));

    let claim = lab.wait_for(IP_CLAIM, CLAIM, |_| true);
    assert_eq!(claim["spec"]["pool"]["name"], "lan");
    assert_eq!(claim["metadata"]["ownerReferences"][0]["uid"], data["metadata"]["uid"]);
    host.log.wait("a pass that has nothing left to do but wait", |line| {
        line["message"] == "pass done" && line["writes"] == 0 && line["requeue_after_ms"] == 30_000
    });
    let data = lab.get(DATA, NAME);
    assert_eq!(data["status"]["ready"], false);
    assert_eq!(data["metadata"]["finalizers"], json!(["metal3data.infrastructure.cluster.x-k8s.io"]));
    assert_eq!(lab.list(SECRET), [] as [Value; 0]);
}

fn set_owner(lab: &Api, kind: Kind, name: &str, owner: &Value) {
    let reference = json!({
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
    });
    lab.patch(kind, name, json!({"metadata": {"ownerReferences": [reference]}}));
}

/// Plays the IP address manager.
fn is_woken_by_its_claim(lab: &Api, host: &Host) {
    let log = host.log.since_now();
    let spec = json!({
        "pool": {"name": "lan"},
        "claim": {"name": CLAIM},
        "address": "192.0.2.17",
        "prefix": 26,
        "gateway": "192.0.2.1",
        "dnsServers": ["192.0.2.53"],
    });
    lab.create(
        json!({"apiVersion": IP_CLAIM.0, "kind": "IPAddress", "metadata": {"name": "lan-17"}, "spec": spec}),
    );
    lab.patch_status(IP_CLAIM, CLAIM, json!({"address": {"name": "lan-17"}}));

    let pass = log.wait("the pass that writes the Secrets", |line| {
        line["message"] == "pass done" && line["wrote"].as_str().is_some_and(|wrote| wrote.contains("Secret"))
    });
    assert!(pass["woken_by"].as_str().unwrap().contains("IPClaim"), "{pass}");
}

fn has_rendered_the_secrets(lab: &Api) {
    let data = lab.wait_for(DATA, NAME, |data| data["status"]["ready"] == true);
    let rendered = |field: &str, name: &str| {
        assert_eq!(data["spec"][field]["name"], name);
        let secret = lab.get(SECRET, name);
        assert_eq!(secret["type"], "infrastructure.cluster.x-k8s.io/secret");
        assert_eq!(secret["metadata"]["labels"]["cluster.x-k8s.io/cluster-name"], "edge");
        assert_eq!(secret["metadata"]["ownerReferences"][0]["uid"], data["metadata"]["uid"]);
        let yaml = BASE64_STANDARD.decode(secret["data"][field].as_str().unwrap()).unwrap();
        parse_yaml(&String::from_utf8(yaml).unwrap()).remove(0)
    };

    let metadata = json!({
        "role": "worker",
        "machine": "worker",
        "hostname": "node-16",
        "rack": "one",
        "mac": "52:54:00:12:34:56",
        "address": "192.0.2.17",
        "providerid": "lab/rack1-u7/metal",
    });
    assert_eq!(rendered("metaData", "metal-metadata"), metadata);
    let network_data = json!({
        "links": [{"id": "eth0", "type": "phy", "mtu": 9000, "ethernet_mac_address": "52:54:00:ab:cd:ef"}],
        "networks": [{
            "id": "lan",
            "type": "ipv4",
            "link": "eth0",
            "ip_address": "192.0.2.17",
            "netmask": "255.255.255.192",
            "routes": [{"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": "192.0.2.1", "services": []}],
        }],
        "services": [{"type": "dns", "address": "192.0.2.53"}],
    });
    assert_eq!(rendered("networkData", "metal-networkdata"), network_data);
}

fn releases_its_address_on_deletion(lab: &Api) {
    lab.delete(DATA_CLAIM, "metal");
    lab.delete(DATA, NAME);

    lab.wait_gone(DATA, NAME);
    assert_eq!(lab.try_get(IP_CLAIM, CLAIM), None);
}
