//! The hosts, kept running as a Deployment would.

use std::ops::Deref;
use std::path::PathBuf;

use crate::installation::Installation;
use crate::{Cluster, Host, Proxy, Request, json};

use super::{lab::rules, usage::Usage};

/// How a replica is started.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Profile {
    /// Connects straight to the API server, and has a Lease that outlasts an outage.
    Patient,
    /// Connects through the proxy, and has a Lease that can be waited out.
    Hasty,
}

#[derive(Debug, Clone, Copy)]
pub struct Setup {
    pub replicas: usize,
    pub shards: Option<u32>,
    /// For those that are started from now on.
    pub profile: Profile,
}

impl Setup {
    pub const STANDBY: Setup = Setup { replicas: 2, shards: None, profile: Profile::Patient };
    pub const SHARDED: Setup = Setup { replicas: 3, shards: Some(8), profile: Profile::Hasty };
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

    /// How many shards it has, by its log.
    pub fn shards(&self) -> usize {
        let ended = self.log.count_message("released a shard") + self.log.count_message("lost a shard");
        self.log.count_message("took a shard") - ended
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
    pub setup: Setup,
    pub usage: Usage,
    running: Vec<Replica>,
    plugin_dir: PathBuf,
}

impl Replicas {
    pub fn new(plugin_dir: PathBuf, setup: Setup) -> Replicas {
        Replicas { setup, usage: Usage::start(), running: Vec::new(), plugin_dir }
    }

    /// Replaces those that have ended. Returns whether one leads, and all hold the plugin and their share of any shards.
    pub fn tend(&mut self, cluster: &Cluster, proxy: &Proxy) -> bool {
        for ended in self.running.extract_if(.., |replica| !replica.is_running()) {
            self.usage.forget(ended.id());
            ended.check_exit(false);
        }
        while self.running.len() < self.setup.replicas {
            let replica = self.start(cluster, proxy);
            self.usage.watch(replica.id());
            self.running.push(replica);
        }
        self.running.sort_by_key(|replica| !replica.leads());
        let shares: Vec<_> = self.running.iter().map(Replica::shards).collect();
        let is_fair = |share: &usize| *share > 0 && shares.iter().all(|other| other.abs_diff(*share) <= 1);
        self.running.iter().filter(|replica| replica.leads()).count() == 1
            && self.running.iter().all(|replica| replica.log.count_message("plugin started") > 0)
            && (self.setup.shards.is_none() || shares.iter().all(is_fair))
    }

    /// As of the last `tend` that returned true.
    pub fn leader(&self) -> &Replica {
        &self.running[0]
    }

    pub fn standbys(&self) -> &[Replica] {
        &self.running[1..]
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
        let mut verbs = vec!["get", "list", "watch", "create", "update"];
        verbs.extend(self.setup.shards.iter().flat_map(|_| ["patch", "delete"]));
        let leases = json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": verbs});
        let role = json!({"kind": "ClusterRole", "rules": [rules(), leases]});
        let account = Installation::on(cluster).host_account(&role.to_string());
        let authorization = format!("Bearer {}", account.token);
        let host = Host::on(cluster).kubeconfig(account).env("PINTLE_LOG", "info").arg("--leader-elect");
        let host = host.arg("--allow-unsigned").arg("--plugin-dir").arg(&self.plugin_dir);
        let host = self.setup.shards.iter().fold(host, |host, shards| host.arg(format!("--shards={shards}")));
        let host = match self.setup.profile {
            Profile::Patient => host.arg("--lease-duration=5m"),
            Profile::Hasty => host.arg("--lease-duration=12s").proxy(proxy),
        };
        Replica { host: host.spawn(), profile: self.setup.profile, authorization }
    }
}
