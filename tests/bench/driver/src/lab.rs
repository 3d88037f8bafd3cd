//! A cluster with the benchmark's objects: how they get there, and what they should come to.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader},
    ops::Range,
    thread::{self, JoinHandle},
    time::Duration,
};

use pintle_tests::{Cluster, Value, eventually_within, json, parse_yaml};
use reqwest::{Certificate, blocking::Client};

use crate::{etcd::Etcd, usage::metric};

pub const GROUP: &str = "bench.pintle.dev";
pub const CHILDREN: &str = "/api/v1/namespaces/default/configmaps";
pub const PATIENCE: Duration = Duration::from_secs(600);

pub fn items(group: &str) -> String {
    format!("/apis/{group}/v1/namespaces/default/items")
}

pub fn name(number: usize) -> String {
    format!("item-{number:06}")
}

/// Its spec is 1 KB of JSON.
pub fn item(group: &str, number: usize) -> Value {
    let name = name(number);
    let setting = |n| (format!("setting-{n:02}"), json!(format!("https://{name}.example.com/api/{n:02}")));
    let settings: Value = (0..18).map(setting).collect();
    let spec = json!({"edit": 0, "image": "registry.example/app:1.0", "settings": settings});
    json!({"apiVersion": format!("{group}/v1"), "kind": "Item", "metadata": {"namespace": "default", "name": name}, "spec": spec})
}

fn child_of(item: &Value) -> Value {
    let (metadata, spec) = (&item["metadata"], &item["spec"]);
    let mut data = spec["settings"].clone();
    (data["edit"], data["image"]) = (spec["edit"].to_string().into(), spec["image"].clone());
    let owner = json!({"apiVersion": item["apiVersion"], "kind": "Item", "name": metadata["name"], "uid": metadata["uid"], "controller": true});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": metadata["name"], "ownerReferences": [owner]}, "data": data})
}

