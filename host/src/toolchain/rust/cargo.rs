//! Runs cargo, and reads what it says of a project.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::Options;

#[derive(Deserialize)]
pub struct Workspace {
    packages: Vec<Package>,
    pub target_directory: PathBuf,
    workspace_root: PathBuf,
    resolve: Option<Resolve>,
}

#[derive(Deserialize)]
pub struct Package {
    pub id: String,
    pub name: String,
    pub dependencies: Vec<Dependency>,
    /// `None` for one that is named by its path.
    source: Option<String>,
    manifest_path: PathBuf,
    targets: Vec<Value>,
}

#[derive(Deserialize)]
pub struct Dependency {
    pub name: String,
    pub features: Vec<String>,
    /// `None` unless it is only for tests or a build script.
    pub kind: Option<String>,
}

#[derive(Deserialize)]
struct Resolve {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    id: String,
    dependencies: Vec<String>,
}

impl Workspace {
    /// `dir` is canonical.
    pub fn read(dir: &Path, option: &str) -> Result<Self> {
        let metadata = output(command(dir).args(["metadata", "--format-version=1", option]));
        Ok(serde_json::from_str(
            &metadata.with_context(|| format!("{} is not in a Cargo project", dir.display()))?,
        )?)
    }

    pub fn plugins(&self, dir: &Path) -> Vec<&Package> {
        let is_cdylib = |target: &Value| {
            target["crate_types"].as_array().is_some_and(|types| types.contains(&"cdylib".into()))
        };
        let is_plugin = |package: &&Package| {
            package.manifest_path.starts_with(dir) && package.targets.iter().any(is_cdylib)
        };
        self.packages.iter().filter(is_plugin).collect()
    }
}

/// The folders of the plugins in `dir` and of all that they depend on by path, and the workspace's manifest.
pub fn sources(dir: &Path, options: Options) -> Result<Vec<PathBuf>> {
    let dir = dir.canonicalize()?;
    let workspace = Workspace::read(&dir, &format!("--filter-platform={}", options.target.triple()))?;
    let nodes = workspace.resolve.as_ref().map_or(&[][..], |resolve| &resolve.nodes);
    let mut pending: Vec<_> = workspace.plugins(&dir).iter().map(|plugin| &plugin.id).collect();
    let mut reached = BTreeSet::new();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(nodes.iter().filter(|node| node.id == *id).flat_map(|node| &node.dependencies));
        }
    }
    let local =
        workspace.packages.iter().filter(|package| package.source.is_none() && reached.contains(&package.id));
    let folders = local.filter_map(|package| package.manifest_path.parent()).map(Into::into);
    Ok(folders.chain([workspace.workspace_root.join("Cargo.toml")]).collect())
}

pub fn command(dir: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(dir);
    command
}

/// The tool's own messages go to the user.
pub fn output(command: &mut Command) -> Result<String> {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output =
        output.with_context(|| format!("cannot run {name}. Install Rust, and put {name} on PATH"))?;
    if !output.status.success() {
        bail!("{name} ended with {}", output.status);
    }
    Ok(String::from_utf8(output.stdout)?)
}
