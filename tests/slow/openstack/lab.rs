//! A namespace, a project and a running host for one test, on the newer CRDs, which have tags.

use pintle_tests::{Api, Cluster, Host, Kind, Value, json, plugin, temp_dir};

use super::cloud::{FLAVOR_ID, IMAGE_ID, PASSWORD, Project};

const ORC: &str = "openstack.k-orc.cloud/v1alpha1";
pub const SERVER: Kind = (ORC, "Server");

pub struct Lab {
    pub project: Project,
    pub api: Api,
    pub host: Host,
}

impl Lab {
    /// With the member's credentials, the Image `image` and the Flavor `flavor`.
    pub fn start(name: &'static str) -> Lab {
        let (project, cluster) = (Project::new(name), Cluster::with_newer_crds("orc"));
        let (api, component) = (cluster.fresh_namespace(), plugin("orc-server"));
        let permissions = json!({
            "rules": [{"apiGroups": ["", "openstack.k-orc.cloud"], "resources": ["*"], "verbs": ["*"]}],
            "http": {"origins": [project.cloud.keystone, project.cloud.nova]},
        });
        let document = json!({
            "apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": "orc-server"},
            "spec": {"source": {"file": "orc-server.wasm"}, "permissions": permissions},
        });
        let file = temp_dir().keep().join("plugin.yaml");
        std::fs::write(&file, document.to_string()).unwrap();
        let host = Host::on(cluster).namespace(api.name()).file(file).arg("--allow-unsigned");
        let host = host.arg("--plugin-dir").arg(component.parent().unwrap()).start();

        let lab = Lab { project, api, host };
        lab.set_cloud(lab.member());
        lab.add_dependency("Image", "image", IMAGE_ID);
        lab.add_dependency("Flavor", "flavor", FLAVOR_ID);
        lab
    }

    /// An entry of `clouds.yaml`. Its `auth_url` is Keystone's root, so that the version is discovered.
    pub fn member(&self) -> Value {
        let Project { cloud, name, .. } = &self.project;
        let auth = json!({
            "auth_url": cloud.keystone, "username": name, "password": PASSWORD, "project_name": name,
            "user_domain_name": "Default", "project_domain_id": "default",
        });
        json!({"auth": auth, "region_name": "south"})
    }

    pub fn set_cloud(&self, cloud: Value) {
        self.set_secret("openstack", "clouds.yaml", &json!({"clouds": {"lab": cloud}}).to_string());
    }

    pub fn set_secret(&self, name: &str, key: &str, text: &str) {
        self.api.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {key: text}}));
    }

    /// Plays ORC's controller of that kind.
    pub fn add_dependency(&self, kind: &str, name: &str, id: &str) {
        let mut object = object(kind, name, importing(json!({"filter": {"name": name}})));
        let available = json!({
            "type": "Available", "status": "True", "reason": "Success", "message": "",
            "lastTransitionTime": "2025-01-01T00:00:00Z",
        });
        object["status"] = json!({"id": id, "conditions": [available]});
        self.api.create_with_status(object);
    }

    pub fn create(&self, name: &str, spec: Value) {
        self.api.create(object(SERVER.1, name, spec));
    }

    /// Returns its VM's id.
    #[track_caller]
    pub fn wait_available(&self, name: &str) -> String {
        self.wait_condition(name, "True", "Success", "")["status"]["id"].as_str().unwrap().into()
    }

    /// Waits until Available has this status and reason, and a message with `phrase` in it.
    #[track_caller]
    pub fn wait_condition(&self, name: &str, status: &str, reason: &str, phrase: &str) -> Value {
        self.api.wait_for(SERVER, name, |server| {
            server["status"]["conditions"].as_array().into_iter().flatten().any(|condition| {
                [&condition["type"], &condition["status"], &condition["reason"]]
                    == ["Available", status, reason]
                    && condition["message"].as_str().unwrap().contains(phrase)
            })
        })
    }

    #[track_caller]
    pub fn delete_and_wait(&self, name: &str) {
        self.api.delete(SERVER, name);
        self.api.wait_gone(SERVER, name);
    }
}

/// The spec of a managed Server with no ports.
pub fn managed() -> Value {
    json!({"resource": {"imageRef": "image", "flavorRef": "flavor", "ports": []}})
}

pub fn importing(import: Value) -> Value {
    json!({"managementPolicy": "unmanaged", "import": import})
}

fn object(kind: &str, name: &str, mut spec: Value) -> Value {
    spec["cloudCredentialsRef"] = json!({"secretName": "openstack", "cloudName": "lab"});
    json!({"apiVersion": ORC, "kind": kind, "metadata": {"name": name}, "spec": spec})
}
