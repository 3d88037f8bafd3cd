//! One made-up application, from a seed. Whatever differs from object to object in a real cluster is random here: names,
//! uids, digests, container ids, addresses, times, and the choice of variables, probes and sidecars.

use fastrand::Rng;
use pintle_tests::{Value, json};

pub const SUMMARY: &str = "bench.pintle.dev/summary";

const WORDS: &str = "account alert archive audit basket broker cache carrier catalog client coupon crawler digest \
    dispatch edge email event export feed fraud gateway graph image index invoice journal ledger locale login meter \
    notify offer order parcel policy price profile proxy query queue quota rank refund region render report review \
    route sample schema score session signal socket stock stream sync tax tenant ticket token trace upload vault wallet";
/// Those of Kubernetes' generated names.
const SUFFIX: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const HEX: &[u8] = b"0123456789abcdef";

pub struct App {
    pub name: String,
    pub replicas: usize,
    namespace: &'static str,
    seed: u64,
}

fn letters(random: &mut Rng, alphabet: &[u8], length: usize) -> String {
    (0..length).map(|_| char::from(alphabet[random.usize(..alphabet.len())])).collect()
}

fn word(random: &mut Rng) -> &'static str {
    WORDS.split(' ').nth(random.usize(..WORDS.split(' ').count())).unwrap_or_default()
}

fn uid(random: &mut Rng) -> String {
    [8, 4, 4, 4, 12].map(|length| letters(random, HEX, length)).join("-")
}

/// Times that follow each other by some seconds.
fn times<const N: usize>(random: &mut Rng) -> [String; N] {
    let hour = format!("2026-{:02}-{:02}T{:02}", random.u8(1..=12), random.u8(1..=28), random.u8(..24));
    let mut second = random.u32(..3000);
    [(); N].map(|()| {
        second += random.u32(..20);
        format!("{hour}:{:02}:{:02}Z", second / 60, second % 60)
    })
}

fn container(random: &mut Rng, name: &str, image: &str) -> Value {
    let variable = |random: &mut Rng, position: usize| {
        let name = format!("{}_{}_{position}", word(random), word(random)).to_uppercase();
        match random.u8(..4) {
            0 => {
                json!({"name": name, "valueFrom": {"secretKeyRef": {"name": word(random), "key": word(random)}}})
            }
            1 => json!({"name": name, "value": random.u16(..).to_string()}),
            _ => {
                json!({"name": name, "value": format!("http://{}.{}.svc:{}", word(random), word(random), random.u16(1024..))})
            }
        }
    };
    let (port, memory) = (random.u16(3000..10_000), format!("{}Mi", 64 << random.u8(..5)));
    let mut container = json!({
        "name": name, "image": image,
        "ports": [{"name": "http", "containerPort": port}],
        "env": (0..random.usize(1..12)).map(|position| variable(random, position)).collect::<Value>(),
        "resources": {"requests": {"cpu": format!("{}m", 50 * random.u8(1..5)), "memory": memory}, "limits": {"memory": memory}},
    });
    for probe in ["livenessProbe", "readinessProbe"].into_iter().take(random.usize(..3)) {
        container[probe] = json!({"httpGet": {"path": format!("/{}", word(random)), "port": port}, "periodSeconds": random.u8(5..30)});
    }
    container
}

/// An entry of `managedFields` that owns all of these.
fn managed(manager: &str, api_version: &str, time: &str, fields: &Value) -> Value {
    fn owned(value: &Value) -> Value {
        let entry = |item: &Value| (format!("k:{}", json!({"name": item["name"]})), owned(item));
        match value {
            Value::Object(members) => {
                members.iter().map(|(name, member)| (format!("f:{name}"), owned(member))).collect()
            }
            Value::Array(items) if items.iter().all(|item| item["name"].is_string()) => {
                items.iter().map(entry).collect()
            }
            _ => json!({}),
        }
    }
    json!({"manager": manager, "operation": "Update", "apiVersion": api_version, "time": time, "fieldsType": "FieldsV1", "fieldsV1": owned(fields)})
}

impl App {
    pub fn new(number: usize, namespace: &'static str) -> Self {
        let random = &mut Rng::with_seed(number as u64);
        // Each pair has eighteen Pods.
        let first = Rng::with_seed(!(number as u64 / 2)).usize(1..18);
        let name = format!("{}-{}-{number:x}", word(random), word(random));
        Self { name, replicas: [first, 18 - first][number % 2], namespace, seed: random.u64(..) }
    }

    fn template(&self) -> Value {
        let random = &mut Rng::with_seed(self.seed);
        let version = format!("{}.{}.{}", random.u8(..4), random.u8(..30), random.u8(..12));
        let image = format!("registry.example/{}/{}:{version}", self.namespace, self.name);
        let mut containers = vec![container(random, "app", &image)];
        if random.u8(..3) == 0 {
            containers.push(container(
                &mut Rng::with_seed(random.u64(..4)),
                "proxy",
                "registry.example/mesh/proxy:1.27.3",
            ));
        }
        let labels = json!({
            "app.kubernetes.io/instance": self.name, "app.kubernetes.io/name": word(random),
            "app.kubernetes.io/version": version, "team": word(random),
        });
        let annotations = json!({"checksum/config": letters(random, HEX, 64), "prometheus.io/port": random.u16(9000..9100).to_string()});
        let spec = json!({"containers": containers, "serviceAccountName": self.name});
        json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
    }

