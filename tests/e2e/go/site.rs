//! A cluster with the operator on it. The cluster is private, since conversion takes every namespace.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::installation::{Installation, PLUGIN};
use pintle_tests::{
    Cluster, DEADLINE, Finish, Host, Log, Process, Swappable, Value, eventually, fixture, free_port, json,
    native_fixture, parse_yaml, pintle, read_yaml, temp_dir,
};
use tempfile::TempDir;

use super::{TREE, object};
use crate::capabilities::listener::{Answer, Authority, Call, Listener};

pub const CONFIG: &str = "tests/go/operator/config";
/// The Plugin's short name.
pub const ORCHARD: &str = "orchard";
/// Enough for the host to compile the component.
pub const COMPILATION: Duration = Duration::from_secs(600);

pub struct Site<'a> {
    pub cluster: &'a Cluster,
    pub servers: Servers,
    operator: Operator<'a>,
}

enum Operator<'a> {
    Native { process: Process, metrics_port: u16, _certificate: TempDir },
    Plugin { host: Host, installation: Installation<'a> },
}

impl<'a> Site<'a> {
    /// Runs the program as the administrator, and registers its webhooks as kustomize and cert-manager would.
    pub fn native(cluster: &'a Cluster) -> Self {
        Self::native_in(cluster, "")
    }

    /// Its controllers are limited to these namespaces, unless there are none.
    pub fn native_in(cluster: &'a Cluster, namespaces: &str) -> Self {
        let (dir, port, metrics_port) = (temp_dir(), free_port(), free_port());
        let serving = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(dir.path().join("tls.crt"), serving.cert.pem()).unwrap();
        fs::write(dir.path().join("tls.key"), serving.signing_key.serialize_pem()).unwrap();
        let redirect = |config: &mut Value| {
            let url = format!("https://127.0.0.1:{port}{}", config["service"]["path"].as_str().unwrap());
            *config = json!({"url": url, "caBundle": BASE64_STANDARD.encode(serving.cert.pem())});
        };

        cluster.install_crds(format!("{CONFIG}/crd/bases"));
        for mut patch in read_yaml(format!("{CONFIG}/crd/patches")) {
            redirect(&mut patch["spec"]["conversion"]["webhook"]["clientConfig"]);
            let crd = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
            cluster.patch(crd, patch["metadata"]["name"].as_str().unwrap(), json!({"spec": patch["spec"]}));
        }
        for mut configuration in read_yaml(format!("{CONFIG}/webhook")) {
            redirect(&mut configuration["webhooks"][0]["clientConfig"]);
            cluster.apply(configuration);
        }

        let mut command = program(cluster, namespaces);
        command.args(["--webhook-host=127.0.0.1", &format!("--webhook-port={port}")]);
        command.arg("--webhook-cert-path").arg(dir.path());
        command.args(["--metrics-secure=false", &format!("--metrics-bind-address=127.0.0.1:{metrics_port}")]);
        let servers = Servers::start();
        command.env("SSL_CERT_FILE", servers.system_roots.path());
        let operator = Operator::Native { process: Process::spawn(command), metrics_port, _certificate: dir };
        Site { cluster, servers, operator }.once_serving()
    }

    /// Runs the Plugin that `pintle scaffold` prints, on a host that has these flags too.
    pub fn plugin(cluster: &'a Cluster, reuse_instances: bool, flags: &[&str]) -> Self {
        static SCAFFOLDED: LazyLock<Value> = LazyLock::new(|| {
            let yaml =
                pintle().arg("scaffold").arg(fixture("orchard")).finish_with("", COMPILATION).success();
            let plugin = parse_yaml(&yaml).into_iter().find(|document| document["kind"] == PLUGIN.1);
            plugin.expect("scaffold prints a Plugin")["spec"].take()
        });
        let (installation, servers, mut spec) =
            (Installation::on(cluster), Servers::start(), SCAFFOLDED.clone());
        spec["source"] = json!({"file": installation.add_file(fixture("orchard"))});
        spec["settings"] = json!({"env": {"ORCHARD_SEASON": "spring"}});
        spec["reuseInstances"] = reuse_instances.into();
        let origins =
            [&servers.plain.origin, &servers.tls.origin, &servers.mutual.origin, &servers.public.origin];
        spec["permissions"]["http"] = json!({"origins": origins, "allowUnverifiedTLS": true});

        cluster.install_crds(format!("{CONFIG}/crd/bases"));
        let builder = installation.host().arg("--webhook-listen").arg("127.0.0.1:0");
        let builder = builder.env("SSL_CERT_FILE", servers.system_roots.path());
        let host = flags.iter().fold(builder, |builder, flag| builder.arg(flag)).start();
        installation.apply(ORCHARD, spec);
        installation.wait_running(ORCHARD);
        Site { cluster, servers, operator: Operator::Plugin { host, installation } }.once_serving()
    }

