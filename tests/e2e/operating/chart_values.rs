//! The chart's optional parts: the cache's claim, the NetworkPolicy, registry settings and the dashboard.

use std::fs;

use pintle_tests::installation::{PLUGIN, condition};
use pintle_tests::registry::Registry;
use pintle_tests::{
    Cluster, DEADLINE, Finish, Value, eventually, fixture, json, parse_yaml, read_yaml, repository,
};

use super::chart::{assert_access, restricted_namespace, wait_for_roles_and_crds};
use super::helm::{
    self, chart, copy_of_chart, install, of_kind, run_pod, template, template_command, template_command_for,
};
use super::stage::{CONFIG_MAP, run_errand};

const CLAIM: &str = "PersistentVolumeClaim";
const BUDGET: &str = "PodDisruptionBudget";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn pod(objects: &[Value]) -> &Value {
    &of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]
}

fn replicas(objects: &[Value]) -> &Value {
    &of_kind(objects, "Deployment")[0]["spec"]["selector"]
}

fn args<'a>(objects: &'a [Value], prefix: &str) -> Vec<&'a str> {
    let all = pod(objects)["containers"][0]["args"].as_array().unwrap();
    all.iter().map(|arg| arg.as_str().unwrap()).filter(|arg| arg.starts_with(prefix)).collect()
}

/// Each part, with as few values as turn it on.
fn every_part() -> Value {
    json!({
        "cache": {"persistence": {"enabled": true}},
        "networkPolicy": {"enabled": true},
        "grafanaDashboard": {"enabled": true},
        "serviceAccount": {"annotations": {"example.com/role": "true"}},
        "caBundle": {"configMap": "roots"},
        "pullSecret": {"name": "mirror"},
        "registryMirrors": {"*": "mirror.example"},
        "logWrites": true,
    })
}

#[test]
fn by_default_the_optional_parts_are_off_and_a_pod_knows_its_address() {
    let objects = template("pintle", &json!({}));

    for kind in [CLAIM, "NetworkPolicy", "ConfigMap"] {
        assert!(of_kind(&objects, kind).is_empty(), "{kind}");
    }
    for flag in ["--ca-bundle", "--pull-secret", "--registry-mirror", "--log-writes"] {
        assert!(args(&objects, flag).is_empty(), "{flag}");
    }
    let pod = pod(&objects);
    assert_eq!(pod["volumes"], json!([{"name": "cache", "emptyDir": {"sizeLimit": "3Gi"}}]));
    assert!(pod["affinity"].is_null() && pod["securityContext"]["fsGroup"].is_null());
    assert_eq!(
        pod["containers"][0]["env"][1],
        json!({"name": "PINTLE_ADVERTISE_ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}})
    );
}

/// `helm upgrade --reuse-values` puts the installed chart's defaults in place of the new one's.
#[test]
fn with_only_a_releases_values_the_chart_renders_the_same() {
    fn keep(values: &mut Value, path: &str, released: &str) {
        let Some(members) = values.as_object_mut() else { return };
        members.retain(|name, value| {
            let path = format!("{path}.{name}");
            keep(value, &path, released);
            released.lines().any(|line| line == path)
        });
    }
    let entries = fs::read_dir(repository().join("tests/released")).unwrap();
    for release in entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let (copy, mut defaults) = (copy_of_chart(), read_yaml(chart().join("values.yaml")).remove(0));
        keep(&mut defaults, "", &fs::read_to_string(release.join("lists/chart-values.txt")).unwrap());
        fs::write(copy.join("values.yaml"), defaults.to_string()).unwrap();

        for values in [json!({}), every_part()] {
            let reused = template_command_for(&copy, "pintle", &values).finish().success();
            assert!(parse_yaml(&reused) == template("pintle", &values), "{}: {values}", release.display());
        }
    }
}

#[test]
fn a_wrong_value_of_an_optional_part_is_refused_by_name() {
    for (values, name) in [
        (json!({"cache": {"persistence": {"accessMode": "ReadWriteOncePod"}}}), "accessMode"),
        (json!({"cache": {"persistence": {"size": "large"}}}), "size"),
        (json!({"cache": {"persistence": {"existingClaim": "lab/cache"}}}), "existingClaim"),
        (json!({"cache": {"persistence": {"fsGroup": 0}}}), "fsGroup"),
        (json!({"networkPolicy": {"httpFrom": [{"matchLabels": {"a": "b"}}]}}), "httpFrom"),
        (json!({"networkPolicy": {"webhooksFrom": ["192.0.2.0/24"]}}), "webhooksFrom"),
        (json!({"networkPolicy": {"egress": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]}}), "egress"),
        (json!({"serviceAccount": {"annotations": {"a": true}}}), "annotations"),
        (json!({"caBundle": {"key": "a/b"}}), "caBundle"),
        (json!({"caBundle": {"configMap": "a", "secret": "b"}}), "only one of caBundle.configMap"),
        (json!({"registryMirrors": {"ghcr.io": "https://mirror.example"}}), "registryMirrors"),
        (json!({"registryMirrors": {"ghcr.io/acme": "mirror.example"}}), "registryMirrors"),
        (json!({"pullSecret": {"name": "lab/mirror"}}), "pullSecret"),
        (json!({"pullSecret": {"namespace": "lab"}}), "needs pullSecret.name"),
        (json!({"logWrites": "often"}), "logWrites"),
        (json!({"grafanaDashboard": {"labels": {"grafana_dashboard": 1}}}), "grafanaDashboard"),
    ] {
        template_command("pintle", &values).finish().failure(&[name]);
    }
}

