//! A running `pintle run`.

use std::ffi::{OsStr, OsString};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use reqwest::blocking::Client;

use crate::api::text;
use crate::paths::shared_cache_dir;
use crate::{Cluster, DEADLINE, Kubeconfig, Process, Proxy, Response, pintle, pintle_at};

/// Dereferences to its [`Process`], which has the log, the signals and the exit status.
pub struct Host {
    process: Process,
}

impl Host {
    /// Begins to describe a host. Unless told otherwise it is the administrator of `cluster`.
    pub fn on(cluster: &Cluster) -> HostBuilder {
        HostBuilder {
            kubeconfig: cluster.kubeconfig(),
            binary: None,
            proxy_url: None,
            cache_dir: shared_cache_dir(),
            files: Vec::new(),
            args: Vec::new(),
            env: Vec::new(),
            ulimit: None,
        }
    }

    /// The URL of `path` on its HTTP endpoints.
    #[track_caller]
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", text(&self.log.wait_message("listening"), "address"))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        static CLIENT: LazyLock<Client> = LazyLock::new(|| {
            let builder = Client::builder().no_proxy().timeout(DEADLINE).tls_certs_only([]);
            builder.pool_max_idle_per_host(0).build().expect("build an HTTP client")
        });
        Response::to(CLIENT.get(self.url(path)))
    }
}

impl Deref for Host {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

/// One builder can start many hosts, such as one before and one after a crash.
#[derive(Clone)]
#[must_use = "nothing runs until `start` or `spawn`"]
pub struct HostBuilder {
    kubeconfig: Kubeconfig,
    binary: Option<PathBuf>,
    proxy_url: Option<String>,
    cache_dir: PathBuf,
    files: Vec<PathBuf>,
    args: Vec<OsString>,
    env: Vec<(String, OsString)>,
    ulimit: Option<String>,
}

impl HostBuilder {
    /// Adds a component or a Plugin YAML file to run.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        self.files.push(path.as_ref().to_owned());
        self
    }

    /// Runs another build than the tests'.
    pub fn binary(mut self, path: impl AsRef<Path>) -> Self {
        self.binary = Some(path.as_ref().to_owned());
        self
    }

    /// Adds a `--namespace`.
    pub fn namespace(self, name: &str) -> Self {
        self.arg("--namespace").arg(name)
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn env(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((variable.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn kubeconfig(mut self, kubeconfig: Kubeconfig) -> Self {
        self.kubeconfig = kubeconfig;
        self
    }

    /// Sends its API requests through `proxy`, as the same user.
    pub fn proxy(mut self, proxy: &Proxy) -> Self {
        self.proxy_url = Some(proxy.url());
        self
    }

    /// Starts it under the shell's `ulimit` with these flags, such as `-S -n 64`.
    pub fn ulimit(mut self, flags: &str) -> Self {
        self.ulimit = Some(flags.into());
        self
    }

    /// Replaces the cache that all tests share.
    pub fn cache_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.cache_dir = dir.as_ref().to_owned();
        self
    }

    /// Starts it, and waits until it listens and has started as many plugins as it has files.
    #[track_caller]
    pub fn start(&self) -> Host {
        let host = self.spawn();
        host.log.wait_message("listening");
        if !self.files.is_empty() {
            let mut started = 0;
            host.log.wait("plugin started, once for each file", |line| {
                started += usize::from(line["message"] == "plugin started");
                started == self.files.len()
            });
        }
        host
    }

    /// Starts it without waiting, for when a plugin is not expected to start at once.
    #[track_caller]
    pub fn spawn(&self) -> Host {
        Host { process: Process::spawn(self.command()) }
    }

    /// The command itself, to [`finish`](crate::Finish::finish) when the host is expected to exit.
    #[track_caller]
    pub fn command(&self) -> Command {
        let server = self.proxy_url.as_ref().unwrap_or(&self.kubeconfig.server).clone();
        let kubeconfig = Kubeconfig { server, ..self.kubeconfig.clone() };
        let program = self.binary.as_deref().map_or_else(pintle, pintle_at);
        let mut command = self.ulimit.as_ref().map(|flags| limited(&program, flags)).unwrap_or(program);
        command.arg("run").args(&self.files);
        command.arg("--kubeconfig").arg(kubeconfig.file()).arg("--cache-dir").arg(&self.cache_dir);
        command.args(["--listen", "127.0.0.1:0", "--log-format", "json"]).args(&self.args);
        command.env("PINTLE_LOG", "pintle=debug").envs(self.env.iter().cloned());
        command
    }
}

fn limited(program: &Command, ulimit: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"ulimit {ulimit} && exec "$0" "$@""#)]).arg(program.get_program());
    for (variable, value) in program.get_envs() {
        match value {
            Some(value) => shell.env(variable, value),
            None => shell.env_remove(variable),
        };
    }
    shell
}
