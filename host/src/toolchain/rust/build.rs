use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{
    Options, Profile, advice,
    cargo::{self, Package, Workspace},
    component, wrapper,
};
use crate::toolchain::output;

/// Returns the components' paths.
pub fn build(
    dir: &Path,
    out_dir: Option<&Path>,
    profile: Profile,
    Options { target }: Options,
    tell: fn(String),
) -> Result<Vec<PathBuf>> {
    let dir = dir.canonicalize().with_context(|| format!("cannot build in {}", dir.display()))?;
    let workspace = Workspace::read(&dir, "--no-deps")?;
    let plugins = workspace.plugins(&dir);
    if plugins.is_empty() {
        bail!(
            "there is no plugin in {}: its Cargo.toml needs crate-type = [\"cdylib\"] under [lib]",
            dir.display()
        );
    }
    let warn = |plugin: &Package, advice| tell(format!("warning: {}: {advice}", plugin.name));
    for plugin in &plugins {
        advice::on_dependencies(&plugin.dependencies, target).for_each(|advice| warn(plugin, advice));
    }

    let (mut command, triple) = (cargo::command(&dir), target.triple());
    command.args(["build", "--lib", "--target", triple, "--message-format=json-render-diagnostics"]);
    command.args(profile.arguments(&plugins.iter().map(|plugin| &*plugin.name).collect::<Vec<_>>()));
    command.args(plugins.iter().map(|plugin| format!("--package={}", plugin.id)));
    wrapper::install(&mut command, &dir)?;
    let messages = cargo::output(&mut command).with_context(|| {
        format!("the build failed. If cargo cannot find `core` or `std`, run `rustup target add {triple}`")
    })?;
    let messages: Vec<Value> = messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();

    let out_dir = out_dir.map_or_else(|| workspace.target_directory.join("plugins"), Into::into);
    let convert = |plugin: &Package| {
        let files = messages
            .iter()
            .filter(|message| message["package_id"] == plugin.id)
            .filter_map(|message| message["filenames"].as_array());
        let module = files
            .flatten()
            .filter_map(Value::as_str)
            .find(|file| file.ends_with(".wasm"))
            .context("cargo made no .wasm file")?;
        let module = std::fs::read(module)?;
        advice::on_code(&module, target).for_each(|advice| warn(plugin, advice));
        let path = out_dir.join(format!("{}.wasm", plugin.name));
        // The host validates it too, and `pintle dev` has no time to do that twice.
        output::write(&path, &component::wrap(module, target, profile != Profile::Dev)?)?;
        anyhow::Ok(path)
    };
    plugins
        .iter()
        .map(|plugin| convert(plugin).with_context(|| format!("plugin {:?}", plugin.name)))
        .collect()
}
