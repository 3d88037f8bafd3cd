//! The three ways to run the controller.

use std::{
    fs,
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use pintle_tests::{Finish, Host, HostBuilder, Process, Value, json, pintle_at, temp_dir};

use crate::{
    lab::{Lab, PATIENCE},
    usage::metric,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Contender {
    Pintle,
    KubeRs,
    ControllerRuntime,
}

impl Contender {
    pub const ALL: [Self; 3] = [Self::Pintle, Self::KubeRs, Self::ControllerRuntime];

    pub fn name(self) -> &'static str {
        ["Pintle", "kube-rs", "controller-runtime"][self as usize]
    }
}

pub struct Programs {
    /// The plugin, and the two peers' binaries.
    files: [PathBuf; 3],
    host: PathBuf,
    /// The host's. It is kept from run to run, since a Go plugin takes a minute to compile.
    cache: PathBuf,
    /// Holds the variants.
    scratch: PathBuf,
}

impl Programs {
    pub fn find(dir: &Path) -> Self {
        let dir = dir.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", dir.display()));
        let files =
            ["bench-plugin.wasm", "bench-kube-rs", "bench-controller-runtime"].map(|name| dir.join(name));
        let host = dir.join("pintle");
        for file in files.iter().chain([&host]) {
            assert!(file.is_file(), "{} is missing: `make bench` builds it", file.display());
        }
        Self { files, host, cache: dir.join("cache"), scratch: temp_dir().keep() }
    }

    /// The same logic in a file and with a digest of its own.
    pub fn variant(&self, contender: Contender, number: usize) -> PathBuf {
        let original = &self.files[contender as usize];
        let path = self.scratch.join(format!("{number}-{}", original.file_name().expect("a name").display()));
        if !path.exists() {
            // To a component this is a custom section, and a binary ignores it. No earlier run has compiled it.
            let suffix = format!("\0\x11\x10{:08x}v{number:07}", std::process::id());
            let contents = fs::read(original).expect("read a program");
            fs::copy(original, &path).expect("copy a program");
            fs::write(&path, [&contents, suffix.as_bytes()].concat()).expect("write a program");
        }
        path
    }

    /// A variant of the plugin that is in the host's disk cache, as it is after its first start.
    pub fn compiled_plugin(&self, number: usize) -> PathBuf {
        let path = self.variant(Contender::Pintle, number);
        self.compile(&path);
        path
    }

    /// Another of the plugins, in the host's plugin folder and its disk cache.
    pub fn compiled(&self, name: &str) -> PathBuf {
        let path = self.scratch.join(name);
        if !path.exists() {
            fs::copy(self.files[0].with_file_name(name), &path).expect("`make bench` builds every plugin");
            self.compile(&path);
        }
        path
    }

    fn compile(&self, plugin: &Path) {
        pintle_at(&self.host)
            .arg("inspect")
            .arg(plugin)
            .arg("--cache-dir")
            .arg(&self.cache)
            .finish_with("", PATIENCE)
            .success();
    }

    /// The spec of a Plugin for the Items of `group`. Its write rate is the highest allowed.
    pub fn spec(plugin: &Path, group: &str) -> Value {
        let rules = json!([
            {"apiGroups": [group], "resources": ["items", "items/status"], "verbs": ["get", "list", "watch", "patch"]},
            {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "watch", "create", "patch", "delete"]},
        ]);
        json!({
            "source": {"file": plugin.file_name().and_then(|name| name.to_str())},
            "settings": {"group": group},
            "permissions": {"rules": rules},
            "limits": {"writesPerSecond": 1_000_000},
        })
    }

    /// A host with its default log level, on the cluster's Plugins.
    pub fn host(&self, lab: &Lab) -> HostBuilder {
        let host = Host::on(&lab.cluster).binary(&self.host).cache_dir(&self.cache).env("PINTLE_LOG", "info");
        host.arg("--allow-unsigned").arg("--plugin-dir").arg(&self.scratch)
    }

    /// A peer that reports once it has made as many passes as there are `objects`. An empty `lease` is none.
    pub fn peer(lab: &Lab, binary: &Path, group: &str, objects: usize, lease: &str) -> Running {
        let mut command = Command::new(binary);
        command.env_clear().env("KUBECONFIG", lab.cluster.kubeconfig().file());
        command.env("BENCH_GROUP", group).env("BENCH_OBJECTS", objects.to_string()).env("BENCH_LEASE", lease);
        Running::Peer(Process::spawn(command))
    }
}

/// Killed when dropped.
pub enum Running {
    Host(Host),
    Peer(Process),
}

impl Running {
    pub fn metric(&self, name: &str) -> f64 {
        let Self::Host(host) = self else { panic!("only the host serves metrics") };
        metric(&host.get("/metrics").body, name, |_| true)
    }

    /// For a peer, `passes` is the number that it was started with.
    pub fn wait_passes(&self, passes: usize) {
        let is_done = || match self {
            Self::Host(_) => self.metric("pintle_passes_total") >= passes as f64,
            Self::Peer(peer) => peer.log.count_message("revisited") > 0,
        };
        self.wait("every object has had a pass", is_done);
        // The host counts failed passes too, which the peers do not.
        if let Self::Host(_) = self {
            assert_eq!(self.metric("pintle_pass_errors_total"), 0.0, "failed passes");
        }
    }

    /// Polls more often than the harness does, since the wait is what is measured.
    pub fn wait(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let started = Instant::now();
        while !holds() {
            assert!(self.is_running() && started.elapsed() < PATIENCE, "waited in vain until {what}");
            thread::sleep(Duration::from_millis(10).max(started.elapsed() / 200));
        }
    }
}

impl Deref for Running {
    type Target = Process;

    fn deref(&self) -> &Process {
        match self {
            Self::Host(host) => host,
            Self::Peer(peer) => peer,
        }
    }
}