    pub fn deployment(&self, summary: &str) -> Value {
        let (random, template) = (&mut Rng::with_seed(!self.seed), self.template());
        let ([created, updated], replicas) = (times(random), self.replicas);
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app.kubernetes.io/instance": self.name}}, "template": template});
        let mut metadata =
            json!({"name": self.name, "namespace": self.namespace, "labels": template["metadata"]["labels"]});
        let applied =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec});
        metadata["annotations"] =
            json!({SUMMARY: summary, "deployment.kubernetes.io/revision": random.u8(1..).to_string()});
        if random.bool() {
            metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
                applied.to_string().into();
        }
        let condition = |name, reason, message: String| json!({"type": name, "status": "True", "reason": reason, "message": message, "lastUpdateTime": updated, "lastTransitionTime": created});
        let progress = format!(
            "ReplicaSet \"{}-{}\" has successfully progressed.",
            self.name,
            letters(random, SUFFIX, 10)
        );
        let status = json!({
            "observedGeneration": 1, "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas,
            "conditions": [
                condition("Available", "MinimumReplicasAvailable", "Deployment has minimum availability.".into()),
                condition("Progressing", "NewReplicaSetAvailable", progress),
            ],
        });
        (metadata["uid"], metadata["generation"], metadata["creationTimestamp"]) =
            (uid(random).into(), 1.into(), json!(created));
        metadata["managedFields"] = json!([
            managed("kubectl", "apps/v1", &created, &json!({"spec": spec})),
            managed("kube-controller-manager", "apps/v1", &updated, &json!({"status": status})),
        ]);
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec, "status": status})
    }

    pub fn pod(&self, number: usize, is_ready: bool) -> Value {
        let (shared, random) =
            (&mut Rng::with_seed(self.seed + 1), &mut Rng::with_seed(self.seed + 2 + number as u64));
        let (mut pod, hash, [created, started, ready]) =
            (self.template(), letters(shared, SUFFIX, 10), times(random));
        let (set, volume) =
            (format!("{}-{hash}", self.name), format!("kube-api-access-{}", letters(random, SUFFIX, 5)));
        let node = &mut Rng::with_seed(random.u64(..3000));
        let (host, address) = (
            format!("10.0.{}.{}", node.u8(..), node.u8(..)),
            format!("10.{}.{}.{}", node.u8(64..), node.u8(..), random.u8(..)),
        );

        let (mount, mut statuses) = (
            json!([{"name": volume, "readOnly": true, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}]),
            Vec::new(),
        );
        for container in pod["spec"]["containers"].as_array_mut().into_iter().flatten() {
            container["volumeMounts"] = mount.clone();
            let repository =
                container["image"].as_str().and_then(|image| image.split(':').next()).unwrap_or_default();
            statuses.push(json!({
                "name": container["name"], "image": container["image"], "ready": is_ready, "started": true, "restartCount": random.u8(..3),
                "imageID": format!("{repository}@sha256:{}", letters(shared, HEX, 64)),
                "containerID": format!("containerd://{}", letters(random, HEX, 64)),
                "state": {"running": {"startedAt": started}}, "resources": container["resources"], "volumeMounts": mount,
            }));
        }
        let toleration =
            |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
        let sources = json!([
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
        ]);
        pod["spec"]["volumes"] = json!([{"name": volume, "projected": {"sources": sources}}]);
        pod["spec"]["tolerations"] =
            json!(["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].map(toleration));
        pod["spec"]["nodeName"] =
            format!("pool-{}-{}", letters(node, HEX, 8), letters(node, SUFFIX, 4)).into();

        let steps = [
            ("PodReadyToStartContainers", true, &started),
            ("Initialized", true, &created),
            ("Ready", is_ready, &ready),
            ("ContainersReady", is_ready, &ready),
            ("PodScheduled", true, &created),
        ];
        let conditions =
            steps.map(|(name, holds, at)| json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": at}));
        pod["status"] = json!({
            "phase": "Running", "qosClass": "Burstable", "startTime": created, "conditions": conditions, "containerStatuses": statuses,
            "hostIP": host, "hostIPs": [{"ip": host}], "podIP": address, "podIPs": [{"ip": address}],
        });
        pod["metadata"]["labels"]["pod-template-hash"] = hash.into();
        let fields = json!([
            managed(
                "kube-controller-manager",
                "v1",
                &created,
                &json!({"metadata": pod["metadata"], "spec": {"containers": pod["spec"]["containers"]}})
            ),
            managed("kubelet", "v1", &ready, &json!({"status": pod["status"]})),
        ]);
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": set, "uid": uid(shared), "controller": true, "blockOwnerDeletion": true});
        let (labels, annotations) = (pod["metadata"]["labels"].take(), pod["metadata"]["annotations"].take());
        pod["metadata"] = json!({
            "name": format!("{set}-{}", letters(random, SUFFIX, 5)), "generateName": format!("{set}-"), "namespace": self.namespace,
            "uid": uid(random), "creationTimestamp": created, "generation": 1, "labels": labels, "annotations": annotations,
            "ownerReferences": [owner], "managedFields": fields,
        });
        (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
        pod
    }
}
