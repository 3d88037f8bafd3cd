//! A world for the life cycle to run in on paused time: a registry, a cluster and RBAC that can each fail, and
//! revisions whose passes take no time.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::lifecycle::{Decision, Lifecycle};
use crate::{
    cluster::{Object, Resource},
    controller::Tally,
    loader::{Home, LoadRequest, Program, Stamp},
    model::{
        Key, Target,
        grant::{Grant, Namespaces},
        manifest::{Manifest, Role},
        plugin::{self, Plugin},
        revision::RevisionStatus,
        rollout::{HttpPattern, PreviewSummary, in_share},
        selection::Selection,
        status::{PluginStatus, Reason, Verdict},
        withheld::{Hindrance, Withheld},
    },
    rollout::{
        Desired,
        context::SupervisorContext,
        environment::{Environment, KeptWatches, Placement, Resolved, Review, Running},
    },
};

const ROUND: Duration = Duration::from_millis(250);

/// What is wrong with the world. A revision is named by its tag, and one whose tag starts with `bad` fails on every key.
#[derive(Default)]
pub struct Faults {
    pub registry_is_down: bool,
    pub server_is_down: bool,
    pub crd_is_missing: bool,
    pub untrusted: BTreeSet<String>,
    /// Namespaces in which the host has no roles.
    pub unauthorised: BTreeSet<String>,
    /// Tags that have been pushed again, with the digest that each names now.
    pub moved_tags: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct World {
    pub faults: Arc<Mutex<Faults>>,
    pub leads: Arc<AtomicBool>,
    /// By tag: the digest that trust has refused, and how often trust has changed its mind.
    refusals: Arc<Mutex<BTreeMap<Option<String>, Refusal>>>,
    started: Instant,
}

type Refusal = (Option<String>, u64);

pub struct Revision {
    pub id: String,
    pub is_revoked: AtomicBool,
    pub keys: Vec<Key>,
    grant: Grant,
    withheld: Withheld,
    world: World,
    tally: Mutex<Tally>,
}

impl World {
    /// A request, which takes a while and fails during an outage.
    async fn ask_server(&self, millis: u64) -> Result<(), Verdict> {
        sleep(Duration::from_millis(millis)).await;
        if self.faults.lock().server_is_down {
            Err(Reason::Degraded.because("the server is down"))
        } else {
            Ok(())
        }
    }

    fn withheld(&self, namespaces: &BTreeSet<String>) -> Withheld {
        let lacking = |name: &String| (name.clone(), Hindrance::Unauthorised("the host lacks roles".into()));
        Withheld(namespaces.intersection(&self.faults.lock().unauthorised).map(lacking).collect())
    }

    fn signer(&self, digest: &str) -> Result<String, Verdict> {
        if self.faults.lock().untrusted.contains(digest) {
            Err(Reason::Untrusted.because(digest))
        } else {
            Ok("key".into())
        }
    }
}

#[async_trait]
impl Environment for World {
    type Code = ();
    type Revision = Revision;

    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.started.elapsed()
    }

    fn is_leading(&self) -> bool {
        self.leads.load(Relaxed)
    }

    fn namespaces(&self) -> &Namespaces {
        &None
    }

    fn review_interval(&self) -> Duration {
        Duration::from_secs(60)
    }

    fn stamp(&self, request: &LoadRequest) -> Stamp {
        let mut refusals = self.refusals.lock();
        let (refused, appeals) = refusals.entry(request.source.oci.clone()).or_default();
        *appeals += u64::from(refused.take_if(|digest| self.signer(digest).is_ok()).is_some());
        Stamp::after_appeals(*appeals)
    }

    fn check_trust(&self, program: &Program<()>) -> Result<String, Verdict> {
        self.signer(&program.record.digest)
    }

    fn is_refused_for_good(&self, program: &Program<()>) -> bool {
        self.check_trust(program).is_err()
    }

