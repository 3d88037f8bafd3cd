//! Installing CRDs: the project's own compact ones, or upstream's when `PINTLE_TEST_CRDS` names a folder.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;

use crate::api::text;
use crate::{Api, Cluster, eventually, read_yaml, repository};

struct CrdSet {
    /// Also the name of its folder under `PINTLE_TEST_CRDS`.
    name: &'static str,
    ours: &'static str,
    /// A set whose CRDs join this one, replacing any of the same name.
    overlay: Option<&'static str>,
    /// The folder under `PINTLE_TEST_CRDS` with newer releases of its CRDs.
    newer: Option<&'static str>,
}

/// The two Metal3 sets use Cluster and Machine at versions that no one release serves together.
const CLUSTER_API: &str = "cluster-api-merged";

const METAL3: Option<&str> = Some("newer/metal3");

const SETS: [CrdSet; 5] = [
    CrdSet { name: "sidero", ours: "plugins/server-binding/crds", overlay: None, newer: None },
    CrdSet {
        name: "metal3-data",
        ours: "plugins/metal3-data/crds",
        overlay: Some(CLUSTER_API),
        newer: METAL3,
    },
    CrdSet {
        name: "baremetal-machine",
        ours: "plugins/baremetal-machine/crds",
        overlay: Some(CLUSTER_API),
        newer: METAL3,
    },
    CrdSet { name: "orc", ours: "plugins/orc-server/crds", overlay: None, newer: Some("newer/orc") },
    CrdSet { name: CLUSTER_API, ours: "plugins/cluster-api/crds", overlay: None, newer: METAL3 },
];

impl CrdSet {
    #[track_caller]
    fn named(name: &str) -> &'static CrdSet {
        let Some(set) = SETS.iter().find(|set| set.name == name) else {
            panic!("no CRD set is called {name:?}")
        };
        set
    }

    fn dir(&self) -> PathBuf {
        upstream().map_or_else(|| repository().join(self.ours), |upstream| upstream.join(self.name))
    }

    fn read(&self) -> Vec<Value> {
        let mut crds = read_yaml(self.dir());
        for replacement in self.overlay.map(|name| CrdSet::named(name).read()).unwrap_or_default() {
            crds.retain(|crd| crd["metadata"]["name"] != replacement["metadata"]["name"]);
            crds.push(replacement);
        }
        crds
    }

    /// With upstream's newer schemas if they are at hand, and else with our summary of what they change.
    fn read_newer(&self) -> Vec<Value> {
        let mut crds = self.read();
        match upstream().zip(self.newer).map(|(upstream, newer)| upstream.join(newer)) {
            Some(newer) if newer.exists() => take_schemas(&mut crds, &read_yaml(newer)),
            _ => edit(&mut crds, "tests/crds/newer.yaml"),
        }
        edit(&mut crds, "tests/crds/unreleased.yaml");
        crds
    }
}

fn upstream() -> Option<PathBuf> {
    let folder = std::env::var_os("PINTLE_TEST_CRDS").filter(|folder| !folder.is_empty())?;
    Some(repository().join(folder))
}

fn versions(crd: &mut Value) -> impl Iterator<Item = &mut Value> {
    crd["spec"]["versions"].as_array_mut().expect("a CRD has versions").iter_mut()
}

/// Only the schemas, since the versions that newer releases add need a conversion webhook.
fn take_schemas(crds: &mut [Value], newer: &[Value]) {
    for crd in crds {
        let Some(newer) = newer.iter().find(|newer| newer["metadata"]["name"] == crd["metadata"]["name"])
        else {
            continue;
        };
        for version in versions(crd) {
            let mut offered = newer["spec"]["versions"].as_array().into_iter().flatten();
            if let Some(newer) = offered.find(|newer| newer["name"] == version["name"]) {
                version["schema"] = newer["schema"].clone();
            }
        }
    }
}

