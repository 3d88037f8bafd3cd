//! Flags that several subcommands share.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use crate::{
    cluster::{self, Client},
    loader::{LoadRequest, Loader, Program, SignatureRule},
    model::{
        names::{self, InvalidName},
        source::{Reference, Settings},
        trust::{TrustPolicySpec, TrustedKey},
    },
    registry::{DiskCache, Fetcher, Mirror, Policy, Registries},
    rollout::files,
    sandbox::{Compiler, Sandbox, compiler::LARGEST_COMPONENT},
    util::{
        file,
        tls::Roots,
        units::{Size, Span},
        yaml,
    },
};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount]
    #[arg(long, env = "PINTLE_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, env = "PINTLE_CONTEXT", value_name = "NAME")]
    context: Option<String>,
    /// How often watches are renewed. A connection that is silent for longer counts as dead
    #[arg(
        long,
        env = "PINTLE_WATCH_TIMEOUT",
        value_name = "DURATION",
        default_value = "1m",
        hide_short_help = true
    )]
    watch_timeout: Span,
}

impl ClusterArgs {
    pub async fn connect(&self) -> Result<Client> {
        if self.watch_timeout < Span::seconds(1) {
            bail!("--watch-timeout must be at least 1s");
        }
        cluster::connect(self.kubeconfig.as_deref(), self.context.as_deref(), self.watch_timeout.0).await
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Registries")]
pub struct RegistryArgs {
    /// Speak plain HTTP to this registry; may be repeated
    #[arg(long, env = "PINTLE_INSECURE_REGISTRY", value_name = "HOST:PORT", value_delimiter = ',', value_parser = registry)]
    insecure_registry: Vec<String>,
    /// Pull a registry's plugins from this mirror; may be repeated. The registry * stands for all others
    #[arg(
        long,
        env = "PINTLE_REGISTRY_MIRROR",
        value_name = "REGISTRY=HOST[/PREFIX]",
        value_delimiter = ','
    )]
    registry_mirror: Vec<Mirror>,
    /// PEM roots for registries and plugins' requests, instead of the system's
    #[arg(long, env = "PINTLE_CA_BUNDLE", value_name = "FILE")]
    ca_bundle: Option<PathBuf>,
}

impl RegistryArgs {
    pub fn roots(&self) -> Result<Roots> {
        self.ca_bundle.as_ref().map_or(Ok(Roots::default()), |path| Roots::read("--ca-bundle", path))
    }

    /// For a command that a person waits for, and that must see the registry as it is now.
    pub fn fetcher(&self) -> Result<Fetcher> {
        let registries = Arc::new(Registries::new(
            self.roots()?,
            self.insecure_registry.clone(),
            self.registry_mirror.clone(),
        ));
        Ok(Fetcher { disk: DiskCache::NONE, registries, largest: LARGEST_COMPONENT, shows_progress: true })
    }
}

fn registry(text: &str) -> Result<String> {
    match text.contains('/') {
        true => bail!("give only the host and port, such as localhost:5000"),
        false => Ok(text.into()),
    }
}

/// Whose signatures a command accepts.
#[derive(clap::Args)]
#[command(next_help_heading = "Signatures")]
pub struct TrustArgs {
    /// Require a signature by this public key; with several, by any of them
    #[arg(long = "key", value_name = "FILE")]
    public_keys: Vec<PathBuf>,
    /// Verify against the TrustPolicies in this YAML file; may be repeated
    #[arg(long = "policy", value_name = "FILE", conflicts_with = "public_keys")]
    policies: Vec<PathBuf>,
}