    async fn load(&self, request: LoadRequest) -> Result<Arc<Program<()>>, Verdict> {
        sleep(Duration::from_millis(400)).await;
        if self.faults.lock().registry_is_down {
            return Err(Reason::FetchFailed.because("the registry is down"));
        }
        let tag = request.source.oci.clone().unwrap();
        let digest =
            request.digest.or_else(|| self.faults.lock().moved_tags.get(&tag).cloned()).unwrap_or(tag);
        // Each revision asks for a resource of its own name, so that a grant can cover one and not another.
        let rules = json!([{"apiGroups": [""], "resources": [digest], "verbs": ["get"]}]);
        let manifest = json!({"name": "p", "version": "1", "kind": {"apiVersion": "v1", "kind": "Pod"}, "permissions": {"rules": rules}});
        let signer = self.signer(&digest).inspect_err(|_| {
            self.refusals.lock().entry(request.source.oci.clone()).or_default().0 = Some(digest.clone());
        })?;
        let record = RevisionStatus {
            revision: digest.clone(),
            signer,
            digest,
            version: "1".into(),
            api_version: "v1".into(),
            kind: "Pod".into(),
            role: Role::Controller,
            source: request.source,
            settings: request.settings,
            settings_from: Vec::new(),
            controllers: None,
        };
        Ok(Arc::new(Program {
            record,
            manifest: Arc::new(Manifest::parse(manifest.to_string().as_bytes()).unwrap()),
            code: (),
        }))
    }

    async fn resolve(&self, selection: &Selection) -> Result<Resolved, Verdict> {
        self.ask_server(10).await?;
        if self.faults.lock().crd_is_missing {
            return Err(Reason::WaitingForCRD.because("the CRD is missing"));
        }
        let kind = selection.controllers[0].kind.clone();
        Ok(vec![Some(Arc::new(Resource { kind, plural: "pods".into(), namespaced: true, has_status: true }))])
    }

    async fn bind(
        &self,
        program: &Program<()>,
        placement: Placement,
        _: KeptWatches,
    ) -> Result<Arc<Revision>, Verdict> {
        self.ask_server(300).await?;
        let namespaces = placement.grant.local.namespaces.clone().unwrap();
        let withheld = self.withheld(&namespaces);
        if withheld.0.len() == namespaces.len() {
            return Err(Reason::PermissionsMissing.because(withheld));
        }
        let keys = namespaces
            .iter()
            .filter(|name| !withheld.contains(name))
            .flat_map(|namespace| (0..20).map(|number| Key::new(namespace, &number.to_string())));
        let id = program.record.revision.clone();
        let (keys, world) = (keys.collect(), self.clone());
        Ok(Arc::new(Revision {
            id,
            is_revoked: false.into(),
            keys,
            grant: placement.grant,
            withheld,
            world,
            tally: Mutex::default(),
        }))
    }

    async fn review(&self, _: &Program<()>, _: &Placement, review: Review) -> Result<Withheld, Verdict> {
        self.ask_server(10).await?;
        Ok(if review.includes_host {
            self.withheld(&review.namespaces.unwrap())
        } else {
            Withheld::default()
        })
    }

    async fn preview(&self, revision: Arc<Revision>, _: &[HttpPattern]) -> PreviewSummary {
        sleep(Duration::from_secs(1)).await;
        PreviewSummary { passes: revision.keys.len() as u32, ..PreviewSummary::default() }
    }
}

impl Running for Revision {
    fn id(&self) -> &str {
        &self.id
    }

    fn revoke(&self) {
        self.is_revoked.store(true, Relaxed);
    }

    fn health(&self) -> Result<(), Verdict> {
        Ok(())
    }

    fn grant(&self) -> &Grant {
        &self.grant
    }

    fn served(&self) -> Namespaces {
        self.withheld.served(&self.grant.local.namespaces)
    }

    fn withheld(&self) -> Withheld {
        self.withheld.clone()
    }

    fn refused(&self) -> BTreeSet<String> {
        let served = self.keys.iter().map(|key| key.namespace().to_owned()).collect();
        self.world.withheld(&served).0.into_keys().collect()
    }

