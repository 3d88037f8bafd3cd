use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use crate::{
    cluster::{Action, Client, Objects, Write},
    model::{Kind, PatchType, names},
    util::{
        file::{self, Stamp},
        units::Size,
        yaml,
    },
};

/// A new CRD takes a moment to be served.
const AWAIT_KIND: Duration = Duration::from_secs(15);
const FIELD_MANAGER: &str = "pintle-dev";

/// A plugin's directory, and the state that its files were last seen in.
pub struct Project {
    dir: PathBuf,
    /// Files or folders.
    crds: Vec<PathBuf>,
    samples: PathBuf,
    is_go: bool,
    seen: BTreeMap<PathBuf, Stamp>,
}

/// What has to be done again.
#[derive(Default)]
pub struct Changes {
    pub code: bool,
    /// CRDs come before samples.
    pub manifests: Vec<PathBuf>,
}

impl Project {
    pub fn rust(dir: &Path) -> Self {
        let (crds, samples) = (vec![dir.join("crds")], dir.join("samples"));
        Self { dir: dir.into(), crds, samples, is_go: false, seen: BTreeMap::new() }
    }

    pub fn go(dir: &Path, crds: &[PathBuf]) -> Self {
        let (crds, samples) = (crds.iter().map(|path| dir.join(path)).collect(), dir.join("config/samples"));
        Self { dir: dir.into(), crds, samples, is_go: true, seen: BTreeMap::new() }
    }

    pub fn is_sample(&self, path: &Path) -> bool {
        path.starts_with(&self.samples)
    }

    /// Since the last call. At first that is everything.
    pub fn changes(&mut self) -> Changes {
        let mut now = BTreeMap::new();
        collect(&self.dir, &mut now);
        for outside in self.crds.iter().filter(|path| {
            path.components().any(|part| part == Component::ParentDir) || !path.starts_with(&self.dir)
        }) {
            collect(outside, &mut now);
            now.insert(outside.clone(), file::stamp(outside));
        }
        let removed = self.seen.keys().filter(|path| !now.contains_key(*path));
        let changed: Vec<_> = now
            .iter()
            .filter(|(path, stamp)| self.seen.get(*path) != Some(stamp))
            .map(|(path, _)| path)
            .collect();
        let is_crd = |path: &Path| self.crds.iter().any(|own| path.starts_with(own));
        let is_manifest = |path: &&PathBuf| {
            (is_crd(path) || self.is_sample(path))
                && has_extension(path, &["yaml", "yml", "json"])
                && path.file_stem().is_some_and(|stem| stem != "kustomization")
        };
        // A plugin may embed its CRDs.
        let is_code = |path: &PathBuf| match self.is_go {
            true => has_extension(path, &["go", "mod", "sum", "yaml", "yml"]) && !self.is_sample(path),
            false => {
                path.starts_with(self.dir.join("src")) || is_crd(path) || has_extension(path, &["rs", "toml"])
            }
        };
        let code = changed.iter().copied().chain(removed).any(is_code);
        let mut manifests: Vec<_> = changed.into_iter().filter(is_manifest).cloned().collect();
        manifests.sort_by_key(|path| self.is_sample(path));
        let changes = Changes { code, manifests };
        self.seen = now;
        changes
    }

    /// Applies every object in a file, as `kubectl apply --server-side` would, and names them.
    pub async fn apply(client: &Client, path: &Path) -> Result<Vec<String>> {
        let documents =
            yaml::decode(file::read(path, Size::mebibytes(8))?).and_then(|text| yaml::documents(&text));
        let mut applied = Vec::new();
        for document in documents.map_err(|why| anyhow!("{}: {why}", path.display()))? {
            applied.push(
                apply(client, document).await.with_context(|| format!("cannot apply {}", path.display()))?,
            );
        }
        Ok(applied)
    }
}

async fn apply(client: &Client, object: Value) -> Result<String> {
    let text = |value: &Value| {
        value
            .as_str()
            .map(String::from)
            .context("each object needs an apiVersion, a kind and a metadata.name")
    };
    let (kind, name) = (
        Kind::new(&text(&object["apiVersion"])?, &text(&object["kind"])?),
        text(&object["metadata"]["name"])?,
    );
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&client.api.namespace);
    names::check_name(&name).and(names::check_namespace(namespace))?;
    let started = Instant::now();
    let resource = loop {
        match client.resolve(&kind).await? {
            Some(resource) => break resource,
            None if started.elapsed() > AWAIT_KIND => {
                bail!("the cluster does not serve {kind}: put its CRD beside the others")
            }
            None => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    };
    let key = resource.key(namespace, &name);
    let has_status =
        resource.has_status && object["status"].is_object() && kind.kind != "CustomResourceDefinition";
    for subresource in [""].into_iter().chain(has_status.then_some("status")) {
        let action = Action::Patch { r#type: PatchType::Apply, subresource: subresource.into(), force: true };
        client.write(Write::new(&resource, &key, action, object.clone(), FIELD_MANAGER)).await?;
    }
    Ok(format!("{} {key}", kind.kind))
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|extension| known.iter().any(|known| extension == *known))
}

/// Leaves out build output, and the hidden and backup files that editors make.
fn collect(dir: &Path, files: &mut BTreeMap<PathBuf, Stamp>) {
    for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_vendored = name == "vendor" && entry.path().join("modules.txt").exists();
        if name == "target" || is_vendored || name.starts_with(['.', '#']) || name.ends_with('~') {
            continue;
        }
        match entry.file_type().is_ok_and(|r#type| r#type.is_dir()) {
            true => collect(&entry.path(), files),
            false => drop(files.insert(entry.path(), file::stamp(&entry.path()))),
        }
    }
}