#[test]
fn a_claim_for_one_node_keeps_the_replicas_together_and_lets_the_node_drain() {
    let zone = json!({"topologyKey": "topology.kubernetes.io/zone"});
    let nodes = json!({REQUIRED: {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name"}]}]}});
    let values = json!({
        "cache": {"persistence": {"enabled": true, "storageClass": "fast", "size": "5Gi", "fsGroup": 1000680000}},
        "affinity": {"podAffinity": {REQUIRED: [zone]}, "nodeAffinity": nodes},
    });

    let objects = template("pintle", &values);

    let (pod, claim) = (pod(&objects), of_kind(&objects, CLAIM)[0]);
    assert_eq!(
        claim["spec"],
        json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "fast", "resources": {"requests": {"storage": "5Gi"}}})
    );
    assert_eq!(pod["volumes"][0]["persistentVolumeClaim"]["claimName"], claim["metadata"]["name"]);
    assert_eq!(pod["securityContext"]["fsGroup"], 1000680000);
    assert_eq!(pod["securityContext"]["fsGroupChangePolicy"], "OnRootMismatch");
    let together = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": replicas(&objects)});
    assert_eq!(pod["affinity"], json!({"podAffinity": {REQUIRED: [zone, together]}, "nodeAffinity": nodes}));
    assert!(of_kind(&objects, BUDGET).is_empty());
}

#[test]
fn an_existing_claim_for_many_nodes_leaves_the_replicas_spread() {
    let persistence = json!({"enabled": true, "existingClaim": "shared", "accessMode": "ReadWriteMany"});

    let objects = template("pintle", &json!({"cache": {"persistence": persistence}}));

    let pod = pod(&objects);
    assert_eq!(pod["volumes"], json!([{"name": "cache", "persistentVolumeClaim": {"claimName": "shared"}}]));
    assert!(pod["affinity"].is_null());
    assert_eq!([CLAIM, BUDGET].map(|kind| of_kind(&objects, kind).len()), [0, 1]);
}

#[test]
fn the_network_policy_admits_the_replicas_and_the_chosen_peers() {
    let plain = template("pintle", &json!({"networkPolicy": {"enabled": true}}));
    let own = json!({"podSelector": replicas(&plain)});
    let ingress = json!([{"ports": [{"port": 8080}], "from": [own]}]);
    assert_eq!(
        of_kind(&plain, "NetworkPolicy")[0]["spec"],
        json!({"podSelector": replicas(&plain), "policyTypes": ["Ingress"], "ingress": ingress})
    );

    let policy = |values: &Value| of_kind(&template("pintle", values), "NetworkPolicy")[0]["spec"].clone();
    let (monitoring, dns) = (json!({"namespaceSelector": {}}), json!({"ports": [{"port": 53}]}));
    let mut values = json!({
        "listen": {"port": 8081}, "webhooks": {"enabled": true, "port": 10250},
        "networkPolicy": {"enabled": true, "httpFrom": [monitoring], "egress": [dns]},
    });
    let (http, webhooks, spec) = (json!([{"port": 8081}]), json!([{"port": 10250}]), policy(&values));
    assert_eq!(spec["policyTypes"], json!(["Ingress", "Egress"]));
    assert_eq!(spec["ingress"], json!([{"ports": http, "from": [own, monitoring]}, {"ports": webhooks}]));
    assert_eq!(spec["egress"], json!([{"ports": http, "to": [own]}, dns]));

    let api_server = json!([{"ipBlock": {"cidr": "192.0.2.0/28"}}]);
    values["networkPolicy"]["webhooksFrom"] = api_server.clone();
    assert_eq!(policy(&values)["ingress"][1], json!({"ports": webhooks, "from": api_server}));
}

#[test]
fn registry_settings_and_the_write_log_become_flags() {
    let values = json!({
        "registryMirrors": {"*": "mirror.example", "ghcr.io": "mirror.example:5000/ghcr"},
        "pullSecret": {"namespace": "lab", "name": "mirror"},
        "caBundle": {"secret": "roots", "key": "roots.pem"},
        "logWrites": true,
    });

    let objects = template("pintle", &values);

    assert_eq!(
        args(&objects, "--registry-mirror"),
        ["--registry-mirror=*=mirror.example", "--registry-mirror=ghcr.io=mirror.example:5000/ghcr"]
    );
    assert_eq!(args(&objects, "--pull-secret"), ["--pull-secret=lab/mirror"]);
    assert_eq!(args(&objects, "--log-writes"), ["--log-writes"]);
    let (volume, mount) = (&pod(&objects)["volumes"][1], &pod(&objects)["containers"][0]["volumeMounts"][1]);
    let secret = json!({"secretName": "roots", "items": [{"key": "roots.pem", "path": "ca.crt"}]});
    assert_eq!(*volume, json!({"name": mount["name"], "secret": secret}));
    let bundle = format!("--ca-bundle={}/ca.crt", mount["mountPath"].as_str().unwrap());
    assert_eq!(args(&objects, "--ca-bundle"), [bundle.as_str()]);
}

#[test]
fn the_dashboard_is_shipped_unchanged_where_the_sidecar_looks() {
    let chosen = json!({
        "enabled": true, "namespace": "grafana", "labels": {"team": "metal"}, "annotations": {"folder": "Metal"},
    });

    let objects = template("pintle", &json!({"grafanaDashboard": chosen}));

    let map = of_kind(&objects, "ConfigMap")[0];
    let (metadata, labels) = (&map["metadata"], &map["metadata"]["labels"]);
    assert!(map["data"]["pintle.json"] == fs::read_to_string(chart().join("files/dashboard.json")).unwrap());
    assert_eq!([&labels["grafana_dashboard"], &labels["team"]], [&json!("1"), &json!("metal")]);
    assert_eq!(metadata["namespace"], chosen["namespace"]);
    assert_eq!(metadata["annotations"], chosen["annotations"]);
}

#[test]
fn with_every_part_installed_a_pod_pulls_from_a_mirror_that_has_a_private_authority() {
    let cluster = Cluster::start();
    let _controllers = helm::controller_manager(&cluster);
    let (system, lab) = (restricted_namespace(&cluster), cluster.namespace("lab"));
    // The host is not told that the registry's own address is plain HTTP, so only the mirror can serve it.
    let mut registry = Registry::start();
    registry.push(fixture("operating"), "1");
    let (mirror, authority) = registry.add_tls();
    let credentials = json!({"auths": {mirror.as_str(): {"username": "host", "password": "sesame"}}});
    system.create(json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "roots"}, "data": {"ca.crt": authority},
    }));
    system.create(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "mirror"},
        "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": credentials.to_string()},
    }));
    let mut values = every_part();
    values["registryMirrors"]["*"] = mirror.into();
    values["allowUnsigned"] = true.into();
    values["leaseDuration"] = "1h".into();
    values["networkPolicy"]["egress"] = json!([{"ports": [{"port": 53, "protocol": "UDP"}]}]);

    assert!(install(&cluster, &chart(), &values).contains("every replica runs on one node"));

    let pod = eventually("a pod is admitted", || system.list(("v1", "Pod")).pop());
    system.get(("v1", CLAIM), "pintle-cache");
    system.get(("networking.k8s.io/v1", "NetworkPolicy"), "pintle");
    system.get(CONFIG_MAP, "pintle-dashboard");
    let account = system.get(("v1", "ServiceAccount"), "pintle");
    assert_eq!(account["metadata"]["annotations"]["example.com/role"], "true");
    wait_for_roles_and_crds(&cluster);
    let secret = |verb, name, allowed| (verb, "", "secrets", "pintle-system", name, allowed);
    let access = [secret("get", "mirror", true), secret("get", "other", false), secret("list", "", false)];
    assert_access(&cluster, &access);

    let replica = run_pod(&cluster, &pod);
    replica.log.wait_message("leading");
    let manifests =
        registry.pintle(&["scaffold", &format!("oci://{}", registry.tag("1"))]).finish().success();
    cluster.kubectl().args(["apply", "--filename=-"]).finish_with(&manifests, DEADLINE).success();
    cluster.wait_for(PLUGIN, "operating", |plugin| condition(plugin, "Ready")["status"] == "True");
    run_errand(&lab, "mirrored");
    assert!(!replica.log.text().contains("is forbidden"), "{}", replica.log.text());
}
