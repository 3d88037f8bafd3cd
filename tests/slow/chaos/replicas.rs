//! The two hosts, kept running as a Deployment would.

use std::ops::Deref;
use std::path::PathBuf;

use pintle_tests::installation::Installation;
use pintle_tests::{Cluster, Host, Proxy, Request, json};

use super::{lab::rules, usage::Usage};

/// How a replica is started.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Profile {
    /// Connects straight to the API server, and has a Lease that outlasts an outage.
    Patient,
    /// Connects through the proxy, and has a Lease that can be waited out.
    Hasty,
}

/// One process, with an account of its own by which the audit log and the proxy know it.
pub struct Replica {
    host: Host,
    profile: Profile,
    authorization: String,
}

impl Replica {
    pub fn leads(&self) -> bool {
        self.log.count_message("leading") > 0
    }

    /// Matches those of its own requests that `matches` does.
    pub fn sends(&self, matches: fn(&Request) -> bool) -> impl Fn(&Request) -> bool + use<> {
        let authorization = self.authorization.clone();
        move |request| request.header("authorization") == Some(&authorization) && matches(request)
    }

    /// Unless it was told to stop, the only reason to exit is a short Lease that was lost.
    fn check_exit(&self, was_stopped: bool) {
        let status = self.wait_exit();
        let lost_lease = status.code() == Some(1) && self.log.tail(100).contains("lost the Lease");
        let is_in_order = (was_stopped && status.success()) || (lost_lease && self.profile == Profile::Hasty);
        assert!(is_in_order, "a replica ended with {status}:\n{}", self.log.tail(5));
    }
}

impl Deref for Replica {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.host
    }
}

pub struct Replicas {
    /// For those that are started from now on.
    pub profile: Profile,
    pub usage: Usage,
    running: Vec<Replica>,
    /// The indices of the leader and the standby, when `tend` last found both.
    roles: (usize, usize),
    plugin_dir: PathBuf,
}

impl Replicas {
    pub fn new(plugin_dir: PathBuf) -> Replicas {
        Replicas {
            profile: Profile::Patient,
            usage: Usage::start(),
            running: Vec::new(),
            roles: (0, 1),
            plugin_dir,
        }
    }

    /// Replaces those that have ended. Returns whether one leads, and both hold the plugin.
    pub fn tend(&mut self, cluster: &Cluster, proxy: &Proxy) -> bool {
        for ended in self.running.extract_if(.., |replica| !replica.is_running()) {
            self.usage.forget(ended.id());
            ended.check_exit(false);
        }
        while self.running.len() < 2 {
            let replica = self.start(cluster, proxy);
            self.usage.watch(replica.id());
            self.running.push(replica);
        }
        self.roles = match [0, 1].map(|index| self.running[index].leads()) {
            [true, false] => (0, 1),
            [false, true] => (1, 0),
            _ => return false,
        };
        self.running.iter().all(|replica| replica.log.count_message("plugin started") > 0)
    }

    pub fn leader(&self) -> &Replica {
        &self.running[self.roles.0]
    }

    pub fn standby(&self) -> &Replica {
        &self.running[self.roles.1]
    }

    pub fn kill(&mut self, id: u32) {
        if let Some(replica) = self.take(id) {
            replica.kill();
        }
    }

    /// Sends SIGTERM, and waits for the exit.
    pub fn stop(&mut self, id: u32) {
        if let Some(replica) = self.take(id) {
            replica.sigterm();
            replica.check_exit(true);
        }
    }

    /// `None` if it has lost its Lease and been replaced meanwhile.
    fn take(&mut self, id: u32) -> Option<Replica> {
        self.usage.forget(id);
        self.running.extract_if(.., |replica| replica.id() == id && replica.is_running()).next()
    }

    fn start(&self, cluster: &Cluster, proxy: &Proxy) -> Replica {
        let verbs = ["get", "list", "watch", "create", "update"];
        let leases = json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": verbs});
        let role = json!({"kind": "ClusterRole", "rules": [rules(), leases]});
        let account = Installation::on(cluster).host_account(&role.to_string());
        let authorization = format!("Bearer {}", account.token);
        let host = Host::on(cluster).kubeconfig(account).env("PINTLE_LOG", "info").arg("--leader-elect");
        let host = host.arg("--allow-unsigned").arg("--plugin-dir").arg(&self.plugin_dir);
        let host = match self.profile {
            Profile::Patient => host.arg("--lease-duration=5m"),
            Profile::Hasty => host.arg("--lease-duration=12s").proxy(proxy),
        };
        Replica { host: host.spawn(), profile: self.profile, authorization }
    }
}
