//! An untyped, blocking Kubernetes client.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::wait::{DEADLINE, eventually, poll};
use crate::{Kubeconfig, read_yaml};

/// An `apiVersion` and a `kind`, such as `("v1", "ConfigMap")`.
pub type Kind<'a> = (&'a str, &'a str);

/// A client, possibly bound to a namespace. Cluster-scoped kinds ignore that namespace, and so does an
/// object that names its own. Every method but the raw requests panics if the server refuses.
#[derive(Clone)]
pub struct Api {
    connection: Arc<Connection>,
    namespace: Option<String>,
}

struct Connection {
    client: Client,
    server: String,
    token: String,
    /// Discovery's entry for each `apiVersion` and `kind` seen so far.
    resources: Mutex<HashMap<(String, String), Value>>,
}

impl Api {
    pub fn new(kubeconfig: &Kubeconfig) -> Api {
        let client =
            Client::builder().no_proxy().timeout(DEADLINE).tls_certs_only([kubeconfig.ca_certificate()]);
        let connection = Connection {
            client: client.build().expect("build an HTTP client"),
            server: kubeconfig.server.clone(),
            token: kubeconfig.token.clone(),
            resources: Mutex::default(),
        };
        Api { connection: Arc::new(connection), namespace: None }
    }

    /// A client bound to the namespace `name`, which is created if need be.
    #[track_caller]
    pub fn namespace(&self, name: &str) -> Api {
        self.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        Api { connection: self.connection.clone(), namespace: Some(name.to_owned()) }
    }

    /// A client bound to a new, empty namespace.
    #[track_caller]
    pub fn fresh_namespace(&self) -> Api {
        self.namespace(&unique_name("test"))
    }

    /// The name of the namespace that this client is bound to.
    #[track_caller]
    pub fn name(&self) -> &str {
        self.namespace.as_deref().expect("this client is not bound to a namespace")
    }