    fn cached_bytes(&self) -> usize {
        0
    }

    fn tally(&self) -> &Mutex<Tally> {
        &self.tally
    }

    fn targets(&self) -> Vec<Target> {
        self.keys.iter().map(|key| Target { controller: "".into(), key: key.clone() }).collect()
    }
}

/// One Plugin, its stored status, and the host that runs it.
pub struct Simulation {
    pub world: World,
    pub lifecycle: Lifecycle<World>,
    pub desired: Desired,
    document: Value,
}

impl Simulation {
    /// A Plugin for the tag `v1`, in the namespace `a`.
    pub fn new() -> Self {
        let rules = json!([{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]);
        let spec = json!({"source": {"oci": "v1"}, "permissions": {"namespaces": ["a"], "rules": rules}});
        let document = json!({"metadata": {"name": "p", "generation": 1}, "spec": spec});
        let world = World {
            faults: Arc::default(),
            leads: Arc::new(true.into()),
            refusals: Arc::default(),
            started: Instant::now(),
        };
        let desired = desired(&document, None);
        Self { lifecycle: start(&world, &desired), world, desired, document }
    }

    /// Takes a merge patch for the Plugin.
    pub fn patch(&mut self, patch: Value) {
        let old = self.document["spec"].clone();
        json_patch::merge(&mut self.document, &patch);
        let generation = self.desired.generation() + i64::from(old != self.document["spec"]);
        self.document["metadata"]["generation"] = generation.into();
        self.desired = desired(&self.document, self.desired.plugin.status.take());
    }

    pub fn restart(&mut self) {
        self.lifecycle = start(&self.world, &self.desired);
    }

    pub fn status(&self) -> &PluginStatus {
        &self.lifecycle.status
    }

    /// One round of the supervisor, and a pass on every key.
    pub async fn round(&mut self) -> Decision<Revision> {
        sleep(ROUND).await;
        let leads = self.world.is_leading();
        self.lifecycle.follow(&self.desired, !leads);
        let decision = self.lifecycle.round(&self.desired);
        self.lifecycle.status.conclude(&decision.verdict, self.desired.generation(), "now");
        if leads && !self.world.faults.lock().server_is_down {
            self.desired.plugin.status = Some(self.lifecycle.status.clone());
        }
        let percent = decision.canary.as_ref().map_or(0, |(_, percent)| *percent);
        let revisions = decision
            .active
            .iter()
            .zip([false])
            .chain(decision.canary.iter().map(|(canary, _)| (canary, true)));
        for (revision, is_canary) in revisions.filter(|_| leads && !decision.is_paused) {
            let is_own = |target: &Target| (percent > 0 && in_share(&target.key, percent)) == is_canary;
            let mut tally = revision.tally.lock();
            tally.hand_over(Vec::new(), is_own);
            for target in revision.targets().into_iter().filter(is_own) {
                tally.count(target, true, revision.id.starts_with("bad"), 0);
            }
        }
        decision
    }

    /// Runs rounds until one gives this reason, for at most ten minutes.
    pub async fn until(&mut self, reason: Reason) -> Decision<Revision> {
        for _ in 0..2400 {
            let decision = self.round().await;
            if decision.verdict.reason == reason {
                return decision;
            }
        }
        panic!("never {reason:?}: {:?}", self.status().ready())
    }
}

fn desired(document: &Value, status: Option<PluginStatus>) -> Desired {
    let (plugin, invalid) = match Plugin::parse(document) {
        Ok(plugin) => (plugin, None),
        Err(why) => (Plugin::without_spec(document).unwrap(), Some(why)),
    };
    let object = Object::parse(&document.to_string(), &plugin::kind(), false).unwrap();
    Desired { plugin: Plugin { status, ..plugin }, invalid, home: Home::Cluster(Arc::new(object)) }
}

fn start(world: &World, desired: &Desired) -> Lifecycle<World> {
    let context =
        SupervisorContext { environment: world.clone(), claims: Arc::default(), notify: Arc::default() };
    Lifecycle::new(context, desired)
}
