//! Builds Rust plugins into components.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::output;

const TARGET: &str = "wasm32-unknown-unknown";

/// Cargo profiles of our own, so that a plugin is built the same whatever its workspace does for release builds.
#[derive(Clone, Copy)]
pub enum Profile {
    /// As small and fast as it can be.
    Release,
    /// Without link-time optimisation, which compiles the SDK and the standard library again for each plugin.
    Quick,
}

impl Profile {
    fn arguments(self) -> impl Iterator<Item = String> {
        let (name, own) = match self {
            Self::Release => ("plugin", ["lto=true", "codegen-units=1"]),
            Self::Quick => ("plugin-quick", ["lto='off'", "opt-level=1"]),
        };
        let settings = ["inherits='release'", "panic='abort'", "strip='debuginfo'"].into_iter().chain(own);
        settings
            .map(move |setting| format!("--config=profile.{name}.{setting}"))
            .chain([format!("--profile={name}")])
    }
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Value>,
}

/// Returns the components' paths.
pub fn build(dir: &Path, out_dir: Option<&Path>, profile: Profile) -> Result<Vec<PathBuf>> {
    let dir = dir.canonicalize().with_context(|| format!("cannot build in {}", dir.display()))?;
    let metadata = cargo(&dir, ["metadata", "--no-deps", "--format-version=1"].map(String::from));
    let workspace: Workspace = serde_json::from_str(
        &metadata.with_context(|| format!("{} is not in a Cargo project", dir.display()))?,
    )?;
    let is_cdylib = |target: &Value| {
        target["crate_types"].as_array().is_some_and(|types| types.contains(&"cdylib".into()))
    };
    let is_plugin =
        |package: &&Package| package.manifest_path.starts_with(&dir) && package.targets.iter().any(is_cdylib);
    let plugins: Vec<_> = workspace.packages.iter().filter(is_plugin).collect();
    if plugins.is_empty() {
        bail!(
            "there is no plugin in {}: its Cargo.toml needs crate-type = [\"cdylib\"] under [lib]",
            dir.display()
        );
    }

    let command =
        ["build", "--lib", "--target", TARGET, "--message-format=json-render-diagnostics"].map(String::from);

    let packages = plugins.iter().map(|plugin| format!("--package={}", plugin.id));
    let messages =
        cargo(&dir, command.into_iter().chain(profile.arguments()).chain(packages)).with_context(|| {
            format!(
                "the build failed. If cargo cannot find `core` or `std`, run `rustup target add {TARGET}`"
            )
        })?;
    let messages: Vec<Value> = messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();

    let out_dir = out_dir.map_or_else(|| workspace.target_directory.join("plugins"), Into::into);
    let convert = |plugin: &&Package| {
        let files = messages
            .iter()
            .filter(|message| message["package_id"] == plugin.id)
            .filter_map(|message| message["filenames"].as_array());
        let module = files
            .flatten()
            .filter_map(Value::as_str)
            .find(|file| file.ends_with(".wasm"))
            .context("cargo made no .wasm file")?;
        let path = out_dir.join(format!("{}.wasm", plugin.name));
        output::write(&path, &componentize(&std::fs::read(module)?)?)?;
        anyhow::Ok(path)
    };
    plugins
        .iter()
        .map(|plugin| convert(plugin).with_context(|| format!("plugin {:?}", plugin.name)))
        .collect()
}

/// Cargo's own messages go to the user.
fn cargo(dir: &Path, arguments: impl IntoIterator<Item = String>) -> Result<String> {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    let output = command.args(arguments).current_dir(dir).stderr(Stdio::inherit()).output();
    let output = output.context("cannot run cargo. Install Rust, and put cargo on PATH")?;
    if !output.status.success() {
        bail!("cargo ended with {}", output.status);
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn componentize(module: &[u8]) -> Result<Vec<u8>> {
    if memchr::memmem::find(module, b"pintle:controller/reconciler").is_none() {
        bail!("it exports no controller: add `export!(YourController);`");
    }
    let encoder = wit_component::ComponentEncoder::default().validate(true).module(module);
    encoder
        .and_then(|mut encoder| encoder.encode())
        .context("cannot make a component of it; does a dependency need JavaScript or an OS?")
}
