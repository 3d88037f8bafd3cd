//! From a source to a plugin that has been fetched, trusted, compiled and described.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock, Weak},
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::Semaphore, task::spawn_blocking};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Home,
    pull_secret::PullSecret,
    trust::{Standing, Trust},
};
use crate::{
    capability::Inert,
    cluster::Client,
    model::{
        diff::without_nulls,
        manifest::{Manifest, Trigger},
        plugin::{Limits, Settings, Source},
        shorten,
        status::{Reason, RevisionStatus, Verdict},
    },
    registry::{self, Credentials, DockerConfig, Failure, Fetcher, Origin, SCHEME, Shelf, file},
    sandbox::{Compiled, Guest, Sandbox, compiler},
};

const LARGEST_MANIFEST: usize = 4 << 20;
/// Without it, a host that starts many plugins would hold a second copy of all their code at once.
static READING_CODE: Semaphore = Semaphore::const_new(2);

/// Tells whether loading a source again might give another result.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stamp {
    /// The component and its signatures.
    files: Option<[file::Stamp; 2]>,
    appeals: u64,
}

/// Which code needs a signature.
#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    Nothing,
    AllButNamedFiles,
    Everything,
}

/// A component with its settings: a revision, before it is bound to a cluster.
pub struct Program {
    pub record: RevisionStatus,
    pub manifest: Arc<Manifest>,
    pub compiled: Arc<Compiled>,
    origin: Origin,
    component_digest: String,
    /// `None` if it needs no signature.
    standing: Option<Standing>,
}

/// What to load.
#[derive(Clone)]
pub struct Order {
    pub plugin: String,
    pub home: Home,
    pub source: Source,
    pub settings: Settings,
    pub limits: Limits,
    /// Exactly these bytes, wherever the source points now.
    pub digest: Option<String>,
}

impl Order {
    /// For a component that was named on the command line, as a path or as `oci://REF`.
    pub fn of_file(path: &Path, settings: Settings) -> Self {
        let text = path.display().to_string();
        let (source, plugin) = match text.strip_prefix(SCHEME) {
            Some(reference) => {
                let repository = reference.split('@').next().and_then(|name| name.rsplit('/').next());
                let plugin = repository.and_then(|name| name.split(':').next()).unwrap_or_default();
                (Source { oci: Some(reference.into()), ..Source::default() }, plugin.into())
            }
            None => {
                let plugin = path.file_stem().unwrap_or_default().to_string_lossy().into();
                (Source { file: Some(text), ..Source::default() }, plugin)
            }
        };
        Self {
            plugin,
            home: Home::CommandLine(path.into()),
            source,
            settings,
            limits: Limits::default(),
            digest: None,
        }
    }
}

pub struct Loader {
    pub sandbox: Arc<Sandbox>,
    pub trust: Trust,
    fetcher: Fetcher,
    plugin_dir: Option<PathBuf>,
    demand: Demand,
    /// Where pull Secrets are, once the host is connected.
    cluster: OnceLock<Client>,
    /// By digest, so that a component is compiled once however many want it at once.
    compiled: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Weak<Compiled>>>>>,
}

impl Loader {
    pub fn new(sandbox: Arc<Sandbox>, fetcher: Fetcher, plugin_dir: Option<PathBuf>, demand: Demand) -> Self {
        let (trust, cluster, compiled) = Default::default();
        Self { sandbox, trust, fetcher, plugin_dir, demand, cluster, compiled }
    }

    pub fn read_pull_secrets_from(&self, cluster: &Client) {
        self.cluster.get_or_init(|| cluster.clone());
    }

    pub fn wants_signatures(&self) -> bool {
        self.demand != Demand::Nothing
    }

    /// Changes whenever loading this source again might give another result.
    pub fn stamp(&self, source: &Source, home: &Home) -> Stamp {
        let path = source.file.as_ref().and_then(|name| self.path(name, home).ok());
        let files = path.map(|path| [file::stamp(&path), file::stamp(&file::signature_path(&path))]);
        Stamp { files, appeals: self.trust.appeals(source) }
    }

    pub async fn load(&self, order: Order) -> Result<Arc<Program>, Verdict> {
        let origin = self.origin(&order.source, &order.home)?;
        let is_named_file = matches!((&origin, &order.home), (Origin::File { .. }, Home::CommandLine(_)));
        let needs_signature =
            if is_named_file { self.demand == Demand::Everything } else { self.wants_signatures() };
        let policies = needs_signature.then(|| self.trust.policies(&origin.name()));
        let fetched = self.fetcher.fetch(&origin, order.digest.as_deref(), policies.as_ref()).await;
        match (&fetched, &policies) {
            (Err(Failure::Untrusted(_)), Some(policies)) => {
                self.trust.refused(&order.source, &origin, policies)
            }
            (Ok(_), _) if order.digest.is_none() => self.trust.accepted(&order.source),
            _ => {}
        }
        let fetched = fetched?;
        let standing = policies.map(|policies| Standing::new(&origin, &fetched, policies));
        let (digest, component_digest) = (fetched.evidence.digest.clone(), fetched.component_digest.clone());
        let invalid = |why: String| Reason::InvalidPlugin.because(format!("cannot run {origin}: {why}"));
        let compiled = self.compile(&component_digest, &fetched.component).await;
        let compiled = compiled.map_err(|error| invalid(format!("{error:#}")))?;

        // The API server drops nulls on the way to status, and a revision must be the same after that.
        let settings = without_nulls(&order.settings.clone().into());
        let manifest = self.describe(&order, &compiled, &settings).await.map_err(invalid)?;
        let (fetcher, signer) = (self.fetcher.clone(), fetched.signer.clone());
        spawn_blocking(move || fetcher.store(&fetched)).await.ok();
        let record = RevisionStatus {
            revision: registry::digest(format!("{digest}\n{settings}").as_bytes())["sha256:".len()..][..16]
                .into(),
            digest,
            version: manifest.version.clone(),
            signer,
            api_version: manifest.kind.api_version.clone(),
            kind: manifest.kind.kind.clone(),
            role: manifest.role,
            source: order.source,
            settings: settings.as_object().cloned().unwrap_or_default(),
        };
        tracing::debug!(plugin = order.plugin, revision = record.revision, "revision loaded");
        Ok(Arc::new(Program {
            record,
            manifest: Arc::new(manifest),
            compiled,
            origin,
            component_digest,
            standing,
        }))
    }