/// Makes the edits in `file` to each served version of the kinds that it names.
fn edit(crds: &mut [Value], file: &str) {
    for document in read_yaml(file) {
        for crd in &mut *crds {
            let kind = format!("{}.{}", text(&crd["spec"]["names"], "kind"), text(&crd["spec"], "group"));
            if !document["kinds"].as_array().expect("edits name their kinds").contains(&kind.into()) {
                continue;
            }
            for version in versions(crd).filter(|version| version["served"] == true) {
                for (path, patch) in document["edits"].as_object().expect("edits are listed by path") {
                    merge(schema_at(&mut version["schema"]["openAPIV3Schema"], path), patch);
                }
            }
        }
    }
}

/// A list stands for its items.
fn schema_at<'a>(root: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(root, |parent, name| {
        let schema = &mut parent["properties"][name];
        assert!(schema.is_object(), "the schema has no {path}");
        if schema["type"] == "array" { &mut schema["items"] } else { schema }
    })
}

fn merge(target: &mut Value, patch: &Value) {
    let (Some(members), Some(changes)) = (target.as_object_mut(), patch.as_object()) else {
        *target = patch.clone();
        return;
    };
    for (name, change) in changes {
        if change.is_null() {
            members.remove(name);
        } else {
            merge(members.entry(name).or_insert(Value::Null), change);
        }
    }
}

impl Cluster {
    /// Installs a named set, once for each cluster: `sidero`, `metal3-data`, `baremetal-machine` or `orc`.
    #[track_caller]
    pub fn crds(&self, set: &str) -> &Cluster {
        self.install_once(set, CrdSet::read)
    }

    /// A second cluster that tests share, with that set as of newer releases and with the invented fields of
    /// `tests/crds/unreleased.yaml`.
    #[track_caller]
    pub fn with_newer_crds(set: &str) -> &'static Cluster {
        static NEWER: LazyLock<Cluster> = LazyLock::new(Cluster::start);
        NEWER.install_once(set, CrdSet::read_newer)
    }

    #[track_caller]
    fn install_once(&self, set: &str, read: fn(&CrdSet) -> Vec<Value>) -> &Cluster {
        let mut installed = self.installed_crd_sets.lock();
        if !installed.contains(set) {
            self.apply_crds(read(CrdSet::named(set)));
            installed.insert(set.to_owned());
        }
        self
    }
}

impl Api {
    /// [`apply_crds`](Api::apply_crds) for what [`read_yaml`] finds at `path`.
    #[track_caller]
    pub fn install_crds(&self, path: impl AsRef<Path>) {
        self.apply_crds(read_yaml(path));
    }

    /// Applies CRDs and waits until all their versions are served. Tests may do so at the same time.
    #[track_caller]
    pub fn apply_crds(&self, crds: Vec<Value>) {
        assert!(!crds.is_empty(), "there are no CRDs to install");
        let stored: Vec<Value> = crds.into_iter().map(|crd| self.apply(crd)).collect();
        for spec in stored.iter().map(|crd| &crd["spec"]) {
            let (kind, plural) = (text(&spec["names"], "kind"), text(&spec["names"], "plural"));
            let versions = spec["versions"].as_array().expect("a CRD has versions");
            for version in versions.iter().filter(|version| version["served"] == true) {
                let api_version = format!("{}/{}", text(spec, "group"), text(version, "name"));
                let list = format!("/apis/{api_version}/{plural}?limit=1&resourceVersion=0");
                eventually(&format!("{api_version} {kind} is served"), || {
                    self.discover((&api_version, kind)).is_some()
                        && self.request("GET", &list, None).status == 200
                        && self.advertises(&api_version)
                });
            }
        }
    }

    /// The list of all groups is filled in apart from each group's own.
    fn advertises(&self, api_version: &str) -> bool {
        let listed = self.request("GET", "/apis", None).json();
        let groups = listed["groups"].as_array().into_iter().flatten();
        let mut versions = groups.filter_map(|group| group["versions"].as_array()).flatten();
        versions.any(|version| version["groupVersion"] == api_version)
    }
}
