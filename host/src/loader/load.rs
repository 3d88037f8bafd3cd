//! The steps of loading, in order.

use std::{
    path::{Component, Path, PathBuf},
    sync::{Arc, OnceLock},
};

use serde_json::json;
use tokio::task::spawn_blocking;

use super::{
    Code, Home, LoadRequest, Program,
    compile::CodeCache,
    describe::{NoManifest, describe},
    pull_secret::PullSecrets,
    trust::{Trust, TrustState},
};
use crate::{
    cluster::Client,
    json::values::without_nulls,
    model::{
        manifest::Controller,
        revision::{ControllerStatus, RevisionStatus},
        settings::with_placeholders,
        source::{Reference, Source},
        status::{Reason, Verdict},
    },
    registry::{self, Credentials, DockerConfig, Failure, Fetcher, Origin, signature_path},
    sandbox::{Sandbox, compiler::NotRun},
    util::file,
};

/// Tells whether loading a source again might give another result.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Stamp {
    /// The component and its signatures.
    files: Option<[file::Stamp; 2]>,
    appeals: u64,
}

#[cfg(test)]
impl Stamp {
    pub fn after_appeals(appeals: u64) -> Self {
        Self { files: None, appeals }
    }
}

/// Which code needs a signature.
#[derive(Clone, Copy, PartialEq)]
pub enum SignatureRule {
    Nothing,
    AllButNamedFiles,
    Everything,
}

pub struct Loader {
    pub sandbox: Arc<Sandbox>,
    pub trust: Trust,
    /// For a registry that a Plugin has no login for.
    pub default_pull_secret: Option<Reference>,
    fetcher: Fetcher,
    plugin_dir: Option<PathBuf>,
    signature_rule: SignatureRule,
    /// Where pull Secrets are, once the host is connected.
    cluster: OnceLock<Client>,
    code: CodeCache,
}

impl Loader {
    pub fn new(
        sandbox: Arc<Sandbox>,
        fetcher: Fetcher,
        plugin_dir: Option<PathBuf>,
        signature_rule: SignatureRule,
    ) -> Self {
        let (trust, cluster) = Default::default();
        let code = CodeCache::new(sandbox.clone(), fetcher.disk.clone(), fetcher.shows_progress);
        Self { sandbox, trust, default_pull_secret: None, fetcher, plugin_dir, signature_rule, cluster, code }
    }

    pub fn read_pull_secrets_from(&self, cluster: &Client) {
        self.cluster.get_or_init(|| cluster.clone());
    }

    pub fn wants_signatures(&self) -> bool {
        self.signature_rule != SignatureRule::Nothing
    }

    /// Changes whenever loading this source again might give another result.
    pub fn stamp(&self, source: &Source, home: &Home) -> Stamp {
        let path = source.file.as_ref().and_then(|name| self.path(name, home).ok());
        let files = path.map(|path| [file::stamp(&path), file::stamp(&signature_path(&path))]);
        Stamp { files, appeals: self.trust.appeals(source) }
    }

