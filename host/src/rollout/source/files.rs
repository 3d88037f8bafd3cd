//! Files named on the command line as the source of what to run: components, or YAML with Plugin and
//! TrustPolicy resources.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};

use crate::{
    loader::{Home, LoadRequest, Loader},
    model::{
        names,
        plugin::{API_VERSION, Plugin, PluginSpec},
        trust::TrustPolicy,
    },
    registry::{Policy, Reference, SCHEME},
    rollout::{Desired, Fleet},
    util::{file, units::Size, yaml},
};

const LARGEST_YAML: Size = Size::mebibytes(8);
const POLL: Duration = Duration::from_millis(250);

fn is_reference(path: &Path) -> bool {
    path.to_string_lossy().starts_with(SCHEME)
}

fn is_yaml(path: &Path) -> bool {
    !is_reference(path)
        && path.extension().is_some_and(|extension| {
            ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        })
}

/// Loads the components among `paths`. Later a bad one leaves the old version running, but at the start there
/// is none.
pub async fn check(loader: &Loader, paths: &[PathBuf]) -> Result<()> {
    // Later, emptying a file is how its Plugins and policies are withdrawn.
    for path in paths.iter().filter(|path| is_yaml(path)) {
        let (wanted, policies) = read_yaml(path)?;
        if wanted.is_empty() && policies.is_empty() {
            bail!("{} holds no Plugin and no TrustPolicy. `pintle scaffold` prints a Plugin", path.display());
        }
    }
    let (wanted, policies) = read(paths)?;
    if wanted.is_empty() && !paths.is_empty() {
        bail!("the files hold no Plugin. `pintle scaffold` prints one");
    }
    loader.trust.set(policies);
    for desired in wanted {
        if let Home::CommandLine(path) = &desired.home {
            loader.load(LoadRequest::of_file(path, Default::default())).await?;
        }
    }
    Ok(())
}

pub fn read_policies(path: &Path) -> Result<Vec<Arc<Policy>>> {
    let (_, policies) = read_yaml(path)?;
    if policies.is_empty() {
        bail!("{} holds no TrustPolicy", path.display());
    }
    Ok(policies)
}

fn read(paths: &[PathBuf]) -> Result<(Vec<Desired>, Vec<Arc<Policy>>)> {
    let (mut wanted, mut policies) = (Vec::<Desired>::new(), Vec::new());
    for path in paths {
        let (declared, trusted) =
            if is_yaml(path) { read_yaml(path)? } else { (vec![bare(path)?], Vec::new()) };
        policies.extend(trusted);
        for desired in declared {
            if wanted.iter().any(|other| other.plugin.name() == desired.plugin.name()) {
                bail!(
                    "{}: there is already a plugin named {:?}. Rename one of them",
                    path.display(),
                    desired.plugin.name()
                );
            }
            wanted.push(desired);
        }
    }
    Ok((wanted, policies))
}

/// Keeps the fleet as the files say. A file that turns bad changes nothing.
pub async fn follow(fleet: &Fleet, paths: &[PathBuf]) -> Result<()> {
    fleet.host.loader.read_pull_secrets_from(&fleet.host.client);
    let (mut known, mut last) = (None, None);
    loop {
        let stamps =
            Some(paths.iter().filter(|path| is_yaml(path)).map(|path| file::stamp(path)).collect::<Vec<_>>());
        // A file that is still being written may look empty.
        let is_settled = std::mem::replace(&mut last, stamps.clone()).is_none_or(|last| Some(last) == stamps);
        if known != stamps && is_settled {
            match read(paths) {
                Ok((wanted, policies)) => {
                    fleet.host.loader.trust.set(policies);
                    fleet.set(wanted);
                }
                Err(error) if known.is_none() => return Err(error),
                Err(error) => tracing::warn!(
                    error = format!("{error:#}"),
                    "a changed file is unusable; carrying on as before"
                ),
            }
            known = stamps;
        }
        tokio::time::sleep(POLL).await;
    }
}

pub fn bare(path: &Path) -> Result<Desired> {
    let LoadRequest { plugin: stem, home, source, .. } = LoadRequest::of_file(path, Default::default());
    source.oci.as_deref().map(str::parse::<Reference>).transpose()?;
    let name = stem.to_lowercase().replace(['_', ' '], "-");
    names::check_plugin_name(&name)
        .map_err(|why| anyhow!("{}: a plugin is named after its file, and {why}", path.display()))?;
    Ok(Desired {
        plugin: Plugin::new(&name, PluginSpec { source, ..PluginSpec::default() }),
        invalid: None,
        home,
    })
}

/// Other kinds, such as the roles that `pintle scaffold` prints beside a Plugin, are passed over.
fn read_yaml(path: &Path) -> Result<(Vec<Desired>, Vec<Arc<Policy>>)> {
    let (mut wanted, mut policies) = (Vec::new(), Vec::new());
    for (document, number) in yaml::documents_in(path, LARGEST_YAML)?.iter().zip(1..) {
        let place = || format!("{}, document {number}", path.display());
        let items = document["items"].as_array().filter(|_| document["kind"] == "List");
        for document in items.map_or(std::slice::from_ref(document), Vec::as_slice) {
            let (api_version, kind) = document["apiVersion"]
                .as_str()
                .zip(document["kind"].as_str())
                .context("it needs an apiVersion and a kind")
                .with_context(place)?;
            match (api_version, kind) {
                (API_VERSION, "Plugin") => {
                    let plugin = Plugin::parse(document).with_context(place)?;
                    wanted.push(Desired {
                        plugin,
                        invalid: None,
                        home: Home::Yaml(path.parent().unwrap_or(path).into()),
                    });
                }
                (API_VERSION, "TrustPolicy") => {
                    let policy = Policy::new(TrustPolicy::parse(document).with_context(place)?);
                    if let Some(flaw) = policy.flaws.first() {
                        bail!("{}: {flaw}", place());
                    }
                    policies.push(Arc::new(policy));
                }
                _ if api_version.starts_with("pintle") || kind == "Plugin" || kind == "TrustPolicy" => {
                    bail!(
                        "{}: this host does not know {kind} ({api_version}); it runs Plugin ({API_VERSION}) and reads TrustPolicy",
                        place()
                    )
                }
                _ => {}
            }
        }
    }
    Ok((wanted, policies))
}
