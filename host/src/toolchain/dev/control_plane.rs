use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::servers::{API_SERVER_FLAGS, etcd_flags, free_port, write_credentials};
use crate::cluster::{self, Client, Request};

const STARTUP: Duration = Duration::from_secs(120);

/// A throwaway etcd and kube-apiserver. Dropping it kills them, then removes their files.
pub struct ControlPlane {
    servers: Vec<(&'static str, Child)>,
    dir: TempDir,
    link: Option<PathBuf>,
}

impl ControlPlane {
    pub fn start() -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("pintle-dev-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let ((ca, token), (etcd_url, etcd_flags), port) =
            (write_credentials(dir.path())?, etcd_flags()?, free_port()?);
        let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": BASE64_STANDARD.encode(ca)});
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "dev",
            "clusters": [{"name": "dev", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "dev", "context": {"cluster": "dev", "user": "admin"}}],
        });
        fs::write(dir.path().join("kubeconfig"), kubeconfig.to_string())?;
        let api_flags = API_SERVER_FLAGS
            .map(String::from)
            .into_iter()
            .chain([format!("--etcd-servers={etcd_url}"), format!("--secure-port={port}")]);
        let servers =
            vec![spawn("etcd", etcd_flags, dir.path())?, spawn("kube-apiserver", api_flags, dir.path())?];
        Ok(Self { servers, dir, link: None })
    }

    /// Makes the kubeconfig reachable at a path that is the same in every run, until `stop`.
    pub fn link_kubeconfig(&mut self, project: &Path) -> Result<PathBuf> {
        let directory = std::path::absolute(project)?.join("target/dev");
        let link = directory.join("kubeconfig");
        fs::remove_file(&link).ok();
        let linked = fs::create_dir_all(&directory)
            .and_then(|()| std::os::unix::fs::symlink(self.kubeconfig(), &link));
        linked.with_context(|| format!("cannot write {}", link.display()))?;
        Ok(self.link.insert(link).clone())
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.path().join("kubeconfig")
    }

    /// Waits until the API server is ready.
    pub async fn connect(&mut self, watch_timeout: Duration) -> Result<Client> {
        let started = Instant::now();
        while started.elapsed() < STARTUP {
            self.check()?;
            if let Ok(client) = cluster::connect(Some(&self.kubeconfig()), None, watch_timeout).await
                && client.api.send(Request::get("/readyz")).await.is_ok()
                && client.api.send(Request::get("/api/v1/namespaces/default")).await.is_ok()
            {
                return Ok(client);
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        bail!("kube-apiserver was not ready within {STARTUP:?}")
    }

    /// Deletes dependents after their owners, and what a deleted namespace holds. It looks for new kinds only every 30
    /// seconds, so install the CRDs first.
    pub fn collect_garbage(&mut self) -> Result<()> {
        let flags = [
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--controllers=garbagecollector,namespace",
        ];
        self.servers.push(spawn("kube-controller-manager", flags.map(String::from), self.dir.path())?);
        Ok(())
    }

    /// Fails if a server has stopped.
    pub fn check(&mut self) -> Result<()> {
        for (name, server) in &mut self.servers {
            if let Some(status) = server.try_wait()? {
                let log = fs::read_to_string(self.dir.path().join(format!("{name}.log"))).unwrap_or_default();
                bail!("{name} stopped ({status}): {}", log.lines().last().unwrap_or_default());
            }
        }
        Ok(())
    }

    /// Waits for the servers to be gone, so that they add no file while their directory is removed.
    pub async fn stop(mut self) {
        self.link.map(fs::remove_file);
        for (_, server) in self.servers.iter_mut().rev() {
            server.kill().await.ok();
        }
    }
}

fn spawn(
    name: &'static str,
    flags: impl IntoIterator<Item = String>,
    dir: &Path,
) -> Result<(&'static str, Child)> {
    let places = ["KUBEBUILDER_ASSETS", "PATH"].into_iter().filter_map(std::env::var_os);
    let found = places
        .flat_map(|place| std::env::split_paths(&place).collect::<Vec<_>>())
        .map(|place| place.join(name))
        .find(|path| path.is_file());
    let program = found.with_context(|| {
        format!(
            "{name} is neither on PATH nor in KUBEBUILDER_ASSETS. Install conda-forge's etcd and kubernetes-server, or give \
             `pintle dev` a cluster of your own with --context"
        )
    })?;
    let log = File::create(dir.join(format!("{name}.log")))?;
    let mut command = Command::new(std::path::absolute(program)?);
    // etcd takes flags from its environment too. In a group of its own, Ctrl-C reaches it only through us.
    command.args(flags).env_clear().current_dir(dir).process_group(0).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| {
            Ok(rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?)
        });
    }
    Ok((name, command.spawn().with_context(|| format!("cannot start {name}"))?))
}
