//! The Helm chart.

use std::collections::BTreeSet;
use std::fs;

use pintle_tests::cosign::SigningKey;
use pintle_tests::installation::{PLUGIN, condition};
use pintle_tests::registry::Registry;
use pintle_tests::{
    Api, Cluster, DEADLINE, Finish, Kind, Process, Value, eventually, fixture, json, parse_yaml, pintle,
    read_yaml,
};

use super::helm::{self, chart, copy_of_chart, helm, install, of_kind, run_pod, template, template_command};
use super::stage::{LEASE, Stage, run_errand};
use crate::plugins::rig::keep_annotations;

const CRD: Kind = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
const POD: Kind = ("v1", "Pod");
const SECRET: Kind = ("v1", "Secret");

/// `PINTLE_UPDATE=1 cargo test` rewrites the file.
#[test]
fn the_charts_crds_are_what_pintle_crds_prints() {
    let (printed, file) = (pintle().arg("crds").finish().success(), chart().join("files/crds.yaml"));
    if std::env::var_os("PINTLE_UPDATE").is_some() {
        fs::write(&file, &printed).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == printed, "run this test with PINTLE_UPDATE=1");

    let (rendered, printed) = (template("pintle", &json!({})), parse_yaml(&printed));
    let rendered = of_kind(&rendered, CRD.1);
    assert_eq!(rendered.len(), printed.len());
    for crd in printed.iter().chain(rendered.iter().copied()) {
        assert_eq!(crd["metadata"]["annotations"], keep_annotations());
    }
    // Helm reads every number as a float.
    let spec = |crd: &Value| crd["spec"].to_string().replace(".0,", ",").replace(".0}", "}");
    for crd in &printed {
        assert!(rendered.iter().any(|rendered| spec(rendered) == spec(crd)), "{}", crd["metadata"]);
    }
}

#[test]
fn the_chart_passes_lint_and_is_for_this_version() {
    helm(&json!({})).args(["lint", "--strict"]).arg(chart()).finish().success();
    assert_eq!(read_yaml(chart().join("Chart.yaml"))[0]["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_schema_refuses_a_wrong_value_by_name() {
    for (values, name) in [
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"replicas": "two"}), "replicas"),
        (json!({"shards": 1025}), "shards"),
        (json!({"namespaces": ["a,b"]}), "namespaces"),
        (json!({"rbac": {"pullSecrets": [{"name": "acme"}]}}), "namespace"),
        (json!({"rbac": {"settingsSecrets": ["lab/token"]}}), "settingsSecrets"),
        (json!({"webhooks": {"port": 443}}), "port"),
        (json!({"webhooks": {"certSecret": "lab/serving"}}), "certSecret"),
    ] {
        template_command("pintle", &values).finish().failure(&["schema", name]);
    }
}

#[test]
fn monitoring_is_optional_and_selects_the_service() {
    let plain = template("pintle", &json!({}));
    assert!(plain.iter().all(|object| object["apiVersion"] != "monitoring.coreos.com/v1"));

    let wanted = json!({"enabled": true, "labels": {"release": "prometheus"}});
    let objects = template("pintle", &json!({"serviceMonitor": wanted, "prometheusRule": wanted}));
    let [service, monitor, rule] =
        ["Service", "ServiceMonitor", "PrometheusRule"].map(|kind| of_kind(&objects, kind)[0]);
    let selector = monitor["spec"]["selector"]["matchLabels"].as_object().unwrap();
    assert!(
        !selector.is_empty()
            && selector.iter().all(|(key, value)| service["metadata"]["labels"][key] == *value)
    );
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    assert_eq!(monitor["metadata"]["labels"]["release"], "prometheus");
    assert_eq!(rule["spec"], read_yaml(chart().join("files/alerts.yaml"))[0]);
}

#[test]
fn a_plugin_folder_and_a_collector_can_be_added_to_the_pod() {
    let volume = json!({"name": "plugins", "configMap": {"name": "plugins"}});
    let mount = json!({"name": "plugins", "mountPath": "/plugins"});
    let variable = json!({"name": "OTEL_EXPORTER_OTLP_HEADERS", "value": "a=b: {c}, #d"});
    let values = json!({
        "extraVolumes": [volume], "extraVolumeMounts": [mount], "extraEnv": [variable], "allowUnsigned": true,
        "listen": {"address": "::"}, "nodeSelector": {"role": "true"},
    });

    let objects = template("pintle", &values);

    let pod = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    assert_eq!(
        [&pod["volumes"][1], &container["volumeMounts"][1], &container["env"][2]],
        [&volume, &mount, &variable]
    );
    assert_eq!(pod["nodeSelector"], values["nodeSelector"]);
    for arg in ["--allow-unsigned", "--listen=[::]:8080"] {
        assert!(container["args"].as_array().unwrap().contains(&arg.into()), "{container}");
    }
}