    /// The API server learns of each webhook separately.
    fn once_serving(self) -> Self {
        let path = "/apis/orchard.example.com/v2/namespaces/kube-public/trees?dryRun=All";
        let plot = json!({"field": "a", "row": "1"});
        let tree = object(("orchard.example.com/v2", TREE.1), "a", json!({"plot": plot, "branches": 11}));
        eventually("the API server calls all three webhooks", || {
            let response = self.cluster.request("POST", path, tree.clone());
            let has_warning =
                response.headers.get("warning").is_some_and(|text| format!("{text:?}").contains("pruning"));
            has_warning && response.body.contains("planted-by") && response.json()["spec"]["plot"] == plot
        });
        self
    }

    pub fn is_plugin(&self) -> bool {
        matches!(self.operator, Operator::Plugin { .. })
    }

    #[track_caller]
    pub fn installation(&self) -> &Installation<'a> {
        let Operator::Plugin { installation, .. } = &self.operator else { panic!("it runs as a process") };
        installation
    }

    pub fn log(&self) -> &Log {
        match &self.operator {
            Operator::Native { process, .. } => &process.log,
            Operator::Plugin { host, .. } => &host.log,
        }
    }

    /// The text of `/metrics`.
    pub fn scrape(&self) -> String {
        match &self.operator {
            Operator::Plugin { host, .. } => host.get("/metrics").body,
            Operator::Native { metrics_port, .. } => {
                let client =
                    reqwest::blocking::Client::builder().no_proxy().timeout(DEADLINE).tls_certs_only([]);
                let request = client.build().unwrap().get(format!("http://127.0.0.1:{metrics_port}/metrics"));
                request.send().and_then(|response| response.text()).expect("scrape the operator")
            }
        }
    }
}

/// The operator as the administrator.
pub fn program(cluster: &Cluster, namespaces: &str) -> Command {
    let mut command = Command::new(native_fixture("orchard"));
    command
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .arg("--health-probe-bind-address=0");
    command
        .env("KUBECONFIG", cluster.kubeconfig().file())
        .env("ORCHARD_SEASON", "spring")
        .env("WATCH_NAMESPACES", namespaces);
    command
}

/// The HTTP servers that the operator is granted.
pub struct Servers {
    pub plain: Listener,
    pub tls: Listener,
    pub mutual: Listener,
    /// It speaks only TLS 1.2, and the system trusts its authority.
    pub public: Listener,
    system_roots: Swappable,
    /// The authorities of `tls` and `mutual`.
    pub ca: String,
    /// What `mutual` accepts.
    pub identity: String,
}

impl Servers {
    fn start() -> Servers {
        let (tls, mutual, public) = (Authority::new(), Authority::mutual(), Authority::outdated());
        Servers {
            plain: Listener::start(None, echo),
            tls: Listener::start(Some(&tls), echo),
            mutual: Listener::start(Some(&mutual), echo),
            public: Listener::start(Some(&public), echo),
            system_roots: Swappable::new("roots.pem", public.pem),
            ca: tls.pem + &mutual.pem,
            identity: mutual.identity,
        }
    }
}

fn echo(_origin: &str, call: &Call) -> Answer {
    let status = match call.uri.path() {
        "/moved" => return Answer::new(307, &[("location", "/here")], ""),
        "/busy" => 503,
        _ => 200,
    };
    let text = format!("{} {} {}", call.header("x-picker"), call.uri, String::from_utf8_lossy(&call.body));
    Answer::new(status, &[("x-method", &call.method)], text.trim().to_owned())
}