    /// The key under which the host knows the object `name` of this namespace.
    #[track_caller]
    pub fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.name())
    }

    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        self.request("POST", &self.collection_of(&object), object).json()
    }

    /// Creates the object and then writes its `status` through the subresource.
    #[track_caller]
    pub fn create_with_status(&self, object: Value) -> Value {
        let patch = json!({"status": object["status"]});
        let path = self.path_of(&self.create(object));
        self.request("PATCH", &format!("{path}/status"), patch).json()
    }

    /// Server-side apply, by force, as the field manager `test`.
    #[track_caller]
    pub fn apply(&self, object: Value) -> Value {
        let path = format!("{}?fieldManager=test&force=true", self.path_of(&object));
        self.request_as("PATCH", &path, "application/apply-patch+yaml", object).json()
    }

    /// Applies what [`read_yaml`] finds at `path`.
    #[track_caller]
    pub fn apply_yaml(&self, path: impl AsRef<Path>) -> Vec<Value> {
        read_yaml(path).into_iter().map(|object| self.apply(object)).collect()
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, name: &str) -> Value {
        self.request("GET", &self.path(kind, name), None).json()
    }

    #[track_caller]
    pub fn try_get(&self, kind: Kind, name: &str) -> Option<Value> {
        let response = self.request("GET", &self.path(kind, name), None);
        if response.status == 404 { None } else { Some(response.json()) }
    }

    /// In this client's namespace, or in all if it is bound to none.
    #[track_caller]
    pub fn list(&self, kind: Kind) -> Vec<Value> {
        let mut list = self.request("GET", &self.collection(kind, self.namespace.as_deref()), None).json();
        let mut items: Vec<Value> = serde_json::from_value(list["items"].take()).expect("a list has items");
        // The server leaves these out of the items of built-in kinds.
        for item in &mut items {
            (item["apiVersion"], item["kind"]) = (kind.0.into(), kind.1.into());
        }
        items
    }

    /// A JSON merge patch.
    #[track_caller]
    pub fn patch(&self, kind: Kind, name: &str, patch: Value) -> Value {
        self.request("PATCH", &self.path(kind, name), patch).json()
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn patch_status(&self, kind: Kind, name: &str, status: Value) -> Value {
        self.request("PATCH", &format!("{}/status", self.path(kind, name)), json!({"status": status})).json()
    }

    /// Asks for deletion. An object with finalizers stays until they are gone.
    #[track_caller]
    pub fn delete(&self, kind: Kind, name: &str) {
        self.request("DELETE", &self.path(kind, name), None).json();
    }

    /// Waits until the object exists and satisfies `condition`, and returns it.
    #[track_caller]
    pub fn wait_for(&self, kind: Kind, name: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let mut last = None;
        let satisfied = poll(DEADLINE, || {
            last = self.try_get(kind, name);
            last.as_ref().is_some_and(&condition)
        });
        let Some(mut object) = last else {
            panic!("waited {DEADLINE:?} in vain for {} {name} to exist", kind.1)
        };
        if satisfied.is_none() {
            object["metadata"]["managedFields"].take();
            panic!("waited {DEADLINE:?} in vain for {} {name} to change; it is {object:#}", kind.1);
        }
        object
    }

    #[track_caller]
    pub fn wait_gone(&self, kind: Kind, name: &str) {
        eventually(&format!("{} {name} is gone", kind.1), || self.try_get(kind, name).is_none());
    }

    /// A raw request. `body` is a `Value` or `None`; that of a PATCH is a merge patch.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: impl Into<Option<Value>>) -> Response {
        Response::to(self.prepare_json(method, path, body.into()))
    }

    /// Like [`Api::request`], for a server that may be down.
    pub fn try_request(
        &self,
        method: &str,
        path: &str,
        body: impl Into<Option<Value>>,
    ) -> Result<Response, String> {
        Response::try_to(self.prepare_json(method, path, body.into()))
    }

    /// A raw request with a content type of the caller's choice.
    #[track_caller]
    pub fn request_as(&self, method: &str, path: &str, content_type: &str, body: Value) -> Response {
        Response::to(self.prepare(method, path).header("content-type", content_type).body(body.to_string()))
    }

    /// The URL path of an object, for raw requests.
    #[track_caller]
    pub fn path(&self, kind: Kind, name: &str) -> String {
        self.path_of(&json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": name}}))
    }

    #[track_caller]
    pub(crate) fn path_of(&self, object: &Value) -> String {
        format!("{}/{}", self.collection_of(object), text(&object["metadata"], "name"))
    }

    #[track_caller]
    fn collection_of(&self, object: &Value) -> String {
        let kind = (text(object, "apiVersion"), text(object, "kind"));
        let namespace = object["metadata"]["namespace"].as_str().or(self.namespace.as_deref());
        let is_namespaced = self.resource(kind)["namespaced"] == true;
        assert!(namespace.is_some() || !is_namespaced, "{} is namespaced: use `namespace(..)`", kind.1);
        self.collection(kind, namespace)
    }

    #[track_caller]
    fn collection(&self, kind: Kind, namespace: Option<&str>) -> String {
        let resource = self.resource(kind);
        let (root, plural) = (group_version_path(kind.0), text(&resource, "name"));
        match namespace.filter(|_| resource["namespaced"] == true) {
            Some(namespace) => format!("{root}/namespaces/{namespace}/{plural}"),
            None => format!("{root}/{plural}"),
        }
    }

    #[track_caller]
    fn resource(&self, kind: Kind) -> Value {
        let known = self.connection.resources.lock().get(&(kind.0.to_owned(), kind.1.to_owned())).cloned();
        let Some(resource) = known.or_else(|| self.discover(kind)) else {
            panic!("the server does not serve {kind:?}: is its CRD installed?");
        };
        resource
    }

    /// Asks the server about `kind` now, and remembers the answer.
    pub(crate) fn discover(&self, kind: Kind) -> Option<Value> {
        let listing = self.request("GET", &group_version_path(kind.0), None);
        let listing: Value = serde_json::from_str(&listing.body).ok()?;
        let is_wanted =
            |resource: &&Value| resource["kind"] == kind.1 && !text(resource, "name").contains('/');
        let resource = listing["resources"].as_array()?.iter().find(is_wanted)?;
        self.connection.resources.lock().insert((kind.0.to_owned(), kind.1.to_owned()), resource.clone());
        Some(resource.clone())
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.prepare("GET", "/readyz").send().is_ok_and(|response| response.status().is_success())
    }

    fn prepare_json(&self, method: &str, path: &str, body: Option<Value>) -> RequestBuilder {
        let content_type =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        match body {
            Some(body) => {
                self.prepare(method, path).header("content-type", content_type).body(body.to_string())
            }
            None => self.prepare(method, path),
        }
    }

    fn prepare(&self, method: &str, path: &str) -> RequestBuilder {
        let Connection { client, server, token, .. } = &*self.connection;
        client.request(method.parse().expect("an HTTP method"), format!("{server}{path}")).bearer_auth(token)
    }
}

/// An HTTP reply, from the API server or from a host's endpoint.
#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub body: String,
    request: String,
}

impl Response {
    #[track_caller]
    pub(crate) fn to(request: RequestBuilder) -> Response {
        match Response::try_to(request) {
            Ok(response) => response,
            Err(error) => panic!("{error}"),
        }
    }

    fn try_to(request: RequestBuilder) -> Result<Response, String> {
        let (client, request) = request.build_split();
        let request = request.expect("build a request");
        let summary = format!("{} {}", request.method(), request.url());
        let response = client.execute(request).and_then(|response| {
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok(Response { status, headers, body: response.text()?, request: summary.clone() })
        });
        response.map_err(|error| format!("{summary} got no reply: {error:?}"))
    }

    /// Asserts a 2xx status and parses the body.
    #[track_caller]
    pub fn json(&self) -> Value {
        let Response { status, body, request, .. } = self;
        match serde_json::from_str(body) {
            Ok(value) if (200..300).contains(status) => value,
            _ => panic!("{request} answered {status}: {body}"),
        }
    }
}

fn group_version_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

#[track_caller]
pub(crate) fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    let Some(text) = object[field].as_str() else { panic!("expected the string {field:?} in {object}") };
    text
}

pub(crate) fn unique_name(prefix: &str) -> String {
    format!("{prefix}-{:012x}", fastrand::u64(..1 << 48))
}