    /// Whether this program may run now, and if so who signed it. Cheap, since it is asked again and again.
    pub fn check_trust(&self, program: &Program, _: &Home) -> Result<String, Verdict> {
        program
            .standing
            .as_ref()
            .map_or(Ok(String::new()), |standing| standing.check(&self.trust, &self.fetcher))
    }

    /// Keeps a running revision from being trimmed out of the disk cache.
    pub fn keep(&self, program: &Program) {
        self.fetcher.keep(&program.origin, &program.record.digest, &program.component_digest);
    }

    fn origin(&self, source: &Source, home: &Home) -> Result<Origin, Verdict> {
        let Some(reference) = &source.oci else {
            let name = source.file.clone().unwrap_or_default();
            return Ok(Origin::File { path: self.path(&name, home)?, name });
        };
        // A Plugin resource never borrows the credentials of the user that the host runs as.
        let credentials: Arc<dyn Credentials> = match (&source.pull_secret, home) {
            (None, Home::CommandLine(_) | Home::Yaml(_)) => Arc::new(DockerConfig),
            (secret, _) => {
                Arc::new(PullSecret { cluster: self.cluster.get().cloned(), secret: secret.clone() })
            }
        };
        Ok(self.fetcher.registry(reference.parse()?, credentials))
    }

    fn path(&self, name: &str, home: &Home) -> Result<PathBuf, Verdict> {
        let directory = match (home, &self.plugin_dir) {
            (Home::CommandLine(path), _) => return Ok(path.clone()),
            (_, Some(directory)) | (Home::Yaml(directory), None) => directory,
            (Home::Cluster(_), None) => {
                return Err(
                    Reason::FetchFailed.because("spec.source.file needs a host that has --plugin-dir")
                );
            }
        };
        file::below(directory, name).map_err(|error| Reason::InvalidPlugin.because(error))
    }

    async fn compile(&self, digest: &str, component: &[u8]) -> anyhow::Result<Arc<Compiled>> {
        let shared = {
            let mut all = self.compiled.lock();
            all.retain(|_, shared| {
                Arc::strong_count(shared) > 1 || shared.try_lock().is_ok_and(|code| code.strong_count() > 0)
            });
            all.entry(digest.into()).or_default().clone()
        };
        let mut shared = shared.lock().await;
        if let Some(compiled) = shared.upgrade() {
            return Ok(compiled);
        }
        let name = format!("{digest}-{}", self.sandbox.fingerprint());
        let (disk, entry) = (self.fetcher.disk.clone(), name.clone());
        let turn = READING_CODE.acquire().await?;
        let (code, is_new) = match spawn_blocking(move || disk.get(Shelf::Compiled, &entry)).await? {
            Some(code) => (code, false),
            None => {
                drop(turn);
                (compiler::compile(component, self.sandbox.layout).await?, true)
            }
        };
        let (disk, sandbox) = (self.fetcher.disk.clone(), self.sandbox.clone());
        let load = move || {
            // SAFETY: the code is fresh from the compiler, or from a cache that only this user can write, where
            // its checksum has just shown it to be what the compiler made for this digest and engine.
            let compiled = unsafe { sandbox.load(&code) }?;
            if is_new {
                disk.put(Shelf::Compiled, &name, &code);
            }
            anyhow::Ok(Arc::new(compiled))
        };
        let compiled = spawn_blocking(load).await??;
        *shared = Arc::downgrade(&compiled);
        Ok(compiled)
    }

    async fn describe(
        &self,
        order: &Order,
        compiled: &Arc<Compiled>,
        settings: &Value,
    ) -> Result<Manifest, String> {
        let guest =
            Guest::new(&self.sandbox, compiled, &order.limits, 1).map_err(|fault| fault.to_string())?;
        let (settings, plugin) = (settings.to_string(), order.plugin.clone());
        let describe = async move {
            let described = guest.describe(Arc::new(Inert::new(&plugin, &settings)), &settings).await;
            let json = described
                .map_err(|fault| format!("describing itself, {fault}"))?
                .map_err(|refusal| shorten(&refusal, 1000))?;
            if json.len() > LARGEST_MANIFEST {
                return Err("its manifest is larger than the limit of 4Mi".into());
            }
            Manifest::parse(&json)
        };
        let manifest = AbortOnDropHandle::new(self.sandbox.runtime.spawn(describe))
            .await
            .map_err(|error| error.to_string())??;
        if !compiled.can_map() && manifest.watches.iter().any(|watch| watch.trigger == Trigger::Map {}) {
            return Err(
                "its manifest has a map trigger, but it does not export pintle:controller/mapper".into()
            );
        }
        Ok(manifest)
    }
}
