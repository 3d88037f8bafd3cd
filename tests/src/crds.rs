//! Installing CRDs: the project's own compact ones, or upstream's when `PINTLE_TEST_CRDS` names a folder.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::api::text;
use crate::{Api, Cluster, eventually, read_yaml, repository};

struct CrdSet {
    /// Also the name of its folder under `PINTLE_TEST_CRDS`.
    name: &'static str,
    ours: &'static str,
    /// A set whose CRDs join this one, replacing any of the same name.
    overlay: Option<&'static str>,
}

/// The two Metal3 sets use Cluster and Machine at versions that no one release serves together.
const CLUSTER_API: &str = "cluster-api-merged";

const SETS: [CrdSet; 5] = [
    CrdSet { name: "sidero", ours: "plugins/server-binding/crds", overlay: None },
    CrdSet { name: "metal3-data", ours: "plugins/metal3-data/crds", overlay: Some(CLUSTER_API) },
    CrdSet { name: "baremetal-machine", ours: "plugins/baremetal-machine/crds", overlay: Some(CLUSTER_API) },
    CrdSet { name: "orc", ours: "plugins/orc-server/crds", overlay: None },
    CrdSet { name: CLUSTER_API, ours: "plugins/cluster-api/crds", overlay: None },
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
        match std::env::var_os("PINTLE_TEST_CRDS").filter(|upstream| !upstream.is_empty()) {
            Some(upstream) => repository().join(upstream).join(self.name),
            None => repository().join(self.ours),
        }
    }

    fn read(&self) -> Vec<Value> {
        let mut crds = read_yaml(self.dir());
        for replacement in self.overlay.map(|name| CrdSet::named(name).read()).unwrap_or_default() {
            crds.retain(|crd| crd["metadata"]["name"] != replacement["metadata"]["name"]);
            crds.push(replacement);
        }
        crds
    }
}

impl Cluster {
    /// Installs a named set, once for each cluster: `sidero`, `metal3-data`, `baremetal-machine` or `orc`.
    #[track_caller]
    pub fn crds(&self, set: &str) -> &Cluster {
        let mut installed = self.installed_crd_sets.lock();
        if !installed.contains(set) {
            self.apply_crds(CrdSet::named(set).read());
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
