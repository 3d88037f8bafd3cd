//! Keystone and Nova from `serve.py`, started once, and a project in them for each test.

use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use pintle_tests::{
    DEADLINE, Process, Value, eventually, eventually_within, free_port, json, repository, temp_dir,
};
use reqwest::blocking::{Client, RequestBuilder, Response};

/// What Nova's fixtures start with.
pub const IMAGE_ID: &str = "155d900f-4e14-4e4c-a73d-069cbf4541e6";
pub const FLAVOR_ID: &str = "1";

/// Nova is in the region `south`. The endpoint of `north` has no API version, so Nova answers 300 there.
pub struct Cloud {
    pub keystone: String,
    pub nova: String,
    client: Client,
    admin_token: String,
    _servers: [Process; 2],
}

/// A project, and a member of it. Both have the same name.
pub struct Project {
    pub cloud: &'static Cloud,
    pub id: String,
    pub name: &'static str,
    user_id: String,
    token: String,
}

pub const PASSWORD: &str = "a member's password";

impl Cloud {
    fn start() -> Cloud {
        let python = repository().join(".tools/openstack/bin/python");
        assert!(python.is_file(), "{} is missing: `hack/openstack install` makes it", python.display());
        let (folder, ports) = (temp_dir().keep(), [free_port(), free_port()].map(|port| port.to_string()));
        let servers = ["keystone", "nova"].map(|service| {
            let mut command = Command::new(&python);
            command
                .arg(repository().join("tests/slow/openstack/serve.py"))
                .arg(service)
                .arg(&folder)
                .args(&ports);
            // Nothing of the user's own clouds, proxies or configuration may reach them.
            command.env_clear().env("HOME", &folder).env("TMPDIR", &folder).current_dir(&folder);
            Process::spawn(command)
        });
        let [keystone, nova] = ports.map(|port| format!("http://127.0.0.1:{port}"));
        let client = Client::builder().no_proxy().timeout(DEADLINE).tls_certs_only([]);
        let client = client.pool_max_idle_per_host(0).build().unwrap();
        eventually_within(Duration::from_secs(600), "Keystone and Nova answer", || {
            assert!(servers.iter().all(Process::is_running), "Keystone or Nova has exited");
            [&keystone, &nova].iter().all(|origin| client.get(*origin).send().is_ok())
        });

        let mut cloud = Cloud { keystone, nova, client, admin_token: String::new(), _servers: servers };
        cloud.admin_token = cloud.log_in("admin", "admin");
        let service = cloud.register("service", json!({"type": "compute", "name": "nova"}));
        for (region, path) in [("north", "nowhere"), ("south", "v2.1")] {
            cloud.register("region", json!({"id": region}));
            let url = format!("{}/{path}", cloud.nova);
            let endpoint =
                json!({"service_id": service, "region_id": region, "interface": "public", "url": url});
            cloud.register("endpoint", endpoint);
        }
        cloud
    }

    /// To the project of the user's own name.
    fn log_in(&self, name: &str, password: &str) -> String {
        let domain = json!({"id": "default"});
        let user = json!({"name": name, "domain": domain, "password": password});
        let identity = json!({"methods": ["password"], "password": {"user": user}});
        let auth = json!({"identity": identity, "scope": {"project": {"name": name, "domain": domain}}});
        let request = self.client.post(format!("{}/v3/auth/tokens", self.keystone));
        succeed(request.json(&json!({"auth": auth}))).headers()["x-subject-token"].to_str().unwrap().into()
    }

    /// Creates something in Keystone, and returns its id.
    fn register(&self, kind: &str, fields: Value) -> String {
        let url = format!("{}/v3/{kind}s", self.keystone);
        id_of(&self.call(&self.admin_token, "POST", &url, json!({kind: fields}))[kind])
    }

    /// Null stands for no body, in both directions.
    #[track_caller]
    fn call(&self, token: &str, method: &str, url: &str, body: Value) -> Value {
        let request = self.client.request(method.parse().unwrap(), url).header("x-auth-token", token);
        let request = request.header("openstack-api-version", "compute 2.60");
        let reply = succeed(if body.is_null() { request } else { request.json(&body) }).text().unwrap();
        if reply.is_empty() { Value::Null } else { serde_json::from_str(&reply).unwrap() }
    }
}

impl Project {
    pub fn new(name: &'static str) -> Project {
        static CLOUD: LazyLock<Cloud> = LazyLock::new(Cloud::start);
        let cloud = &*CLOUD;
        let id = cloud.register("project", json!({"name": name, "domain_id": "default"}));
        let user_id =
            cloud.register("user", json!({"name": name, "domain_id": "default", "password": PASSWORD}));
        let admin = |method, path: &str| {
            cloud.call(&cloud.admin_token, method, &format!("{}/v3/{path}", cloud.keystone), Value::Null)
        };
        let member = id_of(&admin("GET", "roles?name=member")["roles"][0]);
        admin("PUT", &format!("projects/{id}/users/{user_id}/roles/{member}"));
        Project { cloud, id, name, user_id, token: cloud.log_in(name, PASSWORD) }
    }

    /// A call to Nova, as the member.
    #[track_caller]
    pub fn nova(&self, method: &str, path: &str, body: Value) -> Value {
        self.cloud.call(&self.token, method, &format!("{}/v2.1/{path}", self.cloud.nova), body)
    }

    /// The ids of its VMs.
    pub fn vms(&self) -> Vec<String> {
        let mut ids: Vec<String> = Vec::new();
        loop {
            let marker = ids.last().map(|id| format!("?marker={id}")).unwrap_or_default();
            let page = self.nova("GET", &format!("servers{marker}"), Value::Null);
            match &page["servers"].as_array().unwrap()[..] {
                [] => return ids,
                vms => ids.extend(vms.iter().map(id_of)),
            }
        }
    }

    /// Returns the id of a new VM, once it is `ACTIVE`.
    pub fn add_vm(&self, name: &str, tags: &[&str]) -> String {
        let vm = json!({"name": name, "tags": tags, "imageRef": IMAGE_ID, "flavorRef": FLAVOR_ID, "networks": "none"});
        let id = id_of(&self.nova("POST", "servers", json!({"server": vm}))["server"]);
        eventually("the VM is ACTIVE", || {
            self.nova("GET", &format!("servers/{id}"), Value::Null)["server"]["status"] == "ACTIVE"
        });
        id
    }

    pub fn add_port(&self) -> String {
        let port = json!({"tenant_id": self.id, "project_id": self.id});
        id_of(&self.cloud.call("", "POST", &format!("{}/ports", self.cloud.nova), port))
    }

    pub fn set_vm_quota(&self, vms: u32) {
        let url = format!("{}/v2.1/os-quota-sets/{}", self.cloud.nova, self.id);
        self.cloud.call(&self.cloud.admin_token, "PUT", &url, json!({"quota_set": {"instances": vms}}));
    }

    /// Returns its `id` and `secret`.
    pub fn add_application_credential(&self) -> Value {
        let url = format!("{}/v3/users/{}/application_credentials", self.cloud.keystone, self.user_id);
        let body = json!({"application_credential": {"name": "robot"}});
        self.cloud.call(&self.token, "POST", &url, body)["application_credential"].take()
    }
}

#[track_caller]
fn succeed(request: RequestBuilder) -> Response {
    let response = request.send().unwrap();
    let (url, status) = (response.url().clone(), response.status());
    assert!(status.is_success(), "{url} answered {status}: {:?}", response.text());
    response
}

#[track_caller]
fn id_of(object: &Value) -> String {
    object["id"].as_str().expect("an id").into()
}
