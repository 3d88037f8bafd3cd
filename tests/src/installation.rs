//! Pintle as an operator installs it: its CRDs, a plugin folder, and a host that runs Plugin resources.
//!
//! ```text
//! let pintle = Installation::on(Cluster::shared());
//! let file = pintle.add_file(fixture("widget"));
//! let host = pintle.host().start();
//! pintle.apply("widget", json!({"source": {"file": file}, "permissions": {"rules": rules}}));
//! pintle.wait_running("widget");
//! ```

use std::fs;
use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::{text, unique_name};
use crate::{Cluster, Finish, Host, HostBuilder, Kind, Kubeconfig, eventually, parse_yaml, pintle, temp_dir};

pub const PLUGIN: Kind = ("pintle.dev/v1alpha1", "Plugin");

const LABEL: &str = "test.pintle.dev/installation";
const CRD_SET: &str = "pintle";

/// What a host needs for itself, before any plugin's roles.
const HOST_ROLES: &str = r#"
kind: ClusterRole
rules:
- {apiGroups: [pintle.dev], resources: [plugins], verbs: [get, list, watch, patch]}
- {apiGroups: [pintle.dev], resources: [plugins/status], verbs: [patch]}
- {apiGroups: [pintle.dev], resources: [trustpolicies], verbs: [get, list, watch]}
---
kind: Role
metadata: {namespace: default}
rules:
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
"#;

/// Plugins are cluster-scoped, so each installation labels its own, and its hosts select by that label.
/// Methods take a Plugin's short name, which [`Installation::name`] makes unique.
pub struct Installation<'a> {
    pub cluster: &'a Cluster,
    id: String,
    dir: TempDir,
}

impl<'a> Installation<'a> {
    /// Applies what `pintle crds` prints, once for each cluster.
    #[track_caller]
    pub fn on(cluster: &'a Cluster) -> Self {
        let mut installed = cluster.installed_crd_sets.lock();
        if !installed.contains(CRD_SET) {
            cluster.apply_crds(parse_yaml(&pintle().arg("crds").finish().success()));
            installed.insert(CRD_SET.to_owned());
        }
        Installation { cluster, id: unique_name("at"), dir: temp_dir() }
    }

    /// Its hosts' `--plugin-dir`.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Lets go of the cluster, and keeps the plugin folder.
    pub fn into_dir(self) -> TempDir {
        self.dir
    }

    /// Copies a component into the plugin folder, and returns its name there.
    #[track_caller]
    pub fn add_file(&self, component: impl AsRef<Path>) -> String {
        let name = component.as_ref().file_name().expect("a file has a name").display().to_string();
        self.write_file(&name, fs::read(component).expect("read a component"));
        name
    }

    /// Creates or replaces a file in the plugin folder, atomically.
    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) {
        let staged = self.dir().join(".staged");
        fs::write(&staged, contents).expect("write to the plugin folder");
        fs::rename(staged, self.dir().join(name)).expect("replace a file in the plugin folder");
    }

    /// A host for this installation's Plugins that runs unsigned code.
    pub fn host(&self) -> HostBuilder {
        self.verifying_host().arg("--allow-unsigned")
    }

    /// A host for this installation's Plugins that wants signatures.
    pub fn verifying_host(&self) -> HostBuilder {
        Host::on(self.cluster).arg("--selector").arg(self.selector()).arg("--plugin-dir").arg(self.dir())
    }

    pub fn selector(&self) -> String {
        format!("{LABEL}={}", self.id)
    }

    /// A new account with a host's own needs, and the Roles and ClusterRoles in `yaml`.
    #[track_caller]
    pub fn host_account(&self, yaml: &str) -> Kubeconfig {
        self.cluster.account_with_yaml(&format!("{HOST_ROLES}---\n{yaml}"))
    }

    /// The Plugin's name in the cluster and in the host's log.
    pub fn name(&self, short_name: &str) -> String {
        format!("{short_name}-{}", self.id)
    }

    /// A labelled Plugin, not yet stored.
    pub fn plugin(&self, short_name: &str, spec: Value) -> Value {
        let metadata = json!({"name": self.name(short_name), "labels": {LABEL: self.id}});
        json!({"apiVersion": PLUGIN.0, "kind": PLUGIN.1, "metadata": metadata, "spec": spec})
    }

    /// Creates the Plugin, or replaces the spec that was applied before.
    #[track_caller]
    pub fn apply(&self, short_name: &str, spec: Value) -> Value {
        self.cluster.apply(self.plugin(short_name, spec))
    }

    /// Merges `changes` into the spec.
    #[track_caller]
    pub fn edit(&self, short_name: &str, changes: Value) -> Value {
        self.cluster.patch(PLUGIN, &self.name(short_name), json!({"spec": changes}))
    }

    #[track_caller]
    pub fn get(&self, short_name: &str) -> Value {
        self.cluster.get(PLUGIN, &self.name(short_name))
    }

    /// Deletes the Plugin and waits until the host has let it go.
    #[track_caller]
    pub fn delete(&self, short_name: &str) {
        self.cluster.delete(PLUGIN, &self.name(short_name));
        self.cluster.wait_gone(PLUGIN, &self.name(short_name));
    }

    #[track_caller]
    pub fn wait_for(&self, short_name: &str, condition: impl Fn(&Value) -> bool) -> Value {
        self.cluster.wait_for(PLUGIN, &self.name(short_name), condition)
    }

    /// Waits until `Ready` has this reason for the current generation, and returns the Plugin.
    #[track_caller]
    pub fn wait_reason(&self, short_name: &str, reason: &str) -> Value {
        self.wait_message(short_name, reason, "")
    }

    /// Like [`Installation::wait_reason`], and the message must hold `phrase`.
    #[track_caller]
    pub fn wait_message(&self, short_name: &str, reason: &str, phrase: &str) -> Value {
        self.wait_for(short_name, |plugin| {
            let ready = condition(plugin, "Ready");
            plugin["status"]["observedGeneration"] == plugin["metadata"]["generation"]
                && ready["reason"] == reason
                && text(ready, "message").contains(phrase)
        })
    }

    #[track_caller]
    pub fn wait_running(&self, short_name: &str) -> Value {
        self.wait_reason(short_name, "Running")
    }

    /// The Events about the Plugin, also after it is gone.
    #[track_caller]
    pub fn events(&self, short_name: &str) -> Vec<Value> {
        let about = format!("fieldSelector=involvedObject.name={}", self.name(short_name));
        let list = self.cluster.request("GET", &format!("/api/v1/namespaces/default/events?{about}"), None);
        list.json()["items"].as_array().cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_event(&self, short_name: &str, reason: &str) -> Value {
        eventually(&format!("a {reason} Event about the Plugin {short_name}"), || {
            self.events(short_name).into_iter().find(|event| event["reason"] == reason)
        })
    }
}

/// An object's condition of this type, or null.
pub fn condition<'v>(object: &'v Value, r#type: &str) -> &'v Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == r#type).unwrap_or(&Value::Null)
}

/// A canary step has the keys for which this is below its percent.
pub fn percentile(key: &str) -> u32 {
    u32::from_be_bytes(*digest(&SHA256, key.as_bytes()).as_ref().first_chunk().unwrap()) % 100
}

/// The shard of a key, or under `sharding: namespace` of a namespace.
pub fn shard(hashed: &str, count: u32) -> u32 {
    u32::from_be_bytes(*digest(&SHA256, hashed.as_bytes()).as_ref().last_chunk().unwrap()) % count
}
