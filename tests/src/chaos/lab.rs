//! Everything that a run consists of, and the waits and bounds that judge it.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::installation::{Installation, PLUGIN};
use crate::{Cluster, Proxy, Rule, Value, fixture, json, repository, temp_dir};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::{
    audit::Audit,
    etcd::Etcd,
    oracle::Oracle,
    replicas::{Replica, Replicas, Setup},
    workload::{NAMESPACES, Workload, is_on_workload},
};

/// The Plugin's.
pub const NAME: &str = "orders";
pub const CONCURRENCY: usize = 16;
/// The fixture, under two digests.
pub const FILES: [&str; 2] = ["one.wasm", "two.wasm"];

/// For one replica, at any time.
const MOST_MEBIBYTES: usize = 96;
const MOST_DESCRIPTORS: usize = 150;
/// For each replica, from one convergence to the next.
const MOST_LISTS: usize = 60;

/// Generous, because only a failing run pays for it.
const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(100);
/// How far behind the server the proxy keeps the workload's watches: longer than a handover takes.
const LAG: Duration = Duration::from_millis(400);

/// Fields drop in order: the clients, and then the servers.
pub struct Lab {
    pub workload: Workload,
    pub replicas: Replicas,
    pub lasting_rules: Vec<Rule>,
    pub proxy: Proxy,
    pub etcd: Etcd,
    pub cluster: Cluster,
    oracle: Arc<Mutex<Oracle>>,
    audit: Audit,
    _dir: TempDir,
}

/// The Plugin's grant, which the replicas' accounts hold too.
pub fn rules() -> Value {
    json!({
        "apiGroups": ["", "chaos.test.pintle.dev"],
        "resources": ["configmaps", "secrets", "orders", "orders/status", "suppliers"],
        "verbs": ["get", "list", "watch", "create", "patch", "delete"],
    })
}

impl Lab {
    pub fn start(seed: u64, setup: Setup) -> Lab {
        let dir = temp_dir();
        let (audit, [policy, log, size]) = Audit::new(dir.path(), setup.shards.is_some());
        // JSON for the oracle to read. With no watch cache in between, a compaction reaches a kind's watches.
        let storage = ["--storage-media-type=application/json", "--watch-cache-sizes=configmaps#0"];
        let cluster = Cluster::start_with(&[&policy, &log, &size, storage[0], storage[1]]);
        let (etcd, oracle) = (Etcd::new(cluster.etcd_url()), Arc::<Mutex<Oracle>>::default());
        let (changes, observer) = (etcd.changes(), oracle.clone());
        thread::spawn(move || changes.for_each(|change| observer.lock().observe(change)));

        install(&cluster, &dir, setup);
        let proxy = Proxy::start(&cluster);
        let lasting_rules = vec![proxy.on(is_on_workload).delay_events(LAG)];
        let (workload, replicas) =
            (Workload::new(&cluster, seed), Replicas::new(dir.path().to_owned(), setup));
        let mut lab =
            Lab { workload, replicas, lasting_rules, proxy, etcd, cluster, oracle, audit, _dir: dir };
        lab.settle();
        lab.workload.delete_suppliers();
        lab
    }

    /// Lets the edits go on for a while.
    pub fn work_for(&self, time: Duration) {
        thread::sleep(time);
    }

    /// Stops the edits, so that no later one hides a lost one, and waits until everything has converged. Then checks
    /// the bounds, and returns the figures.
    pub fn settle(&mut self) -> String {
        self.work_for(Duration::from_secs(1));
        self.workload.set_running(false);
        self.wait_tending("everything converges", |lab| {
            lab.catch_up();
            lab.oracle.lock().converge()
        });
        let (peak, lists) =
            (self.replicas.usage.take_peak(), self.audit.read_on().unwrap_or_else(|why| panic!("{why}")));
        let figures =
            format!("{lists} lists, at most {} MiB and {} descriptors", peak.mebibytes, peak.descriptors);
        let most_lists = MOST_LISTS * self.replicas.setup.replicas;
        assert!(
            lists <= most_lists && peak.mebibytes <= MOST_MEBIBYTES && peak.descriptors <= MOST_DESCRIPTORS,
            "{figures}; the bounds are {most_lists}, {MOST_MEBIBYTES} and {MOST_DESCRIPTORS}"
        );
        self.proxy.forget_requests();
        self.workload.set_running(true);
        format!("{}, {figures}", self.oracle.lock().reason().unwrap_or("changing"))
    }