fn status_of(item: &Value) -> Value {
    let settings = item["spec"]["settings"].as_object().expect("an Item has settings");
    json!({"observedGeneration": item["metadata"]["generation"], "entries": settings.len() + 2})
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub struct Lab {
    pub cluster: Cluster,
    etcd: Etcd,
    /// Without the time limit of the harness's own.
    client: Client,
}

/// One Item and its child as the API server stored them, `managedFields` and all, to make others from.
pub struct Mould {
    pub group: String,
    uids: [String; 2],
    new_item: Vec<u8>,
    converged_item: Vec<u8>,
    child: Vec<u8>,
}

impl Mould {
    /// The stand-ins are as long as what they replace, which keeps protobuf valid.
    fn cast(&self, stored: &[u8], number: usize) -> Vec<u8> {
        let uids = self.uids.iter().map(|uid| (uid.clone(), format!("{number:08x}{}", &uid[8..])));
        let mut copy = stored.to_vec();
        for (old, new) in uids.chain([(name(Lab::MODEL), name(number))]) {
            for start in memchr::memmem::find_iter(stored, &old) {
                copy[start..start + new.len()].copy_from_slice(new.as_bytes());
            }
        }
        copy
    }
}

fn item_key(group: &str, number: usize) -> String {
    format!("/registry/{group}/items/default/{}", name(number))
}

fn child_key(number: usize) -> String {
    format!("/registry/configmaps/default/{}", name(number))
}

impl Lab {
    const MODEL: usize = 999_999;

    pub fn start() -> Self {
        let cluster = Cluster::start();
        let ca = Certificate::from_pem(cluster.kubeconfig().ca.as_bytes()).expect("parse the cluster's CA");
        let client = Client::builder().no_proxy().timeout(PATIENCE).tls_certs_only([ca]).build();
        Self { etcd: Etcd::new(cluster.etcd_url()), client: client.expect("build a client"), cluster }
    }

    /// Installs the Item CRD under an API group.
    pub fn install(&self, group: &str) -> Mould {
        self.cluster.apply_crds(parse_yaml(&include_str!("../../crd.yaml").replace(GROUP, group)));
        let (key, name) = (item_key(group, Self::MODEL), name(Self::MODEL));
        let item = self.cluster.create(item(group, Self::MODEL));
        let new_item = self.etcd.get(&key);
        let path = format!("{}/{name}/status?fieldManager=pintle/bench", items(group));
        self.cluster.request("PATCH", &path, json!({"status": status_of(&item)})).json();
        let path = format!("{CHILDREN}/{name}?fieldManager=pintle/bench");
        let child =
            self.cluster.request_as("PATCH", &path, "application/apply-patch+yaml", child_of(&item)).json();
        let mould = Mould {
            group: group.into(),
            uids: [item, child].map(|object| text(&object["metadata"]["uid"]).into()),
            new_item,
            converged_item: self.etcd.get(&key),
            child: self.etcd.get(&child_key(Self::MODEL)),
        };
        self.etcd.delete_all([key, child_key(Self::MODEL)].into_iter());
        mould
    }

    /// Puts whole objects of built-in kinds in place.
    pub fn store(&self, objects: impl Iterator<Item = Value>) {
        self.etcd.put_all(objects.map(|object| {
            let (kind, metadata) = (text(&object["kind"]).to_lowercase(), &object["metadata"]);
            let key =
                format!("/registry/{kind}s/{}/{}", text(&metadata["namespace"]), text(&metadata["name"]));
            (key, object.to_string().into())
        }));
    }

    /// Items with no status and no child.
    pub fn seed_new(&self, mould: &Mould, numbers: Range<usize>) {
        self.etcd.delete_all(numbers.clone().map(child_key));
        self.etcd
            .put_all(numbers.clone().map(|n| (item_key(&mould.group, n), mould.cast(&mould.new_item, n))));
        self.wait_served(mould, numbers.end - 1);
    }

    pub fn seed_converged(&self, mould: &Mould, numbers: Range<usize>) {
        self.etcd.put_all(numbers.clone().map(|n| (child_key(n), mould.cast(&mould.child, n))));
        self.etcd.put_all(
            numbers.clone().map(|n| (item_key(&mould.group, n), mould.cast(&mould.converged_item, n))),
        );
        self.wait_served(mould, numbers.end - 1);
    }

    /// Until the server's own cache, which `resourceVersion=0` reads, has the last object as it is stored.
    fn wait_served(&self, mould: &Mould, last: usize) {
        for collection in [&items(&mould.group), CHILDREN] {
            let read = |query| {
                self.cluster.request("GET", &format!("{collection}/{}{query}", name(last)), None).body
            };
            let version = |query| {
                serde_json::from_str::<Value>(&read(query)).map(|object| object["metadata"].clone()).ok()
            };
            let is_served = || version("?resourceVersion=0") == version("");
            eventually_within(PATIENCE, "the server has taken in the objects", is_served);
        }
    }

    pub fn each(&self, collection: &str, mut visit: impl FnMut(Value)) {
        let mut token = String::new();
        loop {
            let mut page = self
                .cluster
                .request("GET", &format!("{collection}?limit=2000&continue={token}"), None)
                .json();
            page["items"].as_array_mut().expect("a list has items").drain(..).for_each(&mut visit);
            token = text(&page["metadata"]["continue"]).into();
            if token.is_empty() {
                return;
            }
        }
    }

    /// Calls `see` with each object that changes from now on, until it returns false. The result says whether it did.
    pub fn watch(
        &self,
        collection: &str,
        mut see: impl FnMut(&Value) -> bool + Send + 'static,
    ) -> JoinHandle<bool> {
        let now = self.cluster.request("GET", &format!("{collection}?limit=1"), None).json();
        let (admin, version) = (self.cluster.kubeconfig(), text(&now["metadata"]["resourceVersion"]));
        let url = format!("{}{collection}?watch=true&resourceVersion={version}", admin.server);
        let events = self.client.get(url).bearer_auth(admin.token).send().expect("start a watch");
        thread::spawn(move || {
            let lines = BufReader::new(events).lines();
            lines.map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok()).any(|event| {
                assert!(event["type"] != "ERROR", "the benchmark's own watch failed: {event}");
                !see(&event["object"])
            })
        })
    }

    /// Makes the API server collect its garbage now. A collection takes it longer than listing 10,000 objects.
    pub fn collect_garbage(&self) {
        assert_eq!(self.cluster.request("GET", "/debug/pprof/heap?gc=1&debug=1", None).status, 200);
    }

    /// Requests so far that patched one of the controllers' objects, whether or not they changed it.
    pub fn writes(&self) -> f64 {
        self.requests(&["PATCH", "APPLY"])
    }

    pub fn requests(&self, verbs: &[&str]) -> f64 {
        let metrics = self.cluster.request("GET", "/metrics", None).body;
        let has = |line: &str, label, values: &[&str]| {
            values.iter().any(|value| line.contains(&format!(r#"{label}="{value}""#)))
        };
        let is_counted = |line: &str| {
            has(line, ",resource", &["items", "configmaps", "deployments"]) && has(line, "verb", verbs)
        };
        metric(&metrics, "apiserver_request_total", is_counted)
    }

    /// Panics unless there are `count` Items, each with the status and the child that its spec calls for.
    pub fn verify(&self, groups: &[&str], count: usize) {
        let essence =
            |child: &Value| json!([child["metadata"]["ownerReferences"], child["data"]]).to_string();
        let mut children = HashMap::new();
        self.each(CHILDREN, |child| {
            drop(children.insert(child["metadata"]["name"].clone(), essence(&child)))
        });
        assert_eq!(children.len(), count, "children");
        let has_status = |item: &Value| item["status"] == status_of(item);
        for group in groups {
            self.each(&items(group), |item| {
                let name = &item["metadata"]["name"];
                assert_eq!(children.remove(name), Some(essence(&child_of(&item))), "the child of {name}");
                // The last edits' statuses may still be on their way.
                if !has_status(&item) {
                    self.cluster.namespace("default").wait_for(
                        (text(&item["apiVersion"]), "Item"),
                        text(name),
                        has_status,
                    );
                }
            });
        }
        assert_eq!(children.len(), 0, "children without an Item");
    }
}