    pub async fn load(&self, request: LoadRequest) -> Result<Arc<Program>, Verdict> {
        let origin = self.origin(&request.source, &request.home)?;
        let is_named_file = matches!((&origin, &request.home), (Origin::File { .. }, Home::CommandLine(_)));
        let needs_signature = if is_named_file {
            self.signature_rule == SignatureRule::Everything
        } else {
            self.wants_signatures()
        };
        let policies = needs_signature.then(|| self.trust.policies(&origin.name()));
        let fetched = self.fetcher.fetch(&origin, request.digest.as_deref(), policies.as_ref()).await;
        match (&fetched, &policies) {
            (Err(Failure::Untrusted(_)), Some(policies)) => {
                self.trust.refused(&request.source, &origin, policies)
            }
            (Ok(_), _) if request.digest.is_none() => self.trust.accepted(&request.source),
            _ => {}
        }
        let fetched = fetched?;
        let trust = policies.map(|policies| TrustState::new(&origin, &fetched, policies));
        let (digest, component_digest) = (fetched.evidence.digest.clone(), fetched.component_digest.clone());
        let cannot_run = |is_passing: bool, why: String| {
            if is_passing { Reason::Degraded } else { Reason::InvalidPlugin }
                .because(format!("cannot run {origin}: {why}"))
        };
        let compiled = self.code.compile(&request.plugin, &component_digest, &fetched.component).await;
        let compiled = compiled.map_err(|error| cannot_run(error.is::<NotRun>(), format!("{error:#}")))?;

        // The API server drops nulls on the way to status, and a revision must be the same after that.
        let settings = without_nulls(&request.settings.clone().into());
        let plain = settings.as_object().cloned().unwrap_or_default();
        let described = with_placeholders(&plain, &request.settings_from).to_string();
        let manifest = describe(&self.sandbox, &compiled, &request, described).await;
        let manifest = manifest
            .map_err(|error| cannot_run(matches!(error, NoManifest::NoInstance(_)), error.to_string()))?;
        let (fetcher, signer) = (self.fetcher.clone(), fetched.signer.clone());
        spawn_blocking(move || fetcher.store(&fetched)).await.ok();
        let controllers: Vec<_> = manifest
            .all_controllers()
            .into_iter()
            .map(|Controller { name, kind, .. }| ControllerStatus {
                name,
                api_version: kind.api_version,
                kind: kind.kind,
            })
            .collect();
        let references = if request.settings_from.is_empty() {
            String::new()
        } else {
            format!("\n{}", json!(request.settings_from))
        };
        let record = RevisionStatus {
            revision: registry::digest(format!("{digest}\n{settings}{references}").as_bytes())
                ["sha256:".len()..][..16]
                .into(),
            digest,
            version: manifest.version.clone(),
            signer,
            api_version: controllers.first().map(|first| first.api_version.clone()).unwrap_or_default(),
            kind: controllers.first().map(|first| first.kind.clone()).unwrap_or_default(),
            controllers: manifest.kind.is_none().then_some(controllers),
            role: manifest.role,
            source: request.source,
            settings: plain,
            settings_from: request.settings_from,
        };
        tracing::debug!(plugin = request.plugin, revision = record.revision, "revision loaded");
        Ok(Arc::new(Program {
            record,
            manifest: Arc::new(manifest),
            code: Code { compiled, origin, component_digest, trust },
        }))
    }

    /// How much is done, if a load for this plugin is waiting for a long compilation.
    pub fn percent_compiled(&self, plugin: &str) -> Option<u8> {
        self.code.percent(plugin)
    }

    /// Whether this program may run now, and if so who signed it. Cheap, since it is asked again and again.
    pub fn check_trust(&self, program: &Program) -> Result<String, Verdict> {
        program.code.trust.as_ref().map_or(Ok(String::new()), |trust| trust.check(&self.trust, &self.fetcher))
    }

    /// Whether it is trusted without a look for a newer signature.
    pub fn is_trusted_as_signed(&self, program: &Program) -> bool {
        program.code.trust.as_ref().is_none_or(|trust| trust.is_trusted_as_signed(&self.trust, &self.fetcher))
    }

    /// Whether only another policy or signature could let it run again.
    pub fn is_refused_for_good(&self, program: &Program) -> bool {
        program.code.trust.as_ref().is_some_and(|trust| trust.is_refused_for_good(&self.trust, &self.fetcher))
    }

    /// Keeps a running revision from being trimmed out of the disk cache.
    pub fn keep(&self, program: &Program) {
        self.fetcher.keep(&program.code.origin, &program.record.digest, &program.code.component_digest);
        self.code.keep(&program.code.component_digest);
    }

    fn origin(&self, source: &Source, home: &Home) -> Result<Origin, Verdict> {
        let Some(reference) = &source.oci else {
            let name = source.file.clone().unwrap_or_default();
            return Ok(Origin::File { path: self.path(&name, home)?, name });
        };
        // A Plugin resource never borrows the credentials of the user that the host runs as.
        let credentials: Arc<dyn Credentials> = match (&source.pull_secret, home) {
            (None, Home::CommandLine(_) | Home::Yaml(_)) if self.default_pull_secret.is_none() => {
                Arc::new(DockerConfig)
            }
            (secret, _) => {
                let secrets = secret.iter().chain(&self.default_pull_secret).cloned().collect();
                Arc::new(PullSecrets { cluster: self.cluster.get().cloned(), secrets })
            }
        };
        Ok(self.fetcher.registry(reference.parse()?, credentials)?)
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
        below(directory, name)
    }
}

/// The path of a `file` source. Links that the directory's owner put there are followed, as a mounted
/// ConfigMap needs.
fn below(directory: &Path, name: &str) -> Result<PathBuf, Verdict> {
    if name.is_empty()
        || !Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        return Err(Reason::InvalidPlugin.because(format!(
            "spec.source.file: {name:?} must be a relative path that stays below --plugin-dir"
        )));
    }
    Ok(directory.join(name))
}