    /// How often keys have gone from one replica to another.
    pub fn handovers(&self) -> usize {
        self.audit.writers.changes
    }

    /// Deletes every Order, after which nothing may be left. Returns the totals.
    pub fn finish(mut self) -> String {
        self.workload.set_running(false);
        self.wait("every Order is gone", || self.workload.delete_orders());
        self.wait_tending("nothing is left", |lab| {
            lab.catch_up();
            lab.oracle.lock().leftover().map_or(Ok(()), |object| Err(format!("{object:?}")))
        });
        self.settle();
        let ([created, changed, removed], failovers) =
            (self.oracle.lock().totals, self.audit.writers.changes);
        let totals =
            format!("{created} objects created, {changed} changes, {removed} removed, {failovers} failovers");
        assert!(
            created > 500 && changed > 1000 && failovers >= 4,
            "too little happened to judge by: {totals}"
        );
        totals
    }

    /// Waits until the oracle has seen all that is stored now, and returns that revision.
    pub fn catch_up(&self) -> u64 {
        let revision = self.etcd.revision();
        self.wait("the oracle catches up", || self.oracle.lock().revision >= revision);
        revision
    }

    pub fn wait_for_replicas(&mut self) {
        self.wait_tending("every replica is at work", |_| Ok(()));
    }

    pub fn wait_for_exit(&self, replica: &Replica) {
        self.wait("the leader gives up", || !replica.is_running());
    }

    pub fn wait_for_plugin(&mut self, reason: &str) {
        self.catch_up();
        self.wait_tending(&format!("the Plugin is {reason}"), |lab| {
            let oracle = lab.oracle.lock();
            if oracle.reason() == Some(reason) { Ok(()) } else { Err(format!("{:?}", oracle.plugin())) }
        });
    }

    pub fn wait(&self, what: &str, mut holds: impl FnMut() -> bool) {
        wait(&self.oracle, what, || if holds() { Ok(()) } else { Err("it did not happen".into()) });
    }

    /// Also keeps the replicas running, for which the API server must be up.
    fn wait_tending(&mut self, what: &str, probe: impl Fn(&Lab) -> Result<(), String>) {
        wait(&self.oracle.clone(), what, || match self.replicas.tend(&self.cluster, &self.proxy) {
            true => probe(self),
            false => Err("a replica has not started or lacks its shards, or none leads".into()),
        });
    }
}

/// Fails as soon as the oracle has found a violation.
fn wait(oracle: &Mutex<Oracle>, what: &str, mut probe: impl FnMut() -> Result<(), String>) {
    let started = Instant::now();
    loop {
        let outcome = probe();
        if let Some(violation) = oracle.lock().violations.first() {
            panic!("{violation}");
        }
        let Err(obstacle) = outcome else { return };
        assert!(started.elapsed() < PATIENCE, "waited {PATIENCE:?} in vain until {what}: {obstacle}");
        thread::sleep(POLL);
    }
}

fn install(cluster: &Cluster, dir: &TempDir, setup: Setup) {
    Installation::on(cluster);
    cluster.install_crds(repository().join("tests/fixtures/chaos/crds.yaml"));
    let component = fs::read(fixture("chaos")).expect("read the fixture");
    // An empty custom section with the name `x`.
    let marked = [&component[..], &[0, 2, 1, b'x']].concat();
    for (name, contents) in FILES.into_iter().zip([component, marked]) {
        fs::write(dir.path().join(name), contents).expect("write a component");
    }
    let spec = json!({
        "source": {"file": FILES[0]},
        "settings": {"stamp": "first"},
        "permissions": {"namespaces": NAMESPACES, "rules": [rules()]},
        "limits": {"concurrency": CONCURRENCY},
        "sharding": setup.shards.map(|_| "key"),
    });
    cluster
        .create(json!({"apiVersion": PLUGIN.0, "kind": PLUGIN.1, "metadata": {"name": NAME}, "spec": spec}));
}
