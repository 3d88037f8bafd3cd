//! An API server that takes client certificates, and a folder of kubeconfigs for it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use pintle_tests::installation::Installation;
use pintle_tests::{Cluster, Finish, Output, Value, free_port, json, pintle, temp_dir, tool};
use tempfile::TempDir;

use super::certificates::{Clients, self_signed};
use super::{Faults, Verdict};
use crate::operator::with;

pub struct Server {
    pub cluster: Cluster,
    pub clients: Clients,
    dir: TempDir,
}

impl Server {
    /// Under the name `localhost` it shows the certificate `self.crt`.
    pub fn start() -> Server {
        let (dir, clients, (own, key)) = (temp_dir(), Clients::new(), self_signed("localhost", |_| ()));
        let [ca, own, key] =
            [("clients.crt", clients.0.pem()), ("self.crt", own.pem()), ("self.key", key.serialize_pem())]
                .map(|(name, pem)| {
                    fs::write(dir.path().join(name), pem).unwrap();
                    dir.path().join(name).display().to_string()
                });
        let cluster = Cluster::start_with(&[
            &format!("--client-ca-file={ca}"),
            &format!("--tls-sni-cert-key={own},{key}:localhost"),
        ]);
        Installation::on(&cluster);
        let server = Server { cluster, clients, dir };
        server.write("ca.crt", server.cluster.kubeconfig().ca);
        server
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// With `cluster` merged into a good one.
    pub fn config(&self, cluster: Value, user: Value) -> Value {
        let cluster = with(
            json!({"server": self.cluster.kubeconfig().server, "certificate-authority": "ca.crt"}),
            cluster,
        );
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "x",
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": user}],
        })
    }

    pub fn admin(&self) -> Value {
        json!({"token": self.cluster.kubeconfig().token})
    }

    /// `text` becomes the file `config`, which `KUBECONFIG` names unless `variables` do otherwise.
    pub fn compare(
        &self,
        faults: &mut Faults,
        form: &str,
        verdict: Verdict,
        text: impl ToString,
        variables: &[(&str, &str)],
    ) {
        let run = |mut command: Command| -> Output {
            command
                .env("KUBECONFIG", self.write("config", text.to_string()))
                .envs(variables.iter().copied())
                .finish()
        };
        let (mut kubectl, mut ours) = (Command::new(tool("kubectl")), pintle());
        // Without a cluster, kubectl would try port 8080.
        kubectl.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.path("home"));
        kubectl.env("KUBERNETES_MASTER", format!("http://127.0.0.1:{}", free_port()));
        kubectl.args(["get", "--raw", "/apis/pintle.dev/v1alpha1/plugins"]);
        ours.arg("status");
        faults.compare(form, verdict, &run(kubectl), &run(ours));
    }
}

/// An exec plugin that runs this shell command.
pub fn exec(script: &str) -> Value {
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": "Never"});
    json!({"exec": plugin})
}

pub fn credential(status: Value) -> Value {
    json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status})
}