#[test]
fn a_second_release_shares_no_object_and_no_lease_with_the_first() {
    let webhooks = json!({"enabled": true});
    let values = json!({
        "crds": {"install": false}, "selector": "team in (a, b)", "namespaces": ["a", "b"], "webhooks": webhooks,
    });
    let (first, second) = (template("pintle", &json!({"webhooks": webhooks})), template("metal", &values));

    let names = |objects: &[Value]| -> BTreeSet<_> {
        objects.iter().map(|object| format!("{} {}", object["kind"], object["metadata"]["name"])).collect()
    };
    assert!(names(&first).is_disjoint(&names(&second)));
    let args = &of_kind(&second, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]["args"];
    for arg in ["--lease-name=metal-pintle", "--selector=team in (a, b)", "--namespace=a", "--namespace=b"] {
        assert!(args.as_array().unwrap().contains(&arg.into()), "{args}");
    }
}

#[test]
fn an_installed_chart_takes_a_signed_plugin_to_ready_and_can_be_upgraded_and_removed() {
    let cluster = Cluster::start();
    let _controllers = helm::controller_manager(&cluster);
    let (system, lab) = (restricted_namespace(&cluster), cluster.namespace("lab"));
    let (registry, key) = (Registry::start(), SigningKey::new("acme"));
    key.sign(&registry.push(fixture("operating"), "1"));
    let values = json!({
        "leaseDuration": "1h",
        "extraArgs": [format!("--insecure-registry={}", registry.address)],
        "rbac": {
            "pullSecrets": [{"namespace": "lab", "name": "registry"}],
            "settingsSecrets": [{"namespace": "lab", "name": "token"}],
            "serviceAccounts": [{"namespace": "lab", "name": "tenant"}],
        },
    });

    assert!(install(&cluster, &chart(), &values).contains("pintle scaffold"));

    let pods = eventually("two pods are admitted", || Some(system.list(POD)).filter(|pods| pods.len() == 2));
    system.wait_for(("policy/v1", "PodDisruptionBudget"), "pintle", |budget| {
        budget["status"]["expectedPods"] == 2 && budget["status"]["desiredHealthy"] == 1
    });
    wait_for_roles_and_crds(&cluster);
    assert_holds_only_its_own_needs(&cluster);
    let leader = run_pod(&cluster, &pods[0]);
    leader.log.wait_message("leading");
    let standby = run_pod(&cluster, &pods[1]);

    let trust = json!({"match": [registry.name()], "keys": [key.entry()]});
    cluster.apply(
        json!({"apiVersion": PLUGIN.0, "kind": "TrustPolicy", "metadata": {"name": "acme"}, "spec": trust}),
    );
    let scaffolded =
        registry.pintle(&["scaffold", &format!("oci://{}", registry.tag("1"))]).finish().success();
    cluster.kubectl().args(["apply", "--filename=-"]).finish_with(&scaffolded, DEADLINE).success();

    let ready =
        cluster.wait_for(PLUGIN, "operating", |plugin| condition(plugin, "Ready")["status"] == "True");
    assert_eq!(ready["status"]["active"]["signer"], "acme");
    run_errand(&lab, "first");
    eventually("the host records an Event", || {
        cluster.list(("v1", "Event")).iter().any(|event| event["involvedObject"]["kind"] == "Plugin")
    });
    standby.log.wait_message("plugin started");
    assert_probes_pass(&pods[1], &standby);
    assert!(leader.stop().success());
    run_errand(&lab, "second");
    assert_eq!(
        system.get(LEASE, "pintle")["spec"]["holderIdentity"],
        standby.log.wait_message("standing by")["identity"]
    );

    upgrade_with_a_changed_crd(&cluster, &values);
    run_errand(&lab, "third");
    cluster.delete(PLUGIN, "operating");
    cluster.wait_gone(PLUGIN, "operating");
    for replica in [&leader, &standby] {
        assert!(!replica.log.text().contains("is forbidden"), "{}", replica.log.text());
    }

    let mut uninstall = helm(&values);
    uninstall.args(["uninstall", "pintle", "--namespace=pintle-system", "--kubeconfig"]);
    uninstall.arg(cluster.kubeconfig().file()).finish().success();
    assert!(system.try_get(("v1", "ServiceAccount"), "pintle").is_none());
    assert!(cluster.get(CRD, "plugins.pintle.dev")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn the_charts_rights_are_enough_for_shards_and_it_has_none_of_them_without() {
    let plain = template("pintle", &json!({}));
    assert!(plain.iter().all(|object| object["kind"] == CRD.1 || !object.to_string().contains("shards")));
    let (system, objects) = (Cluster::shared().fresh_namespace(), template("pintle", &json!({"shards": 3})));
    let args = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]["args"];
    assert!(args.as_array().unwrap().contains(&"--shards=3".into()), "{args}");

    // Its rights on Leases, for Leases of this test's own.
    let roles = of_kind(&objects, "Role").into_iter().flat_map(|role| role["rules"].as_array().unwrap());
    let mut rules: Vec<_> = roles
        .filter(|rule| rule["resources"][0] == "leases" && rule["resourceNames"].is_null())
        .cloned()
        .collect();
    let stage = Stage::new();
    rules.push(stage.spec()["permissions"]["rules"][0].take());
    let role = json!({"kind": "ClusterRole", "rules": rules});
    stage.edit("errands", json!({"sharding": "key"}));
    let replica = stage.replica("1h").arg("--lease-name").arg(system.name());
    let replica = replica.kubeconfig(stage.host_account(&role.to_string()));
    for shards in [3, 2] {
        let host = replica.clone().arg(format!("--shards={shards}")).start();
        stage.wait_for("errands", |plugin| plugin["status"]["sharding"]["replicas"][0]["shards"] == shards);
        run_errand(&stage.lab, &format!("with-{shards}"));
        assert!(host.stop().success());
        assert!(!host.log.text().contains("is forbidden"), "{}", host.log.text());
    }
}

#[test]
fn a_certificate_secret_is_mounted_in_place_of_the_hosts_own_authority() {
    let values = json!({"webhooks": {"enabled": true, "port": 10250, "certSecret": "serving"}});

    let objects = template("pintle", &values);

    let pod = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"];
    let (container, volume) = (&pod["containers"][0], &pod["volumes"][1]);
    let mount = &container["volumeMounts"][1];
    assert_eq!([&volume["secret"]["secretName"], &volume["name"]], [&json!("serving"), &mount["name"]]);
    let args = container["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());
    assert_eq!(
        args.filter(|arg| arg.starts_with("--webhook-")).collect::<Vec<_>>(),
        [
            "--webhook-listen=0.0.0.0:10250",
            "--webhook-service=pintle-system/pintle",
            &format!("--webhook-cert-dir={}", mount["mountPath"].as_str().unwrap()),
        ]
    );
    assert!(of_kind(&objects, SECRET.1).is_empty());
    assert!(of_kind(&objects, "Role").iter().all(|role| !role["rules"].to_string().contains("secrets")));
}

#[test]
fn webhooks_are_off_by_default_and_need_a_port_of_their_own() {
    // `--reuse-values` from an older chart has neither value.
    for values in [json!({}), json!({"webhooks": null, "rbac": {"settingsSecrets": null}})] {
        let mut plain = template("pintle", &values);
        plain.retain(|object| object["kind"] != CRD.1);
        assert!(!json!(plain).to_string().contains("webhook"));
    }

    let clash = json!({"webhooks": {"enabled": true, "port": 8080}});
    template_command("pintle", &clash).finish().failure(&["webhooks.port must differ from listen.port"]);
}

#[test]
fn with_webhooks_a_pod_becomes_ready_and_an_upgrade_keeps_its_certificate_authority() {
    let cluster = Cluster::start();
    let _controllers = helm::controller_manager(&cluster);
    let system = restricted_namespace(&cluster);
    let mut values = json!({"replicas": 1, "leaseDuration": "1h", "webhooks": {"enabled": true}});

    assert!(install(&cluster, &chart(), &values).contains("port 9443"));

    let pod = eventually("the pod is admitted", || system.list(POD).pop());
    wait_for_roles_and_crds(&cluster);
    let replica = run_pod(&cluster, &pod);
    assert_probes_pass(&pod, &replica);
    replica.log.wait_message("leading");
    let port = &system.get(("v1", "Service"), "pintle")["spec"]["ports"][1];
    assert_eq!(port["port"], 443);
    assert_eq!(port["targetPort"], pod["spec"]["containers"][0]["ports"][1]["name"]);
    assert_eq!(system.list(LEASE).len(), 2, "the leader's, and the replica's own");
    let authority = system.get(SECRET, "pintle-webhook")["data"].take();
    assert!(authority["authorities.json"].is_string());
    let (admission, crds) = ("admissionregistration.k8s.io", "apiextensions.k8s.io");
    assert_access(
        &cluster,
        &[
            ("patch", "", "secrets", "pintle-system", "other", false),
            ("list", "", "secrets", "pintle-system", "", false),
            ("create", "", "secrets", "pintle-system", "", false),
            ("delete", "coordination.k8s.io", "leases", "kube-system", "other", false),
            ("create", admission, "validatingwebhookconfigurations", "", "", false),
            ("patch", admission, "mutatingwebhookconfigurations", "", "pintle-pools", false),
            ("patch", crds, "customresourcedefinitions", "", "plugins.pintle.dev", false),
        ],
    );

    assert!(replica.stop().success());
    assert_eq!(system.list(LEASE).len(), 1, "the replica deletes its own");
    assert!(!replica.log.text().contains("is forbidden"), "{}", replica.log.text());
    values["logLevel"] = "debug".into();
    install(&cluster, &chart(), &values);
    assert!(system.get(SECRET, "pintle-webhook")["data"] == authority);
}

pub fn wait_for_roles_and_crds(cluster: &Cluster) {
    cluster.wait_for_rbac();
    let established = ["wait", "--for=condition=Established", "--timeout=60s", "crd", "--all"];
    cluster.kubectl().args(established).finish().success();
}

pub fn restricted_namespace(cluster: &Cluster) -> Api {
    let system = cluster.namespace("pintle-system");
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    cluster.patch(("v1", "Namespace"), system.name(), json!({"metadata": {"labels": labels}}));
    let lax = json!({"metadata": {"name": "lax"}, "spec": {"containers": [{"name": "lax", "image": "lax"}]}});
    eventually("Pod Security refuses a lax pod", || {
        let reply = cluster.request("POST", "/api/v1/namespaces/pintle-system/pods?dryRun=All", lax.clone());
        reply.status == 403 && reply.body.contains("PodSecurity")
    });
    system
}

fn assert_holds_only_its_own_needs(cluster: &Cluster) {
    let expected = [
        ("get", "", "secrets", "lab", "registry", true),
        ("get", "", "secrets", "lab", "other", false),
        ("list", "", "secrets", "lab", "", false),
        ("list", "", "secrets", "lab", "token", true),
        ("watch", "", "secrets", "lab", "token", true),
        ("watch", "", "secrets", "lab", "registry", false),
        ("delete", "coordination.k8s.io", "leases", "pintle-system", "other", false),
        ("impersonate", "", "serviceaccounts", "lab", "tenant", true),
        ("impersonate", "", "serviceaccounts", "kube-system", "tenant", false),
        ("create", "authentication.k8s.io", "tokenreviews", "", "", true),
        ("create", "authorization.k8s.io", "subjectaccessreviews", "", "", true),
        ("update", "coordination.k8s.io", "leases", "pintle-system", "other", false),
        ("create", "pintle.dev", "plugins", "", "", false),
        ("patch", "pintle.dev", "trustpolicies", "", "", false),
        ("patch", "pintle.dev", "trustpolicies/status", "", "", true),
        ("list", "", "namespaces", "", "", true),
        ("watch", "", "namespaces", "", "", true),
        ("patch", "", "namespaces", "", "lab", false),
        ("list", "", "configmaps", "lab", "", false),
    ];
    assert_access(cluster, &expected);
}

/// Each is a verb, a group, a resource, a namespace, a name, and whether the host's account is allowed that.
pub fn assert_access(cluster: &Cluster, expected: &[(&str, &str, &str, &str, &str, bool)]) {
    let host = Api::new(&helm::account(cluster, "pintle-system", "pintle"));
    for &(verb, group, resource, namespace, name, allowed) in expected {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes = json!({
            "verb": verb, "group": group, "resource": resource, "subresource": subresource,
            "namespace": namespace, "name": name,
        });
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let reply = host.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review);
        assert_eq!(reply.json()["status"]["allowed"], allowed, "{attributes}");
    }
}

fn assert_probes_pass(pod: &Value, replica: &Process) {
    let (container, address) =
        (&pod["spec"]["containers"][0], replica.log.wait_message("listening")["address"].take());
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        let get = &container[probe]["httpGet"];
        assert_eq!(get["port"], container["ports"][0]["name"]);
        let url = format!("http://{}{}", address.as_str().unwrap(), get["path"].as_str().unwrap());
        eventually(probe, || client.get(&url).send().unwrap().status().is_success());
    }
}

fn upgrade_with_a_changed_crd(cluster: &Cluster, values: &Value) {
    let next = copy_of_chart();
    let mut crds = read_yaml(next.join("files/crds.yaml"));
    crds.iter_mut().for_each(|crd| crd["spec"]["names"]["categories"] = json!(["upgraded"]));
    let documents: Vec<_> = crds.iter().map(Value::to_string).collect();
    fs::write(next.join("files/crds.yaml"), documents.join("\n---\n")).unwrap();

    install(cluster, &next, values);

    assert_eq!(cluster.get(CRD, "plugins.pintle.dev")["spec"]["names"]["categories"], json!(["upgraded"]));
}