impl TrustArgs {
    /// `None` if no signature was asked for.
    pub fn policies(&self) -> Result<Option<Vec<Arc<Policy>>>> {
        let mut policies = Vec::new();
        for path in &self.policies {
            policies.extend(files::read_policies(path)?);
        }
        let key = |path: &PathBuf| {
            let pem = String::from_utf8_lossy(&file::read(path, Size::mebibytes(1))?).into();
            anyhow::Ok(TrustedKey {
                name: path.file_name().unwrap_or_default().to_string_lossy().into(),
                pem,
            })
        };
        let keys = self.public_keys.iter().map(key).collect::<Result<Vec<_>>>()?;
        if !keys.is_empty() {
            let spec = TrustPolicySpec { patterns: vec!["*".into()], keys, ..Default::default() };
            let policy = Policy::titled("--key".into(), spec);
            if let Some(flaw) = policy.flaws.first() {
                bail!("--key: {flaw}");
            }
            policies.push(Arc::new(policy));
        }
        Ok((!policies.is_empty()).then_some(policies))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Loading plugins")]
pub struct LoaderArgs {
    /// Where components, their signatures and their compiled code are kept [default: ~/.cache/pintle]
    #[arg(long, env = "PINTLE_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    #[command(flatten)]
    pub registries: RegistryArgs,
}

impl LoaderArgs {
    /// For a command that looks at one plugin. Only with policies does that need a signature.
    pub fn loader(&self, policies: Option<Vec<Arc<Policy>>>) -> Result<Loader> {
        let signature_rule =
            if policies.is_some() { SignatureRule::Everything } else { SignatureRule::Nothing };
        let loader = Loader::new(Sandbox::new(Compiler::Optimising)?, self.fetcher()?, None, signature_rule);
        loader.trust.set(policies.unwrap_or_default());
        Ok(loader)
    }

    /// For builds that are soon replaced, and would only push others out of the disk cache.
    pub fn quick_loader(&self) -> Result<Loader> {
        Ok(Loader::new(
            Sandbox::new(Compiler::Baseline)?,
            self.registries.fetcher()?,
            None,
            SignatureRule::Nothing,
        ))
    }

    fn fetcher(&self) -> Result<Fetcher> {
        Ok(Fetcher { disk: DiskCache::open(self.cache_dir.as_deref())?, ..self.registries.fetcher()? })
    }
}

/// How a host loads the plugins that Plugin resources name.
#[derive(clap::Args)]
#[command(next_help_heading = "Loading plugins")]
pub struct HostLoaderArgs {
    /// The directory that `file` sources are in [default for a YAML file: its own]
    #[arg(long, env = "PINTLE_PLUGIN_DIR", value_name = "DIR")]
    plugin_dir: Option<PathBuf>,
    /// Run plugins that no one has signed
    #[arg(long, env = "PINTLE_ALLOW_UNSIGNED")]
    allow_unsigned: bool,
    /// The Secret with the logins for Plugins that have none for their registry
    #[arg(long, env = "PINTLE_PULL_SECRET", value_name = "NAMESPACE/NAME", value_parser = reference)]
    pull_secret: Option<Reference>,
    #[command(flatten)]
    pub common: LoaderArgs,
}

impl HostLoaderArgs {
    pub fn loader(&self) -> Result<Loader> {
        let signature_rule =
            if self.allow_unsigned { SignatureRule::Nothing } else { SignatureRule::AllButNamedFiles };
        let fetcher = Fetcher { shows_progress: false, ..self.common.fetcher()? };
        let mut loader = Loader::new(
            Sandbox::new(Compiler::Optimising)?,
            fetcher,
            self.plugin_dir.clone(),
            signature_rule,
        );
        loader.default_pull_secret.clone_from(&self.pull_secret);
        Ok(loader)
    }
}

/// One plugin to look at.
#[derive(clap::Args)]
pub struct PluginArgs {
    /// A component file, or oci://REGISTRY/REPOSITORY:TAG
    #[arg(value_name = "PLUGIN")]
    pub plugin: String,
    /// The plugin's settings: a JSON or YAML object, or @FILE
    #[arg(long, value_name = "OBJECT")]
    settings: Option<String>,
    #[command(flatten)]
    pub loading: LoaderArgs,
    #[command(flatten)]
    pub trust: TrustArgs,
}

impl PluginArgs {
    pub async fn load(&self) -> Result<(Loader, Arc<Program>)> {
        let loader = self.loading.loader(self.trust.policies()?)?;
        let program = loader.load(self.request()?).await?;
        Ok((loader, program))
    }

    pub fn request(&self) -> Result<LoadRequest> {
        Ok(LoadRequest::of_file(self.plugin.as_ref(), settings(self.settings.as_deref())?))
    }
}

/// The value of a `--settings` flag.
pub fn settings(flag: Option<&str>) -> Result<Settings> {
    let text = match flag.map(|flag| (flag, flag.strip_prefix('@'))) {
        None => return Ok(Settings::new()),
        Some((_, Some(path))) => yaml::decode(file::read(path.as_ref(), Size::mebibytes(1))?)
            .map_err(|why| anyhow!("{path}: {why}"))?,
        Some((text, None)) => text.into(),
    };
    if yaml::has_leading_zero(&text).map_err(|why| anyhow!("--settings: {why}"))? {
        bail!(
            "--settings: a number with a leading zero could be octal, decimal or text. Put it in quotes, or drop the zero"
        );
    }
    match &yaml::documents(&text).map_err(|why| anyhow!("--settings: {why}"))?[..] {
        [] => Ok(Settings::new()),
        [Value::Object(settings)] => Ok(settings.clone()),
        _ => bail!(r#"--settings must be one object, such as '{{"name": "value"}}', or @FILE"#),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
}

pub fn namespace(text: &str) -> Result<String, InvalidName> {
    names::check_namespace(text).map(|()| text.into())
}

pub fn reference(text: &str) -> Result<Reference> {
    let (namespace, name) = text.split_once('/').context("write it as NAMESPACE/NAME")?;
    names::check_namespace(namespace).and(names::check_name(name))?;
    Ok(Reference { namespace: namespace.into(), name: name.into() })
}
