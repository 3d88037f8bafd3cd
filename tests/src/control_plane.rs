//! The etcd and kube-apiserver processes.

#[path = "../../host/src/toolchain/dev/servers.rs"]
mod servers;

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::{Api, Kubeconfig, Process, eventually, temp_dir, tool};

const PORT_ATTEMPTS: usize = 5;

/// Fields drop in order: the API server, its storage, their files.
pub(crate) struct ControlPlane {
    api_server: Option<Process>,
    _etcd: Process,
    dir: TempDir,
    pub admin: Kubeconfig,
    pub etcd_url: String,
    api_port: u16,
    api_flags: Vec<String>,
}

/// Another process took the port between our check and the server's start.
struct PortTaken;

impl ControlPlane {
    pub fn start(extra_flags: &[&str]) -> ControlPlane {
        let dir = temp_dir();
        let (ca, token) = servers::write_credentials(dir.path()).expect("write the credentials");
        let admin = Kubeconfig { server: String::new(), ca, user: "admin".to_owned(), token };
        let (etcd, etcd_url) = retry_ports(|| start_etcd(dir.path()));
        let mut api_flags = vec![format!("--etcd-servers={etcd_url}")];
        api_flags.extend(extra_flags.iter().map(|&flag| flag.to_owned()));

        let mut plane =
            ControlPlane { api_server: None, _etcd: etcd, dir, admin, etcd_url, api_port: 0, api_flags };
        retry_ports(|| {
            plane.api_port = free_port();
            plane.admin.server = format!("https://127.0.0.1:{}", plane.api_port);
            plane.try_start_api_server()
        });
        plane
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    pub fn start_api_server(&mut self) {
        assert!(self.api_server.is_none(), "the API server is already running");
        retry_ports(|| self.try_start_api_server());
    }

    fn try_start_api_server(&mut self) -> Result<(), PortTaken> {
        let mut command = server_command("kube-apiserver", self.dir());
        command.arg(format!("--secure-port={}", self.api_port)).args(servers::API_SERVER_FLAGS);
        command.args(&self.api_flags);
        let api = Api::new(&self.admin);
        self.api_server = Some(start_server(command, |_| api.is_ready())?);
        Ok(())
    }
}

/// A loopback port that is free now, and stays so while its server restarts.
pub fn free_port() -> u16 {
    servers::free_port().expect("find a port")
}

fn retry_ports<T>(mut start: impl FnMut() -> Result<T, PortTaken>) -> T {
    (0..PORT_ATTEMPTS).find_map(|_| start().ok()).expect("a server found its port taken on every attempt")
}

fn start_etcd(dir: &Path) -> Result<(Process, String), PortTaken> {
    let (clients, flags) = servers::etcd_flags().expect("find ports");
    let mut command = server_command("etcd", dir);
    command.args(flags);
    if etcd_accepts("--unsafe-no-fsync") {
        command.arg("--unsafe-no-fsync");
    }
    // Its own log, unlike an answer on the port, cannot come from someone else's etcd.
    let etcd = start_server(command, |etcd| etcd.log.text().contains("ready to serve client requests"))?;
    Ok((etcd, clients))
}

/// Asks by trying, because some versions leave flags out of their help.
fn etcd_accepts(flag: &str) -> bool {
    let mut command = Command::new(tool("etcd"));
    command.args([flag, "--version"]).stdout(Stdio::null()).stderr(Stdio::null());
    command.status().is_ok_and(|status| status.success())
}

fn server_command(name: &str, dir: &Path) -> Command {
    let mut command = Command::new(std::path::absolute(tool(name)).expect("resolve a tool's path"));
    // etcd takes flags from its environment too.
    command.env_clear().current_dir(dir);
    command
}

fn start_server(command: Command, is_ready: impl Fn(&Process) -> bool) -> Result<Process, PortTaken> {
    let name = command.get_program().display().to_string();
    let server = Process::spawn(command);
    eventually(&format!("{name} is ready"), || !server.is_running() || is_ready(&server));
    if server.is_running() {
        return Ok(server);
    }
    let status = server.wait_exit();
    assert!(server.log.text().contains("address already in use"), "{name} did not start ({status})");
    Err(PortTaken)
}
